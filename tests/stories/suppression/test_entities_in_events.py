"""An event finds the entities that it names already on the far LAN, and still there."""

import pytest

from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.pdus import DEACTIVATED, detonation, fire, states, tank
from tests.support.tracks import every


def before(place, event):
    return place.heard[: place.payloads().index(event)]


@pytest.mark.parametrize("loss", ["0%", "25%"])
def test_the_latest_state_of_shooter_and_target_comes_before_a_shot(loss):
    exercise = two_sites(rate="56kbit", loss=loss)
    exercise.run(10)  # in which the link learns that it is lossy
    exercise.near.play(every(1, 30, lambda t: [tank(1, t, aside_m=t), tank(2, t, aside_m=t), fire(1, 2, round(t))]))
    exercise.run(35)
    for number in range(30):
        heard = before(exercise.far, fire(1, 2, number))
        assert states(heard, 1)[-1].location[2] > 10 + number - 0.5
        assert states(heard, 2)[-1].location[2] > 20 + number - 0.5


@pytest.mark.parametrize("loss", ["0%", "15%"])
def test_a_shot_brings_its_entities_ahead_of_thousands_that_wait_to_be_seen(loss):
    exercise = two_sites(rate="56kbit", loss=loss)
    exercise.near.play((0, tank(number, aside_m=number**2 % 977)) for number in range(4000))
    shots = [fire(3999 - number, 3000 + number, number) for number in range(8)]
    exercise.near.play((200_000_000 * (1 + number), shot) for number, shot in enumerate(shots))
    exercise.run_until(lambda: shots[-1] in exercise.far.payloads(), within_s=5)
    assert exercise.near.peer().picture.unsent > 500
    for number, shot in enumerate(shots):
        assert states(before(exercise.far, shot), 3999 - number)
        assert states(before(exercise.far, shot), 3000 + number)


def test_a_shot_does_not_wait_for_an_entity_that_nobody_has_heard_of():
    exercise = two_sites()
    exercise.near.send(fire(1, 2))
    exercise.run(0.1)
    assert exercise.far.payloads() == [fire(1, 2)]


@pytest.mark.parametrize("far_lan", [{}, {"output_limit": 100}], ids=["line", "lan"])
def test_a_removal_waits_for_the_events_that_name_it(far_lan):
    exercise = two_sites(rate="19.2kbit", loss="10%", far_lan=far_lan)
    exercise.near.send(tank(2))
    hits = [detonation(1, 2, number) for number in range(100)]
    exercise.near.play(((0, each) for each in [*hits, tank(2, 3, appearance=DEACTIVATED)]), after_s=3)
    exercise.run(15)
    assert [payload for payload in exercise.far.payloads() if payload[2] == 3] == hits
    assert states(exercise.far.heard[-1:])[0].is_deactivated


@pytest.mark.parametrize("outage_s", [0, 0.5], ids=["clear", "all arrives together"])
def test_a_short_lived_munition_is_seen_between_its_launch_and_its_end(outage_s):
    exercise = two_sites(rate="56kbit")
    exercise.cut(outage_s)
    launch, hit = fire(1, munition=9), detonation(1, munition=9)
    exercise.near.send(pdus.bundle(launch, tank(9, speed_mps=900)))
    exercise.near.send(pdus.bundle(hit, tank(9, 0.1, speed_mps=900, appearance=DEACTIVATED)), after_s=0.1)
    exercise.run(8)
    assert [payload for payload in exercise.far.payloads() if payload[2] != 1] == [launch, hit]
    assert {state.is_deactivated for state in states(before(exercise.far, hit))} == {False}
    assert states(exercise.far.heard[-1:])[0].is_deactivated
    assert exercise.far.snapshot().entities == 0

"""Which shots, emissions and radios reach a filtering site, and the entities that come with them."""

import struct

import pytest

from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.tracks import every
from tests.support.watching import (
    VIEWER,
    at,
    collision,
    designation,
    details,
    filtering,
    heard,
    laser_fire,
    parked,
    placed,
    repeated,
    shown,
    tracking,
    watching,
)

FIRE, DETONATION, EMISSION, TRANSMITTER, SIGNAL, IFF = 2, 3, 23, 25, 26, 28
DISTANT = at(-300)


def with_distant(*entities, location=DISTANT, **interest):
    exercise = watching(**interest)
    for entity in entities:
        exercise.near.play(parked(entity, location))
    exercise.run(seconds=1)
    return exercise


@pytest.mark.parametrize(
    "engagement",
    [
        placed(pdus.fire(1, VIEWER), DISTANT),
        placed(pdus.detonation(1, VIEWER), DISTANT),
        laser_fire(1, VIEWER),
        collision(1, VIEWER),
        designation(1, VIEWER, DISTANT),
        designation(1, pdus.NOBODY, at(1)),
        tracking(1, VIEWER),
    ],
    ids=["fire", "detonation", "laser", "collision", "designation", "spot", "tracking"],
)
def test_what_engages_a_viewer_comes_in_full_from_any_range(engagement):
    exercise = with_distant(1, 2)
    exercise.near.send(engagement)
    exercise.run(seconds=1)
    assert heard(exercise.far, engagement[2]) == [1]
    assert (shown(exercise.far), details(exercise.near)) == ({1}, {"near": 1, "dropped": 1})


def test_a_distant_duel_stays_at_home_though_its_ids_look_like_ours():
    exercise = with_distant(1, (2, 1, 9))
    exercise.near.send(placed(pdus.fire(1, (2, 1, 9)), DISTANT))
    exercise.near.send(placed(pdus.detonation(1, (2, 1, 9)), DISTANT))
    exercise.run(seconds=1)
    assert exercise.far.heard == []
    assert exercise.near.peer().fates[Fate.IRRELEVANT] == 2


def shell(target, range_m):
    return placed(pdus.fire(1, target), at(-25))[:92] + struct.pack(">f", range_m)


@pytest.mark.parametrize("fire", [shell(VIEWER, 0), shell(pdus.NOBODY, 25_000)], ids=["target", "range"])
def test_a_howitzer_beyond_far_is_seen_before_it_fires_and_leaves_a_minute_later(fire):
    exercise = with_distant(1, location=at(-25))
    burst = placed(pdus.detonation(1), at(0.1))
    exercise.near.send(fire)
    exercise.near.send(burst, after_s=5)
    exercise.run(seconds=6)
    assert exercise.far.payloads()[0][2] == 1
    assert [each for each in exercise.far.payloads() if each[2] != 1] == [fire, burst]
    exercise.run(seconds=61)
    assert shown(exercise.far) == set()


def test_a_howitzer_that_gives_no_target_and_no_range_comes_with_its_first_burst():
    exercise = with_distant(1, location=at(-25))
    exercise.near.send(shell(pdus.NOBODY, 0))
    exercise.near.send(placed(pdus.detonation(1), at(0.1)), after_s=1)
    exercise.run(seconds=2)
    assert [each[2] for each in exercise.far.payloads()] == [1, DETONATION]


def test_a_missile_that_appears_after_its_fire_comes_too():
    exercise = with_distant(1)
    exercise.near.send(placed(pdus.fire(1, VIEWER, munition=7), DISTANT))
    exercise.near.play(parked(7, DISTANT), after_s=0.2)
    exercise.run(seconds=1)
    assert shown(exercise.far) == {1, 7}


def test_a_fire_that_crossed_is_followed_by_its_detonation_wherever_that_is():
    exercise = with_distant(1)
    exercise.near.send(placed(pdus.fire(1, number=5), at(10)))
    for number in 5, 6:
        exercise.near.send(placed(pdus.detonation(1, number=number), DISTANT))
    exercise.run(seconds=1)
    assert [each[2] for each in exercise.far.payloads()] == [FIRE, DETONATION]


def test_a_burst_is_judged_by_its_place_where_the_sender_knows_no_entity_at_all():
    exercise = watching({"interest": {"entity": "9:9:9", "beyond": "drop"}})
    for number, east_km in (1, 10), (2, 30):
        exercise.near.send(placed(pdus.detonation(number), at(east_km)))
    exercise.run(seconds=1)
    assert heard(exercise.far, DETONATION) == [1]


@pytest.mark.parametrize(("interest", "seen"), [({"emitters": "100km"}, {1}), ({"emitters": "50km"}, set())])
def test_a_radar_comes_from_within_the_emitters_range(interest, seen):
    exercise = with_distant(1, 2, location=at(80), **interest)
    exercise.near.play(parked(3, at(120)))
    for entity in 1, 3:
        exercise.near.play(repeated(pdus.emission, entity), after_s=0.1)
    exercise.run(seconds=3)
    assert shown(exercise.far) == set(heard(exercise.far, EMISSION)) == seen


def test_a_radar_stays_while_it_is_on_though_its_heartbeats_are_suppressed_and_then_leaves():
    exercise = with_distant(1, location=at(80), emitters="100km")
    exercise.near.play(repeated(pdus.emission, 1, until_s=46))
    exercise.near.send(pdus.emission(1, beams=(), time_s=46), after_s=46)
    exercise.run(seconds=46)
    assert (shown(exercise.far), len(heard(exercise.far, EMISSION, exercise.now_ns / 1e9 - 5)) > 0) == ({1}, True)
    assert not any(state.is_deactivated for state in pdus.states(exercise.far.heard))
    exercise.run(seconds=45)
    assert shown(exercise.far) == set()


def test_suppressed_emission_and_iff_heartbeats_start_and_stop_with_their_entity():
    exercise = watching(emitters="20km")
    exercise.near.play(every(2, 99, lambda time_s: pdus.entity_state(1, time_s, at(10 if 40 <= time_s < 50 else 50))))
    for build in pdus.emission, pdus.iff:
        exercise.near.play(repeated(build, 1), after_s=0.1)
    exercise.run(seconds=60)
    for pdu_type in EMISSION, IFF:
        times_s = [time_ns / 1e9 - 2 for time_ns, pdu in exercise.far.heard if pdu[2] == pdu_type]
        assert 38 < times_s[0] < 41
        assert 46 < times_s[-1] < 51
        assert len(times_s) >= 4


def talk(exercise, entity, frequency_hz, after_s=0.0):
    exercise.near.send(pdus.transmitter(entity, keyed=True, frequency_hz=frequency_hz, time_s=after_s), after_s)
    exercise.near.send(pdus.signal(entity, frequency_hz.to_bytes(8) * 20, time_s=after_s), after_s + 0.1)


def test_radios_and_management_cross_from_any_range():
    exercise = with_distant(1)
    talk(exercise, 1, 30_000_000)
    exercise.near.send(pdus.comment(1))
    exercise.run(seconds=1)
    assert {each[2] for each in exercise.far.payloads()} == {22, TRANSMITTER, SIGNAL}


def test_only_the_wanted_frequencies_cross_as_a_radio_is_retuned():
    exercise = filtering(far={"interest": {"frequency": ["30MHz-88MHz", "243MHz"]}})
    for second, frequency_hz in enumerate([121_500_000, 243_000_000, 88_000_001, 45_000_000]):
        talk(exercise, 1, frequency_hz, after_s=second)
    exercise.run(seconds=4)
    said = [int.from_bytes(each[32:40]) for each in exercise.far.payloads() if each[2] == SIGNAL]
    tuned = {int.from_bytes(each[72:80]) for each in exercise.far.payloads() if each[2] == TRANSMITTER}
    assert said == [243_000_000, 45_000_000]
    assert tuned == set(said)


@pytest.mark.parametrize(("intercom", "speakers"), [(True, {1, 2, 3}), (False, {1})])
def test_one_setting_keeps_intercom_at_home(intercom, speakers):
    exercise = filtering(far={"interest": {"intercom": intercom}})
    talk(exercise, 1, 30_000_000)
    talk(exercise, 2, 7)
    exercise.near.send(pdus.pdu(31, 4, pdus.signal(3, bytes(160))[12:]))
    exercise.run(seconds=1)
    assert {*heard(exercise.far, SIGNAL), *heard(exercise.far, 31)} == speakers

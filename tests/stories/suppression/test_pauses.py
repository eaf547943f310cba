"""Stop/Freeze and Start/Resume."""

import pytest

from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.pdus import start, states, stop, tank
from tests.support.tracks import endings, every, stamps_rise


def driving_for_5_s(entities=(1,), **settings):
    exercise = two_sites(**settings)
    exercise.near.play(every(1, 5, lambda time_s: [tank(each, time_s, speed_mps=10) for each in entities]))
    return exercise


@pytest.mark.parametrize(("commander", "stamps_run_on"), [("near", True), ("far", False)])
def test_a_silent_freeze_of_ten_minutes_is_as_silent_on_the_far_lan(commander, stamps_run_on):
    exercise = driving_for_5_s()
    getattr(exercise, commander).send(stop(), after_s=5)
    getattr(exercise, commander).send(start(), after_s=605)

    def resumed(time_s):
        return tank(1, time_s - 600, speed_mps=10, stamp=pdus.stamp_at(time_s if stamps_run_on else time_s - 600))

    exercise.near.play(every(1, 620, resumed, from_s=606))
    exercise.run(620)
    shown = states(exercise.far.heard)
    assert not [state for state in shown if 5.2 < state.time_s < 605]
    assert shown[-1].location[1] == pytest.approx(10 * (shown[-1].time_s - 600), abs=1)
    assert (endings(shown), stamps_rise(shown), exercise.near.said("simulator")) == ([], True, [])


@pytest.mark.parametrize(
    ("command", "held"),
    [
        (stop((1, 1, 2)), {(1, 1, 2)}),
        (stop((1, 1, 0)), {(1, 1, 1), (1, 1, 2)}),
        (stop((1, 0xFFFF, 0xFFFF)), {(1, 1, 1), (1, 1, 2), (1, 2, 1)}),
        (stop((0xFFFF, 1, 1)), {(1, 1, 1), (2, 1, 1)}),
        (stop(pdus.NOBODY), {(1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1)}),
        (b"\x07\x01\x36" + stop((2, 1, 1))[3:], {(2, 1, 1)}),
        (stop((3, 3, 3)), set()),
        (stop(exercise=2), set()),
        (stop(version=3), set()),
        (stop(reason=2), {(1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1)}),
    ],
    ids=[
        "entity",
        "simulator",
        "site",
        "any site",
        "zeros",
        "reliable",
        "stranger",
        "exercise",
        "version",
        "termination",
    ],
)
def test_a_stop_ends_our_heartbeats_only_for_those_that_it_addresses(command, held):
    entities = {(1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1)}
    exercise = driving_for_5_s(entities)
    exercise.near.send(command, after_s=5)
    exercise.run(20)
    assert entities - {state.id for state in endings(states(exercise.far.heard))} == held
    assert command in exercise.far.payloads()


@pytest.mark.parametrize("reason", ["terminated", "started"])
def test_a_simulator_that_quits_in_a_pause_leaves_no_ghost(reason):
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.send(stop(reason=2) if reason == "terminated" else start(), after_s=30)
    exercise.run(120)
    assert states(exercise.far.heard)[-1].time_s < 5.2
    assert exercise.far.snapshot().entities == 0


def test_fresh_motion_ends_a_pause():
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.play(every(1, 30, lambda time_s: tank(1, time_s - 15, speed_mps=10), from_s=20))
    exercise.run(30)
    last = states(exercise.far.heard)[-1]
    assert (last.velocity[1], last.location[1]) == pytest.approx((10, 10 * (last.time_s - 15)), abs=1)


def test_heartbeats_that_keep_their_velocity_in_a_pause_are_shown_as_they_are():
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.play(every(5, 40, lambda _: tank(1, 5.2, speed_mps=10), from_s=9))
    exercise.run(40)
    held = [state for state in states(exercise.far.heard) if state.time_s > 9.1]
    assert {(round(state.location[1]), state.velocity) for state in held} == {(52, (0, 10, 0))}
    assert not exercise.near.said("simulator")


def test_a_stop_from_a_peer_in_exact_fidelity_is_heeded():
    exercise = driving_for_5_s(far_peer={"fidelity": "exact"})
    exercise.far.send(pdus.bundle(tank(7), stop()), after_s=5)
    exercise.run(30)
    assert not endings(states(exercise.far.heard))


def test_a_stop_for_later_acts_at_the_time_that_it_names():
    exercise = two_sites()
    exercise.near.play(every(1, 20, lambda time_s: tank(1, time_s, speed_mps=10)))
    order = stop(time_s=5)
    exercise.near.send(order[:28] + pdus.stamp_at(19.5).to_bytes(4) + order[32:], after_s=5)
    exercise.run(40)
    shown = states(exercise.far.heard)
    assert not endings(shown) and 140 < shown[-1].location[1] < 200 and all(state.velocity[1] for state in shown)

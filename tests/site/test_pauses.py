"""Stop/Freeze and Start/Resume."""

from collections import Counter

import pytest

from tests import pdus
from tests.exercise import two_sites
from tests.pdus import start, states, stop, tank
from tests.tracks import endings, every, longest_silence_s, stamps_rise


def driving_for_5_s(entities=(1,), **settings):
    exercise = two_sites(**settings)
    exercise.near.play(every(1, 5, lambda time_s: [tank(each, time_s, speed_mps=10) for each in entities]))
    return exercise


@pytest.mark.parametrize(("commander", "stamps_run_on"), [("near", True), ("far", False)])
def test_a_silent_freeze_of_ten_minutes_holds_entities_in_place(commander, stamps_run_on):
    exercise = driving_for_5_s()
    getattr(exercise, commander).send(stop(), after_s=5)
    getattr(exercise, commander).send(start(), after_s=605)

    def resumed(time_s):
        return tank(1, time_s - 600, speed_mps=10, stamp=pdus.stamp_at(time_s if stamps_run_on else time_s - 600))

    exercise.near.play(every(1, 620, resumed, from_s=606))
    exercise.run(620)
    shown = states(exercise.far.heard)
    held = [state for state in shown if 5.2 < state.time_s < 605]
    assert {(round(state.location[1], -1), state.velocity) for state in held} == {(50, (0, 0, 0))}
    assert shown[-1].location[1] == pytest.approx(10 * (shown[-1].time_s - 600), abs=1)
    assert (endings(shown), stamps_rise(shown), exercise.near.said("simulator")) == ([], True, [])
    assert longest_silence_s(shown, 620) <= 5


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
        (stop(reason=2), set()),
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
def test_a_stop_holds_only_those_that_it_addresses(command, held):
    entities = {(1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1)}
    exercise = driving_for_5_s(entities)
    exercise.near.send(command, after_s=5)
    exercise.run(20)
    assert entities - {state.id for state in endings(states(exercise.far.heard))} == held
    assert command in exercise.far.payloads()


def test_a_frozen_exercise_that_is_terminated_ends_where_it_stood():
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.send(stop(reason=2), after_s=30)
    exercise.run(45)
    last = states(exercise.far.heard)[-1]
    assert (last.is_deactivated, int(last.time_s), round(last.location[1])) == (True, 42, 50)


def test_timeouts_run_again_after_a_start():
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.send(start(), after_s=30)
    exercise.run(45)
    assert [int(state.time_s) for state in endings(states(exercise.far.heard))] == [42]


def test_fresh_motion_ends_a_pause():
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.play(every(1, 30, lambda time_s: tank(1, time_s - 15, speed_mps=10), from_s=20))
    exercise.run(30)
    last = states(exercise.far.heard)[-1]
    assert (last.velocity[1], last.location[1]) == pytest.approx((10, 10 * (last.time_s - 15)), abs=1)


def test_heartbeats_that_keep_their_velocity_do_not_end_a_pause():
    exercise = driving_for_5_s()
    exercise.near.send(stop(), after_s=5)
    exercise.near.play(every(5, 40, lambda _: tank(1, 5.2, speed_mps=10), from_s=9))
    exercise.run(40)
    held = [state for state in states(exercise.far.heard) if state.time_s > 9.1]
    assert {(round(state.location[1]), state.velocity) for state in held} == {(52, (0, 0, 0))}
    assert not exercise.near.said("simulator")


def test_a_stop_from_a_peer_in_exact_fidelity_is_heeded():
    exercise = driving_for_5_s(far_peer={"fidelity": "exact"})
    exercise.far.send(pdus.bundle(tank(7), stop()), after_s=5)
    exercise.run(30)
    assert not endings(states(exercise.far.heard))


def test_entities_that_are_paused_together_do_not_beat_together():
    exercise = driving_for_5_s(range(300))
    exercise.near.send(stop(), after_s=5)
    exercise.run(20)
    assert max(Counter(time_ns // 250_000_000 for time_ns, _ in exercise.far.heard if time_ns > 6e9).values()) < 40

"""State and stamp agree on the far LAN, whatever the line, the clocks and the sender do."""

import math
import random

import pytest

from gateway.base.clock import SECOND
from gateway.lab.clock import Clock
from tests.lan.bench import Bench
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.pdus import DEACTIVATED, seconds_between, stamp_at, states, tank
from tests.support.tracks import DELAY_S, endings, every, longest_silence_s, stamps_rise


def jet(time_s, **fields):
    """It jinks, so that every report is news, but its way east tells the time: 200 m to the second."""
    return tank(1, time_s, speed_mps=200, aside_m=math.sin(9 * time_s), **fields)


def flown(reports, seconds, **settings):
    exercise = two_sites(**settings)
    exercise.near.play(reports)
    exercise.run(seconds)
    return exercise, states(exercise.far.heard)


def lateness_s(state):
    return state.time_s - state.location[1] / 200


def test_bundling_queueing_and_jitter_are_made_up_for():
    _, shown = flown(every(0.1, 30, jet), 30, rate="19.2kbit", jitter="80ms", loss="5%")
    for state in shown:
        assert seconds_between(0, state.stamp) == pytest.approx(state.location[1] / 200, abs=0.002)
    assert [lateness_s(state) for state in shown if state.time_s > 10] == pytest.approx(
        [DELAY_S] * sum(state.time_s > 10 for state in shown), abs=0.02
    )
    assert stamps_rise(shown)


@pytest.mark.parametrize("drift_ppm", [200, -200])
def test_clocks_that_drift_do_not_part_an_entity_from_its_track(drift_ppm):
    steady = every(5, 300, lambda time_s: tank(1, time_s, speed_mps=200))
    _, shown = flown(steady, 300, far_clock=Clock(77_777 * SECOND, drift_ppm))
    assert max(abs(lateness_s(state) - DELAY_S) for state in shown) < 0.02  # unheeded, it would reach 0.06 s


@pytest.mark.parametrize("absolute", [False, True])
def test_stamps_roll_over_with_the_hour(absolute):
    reports = every(0.5, 12, lambda time_s: jet(time_s, stamp=stamp_at(3594.2 + time_s, absolute)))
    exercise, shown = flown(reports, 20)
    for state in shown:
        assert seconds_between(stamp_at(3594.2), state.stamp) == pytest.approx(state.location[1] / 200, abs=0.002)
    assert {state.stamp & 1 for state in shown} == {absolute}
    assert len(shown) >= 24
    assert not exercise.near.said("simulator")


NONSENSE = {
    "zero": lambda time_s: 0,
    "constant": lambda time_s: 0xDEADBEEF,
    "milliseconds": lambda time_s: round(time_s * 1000),
    "unix seconds": lambda time_s: 1_700_000_000 + int(time_s),
    "unshifted": lambda time_s: stamp_at(time_s) >> 1,
    "falling": lambda time_s: stamp_at(100 - time_s),
    "random": lambda time_s: random.Random(time_s).getrandbits(32),
}


@pytest.mark.parametrize("stamp", NONSENSE.values(), ids=NONSENSE)
def test_stamps_that_do_not_tell_the_time_are_replaced_by_ones_that_do(stamp):
    exercise, shown = flown(every(0.5, 20, lambda time_s: jet(time_s, stamp=stamp(time_s))), 20)
    settled = [state for state in shown if state.time_s > 8]
    assert len(settled) >= 23
    for state in settled:
        assert lateness_s(state) == pytest.approx(DELAY_S, abs=0.005)
        elapsed_s = state.time_s - settled[0].time_s
        assert seconds_between(settled[0].stamp, state.stamp) == pytest.approx(elapsed_s, abs=0.005)
    assert stamps_rise(shown)
    assert exercise.near.said("simulator 1:1")


def test_a_simulator_whose_reports_come_unevenly_is_not_called_off_the_clock():
    reports = ((round((step * 1.5 + step % 2 * 0.45) * SECOND), tank(1, step * 1.5)) for step in range(20))
    exercise, _ = flown(reports, 30)
    assert not exercise.near.said("simulator")


@pytest.mark.parametrize("stamp_pace", [4, 1], ids=["simulation stamps", "wall stamps"])
def test_a_run_at_four_times_real_time_is_forwarded_as_it_is_and_named(stamp_pace):
    def report(time_s):
        return tank(1, 4 * time_s, speed_mps=10, stamp=stamp_at(1 + stamp_pace * time_s))

    exercise, shown = flown(every(0.5, 20, report), 20, jitter="30ms")
    sent = [state for state in states(every(0.5, 20, report)) if state.time_s >= 6]
    for original, state in zip(sent, [state for state in shown if state.time_s > 6], strict=True):
        assert math.dist(original.location, state.location) <= 0.02
        assert seconds_between(original.stamp, state.stamp) == pytest.approx(0, abs=0.001)
    assert [text.split()[2:4] for text in exercise.near.said("without re-timing")][:1] == [["simulator", "1:1"]]


def test_a_simulator_that_returns_to_real_time_is_timed_again():
    reports = every(0.5, 30, lambda time_s: tank(1, min(4 * time_s, time_s + 45), speed_mps=10))
    exercise, shown = flown(reports, 35)
    assert exercise.near.said("keeps to the wall clock again")
    assert shown[-1].location[1] == pytest.approx(10 * (shown[-1].time_s + 45 - DELAY_S), abs=0.05)
    assert stamps_rise(shown)


@pytest.mark.parametrize("back_s", [0.8, 3, 600, 1800])
def test_after_a_rewind_entities_go_back_and_stamps_go_on(back_s):
    def report(time_s):
        return tank(1, 2000 + time_s - (back_s if time_s >= 10 else 0), speed_mps=10)

    _, shown = flown(every(0.25, 25, report), 25)
    after = [state for state in shown if state.time_s > 10]
    assert after[0].time_s < 11
    for state in after:
        assert state.location[1] == pytest.approx(10 * (2000 + state.time_s - DELAY_S - back_s), abs=0.05)
    assert (stamps_rise(shown), endings(shown)) == (True, [])
    assert longest_silence_s(shown, 25) <= 5


def test_a_rewind_brings_back_an_entity_that_had_ended():
    reports = [(0, tank(1, 100)), (SECOND, tank(1, 101, appearance=DEACTIVATED)), (2 * SECOND, tank(1, 40))]
    _, shown = flown(reports, 3)
    assert (shown[-1].is_deactivated, len(endings(shown)), stamps_rise(shown)) == (False, 1, True)


@pytest.mark.parametrize(("far_lan", "late_s"), [({}, 0.3), ({"forward_reckoning": True}, 0)])
def test_the_path_delay_is_made_up_for_only_when_asked(far_lan, late_s):
    reports = every(1, 10, lambda time_s: [tank(number, time_s, speed_mps=200) for number in range(200)])
    _, shown = flown(reports, 10, delay="300ms", loss="20%", far_lan=far_lan)
    assert len({state.id for state in shown}) == 200
    for state in shown:
        assert lateness_s(state) == pytest.approx(late_s, abs=0.02)
        assert pdus.seconds_between(0, state.stamp) == pytest.approx(state.location[1] / 200, abs=0.002)


def test_a_late_report_that_follows_a_heartbeat_still_agrees_with_its_stamp():
    bench = Bench()
    for time_s in 0, 5:
        bench.send(jet(time_s))
        bench.run(5 - time_s)
    for _ in range(300):
        if len(bench.heard) < 3:
            bench.run(0.02)
    bench.send(jet(bench.now_ns / SECOND - 0.1))
    bench.run(0.1)
    shown = states(bench.heard)
    assert len(shown) == 4 and stamps_rise(shown)
    assert seconds_between(0, shown[-1].stamp) == pytest.approx(shown[-1].location[1] / 200, abs=0.002)

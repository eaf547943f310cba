"""Position history-based dead reckoning, against the figures that its author published."""

import math

import pytest

from gateway.base.clock import SECOND
from gateway.interest.aggregation.summary import CURVE_S, Fix, GroupTrack

# Singhal's thesis, Table 4.2: threshold in metres, mean modelling error in metres, and packets a second.
TABLE_4_2 = [(1, 0.38, 2.16), (10, 3.85, 1.04), (25, 11.56, 0.60), (50, 19.59, 0.40)]


def oscillate(threshold_m: float, seconds: int) -> tuple[float, float]:
    """Amplitude 50 m and period 9 s, released from the crest; 30 frames a second, a timeout of 5 s, no latency."""
    track, packets, errors_m = GroupTrack(Fix(0, (50.0, 0.0, 0.0))), 1, []
    for frame in range(1, 30 * seconds):
        fix = Fix(frame * SECOND // 30, (50 * math.cos(2 * math.pi * frame / 30 / 9), 0.0, 0.0))
        is_wrong = math.dist(track.position_at(fix.time_ns), fix.position) > threshold_m
        if is_wrong or fix.time_ns - track.time_ns >= 5 * SECOND:
            track, packets = GroupTrack(*track.fixes, fix), packets + 1
        errors_m.append(math.dist(track.position_at(fix.time_ns), fix.position))
    return sum(errors_m) / len(errors_m), packets / seconds


@pytest.mark.parametrize("seconds", [25, 300])
@pytest.mark.parametrize(("threshold_m", "error_m", "packets_a_second"), TABLE_4_2)
def test_an_oscillation_costs_and_errs_as_the_thesis_found(threshold_m, error_m, packets_a_second, seconds):
    assert oscillate(threshold_m, seconds) == pytest.approx((error_m, packets_a_second), rel=0.2)


def track_through(*points: tuple[float, float, float]) -> GroupTrack:
    return GroupTrack(*(Fix(round(time_s * SECOND), (x, y, 0.0)) for time_s, x, y in points))


def test_constant_acceleration_is_tracked_exactly_from_uneven_fixes():
    track = track_through(*((t, 30 * t, t * t) for t in (0, 1, 4)))
    assert track.position_at(9 * SECOND) == pytest.approx((270, 81, 0))
    assert track.velocity_at(9 * SECOND) == pytest.approx((30, 18, 0))


def test_after_a_sharp_turn_the_oldest_fix_is_ignored():
    assert track_through((0, 0, 0), (1, 10, 0), (2, 5, 5)).position_at(4 * SECOND) == pytest.approx((-5, 15, 0))


def test_a_curve_that_is_never_corrected_straightens_out():
    track, end_ns = track_through(*((t, 30 * t, t * t) for t in range(3))), round((2 + CURVE_S) * SECOND)
    flown_m = math.dist(track.position_at(end_ns), track.position_at(end_ns + 100 * SECOND))
    assert flown_m == pytest.approx(100 * math.hypot(*track.velocity_at(end_ns)))

"""How wrong a peer's belief about an entity is, and how wrong it may be at each scale."""

import math

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Row, real, wide
from gateway.base.kernel import helper
from gateway.replica.coding.state import PER_METRE, PER_RADIAN, SCALES, STEPS, WIDEST_ANGLE_SCALE, clock_of
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from gateway.world.reckoning import UNTIMED, moves, reckoned, uses_acceleration
from gateway.world.rotation import ZERO, angle_between, distance, length, vector

# An update leaves up to one step of error, so a threshold is never less. At coarse scales it is cheaper to leave an
# update out than to code it more coarsely, so the threshold draws away from the step.
_THRESHOLDS = STEPS * np.interp(np.arange(SCALES), (28, 36), (1.05, 1.8))
METRES = _THRESHOLDS / PER_METRE
RADIANS = _THRESHOLDS[np.minimum(np.arange(SCALES), WIDEST_ANGLE_SCALE)] / PER_RADIAN

LOOK_AHEAD_S = 0.5
JITTER_S = 0.02  # of arrival times on a LAN
WRONG_CLOCK_S = 0.5
DRIFT_REFRESH_M = 10_000.0  # over this distance, clocks that differ by 100 ppm part an entity from its track by 1 m
NEVER_THINNED = 3.0  # the score of a change of looks, or a stop


def scale_within(tolerance: float, thresholds: NDArray[np.float64]) -> int:
    """The coarsest scale that keeps to a tolerance."""
    return max(0, int(np.searchsorted(thresholds, tolerance, "right")) - 1)


@helper
def _apart(truth: Row, belief: Row, truth_s: float, belief_s: float, skew_s: float) -> tuple[float, float]:
    location, attitude = reckoned(truth, truth_s)
    believed_location, believed_attitude = reckoned(belief, belief_s)
    metres = distance(location, believed_location)
    if 0 < abs(skew_s) < JITTER_S:  # a report that only came a little early or late is no news
        metres = min(metres, distance(location, reckoned(belief, belief_s + skew_s)[0]))
    return metres, angle_between(attitude, believed_attitude)


@helper
def _looks_differ(truth: Row, belief: Row) -> bool:
    pulls_away = moves(truth) and uses_acceleration(wide(truth["algorithm"])) and vector(truth["acceleration"]) != ZERO
    has_stopped = vector(truth["velocity"]) == ZERO and vector(belief["velocity"]) != ZERO and not pulls_away
    for joint in range(wide(truth["joint_count"])):
        has_stopped |= truth["joints"][joint] == 0 and belief["joints"][joint] != 0
    return bool(
        has_stopped
        or truth["appearance"] != belief["appearance"]
        or truth["algorithm"] != belief["algorithm"]
        or truth["flags"] != belief["flags"]
    )


@helper
def wrongness(truth: Row, belief: Row, now_ns: int, metres: float, radians: float) -> tuple[float, float]:
    """The error over the tolerance, so that one or more calls for an update; and the error in metres."""
    truth_s, belief_s = (now_ns - wide(truth["time_ns"])) * 1e-9, (now_ns - wide(belief["time_ns"])) * 1e-9
    skew_s = ticks_apart(clock_of(truth, now_ns), clock_of(belief, now_ns)) / SECOND_TICKS
    error_m, error_rad = _apart(truth, belief, truth_s, belief_s, skew_s)
    score = max(error_m / metres, error_rad / radians)
    if moves(truth):
        later_m, later_rad = _apart(truth, belief, truth_s + LOOK_AHEAD_S, belief_s + LOOK_AHEAD_S, skew_s)
        drift = length(vector(belief["velocity"])) * belief_s / (DRIFT_REFRESH_M * (1 + metres))
        score = max(score, later_m / metres, later_rad / radians, drift)
    elif distance(vector(truth["velocity"]), vector(belief["velocity"])) > 2 * metres + 0.5:
        score = max(score, 1.0)
    for joint in range(wide(truth["joint_count"])):
        score = max(score, abs(real(truth["joints"][joint]) - real(belief["joints"][joint])) / radians)
    if abs(skew_s) > WRONG_CLOCK_S and truth["flags"] & UNTIMED == 0:
        score = max(score, 1.0)
    if _looks_differ(truth, belief):
        score = max(score, NEVER_THINNED)
    return min(score, 100.0) if math.isfinite(score) else 100.0, error_m

"""Suppression: an update is sent only when a peer's belief is more wrong than its tolerance allows."""

import math

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Row, wide
from gateway.base.intrinsics import keep_out_of_line
from gateway.base.kernel import helper
from gateway.replica.coding.state import PER_METRE, PER_RADIAN, SCALES, STEPS, WIDEST_ANGLE_SCALE, by_thrift, clock_of
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from gateway.world.dead_reckoning import (
    NO_NEWS,
    NOT_ADVANCED,
    STRAIGHT,
    UNTIMED,
    is_at_rest,
    joints_apart,
    moves,
    reckoned,
    uses_acceleration,
)
from gateway.world.rotation import ZERO, chord_between, distance, dot, length, plus, quaternion, vector

# An update leaves up to one step of error, so a threshold is never less. At coarse scales it is cheaper to leave an
# update out than to code it more coarsely, so the threshold draws away from the step.
_THRESHOLDS = STEPS * np.interp(np.arange(SCALES), (28, 36), (1.05, 1.8))
METRES = _THRESHOLDS / PER_METRE
RADIANS = _THRESHOLDS[np.minimum(np.arange(SCALES), WIDEST_ANGLE_SCALE)] / PER_RADIAN

Errors = tuple[float, float, float, float]  # in metres and in radians: now, and after the look-ahead

LOOK_AHEAD_S = 0.5
# In rate-distortion mode, at the least and the most thrift. The leeway is over the thresholds, for the errors that are
# expected of an entity under way.
THRIFTY_LOOK_AHEAD_S, THRIFTY_LEEWAY = (0.7, 1.3), (1.45, 1.1)
JITTER_S = 0.02  # of arrival times on a LAN
WRONG_CLOCK_S = 0.5
DRIFT_REFRESH_M = 10_000.0  # over this distance, clocks that differ by 100 ppm part an entity from its track by 1 m
NEVER_THINNED = 3.0  # the score of a change of looks, or a stop


def scale_within(tolerance: float, thresholds: NDArray[np.float64]) -> int:
    """The coarsest scale that keeps to a tolerance."""
    return max(0, int(np.searchsorted(thresholds, tolerance, "right")) - 1)


@helper
def stands_still(motion: Row) -> bool:
    return bool(motion["flags"] & NOT_ADVANCED) or is_at_rest(motion)


@helper
def _goes_straight(motion: Row) -> bool:
    return wide(motion["algorithm"]) == STRAIGHT or not moves(motion)


@helper
def _apart_straight(truth: Row, belief: Row, truth_s: float, belief_s: float, slip_s: float, ahead_s: float) -> Errors:
    """What `_apart` gives now and later, for most entities, at a fraction of its cost."""
    velocity = vector(truth["velocity"]) if moves(truth) else ZERO
    believed = vector(belief["velocity"]) if moves(belief) else ZERO
    offset = plus(vector(truth["location"]), vector(belief["location"]), -1.0)
    offset = plus(plus(offset, velocity, truth_s), believed, -belief_s)
    later = plus(offset, plus(velocity, believed, -1.0), ahead_s)
    slipped, later_slipped = plus(offset, believed, -slip_s), plus(later, believed, -slip_s)
    radians = chord_between(quaternion(truth["attitude"]), quaternion(belief["attitude"]))
    metres = math.sqrt(min(dot(offset, offset), dot(slipped, slipped)))
    return metres, radians, math.sqrt(min(dot(later, later), dot(later_slipped, later_slipped))), radians


@helper
def _apart(truth: Row, belief: Row, truth_s: float, belief_s: float, slip_s: float) -> tuple[float, float]:
    keep_out_of_line()
    location, attitude = reckoned(truth, truth_s)
    believed_location, believed_attitude = reckoned(belief, belief_s)
    metres = distance(location, believed_location)
    if slip_s:
        metres = min(metres, distance(location, reckoned(belief, belief_s + slip_s)[0]))
    return metres, chord_between(attitude, believed_attitude)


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
        or truth["flags"] | NO_NEWS != belief["flags"] | NO_NEWS
    )


@helper
def wrongness(
    truth: Row, belief: Row, now_ns: int, metres: float, radians: float, thrift: float
) -> tuple[float, float]:
    """The error over the tolerance, so that one or more calls for an update; and the error in metres."""
    keep_out_of_line()
    truth_s, belief_s = (now_ns - wide(truth["time_ns"])) * 1e-9, (now_ns - wide(belief["time_ns"])) * 1e-9
    skew_s = ticks_apart(clock_of(truth, now_ns), clock_of(belief, now_ns)) * (1 / SECOND_TICKS)
    slip_s = skew_s if abs(skew_s) < JITTER_S else 0.0  # a report that only came a little early or late is no news
    ahead_s = by_thrift(thrift, *THRIFTY_LOOK_AHEAD_S) if thrift else LOOK_AHEAD_S
    if _goes_straight(truth) and _goes_straight(belief):
        error_m, error_rad, later_m, later_rad = _apart_straight(truth, belief, truth_s, belief_s, slip_s, ahead_s)
    else:
        error_m, error_rad = _apart(truth, belief, truth_s, belief_s, slip_s)
        later_m, later_rad = _apart(truth, belief, truth_s + ahead_s, belief_s + ahead_s, slip_s)
    leeway = by_thrift(thrift, *THRIFTY_LEEWAY) if thrift and not stands_still(truth) else 1.0
    place, pose = max(error_m, later_m if moves(truth) else 0.0), max(error_rad, later_rad if moves(truth) else 0.0)
    score = max(place / metres, pose / radians)
    if leeway > 1:  # an update mends both, so it is worth their sum
        score = max(error_m / metres, length((place / metres, pose / radians, 0.0)) / leeway)
    if moves(truth):
        score = max(score, length(vector(belief["velocity"])) * belief_s / (DRIFT_REFRESH_M * (1 + metres)))
    elif distance(vector(truth["velocity"]), vector(belief["velocity"])) > 2 * metres + 0.5:
        score = max(score, 1.0)
    score = max(score, joints_apart(truth, belief, truth_s, belief_s) / (leeway * radians * (2 if thrift == 2 else 1)))
    if abs(skew_s) > WRONG_CLOCK_S and truth["flags"] & UNTIMED == 0:
        score = max(score, 1.0)
    if _looks_differ(truth, belief):
        score = max(score, NEVER_THINNED)
    return min(score, 100.0) if math.isfinite(score) else 100.0, error_m

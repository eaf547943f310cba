"""Velocity, acceleration and heading for entities that report only a position (Singhal's thesis, chapter 3).

Several filters follow each entity. The first is the thesis's parabola through the last three fixes, and the others
remember more of the past, which averages noise away. The one that has lately predicted best is believed.
"""

import math

import numpy as np

from gateway.base.arrays import Row, Table, layout, real, wide
from gateway.base.clock import SECOND
from gateway.base.intrinsics import keep_out_of_line
from gateway.base.kernel import helper
from gateway.base.selector import Pattern, id_bounds
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from gateway.world.dead_reckoning import MAX_SPEED
from gateway.world.geodesy import is_near_earth, level_attitude
from gateway.world.rotation import (
    ZERO,
    Quaternion,
    Vector,
    chord_between,
    distance,
    from_euler,
    inverse,
    length,
    plus,
    product,
    quaternion,
    rotated,
    store,
    vector,
)

MEMORIES = np.array([0.0, 0.25, 0.45, 0.6, 0.75, 0.87])  # the weight that each filter leaves to the past, at each fix
FILTERS = len(MEMORIES)
JUDGED_OVER = 12  # fixes
LONGEST_GAP_S, SHORTEST_GAP_S = 15.0, 0.04  # after the first, the history starts afresh
CLOSE_SHARE = 0.15  # of the usual gap. A fix that comes sooner tells more of noise than of motion
REPEATING_NS = SECOND * 9 // 10  # for which a wild fix may be repeated, and is not thereby confirmed
WILD_M, WILD_SIGMAS, WILD_MPS2 = 10.0, 6.0, 10.0  # a fix beyond the sum of these is believed only if the next agrees
HALT_SHARE = 0.25  # of the way that it was expected to go
OWN_HEADING_RAD = math.radians(1)
WITH_ACCELERATION = 5  # the algorithm

TRACKER = layout(("sites", "i8", 2), ("applications", "i8", 2))  # ranges, with both ends included
TRACK = layout(
    ("fixes", "i8"),  # since its history began
    ("time_ns", "i8"),  # for which the filters hold
    ("moved_ns", "i8"),  # when a fix last differed from the one before
    ("stamp", "i8"),
    ("interval_s", "f8"),  # between the last two fixes that differed, since a feed may repeat each
    ("fix", "f8", 3),
    ("usual_s", "f8"),  # the mean gap between the fixes that were taken
    ("wild_fix", "f8", 3),
    ("was_wild", "?"),
    ("is_parked", "?"),
    ("has_own_heading", "?"),
    ("first_attitude", "f4", 4),
    ("attitude", "f4", 4),
    ("misses", "f8", FILTERS),  # mean squares
    ("places", "f8", (FILTERS, 3)),
    ("velocities", "f8", (FILTERS, 3)),
    ("accelerations", "f8", (FILTERS, 3)),
)


def tracker_table(simulators: tuple[Pattern, ...]) -> Table:
    return np.array([tuple(map(id_bounds, each)) for each in simulators], TRACKER)


@helper
def is_tracker(trackers: Table, key: int) -> bool:
    found = False
    for place in range(len(trackers)):
        sites, applications = trackers[place]["sites"], trackers[place]["applications"]
        found |= sites[0] <= key >> 32 & 0xFFFF <= sites[1] and applications[0] <= key >> 16 & 0xFFFF <= applications[1]
    return found


@helper
def derive(track: Row, motion: Row, is_new: bool) -> None:
    """Give a report that has no velocity the motion of its history."""
    keep_out_of_line()
    now_ns, fix, attitude = wide(motion["time_ns"]), vector(motion["location"]), quaternion(motion["attitude"])
    if is_new:
        store(track["first_attitude"], attitude)
        store(track["attitude"], attitude)
        track["has_own_heading"], track["interval_s"], track["moved_ns"] = False, 0.0, now_ns
        track["usual_s"] = 0.0
    track["has_own_heading"] |= chord_between(attitude, quaternion(track["first_attitude"])) > OWN_HEADING_RAD
    gap_s = (now_ns - wide(track["time_ns"])) / SECOND
    if is_new or gap_s > LONGEST_GAP_S or vector(motion["velocity"]) != ZERO:
        _begin(track, motion)
    elif fix == vector(track["fix"]):
        if gap_s > 0.9 * track["interval_s"]:
            _begin(track, motion)
            track["is_parked"] = True
    elif track["was_wild"] and fix == vector(track["wild_fix"]) and now_ns - track["moved_ns"] < REPEATING_NS:
        pass
    elif gap_s > max(SHORTEST_GAP_S, 0.0 if track["is_parked"] else CLOSE_SHARE * track["usual_s"]):
        _take_fix(track, motion, gap_s)
    if vector(motion["velocity"]) == ZERO:
        _write_motion(track, motion)


@helper
def _begin(track: Row, motion: Row) -> None:
    keep_out_of_line()
    for each in range(FILTERS):
        store(track["places"][each], vector(motion["location"]))
        store(track["velocities"][each], ZERO)
        store(track["accelerations"][each], ZERO)
        track["misses"][each] = 0.0
    store(track["fix"], vector(motion["location"]))
    track["fixes"], track["time_ns"], track["stamp"], track["was_wild"] = 1, motion["time_ns"], motion["stamp"], False
    track["is_parked"] = False


@helper
def _best(track: Row) -> int:
    best = 0
    for each in range(FILTERS):
        best = each if track["misses"][each] < track["misses"][best] else best
    return best


@helper
def _predicted(track: Row, each: int, seconds: float) -> Vector:
    place = plus(vector(track["places"][each]), vector(track["velocities"][each]), seconds)
    return plus(place, vector(track["accelerations"][each]), seconds * seconds / 2)


@helper
def _take_fix(track: Row, motion: Row, gap_s: float) -> None:
    now_ns, fix, best = wide(motion["time_ns"]), vector(motion["location"]), _best(track)
    stamped_s = ticks_apart(wide(motion["stamp"]) >> 1, wide(track["stamp"]) >> 1) / SECOND_TICKS
    seconds = stamped_s if gap_s / 2 < stamped_s < 2 * gap_s else gap_s
    seconds = max(seconds, min(2.0, real(track["interval_s"]))) if track["fixes"] == 1 else seconds
    expected, noise_m = _predicted(track, best, seconds), math.sqrt(track["misses"][best])
    miss_m, way_m = distance(fix, expected), distance(expected, vector(track["places"][best]))
    is_wild = (
        track["fixes"] > 2 or track["is_parked"]
    ) and miss_m > WILD_M + WILD_SIGMAS * noise_m + WILD_MPS2 * seconds * seconds
    has_halted = distance(fix, vector(track["fix"])) < HALT_SHARE * way_m and miss_m > 3 * noise_m
    moved_s, track["moved_ns"] = (now_ns - wide(track["moved_ns"])) / SECOND, now_ns
    track["interval_s"] = moved_s if moved_s < LONGEST_GAP_S else track["interval_s"]
    if is_wild and not (track["was_wild"] or has_halted):
        track["was_wild"] = True
        store(track["wild_fix"], fix)
    elif is_wild or has_halted or miss_m > MAX_SPEED / 8 * seconds:
        _begin(track, motion)
    else:
        track["usual_s"] += (seconds - track["usual_s"]) * (0.2 if track["usual_s"] else 1.0)
        track["is_parked"] = False
        _filter(track, fix, seconds)
        store(track["fix"], fix)
        track["time_ns"], track["stamp"], track["was_wild"] = now_ns, motion["stamp"], False


@helper
def _filter(track: Row, fix: Vector, seconds: float) -> None:
    """Each is a least-squares parabola: through all fixes while they are few, and then with fading weights."""
    count = wide(track["fixes"])
    track["fixes"], whole = count + 1, real((count + 3) * (count + 2) * (count + 1))
    over_s = seconds if count < 3 else max(seconds, real(track["usual_s"]))
    for each in range(FILTERS):
        kept = MEMORIES[each]
        gains = 1 - kept**3, 1.5 * (1 - kept * kept) * (1 - kept), (1 - kept) ** 3
        if count == 1:
            gains = 1.0, 1.0, 0.0
        elif count < 100 and 3 * (3 * count * count + 3 * count + 2) / whole > gains[0]:
            gains = 3 * (3 * count * count + 3 * count + 2) / whole, 18 * (2 * count + 1) / whole, 60 / whole
        place, acceleration = _predicted(track, each, seconds), vector(track["accelerations"][each])
        miss = plus(fix, place, -1.0)
        velocity = plus(plus(vector(track["velocities"][each]), acceleration, seconds), miss, gains[1] / over_s)
        store(track["places"][each], plus(place, miss, gains[0]))
        store(track["velocities"][each], velocity)
        store(track["accelerations"][each], plus(acceleration, miss, gains[2] / (over_s * over_s)))
        if count > 2:
            track["misses"][each] += (length(miss) ** 2 - track["misses"][each]) / min(JUDGED_OVER, count - 2)
    track["fixes"] = min(100, wide(track["fixes"]))


@helper
def _write_motion(track: Row, motion: Row) -> None:
    best, seconds = _best(track), (wide(motion["time_ns"]) - wide(track["time_ns"])) / SECOND
    acceleration = vector(track["accelerations"][best])
    velocity = plus(vector(track["velocities"][best]), acceleration, seconds)
    location = _predicted(track, best, seconds)
    is_beyond_belief = max(length(velocity), length(acceleration)) > MAX_SPEED / 2
    if is_beyond_belief or length(velocity) * track["usual_s"] <= math.sqrt(track["misses"][best]) / 3:
        velocity = acceleration = ZERO  # all of its motion is noise
    else:
        store(track["attitude"], _facing(location, velocity))
    store(motion["location"], location)
    store(motion["velocity"], velocity)
    store(motion["acceleration"], acceleration)
    store(motion["spin"], ZERO)
    motion["algorithm"] = WITH_ACCELERATION
    if not track["has_own_heading"]:
        store(motion["attitude"], quaternion(track["attitude"]))


@helper
def _facing(location: Vector, velocity: Vector) -> Quaternion:
    level = level_attitude(location) if is_near_earth(location) else (1.0, 0.0, 0.0, 0.0)
    north, east, down = rotated(inverse(level), velocity)
    return product(level, from_euler((math.atan2(east, north), math.atan2(-down, math.hypot(north, east)), 0.0)))

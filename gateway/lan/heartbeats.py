"""Whether other LANs may be given heartbeats for an entity, which takes knowing what it does between its reports.

Each report is held against the one before, reckoned forward. Two things are learnt: how long the entity stays silent
when it has no news, and whether its simulator keeps to the dead reckoning that it states. Without the second, other
LANs hear the entity's reports and nothing else, as they would behind a relay. Without the first, they get heartbeats
only until a silence is longer than a usual one, and never an ending.
"""

import math

from gateway.base.arrays import Bytes, Row, wide
from gateway.base.clock import MILLISECOND
from gateway.base.kernel import helper
from gateway.lan.simulators import ENTITY_KINDS, SLOW_HEARTBEAT
from gateway.wire import dis
from gateway.world.dead_reckoning import (
    UNTIMED,
    has_turning_parts,
    in_body_axes,
    is_at_rest,
    is_curved,
    is_reckoned,
    joint_apart,
    joints_apart,
    turns,
)
from gateway.world.rotation import ZERO, chord_between, distance, length, quaternion, vector

USUAL_HEARTBEAT_MS, SLOW_HEARTBEAT_MS, SLOWEST_HEARTBEAT_MS = 5_000, 7_500, 75_000
HEARTBEATS_TO_TIMEOUT = 2.4  # as in IEEE 1278.1
LEAST_REPEATING_MS = 4_000  # a shorter run of like reports may be a burst, and no heartbeat
EVEN, EXACT = 0.2, 0.02  # the shares by which two gaps may differ
SURE_REPEATS = 3  # even gaps in a row that are no chance; two will do if they are exact, or are the usual heartbeat

# A report holds no news within half of the usual thresholds, 1 m and 3 degrees. It strays beyond three times them.
# Each distance grows by how far the entity goes in a few milliseconds, since reports do not arrive exactly on time.
SAME_M, SAME_S, SAME_MPS, SAME_RAD = 0.5, 0.01, 0.3, math.radians(1.5)
STRAY_M, STRAY_S, STRAY_RAD = 3.0, 0.03, math.radians(10)
SHORTEST_TRIAL_MS, SUMMED_TRIAL_MS, LONG_TRIAL_MS = 150, 500, 2_000
MOST_CREDIT, STRAY_COST = 16, 4  # so a simulator is trusted while under a fifth of its reports stray
FIRST_DOMAIN = 10  # in `kind_of`, the domains of platforms follow the kinds


@helper
def kind_of(descriptor: Bytes, at: int) -> int:
    """DIS 7 gives a heartbeat to each kind of entity, and to each domain of platform."""
    kind, domain = wide(descriptor[at + dis.ENTITY_TYPE_AT]), wide(descriptor[at + dis.ENTITY_TYPE_AT + 1])
    if kind == dis.PLATFORM_KIND:
        return min(FIRST_DOMAIN + domain, ENTITY_KINDS - 1)
    return kind if kind < FIRST_DOMAIN else 0


@helper
def _motion_kind(motion: Row) -> int:
    """A simulator may agree with us on a straight track, and read turns, body axes or parts' rates another way."""
    return wide(is_curved(motion)) + 2 * in_body_axes(wide(motion["algorithm"])) + 4 * has_turning_parts(motion)


@helper
def is_stationary(motion: Row) -> bool:
    """Whether it may have the slow heartbeat of an entity that stays in one place, though its parts may turn."""
    is_driven = is_reckoned(wide(motion["algorithm"]), 0, wide(motion["appearance"]))
    return not is_driven or vector(motion["velocity"]) == ZERO


@helper
def forget(report: Row) -> None:
    report["repeat_gap_ms"] = report["repeating_ms"] = report["drift_ms"] = 0
    report["is_stopped"] = report["has_strayed"] = report["is_proven"] = False
    for mode in range(2):
        report["heartbeat_ms"][mode] = report["long_gap_ms"][mode] = 0


@helper
def _stray_of(expected: Row, motion: Row) -> float:
    """How far a report is from where the one before was reckoned to, such that over 1 is a contradiction."""
    slack_m = STRAY_M + STRAY_S * length(vector(expected["velocity"]))
    stray = distance(vector(expected["location"]), vector(motion["location"])) / slack_m
    if turns(wide(expected["algorithm"])) and is_curved(expected):
        stray = max(stray, chord_between(quaternion(expected["attitude"]), quaternion(motion["attitude"])) / STRAY_RAD)
    for joint in range(wide(expected["joint_count"]) if has_turning_parts(expected) else 0):
        if expected["rate_of"][joint]:
            stray = max(stray, joint_apart(expected, motion, joint, 0.0, 0.0) / STRAY_RAD)
    return stray


@helper
def keeps_track(expected: Row, motion: Row, gap_ms: int) -> bool:
    """Whether a report strays so little that it would still do after a whole heartbeat."""
    share = min(1.0, gap_ms / USUAL_HEARTBEAT_MS)
    return is_at_rest(expected) or (gap_ms >= SHORTEST_TRIAL_MS and _stray_of(expected, motion) <= share)


@helper
def _keeps_track_in_sum(report: Row, expected: Row, motion: Row, gap_ms: int) -> bool:
    """Between close reports, the jitter of their arrival hides all else. Over many of them it cancels out."""
    if gap_ms >= SHORTEST_TRIAL_MS:
        return False
    for axis in range(3):
        earlier_m = report["drift_m"][axis] if report["drift_ms"] else 0.0
        report["drift_m"][axis] = earlier_m + (motion["location"][axis] - expected["location"][axis])
    summed_ms = wide(report["drift_ms"]) + gap_ms
    report["drift_ms"] = summed_ms if summed_ms < SUMMED_TRIAL_MS else 0
    slack_m = (STRAY_M + STRAY_S * length(vector(motion["velocity"]))) * summed_ms / USUAL_HEARTBEAT_MS
    return summed_ms >= SUMMED_TRIAL_MS and length(vector(report["drift_m"])) <= slack_m


@helper
def _is_proof(expected: Row, motion: Row, gap_ms: int) -> bool:
    """Of the motion that follows a report that has kept its track. In a turn, error grows with the cube of time."""
    velocity, share = vector(motion["velocity"]), gap_ms / USUAL_HEARTBEAT_MS
    error_m = distance(vector(expected["location"]), vector(motion["location"]))
    if is_curved(expected) and gap_ms >= LONG_TRIAL_MS and error_m > 3 * STRAY_M * share**3:
        return False
    return distance(vector(expected["velocity"]), velocity) < SAME_MPS + EVEN * length(velocity)


@helper
def watch_track(simulator: Row, report: Row, expected: Row, motion: Row, gap_ms: int) -> None:
    credit, kind = simulator["credit"], _motion_kind(expected)
    if keeps_track(expected, motion, gap_ms) or _keeps_track_in_sum(report, expected, motion, gap_ms):
        report["has_strayed"], credit[kind] = False, min(MOST_CREDIT, wide(credit[kind]) + 1)
        report["is_proven"] = _is_proof(expected, motion, gap_ms)
    elif _stray_of(expected, motion) > 1:
        report["has_strayed"], credit[kind] = True, max(-STRAY_COST, wide(credit[kind]) - STRAY_COST)
    elif gap_ms >= SHORTEST_TRIAL_MS:
        report["is_proven"] = False


@helper
def is_repeat(expected: Row, motion: Row) -> bool:
    """Whether nothing but its heartbeat can have made the simulator send this."""
    velocity = vector(motion["velocity"])
    return bool(
        distance(vector(expected["location"]), vector(motion["location"])) < SAME_M + SAME_S * length(velocity)
        and distance(vector(expected["velocity"]), velocity) < SAME_MPS
        and expected["appearance"] == motion["appearance"]
        and is_stationary(expected) == is_stationary(motion)
        and chord_between(quaternion(expected["attitude"]), quaternion(motion["attitude"])) < SAME_RAD
        and joints_apart(motion, expected, 0.0, 0.0) < SAME_RAD
    )


@helper
def watch_heartbeat(simulator: Row, report: Row, kind: int, stands: bool, gap_ms: int, repeats: bool) -> None:
    """It takes even gaps in a row, since one may be a hiccup or a whim. One of 5 s will do for a moving entity."""
    mode, earlier_ms = wide(stands), wide(report["repeat_gap_ms"])
    if SLOW_HEARTBEAT_MS < gap_ms <= SLOWEST_HEARTBEAT_MS:
        report["long_gap_ms"][mode] = max(gap_ms, wide(report["long_gap_ms"][mode]))
    if not repeats or gap_ms > SLOWEST_HEARTBEAT_MS:
        report["repeat_gap_ms"] = report["repeating_ms"] = 0
        return
    is_even = abs(gap_ms - earlier_ms) <= EVEN * gap_ms
    run = min(SURE_REPEATS, wide(report["repeats"]) + 1) if is_even else 1
    repeating_ms = min(LEAST_REPEATING_MS, gap_ms + (wide(report["repeating_ms"]) if is_even else 0))
    report["repeat_gap_ms"], report["repeating_ms"], report["repeats"] = gap_ms, repeating_ms, run
    is_usual = _is_usual(gap_ms) and (not stands or _is_usual(earlier_ms))
    is_exact = gap_ms > SLOW_HEARTBEAT_MS and abs(gap_ms - earlier_ms) <= EXACT * gap_ms
    is_sure = run == SURE_REPEATS and repeating_ms == LEAST_REPEATING_MS
    if not (is_usual or is_exact or is_sure):
        return
    report["heartbeat_ms"][mode] = max(gap_ms, wide(report["heartbeat_ms"][mode]))
    if not stands:
        simulator["heartbeat_ms"][kind] = max(gap_ms, wide(simulator["heartbeat_ms"][kind]))
    if gap_ms <= SLOW_HEARTBEAT_MS and is_sure:
        report["long_gap_ms"][mode] = 0
    elif gap_ms > max(SLOW_HEARTBEAT_MS, 1.2 * simulator["slowest_heartbeat_ms"]):
        simulator["slowest_heartbeat_ms"] = gap_ms
        simulator["news"] |= SLOW_HEARTBEAT


@helper
def _is_usual(gap_ms: int) -> bool:
    return abs(gap_ms - USUAL_HEARTBEAT_MS) <= EVEN * USUAL_HEARTBEAT_MS / 2


@helper
def is_overdue(report: Row, motion: Row, now_ns: int) -> bool:
    """Whether it has missed a heartbeat that it is known to have."""
    mode = wide(is_stationary(motion))
    heartbeat_ms = max(wide(report["heartbeat_ms"][mode]), wide(report["long_gap_ms"][mode]))
    return bool(report["heartbeat_ms"][mode] and now_ns - report["heard_ns"] > (1 + EVEN) * heartbeat_ms * MILLISECOND)


@helper
def timeout_of(port: Row, simulator: Row, report: Row, kind: int, stands: bool) -> int:
    """The silence after which an entity is known to have ended, or 0 if that is not yet known.

    A moving entity may never be without news, so it goes by others of its kind. A stationary one goes by itself alone.
    """
    if simulator["timeout_ns"] or port["has_fixed_heartbeat"]:
        return wide(simulator["timeout_ns"]) or wide(port["timeout_ns"])
    heartbeat_ms = wide(report["heartbeat_ms"][wide(stands)]) or (
        0 if stands else wide(simulator["heartbeat_ms"][kind])
    )
    if not heartbeat_ms:
        return 0
    heartbeat_ms = max(heartbeat_ms, wide(report["long_gap_ms"][wide(stands)]))
    slow_ns = int(HEARTBEATS_TO_TIMEOUT * heartbeat_ms) * MILLISECOND if heartbeat_ms > SLOW_HEARTBEAT_MS else 0
    return max(wide(port["timeout_ns"]), slow_ns)


@helper
def may_regenerate(port: Row, simulator: Row, report: Row, kind: int, motion: Row) -> bool:
    stands = is_stationary(motion)
    is_known = timeout_of(port, simulator, report, kind, stands) > 0
    if report["is_stopped"] or (report["long_gap_ms"][wide(stands)] and not is_known):
        return False
    is_trusted = simulator["credit"][_motion_kind(motion)] > 0 and not report["has_strayed"]
    is_trusted = is_trusted and (is_known or report["is_proven"])
    return bool(is_at_rest(motion) or (is_trusted and motion["flags"] & UNTIMED == 0))

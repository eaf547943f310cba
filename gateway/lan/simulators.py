"""What a LAN learns of each simulator, known by its simulation address: its volume, its clock and its heartbeat."""

from gateway.base.arrays import Row, Table, layout, real, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import helper
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from gateway.world.rotation import ZERO, distance, vector

MAX_SIMULATORS = 2**15  # beyond this, those heard least recently are forgotten
PROBES = 16
WINDOW_NS = SECOND
BURST_S = 5  # of `flood_limit` may come at once, as when a simulator sends all its heartbeats together
MOTION_KINDS, ENTITY_KINDS = 8, 16

# A verdict on a simulator's stamps or motion over one window. Two windows in a row settle it, so one jump does not.
UNKNOWN, ON_TIME, OFF_PACE, ERRATIC = range(4)
FLOODS, CHANGED_PACE, SLOW_HEARTBEAT, HOPS = 1, 2, 4, 8  # news for the log
HOP_M, HOP_NS, MANY_HOPS = 1.0, 6 * SECOND, 100

SIMULATOR = layout(
    ("address", "i8"),  # plus one
    ("heard_ns", "i8"),
    ("allowance", "f8", 2),  # PDUs that it may yet send: events, and all others
    ("timeout_ns", "i8"),  # set for this simulator by the operator, or 0
    ("slowest_heartbeat_ms", "i8"),
    ("window_ns", "i8"),
    ("window_ticks", "i8"),
    ("pace", "f8"),  # of its stamps against the wall clock
    ("expected_m", "f8"),  # how far its entities should have gone in this window, and how far they went
    ("travelled_m", "f8"),
    ("stamps", "u1", 2),  # the settled verdict, and the last window's
    ("motion", "u1", 2),
    ("news", "u1"),
    ("hops", "u1"),  # reports with no velocity that are away from the one before
    ("lapsed", "u1"),  # entities that have missed a known heartbeat since anything was heard from it
    ("credit", "i1", MOTION_KINDS),  # above 0 if its entities keep to their dead reckoning
    ("heartbeat_ms", "i4", ENTITY_KINDS),  # of its moving entities, or 0 until it has been seen
)
TIMEOUT = layout(("address", "i8"), ("timeout_ns", "i8"))


@helper
def simulator_at(simulators: Table, timeouts: Table, address: int, now_ns: int) -> Row:
    first = ((address & 0xFFFF) * 7 + (address >> 16) * 4_099) % MAX_SIMULATORS
    oldest = first
    for probe in range(PROBES):
        index = (first + probe) % MAX_SIMULATORS
        if simulators[index]["address"] == address + 1:
            return simulators[index]
        if simulators[index]["address"] == 0:
            oldest = index
            break
        if simulators[index]["heard_ns"] < simulators[oldest]["heard_ns"]:
            oldest = index
    simulator = simulators[oldest]
    simulator["address"], simulator["heard_ns"] = address + 1, now_ns - BURST_S * SECOND
    simulator["timeout_ns"] = simulator["slowest_heartbeat_ms"] = simulator["news"] = simulator["hops"] = 0
    simulator["expected_m"] = simulator["travelled_m"] = 0.0
    simulator["window_ticks"] = -1
    for each in range(2):
        simulator["stamps"][each] = simulator["motion"][each] = UNKNOWN
    for each in range(ENTITY_KINDS):
        simulator["heartbeat_ms"][each] = simulator["credit"][each % MOTION_KINDS] = 0
    for entry in range(len(timeouts)):
        if timeouts[entry]["address"] == address:
            simulator["timeout_ns"] = timeouts[entry]["timeout_ns"]
    return simulator


@helper
def admit(simulator: Row, now_ns: int, limit: float, is_event: bool) -> bool:
    """Events have an allowance of their own, so that a flood of state does not cost a simulator its shots."""
    allowance, earned = simulator["allowance"], max(0, now_ns - wide(simulator["heard_ns"])) * 1e-9 * limit
    simulator["heard_ns"], simulator["lapsed"] = max(now_ns, wide(simulator["heard_ns"])), 0
    for each in range(2):
        allowance[each] = min(BURST_S * limit, allowance[each] + earned)
    which = 0 if is_event else 1
    if allowance[which] < 1:
        simulator["news"] |= FLOODS
        return False
    allowance[which] -= 1
    return True


@helper
def _settle(verdicts: Row, verdict: int) -> None:
    if verdict == verdicts[1]:
        verdicts[0] = verdict
    verdicts[1] = verdict


@helper
def _judge_stamps(simulator: Row, pace: float) -> None:
    verdict = ON_TIME if 0.75 < pace < 1.3 else OFF_PACE if 0.05 < pace < 64 else ERRATIC
    if verdict == OFF_PACE and pace < 1 and simulator["motion"][0] == ON_TIME:
        verdict = ERRATIC  # other units, as when a sender forgets to shift its ticks past the low bit
    if verdict == OFF_PACE and not pace / 1.5 < simulator["pace"] < pace * 1.5:
        simulator["stamps"][1] = UNKNOWN  # one window short and the next long is a late report, not a pace
    simulator["pace"] = pace
    _settle(simulator["stamps"], verdict)


@helper
def watch_clock(simulator: Row, now_ns: int, ticks: int) -> None:
    elapsed_ns = now_ns - wide(simulator["window_ns"])
    if simulator["window_ticks"] >= 0:
        if elapsed_ns < WINDOW_NS:
            return
        treatment = treatment_of(simulator)
        if simulator["expected_m"] > 20:  # enough that a threshold of a metre cannot decide it
            share = real(simulator["travelled_m"]) / real(simulator["expected_m"])
            _settle(simulator["motion"], ON_TIME if 0.65 < share < 1.45 else OFF_PACE)
            simulator["expected_m"] = simulator["travelled_m"] = 0.0
        _judge_stamps(simulator, ticks_apart(ticks, wide(simulator["window_ticks"])) / SECOND_TICKS / elapsed_ns * 1e9)
        if treatment_of(simulator) != treatment:
            simulator["news"] |= CHANGED_PACE
    simulator["window_ns"], simulator["window_ticks"] = now_ns, ticks


@helper
def watch_travel(simulator: Row, expected_m: float, travelled_m: float) -> None:
    """One entity's step between reports. A leap, as when it is placed by hand, counts for little."""
    simulator["expected_m"] += expected_m
    simulator["travelled_m"] += min(travelled_m, 8 * expected_m + 1)


@helper
def keeps_time(simulator: Row) -> bool:
    return bool(simulator["stamps"][0] != OFF_PACE and simulator["motion"][0] != OFF_PACE)


@helper
def treatment_of(simulator: Row) -> int:
    """The two verdicts as one."""
    return OFF_PACE if not keeps_time(simulator) else ERRATIC if simulator["stamps"][0] == ERRATIC else ON_TIME


def pace_in_words(simulator: Row) -> str:
    if simulator["stamps"][0] == OFF_PACE:
        return f"stamps time at {simulator['pace']:.2g} times the wall clock, so its state crosses without re-timing"
    if simulator["motion"][0] == OFF_PACE:
        return "moves its entities at another pace than their velocities, so its state crosses without re-timing"
    if simulator["stamps"][0] == ERRATIC:
        return "has timestamps that do not tell the time, so its state is stamped as it arrives"
    return "keeps to the wall clock again"


@helper
def watch_hops(simulator: Row, before: Row, motion: Row) -> None:
    """Of a report with no velocity. A simulator that moves its entities in that way gains from `derive_motion`."""
    if simulator["hops"] < MANY_HOPS and distance(vector(before["location"]), vector(motion["location"])) > HOP_M:
        simulator["hops"] += vector(before["velocity"]) == ZERO and motion["time_ns"] - before["time_ns"] < HOP_NS
        simulator["news"] |= HOPS if simulator["hops"] == MANY_HOPS else 0

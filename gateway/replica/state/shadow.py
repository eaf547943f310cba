"""What one peer believes about each of our entities, and which beliefs are most wrong.

An entity that the peer has been told of has a slot, by which frames name it. A belief is the last state sent, until
that is known to be lost. A slot whose score is one or more is pending: it is listed once, and waits for a frame.
"""

from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Row, Table, layout, wide
from gateway.base.clock import NEVER, SECOND
from gateway.base.intrinsics import AHEAD, keep_out_of_line, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.interest.relevance import FAR_GRADE
from gateway.link.contract import TICK_NS
from gateway.replica.coding.body import MAX_SLOTS, Body
from gateway.replica.coding.state import FLAGS_SHIFT, SCALES, STATE, clock_of, from_motion, thrift_of, to_motion
from gateway.replica.overload import grade_of
from gateway.replica.state.suppression import METRES, NEVER_THINNED, RADIANS, stands_still, wrongness
from gateway.wire.stamps import stamp_after
from gateway.world.dead_reckoning import MOTION, NO_HEARTBEAT, NO_NEWS, PAUSED, advance
from gateway.world.table import BORN, DESCRIBED, LIVE, MAX_ENTITIES, Entities, next_looks, unseen_looks

OVERDUE, FIRST_SIGHT, URGENT = 100.0, 1e3, 1e6
# An entity that gets no heartbeats must be heard all the same. A report goes, news or not, if it comes this long after
# the last that went; and an earlier one goes when it has waited for twice as long.
HEARD_EVERY_NS = 2 * SECOND
QUIESCENT_NS = 5 * SECOND
AGEING_NS = SECOND  # a score doubles in this time, so that none starves
RESTLESS = 0

SLOT = layout(
    ("row", "i8"),
    ("since", "i8"),  # the first packet that could carry this entity in this slot
    ("sent", "i8"),  # the last that did
    ("news_sent", "i8"),  # the last whose state was to be shown
    ("listed_ns", "i8"),
    ("engaged_until_ns", "i8"),  # it has lately shot or been shot at
    ("score", "f4"),
    ("error_m", "f4"),
    ("rests_at", "u1"),  # nothing moves, so the score stands until there is news, or until this coarseness changes
    ("rank", "i1"),
    ("looks", "u1"),  # the last of its row's changes of appearance to be sent
    ("earlier_looks", "u1"),  # the same, before its last frame
    ("is_told", "?"),  # its row has not changed since its last frame
    ("has_news", "?"),  # that has yet to be sent, and must be shown even if its row has since fallen silent
    ("active", "?"),
    ("believed", "?"),
    ("owed", "?"),  # its last update was lost, and may have arrived all the same
    ("urgent", "?"),
    ("listed", "?"),
    ("redescribed", "?"),
    ("vouched", "?"),  # its state has gone ahead of an event, in the stream
)
PORT = layout(
    ("suppressed_bytes", "i8"),  # of reports that called for no update of their own
    ("slots", "i8"),  # no slot from here on has been used
    ("pending", "i8"),
    ("unseen", "i8"),
    ("retired", "i8"),
    ("redescribed", "i8"),
    ("scale", "i8"),
    ("angle_scale", "i8"),
    ("pressure", "i8"),  # how many scales above the finest
    ("swept", "i8"),
    ("errors", "f8", 2),  # the worst, and how many are quiescent, so far in this sweep
    ("last_errors", "f8", 2),
)


class Shadow(NamedTuple):
    port: Table  # one row
    grades: Table  # for each row of the world, as the interest layer has them
    slot_of: Ints  # for each row of the world, plus one
    is_unseen: Table
    slots: Table
    beliefs: Table
    pending: Ints
    priorities: Table
    unseen: Ints  # rows that wait for a slot
    retired: Ints  # slots, for the caller to take after each `notice`
    redescribed: Ints
    motion: Table  # room to advance one


def new_shadow(grades: Table) -> Shadow:
    port = np.zeros(1, PORT)
    slot_of, pending, unseen, retired, redescribed = (np.zeros(MAX_ENTITIES, np.int64) for _ in range(5))
    return Shadow(
        port=port,
        grades=grades,
        slot_of=slot_of,
        is_unseen=np.zeros(MAX_ENTITIES, bool),
        slots=np.zeros(MAX_SLOTS, SLOT),
        beliefs=np.zeros(MAX_SLOTS, MOTION),
        pending=pending,
        priorities=np.zeros(MAX_SLOTS, np.float32),
        unseen=unseen,
        retired=retired,
        redescribed=redescribed,
        motion=np.zeros(2, MOTION),
    )


example(Shadow, lambda: new_shadow(np.zeros(1, np.int8)))


@helper
def is_wanted(entities: Entities, shadow: Shadow, index: int) -> bool:
    return bool(entities.rows[index]["life"] == LIVE and shadow.grades[index] >= 0)


@helper
def _grade(shadow: Shadow, slot: Row, now_ns: int) -> int:
    return grade_of(slot, wide(shadow.port[0]["pressure"]), now_ns) + max(0, wide(shadow.grades[slot["row"]]))


@helper
def _truth(entities: Entities, shadow: Shadow, number: int, now_ns: int) -> Row:
    """A hub passes on that a lost peer's entities stand still. At the farthest detail, moving parts rest."""
    slot = shadow.slots[number]
    index = wide(slot["row"])
    hold_ns, motion = wide(entities.rows[index]["hold_ns"]), entities.motion[index]
    rests = shadow.grades[index] >= FAR_GRADE and motion["joint_count"] > 0 and now_ns >= slot["engaged_until_ns"]
    if now_ns < hold_ns and not rests:
        return motion
    shadow.motion[1] = motion
    if now_ns >= hold_ns:
        _hold(shadow.motion[1], hold_ns)
    if rests:
        _rest_joints(shadow.motion[1], shadow.beliefs[number], slot["believed"])
    return shadow.motion[1]


@helper
def _rest_joints(motion: Row, belief: Row, is_believed: bool) -> None:
    keep_out_of_line()
    for joint in range(wide(motion["joint_count"]) if is_believed else 0):
        motion["joints"][joint] = belief["joints"][joint]
    for joint in range(wide(motion["joint_count"]) if motion["has_rates"] else 0):
        if motion["rate_of"][joint]:
            motion["joints"][abs(wide(motion["rate_of"][joint])) - 1] = 0


@helper
def _hold(held: Row, hold_ns: int) -> None:
    keep_out_of_line()
    held["stamp"] = stamp_after(wide(held["stamp"]), max(0, hold_ns - wide(held["time_ns"])))
    advance(held, hold_ns)
    held["flags"] |= PAUSED


@helper
def _push(items: Ints, count: int, item: int) -> int:
    items[count] = item
    return count + 1


@kernel
def notice(entities: Entities, shadow: Shadow, rows: Ints, are_reports: bool, now_ns: int) -> None:
    """Take in the rows that have changed, in the world or in their grade."""
    port = shadow.port[0]
    port["retired"] = port["redescribed"] = 0
    for place in range(len(rows)):
        prefetch(shadow.slot_of, rows[place])
    for place in range(len(rows)):
        coming = shadow.slot_of[rows[min(place + AHEAD, len(rows) - 1)]] - 1
        prefetch(shadow.slots, coming)
        prefetch(shadow.beliefs, coming)
        index = rows[place]
        row, number = entities.rows[index], shadow.slot_of[index] - 1
        if number >= 0 and (not is_wanted(entities, shadow, index) or (are_reports and row["changes"] & BORN)):
            shadow.slots[number]["active"], shadow.slot_of[index] = False, 0
            port["retired"], number = _push(shadow.retired, port["retired"], number), -1
        if number >= 0:
            if row["changes"] & DESCRIBED and not shadow.slots[number]["redescribed"]:
                shadow.slots[number]["redescribed"] = True
                port["redescribed"] = _push(shadow.redescribed, port["redescribed"], number)
            was_pending = shadow.slots[number]["score"] >= 1
            shadow.slots[number]["is_told"] &= not are_reports
            _weigh(entities, shadow, number, now_ns)
            if are_reports and (was_pending or shadow.slots[number]["score"] < 1):
                port["suppressed_bytes"] += row["size"]
        elif is_wanted(entities, shadow, index) and not shadow.is_unseen[index]:
            shadow.is_unseen[index] = True
            port["unseen"] = _push(shadow.unseen, port["unseen"], index)


@helper
def _coarseness(shadow: Shadow, grade: int) -> int:
    """A number that changes with an entity's tolerances, and is never RESTLESS."""
    return wide(shadow.port[0]["pressure"]) + grade + SCALES


@helper
def _weigh(entities: Entities, shadow: Shadow, number: int, now_ns: int) -> None:
    """Score a slot, and list it if it is pending."""
    port, slot, score = shadow.port[0], shadow.slots[number], FIRST_SIGHT
    slot["rests_at"], slot["error_m"] = RESTLESS, 0.0
    truth = _truth(entities, shadow, number, now_ns)
    if slot["believed"]:
        grade, belief = _grade(shadow, slot, now_ns), shadow.beliefs[number]
        metres = METRES[max(0, min(SCALES - 1, port["scale"] + grade))]
        radians = RADIANS[max(0, min(SCALES - 1, port["angle_scale"] + grade))]
        thrift = thrift_of(wide(port["scale"]), wide(port["pressure"]) == 0)
        score, slot["error_m"] = wrongness(truth, belief, now_ns, metres, radians, thrift)
        if belief["flags"] & NO_HEARTBEAT:  # the far LAN hears its reports once each, and nothing else
            is_overdue = max(truth["time_ns"], now_ns - HEARD_EVERY_NS) - belief["time_ns"] >= HEARD_EVERY_NS
            score = 0.0 if slot["is_told"] else max(score, OVERDUE if is_overdue else 0.0)
        behind = (wide(entities.rows[slot["row"]]["looks"]) - wide(slot["looks"])) & 0xFF
        if behind:
            score = max(score, OVERDUE if behind > 1 else NEVER_THINNED)
        is_quiescent = now_ns - belief["time_ns"] > QUIESCENT_NS and entities.rows[slot["row"]]["hold_ns"] == NEVER
        if score < 1 and is_quiescent and stands_still(truth) and stands_still(belief):
            slot["rests_at"] = _coarseness(shadow, grade)
    slot["score"] = max(score, 1.0) if slot["owed"] else score
    slot["has_news"] |= score >= 1 and truth["flags"] & NO_NEWS == 0
    if slot["score"] >= 1 and not slot["listed"]:
        slot["listed"], slot["listed_ns"] = True, now_ns
        port["pending"] = _push(shadow.pending, port["pending"], number)


@kernel
def take_unseen(entities: Entities, shadow: Shadow, rows: Ints, large_bytes: int) -> int:
    """Fill `rows` from the end of the list, and say how many. They are of one channel, and only the last is large."""
    port, count = shadow.port[0], 0
    while port["unseen"]:
        index = shadow.unseen[port["unseen"] - 1]
        if not shadow.slot_of[index] and is_wanted(entities, shadow, index):
            last = entities.rows[rows[count - 1] if count else index]
            if count == len(rows) or last["channel"] != entities.rows[index]["channel"]:
                break
            if count and last["size"] > large_bytes:
                break
            count = _push(rows, count, index)
        port["unseen"], shadow.is_unseen[index] = port["unseen"] - 1, False
    return count


@kernel
def occupy(
    entities: Entities, shadow: Shadow, numbers: Ints, rows: Ints, ranks: Ints, packet: int, now_ns: int
) -> None:
    port = shadow.port[0]
    for place in range(len(rows)):
        number, index = numbers[place], rows[place]
        slot = shadow.slots[number]
        slot["row"], slot["since"], slot["rank"], slot["active"] = index, packet, ranks[place], True
        slot["believed"] = slot["owed"] = slot["urgent"] = slot["redescribed"] = slot["vouched"] = False
        slot["sent"] = slot["news_sent"] = slot["engaged_until_ns"] = 0
        slot["looks"], slot["is_told"], slot["has_news"] = entities.rows[index]["looks"], False, True
        shadow.slot_of[index], port["slots"] = number + 1, max(port["slots"], number + 1)
        _weigh(entities, shadow, number, now_ns)


@kernel
def hurry(entities: Entities, shadow: Shadow, number: int, engaged_until_ns: int, now_ns: int) -> bool:
    """Put an entity's news at the head of the next frame. Returns whether it has any."""
    slot = shadow.slots[number]
    slot["engaged_until_ns"] = max(wide(slot["engaged_until_ns"]), engaged_until_ns)
    _weigh(entities, shadow, number, now_ns)
    slot["urgent"] = slot["score"] >= 1
    return bool(slot["urgent"])


@kernel
def sweep(entities: Entities, shadow: Shadow, count: int, now_ns: int) -> None:
    """Weigh the next slots in turn, since error grows between reports, and tolerances change."""
    port = shadow.port[0]
    errors, end = port["errors"], min(wide(port["slots"]), wide(port["swept"]) + count)
    for number in range(wide(port["swept"]), end):
        coming = min(number + 2 * AHEAD, end - 1)
        if shadow.slots[coming]["rests_at"] == RESTLESS:
            _fetch(entities, shadow, coming)
        slot = shadow.slots[number]
        if slot["active"]:
            rests = slot["rests_at"] == _coarseness(shadow, _grade(shadow, slot, now_ns))
            if not rests:
                _weigh(entities, shadow, number, now_ns)
            errors[0] = max(errors[0], slot["error_m"])
            errors[1] += rests or now_ns - shadow.beliefs[number]["time_ns"] > QUIESCENT_NS
    port["swept"] = end
    if end == port["slots"]:
        port["swept"] = 0
        for each in range(len(errors)):
            port["last_errors"][each], errors[each] = errors[each], 0.0


@helper
def _fetch(entities: Entities, shadow: Shadow, number: int) -> None:
    prefetch(entities.rows, shadow.slots[number]["row"])
    prefetch(entities.motion, shadow.slots[number]["row"])
    prefetch(shadow.beliefs, number)


@helper
def _prioritise(shadow: Shadow, now_ns: int) -> int:
    kept, count = 0, wide(shadow.port[0]["pending"])
    for place in range(count):
        prefetch(shadow.slots, shadow.pending[min(place + 2 * AHEAD, count - 1)])
        number = shadow.pending[place]
        slot = shadow.slots[number]
        slot["listed"] = slot["active"] and slot["score"] >= 1
        if slot["listed"]:
            aged = np.float64(slot["score"]) * (1 + (now_ns - slot["listed_ns"]) / AGEING_NS)
            shadow.pending[kept], shadow.priorities[kept] = number, URGENT if slot["urgent"] else aged
            kept += 1
    shadow.port[0]["pending"] = kept
    return kept


@kernel
def prioritise(shadow: Shadow, now_ns: int) -> int:
    """Strike off the slots that are no longer pending, and give the others a priority. Returns their count."""
    return _prioritise(shadow, now_ns)


@helper
def _want(room: Table, truth: Row, wanted: Row, tick: int) -> None:
    keep_out_of_line()
    room[0] = truth
    motion = room[0]
    wanted["clock"] = clock_of(motion, tick * TICK_NS)
    advance(motion, tick * TICK_NS)
    from_motion(wanted, motion)


@helper
def _next_looks(entities: Entities, slot: Row) -> tuple[int, int]:
    """Each change of appearance has a frame of its own."""
    index = wide(slot["row"])
    return next_looks(entities, index, wide(slot["looks"]) if slot["sent"] else unseen_looks(entities.rows[index]))


@kernel
def next_appearance(entities: Entities, shadow: Shadow, number: int) -> int:
    return _next_looks(entities, shadow.slots[number])[1]


@kernel
def want_current(
    entities: Entities, shadow: Shadow, body: Body, baselines: Annotated[Table, STATE], count: int, tick: int
) -> None:
    """Give the encoder the truth about the slots in its body, advanced to the frame's own time."""
    for place in range(count):
        coming = body.slots[min(place + AHEAD, count - 1)]
        prefetch(baselines, coming)
        _fetch(entities, shadow, coming)
        number, wanted = body.slots[place], body.wanted[place]
        slot = shadow.slots[number]
        _want(shadow.motion, _truth(entities, shadow, number, tick * TICK_NS), wanted, tick)
        wanted["appearance"] = _next_looks(entities, slot)[1]
        if slot["has_news"] or baselines[number]["number"] < slot["news_sent"]:
            wanted["form"] = wide(wanted["form"]) & ~(NO_NEWS << FLAGS_SHIFT)
        wanted["grade"] = _grade(shadow, slot, tick * TICK_NS)
        wanted["number"] = 1 if baselines[number]["number"] >= slot["since"] else 0


@kernel
def want_alone(shadow: Shadow, motions: Annotated[Table, MOTION], body: Body, tick: int) -> None:
    _want(shadow.motion, motions[0], body.wanted[0], tick)


@kernel
def believe(entities: Entities, shadow: Shadow, body: Body, now_ns: int) -> int:
    """The frame in the body has been sent. Returns the bytes of the PDUs that its updates stand for."""
    carried_bytes = 0
    for place in range(body.frame[0]["count"]):
        slot = shadow.slots[body.slots[place]]
        belief, row = shadow.beliefs[body.slots[place]], entities.rows[slot["row"]]
        to_motion(belief, body.states[place], 0)
        looks = _next_looks(entities, slot)[0]
        slot["earlier_looks"], slot["looks"] = slot["looks"] if slot["sent"] else looks, looks
        slot["sent"], slot["believed"], slot["rests_at"] = body.frame[0]["number"], True, RESTLESS
        slot["score"], slot["is_told"] = OVERDUE if looks != row["looks"] else 0.0, True
        slot["owed"] = slot["urgent"] = slot["has_news"] = False
        if belief["flags"] & NO_NEWS == 0:
            slot["news_sent"] = slot["sent"]
        carried_bytes += wide(row["size"])
    _prioritise(shadow, now_ns)
    return carried_bytes


@kernel
def doubt(
    entities: Entities, shadow: Shadow, numbers: Ints, packet: int, baselines: Annotated[Table, STATE], now_ns: int
) -> None:
    """A frame was lost. Its entities go again, unless a later frame has them."""
    for place in range(len(numbers)):
        number = numbers[place]
        slot = shadow.slots[number]
        if slot["active"] and slot["sent"] == packet:
            slot["owed"], slot["believed"] = True, baselines[number]["number"] >= slot["since"]
            slot["looks"], slot["is_told"] = slot["earlier_looks"], False
            to_motion(shadow.beliefs[number], baselines[number], 0)
            _weigh(entities, shadow, number, now_ns)

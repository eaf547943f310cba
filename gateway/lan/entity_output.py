"""Other ports' entities become Entity State PDUs, as a well-behaved simulator would send them.

State does not queue: a row waits in line at most once, and is read from the world when its turn comes.
"""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Row, Table, layout, wide
from gateway.base.batch import GROUPING_FROM, MAX_DATAGRAM_BYTES, SPAN
from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.intrinsics import AHEAD, keep_out_of_line, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.lan.entity_state import put_motion
from gateway.lan.settings import LanSettings
from gateway.lan.smoothing import GLIDE, converge
from gateway.wire import dis
from gateway.wire.fields import copy
from gateway.wire.stamps import HOUR_TICKS, SECOND_TICKS, ticks_apart, to_ticks
from gateway.world import table
from gateway.world.dead_reckoning import (
    JOINTS,
    MOTION,
    NO_HEARTBEAT,
    NO_NEWS,
    PAUSED,
    UNTIMED,
    advance,
    halt,
    is_at_rest,
)
from gateway.world.ownership import is_outranked
from gateway.world.rotation import ZERO, vector
from gateway.world.table import LIVE, MAX_ENTITIES, Entities

HEARTBEAT_NS = 4_800 * MILLISECOND  # with room for the scan and the queue, within the 5 s that receivers expect
SLIP_TICKS = SECOND_TICKS // 4  # a stamp that falls by less is put down to the line's delay, and not to a rewind
MOST_DATAGRAMS = 4096
BUFFER_BYTES = 2**21
SIZE_CLASSES = 32

SHOWN = layout(
    ("key", "i8"),
    ("shown_ns", "i8"),
    ("ticks", "i8"),  # of the last stamp
    ("shift", "i8"),  # added to its simulator's stamps, since they went backwards
    ("looks", "u1"),  # the last of its row's changes of appearance to be shown
    ("known", "?"),
    ("visible", "?"),
    ("halted", "?"),
    ("beats", "?"),
    ("was_moving", "?"),
    ("queued", "?"),
    ("admitted", "?"),  # by the LAN's cap, where it has one
    ("wanted", "?"),  # false once it has gone ahead of its turn
    ("change_counts", "u1", JOINTS),
    ("joints", "f4", JOINTS),
)
_PORT = layout(
    ("origin", "i8"),
    ("channel", "i8"),
    ("deactivates", "?"),
    ("forward_reckoning", "?"),
    ("has_fixed_heartbeat", "?"),
    ("is_capped", "?"),
    ("glide_ns", "i8"),  # or 0 on a LAN that is not smoothed
    ("head", "i8"),
    ("tail", "i8"),
    ("count", "i8"),  # datagrams in the buffer
    ("filled", "i8"),
    ("endings", "i8"),
)


class OutputTables(NamedTuple):
    port: Table  # one row
    shown: Table
    heartbeat_ns: Ints  # apart from `shown`, so that the scan reads little
    queue: Ints  # a ring of rows
    motion: Table  # room to advance one
    data: Bytes
    spans: Table  # with as many again to sort them in
    places: Ints  # for each class of size
    glides: Table
    drawn: Table  # the motion that a smoothed LAN was last told


def new_tables(origin: int, settings: LanSettings) -> OutputTables:
    port = np.zeros(1, _PORT)
    port["origin"], port["channel"], port["deactivates"] = origin, settings.channel, settings.deactivates
    port["forward_reckoning"], port["has_fixed_heartbeat"] = settings.forward_reckoning, settings.has_fixed_heartbeat
    port["glide_ns"] = to_ns(settings.smooth_s)
    return OutputTables(
        port,
        np.zeros(MAX_ENTITIES, SHOWN),
        np.zeros(MAX_ENTITIES, np.int64),
        np.zeros(MAX_ENTITIES, np.int64),
        np.zeros(1, MOTION),
        np.zeros(BUFFER_BYTES, np.uint8),
        np.zeros(2 * MOST_DATAGRAMS, SPAN),
        np.zeros(SIZE_CLASSES, np.int64),
        np.zeros(MAX_ENTITIES, GLIDE),
        np.zeros(MAX_ENTITIES, MOTION),
    )


example(OutputTables, lambda: new_tables(0, LanSettings("", 0)))


@helper
def _enqueue(tables: OutputTables, index: int) -> None:
    port, shown = tables.port[0], tables.shown[index]
    shown["wanted"], tables.heartbeat_ns[index] = True, 0
    if not shown["queued"]:
        shown["queued"] = True
        tables.queue[port["tail"] % MAX_ENTITIES] = index
        port["tail"] += 1


@helper
def _is_guest(entities: Entities, tables: OutputTables, row: Row) -> bool:
    is_foreign = row["origin"] != tables.port[0]["origin"] and not entities.hidden[row["origin"]]
    return bool(is_foreign and row["channel"] == tables.port[0]["channel"])


@helper
def _beats(tables: OutputTables, motion: Row) -> bool:
    """Where silence always means an ending, it is filled for all but an entity that could only be set back."""
    if motion["flags"] & NO_HEARTBEAT == 0:
        return True
    is_set_back = motion["flags"] & (UNTIMED | PAUSED) == UNTIMED and not is_at_rest(motion)
    return bool(tables.port[0]["has_fixed_heartbeat"] and not is_set_back)


@helper
def _only_falls_silent(entities: Entities, tables: OutputTables, index: int) -> bool:
    row, motion = entities.rows[index], entities.motion[index]
    if motion["flags"] & NO_NEWS == 0 or _beats(tables, motion) or tables.glides[index]["until_ns"]:
        return False
    return bool(row["changes"] == table.MOVED and not row["denied"] and tables.shown[index]["looks"] == row["looks"])


@kernel
def queue_changes(entities: Entities, tables: OutputTables) -> None:
    for place in range(entities.ledger[0]["changed"]):
        index = entities.changed[place]
        if not _is_guest(entities, tables, entities.rows[index]):
            continue
        if _only_falls_silent(entities, tables, index):
            tables.heartbeat_ns[index] = 0
        else:
            _enqueue(tables, index)


@kernel
def admit(tables: OutputTables, rows: Ints, is_admitted: bool) -> None:
    """From now on, only the rows that have been admitted are shown."""
    tables.port[0]["is_capped"] = True
    for place in range(len(rows)):
        tables.shown[rows[place]]["admitted"] = is_admitted
        _enqueue(tables, rows[place])


@kernel
def queue_heartbeats(entities: Entities, tables: OutputTables, now_ns: int) -> int:
    """Returns when the next is due."""
    next_ns = NEVER
    for index in range(entities.ledger[0]["used"]):
        due_ns = tables.heartbeat_ns[index]
        if due_ns > now_ns:
            next_ns = min(next_ns, due_ns)
        elif due_ns:
            _enqueue(tables, index)
    return next_ns


@helper
def _has_room(tables: OutputTables) -> bool:
    port = tables.port[0]
    return bool(port["count"] < MOST_DATAGRAMS and port["filled"] + MAX_DATAGRAM_BYTES <= BUFFER_BYTES)


@kernel
def show_queued(entities: Entities, tables: OutputTables, now_ns: int, most: int, may_end: bool) -> None:
    """Fill the buffer up to `most` datagrams. Unless `may_end`, endings go back in line."""
    port = tables.port[0]
    first, port["endings"] = wide(port["count"]), 0
    for _ in range(port["tail"] - port["head"]):
        if port["count"] >= most or not _has_room(tables):
            break
        _look_ahead(entities, tables, wide(port["head"]))
        index = tables.queue[port["head"] % MAX_ENTITIES]
        port["head"] += 1
        tables.shown[index]["queued"] = False
        if entities.rows[index]["life"] != LIVE and not may_end:
            _enqueue(tables, index)
        else:
            _show(entities, tables, index, now_ns)
    if port["count"] - first >= GROUPING_FROM and not port["endings"]:  # an ending may be of an id that lives again
        _group_by_size(tables, first, wide(port["count"]))


@helper
def _look_ahead(entities: Entities, tables: OutputTables, head: int) -> None:
    index = tables.queue[(head + AHEAD) % MAX_ENTITIES]
    table.expect(entities, index)
    prefetch(tables.shown, index)
    prefetch(tables.heartbeat_ns, index)
    index = tables.queue[(head + AHEAD // 2) % MAX_ENTITIES]
    table.expect_descriptor(entities, index)
    prefetch(entities.chains, table.chain_of(wide(entities.rows[index]["key"])))


@helper
def _group_by_size(tables: OutputTables, first: int, end: int) -> None:
    """A stable counting sort. Sending a run of one size costs a third of sending its datagrams apart."""
    spans, places = tables.spans, tables.places
    for each in range(SIZE_CLASSES):
        places[each] = 0
    for place in range(first, end):
        spans[MOST_DATAGRAMS + place] = spans[place]
        places[_size_class(spans[place])] += 1
    start = first
    for each in range(SIZE_CLASSES):
        places[each], start = start, start + places[each]
    for place in range(MOST_DATAGRAMS + first, MOST_DATAGRAMS + end):
        each = _size_class(spans[place])
        spans[places[each]] = spans[place]
        places[each] += 1


@helper
def _size_class(span: Row) -> int:
    return wide(span["size"]) // dis.PART_BYTES % SIZE_CLASSES


@kernel
def show_named(entities: Entities, tables: OutputTables, origin: int, key: int, now_ns: int) -> None:
    """Show an entity's news now, ahead of an event that names it."""
    index = table.find(entities, origin, tables.port[0]["channel"], key)
    if index == table.NONE or not _has_room(tables):
        return
    row, shown = entities.rows[index], tables.shown[index]
    if row["life"] == LIVE:
        _show(entities, tables, index, now_ns)
    elif row["life"] == table.DEACTIVATED and shown["wanted"] and not _recall(shown, row):
        appearance = wide(entities.motion[index]["appearance"])
        _put(entities, tables, index, now_ns, appearance)  # its whole life came in one pass, except its ending


@helper
def _recall(shown: Row, row: Row) -> bool:
    """Whether this entity has been on the LAN before, since its row may once have been another's."""
    if shown["key"] != row["key"]:
        shown["key"], shown["known"], shown["visible"] = row["key"], False, False
    return bool(shown["known"])


@helper
def _is_halted(tables: OutputTables, row: Row, motion: Row, now_ns: int) -> bool:
    return bool(now_ns >= row["hold_ns"] or motion["flags"] & PAUSED) and _beats(tables, motion)


@helper
def _show(entities: Entities, tables: OutputTables, index: int, now_ns: int) -> None:
    row, shown = entities.rows[index], tables.shown[index]
    if not shown["wanted"]:
        return
    shown["wanted"] = False
    _recall(shown, row)
    motion = entities.motion[index]
    halted = _is_halted(tables, row, motion, now_ns)
    shown["looks"], appearance = table.next_looks(
        entities, index, wide(shown["looks"]) if shown["visible"] else table.unseen_looks(row)
    )
    is_settled = shown["visible"] and shown["beats"] and shown["halted"] == halted
    is_withheld = row["denied"] or (tables.port[0]["is_capped"] and not shown["admitted"])
    has_left = shown["visible"] if is_withheld else row["life"] == table.DEACTIVATED
    shown["visible"], shown["halted"] = row["life"] == LIVE and not is_withheld, halted
    if not _is_guest(entities, tables, row):
        return
    if shown["visible"]:
        # The first interval differs between entities, so that those that came or halted together do not stay together.
        due_ns = now_ns + HEARTBEAT_NS - (0 if is_settled else index * 2_654_435_761 % 2**32)
        shown["beats"] = _beats(tables, motion)
        tables.heartbeat_ns[index] = due_ns if shown["beats"] else 0
        if shown["looks"] != row["looks"]:
            _enqueue(tables, index)
    else:
        appearance = wide(motion["appearance"]) | dis.DEACTIVATED
    if shown["visible"] or (has_left and tables.port[0]["deactivates"]):
        _put(entities, tables, index, now_ns, appearance)


@helper
def _put(entities: Entities, tables: OutputTables, index: int, now_ns: int, appearance: int) -> None:
    port, row, shown = tables.port[0], entities.rows[index], tables.shown[index]
    if is_outranked(entities, row, now_ns):
        return
    tables.motion[0] = entities.motion[index]
    motion = tables.motion[0]
    lead_ns = 1000 * wide(row["path_us"]) if port["forward_reckoning"] else 0
    if not shown["known"] or now_ns - shown["shown_ns"] > 2 * HEARTBEAT_NS:
        _follow_other_rows(entities, tables, index, _ticks_at(motion, now_ns + lead_ns))
    _bring_up_to_date(motion, row, shown, now_ns, lead_ns, _is_halted(tables, row, motion, now_ns))
    motion["appearance"] = appearance
    if port["glide_ns"]:
        _smooth(entities, tables, index, now_ns)
    port["endings"] += appearance & dis.DEACTIVATED != 0
    at, size = wide(port["filled"]), wide(row["size"])
    copy(tables.data, at, entities.arena, wide(row["start"]), size)
    put_motion(tables.data, at, size, motion, shown["change_counts"])
    span = tables.spans[port["count"]]
    span["start"], span["size"], span["time_ns"] = at, size, now_ns
    port["count"] += 1
    port["filled"] += size


@helper
def _smooth(entities: Entities, tables: OutputTables, index: int, now_ns: int) -> None:
    keep_out_of_line()
    glide, key, news_ns = tables.glides[index], wide(entities.rows[index]["key"]), entities.motion[index]["time_ns"]
    converge(glide, tables.drawn[index], tables.motion[0], key, wide(news_ns), now_ns, wide(tables.port[0]["glide_ns"]))
    tables.drawn[index] = tables.motion[0]
    tables.drawn[index]["time_ns"], tables.drawn[index]["flags"] = now_ns, 0
    if glide["until_ns"]:
        tables.heartbeat_ns[index] = glide["until_ns"]


@helper
def _ticks_at(motion: Row, time_ns: int) -> int:
    ticks = wide(motion["stamp"]) >> 1
    return ticks if motion["flags"] & UNTIMED else ticks + to_ticks(time_ns - wide(motion["time_ns"]))


@helper
def _follow_other_rows(entities: Entities, tables: OutputTables, index: int, ticks: int) -> None:
    """An entity that now comes by a slower way, as after a takeover, goes on from the stamp that its last row had."""
    keep_out_of_line()
    row, shown = entities.rows[index], tables.shown[index]
    other = wide(entities.chains[table.chain_of(wide(row["key"]))]) - 1
    while other != table.NONE:
        last = tables.shown[other]
        if last["known"] and last["key"] == row["key"] and -SLIP_TICKS < ticks_apart(ticks, wide(last["ticks"])) <= 0:
            shown["known"], shown["ticks"], shown["shown_ns"], shown["shift"] = True, last["ticks"], last["shown_ns"], 0
        other = wide(entities.rows[other]["next"]) - 1


@helper
def _bring_up_to_date(motion: Row, row: Row, shown: Row, now_ns: int, lead_ns: int, is_halted: bool) -> None:
    """Advance state and stamp together, by the time that the state has spent on its way."""
    stamp, wanted = wide(motion["stamp"]), _ticks_at(motion, now_ns + lead_ns)
    ticks = _next_ticks(shown, wanted, now_ns)
    if shown["was_moving"] and not is_halted:  # a late report may have had its stamp raised past a heartbeat's
        lead_ns += ticks_apart(ticks, wanted + wide(shown["shift"])) * SECOND // SECOND_TICKS
    advance(motion, min(now_ns, wide(row["hold_ns"])) + lead_ns)
    if is_halted:
        halt(motion)
    shown["was_moving"] = vector(motion["velocity"]) != ZERO
    motion["stamp"] = ticks << 1 | (stamp & 1 if shown["shift"] == 0 else 0)
    for joint in range(wide(motion["joint_count"])):
        if motion["joints"][joint] != shown["joints"][joint]:
            shown["joints"][joint] = motion["joints"][joint]
            shown["change_counts"][joint] = (wide(shown["change_counts"][joint]) + 1) & 0xFF


@helper
def _next_ticks(shown: Row, wanted: int, now_ns: int) -> int:
    """Receivers discard a stamp that does not rise, so it always does, even when its simulator is rewound."""
    last, elapsed_ns = wide(shown["ticks"]), now_ns - wide(shown["shown_ns"])
    if not shown["known"] or elapsed_ns > table.REMEMBER_NS or ticks_apart(wanted, last) > 0:
        shown["shift"] = 0
    else:
        step = ticks_apart(wanted + wide(shown["shift"]), last)
        if -SLIP_TICKS < step <= 0:
            wanted += 1 - step
        elif step <= 0 or step > to_ticks(64 * elapsed_ns) + SECOND_TICKS:
            shown["shift"] = last + to_ticks(elapsed_ns) + 1 - wanted
    ticks = (wanted + wide(shown["shift"])) % HOUR_TICKS
    shown["known"], shown["ticks"], shown["shown_ns"] = True, ticks, now_ns
    return ticks

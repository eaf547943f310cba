"""The entity table.

A row belongs to the port that made it, and only that port writes it. Two ports may each have a row for one entity
id, as when an entity changes hands; such rows share a hash chain. A row that has ended stays for a while, so that
late state cannot revive it. Each change is listed once, and every port reads the list before it is cleared.

The arrays have their full size from the start. The operating system backs a page only when it is first written.
"""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Row, Table, layout, wide
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.intrinsics import LINE_BYTES, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.world.dead_reckoning import MOTION, reckoned
from gateway.world.rotation import Vector

MAX_ENTITIES = 2**18
DESCRIPTOR_BYTES = 2**29
REMEMBER_NS = 180 * SECOND
MAX_PORTS = 4096
NONE = -1
NEWBORN_NS = 100_000_000
KEPT_LOOKS = 8  # of each entity's latest appearances, so that a port can pass on one that lasted only a frame
RAPID_GAP_NS, RAPID_REPORTS = 45 * MILLISECOND, 4  # so many in a row, this close, come from a source at frame rate

FREE, LIVE, DEACTIVATED, RELEASED = range(4)  # a released entity ends with nothing said
MOVED, DESCRIBED, BORN, ENDED = 1, 2, 4, 8

ENTITY = layout(
    ("key", "i8"),  # exercise, site, application and entity number
    ("heard_ns", "i8"),  # when its port last wrote it
    ("born_ns", "i8"),  # when it last came to life, or 0
    ("hold_ns", "i8"),  # when it stops coasting and stands still
    ("channel", "u4"),
    ("next", "i4"),  # in its hash chain or in the free list, plus one
    ("start", "i4"),  # of its descriptor in the arena
    ("size", "i4"),
    ("path_us", "i4"),  # the path delay by which its state is late
    ("appearance", "u4"),  # as of its last report
    ("origin", "i2"),
    ("looks", "u1"),  # counts its changes of appearance
    ("born_looks", "u1"),
    ("rapid_reports", "u1"),
    ("life", "u1"),
    ("changes", "u1"),
    ("pinned", "?"),  # its port may yet revive it
    ("denied", "?"),  # by an inbound rule, so that other ports take it as absent
)
_SMALLEST_BLOCK, _BLOCK_SIZES = 256, 9
LEDGER = layout(
    ("used", "i8"),  # no row from here on has ever held an entity
    ("live", "i8"),
    ("changed", "i8"),
    ("changer", "i8"),  # the port whose rows those are, or NONE if they are of several
    ("ended", "i8"),  # in this pass
    ("rapid_ns", "i8"),  # when an entity last reported at frame rate
    ("free_row", "i8"),
    ("arena_used", "i8"),
    ("free_blocks", "i8", _BLOCK_SIZES),
)


class Entities(NamedTuple):
    rows: Table
    motion: Table
    past_looks: Table  # for each row, a ring of appearances
    arena: Bytes  # descriptors: all of an entity's state that is not motion, in its native form
    next_block: Ints
    chains: Ints
    changed: Ints
    ledger: Table
    hidden: Table  # for each port, whether LANs are to be shown nothing of it


def new_entities() -> Entities:
    return Entities(
        np.zeros(MAX_ENTITIES, ENTITY),
        np.zeros(MAX_ENTITIES, MOTION),
        np.zeros((MAX_ENTITIES, KEPT_LOOKS), np.uint32),
        np.zeros(DESCRIPTOR_BYTES, np.uint8),
        np.zeros(DESCRIPTOR_BYTES // _SMALLEST_BLOCK, np.int64),
        np.zeros(MAX_ENTITIES, np.int64),
        np.zeros(MAX_ENTITIES, np.int64),
        np.zeros(1, LEDGER),
        np.zeros(MAX_PORTS, bool),
    )


example(Entities, new_entities)


@helper
def chain_of(key: int) -> int:
    mixed = (key & 0xFFFF) + (key >> 16 & 0xFFFF) * 40_503 + (key >> 32) * 2_654_435_761
    return mixed % MAX_ENTITIES


@helper
def find(entities: Entities, origin: int, channel: int, key: int) -> int:
    index = wide(entities.chains[chain_of(key)]) - 1
    while index != NONE:
        row = entities.rows[index]
        if row["key"] == key and row["channel"] == channel and row["origin"] == origin:
            break
        index = wide(row["next"]) - 1
    return index


@helper
def likely_row(entities: Entities, key: int) -> int:
    """A guess that reads no row, for a kernel that looks ahead."""
    return max(0, wide(entities.chains[chain_of(key)]) - 1)


@helper
def expect(entities: Entities, index: int) -> None:
    prefetch(entities.rows, index)
    prefetch(entities.motion, index)


@helper
def expect_descriptor(entities: Entities, index: int) -> None:
    """It reads the row, which should have been expected some turns before."""
    start = wide(entities.rows[index]["start"])
    for offset in range(0, _SMALLEST_BLOCK, LINE_BYTES):
        prefetch(entities.arena, start + offset)


@helper
def location_now(entities: Entities, index: int, now_ns: int) -> Vector:
    motion, until_ns = entities.motion[index], min(now_ns, wide(entities.rows[index]["hold_ns"]))
    return reckoned(motion, (until_ns - wide(motion["time_ns"])) * 1e-9)[0]


@helper
def add(entities: Entities, origin: int, channel: int, key: int, now_ns: int) -> int:
    """A new row, not yet live and with no descriptor; or NONE if the table is full."""
    ledger = entities.ledger[0]
    if ledger["free_row"]:
        index = wide(ledger["free_row"]) - 1
        ledger["free_row"] = entities.rows[index]["next"]
    elif ledger["used"] < MAX_ENTITIES:
        index = wide(ledger["used"])
        ledger["used"] += 1
    else:
        return NONE
    row, chain = entities.rows[index], chain_of(key)
    row["key"], row["channel"], row["origin"], row["heard_ns"] = key, channel, origin, now_ns
    row["life"], row["size"], row["path_us"], row["pinned"], row["born_ns"] = RELEASED, 0, 0, False, 0
    row["denied"], row["rapid_reports"], row["next"] = False, 0, entities.chains[chain]
    entities.chains[chain] = index + 1
    return index


@helper
def mark(entities: Entities, index: int, changes: int) -> None:
    row, ledger = entities.rows[index], entities.ledger[0]
    if row["changes"] == 0:
        ledger["changer"] = row["origin"] if not ledger["changed"] or ledger["changer"] == row["origin"] else NONE
        entities.changed[ledger["changed"]] = index
        ledger["changed"] += 1
    row["changes"] = wide(row["changes"]) | changes


@helper
def refresh(entities: Entities, index: int, now_ns: int) -> None:
    """The row's motion has just been written, which brings it to life."""
    row, appearance = entities.rows[index], entities.motion[index]["appearance"]
    if appearance != row["appearance"]:
        row["appearance"], row["looks"] = appearance, (wide(row["looks"]) + 1) & 0xFF
        entities.past_looks[index, wide(row["looks"]) % KEPT_LOOKS] = appearance
    is_rapid = now_ns - row["heard_ns"] < RAPID_GAP_NS
    row["rapid_reports"] = min(RAPID_REPORTS, wide(row["rapid_reports"]) + 1) if is_rapid else 0
    if row["rapid_reports"] == RAPID_REPORTS:
        entities.ledger[0]["rapid_ns"] = now_ns
    row["heard_ns"], row["hold_ns"] = now_ns, NEVER
    mark(entities, index, MOVED)
    if row["life"] != LIVE:
        row["life"], row["born_ns"], row["born_looks"] = LIVE, now_ns, row["looks"]
        entities.past_looks[index, wide(row["looks"]) % KEPT_LOOKS] = appearance
        entities.ledger[0]["live"] += 1
        mark(entities, index, BORN)


@helper
def unseen_looks(row: Row) -> int:
    """The count from which a port starts that has yet to show an entity. Only a newborn's changes are still news."""
    is_newborn = row["heard_ns"] - row["born_ns"] < NEWBORN_NS
    return (wide(row["born_looks"]) - 1) & 0xFF if is_newborn else wide(row["looks"])


@helper
def next_looks(entities: Entities, index: int, passed_on: int) -> tuple[int, int]:
    """The count and the appearance that follow the count that a port has passed on; or else the latest."""
    latest = wide(entities.rows[index]["looks"])
    behind = (latest - passed_on) & 0xFF
    if behind <= 1:
        return latest, wide(entities.motion[index]["appearance"])
    count = (latest - min(behind, KEPT_LOOKS) + 1) & 0xFF
    return count, wide(entities.past_looks[index, count % KEPT_LOOKS])


@helper
def end(entities: Entities, index: int, now_ns: int, life: int) -> None:
    row = entities.rows[index]
    if row["life"] == LIVE:
        row["life"], row["heard_ns"] = life, now_ns
        entities.ledger[0]["live"] -= 1
        entities.ledger[0]["ended"] += 1
        mark(entities, index, ENDED)


@helper
def _block_class(size: int) -> int:
    block = 0
    while _SMALLEST_BLOCK << block < size:
        block += 1
    return block


@helper
def _free_block(entities: Entities, row: Row) -> None:
    if row["size"]:
        free, block = entities.ledger[0]["free_blocks"], _block_class(wide(row["size"]))
        entities.next_block[row["start"] // _SMALLEST_BLOCK] = free[block]
        free[block] = wide(row["start"]) + 1
        row["size"] = 0


@helper
def _resize(entities: Entities, row: Row, size: int) -> bool:
    ledger, block = entities.ledger[0], _block_class(size)
    if row["size"] == 0 or block != _block_class(wide(row["size"])):
        if ledger["free_blocks"][block]:
            start = wide(ledger["free_blocks"][block]) - 1
            ledger["free_blocks"][block] = entities.next_block[start // _SMALLEST_BLOCK]
        elif ledger["arena_used"] + (_SMALLEST_BLOCK << block) <= DESCRIPTOR_BYTES:
            start = wide(ledger["arena_used"])
            ledger["arena_used"] += _SMALLEST_BLOCK << block
        else:
            return False
        _free_block(entities, row)
        row["start"] = start
    row["size"] = size
    return True


@helper
def describe(entities: Entities, index: int, descriptor: Bytes, size: int) -> bool:
    """Set a row's descriptor, of at most 64 KiB. False if there is no room for it."""
    row, arena = entities.rows[index], entities.arena
    differences = wide(row["size"]) ^ size
    if differences and not _resize(entities, row, size):
        return False
    start = wide(row["start"])
    for offset in range(size):
        differences |= wide(arena[np.uint64(start + offset)] ^ descriptor[offset])
    if differences:
        for offset in range(size):
            arena[np.uint64(start + offset)] = descriptor[offset]
        mark(entities, index, DESCRIBED)
    return True


@helper
def _remove(entities: Entities, index: int) -> None:
    row, ledger = entities.rows[index], entities.ledger[0]
    chain = chain_of(wide(row["key"]))
    before = wide(entities.chains[chain]) - 1
    if before == index:
        entities.chains[chain] = row["next"]
    else:
        while entities.rows[before]["next"] != index + 1:
            before = wide(entities.rows[before]["next"]) - 1
        entities.rows[before]["next"] = row["next"]
    _free_block(entities, row)
    row["life"], row["next"] = FREE, ledger["free_row"]
    ledger["free_row"] = index + 1


@kernel
def forget_ended(entities: Entities, now_ns: int) -> None:
    """Free the rows that ended long ago, or a few seconds ago when the table is nearly full."""
    ledger = entities.ledger[0]
    crowded = ledger["used"] > MAX_ENTITIES * 0.9 and ledger["free_row"] == 0
    before_ns = now_ns - (5 * SECOND if crowded else REMEMBER_NS)
    for index in range(ledger["used"]):
        row = entities.rows[index]
        if row["life"] > LIVE and row["heard_ns"] < before_ns and not row["pinned"] and row["changes"] == 0:
            _remove(entities, index)


@kernel
def clear_changes(entities: Entities) -> None:
    for place in range(entities.ledger[0]["changed"]):
        entities.rows[entities.changed[place]]["changes"] = 0
    entities.ledger[0]["changed"] = entities.ledger[0]["ended"] = 0


@kernel
def look_up(entities: Entities, origin: int, channel: int, key: int) -> int:
    return find(entities, origin, channel, key)


@kernel
def stir(entities: Entities, origin: int, life: int, now_ns: int) -> None:
    """End all of a port's rows; or, with a life of LIVE, have every port read every live row again."""
    for index in range(entities.ledger[0]["used"]):
        row = entities.rows[index]
        if life == LIVE and row["life"] == LIVE:
            mark(entities, index, MOVED)
        elif life != LIVE and row["origin"] == origin:
            row["pinned"] = False
            end(entities, index, now_ns, life)


@kernel
def release(entities: Entities, rows: Ints, now_ns: int) -> None:
    for place in range(len(rows)):
        end(entities, rows[place], now_ns, RELEASED)

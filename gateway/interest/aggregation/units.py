"""The order of battle as tables, and how a kernel finds an entity's unit in them. Unit 0 is no unit."""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Row, Table, layout, wide
from gateway.base.kernel import helper, kernel
from gateway.wire import dis
from gateway.world.table import Entities

MAX_UNITS = 2**16
MAX_ECHELONS = 8
MARKING_BYTES = 11
ID_MASK = 2**48 - 1
(_MARKING_AT,) = dis.offsets(dis.ENTITY_STATE, "marking")
_ANY, _ONE = b"*?"
_SETS, _WAYS = 2**16, 8

UNIT = layout(
    ("until_ns", "i8"),
    ("serial", "i8"),  # of its latest roll. Postings from any other are void
    ("parent", "i4"),
    ("echelon", "i4"),  # 0 if it has no units under it
)
POSTING = layout(("key", "i8"), ("until_ns", "i8"), ("serial", "i8"), ("channel", "u4"), ("unit", "i4"))
PATTERN = layout(("text", "u1", MARKING_BYTES * 2 + 2), ("size", "i4"), ("unit", "i4"))


class Units(NamedTuple):
    units: Table
    postings: Table  # of entities to units, as heard on the LANs. Each key has a set of places that it may take
    range_starts: Ints  # of ids, rising. Each range lasts until the next
    range_units: Ints
    prefixes: Ints  # of the patterns: hashes of the text before the first wildcard, rising
    patterns: Table


def new_postings() -> Table:
    return np.zeros(_SETS * _WAYS, POSTING)


@helper
def prefix_hash(text: Bytes, at: int, size: int) -> int:
    value = 0
    for index in range(size):
        value = (value * 257 + wide(text[at + index])) % (2**53 - 111)
    return value


@helper
def _count_up_to(rising: Ints, value: int) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        if rising[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _matches(pattern: Row, text: Bytes, start: int, end: int) -> bool:
    wanted, size = pattern["text"], wide(pattern["size"])
    place, at, star, resume = 0, start, -1, start
    while at < end:
        if place < size and wanted[place] == _ANY:
            star, resume = place, at
            place += 1
        elif place < size and (wanted[place] == _ONE or wanted[place] == text[at]):
            place, at = place + 1, at + 1
        elif star >= 0:
            resume += 1
            place, at = star + 1, resume
        else:
            return False
    while place < size and wanted[place] == _ANY:
        place += 1
    return place == size


@helper
def _by_marking(units: Units, arena: Bytes, start: int) -> int:
    """The pattern with the longest plain beginning wins."""
    size = 0
    while size < MARKING_BYTES and arena[start + size]:
        size += 1
    while size and arena[start + size - 1] == 0x20:
        size -= 1
    for plain in range(size, -1, -1):
        prefix = prefix_hash(arena, start, plain)
        place = _count_up_to(units.prefixes, prefix - 1)
        while place < len(units.prefixes) and units.prefixes[place] == prefix:
            if _matches(units.patterns[place], arena, start, start + size):
                return wide(units.patterns[place]["unit"])
            place += 1
    return 0


@helper
def _first_way(key: int) -> int:
    return ((key & 0xFFFF) + (key >> 16 & 0xFFFF) * 40_503 + (key >> 32) * 2_654_435_761) % _SETS * _WAYS


@helper
def _holds(units: Units, posting: Row, now_ns: int) -> bool:
    unit = units.units[posting["unit"]]
    return bool(posting["until_ns"] > now_ns and unit["until_ns"] > now_ns and unit["serial"] == posting["serial"])


@helper
def _as_heard(units: Units, channel: int, key: int, now_ns: int) -> int:
    for way in range(_first_way(key), _first_way(key) + _WAYS):
        posting = units.postings[way]
        if posting["key"] == key and posting["channel"] == channel and _holds(units, posting, now_ns):
            return wide(posting["unit"])
    return 0


@helper
def unit_of(units: Units, entities: Entities, index: int, now_ns: int) -> int:
    """By the file's ids, or else by its markings, or else by what simulators have said."""
    row = entities.rows[index]
    unit = wide(units.range_units[_count_up_to(units.range_starts, wide(row["key"]) & ID_MASK) - 1])
    if not unit and len(units.patterns):
        unit = _by_marking(units, entities.arena, wide(row["start"]) + _MARKING_AT)
    if not unit and units.units[0]["serial"]:  # which counts the rolls heard
        unit = _as_heard(units, wide(row["channel"]), wide(row["key"]), now_ns)
    return unit


@helper
def superior(units: Units, unit: int, echelon: int, now_ns: int) -> int:
    """The largest unit of at most this echelon that a unit is part of, or else the unit itself."""
    for _ in range(MAX_ECHELONS):  # simulators may report a ring of units
        parent = wide(units.units[unit]["parent"])
        if not parent or units.units[parent]["echelon"] > echelon or units.units[parent]["until_ns"] <= now_ns:
            break
        unit = parent
    return unit


@kernel
def post(units: Units, unit: int, channel: int, keys: Ints, now_ns: int, until_ns: int) -> int:
    """Post entities to a unit. Returns how many found no room."""
    refused = 0
    for key in keys:
        chosen = -1
        for way in range(_first_way(wide(key)), _first_way(wide(key)) + _WAYS):
            posting = units.postings[way]
            if posting["key"] == key and posting["channel"] == channel:
                chosen = way
                break
            if chosen < 0 and not _holds(units, posting, now_ns):
                chosen = way
        if chosen < 0:
            refused += 1
            continue
        posting = units.postings[chosen]
        posting["key"], posting["channel"], posting["unit"] = key, channel, unit
        posting["serial"], posting["until_ns"] = units.units[unit]["serial"], until_ns
    return refused

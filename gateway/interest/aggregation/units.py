"""The order of battle as tables, and how a kernel finds an entity's unit in them. Unit 0 is no unit."""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Row, Table, layout, wide
from gateway.base.kernel import example, helper, kernel
from gateway.world.table import MAX_ENTITIES, Entities, chain_of

MAX_UNITS = 2**16
MAX_ECHELONS = 8
_SETS, _WAYS = 2**16, 8

UNIT = layout(
    ("until_ns", "i8"),
    ("serial", "i8"),  # of its latest roll. Postings from any other are void
    ("parent", "i4"),
    ("echelon", "i4"),  # 0 if it has no units under it
)
POSTING = layout(("key", "i8"), ("until_ns", "i8"), ("serial", "i8"), ("channel", "u4"), ("unit", "i4"))


class Units(NamedTuple):
    units: Table
    postings: Table  # of entities to units, as heard on the LANs. Each key has a set of places that it may take
    filed: Ints  # for each row of the world, the unit that the site's file gives it


def new_units() -> Units:
    return Units(np.zeros(MAX_UNITS, UNIT), np.zeros(_SETS * _WAYS, POSTING), np.zeros(MAX_ENTITIES, np.int64))


example(Units, new_units)


@helper
def _first_way(key: int) -> int:
    return chain_of(key) % _SETS * _WAYS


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
    """By the site's file, or else by what simulators have said."""
    row = entities.rows[index]
    unit = wide(units.filed[index])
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

"""A peer's slots, as rows of our world.

Descriptors come in a stream and motion in frames, so either may come first; an entity lives once it has both. Motion
counts only if it is newer than what the slot has had, which includes the ending of the slot's last entity.
"""

from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Table, layout, wide
from gateway.base.clock import NEVER
from gateway.base.intrinsics import AHEAD, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.replica.coding.body import MAX_SLOTS
from gateway.replica.coding.state import STATE, to_motion
from gateway.wire import dis
from gateway.wire.parts import pair_rates
from gateway.world import table
from gateway.world.dead_reckoning import MOTION, NO_HEARTBEAT, NO_NEWS
from gateway.world.table import LIVE, MAX_ENTITIES, NONE, Entities

_SLOT = layout(("row", "i8"), ("tick", "i8"), ("path_us", "i4"), ("has_motion", "?"))  # row is plus one

# What `treat` does to a peer's rows.
HOLD, CARRY_ON, END, REVIVE, DISOWN = range(5)


class Mirror(NamedTuple):
    origin: int
    slots: Table
    slot_of: Ints  # for each row of the world, plus one
    early: Table  # motion that came before its descriptor


def new_mirror(origin: int) -> Mirror:
    return Mirror(origin, np.zeros(MAX_SLOTS, _SLOT), np.zeros(MAX_ENTITIES, np.int64), np.zeros(MAX_SLOTS, MOTION))


example(Mirror, lambda: new_mirror(0))


@kernel
def show(
    entities: Entities,
    mirror: Mirror,
    slots: Ints,
    states: Annotated[Table, STATE],
    offset_ns: int,
    path_us: int,
    now_ns: int,
) -> None:
    for place in range(len(slots)):
        prefetch(mirror.slots, slots[place])
    for place in range(len(slots)):
        coming = wide(mirror.slots[slots[min(place + AHEAD, len(slots) - 1)]]["row"]) - 1
        prefetch(entities.motion, coming)
        prefetch(entities.rows, coming)
        slot, state = mirror.slots[slots[place]], states[place]
        if state["tick"] < slot["tick"]:
            continue
        slot["tick"], slot["has_motion"], index = state["tick"], True, wide(slot["row"]) - 1
        if index == NONE:
            to_motion(mirror.early[slots[place]], state, offset_ns)
            slot["path_us"] = path_us
            continue
        to_motion(entities.motion[index], state, offset_ns)
        entities.rows[index]["path_us"] = path_us
        # One that was given up with its peer waits for REVIVE, since this may be its last state, ahead of its ending.
        if entities.rows[index]["life"] != table.DEACTIVATED:
            table.refresh(entities, index, now_ns)


@helper
def _vacate(entities: Entities, mirror: Mirror, number: int) -> None:
    slot = mirror.slots[number]
    if slot["row"]:
        mirror.slot_of[slot["row"] - 1], entities.rows[slot["row"] - 1]["pinned"] = 0, False
    slot["row"], slot["has_motion"] = 0, False


@kernel
def describe(
    entities: Entities,
    mirror: Mirror,
    channel: int,
    places: Annotated[Table, np.int64, 2],
    first: int,
    data: Bytes,
    now_ns: int,
) -> int:
    """Take descriptors from the first on. Returns the place of one that finds no room, or else the end.

    Each row of `places` begins with a slot, and where its descriptor starts and ends.
    """
    for place in range(first, len(places)):
        if not _describe(
            entities, mirror, places[place, 0], channel, data[places[place, 1] : places[place, 2]], now_ns
        ):
            return place
    return len(places)


@helper
def _describe(entities: Entities, mirror: Mirror, number: int, channel: int, descriptor: Bytes, now_ns: int) -> bool:
    slot, key = mirror.slots[number], dis.entity_key(descriptor, 0)
    index = table.find(entities, mirror.origin, channel, key)
    if index == NONE:
        index = table.add(entities, mirror.origin, channel, key, now_ns)
    if index == NONE or not table.describe(entities, index, descriptor, len(descriptor)):
        return False
    if slot["row"] != index + 1:
        _occupy(entities, mirror, number, index, now_ns)
    entities.motion[index]["has_rates"] = pair_rates(descriptor, entities.motion[index]["rate_of"])
    return True


@helper
def _occupy(entities: Entities, mirror: Mirror, number: int, index: int, now_ns: int) -> None:
    slot = mirror.slots[number]
    if slot["row"]:  # the slot's last entity was never ended, which a gateway does not do
        table.end(entities, slot["row"] - 1, now_ns, table.DEACTIVATED)
        _vacate(entities, mirror, number)
    if mirror.slot_of[index]:
        _vacate(entities, mirror, mirror.slot_of[index] - 1)
    row = entities.rows[index]
    slot["row"], mirror.slot_of[index], row["pinned"] = index + 1, number + 1, True
    if row["life"] != LIVE:
        row["life"] = table.RELEASED
    if slot["has_motion"]:
        entities.motion[index] = mirror.early[number]
        row["path_us"] = slot["path_us"]
        table.refresh(entities, index, now_ns)


@kernel
def end(entities: Entities, mirror: Mirror, number: int, appearance: int, tick: int, now_ns: int) -> None:
    """With an appearance of -1, the entity is released without a word."""
    slot = mirror.slots[number]
    index = wide(slot["row"]) - 1
    if index != NONE:
        if appearance >= 0:
            entities.motion[index]["appearance"] = appearance
        table.end(entities, index, now_ns, table.DEACTIVATED if appearance >= 0 else table.RELEASED)
    _vacate(entities, mirror, number)
    slot["tick"] = tick


@kernel
def treat(entities: Entities, mirror: Mirror, action: int, only_orphans: bool, now_ns: int) -> None:
    """Act on all of a peer's rows. An orphan has no slot: the peer's last process spoke of it, and this one has not."""
    for index in range(entities.ledger[0]["used"]):
        row, number = entities.rows[index], mirror.slot_of[index] - 1
        if row["origin"] != mirror.origin or row["life"] == table.FREE or (only_orphans and number >= 0):
            continue
        is_shown = number >= 0 and mirror.slots[number]["has_motion"]
        if action == DISOWN:
            row["pinned"] = False
        elif action == END:
            table.end(entities, index, now_ns, table.DEACTIVATED)
        elif row["life"] != LIVE:
            if action == REVIVE and is_shown:
                table.refresh(entities, index, now_ns)
        elif (action == HOLD and row["hold_ns"] == NEVER) or (
            action == CARRY_ON and is_shown and row["hold_ns"] != NEVER
        ):
            row["hold_ns"] = now_ns if action == HOLD else NEVER
            if entities.motion[index]["flags"] & NO_HEARTBEAT and not row["changes"]:
                entities.motion[index]["flags"] |= NO_NEWS
            table.mark(entities, index, table.MOVED)

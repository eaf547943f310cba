"""Questions about the world's entities, for code that should not know how the table is laid out."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.selector import Selector, Traits
from gateway.wire import dis, mentions
from gateway.world.rotation import Vector
from gateway.world.table import FREE, LIVE
from gateway.world.world import World

_FORCE_AND_TYPE_AT = np.array([dis.FORCE_AT, *range(dis.ENTITY_TYPE_AT, dis.ENTITY_TYPE_AT + 8)])


class Entity(NamedTuple):
    """A copy of one row, as it stands now."""

    row: int
    key: int
    channel: int
    origin: int  # the port that it came in on
    marking: str
    location: Vector  # where it last reported
    heard_ns: int
    is_live: bool
    is_denied: bool  # by an inbound rule


def entity_at(world: World, row: int) -> Entity:
    fields = world.entities.rows[row]
    return Entity(
        row=row,
        key=int(fields["key"]),
        channel=int(fields["channel"]),
        origin=int(fields["origin"]),
        marking=mentions.marking_of(world.descriptor(row)),
        location=world.location(row),
        heard_ns=int(fields["heard_ns"]),
        is_live=bool(fields["life"] == LIVE),
        is_denied=bool(fields["denied"]),
    )


def find(world: World, text: str, most: int) -> list[Entity]:
    """By id, or else by marking, whatever its case. Live entities come first, and then those that lately ended."""
    rows = world.entities.rows[: world.used]
    known = np.flatnonzero((rows["life"] != FREE) & (rows["size"] > 0))
    found = known[:0]
    if match := re.fullmatch(r"\s*(\d{1,5})[:.](\d{1,5})[:.](\d{1,5})\s*", text, re.ASCII):
        site, application, entity = (min(0x10000, int(each)) for each in match.groups())
        keys = rows["key"][known]
        found = known[(keys >> 32 & 0xFFFF == site) & (keys >> 16 & 0xFFFF == application) & (keys & 0xFFFF == entity)]
    marking = text.strip()
    if not len(found) and marking and all(0 < ord(each) < 256 for each in marking):
        fields = _descriptor_bytes(world, known, np.arange(mentions.MARKING.start, mentions.MARKING.stop))
        fields[np.cumsum(fields == 0, axis=1) > 0] = 0
        markings = np.char.strip(np.char.lower(fields.view(f"S{fields.shape[1]}")[:, 0]))
        found = known[markings == marking.encode("latin-1").lower()]
    found = found[np.argsort(rows["life"][found] != LIVE, kind="stable")]
    return [entity_at(world, row) for row in found[:most].tolist()]


def live_rows_from(world: World, origins: Sequence[int], invert: bool = False) -> Ints:
    """The live entities that came in on these ports, or, inverted, on any other."""
    rows = world.live_rows()
    return rows[np.isin(world.entities.rows["origin"][rows], origins, invert=invert)]


def keys_of(world: World, rows: Ints) -> Ints:
    return world.entities.rows["key"][rows]


def locations_of(world: World, rows: Ints) -> Table:
    return world.entities.motion["location"][rows]


def traits_of(state: bytes) -> Traits:
    """From an Entity State or a descriptor. An entity whose descriptor has yet to come is wholly unknown."""
    if not state:
        return Traits(None)
    return Traits(dis.key_at(state), state[dis.FORCE_AT], mentions.type_of(state), mentions.marking_of(state))


def fitting_any(world: World, rows: Ints, selector: Selector) -> list[bool]:
    """For each row, whether it fits any of the selector's lists."""
    return [bool(selector.matches_any(traits_of(state))) for state in world.descriptors(rows)]


def first_fits(world: World, rows: Ints, selectors: Sequence[Selector]) -> list[int]:
    """For each row, the place of the first selector all of whose lists it fits, or else the number of selectors."""

    def first(row: int) -> int:
        traits = traits_of(world.descriptor(row))
        return next((place for place, each in enumerate(selectors) if each.matches_all(traits)), len(selectors))

    if any(each.names_individuals for each in selectors):
        return list(map(first, rows.tolist()))
    # Thousands of rows have only a few forces and types between them, and one row of each answers for the rest.
    kinds = _descriptor_bytes(world, rows, _FORCE_AND_TYPE_AT).view(f"S{len(_FORCE_AND_TYPE_AT)}")[:, 0].tolist()
    answers = {kind: first(row) for kind, row in dict(zip(kinds, rows.tolist(), strict=True)).items()}
    return [answers[kind] for kind in kinds]


def _descriptor_bytes(world: World, rows: Ints, offsets: Ints) -> Table:
    places: Ints = world.entities.rows["start"][rows, None] + offsets
    return world.entities.arena[places]

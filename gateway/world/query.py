"""Questions about the world's entities, for code that should not know how the table is laid out."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Table, as_array, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import kernel
from gateway.base.marks import MARK
from gateway.base.selector import Pattern, Selector, Traits, id_bounds, id_of
from gateway.wire import dis, mentions
from gateway.world.geodesy import is_near_earth
from gateway.world.rotation import Vector
from gateway.world.table import FREE, LIVE, Entities, location_now
from gateway.world.world import World

_FORCE_AND_TYPE_AT = np.array([dis.FORCE_AT, *range(dis.ENTITY_TYPE_AT, dis.ENTITY_TYPE_AT + 8)])
REMEMBERED_CHOICES, REMEMBERED_KINDS = 64, 1024
_MARKING_AT, _MARKING_BYTES = mentions.MARKING.start, mentions.MARKING.stop - mentions.MARKING.start
_SPACE, _STAR, _ANY = b" *?"
_LOWER_CASE = as_array(bytes(range(256)).decode("latin-1").lower().encode("latin-1"))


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


def find(world: World, ids: Pattern | None, marking: str) -> Ints:
    """The rows that fit either pattern. Live entities come first, and then those that lately ended."""
    rows = world.entities.rows[: world.used]
    is_found = np.zeros(len(rows), bool)
    if marking and all(0 < ord(each) < 256 for each in marking):
        _fit_markings(world.entities, as_array(marking.encode("latin-1")), _LOWER_CASE, is_found)
    if ids is not None:
        fits = np.ones(len(rows), bool)
        for numbers, field in zip(id_of(rows["key"].copy()), ids, strict=True):  # type: ignore[arg-type]
            low, high = id_bounds(field)
            fits &= (numbers >= low) & (numbers <= high)
        is_found |= fits
    return _known(world, np.flatnonzero(is_found))


def find_keys(world: World, keys: Sequence[int]) -> Ints:
    """As `find`, on any channel and port."""
    return _known(world, np.flatnonzero(np.isin(world.entities.rows["key"][: world.used], keys)))


def _known(world: World, found: Ints) -> Ints:
    rows = world.entities.rows
    lives = np.where(rows["size"][found] > 0, rows["life"][found], FREE)
    return np.concatenate([found[lives == LIVE], found[lives > LIVE]])


@kernel
def _fit_markings(entities: Entities, pattern: Bytes, lower: Bytes, verdicts: Annotated[Table, np.bool_]) -> None:
    """As `fits_marking`, for every row."""
    for index in range(len(verdicts)):
        first = end = wide(entities.rows[index]["start"]) + _MARKING_AT
        last = first + _MARKING_BYTES
        while end < last and entities.arena[end]:
            end += 1
        while first < end and entities.arena[first] == _SPACE:
            first += 1
        while first < end and entities.arena[end - 1] == _SPACE:
            end -= 1
        at, place, star, retry = first, 0, -1, first
        while at < end:
            wanted = wide(pattern[place]) if place < len(pattern) else -1
            if wanted == _STAR:
                star, retry, place = place, at, place + 1
            elif wanted == _ANY or (wanted >= 0 and lower[wanted] == lower[entities.arena[at]]):
                at, place = at + 1, place + 1
            elif star >= 0:
                at, retry, place = retry + 1, retry + 1, star + 1
            else:
                break
        while place < len(pattern) and pattern[place] == _STAR:
            place += 1
        verdicts[index] = at == end and place == len(pattern)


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
    if any(each.names_individuals for each in selectors):
        return [_first_fit(selectors, traits_of(state)) for state in world.descriptors(rows)]
    kinds = _descriptor_bytes(world, rows, _FORCE_AND_TYPE_AT).view(f"V{len(_FORCE_AND_TYPE_AT)}")[:, 0].tolist()
    return list(map(_first_fit_by_kind(tuple(selectors)), kinds))


def _first_fit(selectors: Sequence[Selector], traits: Traits) -> int:
    return next((place for place, each in enumerate(selectors) if each.matches_all(traits)), len(selectors))


@lru_cache(REMEMBERED_CHOICES)
def _first_fit_by_kind(selectors: tuple[Selector, ...]) -> Callable[[bytes], int]:
    """Thousands of rows have only a few forces and types between them."""

    @lru_cache(REMEMBERED_KINDS)
    def first_fit(kind: bytes) -> int:
        state = np.zeros(dis.STATE_BYTES, np.uint8)
        state[_FORCE_AND_TYPE_AT] = list(kind)
        return _first_fit(selectors, traits_of(state.tobytes()))

    return first_fit


def _descriptor_bytes(world: World, rows: Ints, offsets: Ints) -> Table:
    places: Ints = world.entities.rows["start"][rows, None] + offsets
    return world.entities.arena[places]


@kernel
def draw(entities: Entities, first: int, end: int, now_ns: int, marks: Annotated[Table, MARK]) -> int:
    """Fill in a mark for each live entity in those rows that no inbound rule denies. Returns how many."""
    count = 0
    for index in range(first, end):
        row = entities.rows[index]
        if row["life"] != LIVE or row["denied"] or not row["size"]:
            continue
        mark, start = marks[count], wide(row["start"])
        here, next_second = location_now(entities, index, now_ns), location_now(entities, index, now_ns + SECOND)
        for axis in range(3):
            mark["location_cm"][axis] = min(max(100 * here[axis], -2e9), 2e9)
            mark["velocity"][axis] = next_second[axis] - here[axis]
        for place in range(8):
            mark["entity_type"][place] = entities.arena[start + dis.ENTITY_TYPE_AT + place]
        for place in range(_MARKING_BYTES):
            mark["marking"][place] = entities.arena[start + _MARKING_AT + place]
        mark["key"], mark["row"], mark["origin"] = row["key"], index, row["origin"]
        mark["force"], mark["damage"] = entities.arena[start + dis.FORCE_AT], wide(row["appearance"]) >> 3 & 3
        mark["is_on_earth"] = is_near_earth(here)
        count += 1
    return count

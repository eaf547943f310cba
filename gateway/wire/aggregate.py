"""Aggregate State and IsGroupOf PDUs (IEEE 1278.1a): writing the first, and reading who belongs to either."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from gateway.wire import dis
from gateway.wire.fields import Triple

ENTITY_MANAGEMENT = 7  # the family
MAX_PDU_BYTES = 8192
MARKING_BYTES = 31
MARKING_AT = 33
COUNTS_AT = 124

_AGGREGATED, _DISAGGREGATED = 1, 2
_ASCII = 1
_MILITARY_HIERARCHY = 1
_DESTROYED = dis.DESTROYED.to_bytes(4)
_MOST_OF_A_TYPE = 0xFFFF
_ID_BYTES = 6
_GROUP_OF_BYTES = 40
_GROUP_OF_COUNT_AT = 19

# Header; id, force and state; aggregate type; formation; marking; dimensions, orientation, centre and velocity;
# and the numbers of listed aggregates, listed entities, silent aggregate systems and silent entity systems.
_FIXED = struct.Struct(">4BIH2x 6s2B 2BH4x 4x B31s 3f3f3d3f 4H")
_SYSTEM = struct.Struct(">2H8s")  # entities, appearance records, entity type
_NO_DATUMS = bytes(4)


class AggregateState(NamedTuple):
    version: int
    exercise: int
    stamp: int
    id: int  # site, application and number
    force: int
    domain: int
    marking: bytes
    diameter_m: float
    euler: Triple
    centre: Triple
    velocity: Triple
    members: Mapping[bytes, int]  # by entity type; up to 650 types fit
    destroyed: bool
    subordinates: tuple[int, ...] = ()  # the ids of aggregates, in one that has no members of its own


class Roll(NamedTuple):
    """Who belongs to an aggregate or a group. Each is a key, as `dis.key_at` gives."""

    key: int
    marking: bytes
    aggregates: list[int]
    entities: list[int]


def pack(state: AggregateState) -> bytes:
    systems = _silent_systems(state.members, state.destroyed)
    ids = b"".join(each.to_bytes(_ID_BYTES) for each in state.subordinates)
    ids += bytes(len(ids) % 4)
    size = _FIXED.size + len(ids) + sum(map(len, systems)) + len(_NO_DATUMS)
    countries = {entity_type[2:4] for entity_type in state.members}
    country = int.from_bytes(countries.pop()) if len(countries) == 1 else 0
    fixed = _FIXED.pack(
        *(state.version, state.exercise, dis.AGGREGATE_TYPE, ENTITY_MANAGEMENT, state.stamp, size),
        *(state.id.to_bytes(_ID_BYTES), state.force, _DISAGGREGATED if ids else _AGGREGATED),
        *(_MILITARY_HIERARCHY, state.domain, country),
        *(_ASCII, state.marking, *[state.diameter_m] * 3, *state.euler, *state.centre, *state.velocity),
        *(len(state.subordinates), 0, 0, len(systems)),
    )
    return b"".join((fixed, ids, *systems, _NO_DATUMS))


def _silent_systems(members: Mapping[bytes, int], destroyed: bool) -> list[bytes]:
    """Wrecks have an appearance record each, for as many as the PDU has room."""
    parts = [
        (entity_type, min(_MOST_OF_A_TYPE, count - listed))
        for entity_type, count in sorted(members.items())
        for listed in range(0, count, _MOST_OF_A_TYPE)
    ]
    spare_bytes = MAX_PDU_BYTES - _FIXED.size - _SYSTEM.size * len(parts) - len(_NO_DATUMS)
    if spare_bytes < 0:
        raise ValueError(f"{len(members)} entity types do not fit in one Aggregate State")
    room, systems = spare_bytes // len(_DESTROYED) if destroyed else 0, []
    for entity_type, count in parts:
        looks = min(count, room)
        room -= looks
        systems.append(_SYSTEM.pack(count, looks, entity_type) + _DESTROYED * looks)
    return systems


def marking_of(pdu: bytes) -> bytes:
    return pdu[MARKING_AT : MARKING_AT + MARKING_BYTES].partition(b"\0")[0]


def roll_of(pdu: bytes) -> Roll | None:
    """None for any other PDU, and for one that is shorter than its counts say."""
    if not dis.is_framed(pdu) or not 5 <= pdu[0] <= 7:
        return None
    pdu = pdu[: dis.length_of(pdu)]
    if pdu[dis.TYPE_AT] == dis.AGGREGATE_TYPE and len(pdu) >= _FIXED.size:
        return _aggregate_roll(pdu)
    if pdu[dis.TYPE_AT] == dis.IS_GROUP_OF_TYPE and len(pdu) >= _GROUP_OF_BYTES:
        return _group_roll(pdu)
    return None


def _aggregate_roll(pdu: bytes) -> Roll | None:
    aggregates, entities = struct.unpack_from(">2H", pdu, COUNTS_AT)
    end = _FIXED.size + _ID_BYTES * (aggregates + entities)
    if end > len(pdu):
        return None
    keys = [dis.key_at(pdu, at) for at in range(_FIXED.size, end, _ID_BYTES)]
    marking = marking_of(pdu)
    return Roll(
        dis.key_at(pdu), marking if pdu[MARKING_AT - 1] == _ASCII else b"", keys[:aggregates], keys[aggregates:]
    )


def _group_roll(pdu: bytes) -> Roll | None:
    """The members of an IsGroupOf PDU.

    Its records are all of one size, which depends on the category. Each begins with an entity number, and the site
    and application are the group's.
    """
    key, count = dis.key_at(pdu), pdu[_GROUP_OF_COUNT_AT]
    record_bytes, odd_bytes = divmod(len(pdu) - _GROUP_OF_BYTES, max(1, count))
    if not count or odd_bytes or record_bytes < 2:
        return None
    places = range(_GROUP_OF_BYTES, len(pdu), record_bytes)
    return Roll(key, b"", [], [key & ~0xFFFF | int.from_bytes(pdu[at : at + 2]) for at in places])


class Outline(NamedTuple):
    """What it takes to draw an aggregate."""

    force: int
    domain: int
    marking: str
    diameter_m: float
    centre: Triple
    members: int


def outline_of(pdu: bytes) -> Outline | None:
    """None for any other PDU, and for one that only lists other aggregates, which are drawn themselves."""
    if len(pdu) < _FIXED.size or pdu[dis.TYPE_AT] != dis.AGGREGATE_TYPE:
        return None
    fields = _FIXED.unpack_from(pdu)
    aggregates, entities, silent_aggregates, silent_entities = fields[-4:]
    if aggregates and not (entities or silent_aggregates or silent_entities):
        return None
    at = _FIXED.size + -(-(aggregates + entities) * _ID_BYTES // 4) * 4 + silent_aggregates * _SYSTEM.size
    for _ in range(silent_entities):
        if at + _SYSTEM.size > len(pdu):
            break
        count, appearances, _ = _SYSTEM.unpack_from(pdu, at)
        entities, at = entities + count, at + _SYSTEM.size + len(_DESTROYED) * appearances
    marking = fields[13].partition(b"\0")[0].decode("latin-1").strip()
    return Outline(fields[7], fields[10], marking, max(fields[14:17]), fields[20:23], entities + aggregates)

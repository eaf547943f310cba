"""Whom and where a DIS PDU speaks of, as far as filtering needs to know."""

import struct
from typing import NamedTuple

from gateway.wire import aggregate, dis, dis_messages, dis_places

Place = tuple[float, float, float]

MANAGEMENT_TYPES = frozenset({*range(11, 23), *range(51, 66)})  # their ids are often those of simulators
GROUP_TYPES = frozenset({dis.AGGREGATE_TYPE, dis.IS_GROUP_OF_TYPE})
RADIO_TYPES = frozenset({dis.TRANSMITTER_TYPE, dis.SIGNAL_TYPE, dis.RECEIVER_TYPE})
INTERCOM_TYPES = frozenset({dis.INTERCOM_SIGNAL_TYPE, dis.INTERCOM_CONTROL_TYPE})
MARKING = slice(*dis.offsets(dis.ENTITY_STATE, "marking capabilities"))

MINEFIELD_STATE_TYPE, MINEFIELD_DATA_TYPE, TRANSFER_TYPE = 37, 39, 35
# Their first id is that of an aggregate, a group, a minefield, a process or an object.
THING_TYPES = frozenset({*GROUP_TYPES, *range(37, 46)})
# A Detonation begins as a Fire does.
TARGET_AT, MUNITION_AT, EVENT_AT, _FIRE_VELOCITY_AT = dis_messages.offsets(
    dis.FIRE_TYPE, "target munition_id event velocity"
)

_WITH_MUNITION = dis.FIRE_TYPE, dis.DETONATION_TYPE
_LIVE_TYPES = range(46, 51)  # whose ids are of another form
# What must be there for a PDU's ids, force and place to be read, where that is more than its first id.
_LEAST_BYTES = {
    **dict.fromkeys((*range(2, 23), 36, 38, 39, 40, *range(51, 67)), 24),
    **{pdu_type: at + 24 for pdu_type, at in dis_places.LOCATIONS.items()},
    dis.RECEIVER_TYPE: 34,
    dis.INTERCOM_CONTROL_TYPE: 32,
    TRANSFER_TYPE: 36,
    70: 52,
    71: 34,
    dis.ATTRIBUTE_TYPE: 32,
}
_FAMILIES = {
    1: (1, 4, 66, 67, 72), 2: (2, 3, 68, 69), 3: range(5, 11), 4: (25, 26, 27, 31, 32), 5: range(11, 23),
    6: (23, 24, 28, 29, 30), 7: range(33, 37), 8: range(37, 41), 9: range(41, 46), 10: range(51, 66),
    11: range(46, 51), 13: (70, 71),
}  # fmt: skip
FAMILY_OF = {pdu_type: family for family, types in _FAMILIES.items() for pdu_type in types}
(_FREQUENCY_AT,) = dis_messages.offsets(dis.TRANSMITTER_TYPE, "frequency")
_INTERCOM_BELOW_HZ = 100_000  # radio simulators carry intercoms as Transmitters on such frequencies


class Mentions(NamedTuple):
    """Entities, by key."""

    issuer: int | None
    targets: list[int]  # shot at, collided with, addressed, designated, tracked, listed or attached to
    munition: int | None


def is_entity(key: int) -> bool:
    """False for the ids that stand for no entity, for a simulator, or for all."""
    return key & 0xFFFF not in (0, dis.EVERY)


def family_of(pdu: bytes) -> int:
    """By the type, where that is a standard one, since some senders leave the family at zero."""
    return FAMILY_OF.get(pdu[dis.TYPE_AT], pdu[dis.FAMILY_AT])


def names_its_parties(pdu: bytes) -> bool:
    """Whether `mentions` and `location_of` can tell whom and where a framed PDU speaks of."""
    pdu_type = pdu[dis.TYPE_AT]
    if pdu_type == dis.ENTITY_STATE_TYPE:
        return dis.is_entity_state(pdu)
    if pdu_type in GROUP_TYPES:
        return aggregate.roll_of(pdu) is not None
    is_known = 0 < pdu_type <= dis.LAST_STANDARD_TYPE and pdu_type not in _LIVE_TYPES
    return is_known and len(pdu) >= _LEAST_BYTES.get(pdu_type, dis.ID_AT + 6)


def mentions(pdu: bytes) -> Mentions:
    """The issuer of one of THING_TYPES is that thing."""
    pdu_type, places = pdu[dis.TYPE_AT], dis_places.entity_places(pdu)
    keys = {at: key for at in places if is_entity(key := dis.key_at(pdu, at))}
    issuer = keys.pop(places[0], None) if places and pdu_type != dis.ATTRIBUTE_TYPE else None
    munition = keys.pop(MUNITION_AT, None) if pdu_type in _WITH_MUNITION else None
    roll = aggregate.roll_of(pdu) if pdu_type == dis.IS_GROUP_OF_TYPE else None
    return Mentions(issuer, roll.entities if roll else list(keys.values()), munition)


def named_keys(event: bytes) -> list[int]:
    """An event's issuer, targets and munition. Some simulators number an entity 0, so only blanks are left out."""
    is_plain = event[dis.TYPE_AT] in _WITH_MUNITION and len(event) >= MUNITION_AT + 6
    places = (dis.ID_AT, TARGET_AT, MUNITION_AT) if is_plain else dis_places.entity_places(event)
    exercise = event[dis.EXERCISE_AT] << 48
    return [exercise | entity for at in places if (entity := int.from_bytes(event[at : at + 6]))]


def location_of(pdu: bytes) -> Place | None:
    return next(iter(locations_of(pdu)), None)


def locations_of(pdu: bytes) -> list[Place]:
    return [struct.unpack_from(">3d", pdu, at) for at in dis_places.location_places(pdu)]


def force_of(pdu: bytes) -> int | None:
    at = dis_places.FORCES.get(pdu[dis.TYPE_AT])
    return None if at is None or at >= len(pdu) else pdu[at]


def aim_of(fire: bytes) -> tuple[Place, float] | None:
    """The muzzle velocity and the range."""
    if len(fire) < _FIRE_VELOCITY_AT + 16:
        return None
    x, y, z, range_m = struct.unpack_from(">4f", fire, _FIRE_VELOCITY_AT)
    return (x, y, z), range_m


def shot_id(shot: bytes) -> bytes | None:
    """What links a Fire to its Detonation, if its sender fills that in."""
    event = shot[EVENT_AT : EVENT_AT + 6]
    return shot[dis.EXERCISE_AT : dis.EXERCISE_AT + 1] + event if any(event[4:]) else None


def leads_attributes(pdu: bytes) -> bool:
    """Whether a framed PDU says that Attribute PDUs are coupled to it."""
    return pdu[0] == 7 and bool(pdu[dis.STATUS_AT] & dis.COUPLED)


def frequency_of(transmitter: bytes) -> int | None:
    field = transmitter[_FREQUENCY_AT : _FREQUENCY_AT + 8]
    return int.from_bytes(field) if len(field) == 8 else None


def is_intercom(frequency_hz: int) -> bool:
    return 0 < frequency_hz < _INTERCOM_BELOW_HZ


def marking_of(state: bytes) -> str:
    """An Entity State's marking, which may be blank or unterminated."""
    return state[MARKING].partition(b"\0")[0].decode("latin-1").strip()


def type_of(state: bytes, at: int = dis.ENTITY_TYPE_AT) -> tuple[int, ...]:
    return struct.unpack_from(">BBHBBBB", state, at)

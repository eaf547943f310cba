"""Whom and where a DIS PDU speaks of, as far as filtering needs to know."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from gateway.wire import dis, emissions

Place = tuple[float, float, float]

MANAGEMENT_TYPES = frozenset({*range(11, 23), *range(51, 66)})  # their ids are often those of simulators
GROUP_TYPES = frozenset({dis.AGGREGATE_TYPE, dis.IS_GROUP_OF_TYPE})
RADIO_TYPES = frozenset({dis.TRANSMITTER_TYPE, dis.SIGNAL_TYPE, dis.RECEIVER_TYPE})
INTERCOM_TYPES = frozenset({dis.INTERCOM_SIGNAL_TYPE, dis.INTERCOM_CONTROL_TYPE})
MARKING = slice(129, 140)

_TARGETS_AT: dict[int, tuple[int, ...]] = {
    **dict.fromkeys((*range(2, 23), 36, *range(51, 67), 70, 71), (18,)),
    dis.DESIGNATOR_TYPE: (20,),
    dis.RECEIVER_TYPE: (28,),  # the transmitter that it hears
    35: (18, 30),  # Transfer Ownership: the new owner, and the entity
}
_MUNITIONS_AT = dict.fromkeys((dis.FIRE_TYPE, dis.DETONATION_TYPE), (24,))
_DIRECTED_ENERGY_TYPE = 68
_DIRECTED_ENERGY_BYTES, _PRECISION_AIMPOINT, _AIMPOINT_TARGET_AT = 88, 4000, 68
# Their ids are not where others have them, or are of another form, or come in lists.
_WITH_OTHER_IDS = frozenset({*GROUP_TYPES, dis.INTERCOM_CONTROL_TYPE, *range(46, 51), dis.ATTRIBUTE_TYPE})
_WITHOUT_ENTITY = frozenset({37, 38, 39, 40, dis.ENVIRONMENTAL_PROCESS_TYPE, 42, 43, 44, 45, *_WITH_OTHER_IDS})
_LOCATIONS = {
    dis.ENTITY_STATE_TYPE: dis.LOCATION_AT,
    dis.FIRE_TYPE: 40,
    dis.DETONATION_TYPE: 48,
    dis.DESIGNATOR_TYPE: 48,
    dis.TRANSMITTER_TYPE: 32,
    dis.AGGREGATE_TYPE: 88,
    dis.UPDATE_TYPE: 32,
}
_FAMILIES = {
    1: (1, 4, 66, 67, 72), 2: (2, 3, 68, 69), 3: range(5, 11), 4: (25, 26, 27, 31, 32), 5: range(11, 23),
    6: (23, 24, 28, 29, 30), 7: range(33, 37), 8: range(37, 41), 9: range(41, 46), 10: range(51, 66),
    11: range(46, 51), 13: (70, 71),
}  # fmt: skip
_FAMILY_OF = {pdu_type: family for family, types in _FAMILIES.items() for pdu_type in types}
_FREQUENCY_AT, _FIRE_VELOCITY_AT = 72, 80
_INTERCOM_BELOW_HZ = 100_000  # radio simulators carry intercoms as Transmitters on such frequencies


class Mentions(NamedTuple):
    """Entities, by key."""

    issuer: int | None
    targets: list[int]  # shot at, collided with, addressed, designated or tracked
    munition: int | None


def is_entity(key: int) -> bool:
    """False for the ids that stand for no entity, for a simulator, or for all."""
    return key & 0xFFFF not in (0, dis.EVERY)


def family_of(pdu: bytes) -> int:
    """By the type, where that is a standard one, since some senders leave the family at zero."""
    return _FAMILY_OF.get(pdu[dis.TYPE_AT], pdu[dis.FAMILY_AT])


def names_its_parties(pdu: bytes) -> bool:
    """Whether `mentions` and `location_of` can tell whom and where a framed PDU speaks of."""
    pdu_type = pdu[dis.TYPE_AT]
    if pdu_type == dis.ENTITY_STATE_TYPE:
        return dis.is_entity_state(pdu)
    least_bytes = max(max(_TARGETS_AT.get(pdu_type, (dis.ID_AT,))) + 6, _LOCATIONS.get(pdu_type, -24) + 24)
    return 0 < pdu_type <= dis.LAST_STANDARD_TYPE and pdu_type not in _WITH_OTHER_IDS and len(pdu) >= least_bytes


def has_issuer(pdu: bytes) -> bool:
    """Whether its first id is of the kind that an entity has."""
    return len(pdu) >= dis.ID_AT + 6 and pdu[dis.TYPE_AT] not in _WITHOUT_ENTITY


def mentions(pdu: bytes) -> Mentions:
    if not has_issuer(pdu):
        return Mentions(None, [], None)
    targets = [key for key in _keys_at(pdu, _target_places(pdu)) if is_entity(key)]
    issuer, munition = dis.key_at(pdu), next(iter(_keys_at(pdu, _MUNITIONS_AT.get(pdu[dis.TYPE_AT], ()))), 0)
    return Mentions(issuer if is_entity(issuer) else None, targets, munition if is_entity(munition) else None)


def named_keys(event: bytes) -> list[int]:
    """An event's issuer, targets and munition. Some simulators number an entity 0, so only blanks are left out."""
    return _keys_at(event, (dis.ID_AT, *_target_places(event), *_MUNITIONS_AT.get(event[dis.TYPE_AT], ())))


def _keys_at(pdu: bytes, places: Sequence[int]) -> list[int]:
    return [dis.key_at(pdu, at) for at in places if at + 6 <= len(pdu) and any(pdu[at : at + 6])]


def _target_places(pdu: bytes) -> Sequence[int]:
    if pdu[dis.TYPE_AT] == dis.EMISSION_TYPE:
        return emissions.target_places(pdu)
    if pdu[dis.TYPE_AT] != _DIRECTED_ENERGY_TYPE:
        return _TARGETS_AT.get(pdu[dis.TYPE_AT], ())
    places, at = [], _DIRECTED_ENERGY_BYTES
    while at + 6 <= len(pdu):
        record_type, size = struct.unpack_from(">IH", pdu, at)
        places += [at + _AIMPOINT_TARGET_AT] if record_type == _PRECISION_AIMPOINT else []
        at += max(8, size)
    return places


def location_of(pdu: bytes) -> Place | None:
    at = _LOCATIONS.get(pdu[dis.TYPE_AT])
    return None if at is None or len(pdu) < at + 24 else struct.unpack_from(">3d", pdu, at)


def aim_of(fire: bytes) -> tuple[Place, float] | None:
    """The muzzle velocity and the range."""
    if len(fire) < _FIRE_VELOCITY_AT + 16:
        return None
    x, y, z, range_m = struct.unpack_from(">4f", fire, _FIRE_VELOCITY_AT)
    return (x, y, z), range_m


def shot_id(shot: bytes) -> bytes | None:
    """What links a Fire to its Detonation, if its sender fills that in."""
    event = shot[dis.ID_AT + 18 : dis.ID_AT + 24]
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


def type_of(state: bytes) -> tuple[int, ...]:
    return struct.unpack_from(">BBHBBBB", state, dis.ENTITY_TYPE_AT)

"""Whom and where a DIS PDU speaks of, as far as filtering needs to know."""

import struct
from typing import NamedTuple

from gateway.wire import dis

Place = tuple[float, float, float]

LAST_STANDARD_TYPE = 72
MANAGEMENT_TYPES = frozenset({*range(11, 23), *range(51, 66)})  # their ids are often those of simulators
GROUP_TYPES = frozenset({dis.AGGREGATE_TYPE, 34})  # with IsGroupOf
RADIO_TYPES = frozenset({dis.TRANSMITTER_TYPE, dis.SIGNAL_TYPE, dis.RECEIVER_TYPE})
INTERCOM_TYPES = frozenset({dis.INTERCOM_SIGNAL_TYPE, 32})
EVERY = 0xFFFF
MARKING = slice(129, 140)

_WITH_TARGET = frozenset({*range(2, 23), 35, 36, *range(51, 67)})
_WITHOUT_ENTITY = frozenset({37, 38, 39, 40, dis.ENVIRONMENTAL_PROCESS_TYPE, 42, 43, 44, 45, *GROUP_TYPES})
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
_FAMILY_AT, _FREQUENCY_AT, _FIRE_VELOCITY_AT = 3, 72, 80
_INTERCOM_BELOW_HZ = 100_000  # radio simulators carry intercoms as Transmitters on such frequencies


class Mentions(NamedTuple):
    """Entities, by key."""

    issuer: int | None
    targets: list[int]  # shot at, collided with, addressed, designated or tracked
    munition: int | None


def is_entity(key: int) -> bool:
    """False for the ids that stand for no entity, for a simulator, or for all."""
    return key & EVERY not in (0, EVERY)


def family_of(pdu: bytes) -> int:
    """By the type, where that is a standard one, since some senders leave the family at zero."""
    return _FAMILY_OF.get(pdu[dis.TYPE_AT], pdu[_FAMILY_AT])


def mentions(pdu: bytes) -> Mentions:
    pdu_type = pdu[dis.TYPE_AT]
    if len(pdu) < dis.ID_AT + 6 or pdu_type in _WITHOUT_ENTITY:
        return Mentions(None, [], None)
    places = [dis.ID_AT + 6] if pdu_type in _WITH_TARGET else [20] if pdu_type == dis.DESIGNATOR_TYPE else []
    if pdu_type == dis.EMISSION_TYPE:
        places = [at for beam in _beams(pdu) for at in range(beam + 52, beam + 52 + 8 * pdu[beam + 45], 8)]
    targets = [key for at in places if at + 6 <= len(pdu) and is_entity(key := dis.key_at(pdu, at))]
    has_munition = pdu_type in (dis.FIRE_TYPE, dis.DETONATION_TYPE) and len(pdu) >= dis.ID_AT + 18
    issuer, munition = dis.key_at(pdu), dis.key_at(pdu, dis.ID_AT + 12) if has_munition else 0
    return Mentions(issuer if is_entity(issuer) else None, targets, munition if is_entity(munition) else None)


def _beams(emission: bytes) -> list[int]:
    """Where each beam starts, as far as the PDU holds them."""
    starts: list[int] = []
    at = 28
    for _ in range(emission[25] if len(emission) >= at else 0):
        beams, at = emission[at + 1] if at + 20 <= len(emission) else 0, at + 20
        for _ in range(beams):
            if at + 52 > len(emission):
                return starts
            starts.append(at)
            at += 52 + 8 * emission[at + 45]
    return starts


def is_radiating(emission: bytes) -> bool:
    return bool(_beams(emission))


def location_of(pdu: bytes) -> Place | None:
    at = _LOCATIONS.get(pdu[dis.TYPE_AT])
    return None if at is None or len(pdu) < at + 24 else struct.unpack_from(">3d", pdu, at)


def aim_of(fire: bytes) -> tuple[Place, float] | None:
    """The muzzle velocity and the range."""
    if len(fire) < _FIRE_VELOCITY_AT + 16:
        return None
    x, y, z, range_m = struct.unpack_from(">4f", fire, _FIRE_VELOCITY_AT)
    return (x, y, z), range_m


def shot_id(shot: bytes) -> bytes:
    """What links a Fire to its Detonation."""
    return shot[dis.EXERCISE_AT : dis.EXERCISE_AT + 1] + shot[dis.ID_AT + 18 : dis.ID_AT + 24]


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

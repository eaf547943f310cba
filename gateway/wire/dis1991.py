"""The PDUs of the January 1991 draft of DIS (its sections 5 and 6). These are not the layouts of IEEE 1278.1."""

from enum import IntEnum

from gateway.wire.records import (
    F32,
    F64,
    I16,
    IDENTIFIER,
    LOCATION,
    U8,
    U16,
    U32,
    VECTOR,
    Count,
    Cursor,
    Fields,
    Items,
    Malformed,
    Numbers,
    Opaque,
    Record,
    Role,
    Text,
    Unused,
)

VERSION = 1  # the draft assigns none
MOST_VERSION = 3  # from 4 on, a PDU is modern DIS


class DraftType(IntEnum):
    ENTITY_STATE = 1
    FIRE = 2
    DETONATION = 3
    COLLISION = 4
    RADAR = 5
    SERVICE_REQUEST = 6
    RESUPPLY_OFFER = 7
    RESUPPLY_RECEIVED = 8
    RESUPPLY_CANCEL = 9
    REPAIR_COMPLETE = 10
    REPAIR_RESPONSE = 11
    UPDATE_THRESHOLD_REQUEST = 12
    UPDATE_THRESHOLD_RESPONSE = 13
    ACTIVATE_REQUEST = 14
    ACTIVATE_RESPONSE = 15
    DEACTIVATE_REQUEST = 16
    DEACTIVATE_RESPONSE = 17
    EMITTER = 18


_HEADER = Record(("version", U8), ("exercise", U8), ("kind", U8), Unused(1))
_TYPE = Numbers("BBHBBBB", Role.TYPE)
_ANGLES = Numbers("iii")  # in BAM, where 2**32 is a full turn

# The draft gives this record three different sizes. This is figure G-1, the only one with room for an attached type.
_PART = Record(
    Unused(2),
    ("change", U16),
    ("attached_to", U16),
    Count("parameters", U16),
    Items("parameters", Record(("type", U32), ("value", Opaque(8)))),
)
_ENTITY_STATE = Record(
    ("entity", IDENTIFIER),
    Unused(2),
    ("type", _TYPE),
    ("timestamp", U32),
    ("location", LOCATION),
    ("velocity", VECTOR),
    ("acceleration", VECTOR),
    ("orientation", _ANGLES),
    ("angular_velocity", _ANGLES),
    ("dead_reckoning", Opaque(8)),
    ("appearance", U32),
    ("character_set", U8),
    ("marking", Text(11)),
    ("capabilities", U32),
    Unused(3),
    Count("parts", U8),
    Items("parts", _PART),
)
_SHOT = Record(
    *((name, IDENTIFIER) for name in ("attacker", "target", "munition_id", "event")),
    ("timestamp", U32),
    ("location", LOCATION),
    ("munition", _TYPE),
    *((name, U16) for name in ("warhead", "fuze", "quantity", "rate")),
    ("velocity", VECTOR),
)
_RADAR_SYSTEM = Record(
    ("location", VECTOR),
    ("system", U32),
    ("power", I16),
    ("mode", U8),
    Count("targets", U8),
    ("specific", Opaque(8)),
    ("sweep", Numbers("iiii")),
    Items("targets", Record(("target", IDENTIFIER), Unused(2), ("data", U32))),
)
_PARTIES = Record(("receiver", IDENTIFIER), ("supplier", IDENTIFIER))
_SUPPLIES = Items("supplies", Record(("type", _TYPE), ("quantity", F32)))
_RESUPPLY = Record(_PARTIES, Count("supplies", U8), Unused(3), _SUPPLIES)

# These optional PDUs have no counterpart, so only their headers are read.
_UNREAD = (DraftType.ACTIVATE_REQUEST, DraftType.ACTIVATE_RESPONSE, DraftType.DEACTIVATE_RESPONSE, DraftType.EMITTER)
_BODIES = {
    DraftType.ENTITY_STATE: _ENTITY_STATE,
    DraftType.FIRE: Record(_SHOT, ("range", F32)),
    DraftType.DETONATION: Record(
        _SHOT,
        ("impact", VECTOR),
        ("result", U8),
        Unused(3),
        ("energy", F32),
        ("directionality", F32),
        ("momentum", F32),
    ),
    DraftType.COLLISION: Record(
        ("entity", IDENTIFIER),
        ("target", IDENTIFIER),
        ("timestamp", U32),
        ("event", IDENTIFIER),
        Unused(2),
        ("velocity", VECTOR),
        ("mass", F64),
        ("impact", VECTOR),
    ),
    DraftType.RADAR: Record(
        ("entity", IDENTIFIER),
        Unused(2),
        ("timestamp", U32),
        ("event", IDENTIFIER),
        Unused(1),
        Count("systems", U8),
        Items("systems", _RADAR_SYSTEM),
    ),
    DraftType.SERVICE_REQUEST: Record(_PARTIES, ("service", U8), Count("supplies", U8), Unused(2), _SUPPLIES),
    DraftType.RESUPPLY_OFFER: _RESUPPLY,
    DraftType.RESUPPLY_RECEIVED: _RESUPPLY,
    DraftType.RESUPPLY_CANCEL: _PARTIES,
    DraftType.REPAIR_COMPLETE: Record(_PARTIES, ("repair", U16), Unused(2)),
    DraftType.REPAIR_RESPONSE: Record(_PARTIES, ("result", U8), Unused(3)),
    DraftType.UPDATE_THRESHOLD_REQUEST: Record(
        ("requester", IDENTIFIER),
        ("responder", IDENTIFIER),
        ("linear", VECTOR),
        ("rotational", _ANGLES),
        ("duration", U32),
    ),
    DraftType.UPDATE_THRESHOLD_RESPONSE: Record(
        ("responder", IDENTIFIER), ("requester", IDENTIFIER), ("result", U8), ("remaining", U8), Unused(2)
    ),
    DraftType.DEACTIVATE_REQUEST: Record(("entity", IDENTIFIER), ("reason", U8), Unused(1)),
    **dict.fromkeys(_UNREAD, Record()),
}
LAYOUTS = {int(kind): Record(_HEADER, body) for kind, body in _BODIES.items()}


def name(pdu: bytes) -> str:
    return DraftType(pdu[2]).name.lower() if len(pdu) > 2 and pdu[2] in LAYOUTS else "unknown"


def is_sure(pdu: bytes) -> bool:
    """Whether its size bears out that it is the draft's."""
    try:
        return decode(pdu)["kind"] not in _UNREAD and pdu[3] == 0
    except Malformed:
        return False


def decode(pdu: bytes) -> Fields:
    """Raises Malformed. The header has no length, so a datagram is one PDU and must be exactly its size."""
    if len(pdu) < 4 or pdu[0] > MOST_VERSION or pdu[2] not in LAYOUTS:
        raise Malformed("it is not one of the draft's PDUs")
    cursor = Cursor(pdu)
    fields = LAYOUTS[pdu[2]].read(cursor)
    if cursor.at != len(pdu) and pdu[2] not in _UNREAD:
        raise Malformed(f"it has {len(pdu)} bytes, and its layout has {cursor.at}")
    return fields


def encode(fields: Fields) -> bytes:
    return LAYOUTS[fields["kind"]].write({"version": VERSION, **fields})

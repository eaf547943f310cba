"""The layouts of the DIS PDUs that we read or write, to dictionaries and back."""

from enum import IntEnum
from typing import Any

import numpy as np

from gateway.wire import dis
from gateway.wire.pdu_names import NAMES
from gateway.wire.records import (
    F32,
    IDENTIFIER,
    LOCATION,
    U8,
    U16,
    U32,
    VECTOR,
    Choice,
    Clause,
    Count,
    Cursor,
    Fields,
    Items,
    Malformed,
    Numbers,
    Opaque,
    Record,
    Text,
    Unused,
    Value,
)

TURRET_AZIMUTH, GUN_ELEVATION = 4107, 4429  # each part's rate is the next number


class PduType(IntEnum):
    ENTITY_STATE = dis.ENTITY_STATE_TYPE
    FIRE = dis.FIRE_TYPE
    DETONATION = dis.DETONATION_TYPE
    COLLISION = 4
    SERVICE_REQUEST = 5
    RESUPPLY_OFFER = 6
    RESUPPLY_RECEIVED = 7
    RESUPPLY_CANCEL = 8
    REPAIR_COMPLETE = 9
    REPAIR_RESPONSE = 10
    REMOVE_ENTITY = dis.REMOVE_TYPE
    ACKNOWLEDGE = 15
    EMISSION = dis.EMISSION_TYPE
    MINEFIELD_STATE = 37
    LINEAR_OBJECT_STATE = 44
    REMOVE_ENTITY_R = 52
    ACKNOWLEDGE_R = 55
    COLLISION_ELASTIC = 66
    ENTITY_STATE_UPDATE = dis.UPDATE_TYPE


class Result(IntEnum):
    """Of a Detonation."""

    OTHER = 0
    ENTITY_IMPACT = 1
    ENTITY_PROXIMATE = 2
    GROUND_IMPACT = 3
    GROUND_PROXIMATE = 4
    DETONATION = 5
    NONE = 6
    KILL_BY_FLY_OUT = 30


# The numbers are the hits by size of charge, armour-piercing hits and air hits.
HITS = {Result.ENTITY_IMPACT, Result.KILL_BY_FLY_OUT, 7, 8, 9, 10, 17}
NEAR_HITS = {Result.ENTITY_PROXIMATE, 26, 27, 28, 29}  # with the kills by fragments
BURSTS = {Result.GROUND_PROXIMATE, Result.DETONATION, 25}  # with the air burst
DUDS = {Result.NONE, 31, 32, 33}  # with the misses

_TYPE = Numbers("BBHBBBB")


def _fixed(dtype: np.dtype[Any]) -> Record:
    """The fields of one of the dtypes of `wire.dis`."""
    special: dict[str, Value] = {"type": _TYPE, "alt_type": _TYPE, "marking": Text(11), "dr_other": Opaque(15)}
    clauses: list[Clause | tuple[str, Value]] = []
    for name in dtype.names or ():
        if name == "parts":
            clauses.append(Count(name, U8))
        elif name in ("pad", "unused"):
            clauses.append(Unused(dtype[name].itemsize))
        else:
            letters = dtype[name].base.char * int(np.prod(dtype[name].shape))
            clauses.append(
                ({"pdu_type": "kind", "id": "entity"}.get(name, name), special.get(name) or Numbers(letters))
            )
    return Record(*clauses)


_HEADER = _fixed(dis.HEADER)
_NUMBERED = Record(("change", U8), ("attached_to", U16), ("part", U32))
_PART = Record(
    ("record", U8),
    Choice(
        "record",
        {0: Record(_NUMBERED, ("value", F32), Unused(4)), 1: Record(_NUMBERED, ("type", _TYPE))},
        Record(("detail", Opaque(15))),
    ),
)
_SHOT = Record(*((name, IDENTIFIER) for name in ("attacker", "target", "munition_id", "event")))
_BURST = Record(("munition", _TYPE), *((name, U16) for name in ("warhead", "fuze", "quantity", "rate")))
_COLLISION = Record(
    ("entity", IDENTIFIER),
    ("target", IDENTIFIER),
    ("event", IDENTIFIER),
    ("elastic", U8),
    Unused(1),
    ("velocity", VECTOR),
    ("mass", F32),
    ("impact", VECTOR),
)
_PARTIES = Record(("receiver", IDENTIFIER), ("supplier", IDENTIFIER))
_SUPPLIES = Items("supplies", Record(("type", _TYPE), ("quantity", F32)))
_RESUPPLY = Record(_PARTIES, Count("supplies", U8), Unused(3), _SUPPLIES)
_MANAGED = Record(("originator", IDENTIFIER), ("addressee", IDENTIFIER))
_ACKNOWLEDGE = Record(_MANAGED, ("acknowledged", U16), ("response", U16), ("request", U32))
_BEAM = Record(
    ("words", U8),
    ("number", U8),
    ("parameter_index", U16),
    *((name, F32) for name in ("frequency", "frequency_range", "power_dbm", "pulse_rate", "pulse_width_us")),
    ("sweep", Numbers("ffff")),  # the centre and half-angle of azimuth, then of elevation
    ("sweep_sync", F32),
    ("function", U8),
    Count("targets", U8),
    ("high_density", U8),
    ("inactive", U8),
    ("jamming", U32),
    Items("targets", Record(("target", IDENTIFIER), ("emitter", U8), ("beam", U8))),
)
_EMITTER = Record(
    ("words", U8),
    Count("beams", U8),
    Unused(2),
    ("name", U16),
    ("function", U8),
    ("number", U8),
    ("location", VECTOR),
    Items("beams", _BEAM),
)

# By type: the protocol family, and what follows the header.
_BODIES = {
    PduType.FIRE: (
        2,
        Record(_SHOT, ("mission", U32), ("location", LOCATION), _BURST, ("velocity", VECTOR), ("range", F32)),
    ),
    PduType.DETONATION: (
        2,
        Record(
            _SHOT,
            ("velocity", VECTOR),
            ("location", LOCATION),
            _BURST,
            ("impact", VECTOR),
            ("result", U8),
            Count("parts", U8),
            Unused(2),
            Items("parts", _PART),
        ),
    ),
    PduType.COLLISION: (1, _COLLISION),
    PduType.SERVICE_REQUEST: (3, Record(_PARTIES, ("service", U8), Count("supplies", U8), Unused(2), _SUPPLIES)),
    PduType.RESUPPLY_OFFER: (3, _RESUPPLY),
    PduType.RESUPPLY_RECEIVED: (3, _RESUPPLY),
    PduType.RESUPPLY_CANCEL: (3, _PARTIES),
    PduType.REPAIR_COMPLETE: (3, Record(_PARTIES, ("repair", U16), Unused(2))),
    PduType.REPAIR_RESPONSE: (3, Record(_PARTIES, ("result", U8), Unused(3))),
    PduType.REMOVE_ENTITY: (5, Record(_MANAGED, ("request", U32))),
    PduType.ACKNOWLEDGE: (5, _ACKNOWLEDGE),
    PduType.EMISSION: (
        6,
        Record(
            ("entity", IDENTIFIER),
            ("event", IDENTIFIER),
            ("update", U8),
            Count("systems", U8),
            Unused(2),
            Items("systems", _EMITTER),
        ),
    ),
    PduType.ACKNOWLEDGE_R: (10, _ACKNOWLEDGE),
    PduType.REMOVE_ENTITY_R: (10, Record(_MANAGED, ("reliability", U8), Unused(3), ("request", U32))),
    PduType.COLLISION_ELASTIC: (
        1,
        Record(_COLLISION, ("matrix", Numbers("f" * 6)), ("normal", VECTOR), ("restitution", F32)),
    ),
}
_LAYOUTS: dict[int, tuple[int, Record]] = {
    PduType.ENTITY_STATE: (1, Record(_fixed(dis.ENTITY_STATE), Items("parts", _PART))),
    PduType.ENTITY_STATE_UPDATE: (1, Record(_fixed(dis.UPDATE), Items("parts", _PART))),
    **{kind: (family, Record(_HEADER, body)) for kind, (family, body) in _BODIES.items()},
}
DECODED_TYPES = frozenset(_LAYOUTS)  # those that `decode` reads whole
_RADIO = Record(("entity", IDENTIFIER), ("radio", U16))
_CLOCK = Record(("hour", U32), ("past_hour", U32))
# These have no counterpart in another dialect, and are never decoded whole. Only their fixed parts are given.
_FIXED_PARTS = {
    dis.STOP_TYPE: (5, Record(_MANAGED, _CLOCK, ("reason", U8), ("behaviour", U8), Unused(2), ("request", U32))),
    dis.TRANSMITTER_TYPE: (
        4,
        Record(
            _RADIO,
            ("radio_type", Opaque(8)),
            ("state", U8),
            ("source", U8),
            ("records", U16),
            ("location", LOCATION),
            ("antenna", VECTOR),
            ("pattern", Numbers("HH")),
            ("frequency", Numbers("Q")),
            ("bandwidth", F32),
            ("power_dbm", F32),
            ("modulation", Numbers("HHHH")),
            ("crypto", Numbers("HH")),
            ("parameter_bytes", U8),
            Unused(3),
        ),
    ),
    dis.SIGNAL_TYPE: (
        4,
        Record(_RADIO, ("encoding", U16), ("data_link", U16), ("sample_rate", U32), ("bits", U16), ("samples", U16)),
    ),
}
_SEGMENT = Record(
    ("number", U8), Unused(7), ("location", LOCATION), ("euler", VECTOR), ("size", Numbers("ffff")), Unused(4)
)
# These are made from SIMNET's, and never read.
_OBSTACLES = {
    PduType.MINEFIELD_STATE: (
        8,
        Record(
            *(("minefield", IDENTIFIER), ("sequence", U16), ("force", U8), Count("perimeter", U8), ("type", _TYPE)),
            *(Count("mine_types", U16), ("location", LOCATION), ("euler", VECTOR), ("appearance", U16), Unused(2)),
            *(Items("perimeter", Numbers("ff")), Items("mine_types", _TYPE)),
        ),
    ),
    PduType.LINEAR_OBJECT_STATE: (
        9,
        Record(
            *(("lane", IDENTIFIER), Unused(6), ("sequence", U16), ("force", U8), Count("segments", U8), Unused(8)),
            *(("object_type", Numbers("BBBB")), Items("segments", _SEGMENT)),
        ),
    ),
}
_WRITABLE = _LAYOUTS | {
    kind: (family, Record(_HEADER, body)) for kind, (family, body) in (_FIXED_PARTS | _OBSTACLES).items()
}
_RADIO_BYTES = {kind: len(_WRITABLE[kind][1].write(None)) for kind in (dis.TRANSMITTER_TYPE, dis.SIGNAL_TYPE)}
MAX_BEAM_TARGETS = 118  # a system's length is one byte of words


def offsets(kind: int, names: str) -> list[int]:
    """Of fields in a PDU's fixed part, for code that reads them in place. That part's size is at "end"."""
    found = _WRITABLE[kind][1].offsets()
    return [found[name] for name in names.split()]


def name(pdu: bytes) -> str:
    """One of a fixed list of names, so that it can label a count."""
    if len(pdu) <= dis.TYPE_AT or pdu[0] not in dis.VERSIONS:
        return "unknown"
    return NAMES[pdu[dis.TYPE_AT]] if pdu[dis.TYPE_AT] < len(NAMES) else "private"


def decode(pdu: bytes) -> Fields:
    """Raises Malformed. Of a type that is not listed here, only the header is read."""
    if len(pdu) < dis.HEADER_BYTES or pdu[0] not in dis.VERSIONS:
        raise Malformed("it does not begin with a DIS header of version 4 to 7")
    return _LAYOUTS.get(pdu[dis.TYPE_AT], (0, _HEADER))[1].read(Cursor(pdu))


def radio_fields(pdu: bytes) -> Fields:
    """The fixed part of a Transmitter or a Signal, or nothing if it is another PDU or is cut short."""
    kind = pdu[dis.TYPE_AT]
    if kind not in (dis.TRANSMITTER_TYPE, dis.SIGNAL_TYPE) or len(pdu) < _RADIO_BYTES[kind]:
        return {}
    return _WRITABLE[kind][1].read(Cursor(pdu))


def encode(fields: Fields, rest: bytes = b"") -> bytes:
    """The PDU of `fields["kind"]`, in version 7 unless it says otherwise. The family and length are filled in."""
    family, layout = _WRITABLE[fields["kind"]]
    pdu = layout.write({"version": 7, **fields, "family": family}) + rest
    return pdu[: dis.LENGTH_AT] + len(pdu).to_bytes(2) + pdu[dis.LENGTH_AT + 2 :]


def emitter(number: int, location: tuple[float, ...], beam: Fields | None) -> Fields:
    """An emitter system with at most one beam, and its lengths."""
    beams = [{**beam, "number": 1, "words": len(_BEAM.write(beam)) // 4}] if beam else []
    system = {"number": number, "location": location, "beams": beams}
    return {**system, "words": len(_EMITTER.write(system)) // 4}

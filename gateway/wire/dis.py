"""DIS versions 4 to 7 (IEEE 1278.1): the layouts that the gateway interprets, and how PDUs share a datagram."""

from typing import Any

import numpy as np

from gateway.base.arrays import Bytes, as_array, wide
from gateway.base.kernel import helper
from gateway.wire.fields import get_u16, get_u32, is_filled, put_u32
from gateway.wire.stamps import stamp_after

VERSIONS = range(4, 8)
EVERY = 0xFFFF  # as a site, an application or an entity number: all of them

ENTITY_STATE_TYPE = 1
FIRE_TYPE = 2
DETONATION_TYPE = 3
REMOVE_TYPE = 12
START_TYPE = 13
STOP_TYPE = 14
EMISSION_TYPE = 23
DESIGNATOR_TYPE = 24
TRANSMITTER_TYPE = 25
SIGNAL_TYPE = 26
RECEIVER_TYPE = 27
IFF_TYPE = 28
INTERCOM_SIGNAL_TYPE = 31
INTERCOM_CONTROL_TYPE = 32
AGGREGATE_TYPE = 33
IS_GROUP_OF_TYPE = 34
ENVIRONMENTAL_PROCESS_TYPE = 41
LIVE_FIRE_TYPE = 49
LIVE_DETONATION_TYPE = 50
UPDATE_TYPE = 67
ATTRIBUTE_TYPE = 72
LAST_STANDARD_TYPE = 72

# A shot is also either Collision, or Directed Energy Fire.
SHOT_TYPES = frozenset({FIRE_TYPE, DETONATION_TYPE, 4, LIVE_FIRE_TYPE, LIVE_DETONATION_TYPE, 66, 68})
# Logistics and management; intercom control; ownership and IsPartOf; a minefield's query, data and NACK; reliable
# management; damage status and information operations.
_HANDSHAKE_TYPES = {*range(5, 23), INTERCOM_CONTROL_TYPE, 35, 36, 38, 39, 40, *range(51, 66), 69, 70, 71}
EVENT_TYPES = SHOT_TYPES | _HANDSHAKE_TYPES
IS_EVENT = np.isin(np.arange(256), list(EVENT_TYPES))

ANNEX_TAG = b"SIMN\xa5"  # ends a datagram that carries SIMNET between our gateways
COUPLED = 0x08  # in the status of version 7: an Attribute PDU follows in the same datagram
OTHER_DESCRIPTOR = 0x30  # there too: a shot describes an expendable or an explosion, and not a munition
MUNITION_KINDS = 2, 8  # of entity, with expendables
PLATFORM_KIND, LIFE_FORM_KIND = 1, 3
DESTROYED = 3 << 3  # in the appearance, as are the next two
FROZEN = 1 << 21
DEACTIVATED = 1 << 23
ARTICULATED = 0  # the kind of variable parameter record that holds a number

_HEADER: list[tuple[Any, ...]] = [
    ("version", "u1"), ("exercise", "u1"), ("pdu_type", "u1"), ("family", "u1"),
    ("timestamp", ">u4"), ("length", ">u2"), ("status", "u1"), ("pad", "u1"),
]  # fmt: skip
HEADER = np.dtype(_HEADER)
ENTITY_STATE = np.dtype([
    *_HEADER, ("id", ">u2", 3), ("force", "u1"), ("parts", "u1"), ("type", "u1", 8), ("alt_type", "u1", 8),
    ("velocity", ">f4", 3), ("location", ">f8", 3), ("euler", ">f4", 3), ("appearance", ">u4"),
    ("algorithm", "u1"), ("dr_other", "u1", 15), ("acceleration", ">f4", 3), ("spin", ">f4", 3),
    ("charset", "u1"), ("marking", "S11"), ("capabilities", ">u4"),
])  # fmt: skip
UPDATE = np.dtype([
    *_HEADER, ("id", ">u2", 3), ("unused", "u1"), ("parts", "u1"),
    ("velocity", ">f4", 3), ("location", ">f8", 3), ("euler", ">f4", 3), ("appearance", ">u4"),
])  # fmt: skip
PART = np.dtype(
    [("record", "u1"), ("change", "u1"), ("attached_to", ">u2"), ("kind", ">u4"), ("value", ">f4"), ("pad", ">u4")]
)


def offsets(dtype: np.dtype[Any], names: str) -> list[int]:
    assert dtype.fields is not None
    return [dtype.fields[name][1] for name in names.split()]


HEADER_BYTES, STATE_BYTES, UPDATE_BYTES, PART_BYTES = (each.itemsize for each in (HEADER, ENTITY_STATE, UPDATE, PART))
EXERCISE_AT, TYPE_AT, FAMILY_AT = offsets(HEADER, "exercise pdu_type family")
STAMP_AT, LENGTH_AT, STATUS_AT = offsets(HEADER, "timestamp length status")
ID_AT, FORCE_AT, PARTS_AT, ENTITY_TYPE_AT = offsets(ENTITY_STATE, "id force parts type")
VELOCITY_AT, LOCATION_AT, EULER_AT, APPEARANCE_AT = offsets(ENTITY_STATE, "velocity location euler appearance")
ALGORITHM_AT, OTHER_AT, ACCELERATION_AT, SPIN_AT = offsets(ENTITY_STATE, "algorithm dr_other acceleration spin")
(UPDATE_MOTION_AT,) = offsets(UPDATE, "velocity")
PART_CHANGE_AT, PART_KIND_AT, PART_VALUE_AT = offsets(PART, "change kind value")


@helper
def framed_size(data: Bytes, at: int, end: int) -> int:
    """The length of the PDU that starts here, or 0 if its header or its length does not fit."""
    if end - at < HEADER_BYTES:
        return 0
    size = get_u16(data, at + LENGTH_AT)
    if size == 0 and _has_known_header(data, at):
        size = _unstated_size(data, at, end)
    return size if HEADER_BYTES <= size <= end - at else 0


@helper
def _has_known_header(data: Bytes | bytes, at: int) -> bool:
    return bool(4 <= data[at] <= 7 and data[at + TYPE_AT] != 0)


@helper
def _unstated_size(data: Bytes | bytes, at: int, end: int) -> int:
    """Some libraries leave the length at 0. Entity state counts its records, and all else fills its datagram."""
    pdu_type = data[at + TYPE_AT]
    if (pdu_type != ENTITY_STATE_TYPE and pdu_type != UPDATE_TYPE) or end - at <= PARTS_AT:
        return end - at
    return (STATE_BYTES if pdu_type == ENTITY_STATE_TYPE else UPDATE_BYTES) + PART_BYTES * wide(data[at + PARTS_AT])


@helper
def begins_pdu(data: Bytes, at: int, end: int) -> bool:
    """Whether another PDU starts here, rather than the rest of one that understates its length."""
    size = framed_size(data, at, end)
    if not size or not _has_known_header(data, at):
        return False
    following = next_pdu(data, at, size, end)
    return following == end or wide(data[following]) <= 7 or data[at + TYPE_AT] == ENTITY_STATE_TYPE


@helper
def next_pdu(data: Bytes, at: int, size: int, end: int) -> int:
    """Where the PDU after this one starts. Some senders pad to eight bytes, and no PDU begins with a zero."""
    padding = min(-size % 8, end - at - size)
    return at + size + (padding if is_filled(data, at + size, padding, 0) else 0)


@helper
def is_coupled(data: Bytes, at: int) -> bool:
    return bool(data[at] >= 7 and data[at + STATUS_AT] & COUPLED)


@helper
def coupled_end(data: Bytes, at: int, size: int, end: int) -> int:
    """Where a PDU ends, together with any Attribute PDUs that are coupled to it."""
    if not is_coupled(data, at):
        return at + size
    while True:
        following = next_pdu(data, at, size, end)
        following_size = framed_size(data, following, end)
        if not following_size or data[following + TYPE_AT] != ATTRIBUTE_TYPE:
            return at + size
        at, size = following, following_size


@helper
def restamp(data: Bytes, at: int, end: int, stamp: int) -> None:
    """Give one timestamp to a PDU and those coupled to it."""
    size = framed_size(data, at, end)
    while size:
        put_u32(data, at + STAMP_AT, stamp)
        at = next_pdu(data, at, size, end)
        size = framed_size(data, at, end)


@helper
def has_layout(data: Bytes, at: int, size: int, pdu_type: int, fixed_bytes: int) -> bool:
    """Whether this is an Entity State, or an Entity State Update, whose lengths agree."""
    if size < fixed_bytes or data[at + TYPE_AT] != pdu_type or not 4 <= data[at] <= 7:
        return False
    stated = get_u16(data, at + LENGTH_AT) or size
    return size == stated and size == fixed_bytes + PART_BYTES * wide(data[at + PARTS_AT])


@helper
def state_size(data: Bytes, at: int) -> int:
    """Of an Entity State, by its count of records."""
    return STATE_BYTES + PART_BYTES * wide(data[at + PARTS_AT])


@helper
def entity_key(data: Bytes, at: int) -> int:
    """The exercise, site, application and entity number of a PDU, in one integer."""
    return wide(data[at + EXERCISE_AT]) << 48 | get_u32(data, at + ID_AT) << 16 | get_u16(data, at + ID_AT + 4)


def length_of(pdu: bytes) -> int:
    """What its header says, or means by a length of 0."""
    if len(pdu) < HEADER_BYTES:
        return int.from_bytes(pdu[LENGTH_AT : LENGTH_AT + 2])
    stated = pdu[LENGTH_AT] << 8 | pdu[LENGTH_AT + 1]
    return stated or (_unstated_size(pdu, 0, len(pdu)) if _has_known_header(pdu, 0) else 0)


def split(payload: bytes) -> list[bytes]:
    """The PDUs of a datagram. A tail that does not frame is the last item."""
    if len(payload) >= HEADER_BYTES and length_of(payload) == len(payload):
        return [payload]
    data, pdus, at = as_array(payload), [], 0
    while at < len(payload):
        size = framed_size(data, at, len(payload)) or len(payload) - at
        pdus.append(payload[at : at + size])
        at = next_pdu(data, at, size, len(payload))
    return pdus


def is_framed(pdu: bytes) -> bool:
    return HEADER_BYTES <= length_of(pdu) <= len(pdu)


def is_event(pdu: bytes) -> bool:
    return is_framed(pdu) and pdu[TYPE_AT] in EVENT_TYPES


def is_entity_state(pdu: bytes) -> bool:
    """Whether the bytes begin with an Entity State whose lengths agree."""
    if len(pdu) < STATE_BYTES or pdu[TYPE_AT] != ENTITY_STATE_TYPE:
        return False
    return length_of(pdu) == STATE_BYTES + PART_BYTES * pdu[PARTS_AT] <= len(pdu)


def restamped(pdus: bytes, stamp: int) -> bytes:
    if length_of(pdus) == len(pdus) >= HEADER_BYTES:  # the usual case, and far quicker
        return pdus[:STAMP_AT] + stamp.to_bytes(4) + pdus[STAMP_AT + 4 :]
    data = as_array(pdus)
    restamp(data, 0, len(pdus), stamp)
    return data.tobytes()


def stamp_of(pdu: bytes) -> int:
    return int.from_bytes(pdu[STAMP_AT : STAMP_AT + 4])


def stamped_later(pdus: bytes, elapsed_ns: int) -> bytes:
    """The same PDUs, as their source would stamp them some time later."""
    return restamped(pdus, stamp_after(stamp_of(pdus), max(0, elapsed_ns)))


def key_at(pdu: bytes, at: int = ID_AT) -> int:
    """As `entity_key`, for the entity id at any offset."""
    return pdu[EXERCISE_AT] << 48 | int.from_bytes(pdu[at : at + 6])


def simulator_name(address: int) -> str:
    """The site and application of a 32-bit simulation address, as operators write them."""
    return f"{address >> 16 & 0xFFFF}:{address & 0xFFFF}"

"""The PDUs other than Entity State that report a lasting state, and the radio signals that depend on them."""

import struct
from typing import NamedTuple

from gateway.wire import dis, dis_messages, emissions
from gateway.wire.dis_places import MARKERS_DATUM

RADIO_END, SIGNAL_HEADER_BYTES = dis_messages.offsets(dis.SIGNAL_TYPE, "encoding end")  # after an id and a radio number
(TRANSMIT_STATE_AT,) = dis_messages.offsets(dis.TRANSMITTER_TYPE, "state")
SILENT, TRANSMITTING = 1, 2
_SIGNAL = struct.Struct(">HHIHH")  # encoding, data link type, sample rate, bits, samples
_ENTITY_BYTES = 8  # of a subject
_IFF_SYSTEM_BYTES = 5
_RADIO_TYPES = dis.TRANSMITTER_TYPE, dis.RECEIVER_TYPE

# Where the identifier of the thing reported on ends.
_ID_ENDS = {
    dis.EMISSION_TYPE: dis.ID_AT + 6,
    dis.DESIGNATOR_TYPE: dis.ID_AT + 8,
    dis.TRANSMITTER_TYPE: RADIO_END,
    dis.RECEIVER_TYPE: RADIO_END,
    dis.IFF_TYPE: dis.ID_AT + 6,
    dis.AGGREGATE_TYPE: dis.ID_AT + 6,
    dis.ENVIRONMENTAL_PROCESS_TYPE: dis.ID_AT + 6,
}
TYPES = tuple(_ID_ENDS)
# From SIMNET, with an annex: a minefield, a breached lane, and the Event Report that carries a set of markers.
_OBSTACLE_TYPES = dis_messages.PduType.MINEFIELD_STATE, dis_messages.PduType.LINEAR_OBJECT_STATE
EVENT_REPORT_TYPE, _FIRST_DATUM = 21, slice(40, 44)


def subject_of(pdu: bytes) -> bytes | None:
    """What a framed PDU reports on, such that the newest report replaces the one before; or None.

    It begins with the exercise, the PDU type and the entity id.
    """
    pdu_type, end = pdu[dis.TYPE_AT], _ID_ENDS.get(pdu[dis.TYPE_AT])
    if end is None and pdu.endswith(dis.ANNEX_TAG):
        has_markers = pdu_type == EVENT_REPORT_TYPE and pdu[_FIRST_DATUM] == MARKERS_DATUM
        end = dis.ID_AT + 6 if has_markers or pdu_type in _OBSTACLE_TYPES else None
    if end is None or len(pdu) < end + 12 or pdu[0] not in dis.VERSIONS:
        return None
    subject = pdu[dis.EXERCISE_AT : dis.TYPE_AT + 1] + pdu[dis.ID_AT : end]
    if pdu_type == dis.IFF_TYPE:
        return subject + pdu[36:40] + pdu[42:43] + pdu[45:46]  # the system's type, name and number; and the layers
    if pdu_type == dis.ENVIRONMENTAL_PROCESS_TYPE:
        return subject + pdu[30:32]  # the sequence number, since a process may take several PDUs
    if pdu_type == dis.EMISSION_TYPE:
        beams = emissions.numbers_of(pdu)
        return None if beams is None else subject + beams
    return subject


def subject_of_state(pdu: bytes) -> bytes:
    """The same for one Entity State or Update that crosses unchanged. It is empty for anything else, or for more."""
    if len(pdu) < dis.UPDATE_BYTES or pdu[dis.TYPE_AT] not in (dis.ENTITY_STATE_TYPE, dis.UPDATE_TYPE):
        return b""
    fixed_bytes = dis.STATE_BYTES if pdu[dis.TYPE_AT] == dis.ENTITY_STATE_TYPE else dis.UPDATE_BYTES
    is_alone = len(pdu) < fixed_bytes + dis.PART_BYTES * pdu[dis.PARTS_AT] + dis.HEADER_BYTES
    return pdu[dis.EXERCISE_AT : dis.TYPE_AT + 1] + pdu[dis.ID_AT : dis.ID_AT + 6] if is_alone else b""


def entity_of(subject: bytes) -> int:
    """As `dis.key_at`."""
    return subject[0] << 48 | int.from_bytes(subject[2:_ENTITY_BYTES])


def owner_of(subject: bytes) -> bytes:
    """What is shared by subjects whose reports may bear on each other, and so must stay in order."""
    return subject if subject[1] in _RADIO_TYPES else subject[:_ENTITY_BYTES]


def overlap(subject: bytes, other: bytes) -> bool:
    """Whether reports on two subjects of one owner can contradict each other, as a radar's on and off do."""
    ours, theirs = subject[_ENTITY_BYTES:], other[_ENTITY_BYTES:]
    if subject[1] == dis.IFF_TYPE:
        return ours[:_IFF_SYSTEM_BYTES] == theirs[:_IFF_SYSTEM_BYTES]
    if subject[1] != dis.EMISSION_TYPE:
        return subject[1] != dis.ENVIRONMENTAL_PROCESS_TYPE
    one, two = emissions.beams_in(ours), emissions.beams_in(theirs)
    return not (one and two) or any(one[each] & two[each] or not (one[each] and two[each]) for each in one.keys() & two)


def is_voice(pdu: bytes) -> bool:
    """Whether a framed PDU is encoded audio. An encoding of 0 names none, and is what senders of data leave."""
    if pdu[dis.TYPE_AT] not in (dis.SIGNAL_TYPE, dis.INTERCOM_SIGNAL_TYPE) or len(pdu) < SIGNAL_HEADER_BYTES:
        return False
    encoding, data_link, *_ = _SIGNAL.unpack_from(pdu, RADIO_END)
    return bool(0 < encoding < 1 << 14 and data_link == 0)


class SignalFields(NamedTuple):
    encoding: int
    data_link: int
    sample_hz: int
    bits: int
    samples: int


def signal_fields(signal: bytes) -> SignalFields:
    return SignalFields(*_SIGNAL.unpack_from(signal, RADIO_END))


def resized_signal(header: bytes, stamp: int, size: int, bits: int, samples: int) -> bytes:
    """A Signal's header, with another stamp and size. A count that its radio leaves at 0 stays so."""
    changed, fields = bytearray(header), signal_fields(header)
    length = size if any(header[dis.LENGTH_AT : dis.LENGTH_AT + 2]) else 0
    struct.pack_into(">IH", changed, dis.STAMP_AT, stamp, length)
    _SIGNAL.pack_into(changed, RADIO_END, *fields[:3], fields.bits and bits % 2**16, fields.samples and samples % 2**16)
    return bytes(changed)


def transmitter_of(signal: bytes) -> bytes:
    """The subject of the Transmitter that a Signal belongs to. An intercom has none, and gets a name of its own."""
    pdu_type = dis.INTERCOM_SIGNAL_TYPE if signal[dis.TYPE_AT] == dis.INTERCOM_SIGNAL_TYPE else dis.TRANSMITTER_TYPE
    return bytes((signal[dis.EXERCISE_AT], pdu_type)) + signal[dis.ID_AT : RADIO_END]


def is_keyed(report: bytes) -> bool:
    """Whether a PDU that has a subject is a Transmitter on the air."""
    return report[dis.TYPE_AT] == dis.TRANSMITTER_TYPE and report[TRANSMIT_STATE_AT] == TRANSMITTING


def unkeyed(transmitter: bytes) -> bytes:
    return transmitter[:TRANSMIT_STATE_AT] + bytes((SILENT,)) + transmitter[TRANSMIT_STATE_AT + 1 :]


def unstamped_header(signal: bytes) -> bytes:
    return signal[: dis.STAMP_AT] + signal[dis.LENGTH_AT : SIGNAL_HEADER_BYTES]

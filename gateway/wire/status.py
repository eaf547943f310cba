"""The PDUs other than Entity State that report a lasting state, and the radio signals that depend on them."""

import struct

from gateway.wire import dis, emissions

RADIO_END = dis.ID_AT + 8  # an entity id and a radio number
TRANSMIT_STATE_AT = 28
SILENT, TRANSMITTING = 1, 2
SIGNAL_HEADER_BYTES = 32
_SIGNAL = struct.Struct(">HHIHH")  # encoding, data link type, sample rate, bits, samples
_OWNER_BYTES = 8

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


def subject_of(pdu: bytes) -> bytes | None:
    """What a framed PDU reports on, such that the newest report replaces the one before; or None.

    It begins with the exercise, the PDU type and the entity id.
    """
    pdu_type, end = pdu[dis.TYPE_AT], _ID_ENDS.get(pdu[dis.TYPE_AT])
    if end is None or len(pdu) < end + 12 or pdu[0] not in dis.VERSIONS:
        return None
    subject = pdu[dis.EXERCISE_AT : dis.TYPE_AT + 1] + pdu[dis.ID_AT : end]
    if pdu_type == dis.IFF_TYPE:
        return subject + pdu[36:43]  # the system's type, name, mode and number
    if pdu_type == dis.EMISSION_TYPE:
        beams = emissions.numbers_of(pdu)
        return None if beams is None else subject + beams
    return subject


def owner_of(subject: bytes) -> bytes:
    """What is shared by subjects whose reports may overlap: one Emission may describe one beam, and the next all."""
    return subject[:_OWNER_BYTES] if subject[1] == dis.EMISSION_TYPE else subject


def is_voice(pdu: bytes) -> bool:
    """Whether a framed PDU is encoded audio, as opposed to a data link's message."""
    if pdu[dis.TYPE_AT] not in (dis.SIGNAL_TYPE, dis.INTERCOM_SIGNAL_TYPE) or len(pdu) < SIGNAL_HEADER_BYTES:
        return False
    encoding, data_link, *_ = _SIGNAL.unpack_from(pdu, RADIO_END)
    return bool(encoding >> 14 == 0 and data_link == 0)


def signals_a_second(signal: bytes) -> float:
    """How often a radio sends Signals like this one. Senders get these fields wrong, so the answer is kept sane."""
    *_, sample_rate, _, samples = _SIGNAL.unpack_from(signal, RADIO_END)
    return float(sample_rate / samples) if samples and 1 <= sample_rate / samples <= 100 else 25.0


def transmitter_of(signal: bytes) -> bytes:
    """The subject of the Transmitter that a Signal belongs to."""
    return bytes((signal[dis.EXERCISE_AT], dis.TRANSMITTER_TYPE)) + signal[dis.ID_AT : RADIO_END]


def is_keyed(report: bytes) -> bool:
    """Whether a PDU that has a subject is a Transmitter on the air."""
    return report[dis.TYPE_AT] == dis.TRANSMITTER_TYPE and report[TRANSMIT_STATE_AT] == TRANSMITTING


def unkeyed(transmitter: bytes) -> bytes:
    return transmitter[:TRANSMIT_STATE_AT] + bytes((SILENT,)) + transmitter[TRANSMIT_STATE_AT + 1 :]

"""One DIS PDU in another version from 4 to 7. They share their layouts; later ones add types and use padding."""

from gateway.bridge.outcomes import Outcome, Untranslatable
from gateway.wire import dis, dis_messages
from gateway.wire.dis_messages import Kind

_LAST_TYPE = {4: 27, 5: 27, 6: 67, 7: 72}
# Reliable management PDUs that differ from the plain one, 40 below, only by these bytes for the reliability.
_RELIABILITY = {51: slice(24, 28), 52: slice(24, 28), 53: slice(40, 44)} | dict.fromkeys(
    (54, 55, 57, 61, 62), slice(0, 0)
)
_COLLISION_BYTES = 60
_PARAMETERS = {1: (19, 144), 3: (101, 104), 67: (19, 72)}  # by type: where they are counted, and where they begin
_DESCRIPTOR_TAIL = {2: 72, 3: 80}  # a munition's warhead, fuze, quantity and rate
_TRANSMITTER_COUNT_AT, _TRANSMITTER_BYTES = dis_messages.offsets(dis.TRANSMITTER_TYPE, "records end")
(_ELASTIC_AT,) = dis_messages.offsets(Kind.COLLISION, "elastic")


def convert(pdu: bytes, version: int) -> bytes:
    """Raises Untranslatable for a type that the version lacks. Private types only change their header."""
    if pdu[0] == version:
        return pdu
    changed = bytearray(pdu)
    if _LAST_TYPE[version] < pdu[dis.TYPE_AT] <= _LAST_TYPE[7]:
        _use_older_type(changed)
    if 7 in (pdu[0], version):
        if pdu[0] == 7:
            _drop_additions_of_7(changed)
        if changed[dis.TYPE_AT] == dis.TRANSMITTER_TYPE and len(changed) >= _TRANSMITTER_BYTES:
            changed[_TRANSMITTER_COUNT_AT : _TRANSMITTER_COUNT_AT + 2] = bytes(2)
        changed[dis.STATUS_AT : dis.HEADER_BYTES] = bytes(2)  # padding before version 7, and not always zero
    changed[0] = version
    if len(changed) != len(pdu):
        changed[dis.LENGTH_AT : dis.LENGTH_AT + 2] = len(changed).to_bytes(2)
    return bytes(changed)


def _use_older_type(pdu: bytearray) -> None:
    kind = pdu[dis.TYPE_AT]
    if kind == Kind.COLLISION_ELASTIC and len(pdu) >= _COLLISION_BYTES:
        del pdu[_COLLISION_BYTES:]
        pdu[dis.TYPE_AT], pdu[_ELASTIC_AT] = Kind.COLLISION, 1
    elif kind in _RELIABILITY:
        del pdu[_RELIABILITY[kind]]
        pdu[dis.TYPE_AT], pdu[dis.FAMILY_AT] = kind - 40, 5
    else:
        raise Untranslatable(Outcome.NO_COUNTERPART)


def _drop_additions_of_7(pdu: bytearray) -> None:
    kind = pdu[dis.TYPE_AT]
    if (
        kind in _DESCRIPTOR_TAIL
        and pdu[dis.STATUS_AT] & dis.OTHER_DESCRIPTOR
        and len(pdu) >= _DESCRIPTOR_TAIL[kind] + 8
    ):
        pdu[_DESCRIPTOR_TAIL[kind] : _DESCRIPTOR_TAIL[kind] + 8] = bytes([0, 0, 0, 0, 0, 1, 0, 0])
    if kind in _PARAMETERS:
        count_at, start = _PARAMETERS[kind]
        if len(pdu) > start and len(pdu) == start + dis.PART_BYTES * pdu[count_at]:
            parts = [pdu[at : at + dis.PART_BYTES] for at in range(start, len(pdu), dis.PART_BYTES) if pdu[at] <= 1]
            pdu[count_at], pdu[start:] = len(parts), b"".join(parts)  # only articulated and attached parts remain
    if (
        kind == dis.TRANSMITTER_TYPE
        and len(pdu) >= _TRANSMITTER_BYTES
        and any(pdu[_TRANSMITTER_COUNT_AT : _TRANSMITTER_COUNT_AT + 2])
    ):
        del pdu[
            _TRANSMITTER_BYTES + pdu[100] + int.from_bytes(pdu[70:72]) :
        ]  # after the modulation and the antenna pattern

"""A descriptor's id and marking cross as differences from the last one's. Those of a unit then repeat, and compress."""

from gateway.wire import dis

_ID_END, _MARKING_AT, _MARKING_END = dis.ID_AT + 6, 129, 140
_IDS, _MARKINGS = 1 << 48, 1 << 88


class DescriptorDeltas:
    """One end of one stream. A descriptor must be at least as long as an Entity State."""

    def __init__(self) -> None:
        self._last = 0, 0

    def encode(self, descriptor: bytes) -> bytes:
        (number, marking), self._last = self._last, _read(descriptor)
        return _written(descriptor, self._last[0] - number, self._last[1] - marking)

    def decode(self, coded: bytes) -> bytes:
        number, marking = _read(coded)
        self._last = (self._last[0] + number) % _IDS, (self._last[1] + marking) % _MARKINGS
        return _written(coded, *self._last)


def _read(pdu: bytes) -> tuple[int, int]:
    return int.from_bytes(pdu[dis.ID_AT : _ID_END]), int.from_bytes(pdu[_MARKING_AT:_MARKING_END])


def _written(pdu: bytes, number: int, marking: int) -> bytes:
    fields = (number % _IDS).to_bytes(6), (marking % _MARKINGS).to_bytes(11)
    return b"".join((pdu[: dis.ID_AT], fields[0], pdu[_ID_END:_MARKING_AT], fields[1], pdu[_MARKING_END:]))

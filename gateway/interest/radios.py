"""The frequency of each radio, from its last Transmitter PDU, since a Signal does not say."""

from gateway.base.recent import Recent
from gateway.wire import dis, status
from gateway.wire.mentions import frequency_of

MAX_RADIOS = 2**17  # beyond this, the one that was heard longest ago is forgotten


class Radios:
    def __init__(self) -> None:
        self._frequencies_hz: Recent[tuple[int, bytes], int] = Recent(MAX_RADIOS)

    def frequency_hz(self, channel: int, pdu: bytes) -> int | None:
        """For a Transmitter, which is noted, or for a Signal or a Receiver."""
        radio = channel, status.transmitter_of(pdu)
        if pdu[dis.TYPE_AT] != dis.TRANSMITTER_TYPE:
            return self._frequencies_hz.get(radio)
        self._frequencies_hz.pop(radio, None)
        if (frequency_hz := frequency_of(pdu)) is not None:
            self._frequencies_hz[radio] = frequency_hz
        return frequency_hz

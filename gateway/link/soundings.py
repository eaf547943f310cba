"""Packets that are sent only for their size, so that the peer can tell serialisation from path delay.

A busy line carries little but full packets, and an idle one only tiny ones. The peer's clock needs some of each.
"""

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.path import Path

TINY_BYTES = 32  # of plaintext
PADDING_BYTES = 250
PADDED_STEPS = (1, 3, 5)
OPENING_STEPS = 14
FIRST_GAP_NS, GAP_GROWTH = 60 * MILLISECOND, 1.3
LEAST_GAP_NS, MAX_GAP_NS = 100 * MILLISECOND, 4 * SECOND
BYTES_BETWEEN = 12_000  # which keeps tiny packets to half a percent of the traffic
BYTES_BETWEEN_IN_DOUBT = 3000  # below the configured rate, the peer has no hint of the slope, and many meet a queue


class Soundings:
    def __init__(self, now_ns: int, path: Path) -> None:
        self.due_ns = now_ns
        self._path = path
        self._step = 0
        self._tiny_ns = now_ns
        self._bytes_since = 0

    @property
    def wants_padding(self) -> bool:
        """Real traffic since the last sounding has done the same job."""
        return self._step in PADDED_STEPS and self._bytes_since < PADDING_BYTES

    @property
    def wants_ack(self) -> bool:
        """Answers give the first round trip, and later the least delay that the rate estimate compares with."""
        return self._step == 0 or self._is_busy()

    def note_sounding(self, now_ns: int) -> None:
        if self._step < OPENING_STEPS:
            self.due_ns = now_ns + int(FIRST_GAP_NS * GAP_GROWTH**self._step)
            self._step += 1

    def note_packet(self, now_ns: int, plaintext_bytes: int, is_sounding: bool) -> None:
        if is_sounding or plaintext_bytes <= TINY_BYTES:
            self._tiny_ns, self._bytes_since = now_ns, 0
        else:
            self._bytes_since += plaintext_bytes
        if self._step == OPENING_STEPS:
            gap_ns = LEAST_GAP_NS if self._is_busy() else MAX_GAP_NS
            self.due_ns = self._tiny_ns + gap_ns if self._bytes_since else NEVER

    def _is_busy(self) -> bool:
        is_slowed = self._path.estimate.rate_bps < self._path.settings.rate_bps
        return self._bytes_since >= (BYTES_BETWEEN_IN_DOUBT if is_slowed else BYTES_BETWEEN)

"""A moment in which padding tops the traffic up to some rate, to see whether the line delivers it."""

from gateway.base.clock import MILLISECOND, NEVER, SECOND

LEAST_SPAN_NS = 80 * MILLISECOND  # and so about the queue that a probe at twice a line's rate leaves
LEAST_PACKET_BYTES = 100
JITTERS = 6  # in its span, so that jitter cannot decide it


class Probe:
    def __init__(self, rate_bps: float, packets: int, jitter_ns: float) -> None:
        self.rate_bps = rate_bps
        self._span_ns = max(LEAST_SPAN_NS, JITTERS * jitter_ns, 8 * SECOND * packets * LEAST_PACKET_BYTES / rate_bps)
        self.packet_bytes = int(rate_bps * self._span_ns / (8 * SECOND * packets))
        self.due_ns = 0  # when padding is next wanted
        self._began_ns = self._ended_ns = NEVER
        self._sent_bytes = 0
        self._samples: list[tuple[int, int, int]] = []  # the first and the latest

    @property
    def is_sending(self) -> bool:
        return self.due_ns != NEVER

    def note_sent(self, now_ns: int, size_bytes: int) -> None:
        """Any packet, padding or not."""
        if self.is_sending:
            self._began_ns, self._sent_bytes = min(self._began_ns, now_ns), self._sent_bytes + size_bytes
            self.due_ns = self._began_ns + int(8 * SECOND * self._sent_bytes / self.rate_bps)
            if now_ns - self._began_ns >= self._span_ns:
                self._ended_ns, self.due_ns = now_ns, NEVER

    def note_arrival(self, sent_ns: int, peer_ns: int, delivered_bytes: int) -> bool:
        """`delivered_bytes` counts all that has ever been acknowledged. Returns whether the probe is over."""
        if self._began_ns <= sent_ns <= self._ended_ns:
            self._samples[1:] = [(sent_ns, peer_ns, delivered_bytes)]
        return sent_ns >= self._ended_ns

    @property
    def delivery_bps(self) -> float | None:
        """None if too little of it was acknowledged to tell."""
        if len(self._samples) < 2:
            return None
        sending_ns, arriving_ns, size_bytes = (last - first for first, last in zip(*self._samples, strict=True))
        return 8 * SECOND * size_bytes / max(sending_ns, arriving_ns) if 2 * sending_ns >= self._span_ns else None

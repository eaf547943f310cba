"""Finds the largest packet that a path carries, from which packets are acknowledged, after RFC 8899.

It starts at the configured `mtu`. When large packets keep vanishing while later, smaller ones arrive, it falls to a
size that is known to pass, and searches upward with padded probes, one at a time.
"""

from collections import deque

from gateway.base.clock import NEVER, SECOND

BASE_BYTES = 500  # every path is taken to carry this, so handshakes keep to it
BLACK_HOLE_LOSSES = 3
MAX_PROBES = 2  # of one size
CLOSE_ENOUGH_BYTES = 16
RAISE_AFTER_NS = 60 * SECOND


class PathMtu:
    def __init__(self, ceiling_bytes: int) -> None:
        self.size_bytes = self.probe_bytes = self._ceiling_bytes = ceiling_bytes
        self.probe_ns = NEVER  # when to send a probe
        self._too_big_bytes = ceiling_bytes + 1
        self._tries = 0
        self._arrived: list[tuple[int, int]] = []  # when sent and size; each is larger than all that came later
        self._lost: deque[tuple[int, int]] = deque(maxlen=BLACK_HOLE_LOSSES)

    @property
    def is_settled(self) -> bool:
        return self._too_big_bytes - self.size_bytes <= CLOSE_ENOUGH_BYTES

    def note_arrived(self, sent_ns: int, size_bytes: int) -> None:
        if size_bytes > BASE_BYTES:
            while self._arrived and self._arrived[-1][1] <= size_bytes:
                self._arrived.pop()
            self._arrived.append((sent_ns, size_bytes))

    def note_lost(self, now_ns: int, sent_ns: int, size_bytes: int) -> bool:
        """A later packet has arrived. Returns whether the size has fallen."""
        if not BASE_BYTES < size_bytes <= self.size_bytes:
            return False
        self._lost.append((sent_ns, size_bytes))
        if len(self._lost) < BLACK_HOLE_LOSSES or any(self._largest_after(at_ns) >= size for at_ns, size in self._lost):
            return False
        self._lost.clear()
        self.probe_bytes, self.size_bytes = self.size_bytes, self._largest_after(sent_ns)  # it may have been chance
        self._too_big_bytes, self._tries, self.probe_ns = self._ceiling_bytes + 1, 0, now_ns
        return True

    def note_probe(self, now_ns: int, size_bytes: int, has_arrived: bool) -> None:
        if size_bytes != self.probe_bytes or self.probe_ns != NEVER:
            return  # it is from an earlier search
        self._tries, self.probe_ns = self._tries + 1, now_ns
        if has_arrived:
            self.size_bytes = size_bytes
            self._too_big_bytes = max(self._too_big_bytes, size_bytes + 1)
        elif self._tries < MAX_PROBES:
            return
        else:
            self._too_big_bytes = min(self._too_big_bytes, size_bytes)
        self._tries, self.probe_bytes = 0, (self.size_bytes + self._too_big_bytes) // 2
        if self.size_bytes == self._ceiling_bytes:
            self.probe_ns = NEVER
        elif self.is_settled:
            self.probe_bytes, self.probe_ns = self._ceiling_bytes, now_ns + RAISE_AFTER_NS

    def interrupt(self, now_ns: int) -> None:
        """Whatever was in flight will not be heard of."""
        self._lost.clear()
        if self.size_bytes < self._ceiling_bytes and self.probe_ns == NEVER:
            self.probe_ns = now_ns

    def _largest_after(self, sent_ns: int) -> int:
        return next((size for at_ns, size in self._arrived if at_ns > sent_ns), BASE_BYTES)

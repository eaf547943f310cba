"""The two ends of a reliable, ordered byte stream.

The receiving port takes every byte as soon as it is in order, so only bytes beyond a hole are ever held. The sender
stays within WINDOW_BYTES of what is acknowledged, which bounds them without any exchange of credit.
"""

from bisect import bisect_left, bisect_right
from heapq import heappop, heappush

from gateway.link.layout import FAR_AHEAD, NEAR_AHEAD, NEAR_SPAN, MalformedPacket, unwrap

WINDOW_BYTES = 4 << 20  # three round trips of 100 ms at 100 Mbit/s
MAX_HELD_BYTES = 2 * WINDOW_BYTES  # chunks that were cut again may overlap
MAX_HELD_CHUNKS = 32_768
NEAR_BYTES = 1 << 17  # while no more than this is unacknowledged, 20 bits of an offset are enough


class RangeSet:
    """A set of integers, kept as sorted runs.

    `edges` holds each run's start and end in turn. An end is one past the run, and runs never touch.
    """

    __slots__ = ("edges",)

    def __init__(self) -> None:
        self.edges: list[int] = []

    def add(self, start: int, end: int) -> None:
        edges = self.edges
        if edges and edges[-1] == start:
            edges[-1] = end
        elif start < end:
            first, last = bisect_left(edges, start), bisect_right(edges, end)
            edges[first:last] = [start, end][first & 1 : 2 - (last & 1)]

    def remove(self, start: int, end: int) -> None:
        edges = self.edges
        if edges and start < end:
            first, last = bisect_left(edges, start), bisect_right(edges, end)
            edges[first:last] = [start, end][1 - (first & 1) : 1 + (last & 1)]

    def gaps(self, start: int, end: int) -> list[tuple[int, int]]:
        """The parts of a run that are not in the set."""
        first, last = bisect_right(self.edges, start), bisect_left(self.edges, end)
        bounds = [start, *self.edges[first:last], end][first & 1 :]
        return list(zip(bounds[::2], bounds[1::2], strict=False))

    def total(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2]) if self.edges else 0


class Outflow:
    """Always: acknowledged <= sent <= written, and the buffer holds the bytes from `acknowledged` on."""

    __slots__ = ("_buffer", "_lost", "_taken", "acknowledged", "sent", "written")

    def __init__(self) -> None:
        self.acknowledged = self.sent = self.written = 0
        self._buffer = bytearray()
        self._taken = RangeSet()
        self._lost = RangeSet()

    def write(self, data: bytes) -> None:
        self._buffer += data
        self.written += len(data)

    def waiting(self) -> int:
        return self.written - self.sent + self._lost.total()

    def has_window(self) -> bool:
        return self.sent < self.acknowledged + WINDOW_BYTES or bool(self._lost.edges)

    def is_ready(self) -> bool:
        return bool(self._lost.edges) or (self.sent < self.written and self.sent < self.acknowledged + WINDOW_BYTES)

    def is_near(self) -> bool:
        return self.sent - self.acknowledged <= NEAR_BYTES

    def cut(self, most: int) -> tuple[int, int]:
        """The start and the end of the next chunk, which is empty if nothing can go. Lost bytes go first."""
        if lost := self._lost.edges:
            start, end = lost[0], min(lost[1], lost[0] + most)
            self._lost.remove(start, end)
            return start, end
        start = self.sent
        self.sent = min(self.written, start + most, self.acknowledged + WINDOW_BYTES)
        return start, self.sent

    def read(self, start: int, end: int) -> bytearray:
        return self._buffer[start - self.acknowledged : end - self.acknowledged]

    def acknowledge(self, start: int, end: int) -> None:
        self._taken.add(start, end)
        self._lost.remove(start, end)
        edges = self._taken.edges
        if edges[0] == 0 and edges[1] > self.acknowledged:
            del self._buffer[: edges[1] - self.acknowledged]
            self.acknowledged = edges[1]

    def lose(self, start: int, end: int) -> None:
        for gap in self._taken.gaps(start, end):
            self._lost.add(*gap)


class Inflow:
    __slots__ = ("_held", "delivered", "held_bytes")

    def __init__(self) -> None:
        self.delivered = 0
        self.held_bytes = 0
        self._held: list[tuple[int, bytes]] = []

    def locate(self, low_bits: int, span: int, size: int) -> int:
        """The full offset of a chunk."""
        offset = unwrap(low_bits, span, self.delivered + (NEAR_AHEAD if span == NEAR_SPAN else FAR_AHEAD))
        if offset < 0 or offset + size > self.delivered + WINDOW_BYTES:
            raise MalformedPacket("a chunk lies outside its stream's window")
        return offset

    def take(self, offset: int, data: bytes) -> bytes | None:
        """The bytes that a chunk puts in order, if any; or None if there is no room to hold it."""
        if offset > self.delivered:
            if self.held_bytes + len(data) > MAX_HELD_BYTES or len(self._held) >= MAX_HELD_CHUNKS:
                return None
            heappush(self._held, (offset, data))
            self.held_bytes += len(data)
            return b""
        parts = [self._beyond(offset, data)]
        while self._held and self._held[0][0] <= self.delivered:
            offset, data = heappop(self._held)
            self.held_bytes -= len(data)
            parts.append(self._beyond(offset, data))
        return b"".join(parts)

    def _beyond(self, offset: int, data: bytes) -> bytes:
        fresh = data[self.delivered - offset :]
        self.delivered += len(fresh)
        return fresh

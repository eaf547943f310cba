"""A packet while it is being filled: the `Packet` of the contract."""

from collections.abc import Generator
from typing import TypeVar

from gateway.base import varint
from gateway.link import layout
from gateway.link.contract import FRAME_KINDS
from gateway.link.layout import FAR_CHUNK_BYTES, FRAME_BYTES, HAS_LENGTH
from gateway.link.streams import Outflow

Chunk = tuple[int, int, int]  # a stream, and a start and an end in it


Returned = TypeVar("Returned")


class PacketBuilder:
    """The last item stays open, because it needs a length only if another follows it."""

    __slots__ = (
        *("_body", "_closed", "_first", "_most", "_outflows", "_suited", "_used"),
        *("chunks", "has_frames", "lag_ns", "number", "peer", "tick"),
    )

    def __init__(
        self, peer: str, number: int, tick: int, outflows: list[Outflow], suited_bytes: int, most_bytes: int
    ) -> None:
        """The two sizes are what is left for items, in a packet that suits the rate and in one that fills the MTU."""
        self.peer, self.number, self.tick = peer, number, tick
        self.chunks: list[Chunk] = []
        self.has_frames, self.lag_ns = False, 0
        self._outflows, self._suited, self._most = outflows, suited_bytes, most_bytes
        self._closed = self._body = b""
        self._first = -1
        self._used = 0  # with the length that the open item would need

    @property
    def room(self) -> int:
        return max(0, self._suited - self._used - FAR_CHUNK_BYTES)

    @property
    def limit(self) -> int:
        return max(0, self._most - self._used - FRAME_BYTES)

    def shrink(self, by_bytes: int) -> None:
        self._suited -= by_bytes

    def add_stream(self, stream: int, most: int) -> int:
        outflow, added = self._outflows[stream], 0
        while (wanted := min(most - added, self._suited - self._used - FAR_CHUNK_BYTES)) > 0:
            start, end = outflow.cut(wanted)
            if start == end:
                break
            self.add_chunk(stream, start, end)
            added += end - start
        return added

    def add_chunk(self, stream: int, start: int, end: int) -> None:
        outflow = self._outflows[stream]
        data = outflow.read(start, end)
        if self._first >= layout.FAR_CHUNK and self.chunks[-1][0] == stream and self.chunks[-1][2] == start:
            self.chunks[-1] = stream, self.chunks[-1][1], end
            self._open(self._first, self._body + data)
            return
        self._close()
        self.chunks.append((stream, start, end))
        first, offset = layout.chunk_head(stream, start, outflow.is_near())
        self._open(first, offset + data)

    def add_frame(self, kind: int, payload: bytes) -> None:
        if not 0 <= kind < FRAME_KINDS or self._used + FRAME_BYTES + len(payload) > self._most:
            raise ValueError(f"a frame of kind {kind} and {len(payload)} bytes, where the limit is {self.limit}")
        self._close()
        self.has_frames = True
        self._open(layout.FRAME | kind, bytes(payload))

    def items(self) -> bytes:
        return b"" if self._first < 0 else b"%b%c%b" % (self._closed, self._first, self._body)

    def _open(self, first: int, body: bytes) -> None:
        self._first, self._body = first, body
        self._used = len(self._closed) + len(body) + (2 if len(body) < 0x80 else 3)

    def _close(self) -> None:
        if self._first >= 0:
            self._closed += b"%c%b%b" % (self._first | HAS_LENGTH, varint.pack(len(self._body)), self._body)


# Work that may stop to hand out a packet. It goes on once the link's user has filled that, and ends with a result.
Filling = Generator[PacketBuilder, None, Returned]

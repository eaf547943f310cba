"""Fragmented IP datagrams, put together again in bounded memory."""

from dataclasses import dataclass, field

from gateway.base.clock import SECOND

MAX_PENDING = 256
MAX_PIECES = 256
MAX_BYTES = 65_535
# Identifiers come round again, and a piece left from long ago must not be joined to a new datagram.
MAX_AGE_NS = 30 * SECOND


@dataclass(slots=True)
class _Pending:
    first_ns: int
    pieces: dict[int, bytes] = field(default_factory=dict)
    held_bytes: int = 0
    total_bytes: int | None = None

    def accepts(self, time_ns: int, offset: int, piece: bytes) -> bool:
        return (
            abs(time_ns - self.first_ns) <= MAX_AGE_NS
            and self.pieces.get(offset, piece) == piece
            and len(self.pieces) < MAX_PIECES
            and self.held_bytes <= MAX_BYTES
        )

    def whole(self) -> bytes | None:
        if self.total_bytes is None or self.held_bytes < self.total_bytes:
            return None
        joined = bytearray()
        for offset, piece in sorted(self.pieces.items()):
            if offset > len(joined):
                return None
            joined += piece[len(joined) - offset :]
        return bytes(joined[: self.total_bytes])


class Reassembler:
    """Pieces may come in any order, repeated or overlapping. The oldest unfinished datagram makes way for a new one."""

    def __init__(self) -> None:
        self._pending: dict[bytes, _Pending] = {}
        self._abandoned = 0

    @property
    def incomplete(self) -> int:
        return self._abandoned + len(self._pending)

    def add(self, time_ns: int, key: bytes, offset: int, more: bool, piece: bytes) -> bytes | None:
        """The whole IP payload, if this piece completes it. `key` is the two addresses and the identifier."""
        if key in self._pending and not self._pending[key].accepts(time_ns, offset, piece):
            self._abandon(key)
        if key not in self._pending:
            if len(self._pending) >= MAX_PENDING:
                self._abandon(next(iter(self._pending)))
            self._pending[key] = _Pending(time_ns)
        pending = self._pending[key]
        if offset not in pending.pieces:
            pending.pieces[offset] = piece
            pending.held_bytes += len(piece)
        if not more:
            pending.total_bytes = offset + len(piece)
        whole = pending.whole()
        if whole is not None:
            del self._pending[key]
        return whole

    def _abandon(self, key: bytes) -> None:
        del self._pending[key]
        self._abandoned += 1

"""Whether what crosses to one peer in exact fidelity is all that was heard, and what the peer says of its own."""

from gateway.base.clock import NEVER, SECOND
from gateway.base.outcomes import Fate
from gateway.interest.statement import Note
from gateway.replica.lens import Notes
from gateway.replica.port import PeerPort

MAX_REASON_BYTES = 200
SHED_NS = 60 * SECOND  # for how long a receiver of exact is told of a loss, once the link is up
_LOSSES = (Fate.EXPIRED, Fate.QUEUE_FULL, Fate.RESTART)


class Exactness:
    def __init__(self) -> None:
        self.our_flaw = self._told_flaw = self.their_flaw = ""  # in words, or empty while there is none
        self._shed_ns, self._losses = -NEVER, 0

    @property
    def has_notes(self) -> bool:
        return self.our_flaw != self._told_flaw

    def has_shed(self, now_ns: int, port: PeerPort) -> bool:
        """Whether anything for the peer was lately dropped. Ask often. Time counts only while it can be told."""
        losses = sum(port.fates[fate] for fate in _LOSSES)
        if losses > self._losses or (now_ns < self._shed_ns and not port.link.up):
            self._losses, self._shed_ns = losses, now_ns + SHED_NS
        return now_ns < self._shed_ns

    def restart(self) -> None:
        self._told_flaw = self.their_flaw = ""

    def notes(self) -> Notes:
        if not self.has_notes:
            return []
        self._told_flaw = self.our_flaw
        return [(0, bytes((Note.INEXACT,)) + self.our_flaw.encode()[:MAX_REASON_BYTES])]

    def take_note(self, body: bytes) -> None:
        self.their_flaw = body[:MAX_REASON_BYTES].decode(errors="replace")

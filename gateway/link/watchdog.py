"""Notices that the peer has stopped answering: first it probes, and then it calls the path stalled.

An answer is an acknowledgement that names a newer packet than before, accepted or refused. Merely hearing the peer
is not one, because a path can fail in one direction.
"""

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.round_trip import RoundTrip

ASK_AFTER_NS = 1400 * MILLISECOND  # on an idle link, keepalives bring an answer every second
STALL_AFTER_NS = SECOND
STALL_AFTER_PROBES = 3
PROBE_GAP_NS = 200 * MILLISECOND
SLOW_PROBES_AFTER_NS = 60 * SECOND


class Watchdog:
    def __init__(self, now_ns: int, round_trip: RoundTrip) -> None:
        self._round_trip = round_trip
        self.note_answer(now_ns, is_awaiting=False)

    def note_answer(self, now_ns: int, is_awaiting: bool) -> None:
        self.answered_ns = now_ns
        self.is_stalled = False
        self.probes = 0
        self._asked_ns = now_ns if is_awaiting else NEVER
        self.due_ns = now_ns + (self._round_trip.patience_ns if is_awaiting else ASK_AFTER_NS)

    def note_question(self, left_ns: int) -> None:
        """A packet has asked for an acknowledgement."""
        if self._asked_ns == NEVER:
            self._asked_ns = left_ns
            self.due_ns = left_ns + self._round_trip.patience_ns

    def bark(self, now_ns: int) -> bool:
        """Call at `due_ns`, and then send a probe. Returns whether all that is in flight should be given up."""
        patience_ns = self._round_trip.patience_ns
        self.probes += 1
        was_stalled = self.is_stalled
        if self.probes >= STALL_AFTER_PROBES and now_ns - self._asked_ns >= max(STALL_AFTER_NS, 2 * patience_ns):
            self.is_stalled = True
        if not self.is_stalled:
            self.due_ns = now_ns + min(patience_ns, 2 * PROBE_GAP_NS)
        else:
            self.due_ns = now_ns + (PROBE_GAP_NS if now_ns - self.answered_ns < SLOW_PROBES_AFTER_NS else SECOND)
        return self.is_stalled and not was_stalled

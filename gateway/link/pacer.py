"""Spaces datagrams so that a rate is never exceeded.

Over any span of time, the bytes sent are at most the rate's worth of that span plus the catch-up, plus one datagram.
The catch-up is CATCH_UP_NS, and grows towards MOST_CATCH_UP_NS only for a driver that is late time after time. Such a
driver would otherwise send a few milliseconds' worth at each wake, and fall behind on a line that has room.
"""

from gateway.base.clock import MILLISECOND, SECOND

CATCH_UP_NS = 4 * MILLISECOND  # a driver that wakes this late loses none of the line; also its longest burst
MOST_CATCH_UP_NS = 10 * MILLISECOND
MOST_CATCH_UP_BYTES = 32 * 1024  # grace takes no catch-up past this, to spare the buffers on the way
GRACE_BPS = 1e6  # on a thinner line one datagram outlasts most lateness, and a burst would only delay events
LATENESS_MEMORY_WAKES = 16  # so one stall, however long, earns a prompt driver nothing
FILL = 0.995  # on a line of exactly the rate, the rest drains the queue that a late wake leaves behind
BURSTY_BPS = 4e6  # from here on, a wake that is very late still sends a burst


class Lateness:
    """How far behind its deadlines the driver usually wakes."""

    __slots__ = ("_deadline_ns", "_usual_ns")

    def __init__(self) -> None:
        self._deadline_ns: int | None = None
        self._usual_ns = 0

    def note_deadline(self, deadline_ns: int) -> None:
        """Only the first after a wake counts. A later one may lie in the past, though nothing was waiting then."""
        if self._deadline_ns is None:
            self._deadline_ns = deadline_ns

    def note_wake(self, now_ns: int) -> int:
        """Returns the grace that the driver needs, beyond CATCH_UP_NS, for most of its wakes to lose nothing."""
        deadline_ns, self._deadline_ns = self._deadline_ns, None
        if deadline_ns is not None and now_ns >= deadline_ns:
            late_ns = min(now_ns - deadline_ns, MOST_CATCH_UP_NS)
            self._usual_ns += (late_ns - self._usual_ns) // LATENESS_MEMORY_WAKES
        return max(0, 2 * self._usual_ns - CATCH_UP_NS)


class Pacer:
    __slots__ = ("_idle_credit_ns", "_most_grace_ns", "free_ns", "grace_ns", "ns_per_byte")

    def __init__(self, rate_bps: float) -> None:
        self.free_ns = self.grace_ns = 0
        self.set_rate(rate_bps)

    def set_rate(self, rate_bps: float) -> None:
        self.ns_per_byte = 8 * SECOND / (FILL * rate_bps)
        self._idle_credit_ns = CATCH_UP_NS if rate_bps >= BURSTY_BPS else 0
        most_ns = min(MOST_CATCH_UP_NS, int(MOST_CATCH_UP_BYTES * self.ns_per_byte))
        self._most_grace_ns = max(0, most_ns - CATCH_UP_NS) if rate_bps >= GRACE_BPS else 0

    def charge(self, now_ns: int, size_bytes: int) -> None:
        earliest_ns = now_ns - min(self.grace_ns, self._most_grace_ns)
        if earliest_ns - self.free_ns > CATCH_UP_NS:
            self.free_ns = earliest_ns - self._idle_credit_ns
        self.free_ns += int(size_bytes * self.ns_per_byte) + 1

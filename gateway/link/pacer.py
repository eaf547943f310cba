"""Spaces datagrams so that a rate is never exceeded.

Over any span of time, the bytes sent are at most the rate's worth of that span plus CATCH_UP_NS, plus one datagram.
"""

from gateway.base.clock import MILLISECOND, SECOND

CATCH_UP_NS = 4 * MILLISECOND  # a driver that wakes this late loses none of the line; also the longest burst
FILL = 0.995  # on a line of exactly the rate, the rest drains the queue that a late wake leaves behind
BURSTY_BPS = 4e6  # from here on, a wake that is very late still sends a burst


class Pacer:
    __slots__ = ("_idle_credit_ns", "free_ns", "ns_per_byte")

    def __init__(self, rate_bps: float) -> None:
        self.free_ns = 0
        self.set_rate(rate_bps)

    def set_rate(self, rate_bps: float) -> None:
        self.ns_per_byte = 8 * SECOND / (FILL * rate_bps)
        self._idle_credit_ns = CATCH_UP_NS if rate_bps >= BURSTY_BPS else 0

    def charge(self, now_ns: int, size_bytes: int) -> None:
        if now_ns - self.free_ns > CATCH_UP_NS:
            self.free_ns = now_ns - self._idle_credit_ns
        self.free_ns += int(size_bytes * self.ns_per_byte) + 1

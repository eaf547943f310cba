"""Estimates of the round trip, and of how long an acknowledgement is worth waiting for."""

from gateway.base.clock import MILLISECOND, NEVER, SECOND

GUESS_NS = 200 * MILLISECOND  # until the first sample
LEAST_MEMORY_NS = 30 * SECOND
TIMER_MARGIN_NS = 15 * MILLISECOND  # for a peer that holds an acknowledgement longer than it usually does
LEAP_NS, LONGEST_FIRST_NS = SECOND // 2, 10 * SECOND


def _credible(sample_ns: int, usual_ns: int) -> int:
    """A host that was paused measures its pause. Taken whole, that would hide a dead peer for minutes."""
    return min(sample_ns, 2 * usual_ns + LEAP_NS)


class RoundTrip:
    def __init__(self) -> None:
        self.smoothed_ns = self.least_ns = GUESS_NS
        self.patience_ns = SECOND  # from a packet's last bit to its acknowledgement, hardly ever exceeded
        self.spread_ns = 0
        self.is_measured = False
        self._wait_ns = -1
        self._recent_least_ns = NEVER
        self._forget_ns = 0

    def add_hint(self, hellos_ns: int) -> None:
        """How long the hellos took. On a long path, the first packets would else be given up before any answer."""
        if not self.is_measured:
            self.smoothed_ns = max(GUESS_NS, min(hellos_ns, LONGEST_FIRST_NS))
            self.patience_ns = max(SECOND, self.smoothed_ns * 3 // 2)

    def add_sample(self, now_ns: int, sample_ns: int) -> None:
        """A round trip, net of the time that the peer held its acknowledgement."""
        if not self.is_measured:
            self.smoothed_ns, self.is_measured = min(sample_ns, LONGEST_FIRST_NS), True
        if now_ns >= self._forget_ns:
            self.least_ns, self._recent_least_ns = self._recent_least_ns, NEVER
            self._forget_ns = now_ns + LEAST_MEMORY_NS
        if sample_ns < self._recent_least_ns:
            self._recent_least_ns, self.least_ns = sample_ns, min(self.least_ns, sample_ns)
        self.smoothed_ns += (_credible(sample_ns, self.smoothed_ns) - self.smoothed_ns) >> 3

    def add_wait(self, wait_ns: int) -> None:
        """How long a packet really waited for its acknowledgement."""
        wait_ns = min(wait_ns, LONGEST_FIRST_NS) if self._wait_ns < 0 else _credible(wait_ns, self._wait_ns)
        if self._wait_ns < 0:
            self._wait_ns, self.spread_ns = wait_ns, wait_ns >> 2
        self.spread_ns += (abs(wait_ns - self._wait_ns) - self.spread_ns) >> 3
        self._wait_ns += (wait_ns - self._wait_ns) >> 3
        self.patience_ns = self._wait_ns + 4 * self.spread_ns + TIMER_MARGIN_NS

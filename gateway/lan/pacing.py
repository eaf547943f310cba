"""Spreads a LAN's output, so that a burst does not overrun a simulator's receive buffer."""

from gateway.base.clock import MILLISECOND, SECOND

BURST_NS = 4 * MILLISECOND
LEAST_RATE = 16_000  # a burst of 64, which is a quarter of what Linux's default buffer holds
MOST_RATE = 1_000_000
RATE_PER_ENTITY = 3
PATIENCE_NS = 400 * MILLISECOND


class OutputPacer:
    """With no set limit, the rate follows the number of entities, and doubles while a backlog lasts."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._rate = float(limit or LEAST_RATE)
        self._boost = 1.0
        self._tokens = 0.0
        self._filled_ns = self._calm_ns = self._boosted_ns = -SECOND

    def ready_ns(self, waiting: int) -> int:
        """When that many datagrams are allowed, or most of a burst, which leaves room for a late wake."""
        wanted = max(1.0, min(waiting, 0.75 * self._burst))
        return self._filled_ns + 1 + round(max(0.0, wanted - self._tokens) / self._rate * SECOND)

    @property
    def _burst(self) -> float:
        return max(2.0, self._rate * BURST_NS / SECOND)

    def allowance(self, now_ns: int, entities: int) -> int:
        if self._limit is None:
            self._rate = min(MOST_RATE, self._boost * (LEAST_RATE + RATE_PER_ENTITY * entities))
        self._tokens = min(self._burst, self._tokens + (now_ns - self._filled_ns) * self._rate / SECOND)
        self._filled_ns = now_ns
        return int(self._tokens)

    def spend(self, now_ns: int, datagrams: int, was_behind: bool) -> None:
        self._tokens -= datagrams
        if not was_behind:
            self._calm_ns = now_ns
            if now_ns - self._boosted_ns > 10 * SECOND:
                self._boost, self._boosted_ns = max(1.0, self._boost / 2), now_ns
        elif now_ns - max(self._calm_ns, self._boosted_ns) > PATIENCE_NS:
            self._boost, self._boosted_ns = min(64.0, 2 * self._boost), now_ns

"""One direction of a long-haul line: a tail-drop queue, a rate, delay, jitter and loss."""

import random
from bisect import bisect_right
from dataclasses import dataclass

from gateway.base.clock import SECOND, to_ns


@dataclass(frozen=True, slots=True)
class LineSettings:
    """Times in `outages` and `rates` count from the line's start."""

    rate_bps: float
    delay_s: float
    jitter_s: float = 0.0  # uniform extra delay, so it reorders
    loss: float = 0.0
    duplication: float = 0.0
    buffer_s: float = 0.25  # a datagram that would wait longer than this is dropped
    outages: tuple[tuple[float, float], ...] = ()  # from, to
    rates: tuple[tuple[float, float], ...] = ()  # from, the rate in bit/s from then on


class Line:
    def __init__(self, settings: LineSettings, seed: int, start_ns: int = 0) -> None:
        self.settings = settings
        self.start_ns = start_ns
        self.carried_bytes = 0  # all that passed the queue, lost later or not
        self.overflowed = 0  # datagrams that found the queue full
        self._random = random.Random(seed).random
        self._free_ns = 0
        self._rates = sorted(settings.rates)

    def queue_ns(self, now_ns: int) -> int:
        """How long a datagram would now wait for the line."""
        return max(0, self._free_ns - now_ns)

    def carry(self, now_ns: int, ip_bytes: int) -> list[int]:
        """When each copy of a datagram arrives: none if it is dropped, and two if it is duplicated."""
        settings = self.settings
        begins_ns = max(self._free_ns, now_ns)
        if begins_ns - now_ns > settings.buffer_s * SECOND:
            self.overflowed += 1
            return []
        self._free_ns = begins_ns + to_ns(8 * ip_bytes / self._rate_bps(begins_ns))
        self.carried_bytes += ip_bytes
        if self._random() < settings.loss or self._is_down(now_ns):
            return []
        copies = 2 if settings.duplication and self._random() < settings.duplication else 1
        return [self._free_ns + to_ns(settings.delay_s + settings.jitter_s * self._random()) for _ in range(copies)]

    def _rate_bps(self, now_ns: int) -> float:
        changes = bisect_right(self._rates, ((now_ns - self.start_ns) / SECOND, float("inf")))
        return self._rates[changes - 1][1] if changes else self.settings.rate_bps

    def _is_down(self, now_ns: int) -> bool:
        elapsed_s = (now_ns - self.start_ns) / SECOND
        return any(from_s <= elapsed_s < to_s for from_s, to_s in self.settings.outages)

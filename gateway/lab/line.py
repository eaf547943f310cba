"""One direction of a long-haul line: a tail-drop queue, a rate, delay, jitter, wander, loss and an MTU."""

import math
import random
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from gateway.base.clock import SECOND, to_ns

ANY_MTU = 65_535

OTHERS_PERIOD_NS, OTHERS_PACKET_BYTES = 10 * SECOND, 1000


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
    wander_s: float = 0.0  # the delay swells by this much and ebbs again, without reordering
    wander_period_s: float = 20.0
    delays: tuple[tuple[float, float], ...] = ()  # times, each with a further delay; it changes evenly between them
    burst_s: float = 0.0  # if set, `loss` comes in bursts that last this long on average
    mtu: int = ANY_MTU  # a larger datagram vanishes
    others_bps: float = 0.0  # of competing traffic, which shares the queue for the first half of every ten seconds


class Line:
    def __init__(self, settings: LineSettings, seed: int, start_ns: int = 0) -> None:
        self.settings = settings
        self.start_ns = start_ns
        self.carried_bytes = 0  # all that passed the queue, lost later or not
        self.overflowed = 0  # datagrams that found the queue full
        self._random = random.Random(seed).random
        self._free_ns = self._burst_ns = self._others_ns = 0
        self._is_in_burst = True  # until the first datagram, which starts a spell without loss
        self._rates = sorted(settings.rates)

    def queue_ns(self, now_ns: int) -> int:
        """How long a datagram would now wait for the line."""
        return max(0, self._free_ns - now_ns)

    def carry(self, now_ns: int, ip_bytes: int) -> list[int]:
        """When each copy of a datagram arrives: none if it is dropped, and two if it is duplicated."""
        settings = self.settings
        if settings.others_bps:
            self._carry_others(now_ns)
        if ip_bytes > settings.mtu:
            return []
        if not self._enqueue(now_ns, ip_bytes):
            self.overflowed += 1
            return []
        self.carried_bytes += ip_bytes
        if self._is_lost(now_ns) or self._is_down(now_ns):
            return []
        copies = 2 if settings.duplication and self._random() < settings.duplication else 1
        delay_s = settings.delay_s + self._further_delay_s(now_ns)
        return [self._free_ns + to_ns(delay_s + settings.jitter_s * self._random()) for _ in range(copies)]

    def _enqueue(self, now_ns: int, ip_bytes: int) -> bool:
        begins_ns = max(self._free_ns, now_ns)
        has_room = begins_ns - now_ns <= self.settings.buffer_s * SECOND
        if has_room:
            self._free_ns = begins_ns + to_ns(8 * ip_bytes / self._rate_bps(begins_ns))
        return has_room

    def _carry_others(self, now_ns: int) -> None:
        self._others_ns = max(self._others_ns, now_ns - OTHERS_PERIOD_NS)
        while self._others_ns <= now_ns:
            if (self._others_ns - self.start_ns) % OTHERS_PERIOD_NS < OTHERS_PERIOD_NS // 2:
                self._enqueue(self._others_ns, OTHERS_PACKET_BYTES)
            self._others_ns += to_ns(8 * OTHERS_PACKET_BYTES / self.settings.others_bps)

    def _is_lost(self, now_ns: int) -> bool:
        """Bursts follow Gilbert's model: spells of loss and of none, each of a random length."""
        loss, burst_s = self.settings.loss, self.settings.burst_s
        if not (burst_s and 0 < loss < 1):
            return self._random() < loss
        self._burst_ns = self._burst_ns or now_ns
        while self._burst_ns <= now_ns:
            self._is_in_burst = not self._is_in_burst
            mean_s = burst_s if self._is_in_burst else burst_s * (1 - loss) / loss
            self._burst_ns += 1 + to_ns(-mean_s * math.log(1 - self._random()))
        return self._is_in_burst

    def _further_delay_s(self, now_ns: int) -> float:
        settings, elapsed_s = self.settings, (now_ns - self.start_ns) / SECOND
        wander_s = settings.wander_s * math.sin(math.pi * elapsed_s / settings.wander_period_s) ** 2
        times_s, delays_s = zip(*settings.delays or [(0.0, 0.0)], strict=True)
        return wander_s + (float(np.interp(elapsed_s, times_s, delays_s)) if settings.delays else 0)

    def _rate_bps(self, now_ns: int) -> float:
        changes = bisect_right(self._rates, ((now_ns - self.start_ns) / SECOND, float("inf")))
        return self._rates[changes - 1][1] if changes else self.settings.rate_bps

    def _is_down(self, now_ns: int) -> bool:
        elapsed_s = (now_ns - self.start_ns) / SECOND
        return any(from_s <= elapsed_s < to_s for from_s, to_s in self.settings.outages)

"""Counts of latencies, in fixed buckets."""

from bisect import bisect_left

from gateway.base.snapshot import LATENCY_BOUNDS_S, Latencies


class Histogram:
    def __init__(self) -> None:
        self._counts = [0] * (len(LATENCY_BOUNDS_S) + 1)
        self._total_s = 0.0

    def observe(self, seconds: float) -> None:
        self._counts[bisect_left(LATENCY_BOUNDS_S, seconds)] += 1
        self._total_s += seconds

    def snapshot(self) -> Latencies:
        return Latencies(tuple(self._counts), self._total_s)

"""Follows the offset of the peer's clock from the least delay of its packets.

A packet's delay is offset + drift x time + slope x size + waiting, and waiting is never negative. So each second keeps
only its quickest packet of each size, and a plane is fitted beneath a minute of those. The slope is measured, because
the real line may be slower or far faster than its configured rate.
"""

from collections import deque
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.contract import TICK_NS
from gateway.link.soundings import TINY_BYTES

MIDDLING_BYTES = 200
MEMORY_NS = 64 * SECOND
MAX_DRIFT = 250e-6
LEAST_DRIFT_SPAN_NS = 1500 * MILLISECOND
OPENING_NS = 3 * SECOND  # at first the plane is fitted often, and the offset goes straight to it
OPENING_PACKETS = 32
SLOPE_AGEING = 1.02  # with each fit, so that one lucky measurement does not stand for ever
MAX_SLEW = 0.02
LEAP_NS = 250 * MILLISECOND  # a change this large is a clock that stepped, and is followed at once
RISE_SECONDS = 8  # how long delay must stay high, if it is not flat, to be a new route rather than a queue


class Point(NamedTuple):
    time_ns: int
    size_bytes: int
    delay_ns: int


class Second:
    __slots__ = ("counts", "least", "points", "start_ns")

    def __init__(self, start_ns: int) -> None:
        self.start_ns = start_ns
        self.points: dict[int, Point] = {}  # by class of size
        self.least = [0.0, 0.0, 0.0]
        self.counts = [0, 0, 0]


class PeerClock:
    def __init__(self, wrapping_bytes: int) -> None:
        self.jitter_ns = 0.0  # the mean change of delay from one packet to the next
        self._wrapping_bytes = wrapping_bytes
        self._seconds: deque[Second] = deque()
        self._packets = 0
        # Delays are kept relative to the first, since a float cannot hold nanoseconds since an arbitrary epoch.
        self._origin_ns = self._first_ns = self._fitted_ns = self._last_ns = 0
        self._floor_ns = self._offset_ns = self._previous_ns = self._drift = self._ns_per_byte = 0.0
        self._slope_error = float("inf")

    def observe(self, now_ns: int, peer_ns: int, plaintext_bytes: int) -> int:
        """Learn from one packet, and return the offset."""
        if not self._packets:
            self._origin_ns, self._first_ns, self._fitted_ns = now_ns - peer_ns, now_ns, now_ns
        self._packets += 1
        size_bytes, delay_ns = plaintext_bytes + self._wrapping_bytes, now_ns - peer_ns - self._origin_ns
        if not self._seconds or now_ns - self._seconds[-1].start_ns >= SECOND:
            self._begin_second(now_ns)
        net_ns = delay_ns - self._ns_per_byte * size_bytes
        second, size_class = self._seconds[-1], (plaintext_bytes > TINY_BYTES) + (plaintext_bytes > MIDDLING_BYTES)
        is_opening = now_ns - self._first_ns < OPENING_NS
        if not second.counts[size_class] or net_ns < second.least[size_class]:
            second.points[size_class], second.least[size_class] = Point(now_ns, size_bytes, delay_ns), net_ns
            if is_opening and (self._packets < OPENING_PACKETS or not second.counts[size_class]):
                self._fit(now_ns)
                net_ns = delay_ns - self._ns_per_byte * size_bytes
        second.counts[size_class] += 1
        change_ns = min(abs(net_ns - self._previous_ns), 4 * self.jitter_ns + 10 * MILLISECOND)
        self.jitter_ns += (change_ns - self.jitter_ns) / 16
        self._previous_ns = net_ns
        return self._follow(now_ns, net_ns, is_opening)

    def _follow(self, now_ns: int, net_ns: float, is_opening: bool) -> int:
        target_ns = self._floor_ns + self._drift * (now_ns - self._fitted_ns)
        if net_ns < target_ns:
            self._floor_ns -= target_ns - net_ns
            target_ns = net_ns
        error_ns, most_ns = target_ns - self._offset_ns, MAX_SLEW * (now_ns - self._last_ns)
        if is_opening or abs(error_ns) <= most_ns or abs(error_ns) > LEAP_NS:
            self._offset_ns = target_ns
        elif most_ns > 0:
            self._offset_ns += most_ns if error_ns > 0 else -most_ns
        self._last_ns = now_ns
        return self._origin_ns + int(self._offset_ns)

    def _begin_second(self, now_ns: int) -> None:
        seconds = self._seconds
        while len(seconds) > 1 and now_ns - seconds[0].start_ns > MEMORY_NS:
            seconds.popleft()
        if seconds:
            for _ in range(self._seconds_before_step()):
                seconds.popleft()
            self._fit(now_ns)
        seconds.append(Second(now_ns))

    def _level_ns(self, point: Point) -> float:
        return point.delay_ns - self._ns_per_byte * point.size_bytes - self._drift * (point.time_ns - self._fitted_ns)

    def _seconds_before_step(self) -> int:
        """How many of the seconds describe a route or a clock that has since changed."""
        levels = [min(map(self._level_ns, second.points.values())) for second in self._seconds]
        if len(levels) < 4:
            return len(levels) - 1 if levels[-1] < levels[0] - LEAP_NS else 0
        noise_ns = 5 * median(abs(after - before) for before, after in pairwise(levels)) + 4 * TICK_NS
        if levels[-1] < min(levels[:-1]) - noise_ns:
            return len(levels) - 1
        floor_ns = min(levels)
        is_sudden = levels[-3] < floor_ns + noise_ns and levels[-2] > floor_ns + 3 * noise_ns
        if is_sudden and abs(levels[-1] - levels[-2]) < noise_ns:
            return len(levels) - 2
        if len(levels) > RISE_SECONDS and min(levels[-RISE_SECONDS:]) > floor_ns + noise_ns:
            return len(levels) - RISE_SECONDS
        return 0

    def _fit(self, now_ns: int) -> None:
        self._fit_slope()
        points = sorted(point for second in self._seconds for point in second.points.values())
        nets = [(point.time_ns - now_ns, point.delay_ns - self._ns_per_byte * point.size_bytes) for point in points]
        if nets[-1][0] - nets[0][0] >= LEAST_DRIFT_SPAN_NS:
            self._drift = max(-MAX_DRIFT, min(_slope_beneath(nets), MAX_DRIFT))
        self._floor_ns = min(net_ns - self._drift * time_ns for time_ns, net_ns in nets)
        self._fitted_ns = now_ns
        last = self._seconds[-1]
        for size_class, point in last.points.items():
            last.least[size_class] = point.delay_ns - self._ns_per_byte * point.size_bytes

    def _fit_slope(self) -> None:
        """Compare the quickest packets of two sizes. A better measurement stands until this one contradicts it."""
        quickest = []
        for size_class in range(3):
            if points := [second.points[size_class] for second in self._seconds if size_class in second.points]:
                count = sum(second.counts[size_class] for second in self._seconds)
                # The least of n uniform delays is 1/(n + 1) of their range, which is three times `jitter_ns`.
                quickest.append((min(points, key=self._level_ns), TICK_NS + 3 * self.jitter_ns / (count + 1)))
        measured = [
            ((small_ns + large_ns) / span, (self._level_ns(large) - self._level_ns(small)) / span)
            for index, (small, small_ns) in enumerate(quickest)
            for large, large_ns in quickest[index + 1 :]
            if (span := large.size_bytes - small.size_bytes)
        ]
        if measured:
            error, correction = min(measured)
            self._slope_error *= SLOPE_AGEING
            if error <= 2 * self._slope_error or abs(correction) > 4 * error:
                self._ns_per_byte, self._slope_error = max(0.0, self._ns_per_byte + correction), error


def _slope_beneath(points: list[tuple[int, float]]) -> float:
    """The slope of the line that lies under all the points, and is highest half way along them."""
    hull: list[tuple[int, float]] = []
    for x, y in points:
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))
    middle = (points[0][0] + points[-1][0]) / 2
    return next((y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(hull) if x1 >= middle and x1 > x0)

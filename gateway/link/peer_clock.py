"""Follows the offset of the peer's clock from the least delay of its packets.

A packet's delay is offset + drift x time + slope x size + waiting, and waiting is never negative. So each second keeps
only its quickest packet of each size, and a plane is fitted beneath a minute of those. The slope is measured, because
the real line may be slower or far faster than its configured rate. That rate is believed only where it fits.
"""

from bisect import bisect_left
from collections import deque
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.contract import TICK_NS
from gateway.link.layout import MAX_COUNT
from gateway.link.path import Path

TINY_BYTES = 32  # of plaintext
PADDING_BYTES = 250
PADDED_STEPS = (1, 3, 5)
OPENING_STEPS = 14
FIRST_GAP_NS, GAP_GROWTH = 60 * MILLISECOND, 1.3
LEAST_GAP_NS, MAX_GAP_NS = 100 * MILLISECOND, 4 * SECOND
BYTES_BETWEEN = 12_000  # which keeps tiny packets to half a percent of the traffic
BYTES_BETWEEN_IN_DOUBT = 3000  # below the configured rate, the peer has no hint of the slope, and many meet a queue

CLASS_LIMITS = (TINY_BYTES, 100, 200)  # of plaintext
CLASSES = len(CLASS_LIMITS) + 1
MEMORY_NS = 64 * SECOND
MAX_DRIFT = 250e-6
MAX_DRIFT_ERROR = 150e-6  # a drift that is known less well than this does more harm than good
OPENING_NS = 3 * SECOND  # at first the plane is fitted often, and the offset goes straight to it
OPENING_PACKETS = 32
SLOPE_AGEING = 1.005  # with each fit, so that one lucky measurement does not stand for ever
LEAST_SPAN_BYTES = 40
DOUBT = 6  # times its likely error, by which a measurement may be wrong
MAX_SLEW = 0.02
MAX_OFFSET_NS = MAX_COUNT * TICK_NS  # a clock that leaps about must not push a time past 64 bits
LEAP_NS = 250 * MILLISECOND  # a change this large is a clock that stepped, and is followed at once
RISE_SECONDS = 8  # how long delay must stay high, if it is not flat, to be a new route rather than a queue

HEARD_NS = 3 * SECOND  # a path that has been silent for longer no longer tells the offset


class DelayProbes:
    """Packets that are sent only for their size, so that the peer can tell serialisation from path delay.

    A busy line carries little but full packets, and an idle one only tiny ones. The peer's clock needs some of each.
    """

    def __init__(self, now_ns: int, path: Path) -> None:
        self.due_ns = now_ns
        self._path = path
        self._step = 0
        self._tiny_ns = now_ns
        self._bytes_since = 0

    @property
    def wants_padding(self) -> bool:
        """Real traffic since the last delay probe has done the same job."""
        return self._step in PADDED_STEPS and self._bytes_since < PADDING_BYTES

    @property
    def wants_ack(self) -> bool:
        """Answers give the first round trip, and later the least delay that the rate estimate compares with."""
        return self._step == 0 or self._is_busy()

    def note_delay_probe(self, now_ns: int) -> None:
        if self._step < OPENING_STEPS:
            self.due_ns = now_ns + int(FIRST_GAP_NS * GAP_GROWTH**self._step)
            self._step += 1

    def note_packet(self, now_ns: int, plaintext_bytes: int, is_delay_probe: bool) -> None:
        if is_delay_probe or plaintext_bytes <= TINY_BYTES:
            self._tiny_ns, self._bytes_since = now_ns, 0
        else:
            self._bytes_since += plaintext_bytes
        if self._step == OPENING_STEPS:
            gap_ns = LEAST_GAP_NS if self._is_busy() else MAX_GAP_NS
            self.due_ns = self._tiny_ns + gap_ns if self._bytes_since else NEVER

    def _is_busy(self) -> bool:
        is_slowed = self._path.estimate.rate_bps < self._path.settings.rate_bps
        return self._bytes_since >= (BYTES_BETWEEN_IN_DOUBT if is_slowed else BYTES_BETWEEN)


class Point(NamedTuple):
    time_ns: int
    size_bytes: int
    delay_ns: int


class SizeClass(NamedTuple):
    points: list[Point]  # the quickest of each second
    packets: int
    error_ns: float  # how far above the true floor the quickest of all is likely to be


class Slope(NamedTuple):
    """Nanoseconds a byte, from the quickest packets of two sizes. The least is that with the lowest `high`."""

    high: float
    low: float
    measured: float
    error: float
    packets: int  # of the rarer size


class Second:
    __slots__ = ("counts", "least", "points", "start_ns")

    def __init__(self, start_ns: int) -> None:
        self.start_ns = start_ns
        self.points: dict[int, Point] = {}  # by class of size
        self.least = [0.0] * CLASSES
        self.counts = [0] * CLASSES


class PeerClock:
    """The offset to add to a time on the peer's clock, and the jitter around it."""

    def __init__(self, wrapping_bytes: int, told_bps: int) -> None:
        self.jitter_ns = 0.0  # the mean change of delay from one packet to the next
        self._wrapping_bytes = wrapping_bytes
        self._seconds: deque[Second] = deque()
        self._packets = self._previous_ns = self._previous_bytes = 0
        # Delays are kept relative to the first, since a float cannot hold nanoseconds since an arbitrary epoch.
        self._origin_ns = self._first_ns = self._fitted_ns = self._last_ns = 0
        self._floor_ns = self._offset_ns = self._drift = self._ns_per_byte = 0.0
        self._told_ns_per_byte = 8 * SECOND / told_bps if told_bps else 0.0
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
        second, size_class = self._seconds[-1], bisect_left(CLASS_LIMITS, plaintext_bytes)
        is_opening = now_ns - self._first_ns < OPENING_NS
        if not second.counts[size_class] or net_ns < second.least[size_class]:
            second.points[size_class], second.least[size_class] = Point(now_ns, size_bytes, delay_ns), net_ns
            if is_opening and (self._packets < OPENING_PACKETS or not second.counts[size_class]):
                self._fit(now_ns)
                net_ns = delay_ns - self._ns_per_byte * size_bytes
        second.counts[size_class] += 1
        if self._packets > 1:
            change_ns = abs(net_ns - self._previous_ns + self._ns_per_byte * self._previous_bytes)
            self.jitter_ns += (min(change_ns, 4 * self.jitter_ns + 10 * MILLISECOND) - self.jitter_ns) / 16
        self._previous_ns, self._previous_bytes = delay_ns, size_bytes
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
        return max(-MAX_OFFSET_NS, min(MAX_OFFSET_NS, self._origin_ns + int(self._offset_ns)))

    def _begin_second(self, now_ns: int) -> None:
        seconds = self._seconds
        while len(seconds) > 1 and now_ns - seconds[0].start_ns > MEMORY_NS:
            seconds.popleft()
        if seconds:
            if count := self._seconds_before_step():
                self._forget(count)
            self._fit(now_ns)
        seconds.append(Second(now_ns))

    def _forget(self, count: int) -> None:
        for _ in range(count):
            self._seconds.popleft()
        if len(self._seconds) == 1:
            # Delay fell within this second, so what came before its quickest packet may be from before the fall.
            second = self._seconds[0]
            since_ns = min(second.points.values(), key=self._level_ns).time_ns
            second.points = {key: point for key, point in second.points.items() if point.time_ns >= since_ns}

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
        for count in (2, 3):
            raised = levels[-count:]
            is_sudden = levels[-count - 1] < floor_ns + noise_ns < min(raised) - (LEAP_NS if count == 2 else noise_ns)
            if is_sudden and max(raised) - min(raised) < noise_ns:
                return len(levels) - count
        if len(levels) > RISE_SECONDS and min(levels[-RISE_SECONDS:]) > floor_ns + noise_ns:
            return len(levels) - RISE_SECONDS
        return 0

    def _fit(self, now_ns: int) -> None:
        classes = [self._gather(size_class) for size_class in range(CLASSES)]
        classes = [each for each in classes if each.points]
        self._fitted_ns = now_ns
        self._fit_drift(max(classes, key=lambda each: (len(each.points), each.packets)))
        self._fit_slope(classes)
        self._floor_ns = min(self._level_ns(point) for each in classes for point in each.points)
        last = self._seconds[-1]
        for size_class, point in last.points.items():
            last.least[size_class] = point.delay_ns - self._ns_per_byte * point.size_bytes

    def _gather(self, size_class: int) -> SizeClass:
        points = [second.points[size_class] for second in self._seconds if size_class in second.points]
        count = max(len(points), sum(second.counts[size_class] for second in self._seconds))
        # The least of n uniform delays is 1/(n + 1) of their range, which is three times `jitter_ns`.
        return SizeClass(points, count, TICK_NS / 2 + 3 * self.jitter_ns / (count + 1))

    def _fit_drift(self, commonest: SizeClass) -> None:
        """One size is used alone, or an error in the slope would pass for drift when the traffic changed."""
        points = commonest.points
        if (points[-1].time_ns - points[0].time_ns) * MAX_DRIFT_ERROR > 3 * commonest.error_ns:
            nets = [(time_ns - self._fitted_ns, delay - self._ns_per_byte * size) for time_ns, size, delay in points]
            self._drift = max(-MAX_DRIFT, min(_slope_beneath(sorted(nets)), MAX_DRIFT))

    def _fit_slope(self, classes: list[SizeClass]) -> None:
        """Keep the likeliest slope that the measurements do not contradict."""
        measurements = [each for larger in classes[1:] if (each := self._measure(classes[0], larger))]
        if not measurements:
            return
        # A size that has only been seen behind a queue gives too steep a slope, so the tightest bound is believed.
        high, low, measured, error, count = min(measurements)
        self._slope_error *= SLOPE_AGEING
        if error < self._slope_error or (count > 1 and not low <= self._ns_per_byte <= high):
            self._ns_per_byte = self._told_ns_per_byte if low <= self._told_ns_per_byte <= high else max(0.0, measured)
            self._slope_error = error

    def _measure(self, small: SizeClass, large: SizeClass) -> Slope | None:
        first, second = min(small.points, key=self._level_ns), min(large.points, key=self._level_ns)
        span = second.size_bytes - first.size_bytes
        if span < LEAST_SPAN_BYTES:
            return None
        measured = self._ns_per_byte + (self._level_ns(second) - self._level_ns(first)) / span
        over, under = (min(DOUBT * each.error_ns, 3 * self.jitter_ns + 2 * TICK_NS) / span for each in (small, large))
        error = (small.error_ns + large.error_ns) / span
        return Slope(measured + over, measured - under, measured, error, min(small.packets, large.packets))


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


class CommonClock:
    """One offset for all of a link's paths: the quickest's. It stays when that path dies, so no picture jumps."""

    def __init__(self) -> None:
        self._offsets: dict[PeerClock, tuple[int, int]] = {}  # each path's latest, and when that was
        self._lags_ns: dict[PeerClock, int] = {}

    def offset_ns(self, now_ns: int, clock: PeerClock, own_ns: int) -> int:
        """For a packet to which the clock of its path has given `own_ns`."""
        offsets, lags_ns = self._offsets, self._lags_ns
        offsets[clock] = own_ns, now_ns
        if len(offsets) == 1:
            return own_ns
        heard = {each: offset_ns for each, (offset_ns, at_ns) in offsets.items() if now_ns - at_ns < HEARD_NS}
        guide = min(heard, key=heard.__getitem__)
        common_ns = heard[guide] - min(lags_ns.get(guide, 0), heard[guide] - min(offsets.values())[0])
        lags_ns.update({each: offset_ns - common_ns for each, offset_ns in heard.items()})
        return common_ns

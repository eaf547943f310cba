"""Statistics of streams of any length, in fixed memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gateway.base.clock import SECOND

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

LEAST = 1e-5  # smaller values count as zero in a percentile
STEP = 1.01  # the ratio between classes, so a percentile is at most 1% high
CLASSES = 2800  # up to ten million
MAX_BINS = 480


@dataclass(frozen=True, slots=True)
class Spread:
    mean: float
    p50: float
    p95: float
    p99: float
    max: float


class Distribution:
    """Of values that are finite and not negative."""

    def __init__(self) -> None:
        self._weights = np.zeros(CLASSES)
        self._sum = self._max = 0.0

    def add(self, values: Floats, weight: float = 1.0) -> None:
        if len(values):
            classes = np.ceil(np.log(np.maximum(values, LEAST) / LEAST) / np.log(STEP)).clip(0, CLASSES - 1)
            self._weights += weight * np.bincount(classes.astype(np.int64), minlength=CLASSES)
            self._sum += weight * float(values.sum())
            self._max = max(self._max, float(values.max()))

    def spread(self) -> Spread | None:
        below = np.cumsum(self._weights)
        if not below[-1]:
            return None
        classes = np.searchsorted(below, below[-1] * np.array([0.5, 0.95, 0.99])).tolist()
        p50, p95, p99 = (min(LEAST * STEP**each, self._max) if each else 0.0 for each in classes)
        return Spread(self._sum / float(below[-1]), p50, p95, p99, self._max)


@dataclass(frozen=True, slots=True)
class Bins:
    """A row for each bin and a column for each quantity. Means and peaks are NaN where a bin has no value."""

    width_s: float
    weights: Floats
    means: Floats
    peaks: Floats

    @property
    def middles_s(self) -> Floats:
        return np.asarray((np.arange(len(self.weights)) + 0.5) * self.width_s)


class Series:
    """Quantities over time from zero. Bins begin a second wide, and double whenever there would be too many."""

    def __init__(self, columns: int = 1) -> None:
        self._width_ns = SECOND
        self._weights = np.zeros(MAX_BINS)
        self._sums = np.zeros((MAX_BINS, columns))
        self._peaks = np.zeros((MAX_BINS, columns))

    def add(self, times_ns: ArrayLike, values: ArrayLike, weight: float = 1.0) -> None:
        times = np.atleast_1d(times_ns).clip(0, None)
        if not len(times):
            return
        self._reach(int(times.max()))
        bins, rows = times // self._width_ns, np.asarray(values, float).reshape(len(times), -1)
        self._weights += weight * np.bincount(bins, minlength=MAX_BINS)
        for column, each in enumerate(rows.T):
            self._sums[:, column] += weight * np.bincount(bins, each, MAX_BINS)
            np.maximum.at(self._peaks[:, column], bins, each)

    def bins(self, end_ns: int) -> Bins:
        """Up to a time. Series that hold nothing later than it give bins of the same width."""
        self._reach(end_ns)
        count = max(1, -(-end_ns // self._width_ns))
        weights = self._weights[:count]
        divisor = np.where(weights > 0, weights, np.nan)[:, None]
        peaks = np.where(np.isnan(divisor), np.nan, self._peaks[:count])
        return Bins(self._width_ns / SECOND, weights.copy(), self._sums[:count] / divisor, peaks)

    def _reach(self, time_ns: int) -> None:
        while time_ns >= MAX_BINS * self._width_ns:
            self._width_ns *= 2
            self._weights = _halved(self._weights, np.add)
            self._sums = _halved(self._sums, np.add)
            self._peaks = _halved(self._peaks, np.maximum)


def _halved(bins: Floats, join: np.ufunc) -> Floats:
    joined = join(bins[::2], bins[1::2])
    return np.concatenate([joined, np.zeros_like(joined)])

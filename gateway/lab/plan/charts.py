"""The geometry of a plot: axes with round ticks, and SVG path data. The page's template draws it and escapes it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from gateway.lab.compare.tallies import Floats

Worded = Callable[[float], str]

LEFT, RIGHT, TOP, BOTTOM = 78, 22, 12, 26


def round_step(at_least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= at_least * 0.9999)


@dataclass(frozen=True, slots=True)
class Axis:
    least: float
    most: float
    ticks: Sequence[tuple[float, str]]
    logarithmic: bool = False

    @classmethod
    def from_zero(cls, most: float, worded: Worded) -> "Axis":
        step = round_step(most / 5)
        count = math.ceil(most / step * 1.02)
        return cls(0, count * step, [(n * step, worded(n * step) if n else "0") for n in range(count + 1)])

    @classmethod
    def of_decades(cls, least: float, most: float, worded: Worded) -> "Axis":
        low = math.floor(math.log10(least))
        high = max(math.ceil(math.log10(most)), low + 1)
        powers = range(low, high + 1, 1 + (high - low) // 7)
        return cls(10.0**low, 10.0**high, [(10.0**power, worded(10.0**power)) for power in powers], True)

    @classmethod
    def of_time(cls, end_s: float) -> "Axis":
        scale, unit = (3600, "h") if end_s > 6 * 3600 else (60, "min") if end_s > 600 else (1, "s")
        step = round_step(end_s / scale / 12)
        count = int(end_s / scale / step)
        return cls(0, end_s, [(n * step * scale, f"{n * step:g} {unit}") for n in range(count + 1)])

    @property
    def near_top(self) -> float:
        if self.logarithmic:
            return float(self.least * (self.most / self.least) ** 0.96)
        return self.least + (self.most - self.least) * 0.96

    def share(self, values: ArrayLike) -> Floats:
        """How far along each value lies. One that is off the scale stays at its edge, and a NaN stays a NaN."""
        held = np.asarray(values, float).clip(self.least, self.most)
        if self.logarithmic:
            return np.asarray(np.log(held / self.least) / math.log(self.most / self.least))
        return np.asarray((held - self.least) / (self.most - self.least))


@dataclass(frozen=True, slots=True)
class Mark:
    shape: str  # area, line, dashes or dots
    colour: str  # a class in the page's style sheet
    label: str  # for the legend; may be empty
    path: str


@dataclass(frozen=True, slots=True)
class Band:
    colour: str
    label: str
    x: float
    width: float


def path_through(xs: Floats, ys: Floats) -> str:
    """A NaN lifts the pen. A lone point becomes a stroke of no length, which a round cap shows as a dot."""
    parts, drawing = [], False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if not math.isnan(y):
            parts.append(f"L{x:.1f} {y:.1f}" if drawing else f"M{x:.1f} {y:.1f}h0")
        drawing = not math.isnan(y)
    return "".join(parts)


@dataclass(slots=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    width: int = 920
    height: int = 200
    marks: list[Mark] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)

    @property
    def frame(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the plotting area."""
        return LEFT, TOP, self.width - RIGHT, self.height - BOTTOM

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        return [(round(float(self._across(value)), 1), label) for value, label in self.x.ticks]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        return [(round(float(self._down(value)), 1), label) for value, label in self.y.ticks]

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str, label: str = "", shape: str = "line") -> None:
        self._add(shape, colour, label, path_through(self._across(xs), self._down(ys)))

    def dots(self, xs: ArrayLike, ys: ArrayLike, colour: str, label: str = "", shape: str = "dots") -> None:
        points = zip(self._across(xs).tolist(), self._down(ys).tolist(), strict=True)
        self._add(shape, colour, label, "".join(f"M{x:.1f} {y:.1f}h0" for x, y in points if not math.isnan(y)))

    def area(self, xs: Floats, lows: Floats, highs: Floats, colour: str, label: str = "") -> None:
        if (highs > lows).any():
            outline = path_through(self._across(np.r_[xs, xs[::-1]]), self._down(np.r_[highs, lows[::-1]]))
            self._add("area", colour, label, outline + "Z")

    def band(self, least: float, most: float, colour: str, label: str) -> None:
        left, right = self._across([least, most]).tolist()
        if right > left:
            self.bands.append(Band(colour, label, round(left, 1), max(round(right - left, 1), 1)))

    def _add(self, shape: str, colour: str, label: str, path: str) -> None:
        if path:
            self.marks.append(Mark(shape, colour, label, path))

    def _across(self, values: ArrayLike) -> Floats:
        left, _, right, _ = self.frame
        return np.asarray(left + (right - left) * self.x.share(values))

    def _down(self, values: ArrayLike) -> Floats:
        _, top, _, bottom = self.frame
        return np.asarray(bottom - (bottom - top) * self.y.share(values))

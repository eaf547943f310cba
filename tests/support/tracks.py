"""Tracks and what a receiver makes of them, worked out with matrices and sums, unlike the gateway's closed forms."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tests.support import pdus
from tests.support.pdus import State

Datagrams = Iterator[tuple[int, bytes]]

DELAY_S = 0.05  # of the line in `two_sites`


def every(interval_s: float, until_s: float, build: Callable[[float], Any], from_s: float = 0) -> Datagrams:
    """What `build` makes of each time: one datagram, or several."""
    for step in range(math.ceil(round((until_s - from_s) / interval_s, 6))):
        time_s = from_s + step * interval_s
        made = build(time_s)
        for payload in [made] if isinstance(made, bytes) else made:
            yield round(time_s * 1e9), payload


def turned(spin: Sequence[float], seconds: float) -> np.ndarray:
    x, y, z = spin
    skew, angle = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) * seconds, math.hypot(*spin) * seconds
    return np.eye(3) + np.sinc(angle / math.pi) * skew + np.sinc(angle / 2 / math.pi) ** 2 / 2 * skew @ skew


def axes_of(euler: Sequence[float]) -> np.ndarray:
    """The matrix that turns body axes into world axes."""
    return turned((0, 0, 1), euler[0]) @ turned((0, 1, 0), euler[1]) @ turned((1, 0, 0), euler[2])


def euler_of(axes: np.ndarray) -> tuple[float, float, float]:
    return math.atan2(axes[1, 0], axes[0, 0]), -math.asin(axes[2, 0]), math.atan2(axes[2, 1], axes[2, 2])


def level_axes(latitude: float, longitude: float) -> np.ndarray:
    """North, east and down, as columns."""
    down = -np.array([math.cos(longitude), math.sin(longitude), math.tan(latitude)]) * math.cos(latitude)
    east = np.array([-math.sin(longitude), math.cos(longitude), 0])
    return np.column_stack([np.cross(east, down), east, down])


def degrees_between(a: np.ndarray, b: np.ndarray) -> float:
    return math.degrees(2 * math.asin(min(1.0, np.linalg.norm(a - b) / math.sqrt(8))))


def drawn(state: State, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Where a receiver draws an entity some time after its state, and its axes."""
    location, axes, algorithm = np.array(state.location), axes_of(state.euler), state.algorithm
    if algorithm < 2 or state.appearance & pdus.FROZEN:
        return location, axes
    velocity, acceleration = np.array(state.velocity), np.array(state.acceleration) * (algorithm in (4, 5, 8, 9))
    if algorithm < 6:
        location += velocity * seconds + acceleration * seconds**2 / 2
    else:
        for node, weight in zip(*np.polynomial.legendre.leggauss(12), strict=True):
            time_s = (node + 1) * seconds / 2
            location += axes @ turned(state.spin, time_s) @ (velocity + acceleration * time_s) * weight * seconds / 2
    return location, axes @ turned(state.spin, seconds) if algorithm in (3, 4, 7, 8) else axes


def errors(report: State, shown: State, seconds: float | None = None) -> tuple[float, float]:
    """Metres and degrees from a report's track, at the time that the stamps say unless another is given."""
    location, axes = drawn(report, pdus.seconds_between(report.stamp, shown.stamp) if seconds is None else seconds)
    return math.dist(location, shown.location), degrees_between(axes, axes_of(shown.euler))


def longest_silence_s(states: Iterable[State], until_s: float) -> float:
    return max(later - earlier for earlier, later in pairwise([*(state.time_s for state in states), until_s]))


def stamps_rise(states: Iterable[State]) -> bool:
    return all(pdus.seconds_between(earlier.stamp, later.stamp) > 0 for earlier, later in pairwise(states))


def endings(states: Iterable[State]) -> list[State]:
    return [state for state in states if state.is_deactivated]

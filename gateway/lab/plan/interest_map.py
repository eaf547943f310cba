"""Maps of who is sent in what detail: everything, and closer in if what is shown is a speck on that."""

from dataclasses import dataclass

import numpy as np

from gateway.lab.compare.tallies import Floats
from gateway.lab.compare.tracks import NEAR_SURFACE_M
from gateway.lab.plan import words
from gateway.lab.plan.charts import round_step
from gateway.lab.plan.survey import Scene
from gateway.lab.plan.track_map import LEAST_HEIGHT, MARGIN, MOST_HEIGHT, WIDTH, place_name, projected

LEAST_EXTENT_M = 2000.0
CLOSE_UP_MARGIN = 1.4  # so that some of what is beyond shows too
LEAST_ZOOM = 2
_BOTTOM_TO_TOP = "dropped", "aggregated", "denied", "far", "near", "viewers"
_SHOWN = "far", "near", "viewers"


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    label: str
    path: str  # of dots


@dataclass(frozen=True, slots=True)
class InterestMap:
    title: str
    width: int
    height: int
    grid: float
    layers: list[Layer]


def draw(scene: Scene | None) -> list[InterestMap]:
    placed = {name: _on_earth(scene.locations[name]) for name in _BOTTOM_TO_TOP} if scene and scene.locations else {}
    if scene is None or not (placed := {name: each for name, each in placed.items() if len(each)}):
        return []
    foremost = list(placed.values())[-1]
    middle = foremost[np.argmin(np.linalg.norm(foremost - np.median(foremost, axis=0), axis=1))]
    points_m = {name: projected(each, middle) for name, each in placed.items()}
    frames = {f"Near {place_name(middle)}": _frame(list(points_m.values()), 1)}
    if shown := [points_m[name] for name in _SHOWN if name in points_m]:
        close = _frame(shown, CLOSE_UP_MARGIN)
        if close[1].max() * LEAST_ZOOM < next(iter(frames.values()))[1].max():
            frames["Closer in"] = close
    return [_map(title, scene, points_m, *frame) for title, frame in frames.items()]


def _on_earth(locations: Floats) -> Floats:
    radii_m = np.linalg.norm(locations, axis=1)
    return np.asarray(locations[(radii_m > NEAR_SURFACE_M[0]) & (radii_m < NEAR_SURFACE_M[1])])


def _frame(groups_m: list[Floats], margin: float) -> tuple[Floats, Floats]:
    """The centre and the extent."""
    points_m = np.concatenate(groups_m)
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    return (low_m + high_m) / 2, np.maximum(high_m - low_m, LEAST_EXTENT_M) * margin


def _map(title: str, scene: Scene, points_m: dict[str, Floats], centre_m: Floats, extent_m: Floats) -> InterestMap:
    scale = float(min((WIDTH - 2 * MARGIN) / extent_m[0], (MOST_HEIGHT - 2 * MARGIN) / extent_m[1]))
    height, grid_m = max(round(extent_m[1] * scale) + 2 * MARGIN, LEAST_HEIGHT), round_step(60 / scale)
    layers = []
    for name, each_m in points_m.items():
        dots = np.unique(((each_m - centre_m) * [scale, -scale] + [WIDTH / 2, height / 2]).round(), axis=0)
        dots = dots[((dots >= 0) & (dots <= [WIDTH, height])).all(axis=1)]
        label = f"{scene.counts[name]:,} {name}" if name in scene.counts else name
        layers.append(Layer(name, label, "".join(f"M{x:.0f} {y:.0f}h0" for x, y in dots.tolist())))
    title += f". North is up, and a square is {words.distance(grid_m)}"
    return InterestMap(title, WIDTH, height, round(grid_m * scale, 2), layers)

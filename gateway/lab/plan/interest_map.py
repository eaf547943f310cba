"""Maps of who is sent in what detail: everything, and closer in if what is shown is a speck on that."""

from dataclasses import dataclass

import numpy as np

from gateway.lab.compare.tallies import Floats
from gateway.lab.compare.tracks import is_on_earth
from gateway.lab.plan.sheet import Sheet, middle_of, place_name, projected
from gateway.lab.plan.survey import Scene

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
    sheet: Sheet
    layers: list[Layer]


def draw(scene: Scene | None) -> list[InterestMap]:
    if scene is None or not scene.locations:
        return []
    on_earth = {name: scene.locations[name][is_on_earth(scene.locations[name])] for name in _BOTTOM_TO_TOP}
    if not (placed := {name: each for name, each in on_earth.items() if len(each)}):
        return []
    middle = middle_of(list(placed.values())[-1])
    points_m = {name: projected(each, middle) for name, each in placed.items()}
    whole = Sheet.around(list(points_m.values()), LEAST_EXTENT_M)
    sheets = {place_name(middle): whole}
    if shown := [points_m[name] for name in _SHOWN if name in points_m]:
        close = Sheet.around(shown, LEAST_EXTENT_M, CLOSE_UP_MARGIN)
        if close.extent_m.max() * LEAST_ZOOM < whole.extent_m.max():
            sheets["Closer in"] = close
    return [
        InterestMap(title, sheet, [_layer(name, scene, sheet, each_m) for name, each_m in points_m.items()])
        for title, sheet in sheets.items()
    ]


def _layer(name: str, scene: Scene, sheet: Sheet, points_m: Floats) -> Layer:
    dots = np.unique(sheet.place(points_m).round(), axis=0)
    dots = dots[((dots >= 0) & (dots <= [sheet.width, sheet.height])).all(axis=1)]
    label = f"{scene.counts[name]:,} {name}" if name in scene.counts else name
    return Layer(name, label, "".join(f"M{x:.0f} {y:.0f}h0" for x, y in dots.tolist()))

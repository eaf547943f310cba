"""The page's maps: of the tracks, and of who is sent in what detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway.lab.compare.tallies import Floats
from gateway.lab.compare.tracks import Track, is_on_earth
from gateway.lab.plan import words
from gateway.lab.plan.charts import path_through, round_step
from gateway.lab.plan.survey import Scene
from gateway.world.geodesy import EQUATOR_M, to_geodetic

WIDTH, MOST_HEIGHT, LEAST_HEIGHT, MARGIN = 920, 620, 320, 40
LEAST_SQUARE = 60

LEAST_INTEREST_EXTENT_M = 2000.0
CLOSE_UP_MARGIN = 1.4  # so that some of what is beyond shows too
LEAST_ZOOM = 2
_BOTTOM_TO_TOP = "dropped", "aggregated", "denied", "far", "near", "viewers"
_SHOWN = "far", "near", "viewers"

LEAST_TRACKS_EXTENT_M = 20.0
MOST_NAMED = 12
FORCES = {1: "friendly", 2: "opposing", 0: "neutral"}  # force ids from 1 up repeat in threes


@dataclass(frozen=True, slots=True)
class MapProjection:
    """A piece of the Earth on the page. It is azimuthal and equidistant about its middle, so it serves at the poles.

    Metres are east and north of the middle. Other lengths are those of the page.
    """

    centre_m: Floats
    extent_m: Floats
    width = WIDTH

    @classmethod
    def around(cls, groups_m: Sequence[Floats], least_extent_m: float, spread: float = 1) -> "MapProjection":
        points_m = np.concatenate(groups_m)
        low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
        return cls((low_m + high_m) / 2, np.maximum(high_m - low_m, least_extent_m) * spread)

    @property
    def scale(self) -> float:
        return float(min((WIDTH - 2 * MARGIN) / self.extent_m[0], (MOST_HEIGHT - 2 * MARGIN) / self.extent_m[1]))

    @property
    def height(self) -> int:
        return max(round(float(self.extent_m[1]) * self.scale) + 2 * MARGIN, LEAST_HEIGHT)

    @property
    def square(self) -> float:
        """The side of one in the grid."""
        return round(self._square_m * self.scale, 2)

    @property
    def legend(self) -> str:
        return f"North is up, and a square is {words.distance(self._square_m)}"

    @property
    def _square_m(self) -> float:
        return round_step(LEAST_SQUARE / self.scale)

    def place(self, points_m: Floats) -> Floats:
        return np.asarray((points_m - self.centre_m) * [self.scale, -self.scale] + [WIDTH / 2, self.height / 2])


def middle_of(locations: Floats) -> Floats:
    """The one that is nearest to their median."""
    return np.asarray(locations[np.argmin(np.linalg.norm(locations - np.median(locations, axis=0), axis=1))])


def projected(locations: Floats, middle: Floats) -> Floats:
    """Metres east and north."""
    up = middle / np.linalg.norm(middle)
    longitude = math.atan2(up[1], up[0])
    east = np.array([-math.sin(longitude), math.cos(longitude), 0])
    level = locations @ np.c_[east, np.cross(up, east)]
    across = np.maximum(np.linalg.norm(level, axis=1), 1e-9)
    return np.asarray(level * (EQUATOR_M * np.arctan2(across, locations @ up) / across)[:, None])


def place_name(location: Floats) -> str:
    x, y, z = location.tolist()
    latitude, longitude = map(math.degrees, to_geodetic((x, y, z))[:2])
    return f"Near {abs(latitude):.2f}\u00b0{'NS'[latitude < 0]} {abs(longitude):.2f}\u00b0{'EW'[longitude < 0]}"


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    label: str
    path: str  # of dots


@dataclass(frozen=True, slots=True)
class InterestMap:
    title: str
    projection: MapProjection
    layers: list[Layer]


def draw_interest(scene: Scene | None) -> list[InterestMap]:
    """Maps of who is sent in what detail: everything, and closer in if what is shown is a speck on that."""
    if scene is None or not scene.locations:
        return []
    on_earth = {name: scene.locations[name][is_on_earth(scene.locations[name])] for name in _BOTTOM_TO_TOP}
    if not (placed := {name: each for name, each in on_earth.items() if len(each)}):
        return []
    middle = middle_of(list(placed.values())[-1])
    points_m = {name: projected(each, middle) for name, each in placed.items()}
    whole = MapProjection.around(list(points_m.values()), LEAST_INTEREST_EXTENT_M)
    sheets = {place_name(middle): whole}
    if shown := [points_m[name] for name in _SHOWN if name in points_m]:
        close = MapProjection.around(shown, LEAST_INTEREST_EXTENT_M, CLOSE_UP_MARGIN)
        if close.extent_m.max() * LEAST_ZOOM < whole.extent_m.max():
            sheets["Closer in"] = close
    return [
        InterestMap(title, projection, [_layer(name, scene, projection, each_m) for name, each_m in points_m.items()])
        for title, projection in sheets.items()
    ]


def _layer(name: str, scene: Scene, projection: MapProjection, points_m: Floats) -> Layer:
    dots = np.unique(projection.place(points_m).round(), axis=0)
    dots = dots[((dots >= 0) & (dots <= [projection.width, projection.height])).all(axis=1)]
    label = f"{scene.counts[name]:,} {name}" if name in scene.counts else name
    return Layer(name, label, "".join(f"M{x:.0f} {y:.0f}h0" for x, y in dots.tolist()))


@dataclass(frozen=True, slots=True)
class Trace:
    label: str
    force: str
    path: str
    x: float  # where it was last
    y: float
    crossed: bool


@dataclass(frozen=True, slots=True)
class TrackMap:
    title: str
    projection: MapProjection
    traces: list[Trace]

    @property
    def named(self) -> bool:
        return len(self.traces) <= MOST_NAMED

    @property
    def forces(self) -> list[str]:
        return sorted({trace.force for trace in self.traces})


def draw_tracks(tracks: Sequence[Track]) -> TrackMap | None:
    if not tracks:
        return None
    middle = middle_of(np.array([track.locations[-1] for track in tracks]))
    paths_m = [projected(track.locations, middle) for track in tracks]
    projection = MapProjection.around(paths_m, LEAST_TRACKS_EXTENT_M)
    traces = [_trace(track, projection.place(path_m)) for track, path_m in zip(tracks, paths_m, strict=True)]
    return TrackMap(place_name(middle), projection, traces)


def _trace(track: Track, path: Floats) -> Trace:
    path = path.round(1)
    path = path[np.r_[True, np.diff(path, axis=0).any(axis=1)]]
    force = FORCES[track.force % 3] if track.force else "other"
    outline = path_through(path[:, 0], path[:, 1]) if len(path) > 1 else ""
    return Trace(track.label, force, outline, float(path[-1, 0]), float(path[-1, 1]), track.crossed)

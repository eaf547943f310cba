"""A map of the tracks. It is azimuthal and equidistant about their middle, so it serves at the poles too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway.lab.compare.tallies import Floats
from gateway.lab.compare.tracks import Track
from gateway.lab.plan import words
from gateway.lab.plan.charts import path_through, round_step
from gateway.world.geodesy import EQUATOR_M, to_geodetic

WIDTH, MOST_HEIGHT, LEAST_HEIGHT, MARGIN = 920, 620, 320, 40
LEAST_EXTENT_M = 20.0
MOST_NAMED = 12
FORCES = {1: "friendly", 2: "opposing", 0: "neutral"}  # force ids from 1 up repeat in threes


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
    width: int
    height: int
    traces: list[Trace]
    grid: float  # the side of a square on the page
    grid_label: str
    middle: str

    @property
    def named(self) -> bool:
        return len(self.traces) <= MOST_NAMED

    @property
    def forces(self) -> list[str]:
        return sorted({trace.force for trace in self.traces})


def draw(tracks: Sequence[Track]) -> TrackMap | None:
    if not tracks:
        return None
    ends = np.array([track.locations[-1] for track in tracks])
    middle = ends[np.argmin(np.linalg.norm(ends - np.median(ends, axis=0), axis=1))]
    paths_m = [projected(track.locations, middle) for track in tracks]
    points_m = np.concatenate(paths_m)
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    extent_m = np.maximum(high_m - low_m, LEAST_EXTENT_M)
    scale = float(min((WIDTH - 2 * MARGIN) / extent_m[0], (MOST_HEIGHT - 2 * MARGIN) / extent_m[1]))
    height = max(round(extent_m[1] * scale) + 2 * MARGIN, LEAST_HEIGHT)
    paths = [(path_m - (low_m + high_m) / 2) * [scale, -scale] + [WIDTH / 2, height / 2] for path_m in paths_m]
    grid_m = round_step(60 / scale)
    traces = [_trace(track, path) for track, path in zip(tracks, paths, strict=True)]
    return TrackMap(WIDTH, height, traces, round(grid_m * scale, 2), words.distance(grid_m), place_name(middle))


def projected(locations: Floats, middle: Floats) -> Floats:
    """Metres east and north."""
    up = middle / np.linalg.norm(middle)
    longitude = math.atan2(up[1], up[0])
    east = np.array([-math.sin(longitude), math.cos(longitude), 0])
    level = locations @ np.c_[east, np.cross(up, east)]
    across = np.maximum(np.linalg.norm(level, axis=1), 1e-9)
    return np.asarray(level * (EQUATOR_M * np.arctan2(across, locations @ up) / across)[:, None])


def _trace(track: Track, path: Floats) -> Trace:
    path = path.round(1)
    path = path[np.r_[True, np.diff(path, axis=0).any(axis=1)]]
    force = FORCES[track.force % 3] if track.force else "other"
    outline = path_through(path[:, 0], path[:, 1]) if len(path) > 1 else ""
    return Trace(track.label, force, outline, float(path[-1, 0]), float(path[-1, 1]), track.crossed)


def place_name(location: Floats) -> str:
    x, y, z = location.tolist()
    latitude, longitude = map(math.degrees, to_geodetic((x, y, z))[:2])
    return f"{abs(latitude):.2f}\u00b0{'NS'[latitude < 0]} {abs(longitude):.2f}\u00b0{'EW'[longitude < 0]}"

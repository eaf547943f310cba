"""A map of the tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway.lab.compare.tallies import Floats
from gateway.lab.compare.tracks import Track
from gateway.lab.plan.charts import path_through
from gateway.lab.plan.sheet import Sheet, middle_of, place_name, projected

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
    title: str
    sheet: Sheet
    traces: list[Trace]

    @property
    def named(self) -> bool:
        return len(self.traces) <= MOST_NAMED

    @property
    def forces(self) -> list[str]:
        return sorted({trace.force for trace in self.traces})


def draw(tracks: Sequence[Track]) -> TrackMap | None:
    if not tracks:
        return None
    middle = middle_of(np.array([track.locations[-1] for track in tracks]))
    paths_m = [projected(track.locations, middle) for track in tracks]
    sheet = Sheet.around(paths_m, LEAST_EXTENT_M)
    traces = [_trace(track, sheet.place(path_m)) for track, path_m in zip(tracks, paths_m, strict=True)]
    return TrackMap(place_name(middle), sheet, traces)


def _trace(track: Track, path: Floats) -> Trace:
    path = path.round(1)
    path = path[np.r_[True, np.diff(path, axis=0).any(axis=1)]]
    force = FORCES[track.force % 3] if track.force else "other"
    outline = path_through(path[:, 0], path[:, 1]) if len(path) > 1 else ""
    return Trace(track.label, force, outline, float(path[-1, 0]), float(path[-1, 1]), track.crossed)

"""Where some of the entities went, for a map. The longer the run, the fewer points a second are kept."""

from dataclasses import dataclass

import numpy as np

from gateway.base.clock import MILLISECOND
from gateway.base.journal import printable
from gateway.base.selector import id_text
from gateway.lab.compare.picture import scrambled
from gateway.lab.compare.receiver import JudgedReceiver, as_states
from gateway.lab.compare.reports import Keys
from gateway.lab.compare.tallies import Floats, Mask, Times

MAX_TRACKS = 600
MAX_POINTS = 20_000
MAX_POINTS_EACH = 1_000
NEAR_SURFACE_M = 6.2e6, 7.4e6  # from the Earth's centre


@dataclass(frozen=True, slots=True)
class Track:
    label: str  # the marking and the id
    force: int
    locations: Floats  # geocentric, in order of time
    crossed: bool  # whether the far LAN ever heard of it


def is_on_earth(locations: Floats) -> Mask:
    with np.errstate(all="ignore"):
        radii_m = np.linalg.norm(locations, axis=1)
    return np.asarray((radii_m > NEAR_SURFACE_M[0]) & (radii_m < NEAR_SURFACE_M[1]))


class Tracks:
    def __init__(self) -> None:
        self._labels: dict[int, tuple[str, int]] = {}
        self._crossed: set[int] = set()
        self._keys: Keys = np.zeros(0, np.int64)
        self._times_ns: Times = np.zeros(0, np.int64)
        self._locations: Floats = np.zeros((0, 3))
        self._interval_ns = 50 * MILLISECOND

    def follow(self, near: JudgedReceiver, far: JudgedReceiver) -> None:
        locations = as_states(near.rows)["location"].astype(float)
        placed = is_on_earth(locations)
        kept = np.union1d(self._keys, near.keys[placed])
        kept = kept[np.argsort(scrambled(kept))[:MAX_TRACKS]]
        self._label(kept, near)
        self._crossed = (self._crossed | set(np.intersect1d(kept, far.keys).tolist())) & self._labels.keys()
        keys = np.concatenate([self._keys, near.keys[placed]])
        times_ns = np.concatenate([self._times_ns, near.times_ns[placed]])
        chosen = np.flatnonzero(np.isin(keys, kept))
        chosen = self._thinned(chosen[np.lexsort((times_ns[chosen], keys[chosen]))], keys, times_ns, len(kept))
        self._keys, self._times_ns = keys[chosen], times_ns[chosen]
        self._locations = np.concatenate([self._locations, locations[placed]])[chosen]

    def result(self) -> list[Track]:
        keys, starts = np.unique(self._keys, return_index=True)
        paths = np.split(self._locations, starts)[1:]
        return [
            Track(*self._labels[key], path, key in self._crossed)
            for key, path in zip(keys.tolist(), paths, strict=True)
        ]

    def _label(self, kept: Keys, near: JudgedReceiver) -> None:
        states = as_states(near.rows)
        for key in set(kept.tolist()) - self._labels.keys():
            state = states[np.searchsorted(near.keys, key)]
            marking = printable(state["marking"].tobytes().partition(b"\0")[0].decode("latin-1")).strip()
            name = id_text(key)
            self._labels[key] = f"{marking} ({name})" if marking else name, int(state["force"])
        self._labels = {key: self._labels[key] for key in kept.tolist()}

    def _thinned(self, order: Times, keys: Keys, times_ns: Times, tracks: int) -> Times:
        """Of each entity's points, the first in each interval, and the latest."""
        while True:
            same_entity = keys[order[1:]] == keys[order[:-1]]
            wanted = np.ones(len(order), bool)
            wanted[1:] = ~same_entity | (np.diff(times_ns[order] // self._interval_ns) != 0)
            wanted[:-1] |= ~same_entity
            wanted[-1:] = True
            order = order[wanted]
            if len(order) <= min(MAX_POINTS, MAX_POINTS_EACH * tracks):
                return np.asarray(order)
            self._interval_ns *= 2

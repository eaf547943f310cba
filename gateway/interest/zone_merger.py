"""Keeps few the zones that a hub passes on. Each spoke would otherwise be told of every viewer in the exercise."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from gateway.interest.local_interest import LARGEST_CELL_M, SMALLEST_CELL_M
from gateway.interest.subscription import StatedInterest
from gateway.interest.zones import ZONE

MAX_PASSED_ZONES = 1024  # to one peer. About as many as 30 sites have, with 100 vehicles each
REFINE_BELOW = 0.6  # of that limit, since a change of cell replaces every zone
UNMERGED_M = SMALLEST_CELL_M // 2  # in place of a cell's size


def merged(zones: frozenset[bytes], cell_m: int) -> frozenset[bytes]:
    """A zone for each cell of a grid, which covers all that those in it do. Bystanders stay apart from viewers."""
    if cell_m == UNMERGED_M or not zones:
        return zones
    fields = np.frombuffer(b"".join(zones), np.dtype([("centre", ">i4", 3), ("limits", ">u4", 4)]))
    centres, limits = (
        fields["centre"].astype(np.int64) // cell_m * cell_m + cell_m // 2,
        fields["limits"].astype(np.int64),
    )
    has_viewers = limits[:, 1] > 0
    limits[:, :3] += math.ceil(cell_m * math.sqrt(3) / 2)
    limits[:, 1] *= has_viewers
    order = np.lexsort((*centres.T, has_viewers))
    cells = np.column_stack((centres, has_viewers))[order]
    firsts = np.flatnonzero(np.append(True, (cells[1:] != cells[:-1]).any(axis=1)))
    widest = np.maximum.reduceat(limits[order], firsts).clip(max=2**32 - 1)
    return frozenset(ZONE.pack(*zone) for zone in np.column_stack((cells[firsts, :3], widest)).tolist())


class ZoneMerger:
    """Chooses for each peer the finest grid on which the others' zones are few enough."""

    def __init__(self) -> None:
        self._cells_m: dict[str, int] = {}
        self._merged = cache(merged)

    def fit(self, peer: str, statements: list[StatedInterest]) -> list[StatedInterest]:
        cell_m = self._cells_m.get(peer, UNMERGED_M)
        while cell_m > UNMERGED_M and self._count(statements, cell_m // 2) < REFINE_BELOW * MAX_PASSED_ZONES:
            cell_m //= 2
        while cell_m < LARGEST_CELL_M and self._count(statements, cell_m) > MAX_PASSED_ZONES:
            cell_m *= 2
        self._cells_m[peer] = cell_m
        return [replace(each, zones=self._merged(each.zones, cell_m)) for each in statements]

    def forget(self) -> None:
        """Call once every peer has been served. Until then, each set of zones is merged only once."""
        self._merged.cache_clear()

    def _count(self, statements: list[StatedInterest], cell_m: int) -> int:
        return len(frozenset().union(*(self._merged(each.zones, cell_m) for each in statements)))

"""A piece of the Earth on the page. It is azimuthal and equidistant about its middle, so it serves at the poles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway.lab.compare.tallies import Floats
from gateway.lab.plan import words
from gateway.lab.plan.charts import round_step
from gateway.world.geodesy import EQUATOR_M, to_geodetic

WIDTH, MOST_HEIGHT, LEAST_HEIGHT, MARGIN = 920, 620, 320, 40
LEAST_SQUARE = 60


@dataclass(frozen=True, slots=True)
class Sheet:
    """Metres are east and north of the middle. Other lengths are those of the page."""

    centre_m: Floats
    extent_m: Floats
    width = WIDTH

    @classmethod
    def around(cls, groups_m: Sequence[Floats], least_extent_m: float, spread: float = 1) -> "Sheet":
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

"""Rolling ground on WGS 84.

The battle is worked out in one Cartesian frame, north, east and down from its origin, and is turned into geocentric
axes only for reporting. The Earth's curve is therefore part of the ground's shape.
"""

import math

import numpy as np

from gateway.lab.traffic.rotations import Floats, attitudes_of
from gateway.world.geodesy import ECCENTRICITY_SQUARED, EQUATOR_M, to_geocentric

MEAN_HEIGHT_M = 200.0

# Hills, folds and ruts. Their slopes are what rocks a hull past the 3 degree threshold.
_WAVELENGTHS_M = np.array([2300, 1100, 410, 170, 67, 31, 17])
_SLOPES = np.array([0.04, 0.04, 0.04, 0.03, 0.025, 0.018, 0.012])
_HILLS = 2  # the waves that an aircraft follows


class Ground:
    def __init__(self, origin: tuple[float, float]) -> None:
        latitude, longitude = map(math.radians, origin)
        self._centre = np.array(to_geocentric(latitude, longitude, MEAN_HEIGHT_M))
        self.axes: Floats = attitudes_of(*np.array([[longitude], [-latitude - math.pi / 2], [0.0]]))[0]
        squeeze = 1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        self._curvature = np.array([squeeze**1.5 / (1 - ECCENTRICITY_SQUARED), squeeze**0.5]) / EQUATOR_M
        bearings = 2.4 * np.arange(len(_SLOPES))  # no two ridges are parallel
        self._waves = 2 * math.pi / _WAVELENGTHS_M * np.array([np.cos(bearings), np.sin(bearings)])
        self._phases = np.arange(len(_SLOPES)) ** 2
        self._amplitudes_m = _SLOPES * _WAVELENGTHS_M / (2 * math.pi)

    def surface(self, places: Floats) -> tuple[Floats, Floats]:
        """How far down the ground is at each place, and how that changes to the north and to the east."""
        angles = places @ self._waves + self._phases
        down_m = np.sin(angles) @ self._amplitudes_m + places**2 @ self._curvature / 2
        return down_m, np.cos(angles) @ (self._amplitudes_m * self._waves).T + places * self._curvature

    def hills(self, places: Floats) -> Floats:
        angles = places @ self._waves[:, :_HILLS] + self._phases[:_HILLS]
        down_m: Floats = np.sin(angles) @ self._amplitudes_m[:_HILLS] + places**2 @ self._curvature / 2
        return down_m

    def locations(self, positions: Floats) -> Floats:
        return np.asarray(self._centre + self.directions(positions))

    def directions(self, vectors: Floats) -> Floats:
        return np.asarray(vectors @ self.axes.T)

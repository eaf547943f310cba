"""Where SIMNET's flat world lies on WGS 84. Its axes are east, north and up (report 2.4)."""

import math
import struct
import zlib
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gateway.base.errors import UserError
from gateway.wire.spans import Array
from gateway.world import geodesy

REACH_M = 1_000_000.0  # no flat world means anything further than this from its origin


class Projection(StrEnum):
    UTM = "utm"
    TANGENT = "tangent"


@dataclass(frozen=True, slots=True)
class Placement:
    """The geodetic position of SIMNET's 0,0,0."""

    latitude_deg: float
    longitude_deg: float
    height_m: float = 0.0
    projection: Projection = Projection.UTM
    extent_m: tuple[float, float, float, float] = (-REACH_M, -REACH_M, REACH_M, REACH_M)  # west, south, east, north


def _level_axes(latitude: Array, longitude: Array, convergence: Array) -> Array:
    """The grid's axes in geocentric ones, where grid north lies `convergence` clockwise of true north."""
    sin, cos = np.sin(latitude), np.cos(latitude)
    east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros_like(sin)], -1)
    north = np.stack([-sin * np.cos(longitude), -sin * np.sin(longitude), cos], -1)
    up = np.stack([cos * np.cos(longitude), cos * np.sin(longitude), sin], -1)
    across, along = np.sin(convergence)[:, None], np.cos(convergence)[:, None]
    return np.stack([along * east - across * north, across * east + along * north, up], -1)


class _TangentPlane:
    def __init__(self, latitude: float, longitude: float, height_m: float) -> None:
        self._origin = np.array(geodesy.to_geocentric(latitude, longitude, height_m))
        self._axes = _level_axes(np.array([latitude]), np.array([longitude]), np.zeros(1))

    def to_world(self, points: Array) -> tuple[Array, Array]:
        return self._origin + points @ self._axes[0].T, self._axes.repeat(len(points), axis=0)

    def to_flat(self, locations: Array) -> tuple[Array, Array]:
        return (locations - self._origin) @ self._axes[0], self._axes.repeat(len(locations), axis=0)


class _UtmGrid:
    """The origin's zone serves the whole terrain, even where that crosses into the next or over the equator."""

    def __init__(self, latitude: float, longitude: float, height_m: float) -> None:
        from pyproj import Transformer  # a tenth of a second, which a gateway without SIMNET is spared

        zone = int((math.degrees(longitude) + 180 + 1e-9) // 6) % 60 + 1
        self._meridian = math.radians(6 * zone - 183)
        self._grid = Transformer.from_pipeline(f"+proj=utm +zone={zone} +ellps=WGS84")
        self._geocentric = Transformer.from_pipeline("+proj=cart +ellps=WGS84")
        self._origin = np.array([*self._grid.transform(longitude, latitude, radians=True), height_m])

    def to_world(self, points: Array) -> tuple[Array, Array]:
        easting, northing, height = _columns(points + self._origin)
        longitude, latitude = self._grid.transform(easting, northing, radians=True, direction="INVERSE")
        locations = _rows(self._geocentric.transform(longitude, latitude, height, radians=True))
        return locations, self._axes(np.atleast_1d(latitude), np.atleast_1d(longitude))

    def to_flat(self, locations: Array) -> tuple[Array, Array]:
        x, y, z = _columns(locations)
        longitude, latitude, height = self._geocentric.transform(x, y, z, radians=True, direction="INVERSE")
        points = _rows((*self._grid.transform(longitude, latitude, radians=True), height)) - self._origin
        return points, self._axes(np.atleast_1d(latitude), np.atleast_1d(longitude))

    def _axes(self, latitude: Array, longitude: Array) -> Array:
        apart = (longitude - self._meridian + math.pi) % math.tau - math.pi
        spherical = np.arctan2(np.sin(apart) * np.sin(latitude), np.cos(apart))
        correction = geodesy.ECCENTRICITY_SQUARED * apart**3 * np.sin(latitude) * np.cos(latitude) ** 4
        return _level_axes(latitude, longitude, spherical + correction)


def _columns(points: Array) -> list[Array]:
    """One point becomes plain numbers, or pyproj would try that with its arrays and make numpy warn."""
    return list(points[0]) if len(points) == 1 else list(points.T)


def _rows(columns: tuple[Array, ...]) -> Array:
    return np.array(columns, float).reshape(3, -1).T


class Terrain:
    """Each conversion takes rows of x, y and z. It also gives, for each, the flat world's axes in geocentric ones."""

    def __init__(self, placement: Placement) -> None:
        _check(placement)
        kind = _UtmGrid if placement.projection is Projection.UTM else _TangentPlane
        self._map = kind(
            math.radians(placement.latitude_deg), math.radians(placement.longitude_deg), placement.height_m
        )
        origin = placement.latitude_deg, placement.longitude_deg, placement.height_m
        # The same for terrains whose coordinates mean the same. Adding zero turns -0.0 into 0.0.
        self.fingerprint = zlib.crc32(
            struct.pack(">3d", *(each + 0.0 for each in origin)) + placement.projection.encode()
        )
        west, south, east, north = placement.extent_m
        self._least = np.maximum([west, south, -REACH_M], -REACH_M)
        self._most = np.minimum([east, north, REACH_M], REACH_M)

    def to_world(self, points: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            return self._map.to_world(points)

    def to_flat(self, locations: Array) -> tuple[Array, Array]:
        """A location that the grid does not reach gives a point that `contains` refuses."""
        with np.errstate(all="ignore"):
            return self._map.to_flat(locations)

    def contains(self, points: Array) -> Array:
        inside: Array = np.all((points >= self._least) & (points <= self._most), axis=-1)
        return inside


def _check(placement: Placement) -> None:
    latitude, longitude = placement.latitude_deg, placement.longitude_deg
    west, south, east, north = placement.extent_m
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise UserError(
            f"The origin {latitude:g}, {longitude:g} is not on the earth. "
            "Give a latitude from -90 to 90, then a longitude from -180 to 180."
        )
    if not abs(placement.height_m) <= 20_000:
        raise UserError(
            f"The origin's height of {placement.height_m:g} is not plausible. Give metres above the ellipsoid."
        )
    if placement.projection is Projection.UTM and not -80 <= latitude <= 84:
        raise UserError(f"UTM does not reach latitude {latitude:g}. Use the tangent projection.")
    if not (west < east and south < north):
        raise UserError("The terrain's extent is empty. Give its west, south, east and north edges, in that order.")

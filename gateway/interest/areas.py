"""Circles and polygons on the globe. They reach from the ground to any height.

A place is reduced to the direction of its vertical, and a polygon's edges are great circles. Nothing is done in
latitude and longitude, so the poles and the date line are like anywhere else.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Row, Table, layout, real
from gateway.base.kernel import example, helper, kernel
from gateway.interest.settings import AreaShape
from gateway.world.geodesy import ECCENTRICITY_SQUARED
from gateway.world.rotation import Vector, cross, distance, dot, length, scaled, vector

EARTH_M = 6_371_000.0
FAR_AWAY_M = 1e9

_AREA = layout(("centre", "f8", 3), ("radius_m", "f8"), ("first", "i8"), ("corners", "i8"), ("tags", "i8"))


class Areas(NamedTuple):
    areas: Table
    corners: NDArray[Any]


def _direction(point: tuple[float, float]) -> Vector:
    latitude, longitude = map(math.radians, point)
    return math.cos(latitude) * math.cos(longitude), math.cos(latitude) * math.sin(longitude), math.sin(latitude)


def new_areas(areas: Sequence[AreaShape], tags: Sequence[int] = ()) -> Areas:
    """Each area may have a bit mask, by which `tags_at` names it."""
    table = np.zeros(len(areas), _AREA)
    corners: list[list[float]] = []
    for index, area in enumerate(areas):
        directions = np.array([_direction(point) for point in area.points])
        centre = directions.sum(axis=0) / (np.linalg.norm(directions.sum(axis=0)) or 1)
        radius_m = area.radius_m or EARTH_M * np.arccos(np.clip(directions @ centre, -1, 1)).max()
        table[index] = (
            centre,
            radius_m,
            len(corners),
            0 if area.radius_m else len(directions),
            tags[index] if tags else 1,
        )
        corners += directions.tolist()
    return Areas(table, np.array(corners, np.float64).reshape(-1, 3))


example(Areas, lambda: new_areas(()))


@helper
def _vertical(location: Vector) -> Vector:
    normal = location[0], location[1], location[2] / (1 - ECCENTRICITY_SQUARED)
    return scaled(normal, 1 / max(1.0, length(normal)))


@helper
def _arc_m(a: Vector, b: Vector) -> float:
    return 2 * EARTH_M * math.asin(min(1.0, distance(a, b) / 2))


@helper
def _outside_m(areas: Areas, area: Row, up: Vector, within_m: float) -> float:
    """How far outside an area a place is. Beyond `within_m`, the answer may be too small."""
    beyond_m = _arc_m(up, vector(area["centre"])) - real(area["radius_m"])
    if area["corners"] == 0 or beyond_m > within_m:
        return max(0.0, beyond_m)
    winding, nearest_m = 0.0, FAR_AWAY_M
    for corner in range(area["corners"]):
        a = vector(areas.corners[area["first"] + corner])
        b = vector(areas.corners[area["first"] + (corner + 1) % area["corners"]])
        pole = cross(a, b)
        winding += math.atan2(dot(up, pole), dot(a, b) - dot(up, a) * dot(up, b))
        nearest_m = min(nearest_m, _arc_m(up, a))
        if length(pole) > 0 and dot(cross(a, up), pole) > 0 and dot(cross(up, b), pole) > 0:
            nearest_m = min(nearest_m, EARTH_M * abs(dot(up, pole)) / length(pole))
    return 0.0 if abs(winding) > math.pi and beyond_m <= 0 else nearest_m


@helper
def outside_m(areas: Areas, location: Vector, within_m: float) -> float:
    nearest_m = FAR_AWAY_M
    for index in range(len(areas.areas)):
        nearest_m = min(nearest_m, _outside_m(areas, areas.areas[index], _vertical(location), within_m))
    return nearest_m


@helper
def tags_of(areas: Areas, location: Vector) -> int:
    tags = 0
    for index in range(len(areas.areas)):
        if _outside_m(areas, areas.areas[index], _vertical(location), 0.0) == 0:
            tags |= areas.areas[index]["tags"]
    return tags


@kernel
def tags_at(areas: Areas, x: float, y: float, z: float) -> int:
    """The tags of the areas that hold a place."""
    return tags_of(areas, (x, y, z))

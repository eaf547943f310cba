"""WGS 84. Angles are in radians. Each function works in a kernel, and in Python on one point."""

import math

from gateway.base.kernel import helper
from gateway.world.rotation import Quaternion, Vector, from_euler, length

EQUATOR_M = 6_378_137.0
FLATTENING = 1 / 298.257223563
POLE_M = EQUATOR_M * (1 - FLATTENING)
ECCENTRICITY_SQUARED = FLATTENING * (2 - FLATTENING)


@helper
def is_near_earth(location: Vector) -> bool:
    """From well under the deepest sea to low orbit. False for a NaN, and for a flat world's own coordinates."""
    return 6_300e3 < length(location) < 8_400e3


@helper
def to_geocentric(latitude: float, longitude: float, height_m: float) -> Vector:
    normal = EQUATOR_M / math.sqrt(1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)
    across = (normal + height_m) * math.cos(latitude)
    up = (normal * (1 - ECCENTRICITY_SQUARED) + height_m) * math.sin(latitude)
    return across * math.cos(longitude), across * math.sin(longitude), up


@helper
def to_geodetic(location: Vector) -> Vector:
    """Latitude, longitude and height, by Bowring's formula."""
    x, y, z = location
    across = math.hypot(x, y)
    reduced = math.atan2(z * EQUATOR_M, across * POLE_M)
    latitude = math.atan2(
        z + ECCENTRICITY_SQUARED / (1 - ECCENTRICITY_SQUARED) * POLE_M * math.sin(reduced) ** 3,
        across - ECCENTRICITY_SQUARED * EQUATOR_M * math.cos(reduced) ** 3,
    )
    sin, cos = math.sin(latitude), math.cos(latitude)
    height_m = across * cos + z * sin - EQUATOR_M * math.sqrt(1 - ECCENTRICITY_SQUARED * sin * sin)
    return latitude, math.atan2(y, x), height_m


@helper
def level_attitude(location: Vector) -> Quaternion:
    """The attitude of a level body that faces north, whose axes are therefore north, east and down."""
    latitude, longitude, _ = to_geodetic(location)
    return from_euler((longitude, -latitude - math.pi / 2, 0.0))


@helper
def radio_horizon_m(location: Vector) -> float:
    """Over an Earth of four thirds its size, from a mast of 30 m or more. A flat world's height is along z."""
    height_m = to_geodetic(location)[2] if is_near_earth(location) else abs(location[2])
    return 4120 * math.sqrt(max(30.0, height_m))

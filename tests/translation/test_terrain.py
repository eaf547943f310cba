import math

import numpy as np
import pytest
from pyproj import Geod, Transformer

from gateway.base.errors import UserError
from gateway.translation.simnet.terrain import Placement, Projection, Terrain
from tests.support.bridge_rig import in_north_east_down, transformer

# Latitude, longitude, height, and the EPSG code of the origin's UTM zone.
ORIGINS = {
    "Fort Knox": (37.9, -85.95, 200, 32616),
    "Puckapunyal": (-37.0, 145.0, 150, 32755),
    "over a zone's edge": (49.7, 11.9, 450, 32632),
    "over the equator": (-0.4, -78.5, 2800, 32717),
    "over the date line": (-16.8, 179.8, -20, 32760),
}
POINTS = np.array([(x, y, z) for x in (0, 40_000, 100_000) for y in (0, 60_000, 100_000) for z in (-50.0, 3000)])
each_origin = pytest.mark.parametrize(("latitude", "longitude", "height", "zone"), ORIGINS.values(), ids=ORIGINS)


@each_origin
def test_a_utm_terrain_agrees_with_pyproj_within_a_centimetre(latitude, longitude, height, zone):
    terrain = Terrain(Placement(latitude, longitude, height))
    easting, northing = transformer(4326, zone).transform(longitude, latitude)
    longitudes, latitudes = transformer(zone, 4326).transform(easting + POINTS[:, 0], northing + POINTS[:, 1])
    expected = np.transpose(transformer(4979, 4978).transform(longitudes, latitudes, height + POINTS[:, 2]))
    assert np.linalg.norm(terrain.to_world(POINTS)[0] - expected, axis=1).max() < 0.01
    assert np.linalg.norm(terrain.to_flat(expected)[0] - POINTS, axis=1).max() < 0.01


@each_origin
def test_a_tangent_terrain_agrees_with_pyproj_within_a_centimetre(latitude, longitude, height, zone):
    terrain = Terrain(Placement(latitude, longitude, height, Projection.TANGENT))
    plane = Transformer.from_pipeline(
        f"+proj=topocentric +ellps=WGS84 +lat_0={latitude} +lon_0={longitude} +h_0={height}"
    )
    expected = np.transpose(plane.transform(*POINTS.T, direction="INVERSE"))
    assert np.linalg.norm(terrain.to_world(POINTS)[0] - expected, axis=1).max() < 0.01
    assert np.linalg.norm(terrain.to_flat(expected)[0] - POINTS, axis=1).max() < 0.01


@each_origin
def test_grid_north_points_where_a_step_up_the_grid_leads(latitude, longitude, height, zone):
    (here, there), level = Terrain(Placement(latitude, longitude, height)).to_world(
        np.array([[1e5, 1e5, 0], [1e5, 1e5 + 10, 0]])
    )
    bearing, _, _ = Geod(ellps="WGS84").inv(
        *transformer(4978, 4979).transform(*here)[:2], *transformer(4978, 4979).transform(*there)[:2]
    )
    north, east, down = in_north_east_down(here, level[0][:, 1])
    assert math.degrees(math.atan2(east, north)) == pytest.approx(bearing, abs=1e-3)
    assert down == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("projection", Projection)
def test_the_far_side_and_the_centre_of_the_earth_are_off_any_terrain(projection):
    terrain = Terrain(Placement(37.9, -85.95, 0, projection))
    origin = terrain.to_world(np.zeros((1, 3)))[0][0]
    locations = np.array([origin, -origin, origin * [-1, -1, 1], [0, 0, 0], [6_378_137, 0, 0], [np.nan, 0, 0]])
    assert terrain.contains(terrain.to_flat(locations)[0]).tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("placement", "words"),
    [
        (Placement(-95, 37), "latitude from -90 to 90"),
        (Placement(86, 0), "tangent projection"),
        (Placement(0, 0, 1e6), "metres above the ellipsoid"),
        (Placement(0, 0, extent_m=(5, 0, 0, 5)), "west, south, east and north"),
    ],
)
def test_a_placement_that_cannot_work_is_explained(placement, words):
    with pytest.raises(UserError, match=words):
        Terrain(placement)

"""Dead reckoning, rotations and geodesy, against matrices and sums."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from gateway.wire import dis
from gateway.world import geodesy, rotation
from gateway.world.dead_reckoning import MOTION, advance, reckon_states, reckoned
from tests.support.pdus import read_state, tank
from tests.support.tracks import axes_of, degrees_between, drawn, level_axes

SPINS = [(0, 0, 0), (1e-9, 0, 0), (0.001, 0.002, 0), (0.3, -0.2, 0.9)]
TO_GEOCENTRIC = Transformer.from_crs("EPSG:4979", "EPSG:4978")
angles = st.floats(-math.pi, math.pi)


def matrix(attitude):
    return np.column_stack([rotation.rotated(tuple(attitude), tuple(axis)) for axis in np.eye(3)])


def report(algorithm, spin):
    return tank(
        1, algorithm=algorithm, velocity=(30, -4, 2), euler=(2, -0.7, 0.4), acceleration=(1, 0.5, -2), spin=spin
    )


@pytest.mark.parametrize("algorithm", range(10))
def test_each_algorithm_agrees_with_a_numerical_integral(algorithm):
    for pdu in (report(algorithm, spin) for spin in SPINS):
        (location,), (attitude,) = reckon_states(np.frombuffer(pdu, dis.ENTITY_STATE), 4.0)
        expected, axes = drawn(read_state(pdu), 4.0)
        assert math.dist(location, expected) < 1e-3
        assert degrees_between(matrix(attitude), axes) < 1e-3


@pytest.mark.parametrize("algorithm", range(10))
def test_advancing_a_state_keeps_its_track(algorithm):
    for state in (read_state(report(algorithm, spin)) for spin in SPINS):
        motion = np.zeros(1, MOTION)[0]
        for name in ("location", "velocity", "acceleration", "spin", "algorithm"):
            motion[name] = getattr(state, name)
        motion["attitude"] = rotation.from_euler(state.euler)
        advance(motion, 3 * 10**9)
        (location, attitude), (expected, axes) = reckoned(motion, 2.0), drawn(state, 5.0)
        assert math.dist(location, expected) < 1e-3
        assert degrees_between(matrix(attitude), axes) < 1e-3


@given(angles, st.one_of(angles, st.sampled_from([math.pi / 2, -math.pi / 2])), angles)
def test_euler_angles_come_back_as_the_same_attitude_even_with_the_nose_along_z(psi, theta, phi):
    back = rotation.to_euler(rotation.from_euler((psi, theta, phi)))
    assert degrees_between(axes_of(back), axes_of((psi, theta, phi))) < 1e-6
    assert abs(back[1]) <= math.pi / 2


@given(st.floats(-89.9, 89.9), st.floats(-179.9, 179.9), st.floats(-11e3, 100e3))
def test_geodesy_agrees_with_proj(latitude_deg, longitude_deg, height_m):
    latitude, longitude = math.radians(latitude_deg), math.radians(longitude_deg)
    location = TO_GEOCENTRIC.transform(latitude_deg, longitude_deg, height_m)
    assert math.dist(geodesy.to_geocentric(latitude, longitude, height_m), location) < 1e-3
    assert math.dist(geodesy.to_geocentric(*geodesy.to_geodetic(location)), location) < 1e-3
    assert degrees_between(matrix(geodesy.level_attitude(location)), level_axes(latitude, longitude)) < 1e-6
    assert geodesy.is_near_earth(location)

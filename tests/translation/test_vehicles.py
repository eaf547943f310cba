import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from gateway.translation.simnet import states, vehicles
from gateway.translation.simnet.terrain import Placement, Projection, Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire.simnet.simulation import APPEARANCE
from tests.support.bridge_rig import (
    DIS_M1,
    DIS_T72,
    EQUATOR,
    FACING_EAST,
    FACING_NORTH,
    KNOX,
    Rig,
    body_axes,
    entity_state,
    in_north_east_down,
    on_equator,
    part,
)
from tests.support.simnet_frames import A10, M1, T72, appearance, bam, datagram, deactivate, facing


def to_dis(placement=EQUATOR, **fields):
    (state,) = Rig(placement).from_simnet(datagram(appearance(**fields)))
    return state


def to_simnet(**fields):
    (vehicle,) = Rig().from_dis(entity_state(**fields))
    return vehicle


@pytest.mark.parametrize("origin", [(37.9, -87), (-37, 147)], ids=["north", "south"])
def test_a_tank_that_faces_north_with_its_turret_to_the_west_looks_so_in_dis(origin):
    state = to_dis(Placement(*origin), location=(0, 0, 0), turret=90, gun=10, velocity=(0, 8, 0))
    front, right, down = (in_north_east_down(state["location"], axis) for axis in body_axes(state["euler"]))
    turret, gun = state["parts"]
    assert [*front, *right, *down] == approx([1, 0, 0, 0, 1, 0, 0, 0, 1], abs=1e-5)
    assert (turret["part"], gun["part"], gun["attached_to"]) == (4107, 4429, 1)
    assert math.cos(turret["value"]) * front + math.sin(turret["value"]) * right == approx([0, -1, 0], abs=1e-5)
    assert gun["value"] == approx(math.radians(10))
    assert in_north_east_down(state["location"], state["velocity"]) == approx([8, 0, 0], abs=1e-4)


def test_a_dis_tank_that_faces_east_with_its_turret_to_the_south_looks_so_in_simnet():
    vehicle = to_simnet(euler=FACING_EAST, velocity=(0, 5, 0), parts=[part(4107, math.pi / 2), part(4429, -0.1)])
    assert vehicle["rotation"] == approx(facing(-90), abs=1e-6)
    assert (vehicle["turret_azimuth"], vehicle["gun_elevation"]) == approx((bam(270), bam(math.degrees(-0.1))), abs=100)
    assert (*vehicle["velocity"], vehicle["stationary"]) == approx((5, 0, 0, 0), abs=1e-6)


def test_the_dis_origin_is_above_a_tanks_base_and_at_an_aircrafts_own():
    on_its_right_side = (0, 0, 1, 0, 1, 0, -1, 0, 0)
    assert to_dis()["location"] == approx(on_equator(1000, 2000, 11.2), abs=1e-6)
    assert to_dis(rotation=on_its_right_side)["location"] == approx(on_equator(1001.2, 2000, 10), abs=1e-6)
    assert to_dis(guises=(A10, A10))["location"] == approx(on_equator(1000, 2000, 10), abs=1e-6)


def test_away_from_the_central_meridian_a_tank_drives_where_dis_reckons_it_will():
    first, later = (to_dis(KNOX, location=(9e4, 5e4 + y, 0), velocity=(0, 10, 0)) for y in (0, 10))
    assert np.subtract(later["location"], first["location"]) == approx(first["velocity"], abs=0.01)
    assert body_axes(first["euler"])[0] * 10 == approx(first["velocity"], abs=1e-4)
    assert in_north_east_down(first["location"], first["velocity"])[1] > 0.2


@pytest.mark.parametrize(("force", "types"), [(1, (DIS_M1, DIS_T72)), (2, (DIS_T72, DIS_M1)), (3, (DIS_T72, DIS_M1))])
def test_a_vehicles_own_force_sees_its_type_and_the_others_its_alternative(force, types):
    state, vehicle = to_dis(force=force, guises=(M1, T72)), to_simnet(force=force, types=types)
    assert (state["force"], state["type"], state["alt_type"]) == (force, *types)
    assert (vehicle["force"], vehicle["distinguished_guise"], vehicle["other_guise"]) == (force, M1, T72)


def test_an_entity_without_an_alternative_type_looks_the_same_to_all():
    vehicle = to_simnet(types=(DIS_T72, (0,) * 7))
    assert vehicle["distinguished_guise"] == vehicle["other_guise"] == T72


@pytest.mark.parametrize(
    ("code", "simnet", "dis"),
    [
        (M1, 1 << 0, 3 << 3), (M1, 1 << 1, 1 << 5), (M1, 1 << 2, 1 << 15), (M1, 2 << 3, 2 << 7), (M1, 1 << 5, 1 << 1),
        (M1, 1 << 6, 1 << 2), (M1, 1 << 30, 1 << 16), (T72, 1 << 31, 1 << 6),
        (4 << 29 | 1, 1 << 30, 1 << 16), (4 << 29 | 1, 2 << 30, 4 << 16), (4 << 29 | 2, 3 << 30 | 1, 5 << 16 | 3 << 3),
    ],
)  # fmt: skip
def test_appearance_bits_keep_their_meaning(code, simnet, dis):
    state = to_dis(guises=(code, code), bits=simnet)
    assert state["appearance"] == dis
    assert to_simnet(types=(state["type"],) * 2, bits=dis)["appearance"] == simnet


def test_marking_capabilities_and_a_running_engine_carry_over():
    state = to_dis(marking=b"PltLdr/3/C", capabilities=0b1001 << 28, engine=40)
    vehicle = to_simnet(marking=b"RED1\0junk", capabilities=0b0010, bits=1 << 22)
    assert (state["charset"], state["marking"], state["capabilities"], state["appearance"]) == (
        1,
        "PltLdr/3/C",
        0b1001,
        1 << 22,
    )
    assert (vehicle["character_set"], vehicle["marking"], vehicle["capabilities"]) == (0, "RED1", 1 << 30)
    assert vehicle["engine_speed"] > 0


def test_velocity_in_body_axes_is_turned_into_the_terrains():
    assert to_simnet(algorithm=7, euler=FACING_EAST, velocity=(9, 0, 0))["velocity"] == approx((9, 0, 0), abs=1e-5)
    assert to_simnet(algorithm=7, euler=FACING_NORTH, velocity=(9, 0, 0))["velocity"] == approx((0, 9, 0), abs=1e-5)


def random_vehicles(count):
    random = np.random.default_rng(6)
    rotations = [body_axes(each).ravel() for each in random.uniform(-3.2, 3.2, (count, 3))]
    rotations[:8] = [facing(45 * step) for step in range(8)]
    return [
        appearance(
            (1, 1, number), location=random.uniform(0, [1e5, 1e5, 2000]) * (number > 8), rotation=rotation,
        stamp=number,
            velocity=random.uniform(-20, 20, 3), turret=random.uniform(0, 360), gun=random.uniform(-10, 60),
            force=1 + number % 2, guises=(M1, T72),
        )
        for number, rotation in enumerate(rotations, 1)
    ]  # fmt: skip


def assert_same_motion(one, other):
    assert np.linalg.norm(one["location"] - other["location"], axis=1).max() < 0.01
    assert np.degrees(np.linalg.norm(one["rotation"] - other["rotation"], axis=1).max() / 2**0.5) < 0.01
    assert np.abs(one["velocity"] - other["velocity"]).max() < 1e-3
    for joint in ("turret_azimuth", "gun_elevation"):
        assert np.abs((one[joint] - other[joint]).astype(np.int32)).max() < bam(0.01)


@pytest.mark.parametrize(
    "placement", [KNOX, Placement(-37, 145, 150), replace(KNOX, projection=Projection.TANGENT), EQUATOR]
)
def test_a_round_trip_keeps_location_within_a_centimetre_and_angles_within_a_hundredth_of_a_degree(placement):
    there, back, sent = Rig(placement), Rig(placement), random_vehicles(200)
    there.from_simnet(*map(datagram, sent))
    back.from_dis(*there.dis_bytes)
    before, after = (
        np.frombuffer(b"".join(each), APPEARANCE) for each in (sent, [data[8:] for data in back.simnet_bytes])
    )
    assert_same_motion(before, after)
    for name in ("vehicle", "force", "distinguished_guise", "other_guise", "marking", "timestamp", "vehicle_class"):
        assert (before[name] == after[name]).all()


def test_with_its_extras_a_vehicle_loses_nothing_that_dis_lacks():
    odd = appearance(
        guises=(M1 + (9 << 5), 7 << 29 | 5), bits=0x8123_45FF, capabilities=0xF000_0F01, engine=47, reason=3
    )
    terrain, types, before = Terrain(KNOX), TypeTable(), np.frombuffer(odd, APPEARANCE)
    made = vehicles.to_states(before, terrain, types)
    extras = vehicles.extras_of(before, np.array([[9, 9]]), made)
    assert states.settle(made).all()
    after = vehicles.to_appearances(made, extras, terrain, types)
    assert_same_motion(before, after)
    assert after.tobytes()[:24] + after.tobytes()[84:112] == odd[:24] + odd[84:112]


def stamp_steps_ms(sent):
    return np.diff([each["timestamp"] >> 1 for each in sent]) % 2**31 * 3.6e6 / 2**31


@pytest.mark.parametrize("first_ms", [0, 3_599_900, 2**32 - 100])
def test_millisecond_stamps_keep_their_spacing_in_dis_wherever_either_wraps(first_ms):
    sent = Rig().from_simnet(*(datagram(appearance(stamp=(first_ms + step) % 2**32)) for step in (0, 67, 267, 1267)))
    assert stamp_steps_ms(sent) == approx([67, 200, 1000], abs=0.01)
    assert not any(each["timestamp"] & 1 for each in sent)


def test_dis_stamps_keep_their_spacing_in_simnet_over_the_hour():
    rig = Rig()
    for seconds in (3599.5, 3599.9, 3600.25):
        rig.from_dis(entity_state(seconds=seconds))
    assert np.diff([each["timestamp"] for each in rig.simnet]).tolist() == [400, 350]


def test_stamps_that_stand_still_follow_the_time_of_arrival():
    rig = Rig()
    for _ in range(3):
        rig.from_simnet(datagram(appearance(stamp=0)))
        rig.from_dis(entity_state(seconds=0))
        rig.wait(0.5)
    assert stamp_steps_ms(rig.dis) == approx([500, 500], abs=0.01)
    assert [each["timestamp"] for each in rig.simnet] == [0, 500, 1000]


def test_a_turrets_change_indicator_moves_on_only_when_it_turns():
    sent = Rig().from_simnet(*(datagram(appearance(turret=degrees)) for degrees in (0, 10, 10, 20)))
    assert [each["parts"][0]["change"] for each in sent] == [0, 1, 1, 2]


def test_a_vehicle_that_deactivates_and_returns_in_another_guise_does_so_in_order_with_rising_stamps():
    rig = Rig()
    rig.from_simnet(datagram(appearance(stamp=5000, velocity=(0, 10, 0))))
    rig.wait(1)
    rig.from_simnet(datagram(deactivate()) + datagram(appearance(guises=(T72, T72), stamp=17)))
    assert [(each["type"], each["appearance"]) for each in rig.dis] == [(DIS_M1, 0), (DIS_M1, 1 << 23), (DIS_T72, 0)]
    assert rig.dis[1]["location"] == approx(on_equator(1000, 2010, 11.2), abs=1e-3)
    assert stamp_steps_ms(rig.dis) == approx([1000, 1], abs=0.01)

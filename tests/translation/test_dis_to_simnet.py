import math
from dataclasses import replace
from struct import pack

import numpy as np
import pytest
from pytest import approx

from gateway.translation.outcomes import Outcome
from gateway.translation.simnet import simnet_to_dis, vehicle_table
from gateway.wire.simnet import pdus
from gateway.wire.simnet.simulation import APPEARANCE
from tests.support import simnet_frames as frames
from tests.support.bridge_rig import (
    DIS_M1,
    DIS_T72,
    EQUATOR,
    FACING_NORTH,
    Rig,
    dis_pdu,
    entity_state,
    names,
    on_equator,
    part,
)
from tests.support.simnet_frames import ident

APPEARS, ENDS = "vehicle_appearance", "deactivate_request"


@pytest.mark.parametrize("together", [True, False], ids=["in one batch", "in turn"])
@pytest.mark.parametrize(
    "change", [{"force": 1}, {"types": (DIS_M1, DIS_T72)}, {"marking": b"RED2"}, {"capabilities": 1}, {"parts": []}]
)
def test_a_change_of_identity_comes_after_a_deactivate(change, together):
    rig, reports = Rig(), [entity_state(), entity_state(bits=1 << 5), entity_state(**change), entity_state(**change)]
    for batch in [reports] if together else [[each] for each in reports]:
        rig.from_dis(*batch)
    assert names(rig.simnet) == [APPEARS, APPEARS, ENDS, APPEARS, APPEARS]


def test_a_deactivated_entity_is_deactivated_once_and_gets_no_more_heartbeats():
    rig = Rig()
    rig.from_dis(entity_state(), entity_state(bits=1 << 23 | 3 << 3), entity_state(bits=1 << 23))
    rig.wait(20)
    assert names(rig.simnet) == [APPEARS, ENDS]
    assert (rig.simnet[1]["vehicle"], rig.simnet[1]["reason"]) == ((2, 1, 1), 3)


def test_an_entity_that_drives_straight_and_keeps_its_heartbeat_gets_no_updates_of_ours():
    rig = Rig()
    for beat in range(4):
        rig.from_dis(entity_state(velocity=(0, 0, 10), algorithm=4, seconds=5.1 * beat))
        rig.wait(5.1)
    assert len(rig.simnet) == 4


def test_a_quiet_entity_is_kept_alive_until_its_timeout():
    rig = Rig(timeout_ns=20 * 10**9)
    rig.from_dis(entity_state(velocity=(0, 0, 1)))
    rig.wait(60)
    assert [(each["name"], each["time_s"]) for each in rig.simnet] == [
        *((APPEARS, each) for each in (0, 5.5, 10.5, 15.5)),
        (ENDS, 20),
    ]


def drawn_by_simnet(sent, seconds):
    last = [each for each in sent if each["time_s"] <= seconds][-1]
    return np.add(last["location"], np.multiply(last["velocity"], seconds - last["time_s"])), last


def test_an_accelerating_entity_gets_enough_updates_for_first_order_reckoning():
    rig = Rig()
    rig.from_dis(entity_state(algorithm=5, velocity=(0, 0, 5), acceleration=(0, 2, 0)))
    rig.wait(5)
    errors = [
        np.linalg.norm(drawn_by_simnet(rig.simnet, t)[0] - (1000 + t * t, 3000 + 5 * t, 10))
        for t in np.arange(0, 5, 0.02)
    ]
    assert max(errors) < 0.26
    assert len(rig.simnet) <= 13
    assert [each["timestamp"] for each in rig.simnet] == [round(1000 * each["time_s"]) for each in rig.simnet]


def test_an_entity_that_circles_in_body_axes_is_followed_in_place_and_heading():
    rig = Rig()
    rig.from_dis(entity_state(algorithm=7, velocity=(10, 0, 0), spin=(0, 0, 0.2)))
    rig.wait(5)
    for t in np.arange(0, 5, 0.05):
        location, last = drawn_by_simnet(rig.simnet, t)
        assert np.linalg.norm(location - (1050 - 50 * math.cos(0.2 * t), 3000 + 50 * math.sin(0.2 * t), 10)) < 0.26
        assert math.atan2(last["rotation"][1], last["rotation"][4]) == approx(0.2 * t, abs=math.radians(3.01))


def test_a_slewing_turret_is_followed():
    rig = Rig()
    rig.from_dis(entity_state(parts=[part(4107, 0), part(4108, 0.2)]))
    rig.wait(2)
    assert rig.simnet[-1]["turret_azimuth"] / 2**32 * math.tau == approx(math.tau - 0.4, abs=math.radians(3))


@pytest.mark.parametrize("halt", [{"bits": 1 << 21, "algorithm": 4}, {"algorithm": 1}], ids=["frozen", "static"])
def test_an_entity_that_is_not_reckoned_has_no_velocity(halt):
    rig = Rig()
    rig.from_dis(entity_state(velocity=(0, 9, 9), acceleration=(0, 2, 0), spin=(0, 0, 1), **halt))
    rig.wait(6)
    assert [(each["velocity"], each["stationary"]) for each in rig.simnet] == [((0, 0, 0), 1)] * 2
    assert rig.simnet[1]["location"] == rig.simnet[0]["location"]


def test_an_entity_is_shown_only_while_it_is_on_the_terrain():
    rig = Rig(replace(EQUATOR, extent_m=(0, 0, 5000, 5000)))
    for east in (-10, 10, 4990, 5010, 6000, 4000):
        rig.from_dis(entity_state(location=on_equator(east, 100, 0)))
    assert names(rig.simnet) == [APPEARS, APPEARS, ENDS, APPEARS]
    assert rig.tally["dis", "entity_state", Outcome.OUTSIDE] == 3


def test_an_entity_state_update_moves_the_entity_that_it_follows():
    update = dis_pdu(
        67,
        1,
        ident((2, 1, 1)),
        pack(">xB3f3d3fI", 1, 0, 0, 4, *on_equator(7, 8, 1.1), *FACING_NORTH, 0),
        part(4429, 0.5),
    )
    rig = Rig()
    sent = rig.from_dis(update, entity_state(parts=[part(4107, -math.pi / 2)]), update)
    assert rig.tally["dis", "entity_state_update", Outcome.UNKNOWN_VEHICLE] == 1
    assert names(sent) == [APPEARS, APPEARS]
    assert (*sent[1]["location"], *sent[1]["velocity"]) == approx((7, 8, 0, 0, 4, 0), abs=1e-5)
    assert (sent[1]["turret_azimuth"], sent[1]["gun_elevation"]) == approx((2**30, 2**32 * 0.5 / math.tau), abs=100)


def test_a_simnet_vehicle_from_elsewhere_is_shown_as_it_was_and_answers_for_itself():
    sent = frames.appearance(
        (3, 1, 1), vehicle_class=1, guises=(7 << 29 | 5, frames.M1), bits=0x1FF, engine=47, stamp=900
    )
    near, far, times_ns = Rig(), Rig(), np.zeros(1, np.int64)
    made, extras, _ = simnet_to_dis.take_appearances(
        near.bridge.context, np.frombuffer(sent.ljust(136, b"\0"), APPEARANCE), np.array([[3, 7]]), times_ns
    )
    far.bridge.dis_vehicles.take(made, times_ns, np.arange(1), extras)
    far.from_simnet(frames.request(frames.impact(target=(3, 1, 1)), (1, 1), (3, 1), 5))
    (shown,) = far.simnet
    expected = {
        **pdus.decode(1, sent),
        "location": approx((1000, 2000, 10)),
        "rotation": approx(frames.LEVEL_NORTH, abs=1e-6),
    }
    assert {name: shown[name] for name in expected} == expected
    assert shown["apdu"].originator == (3, 7)


def test_a_full_table_refuses_newcomers_until_the_silent_are_forgotten(monkeypatch):
    monkeypatch.setattr(vehicle_table, "MAX_VEHICLES", 3)
    rig = Rig()
    assert len(rig.from_dis(*(entity_state((2, 1, number)) for number in range(1, 6)))) == 3
    assert rig.tally["dis", "entity_state", Outcome.TABLE_FULL] == 2
    rig.wait(200)
    rig.from_dis()
    assert names(rig.from_dis(entity_state((2, 1, 5), marking=b"NEW"))) == [APPEARS]

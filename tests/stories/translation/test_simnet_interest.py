"""SIMNET vehicles are suppressed, filtered and aggregated as DIS entities are."""

from struct import pack

from gateway.base.clock import SECOND
from gateway.lab.line import LineSettings
from gateway.wire.simnet import collection, pdus
from tests.support import bridge_rig
from tests.support import simnet_frames as frames
from tests.support.aggregates import aggregates
from tests.support.bridge_stories import SIMNET, appearances, messages, tank
from tests.support.exercise import Exercise, dial, site_config, two_sites


def sites(far_lan, near_tables=None, far_tables=None):
    exercise = Exercise()
    near = exercise.add(
        site_config("near", [{"name": "far", "rate": "56kbit", **dial(1)}], SIMNET, **near_tables or {})
    )
    far = exercise.add(site_config("far", [{"name": "near", "rate": "56kbit"}], far_lan, **far_tables or {}))
    for one, other in (near, far), (far, near):
        exercise.simulation.connect(one.node, other.node, LineSettings(56_000, 0.05))
    exercise.begin()
    return exercise, near, far


def parked(seconds, *vehicles):
    return [(n * SECOND, tank(stamp=1000 * n, **each)) for n in range(0, seconds, 5) for each in vehicles]


def test_a_parked_tank_stays_alive_without_using_the_line():
    exercise = two_sites(near_lan=SIMNET, far_lan=SIMNET)
    exercise.near.play(parked(60, {"engine": 12}))
    exercise.run(seconds=60)
    assert exercise.near.peer().picture.updates == 1
    assert len(appearances(exercise.far)) >= 12
    assert messages(exercise.far) == []


def test_distant_vehicles_reach_a_dis_site_as_an_aggregate():
    exercise, near, far = sites({}, far_tables={"interest": {"near": "5km", "far": "15km", "beyond": "aggregate"}})
    distant = [{"vehicle": (1, 2, n), "location": (90_000 + 50 * n, 0, 0)} for n in range(1, 9)]
    far.play([(n * SECOND, bridge_rig.entity_state(seconds=n)) for n in range(0, 20, 5)])
    near.play(parked(20, {}, *distant), after_s=3)
    exercise.run(seconds=20)
    assert {each[12:18] for each in far.payloads() if each[2] == 1} == {frames.ident((1, 1, 1))}
    assert 33 in {each[2] for each in far.payloads()}


def test_a_rule_that_denies_a_vehicle_withholds_its_reports_too():
    exercise, near, far = sites(SIMNET, near_tables={"rule": [{"action": "deny", "force": 2}]})
    near.play(parked(5, {}, {"vehicle": (1, 1, 2), "force": 2}))
    flags = [frames.datagram(frames.pdu(8, bytes(8), frames.ident((1, 1, n)), bytes(2)), protocol=2) for n in (1, 2)]
    near.send(b"".join(flags) + frames.datagram(frames.markers((7, (10, 20, 0), 45)), (1, 5)), after_s=1)
    exercise.run(seconds=3)
    assert {each.vehicle for each in appearances(far)} == {(1, 1, 1)}
    assert messages(far) == flags[:1]


def test_units_are_learnt_from_vehicle_status():
    exercise, near, far = sites({}, far_tables={"interest": {"near": "5km", "far": "15km", "beyond": "aggregate"}})
    far.play([(n * SECOND, bridge_rig.entity_state(seconds=n)) for n in range(0, 30, 5)])
    for n in range(1, 7):
        hierarchy = [(0, 0)] * 4 + [(1, 2), (1 + n % 2, 5)] + [(0, 0)] * 3
        unit = {"force": 1, "organization": 1, "hierarchy": hierarchy}
        status = {"kind": collection.CollectionKind.VEHICLE_STATUS, "exercise": 1, "vehicle": (1, 2, n), "unit": unit}
        near.send(frames.datagram(pdus.encode(collection.PROTOCOL, status), protocol=2), after_s=2)
    near.play(
        parked(25, *({"vehicle": (1, 2, n), "location": (21_000 + 50 * n, 0, 0)} for n in range(1, 7))), after_s=3
    )
    exercise.run(seconds=25)
    latest = {each.id: each for each in aggregates(far.heard)}.values()
    assert {(each.marking, each.count, len(each.children)) for each in latest if each.count or each.children} == {
        ("Company 1", 3, 0),
        ("Company 2", 3, 0),
        ("Battalion 1", 0, 2),
    }


def test_a_simnet_site_is_shown_stand_ins():
    exercise, near, far = sites(SIMNET, far_tables={"interest": {"near": "5km", "far": "15km", "beyond": "stand_ins"}})
    far.play(parked(20, {"vehicle": (2, 1, 1)}))
    near.play(
        parked(20, *({"vehicle": (1, 2, n), "location": (30_000 + 50 * n, 0, 0)} for n in range(1, 7))), after_s=3
    )
    exercise.run(seconds=15)
    shown = {each.vehicle for each in appearances(far)}
    assert len(shown) == 6 and min(shown)[0] >= 65_500


def test_a_rule_that_denies_any_one_marker_withholds_its_set():
    exercise, near, far = sites(SIMNET, near_tables={"rule": [{"action": "deny", "entity": "1:5:8"}]})
    pair, single = frames.markers((7, (10, 20, 0), 45), (8, (30, 20, 0), 45)), frames.markers((9, (50, 20, 0), 45))
    near.send(frames.datagram(pair, (1, 5)) + frames.datagram(single, (1, 5)))
    exercise.run(seconds=2)
    assert messages(far) == [frames.datagram(single, (1, 5))]


def test_a_lane_has_whole_metres_in_dis_6():
    exercise, near, far = sites({"dis_version": 6})
    near.send(frames.datagram(frames.lane()))
    exercise.run(seconds=2)
    (lane,) = far.payloads()
    assert (lane[0], lane[8:10], lane[84:]) == (6, pack(">H", 96), pack(">4H4x", 60, 4, 0, 0))

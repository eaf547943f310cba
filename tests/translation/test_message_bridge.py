import math
from struct import pack, unpack_from

import pytest
from pytest import approx

from gateway.translation.outcomes import Outcome
from gateway.translation.simnet import context, transactions
from gateway.translation.simnet.context import EventLinks
from gateway.wire.simnet.association import Apdu, Service
from tests.support import simnet_frames as frames
from tests.support.bridge_rig import (
    DIS_M107,
    DIS_SABOT,
    FACING_EAST,
    Rig,
    body_axes,
    detonation,
    dis_fire,
    dis_pdu,
    entity_state,
    entity_type,
    named,
    names,
    on_equator,
)
from tests.support.bridge_stories import local_bridge
from tests.support.simnet_frames import FUEL, M1, M107, M739, SABOT, TOW, datagram, ident, pdu, request, response

BLUE, RED = (1, 1, 1), (2, 1, 1)


@pytest.fixture
def rig():
    """A SIMNET tank whose appearance comes from host 1:8, and a DIS tank 1 km north. Both face north."""
    rig = Rig()
    rig.from_simnet(datagram(frames.appearance(BLUE), originator=(1, 8)))
    rig.from_dis(entity_state(RED))
    return rig


def sent_as(rig, service):
    return [each for each in rig.simnet if each["apdu"].service is service]


def test_a_simnet_shot_is_a_fire_and_a_detonation_with_one_event_id(rig):
    fire, hit = rig.from_simnet(datagram(frames.fire()), request(frames.impact(), (1, 8), (2, 1), 5))
    assert (fire["attacker"], fire["target"], fire["munition"], fire["warhead"], fire["range"]) == (
        BLUE,
        RED,
        DIS_SABOT,
        5000,
        995,
    )
    assert (*fire["location"], *fire["velocity"]) == approx((*on_equator(1000, 2005, 12), 0, 0, 1500), abs=1e-6)
    assert (hit["event"], hit["target"], hit["result"]) == (fire["event"], RED, 1)
    assert (*hit["impact"], *hit["velocity"]) == approx((3, 0.5, -0.9, 0, 0, -1400), abs=1e-3)


def test_a_retried_impact_is_one_detonation_and_each_try_is_acknowledged(rig):
    for _ in range(3):
        rig.from_simnet(request(frames.impact(), (1, 8), (2, 1), 5))
        rig.wait(3)
    assert len(named(rig.dis, "detonation")) == 1
    assert [each["apdu"].encode() for each in sent_as(rig, Service.RESPONSE)] == [response(b"", (1, 8), (2, 1), 5)] * 3


def test_a_transaction_between_two_simnet_simulators_is_seen_once_and_not_answered(rig):
    hit = request(frames.impact(target=(1, 2, 1)), (1, 8), (1, 2), 5)
    assert names(rig.from_simnet(hit, hit, response(b"", (1, 8), (1, 2), 5))) == ["detonation"]
    assert not sent_as(rig, Service.RESPONSE)


def test_a_transaction_id_is_new_again_after_ten_seconds_or_with_other_data(rig):
    rig.from_simnet(*(request(frames.impact(event=event), (1, 8), (2, 1), 0) for event in (1, 2)))
    rig.wait(10)
    rig.from_simnet(request(frames.impact(event=2), (1, 8), (2, 1), 0))
    assert len(named(rig.dis, "detonation")) == 3


def test_a_dis_hit_reaches_the_simulator_that_sends_the_tank_as_a_transaction(rig):
    fire, hit = rig.from_dis(dis_fire(), detonation())
    assert (fire["apdu"].service, fire["projectile"], fire["target"], fire["fire_type"]) == (
        Service.DATAGRAM,
        SABOT,
        BLUE,
        1,
    )
    assert (hit["apdu"].service, hit["apdu"].originator, hit["apdu"].respondent) == (Service.REQUEST, (2, 1), (1, 8))
    assert (hit["attacker"], hit["event"], hit["target"], hit["result"], hit["component"]) == (
        RED,
        fire["event"],
        BLUE,
        3,
        2,
    )
    assert (*hit["impact"], *hit["trajectory"], hit["range"]) == approx((0.5, 3, 2, 0, -1400, 0, 1000), abs=1e-3)


def test_an_unanswered_hit_is_sent_three_times_three_seconds_apart_and_then_reported(rig):
    rig.from_dis(detonation())
    rig.wait(11)
    tries = sent_as(rig, Service.REQUEST)
    assert [each["time_s"] for each in tries] == [0, 3, 6]
    assert len({each["apdu"] for each in tries}) == 1
    assert rig.notes == ["SIMNET simulator 1:8 did not acknowledge our impact."]


def test_only_the_matching_response_stops_the_retries(rig):
    first, second = (each["apdu"] for each in rig.from_dis(detonation(), detonation(event=(2, 1, 41))))
    rig.from_simnet(response(b"", (2, 1), (1, 8), first.transaction), response(b"", (2, 1), (1, 9), second.transaction))
    rig.wait(4)
    assert second.transaction == first.transaction + 1
    assert [each["apdu"] for each in sent_as(rig, Service.REQUEST)] == [first, second, second]


def test_a_hit_between_two_dis_simulators_is_shown_as_a_finished_transaction(rig):
    rig.from_dis(entity_state((3, 1, 1)), detonation(target=(3, 1, 1)), detonation(target=(2, 1, 2), event=(2, 1, 41)))
    rig.wait(4)
    assert [each["apdu"].service for each in rig.simnet[2:]] == [Service.REQUEST, Service.RESPONSE, Service.DATAGRAM]


def test_two_vehicles_of_one_simulator_that_use_the_same_event_number_stay_apart_in_dis(rig):
    shots = [frames.fire((1, 1, 1)), frames.fire((1, 1, 2)), frames.impact((1, 1, 2)), frames.impact((1, 1, 1))]
    first, second, second_hit, first_hit = (each["event"] for each in rig.from_simnet(*map(datagram, shots)))
    assert first == first_hit != second == second_hit
    assert first[:2] == second[:2] == (1, 1)


def test_a_simnet_missile_that_dis_detonates_gets_its_own_event_number_back(rig):
    _, fire = rig.from_simnet(datagram(frames.fire((1, 1, 2))), datagram(frames.fire(BLUE, burst=(TOW, 0, 1, 0))))
    assert rig.from_dis(detonation(BLUE, RED, fire["event"]))[0]["event"] == 7


def test_rates_of_fire_are_by_the_second_in_simnet_and_by_the_minute_in_dis(rig):
    assert rig.from_simnet(datagram(frames.fire(burst=(SABOT, 0, 5, 10))))[0]["rate"] == 600
    assert rig.from_dis(dis_fire(quantity=5, rate=600))[0]["rate"] == 10


def test_a_dis_missile_is_fired_as_a_missile(rig):
    (fire,) = rig.from_dis(dis_fire(munition=(2, 2, 225, 1, 1, 4, 0)))
    assert (fire["projectile"], fire["fire_type"]) == (TOW, 2)


def test_each_delay_of_indirect_fire_counts_from_the_detonation_before(rig):
    assert len(rig.from_simnet(datagram(frames.indirect_fire([0, 500, 250])))) == 1
    rig.wait(1)
    bursts = named(rig.dis, "detonation")
    assert [(each["time_s"], each["location"][1], each["event"][2]) for each in bursts] == [
        (0, 100, 1),
        (0.5, 200, 2),
        (0.75, 300, 3),
    ]
    assert {(each["result"], each["munition"], each["fuze"], each["quantity"]) for each in bursts} == {
        (5, DIS_M107, 1000, 1)
    }


@pytest.mark.parametrize(
    ("shot", "name", "result"),
    [
        ({"result": 2}, "impact", 4),
        ({"result": 3}, "impact", 2),
        ({"result": 6, "location": (0, 0, 0)}, "impact", 1),
        ({"result": 1, "location": (0, 0, 0)}, "impact", 3),
        ({"result": 1, "target": (0, 0, 0)}, "impact", 2),
        ({"result": 5, "target": (0, 0, 0)}, "indirect_fire", None),
        ({"result": 3, "munition": DIS_M107}, "indirect_fire", None),
    ],
)
def test_a_detonation_becomes_what_lets_simnet_vehicles_assess_it(rig, shot, name, result):
    assert [(each["name"], each.get("result")) for each in rig.from_dis(detonation(**shot))] == [(name, result)]


def test_a_flare_does_not_burst_as_a_shell(rig):
    assert not rig.from_dis(detonation(result=5, munition=(8, 2, 225, 2, 0, 0, 0)))
    assert rig.tally["dis", "detonation", Outcome.NO_TYPE] == 1


def test_dis_artillery_arrives_with_its_shell_and_fuze(rig):
    (fall,) = rig.from_dis(detonation(result=4, munition=DIS_M107, fuze=1100))
    assert (fall["projectile"], fall["detonator"]) == (M107, M739)
    assert fall["detonations"] == [{"location": approx((1000, 2000, 12)), "attacker": RED, "event": 40, "delay": 0}]


def test_collisions_cross_both_ways_as_transactions(rig):
    (seen,) = rig.from_simnet(request(pdu(10, ident(BLUE), pack(">H", 3), ident(RED)), (1, 8), (2, 1), 9))
    (told,) = rig.from_dis(dis_pdu(4, 1, ident(RED), ident(BLUE), ident((2, 1, 4)), bytes(30)))
    assert (seen["name"], seen["entity"], seen["target"], seen["event"]) == ("collision", BLUE, RED, (1, 1, 3))
    assert (told["vehicle"], told["target"], told["event"], told["apdu"].respondent) == (RED, BLUE, 4, (1, 8))
    assert len(sent_as(rig, Service.RESPONSE)) == 1


def test_a_simnet_tank_is_resupplied_from_dis_in_gallons_against_litres(rig):
    (asked,) = rig.from_simnet(datagram(frames.resupply(11, [(FUEL, 100), (SABOT, 5)])))
    (offered,) = rig.from_dis(
        dis_pdu(6, 3, ident(BLUE), ident(RED), b"\1\0\0\0", entity_type((6, 3, 0, 2, 2, 0, 0)), pack(">f", 189.27))
    )
    ended = rig.from_simnet(datagram(frames.resupply(13, [(FUEL, 50)])), datagram(pdu(14, ident(BLUE), ident(RED))))
    assert (asked["service"], asked["receiver"], asked["supplier"]) == (1, BLUE, RED)
    assert [(each["type"][0], each["quantity"]) for each in asked["supplies"]] == [
        (6, approx(378.54, abs=0.01)),
        (2, 5),
    ]
    assert (offered["name"], offered["munitions"]) == (
        "resupply_offer",
        [{"munition": FUEL, "quantity": approx(50, abs=0.01)}],
    )
    assert names(ended) == ["resupply_received", "resupply_cancel"]


def test_a_dis_request_for_supplies_that_simnet_lacks_does_not_turn_into_one_for_repairs(rig):
    rations = entity_type((6, 1, 0, 1, 0, 0, 0)) + pack(">f", 5)
    assert not rig.from_dis(dis_pdu(5, 3, ident(RED), ident(BLUE), b"\1\1\0\0", rations))
    (asked,) = rig.from_dis(dis_pdu(5, 3, ident(RED), ident(BLUE), b"\2\0\0\0"))
    assert (asked["vehicle_type"], asked["munitions"]) == (frames.T72, [])


def test_only_the_latest_service_requests_are_remembered_and_all_cross(monkeypatch):
    monkeypatch.setattr("gateway.translation.simnet.context.MAX_SIMULATORS", 2)
    rig, askers = Rig(), [(2, 1, number) for number in range(1, 5)]
    rig.from_simnet(datagram(frames.appearance(BLUE), originator=(1, 8)))
    for asker in askers:
        rig.from_dis(entity_state(asker))
        assert rig.from_dis(dis_pdu(5, 3, ident(asker), ident(BLUE), b"\2\0\0\0"))
    assert [vehicle for _, vehicle in rig.bridge.context.asked] == askers[-2:]


def test_a_dis_crew_repairs_a_simnet_tank_in_its_simulators_own_codes(rig):
    (asked,) = rig.from_simnet(datagram(frames.resupply(11, [], vehicle_type=M1, simulator=3)))
    (repair,) = rig.from_dis(dis_pdu(9, 3, ident(BLUE), ident(RED), pack(">H2x", 2010)))
    done = response(pdu(16, ident(BLUE), ident(RED), bytes(4)), (2, 1), (1, 8), repair["apdu"].transaction)
    (answer,) = rig.from_simnet(done, done)
    assert (asked["service"], repair["repair"], repair["apdu"].service) == (2, 13, Service.REQUEST)
    assert (answer["name"], answer["result"]) == ("repair_response", 1)


def test_a_simnet_repair_waits_for_the_dis_answer_which_is_then_cached(rig):
    repair = request(pdu(15, ident(RED), ident(BLUE), pack(">HH", 3, 0)), (1, 8), (2, 1), 9)
    (done,) = rig.from_simnet(repair, repair)
    assert (done["name"], done["repair"], sent_as(rig, Service.RESPONSE)) == ("repair_complete", 1, [])
    rig.from_dis(dis_pdu(10, 3, ident(RED), ident(BLUE), b"\2\0\0\0"))
    rig.from_simnet(repair)
    assert rig.simnet_bytes[-2:] == [response(pdu(16, ident(RED), ident(BLUE), b"\1\0\0\0"), (1, 8), (2, 1), 9)] * 2


@pytest.mark.parametrize("addressee", [BLUE, (1, 0xFFFF, 0xFFFF)])
def test_remove_entity_deactivates_a_simnet_vehicle_and_is_acknowledged(rig, addressee):
    (asked,) = rig.from_dis(dis_pdu(12, 5, ident((2, 9, 0)), ident(addressee), pack(">I", 70_000)))
    answer, last = rig.from_simnet(response(pdu(4, ident(BLUE), bytes(2)), (2, 9), (1, 8), asked["apdu"].transaction))
    assert (asked["name"], asked["vehicle"], asked["apdu"].respondent) == ("deactivate_request", BLUE, (1, 8))
    assert (answer["addressee"], answer["request"], answer["acknowledged"], answer["response"]) == (
        (2, 9, 0),
        70_000,
        2,
        1,
    )
    assert (last["entity"], last["appearance"]) == (BLUE, 1 << 23)


def test_a_simnet_request_to_deactivate_a_dis_entity_is_a_remove_entity(rig):
    (removal,) = rig.from_simnet(request(frames.deactivate(RED), (1, 3), (2, 1), 9))
    rig.from_dis(dis_pdu(15, 5, ident(RED), ident(removal["originator"]), pack(">HHI", 2, 1, removal["request"])))
    assert (removal["name"], removal["addressee"]) == ("remove_entity", RED)
    assert rig.simnet_bytes[-1] == response(pdu(4, ident(RED), bytes(2)), (1, 3), (2, 1), 9)


def test_a_status_query_that_dis_cannot_answer_is_declined_rather_than_left_to_time_out(rig):
    rig.from_simnet(request(pdu(4, bytes([1]) + bytes(31)), (1, 3), (2, 1), 9, protocol=2))
    assert rig.simnet_bytes[-1] == response(pdu(5, b"\2"), (1, 3), (2, 1), 9, protocol=2)


def test_a_radar_is_an_emission_and_comes_back_with_the_same_radiated_power(rig):
    (emission,) = rig.from_simnet(datagram(frames.radiate([RED])))
    (system,) = emission["systems"]
    (beam,) = system["beams"]
    assert (system["words"], beam["words"], beam["function"], beam["targets"][0]["target"]) == (20, 15, 4, RED)
    assert (beam["power_dbm"], beam["pulse_width_us"], *system["location"]) == approx((60, 1, 0, 0, -2.8), abs=1e-4)
    (back,) = rig.from_dis(rig.dis_bytes[-1])
    assert (back["mode"], back["duty_cycle"], back["targets"]) == (3, 2, [RED])
    assert (back["power"] * back["antenna_gain"], back["frequency"], *back["location"]) == approx(
        (1000, 9.5e9, 1000, 2000, 14)
    )


def test_markers_are_entities_and_marker_entities_are_markers(rig):
    flags = rig.from_simnet(datagram(frames.markers((7, (10, 20, 0), 270), (8, (30, 40, 0), 0))))
    assert [(each["entity"], each["type"][:5], each["algorithm"]) for each in flags] == [
        ((1, 5, number), (5, 1, 0, 6, 2), 1) for number in (7, 8)
    ]
    assert body_axes(flags[0]["euler"]) == approx(body_axes(FACING_EAST), abs=1e-6)
    (back,) = rig.from_dis(rig.dis_bytes[-2])
    assert (back["simulator"], back["force"]) == ((1, 5), 2)
    assert back["markers"] == [
        {"location": approx((10, 20, 0)), "orientation": approx(3 << 30, abs=100), "identifier": 7}
    ]


def test_a_pdu_with_no_counterpart_is_counted(rig):
    assert not rig.from_simnet(datagram(pdu(5, bytes(8)), protocol=2))
    assert rig.tally["simnet", "status_response", Outcome.NO_COUNTERPART] == 1


def test_indirect_fire_that_would_pass_the_limit_of_delayed_bursts_is_counted(rig, monkeypatch):
    monkeypatch.setattr("gateway.translation.simnet.message_bridge.MAX_DELAYED", 1)
    assert not rig.from_simnet(datagram(frames.indirect_fire([0, 500, 250])))
    assert rig.tally["simnet", "indirect_fire", Outcome.TABLE_FULL] == 1


def test_transaction_ids_wrap_and_open_transactions_are_limited():
    originator, asked = transactions.Originator(), Apdu(Service.REQUEST, 1, 1, (1, 1), b"", (2, 2))
    numbers = [originator.begin(0, asked, "context").transaction for _ in range(65_537)]
    assert numbers[-2:] == [65_535, 0]
    assert len(originator.advance(transactions.RETRY_NS)[0]) == transactions.MAX_OPEN


def test_a_response_that_is_not_cached_is_asked_for_afresh():
    respondent, asked = transactions.Respondent(), Apdu(Service.REQUEST, 1, 2, (1, 1), b"", (2, 2))
    assert respondent.is_new(0, asked)
    respondent.respond(0, asked, cache=False)
    assert respondent.is_new(1, asked)


def test_old_event_links_give_way_to_new_ones(monkeypatch):
    monkeypatch.setattr(context, "MAX_LINKS", 2)
    links = EventLinks()
    events = [links.from_simnet(1, (1, 1, vehicle), 7).event[2] for vehicle in (1, 2, 3, 4)]
    assert events == [7, 65_535, 65_534, 7]


def test_the_oldest_request_is_forgotten_when_too_many_have_been_heard(monkeypatch):
    monkeypatch.setattr(transactions, "MAX_REMEMBERED", 2)
    respondent = transactions.Respondent()
    asked = [Apdu(Service.REQUEST, 1, 2, (1, site), b"", (2, 2)) for site in (1, 2, 3)]
    assert [respondent.is_new(0, each) for each in (*asked, asked[2], asked[0])] == [True, True, True, False, True]


def test_a_minefield_and_a_lane_reach_dis_with_their_shapes():
    exercise, place = local_bridge()
    place.send(datagram(frames.minefield()) + datagram(frames.lane()))
    exercise.run(seconds=1)
    mines, lane = place.payloads(1)
    assert (mines[2:4], len(mines), unpack_from(">3H2xBB", mines, 12)) == (bytes([37, 8]), 104, (1, 5, 9, 2, 3))
    assert unpack_from(">H", mines, 68) + unpack_from(">2BH2B", mines, 96) == (2 | 8, 2, 2, 225, 3, 8)
    corners = [unpack_from(">2f", mines, 72 + 8 * n) for n in range(3)]
    assert [math.dist(corners[0], each) for each in corners] == approx([0, 10, 10], abs=0.05)
    assert corners[1][1] - corners[0][1] == approx(10, abs=0.1), "x is east"
    assert (lane[2:4], len(lane), lane[26:28], lane[36:40]) == (bytes([44, 9]), 104, bytes([1, 1]), bytes([1, 7, 1, 0]))
    assert unpack_from(">2f", lane, 84) == approx((60, 4), abs=0.1)

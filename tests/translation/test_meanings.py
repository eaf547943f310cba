"""What crosses between SIMNET and DIS means the same on both sides, and every request is answered."""

import math
from struct import pack

import pytest

from gateway.translation.draft import messages
from gateway.translation.simnet import message_bridge
from gateway.translation.simnet.type_table import TypeTable, pack_type, warhead_of
from gateway.wire import dis, dis1991, dis_messages
from gateway.wire.simnet import ethernet, object_types
from gateway.wire.simnet.association import Apdu, Service
from tests.stories.translation.test_simnet_sites import HIT, SIMNET, simnet_sites
from tests.support import draft_pdus, pdus
from tests.support import simnet_frames as frames
from tests.support.bridge_rig import DIS_M107, DIS_SABOT, detonation, dis_pdu, entity_state, entity_type, names
from tests.support.exercise import two_sites
from tests.support.loads import speech
from tests.support.simnet_frames import FUEL, ident, pdu, request, response
from tests.translation.test_message_bridge import (
    BLUE,
    RED,
    rig,  # noqa: F401
    sent_as,
)

# ruff: noqa: F811


@pytest.mark.parametrize("munition", [DIS_M107, DIS_SABOT, (2, 9, 225, 2, 73, 0, 0), (2, 2, 225, 1, 1, 0, 0)])
@pytest.mark.parametrize("warhead", [2000, 2010, 3000, 4000])
def test_a_harmless_round_stays_harmless(munition, warhead):
    assert warhead_of(TypeTable().munition_to_simnet(pack_type(munition), warhead)) == warhead - warhead % 1000


@pytest.mark.parametrize("munition", [(2, 2, 222, 2, 11, 0, 0), (2, 8, 222, 2, 7, 0, 0), (2, 9, 222, 2, 9, 0, 0)])
@pytest.mark.parametrize("warhead", [1000, 1600, 5000])
def test_a_substitute_is_a_listed_round_with_the_same_warhead(munition, warhead):
    table = TypeTable()
    code = table.munition_to_simnet(pack_type(munition), warhead)
    assert warhead_of(code) == warhead and table.has_row(code)


def test_a_guided_bomb_does_not_become_an_anti_tank_missile():
    assert object_types.unpack(TypeTable().to_simnet(pack_type((2, 9, 222, 1, 3, 0, 0))))[1] == 6


@pytest.mark.parametrize("result", [5, 30])
def test_a_detonation_that_names_its_target_hits_it(rig, result):
    (hit,) = rig.from_dis(detonation(result=result))
    assert (hit["name"], hit["result"], hit["target"]) == ("impact", 3, BLUE)


def test_an_offer_holds_only_what_was_asked_for_and_under_its_type(rig):
    foreign = 2, 2, 222, 2, 11, 0, 0
    (asked,) = rig.from_dis(dis_pdu(5, 3, ident(RED), ident(BLUE), b"\1\1\0\0", entity_type(foreign) + pack(">f", 5)))
    goods = pack(">IfIf", asked["munitions"][0]["munition"], 4, FUEL, 9)
    (offer,) = rig.from_simnet(frames.datagram(pdu(12, ident(RED), ident(BLUE), pack(">IH5xB", 0, 0, 2), goods)))
    assert offer["supplies"] == [{"type": foreign, "quantity": 4}]


def test_a_repair_with_no_counterpart_is_refused_and_not_ignored(rig):
    rig.from_simnet(request(pdu(15, ident(RED), ident(BLUE), pack(">HH", 3, 7)), (1, 8), (2, 1), 9))
    assert [(each["name"], each["result"]) for each in sent_as(rig, Service.RESPONSE)] == [("repair_response", 1)]
    rig.from_dis(dis_pdu(9, 3, ident(BLUE), ident(RED), pack(">H2x", 1500)))
    assert (rig.dis[-1]["name"], rig.dis[-1]["result"]) == ("repair_response", 2)


@pytest.mark.parametrize(("repair", "code"), [(150, 3), (120, 7), (4700, 14), (100, 15), (40, 1)])
def test_dis_repairs_that_the_m1_has_codes_for(rig, repair, code):
    assert rig.from_dis(dis_pdu(9, 3, ident(BLUE), ident(RED), pack(">H2x", repair)))[0]["repair"] == code


@pytest.mark.parametrize("exercise", [0, 1])
@pytest.mark.parametrize("service", [Service.DATAGRAM, Service.REQUEST])
def test_a_status_query_finds_a_dis_vehicle(rig, service, exercise):
    def ask(vehicle):
        query = pdu(4, pack(">BBH", 3, 0, 0), ident(vehicle), bytes(22))
        query = query[:2] + bytes([exercise]) + query[3:]
        rig.from_simnet(Apdu(service, exercise, 2, (1, 8), query, (2, 1), vehicle[2]).encode())
        return [each["vehicle"] for each in rig.simnet if each["name"] == "vehicle_status"]

    assert (ask((2, 1, 9)), ask(RED), ask((0, 0, 0))) == ([], [RED], [RED, RED])


def test_answers_to_a_status_query_stop_at_the_limit(rig, monkeypatch):
    monkeypatch.setattr(message_bridge, "MAX_ANSWERS", 2)
    for number in range(2, 6):
        rig.from_dis(pdus.tank((2, 1, number)))
    rig.from_simnet(Apdu(Service.DATAGRAM, 1, 2, (1, 8), pdu(4, pack(">BBH", 3, 0, 0), bytes(28))).encode())
    assert sum(each["name"] == "vehicle_status" for each in rig.simnet) == 2


def test_a_reliable_removal_gets_the_reliable_answer(rig):
    (asked,) = rig.from_dis(dis_pdu(52, 10, ident((2, 1, 0)), ident(BLUE), pack(">B3xI", 0, 77)))
    done = response(pdu(4, ident(BLUE), bytes(2)), (2, 1), (1, 8), asked["apdu"].transaction)
    assert [(each["kind"], each["request"]) for each in rig.from_simnet(done)[:1]] == [(55, 77)]


def test_a_parked_entity_with_a_heartbeat_of_a_minute_stays_in_simnet(rig):
    for minute in range(1, 4):
        rig.wait(60)
        rig.from_dis(entity_state(RED, seconds=60 * minute))
    assert set(names(rig.simnet)) == {"vehicle_appearance"}
    rig.wait(150)
    assert names(rig.simnet)[-1] == "deactivate_request"


@pytest.mark.parametrize(
    "odd", [frames.fire()[:32], frames.appearance((1, 1, 7), rotation=(2,) * 9)], ids=["short", "no rotation"]
)
def test_a_pdu_that_we_cannot_read_still_crosses_between_simnet_sites(odd):
    exercise = simnet_sites()
    exercise.near.send(frames.datagram(odd))
    exercise.run(1)
    assert any(frames.datagram(odd) in each for each in exercise.far.payloads())


@pytest.mark.parametrize(("outage_s", "arrives"), [(4, True), (12, False)])
def test_a_transaction_expires_when_its_originator_has_given_up(outage_s, arrives):
    exercise = simnet_sites()
    exercise.cut(outage_s)
    exercise.near.send(HIT)
    exercise.run(outage_s + 8)
    assert any(HIT in each for each in exercise.far.payloads()) == arrives


def test_a_simnet_site_is_not_sent_what_it_would_discard():
    exercise = two_sites(far_lan=SIMNET)
    exercise.run(2)
    before = exercise.near.peer().link.sent_bytes
    exercise.near.play([*speech(1, 5), (0, pdus.pdu(20, 5, bytes(range(250)) * 4))])
    exercise.run(5)
    assert exercise.near.peer().link.sent_bytes - before < 1000


def test_a_long_frame_says_nothing_of_its_senders_framing():
    short, long = frames.datagram(frames.fire()), frames.datagram(frames.fire()).ljust(1496, b"\0")
    for framing in ethernet.Framing.SNAP, ethernet.Framing.ETHERNET:
        assert [ethernet.framing_of(ethernet.wrap(each, bytes(6), framing)) for each in (short, long)] == [
            framing,
            None,
        ]


def modern(*draft_bytes):
    reader = messages.DraftReader()
    return [dis_messages.decode(reader.to_modern(dis1991.decode(each), 0)) for each in draft_bytes]


def changed(kind, **fields):
    return dis1991.encode({**dis1991.decode(draft_pdus.EVERY_KIND[kind]), **fields})


@pytest.mark.parametrize(("old", "new"), [(5100, 5300), (5200, 4840), (5300, 5500)])
def test_the_drafts_decoders_lasers_and_computers(old, new):
    assert modern(changed(10, repair=old))[0]["repair"] == new


def test_the_drafts_diesel_and_its_all_round_radar():
    assert modern(draft_pdus.EVERY_KIND[7])[0]["supplies"][0]["type"] == (6, 3, 0, 3, 2, 0, 0)
    system = {**dis1991.decode(draft_pdus.EVERY_KIND[5])["systems"][0], "sweep": (0, -(2**31), 0, 0)}
    assert modern(changed(5, systems=[system]))[0]["systems"][0]["beams"][0]["sweep"][1] == pytest.approx(math.pi)


def test_the_drafts_change_indicator_counts_on_and_its_neutral_rudder_is_straight():
    assert [each["parts"][0]["change"] for each in modern(*[draft_pdus.state()] * 3)] == [1, 2, 3]
    rudder = {"parameters": [{"type": 1011, "value": pack(">d", 2**31)}]}
    assert modern(changed(1, parts=[rudder]))[0]["parts"][0]["value"] == pytest.approx(0)


@pytest.mark.parametrize(("kind", "bits", "shown"), [(4, 3, 3 << 16), (3, 0b110001, 1 << 16 | 2 << 24 | 2 << 26)])
def test_the_drafts_smoke_density_and_soldiers_weapons(kind, bits, shown):
    (state,) = modern(changed(1, type=(kind, 1, 0, 0, 0, 0, 0), appearance=bits))
    assert state["appearance"] == shown
    assert dis1991.decode(messages.to_draft(state))["appearance"] == bits


def test_the_drafts_speed_brake_goes_out_and_in():
    jets = [changed(1, type=(1, 2, 0, 0, 0, 0, 0), appearance=bits, parts=[]) for bits in (1 << 4, 0)]
    assert [[(each["part"], each["value"]) for each in jet["parts"]] for jet in modern(*jets)] == [
        [(3137, 1)],
        [(3137, 0)],
    ]


def test_the_drafts_deactivate_ends_its_entity():
    ending = draft_pdus.draft(16, ident(draft_pdus.A), b"\2\0")
    last = modern(draft_pdus.state(), ending)[1]
    assert last["appearance"] & dis.DEACTIVATED and dis1991.decode(messages.to_draft(last))["kind"] == 16
    assert dis1991.decode(draft_pdus.draft(18, bytes(40)))["kind"] == 18


def test_news_between_slow_heartbeats_does_not_pass_for_a_fast_one(rig):
    for wait_s, bits in (60, 0), (60, 0), (5, 1 << 12), (5, 0), (60, 0):
        rig.wait(wait_s)
        rig.from_dis(entity_state(RED, bits=bits))
    assert set(names(rig.simnet)) == {"vehicle_appearance"}


@pytest.mark.parametrize("velocity", [(0, 0, 0), (0, 0, 1)])
def test_one_outage_does_not_make_a_brisk_entity_linger(rig, velocity):
    for wait_s in [1, 60] + [1] * 70:
        rig.wait(wait_s)
        rig.from_dis(entity_state(RED, velocity=velocity))
    rig.wait(13)
    assert names(rig.simnet)[-1] == "deactivate_request"

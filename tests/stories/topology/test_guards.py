"""Rules and interest, as they come, neither leak nor silence."""

import struct

import pytest

from gateway.wire import mentions
from tests.support import pdus
from tests.support.aggregates import aggregates
from tests.support.loads import chat
from tests.support.networks import Network
from tests.support.watching import (
    JET,
    RANGES,
    VIEWER,
    at,
    circle,
    filtering,
    heard,
    parked,
    placed,
    repeated,
    shown,
    watching,
)

MISSILE = 2, 1, 225, 1, 2, 0, 0


def deny(**keys):
    return {"area": [circle("range", 10, "1km")], "rule": [{"name": "hide", "action": "deny", **keys}]}


@pytest.mark.parametrize("fire_s", [0.9, 1.1], ids=["after its Fire", "before it"])
def test_a_denied_jets_missile_is_denied_too(fire_s):
    exercise = filtering(deny(marking="RAID*"))
    exercise.near.play(parked(1, at(10), entity_type=JET, marking=b"RAID1"))
    exercise.near.play(parked(2, at(10)))
    for shooter in 1, 2:
        exercise.near.send(pdus.fire(shooter, munition=10 + shooter), after_s=fire_s)
        exercise.near.play(parked(10 + shooter, at(10), entity_type=MISSILE), after_s=1)
    exercise.run(5)
    assert {state.id[2] for state in pdus.states(exercise.far.heard)} == {2, 12}


@pytest.mark.parametrize(("pdu_type", "force_at", "place_at"), [(37, 20, 32), (43, 26, 32)])
@pytest.mark.parametrize("keys", [{"force": 2}, {"area": "range"}], ids=str)
def test_minefields_and_objects_are_judged_by_their_own_force_and_place(pdu_type, force_at, place_at, keys):
    exercise, things = filtering(deny(**keys)), []
    for force, east_km in (2, 10), (1, 30):
        thing = bytearray(pdus.pdu(pdu_type, 8, pdus.packed_id(force) + bytes(78)))
        thing[force_at] = force
        struct.pack_into(">3d", thing, place_at, *at(east_km))
        things.append(bytes(thing))
        exercise.near.send(things[-1])
    exercise.run(1)
    assert exercise.far.payloads() == things[1:]


def test_ids_in_area_aimpoints_and_information_operations_are_read():
    aimpoint = struct.pack(">IH2xHH", 4001, 64, 1, 1) + bytes(40) + pdus.packed_id(7) + bytes(6)
    node = struct.pack(">IH2x", 5501, 16) + pdus.packed_id(7) + bytes(2)
    for pdu_type, start, record in (68, 88, aimpoint), (70, 56, node), (71, 40, node):
        pdu = pdus.pdu(pdu_type, 2, bytes(start - 14) + b"\0\1" + record)
        assert [key & 0xFFFF for key in mentions.mentions(pdu).targets] == [7]


def test_a_denied_units_name_is_not_given_to_our_own_aggregates():
    exercise = watching(deny(pdu_type=33), beyond="aggregate")
    unit = bytearray(pdus.aggregate(50, b"Ghost troop")[:132]) + pdus.packed_id(1) + pdus.packed_id(2)
    struct.pack_into(">H", unit, 8, len(unit))
    struct.pack_into(">4H", unit, 124, 0, 2, 0, 0)
    for entity in 1, 2:
        exercise.near.play(parked(entity, at(40)))
    exercise.near.play(repeated(lambda time_s: bytes(unit)))
    exercise.run(20)
    assert aggregates(exercise.far.heard) and not [each for each in exercise.far.payloads() if b"Ghost" in each]


def test_a_reload_in_an_outage_denies_what_is_queued_and_keeps_the_rest():
    network = Network("a-b")
    network.cut("a", "b", 10)
    network.run(7)
    sent = [chat((1, application, 0), 1) for application in (1, 2)]
    network["a"].play((0, each) for each in sent)
    network.run(1)
    network.reload("a", "a-b", peers={"b": {"queue_size": "8MB"}}, **deny(simulator="1:2"))
    network.run(10)
    assert network["b"].payloads() == sent[:1]


def test_a_radio_with_no_entity_is_held_only_until_every_entity_must_have_been_heard():
    exercise = filtering(deny(force="opposing", marking="RAID*"))
    exercise.near.play(repeated(pdus.transmitter, 9))
    exercise.run(70)
    assert not exercise.far.heard and exercise.near.said("1:1:9")
    exercise.run(15)
    assert heard(exercise.far, 25)


def test_a_rule_on_a_hub_leaves_a_spoke_its_aggregates():
    network = Network(
        "hub>a hub>b", hub={"lans": [], **deny(marking="RAID*")}, b={"interest": RANGES | {"beyond": "aggregate"}}
    )
    network["b"].play(parked(VIEWER, at(0)))
    for entity, marking in enumerate((b"A", b"B", b"RAID"), 1):
        network["a"].play(parked(entity, at(40), marking=marking))
    network.run(30)
    assert aggregates(network["b"].heard)[-1].count == 2


def test_a_jet_hears_a_radar_as_far_as_the_radio_horizon():
    exercise = filtering(None, {"interest": RANGES})
    exercise.far.play(parked(VIEWER, [each * 1.001 for each in at(0)], entity_type=JET))
    for entity, east_km in (1, 60), (2, 900):
        exercise.near.play(parked(entity, at(east_km)))
        exercise.near.play(repeated(pdus.emission, entity), after_s=0.1)
    exercise.run(10)
    assert set(heard(exercise.far, 23)) == {1}


def test_an_entity_that_is_no_viewer_can_still_be_shelled():
    exercise = watching(viewers=[":".join(map(str, VIEWER))])
    exercise.far.play(parked((2, 1, 77), at(80)))
    exercise.near.play(parked(1, at(100)))
    exercise.run(5)
    exercise.near.send(placed(pdus.detonation(1), at(80.05)))
    exercise.run(1)
    assert heard(exercise.far, 3) == [1]


def test_an_entity_is_shown_before_it_is_handed_over():
    exercise = watching()
    exercise.near.play(parked(1, at(100)))
    exercise.run(5)
    assert not shown(exercise.far)
    parties = pdus.packed_id((1, 1, 0)) + pdus.packed_id((*VIEWER[:2], 0))
    exercise.near.send(pdus.pdu(35, 7, parties + bytes(6) + pdus.packed_id(1) + bytes(4)))
    exercise.run(1)
    assert [each[2] for each in exercise.far.payloads() if each[2] != 33][:2] == [1, 35]

"""The receiving end: the format that it reads, its ids, lost peers and garbage."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from gateway.base.clock import NEVER, SECOND
from gateway.interest.aggregation.aggregator import Aggregator
from gateway.interest.aggregation.receiver import AggregateReceiver
from gateway.wire import aggregate, status
from gateway.world.messages import Message, MessageKind
from gateway.world.world import World
from tests.interest.aggregation.rig import PEER, Rig, at
from tests.support import pdus
from tests.support.aggregates import Aggregate, read_aggregate

# The example in docs/link-protocol-payloads.md. Every later release must read it.
BIRTH = bytes.fromhex("00 0f 0701020001000401 41 01 00 010100e101010300 08 00 a08d06 c801 00 00 14 00 c002 10 08")
FIX = bytes.fromhex("0c 904e 00 28 00 c002 10 08")
END = bytes.fromhex("0a 01 01 07")


def shown_after(*payloads: bytes, origin: int = 1, site_name: str = "far") -> list[Aggregate]:
    """The payloads come ten seconds apart."""
    world = World()
    aggregate_receiver = AggregateReceiver(world, origin, site_name)
    for index, payload in enumerate(payloads):
        aggregate_receiver.take(index * 10 * SECOND, index * 10 * SECOND, 0, payload)
        aggregate_receiver.write(index * 10 * SECOND)
    return [read_aggregate(message.data) for message in world.messages]


def test_the_documented_example_reads_as_documented():
    born, moved, ended = shown_after(BIRTH, FIX, END)
    assert (born.force, born.marking, born.members) == (2, "A", {pdus.TANK: 4})
    assert (born.centre, born.velocity, born.dimensions) == ((800_000, 1600, 0), (0, 16, 0), (2048,) * 3)
    assert (moved.centre, moved.velocity) == ((800_000, 1920, 0), (0, 40, 0))
    assert (ended.id, ended.count) == (born.id, 0)


def test_a_second_group_is_placed_from_the_first_and_may_name_its_types_by_number():
    second = bytes.fromhex("8701 0609010001010000 02 01 00 030100e101200100 02 04 00 00 13 00 00 00 00 00 00 00")
    [wrecks] = [each for each in shown_after(BIRTH, FIX, second) if each.id[2] != 1]
    assert (wrecks.id[2], wrecks.version, wrecks.exercise, wrecks.marking) == (16, 6, 9, "Friendly land wrecks")
    assert wrecks.members == {pdus.TANK: 1, (3, 1, 225, 1, 32, 1, 0): 2}
    assert (wrecks.centre, wrecks.velocity, wrecks.dimensions) == ((800_000, 1590, 0), (0, 0, 0), (2, 2, 2))


@pytest.mark.parametrize(
    "payloads",
    [
        [FIX],
        [END],
        [BIRTH, BIRTH[1:]],
        [BIRTH[:-1]],
        [BIRTH, b"\n\x01\x01\t"],
        [BIRTH, b"\n\x01\x02\x01"],
        [b"\x00\x00"],
        [b"\xff" * 9],
        [BIRTH, b"\n\x01\x01\xfe\xff\xff\x07"],
    ],
)
def test_what_no_gateway_sends_is_refused(payloads):
    with pytest.raises(ValueError, match="summary"):
        shown_after(*payloads)


def test_damaged_payloads_are_refused_or_give_well_formed_pdus():
    world, rng, shown = World(), random.Random(1), 0
    aggregate_receiver = AggregateReceiver(world, 1)
    for turn in range(3000):
        damaged = bytearray(BIRTH + FIX + FIX)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        with suppress(ValueError):
            aggregate_receiver.take(turn * SECOND, turn * SECOND, 0, bytes(damaged))
        aggregate_receiver.write(turn * SECOND)
        shown += sum(aggregate.roll_of(message.data) is not None for message in world.messages)
        assert all(len(message.data) == int.from_bytes(message.data[8:10]) <= 8192 for message in world.messages)
        world.messages.clear()
    assert shown > 1000


def test_peers_and_gateways_have_ids_of_their_own():
    galleries = [(1, "far"), (2, "far"), (1, "hub")]
    assert len({shown_after(BIRTH, origin=origin, site_name=name)[0].id for origin, name in galleries}) == 3


def test_groups_give_way_to_a_simulator_that_uses_their_address():
    rig = Rig()
    rig.hear(rig.state(n, at(40), force=n) for n in (1, 2))
    rig.run(1)
    taken, other = (each.id for each in rig.standing)
    rival = pdus.aggregate(taken)
    rig.far_world.post(Message(0, 0, MessageKind.STATUS, rig.far_ns, rival, status.subject_of(rival)))
    rig.heard.clear()
    rig.run(20)
    assert [(each.id, each.count) for each in rig.heard if each.id[:2] == taken[:2]] == [(other, 0)]
    assert rig.headcount == 2


def test_heartbeats_of_groups_that_came_together_spread_out():
    rig = Rig()
    rig.hear(rig.state(n, at(40), force=n) for n in range(1, 101))
    rig.run(40)
    assert max(Counter(int(each.time_s) for each in rig.heard if each.time_s > 20).values()) <= 30


def test_groups_stand_still_while_the_peer_is_lost_and_go_on_when_it_is_back():
    rig = Rig()
    rig.put(1, at(40), (0, 0, 16))
    rig.run(5)
    rig.aggregate_receiver.hold(rig.far_ns)
    rig.run(20)
    assert (rig.standing[0].velocity, rig.standing[0].centre[2]) == ((0, 0, 0), pytest.approx(1080, abs=16))
    rig.aggregate_receiver.carry_on(rig.far_ns)
    rig.deliver()
    assert rig.standing[0].centre[2] == pytest.approx(1400, abs=16)


def test_groups_that_were_given_up_end_once_and_return_with_their_peer():
    rig = Rig()
    rig.put(1, at(40))
    rig.run(1)
    rig.aggregate_receiver.hold(rig.far_ns)
    rig.run(59)
    assert rig.headcount == 1
    rig.run(30)
    assert (rig.aggregate_receiver.groups, rig.aggregate_receiver.deadline_ns) == (0, NEVER)
    rig.aggregate_receiver.carry_on(rig.far_ns)
    rig.deliver()
    assert [each.count for each in rig.heard if each.time_s > 60.5] == [0, 1]


def test_the_groups_of_a_peer_that_has_restarted_never_return():
    rig = Rig()
    rig.put(1, at(40))
    rig.run(1)
    for step in rig.aggregate_receiver.hold, rig.aggregate_receiver.end_all, rig.aggregate_receiver.carry_on:
        step(rig.far_ns)
    rig.run(15)
    assert [each.count for each in rig.heard] == [1, 0]


def test_an_address_that_a_regular_heartbeat_already_has_is_never_used():
    rig, taken = Rig(), shown_after(BIRTH, origin=PEER)[0].id
    rival = pdus.aggregate(taken)
    rig.far_world.post(Message(0, 0, MessageKind.STATUS, rig.far_ns, rival, status.subject_of(rival), 5 * SECOND))
    rig.run(1)
    rig.put(1, at(40))
    rig.run(1)
    assert rig.heard[0].id[:2] != taken[:2]


def test_a_new_sender_voids_the_groups_of_the_old_one():
    rig = Rig()
    rig.hear(rig.state(n, at(40), force=n) for n in (1, 2, 3))
    rig.run(1)
    rig.aggregator = Aggregator(rig.world, rig.order_of_battle, rig.now_ns)
    rig.aggregator.join(rig.now_ns, rig.rows(2))
    rig.run(1)
    assert rig.roll_call() == [("Opposing land", 1)]

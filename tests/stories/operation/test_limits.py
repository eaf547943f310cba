"""Each story passes one limit, and sees a counted refusal that costs nothing else. A large limit is made small."""

import pytest
import zstandard

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.outcomes import Fate, Intake
from gateway.base.varint import MalformedError
from gateway.interest import event_relevance, parties, rules
from gateway.interest.aggregation import aggregator, membership, order_of_battle, tree
from gateway.lan import simulators, status_reports
from gateway.replica import inbound
from gateway.replica.messages import queues, records, remote_heartbeats, talks, voice
from gateway.replica.messages.records import RecordKind
from gateway.replica.state import receiver
from gateway.site import exact_port
from gateway.world.table import DESCRIPTOR_BYTES, MAX_ENTITIES
from tests.endurance.memory import items_held
from tests.lan.bench import Bench
from tests.stories.exact.test_mixed_fidelity import exact
from tests.stories.lines.test_faulty_peer import faulty
from tests.stories.relevance import test_aggregates as aggregated
from tests.support import pdus
from tests.support.aggregates import unit_report
from tests.support.exercise import two_sites
from tests.support.loads import LINK_16, UNKNOWN_TYPE, speech
from tests.support.networks import Network
from tests.support.tracks import every
from tests.support.watching import shown

FORGETFUL = "._frequencies_hz", "._is_data_radio", "._fired"


def fill(place, counter: str, value: int) -> None:
    """Have a site's table take itself to be that full."""
    place.node.site._world.entities.ledger[counter] = value


def parked(numbers, until_s=30):
    return every(4, until_s, lambda time_s: [pdus.tank(number, time_s) for number in numbers])


@pytest.mark.parametrize(("counter", "most"), [("used", MAX_ENTITIES), ("arena_used", DESCRIPTOR_BYTES)])
def test_a_peers_entities_that_find_the_table_full_are_shown_once_it_has_room(counter, most):
    exercise = two_sites()
    fill(exercise.far, counter, most)
    exercise.near.play(parked([1, 2]))
    exercise.near.play([(0, pdus.tank(3)), (10**9, pdus.tank(3, 1, appearance=pdus.DEACTIVATED))])
    exercise.run(seconds=1.5)
    assert (exercise.far.peer().refused, shown(exercise.far)) == ({"table_full": 3}, set())
    fill(exercise.far, counter, 0)
    exercise.run(seconds=1)
    assert shown(exercise.far) == {1, 2}


def test_a_refused_entity_waits_for_its_lost_peer_and_only_so_many_wait(monkeypatch):
    monkeypatch.setattr(receiver, "MAX_BYTES", 200)
    exercise = two_sites()
    fill(exercise.far, "arena_used", DESCRIPTOR_BYTES)
    exercise.near.play(parked([1, 2]))
    exercise.cut(seconds=9, after_s=1)
    exercise.after(7, lambda: fill(exercise.far, "arena_used", 0))
    exercise.run(seconds=10)
    assert (exercise.far.peer().refused, shown(exercise.far)) == ({"table_full": 2}, set())
    exercise.run(seconds=4)
    assert shown(exercise.far) == {1}


def bombed(record: RecordKind, payload: bytes, count: int):
    exercise, bombs = two_sites(), [payload] * count

    def add_bomb(now_ns, packet, writer):
        while bombs:
            writer.add(record, now_ns, bombs.pop())

    with faulty(add_bomb):
        exercise.near.send(pdus.fire(1, number=1))
        exercise.run(seconds=2)
    exercise.near.send(pdus.fire(1, number=2))
    exercise.run(seconds=1)
    assert exercise.far.payloads()[-1] == pdus.fire(1, number=2)
    return exercise.far


def test_messages_beyond_a_burst_are_counted(monkeypatch):
    monkeypatch.setattr(inbound, "MAX_BURST_BYTES", 10_000)
    assert bombed(RecordKind.BULK, bytes(900), 14).peer().refused == {"burst": 4 + 1}  # and the shot behind them


@pytest.mark.parametrize(
    ("record", "payload"), [(RecordKind.CHANNEL, b""), (RecordKind.SILENCE, bytes(60_000))], ids=["small", "large"]
)
def test_a_stream_that_inflates_too_far_resets_the_link(monkeypatch, record, payload):
    monkeypatch.setattr(inbound, "MAX_INFLATED_BYTES", 100_000)
    far = bombed(record, payload, 200_000 // (100 + len(payload)))
    assert far.peer().refused == {"malformed": 1} and far.said("inflates")


def test_a_peers_heartbeats_beyond_the_limit_are_put_out_once_and_counted(monkeypatch):
    monkeypatch.setattr(remote_heartbeats, "MAX_SUBJECTS", 2)
    exercise = two_sites()
    exercise.near.play(every(0.5, 3, lambda time_s: [pdus.iff(number, time_s=time_s) for number in range(5)]))
    exercise.run(seconds=2.9)
    assert exercise.far.peer().refused == {"heartbeat": 3}
    assert len(exercise.far.heard) == 2 * 5 + 3 * 3


@pytest.mark.parametrize("size", [MAX_DATAGRAM_BYTES + 1, records.MAX_RECORD_BYTES + 1])
def test_a_message_that_no_datagram_could_hold_resets_the_link(size):
    assert bombed(RecordKind.BULK, bytes(size), 1).peer().refused == {"malformed": 1}


def test_a_stream_that_asks_for_a_larger_window_is_refused():
    parameters = zstandard.ZstdCompressionParameters(window_log=records.WINDOW_LOG + 1)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    with pytest.raises(MalformedError):
        list(
            records.RecordReader().records(stream.compress(bytes(3)) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
        )


def test_speakers_beyond_the_limit_are_shed_whole(monkeypatch):
    monkeypatch.setattr(talks, "MAX_TALKS", 2)
    exercise = two_sites()
    for speaker in 1, 2, 3:
        exercise.near.play(speech(speaker, seconds=0.2))
    exercise.run(seconds=1)
    assert exercise.near.peer().fates[Fate.SHED] == 5
    assert [pdu[17] for pdu in exercise.far.payloads() if pdu[2] == 26] == [1, 2] * 5


def test_exact_datagrams_on_too_many_channels_are_counted_and_still_reach_the_lans(monkeypatch):
    monkeypatch.setattr(exact_port, "MAX_CHANNELS", 0)
    network = Network("hub>a hub>b", a=exact("hub"))
    network["a"].send(pdus.tank(1))
    network.run(1)
    assert (network["hub"].peer().refused, network["hub"].payloads()) == ({"channels": 1}, [pdus.tank(1)])


def test_units_beyond_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(order_of_battle, "MAX_UNITS", 3)
    exercise = aggregated.watched()
    exercise.near.play((0, unit_report(100 + number, b"", [number])) for number in range(1, 6))
    exercise.run(seconds=1)
    assert exercise.near.snapshot().refused_units == 3


def distant(exercise, count: int):
    for number in range(1, count + 1):
        exercise.near.play(aggregated.parked(number, aggregated.at(50)))
    exercise.run(seconds=2)


def test_entities_that_find_no_room_for_a_group_are_counted(monkeypatch):
    full = tree.new_tree()
    full.forest["used"] = tree.MAX_GROUPS
    monkeypatch.setattr(aggregator, "new_tree", lambda: full)
    exercise = aggregated.watched()
    distant(exercise, 3)
    assert exercise.near.peer().picture.uncounted == 3


def test_a_crowd_joins_its_aggregates_a_few_in_each_pass(monkeypatch):
    monkeypatch.setattr(membership, "JOINS_A_PASS", 2)
    join, sizes = membership.Aggregator.join, []
    monkeypatch.setattr(membership.Aggregator, "join", lambda *given: (sizes.append(len(given[2])), join(*given)))
    exercise = aggregated.watched()
    distant(exercise, 9)
    assert (max(sizes), aggregated.roll_call(exercise)) == (2, [("Friendly land", 9)])


@pytest.mark.parametrize(("limit", "most"), [("MAX_SIBLINGS", 2), ("MAX_CONTENT_BYTES", 150)])
def test_a_lans_heartbeats_beyond_a_limit_are_forwarded(monkeypatch, limit, most):
    monkeypatch.setattr(status_reports, limit, most)
    bench = Bench()
    for _ in range(5):
        bench.send(*(pdus.emission(1, beams=[beam]) for beam in range(1, 6)))
        bench.run(2)
    intake = bench.inner.snapshot().intake
    assert intake[Intake.MESSAGE] >= 3 * 5 and intake[Intake.MESSAGE] + intake[Intake.HEARTBEAT] == 5 * 5


def test_bulk_beyond_the_queue_is_counted_and_the_rest_crosses():
    exercise = two_sites(peer={"queue_size": "100kB"})
    sent = [pdus.pdu(UNKNOWN_TYPE, 0, bytes([number]) * 888) for number in range(105)]  # each counts as 1,000 bytes
    exercise.near.play((0, pdu) for pdu in sent)
    exercise.run(seconds=2)
    assert (exercise.near.peer().fates[Fate.QUEUE_FULL], exercise.far.payloads()) == (5, sent[:100])


def test_speech_beyond_the_queue_is_shed(monkeypatch):
    monkeypatch.setattr(voice, "MAX_WAITING", 2)
    exercise = two_sites()
    exercise.near.play((0, pdu) for _, pdu in speech(1, seconds=0.2) if pdu[2] == 26)
    exercise.run(seconds=1)
    assert (exercise.near.peer().fates[Fate.SHED], len(exercise.far.heard)) == (2, 3)


def test_more_simulators_than_a_lan_remembers_are_all_heard():
    bench, count = Bench(), simulators.MAX_SIMULATORS + 1000
    bench.keeps, tank = False, pdus.tank(1)
    bench.send(*(tank[:14] + application.to_bytes(2) + tank[16:] for application in range(1, count + 1)))
    assert bench.world.live == bench.inner.snapshot().intake[Intake.STATE] == count


def test_tables_that_forget_stay_small_and_lose_nothing(monkeypatch):
    for module, name in (
        (parties, "MAX_RADIOS"),
        (queues, "MAX_RADIOS"),
        (event_relevance, "MAX_SHOTS"),
    ):
        monkeypatch.setattr(module, name, 2)
    exercise, sent = aggregated.watched(), []
    exercise.run(seconds=2)
    for number in range(1, 8):
        own = 1, number, 1
        sent += pdus.transmitter(own), pdus.signal(own, bytes(20), **LINK_16), pdus.fire(own, number=number)
    exercise.near.play((0, pdu) for pdu in sent)
    exercise.run(seconds=1)
    held = items_held(exercise.near.node.site)
    tables = [count for name, count in held.items() if name.endswith(FORGETFUL)]
    assert sum(0 < count <= 2 for count in tables) == len(FORGETFUL) and max(tables) <= 2
    assert set(sent) <= set(exercise.far.payloads())


def test_what_rules_remember_stays_small_and_the_rules_still_hold(monkeypatch):
    for module, name in (parties, "MAX_THINGS"), (parties, "MAX_LAUNCHES"), (rules, "MAX_SIMULATORS"):
        monkeypatch.setattr(module, name, 2)
    network = Network("a-b", a={"rule": [{"action": "deny", "force": 2}]})
    for number in range(1, 8):
        own = 1, number, 1
        sent = pdus.tank(own, force=2), pdus.transmitter(own), pdus.fire(own, munition=(1, number, 2))
        network["a"].play((0, pdu) for pdu in sent)
    network.run(2)
    held = items_held(network["a"].node.site)
    assert held["TrafficHistory.entities"] == held["TrafficHistory.things"] == held["InheritedDenies._denies"] == 2
    assert held["TrafficHistory._launches"] == 2 * 3  # each with its two fields
    assert not [pdu for pdu in network["b"].payloads() if pdu[2] in (1, 2, 25)]

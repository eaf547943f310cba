"""Each story passes one limit, and sees a counted refusal that costs nothing else. A large limit is made small."""

import pytest

from gateway.replica import inbound
from gateway.replica.picture import waiting
from gateway.replica.traffic.records import Record
from gateway.world.table import DESCRIPTOR_BYTES, MAX_ENTITIES
from tests import pdus
from tests.exercise import two_sites
from tests.site.test_faulty_peer import faulty
from tests.tracks import every
from tests.watching import shown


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
    monkeypatch.setattr(waiting, "MAX_BYTES", 200)
    exercise = two_sites()
    fill(exercise.far, "arena_used", DESCRIPTOR_BYTES)
    exercise.near.play(parked([1, 2]))
    exercise.cut(seconds=9, after_s=1)
    exercise.after(7, lambda: fill(exercise.far, "arena_used", 0))
    exercise.run(seconds=10)
    assert (exercise.far.peer().refused, shown(exercise.far)) == ({"table_full": 2}, set())
    exercise.run(seconds=4)
    assert shown(exercise.far) == {1}


def bombed(record: Record, payload: bytes, count: int):
    exercise, bombs = two_sites(), [payload] * count

    def add_bomb(now_ns, packet, outlet):
        while bombs:
            outlet.add(record, now_ns, bombs.pop())

    with faulty(add_bomb):
        exercise.near.send(pdus.fire(1, number=1))
        exercise.run(seconds=2)
    exercise.near.send(pdus.fire(1, number=2))
    exercise.run(seconds=1)
    assert exercise.far.payloads()[-1] == pdus.fire(1, number=2)
    return exercise.far


def test_messages_beyond_a_burst_are_counted(monkeypatch):
    monkeypatch.setattr(inbound, "MAX_BURST_BYTES", 10_000)
    assert bombed(Record.BULK, bytes(900), 14).peer().refused == {"burst": 4 + 1}  # and the shot behind them


@pytest.mark.parametrize(
    ("record", "payload"), [(Record.CHANNEL, b""), (Record.SILENCE, bytes(60_000))], ids=["small", "large"]
)
def test_a_stream_that_inflates_too_far_resets_the_link(monkeypatch, record, payload):
    monkeypatch.setattr(inbound, "MAX_INFLATED_BYTES", 100_000)
    far = bombed(record, payload, 200_000 // (100 + len(payload)))
    assert far.peer().refused == {"malformed": 1} and far.said("inflates")


def test_a_peers_heartbeats_beyond_the_limit_are_put_out_once_and_counted(monkeypatch):
    monkeypatch.setattr(inbound, "MAX_SUBJECTS", 2)
    exercise = two_sites()
    exercise.near.play(every(0.5, 3, lambda time_s: [pdus.iff(number, time_s=time_s) for number in range(5)]))
    exercise.run(seconds=2.9)
    assert exercise.far.peer().refused == {"heartbeat": 3}
    assert len(exercise.far.heard) == 2 * 6 + 3 * 3

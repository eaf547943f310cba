import pytest

from gateway.base.clock import MILLISECOND
from gateway.base.outcomes import Fate, Level, Traffic
from tests.support import pdus
from tests.support.exercise import KNOWN, two_sites
from tests.support.loads import (
    EXACT,
    chat,
    crowd,
    every,
    fates,
    is_subsequence,
    merged,
    noise,
    of_type,
    payloads,
    unknown,
)

ODDITIES = [
    *(b"", b"", b"\x07", noise(65_507), bytes(65_507), b"not DIS at all"),
    *(pdus.tank(1), pdus.tank(1), pdus.tank(1)[:100], pdus.tank(2, appearance=pdus.DEACTIVATED)),
    pdus.bundle(pdus.fire(1, 2), pdus.tank(1, 1), pdus.signal(1, noise(161))) + b"\xff",
    b"",
]


@pytest.mark.parametrize("mtu", [400, 1228, 9000])
def test_every_datagram_crosses_both_ways_byte_for_byte_on_a_bad_line(mtu):
    exercise = two_sites(loss="10%", jitter="30ms", peer={**EXACT, "mtu": mtu}, line={"duplication": 0.05})
    exercise.near.play(enumerate(ODDITIES))
    exercise.far.play(enumerate(reversed(ODDITIES)))
    exercise.settle()
    exercise.run(seconds=15)
    assert exercise.far.payloads() == ODDITIES
    assert exercise.near.payloads() == ODDITIES[::-1]
    assert fates(exercise.near) == fates(exercise.far) == {Fate.DELIVERED: len(ODDITIES)}


def test_the_senders_setting_decides_each_direction():
    exercise = two_sites(near_peer=EXACT, far_lan=KNOWN)
    exercise.near.send(pdus.tank(1))
    exercise.far.send(pdus.tank(2))
    exercise.run(seconds=11)
    assert exercise.far.payloads() == [pdus.tank(1)]
    assert [state.id for state in pdus.states(exercise.near.heard)][:3] == [(1, 1, 2)] * 3


def test_priorities_and_the_expiry_of_shots_do_not_apply():
    exercise = two_sites(peer=EXACT, priority=[{"rank": "high", "pdu_type": 22}])
    sent = [unknown(1), pdus.fire(1), pdus.signal(1, noise(160)), chat(1, 1)]
    exercise.cut(seconds=20)
    exercise.near.play(enumerate(sent), after_s=3)
    exercise.settle()
    assert exercise.far.payloads() == sent


def test_datagrams_keep_to_their_channels():
    lans = [{"channel": "main"}, {"channel": "radio"}, {"channel": "private"}]
    exercise = two_sites(peer=EXACT, near_lan=lans, far_lan=[lans[1], lans[0]])
    for number in range(6):
        exercise.near.send(unknown(number), after_s=number / 100, lan=number % 3)
    exercise.settle()
    assert exercise.far.payloads(lan=1) == [unknown(0), unknown(3)]
    assert exercise.far.payloads(lan=0) == [unknown(1), unknown(4)]
    assert fates(exercise.near) == {Fate.DELIVERED: 4, Fate.NO_CHANNEL: 2}


def test_at_the_age_limit_entity_state_is_dropped_first_and_that_is_said():
    exercise = two_sites(rate="56kbit", peer={**EXACT, "queue_age": "2s"})
    events = every(0.25, 10, lambda number: chat(1, number))
    sent = merged(events, crowd(range(1, 300), seconds=10))
    exercise.near.play(sent)
    exercise.run(seconds=9)
    assert exercise.near.peer().level == Level.SHEDDING
    exercise.settle()
    assert payloads(of_type(exercise.far.heard, 22)) == payloads(events)
    assert is_subsequence(exercise.far.payloads(), payloads(sent))
    assert fates(exercise.near)[Fate.EXPIRED] == len(sent) - len(exercise.far.heard) > 0
    assert exercise.near.said("datagrams of entity state that waited over 2 s, so the far side's copy is not exact")


def test_other_datagrams_last_twice_as_long_and_no_longer():
    exercise = two_sites(peer={**EXACT, "queue_age": "5s"})
    exercise.cut(seconds=20)
    for after_s, payload in (5, chat(1, 1)), (13, chat(1, 2)), (13, pdus.tank(1)), (19, pdus.tank(2)):
        exercise.near.send(payload, after_s)
    exercise.settle()
    assert exercise.far.payloads() == [chat(1, 2), pdus.tank(2)]
    assert exercise.near.said("other datagrams that waited over 10 s")


def test_at_the_size_limit_entity_state_is_dropped_first_and_that_is_said():
    exercise = two_sites(peer={**EXACT, "queue_size": "100kB"})
    events = every(0.1, 4, lambda number: chat(1, number))
    sent = merged(events, crowd(range(1, 200), seconds=4))
    exercise.cut(seconds=8)
    exercise.near.play(sent, after_s=3)
    exercise.settle()
    assert payloads(of_type(exercise.far.heard, 22)) == payloads(events)
    assert exercise.far.payloads()[-300:] == payloads(sent)[-300:]
    assert fates(exercise.near)[Fate.QUEUE_FULL] == len(sent) - len(exercise.far.heard) > 0
    assert exercise.near.said("of the oldest datagrams, because their queue is full")


def test_empty_datagrams_fill_the_queue_too():
    exercise = two_sites(peer={**EXACT, "queue_size": "100kB"})
    exercise.cut(seconds=8)
    exercise.near.play([(0, b"")] * 5000, after_s=3)
    exercise.run(seconds=4)
    assert exercise.near.peer().waiting == 1000


def test_a_queue_that_falls_behind_is_reported_before_anything_is_lost():
    exercise = two_sites(rate="56kbit", peer=EXACT)
    exercise.near.play(every(0.001, 0.07, lambda number: unknown(number, 1000)))
    exercise.settle()
    assert fates(exercise.near) == {Fate.DELIVERED: 70}
    assert len(exercise.near.said("messages have waited 5 s for the line")) == 1


@pytest.mark.parametrize("output_limit", [None, 500])
def test_a_busy_lans_datagrams_cross_in_runs_and_each_is_counted(output_limit):
    exercise = two_sites(peer={"fidelity": "exact"}, far_lan={"output_limit": output_limit} if output_limit else None)
    sent = [pdus.tank(n, records=[pdus.joint(1)] * (n % 3)) if n % 70 else pdus.fire(n) for n in range(1, 400)]
    sent[200] += bytes(16)
    exercise.near.play((0, each) for each in sent)
    exercise.run(seconds=3)
    assert exercise.far.payloads() == sent
    peer, lan = exercise.near.peer(), exercise.far.snapshot().lans[0]
    assert peer.offered == sum(peer.fates.values()) == lan.offered == sum(lan.fates.values()) == len(sent)
    assert sum(exercise.far.peer().latencies[Traffic.BULK].counts) < 50, "so few messages carried them"


def test_an_event_does_not_wait_for_the_next_bundle():
    exercise, shot = two_sites(peer={"fidelity": "exact"}), pdus.fire(1)
    exercise.near.send(pdus.tank(1))
    exercise.near.send(shot, after_s=0.005)
    exercise.run(seconds=1)
    assert exercise.far.heard[-1][1] == shot and exercise.far.heard[-1][0] < 62e6


def test_a_busy_lan_is_put_out_as_fast_as_it_was_heard():
    exercise, tanks = two_sites(rate="100Mbit", peer={"fidelity": "exact"}), [pdus.tank(n) for n in range(1, 101)]
    exercise.near.play((step * 4 * MILLISECOND, each) for step in range(250) for each in tanks)
    exercise.run(seconds=1.5)
    delays_ns = [heard_ns - place // 100 * 4 * MILLISECOND for place, (heard_ns, _) in enumerate(exercise.far.heard)]
    assert len(delays_ns) == 25_000 and max(delays_ns[10_000:]) - min(delays_ns) < 26 * MILLISECOND

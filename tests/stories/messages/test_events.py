import random

import pytest

from gateway.base.clock import to_ns
from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import chat, crowd, delays_s, every, fates, is_subsequence, of_type, payloads, speech, unknown

EVENT_TYPES = [*range(2, 23), *range(51, 67), 68, 69]
FLOODER = (7, 7, 1)


def shots(seconds: float):
    return every(0.25, seconds, lambda number: pdus.fire(1, 2, number))


def test_every_kind_of_event_crosses_unchanged_once_and_in_order_on_a_bad_line():
    exercise = two_sites(loss="20%", jitter="80ms", line={"duplication": 0.2})
    sent = every(0.02, 4, lambda number: unknown(number, 12 + number, EVENT_TYPES[number % len(EVENT_TYPES)]))
    exercise.near.play(sent)
    exercise.settle()
    assert exercise.far.payloads() == payloads(sent)
    assert fates(exercise.near) == {Fate.DELIVERED: len(sent)}


def test_like_events_are_not_taken_for_repeats():
    exercise = two_sites()
    exercise.near.play(every(1, 6, lambda _: pdus.fire(1)))
    exercise.run(seconds=20)
    assert exercise.far.payloads() == [pdus.fire(1)] * 6


def test_the_largest_event_crosses_the_smallest_mtu():
    exercise = two_sites(loss="5%", peer={"mtu": 400})
    sizes = []
    exercise.outward.drops = lambda _, datagram: bool(sizes.append(len(datagram) + 28))
    exercise.near.send(unknown(1, 65_507, pdu_type=20))
    exercise.settle()
    assert exercise.far.payloads() == [unknown(1, 65_507, pdu_type=20)]
    assert max(sizes) <= 400


@pytest.mark.parametrize(("rate", "within_s"), [("56kbit", 0.25), ("9.6kbit", 1.0)])
def test_shots_are_prompt_however_far_state_overloads_the_line(rate, within_s):
    exercise = two_sites(rate=rate)
    sent = every(0.7, 7, lambda number: pdus.fire(100 + number, 200 + number, number))
    exercise.near.play(crowd(range(1, 1000), seconds=9, interval_s=1))
    exercise.near.play(sent, after_s=1)
    exercise.run(seconds=9)
    assert max(delays_s(sent, exercise.far.heard, from_s=1)) < within_s


def test_shots_that_come_together_on_a_full_line_leave_in_short_packets():
    exercise = two_sites(rate="56kbit")
    sent = every(0.37, 9, lambda number: chat(1, number, 400))
    exercise.near.play(crowd(range(1, 1000), seconds=12, interval_s=0.5))
    exercise.near.play(sent, after_s=3)
    exercise.run(seconds=13)
    assert max(delays_s(sent, exercise.far.heard, from_s=3)) < 0.05 + 0.15


def test_a_shot_brings_the_entities_that_it_names_ahead_of_it():
    exercise = two_sites(rate="9.6kbit")
    exercise.near.play((0, pdus.tank(number)) for number in range(1, 1000))
    exercise.near.send(pdus.fire(998, 999), after_s=0.5)
    exercise.run(seconds=2)
    before = exercise.far.heard[: exercise.far.payloads().index(pdus.fire(998, 999))]
    assert pdus.states(before, 998)
    assert pdus.states(before, 999)


@pytest.mark.parametrize("newcomers", [0, 1500])
def test_the_news_of_their_targets_goes_with_a_volley_that_has_waited_for_a_full_line(newcomers):
    exercise, chance, targets = two_sites(rate="56kbit"), random.Random(1), range(2900, 2905)
    for step in range(26):
        reports = (pdus.tank(1 + each, step / 2, speed_mps=5, aside_m=chance.uniform(-2, 2)) for each in range(900))
        exercise.near.play([(to_ns((step + each / 900) / 2), report) for each, report in enumerate(reports)])
    exercise.near.play([(0, pdus.tank(target)) for target in targets])
    exercise.near.play(
        [(0, pdus.tank(5000 + each, aside_m=chance.uniform(-9e3, 9e3))) for each in range(newcomers)], after_s=8
    )
    hits = {}
    for volley in range(1, 13):
        time_s = 8 + volley / 3 + chance.random() / 20
        for target in targets:
            exercise.near.send(pdus.tank(target, time_s, appearance=volley), after_s=time_s)
        for target in targets:
            plain = pdus.detonation(1, target, volley)
            hits[volley, target] = plain[:48] + chance.randbytes(52) + plain[100:]
            exercise.near.send(hits[volley, target], after_s=time_s)
    exercise.run(seconds=13)
    heard, order = exercise.far.heard, exercise.far.payloads()
    shown = {key: pdus.states(heard[: order.index(hit)], key[1])[-1].appearance for key, hit in hits.items()}
    assert sum(appearance < volley for (volley, _), appearance in shown.items()) <= len(hits) / 10


@pytest.mark.parametrize("parts", [1, 3])
def test_a_coupled_state_whose_length_leaves_out_its_parts_crosses_unchanged_and_costs_no_shot(parts):
    exercise, whole = two_sites(), pdus.tank(5, status=pdus.COUPLED, records=[pdus.joint(1)] * parts)
    damaged = whole[:8] + (144).to_bytes(2) + whole[10:144] + b"\1" + whole[145:]
    exercise.near.send(damaged)
    exercise.near.play(shots(2))
    exercise.run(seconds=3)
    assert exercise.far.payloads().count(damaged) == 1
    assert payloads(of_type(exercise.far.heard, 2)) == payloads(shots(2))
    assert not any(exercise.far.peer().refused.values())


def test_a_simulator_that_floods_events_is_named_and_does_not_hold_up_the_others_shots():
    exercise = two_sites(rate="56kbit", peer={"queue_size": "200kB"})
    flood = every(0.005, 10, lambda number: chat(FLOODER, number, 200))
    exercise.near.play(flood)
    exercise.near.play(shots(8), after_s=2)
    exercise.run(seconds=11)
    assert max(delays_s(shots(8), exercise.far.heard, from_s=2)) < 0.25
    assert exercise.near.said("simulator 7:7 sends more events than the line can carry")
    assert not exercise.near.said("simulator 1:1")
    assert is_subsequence(payloads(of_type(exercise.far.heard, 22)), payloads(flood))
    assert fates(exercise.near)[Fate.QUEUE_FULL] > 0


def test_a_volley_far_larger_than_the_line_keeps_each_simulators_order():
    exercise = two_sites(rate="56kbit")
    sent = every(0.001, 0.6, lambda number: chat((7, 1 + number % 7 // 5, 1), number, 100)) + shots(6)
    sent.sort(key=lambda datagram: datagram[0])
    exercise.near.play(sent)
    exercise.settle()
    assert sorted(exercise.far.payloads(), key=lambda pdu: pdu[12:16]) == sorted(
        payloads(sent), key=lambda pdu: pdu[12:16]
    )


def test_a_simulator_that_floods_events_does_not_silence_the_radios():
    exercise = two_sites(rate="56kbit")
    said = speech(1, seconds=5, size=80)
    exercise.near.play(every(0.005, 8, lambda number: chat(FLOODER, number, 200)))
    exercise.near.play(said, after_s=2)
    exercise.run(seconds=8)
    assert payloads(of_type(exercise.far.heard, 25, 26)) == payloads(said)


def test_a_simulator_over_the_flood_limit_loses_only_its_own_events():
    exercise = two_sites(near_lan={"flood_limit": 100})
    exercise.near.play(every(0.001, 4, lambda number: chat(FLOODER, number)))
    exercise.near.play(shots(4))
    exercise.settle()
    assert max(delays_s(shots(4), exercise.far.heard)) < 0.1
    assert len(of_type(exercise.far.heard, 22)) < 1000
    assert exercise.near.said("simulator 7:7 sends over 100 PDUs a second")


@pytest.mark.parametrize("simulators", [1, 50])
def test_entities_begin_and_end_during_a_flood_of_events(simulators):
    exercise = two_sites(rate="56kbit")
    exercise.near.send(pdus.tank(1))
    exercise.near.play(every(0.01, 8, lambda number: chat((7, 1 + number % simulators, 1), number, 400)), after_s=1)
    exercise.near.send(pdus.tank(1, 3, appearance=pdus.DEACTIVATED), after_s=3)
    exercise.near.send(pdus.tank(2, 3), after_s=3)
    exercise.run(seconds=4.5)
    assert pdus.states(exercise.far.heard, 1)[-1].is_deactivated
    assert pdus.states(exercise.far.heard, 2)


def test_a_channel_that_the_peer_lacks_costs_the_line_nothing_and_is_mentioned_once():
    exercise = two_sites(rate="56kbit", near_lan=[{"channel": "main"}, {"channel": "radio"}])
    sent = speech(1, seconds=12)
    exercise.near.play(sent, lan=1)
    exercise.near.send(chat(1, 1), lan=1)
    exercise.settle()
    assert fates(exercise.near) == {Fate.NO_CHANNEL: len(sent) + 1}
    assert exercise.outward.sent_bytes < 3000
    assert len(exercise.near.said("channel")) == 1

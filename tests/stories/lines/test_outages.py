import pytest

from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate, Level, Traffic
from gateway.replica.messages import remote_heartbeats, reports
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import (
    chat,
    crowd,
    every,
    fates,
    first_seen_s,
    is_subsequence,
    merged,
    of_type,
    payloads,
    unknown,
    weaving_error_m,
)

SIDES = pytest.mark.parametrize("side", ["near", "far"])


def parked(numbers, seconds: int, **fields):
    return [(second * SECOND, pdus.tank(n, second, **fields)) for second in range(0, seconds, 5) for n in numbers]


@pytest.mark.parametrize("outage_s", [0.5, 8, 50])
def test_events_wait_out_an_outage_and_go_in_order(outage_s):
    exercise = two_sites(rate="56kbit")
    sent = every(0.4, outage_s + 4, lambda number: chat((1, 1 + number % 3, 1), number))
    exercise.near.play(sent)
    exercise.cut(outage_s, after_s=1)
    exercise.settle(within_s=outage_s + 10)
    assert sorted(exercise.far.payloads(), key=lambda pdu: pdu[12:16]) == sorted(
        payloads(sent), key=lambda pdu: pdu[12:16]
    )


def test_events_wait_for_a_link_that_has_never_been_up():
    exercise = two_sites(connected=False, line={"outages": ((0, 20),)})
    exercise.near.send(chat(1, 1))
    exercise.settle()
    assert exercise.far.payloads() == [chat(1, 1)]


def test_shots_expire_in_a_long_outage_and_that_is_logged():
    exercise = two_sites()
    late, timely = [pdus.fire(1), pdus.detonation(1), unknown(1, 60, pdu_type=4)], [chat(1, 1), pdus.fire(1, number=2)]
    exercise.cut(seconds=25)
    exercise.near.play(enumerate([*late, timely[0]]), after_s=5)
    exercise.near.send(timely[1], after_s=15)
    exercise.settle()
    assert exercise.far.payloads() == timely
    assert fates(exercise.near) == {Fate.DELIVERED: 2, Fate.EXPIRED: 3}
    assert exercise.near.said("shots that waited over 15 s, since a late hit is an unfair one")


def test_a_shot_that_was_already_in_flight_expires_on_arrival():
    exercise = two_sites(peer={"shot_expiry": "3s"})
    exercise.cut(seconds=6)
    exercise.near.play(enumerate([pdus.fire(1), chat(1, 1)]))
    exercise.settle()
    assert exercise.far.payloads() == [chat(1, 1)]
    assert exercise.far.peer().refused == {"expired_shot": 1}
    assert exercise.far.said("dropped shots that took over 3 s to arrive")


def test_a_full_queue_keeps_the_newest_events():
    exercise = two_sites(peer={"queue_size": "100kB"})
    sent = every(0.02, 4, lambda number: chat(1, number, 856))  # each weighs nearly 1,000 bytes in a queue
    exercise.cut(seconds=10)
    exercise.near.play(sent, after_s=4)
    exercise.settle()
    assert exercise.far.payloads() == payloads(sent)[100:]
    assert fates(exercise.near) == {Fate.DELIVERED: 100, Fate.QUEUE_FULL: 100}
    assert exercise.near.said("of the oldest events, because their queue is full")


def test_bulk_waits_out_an_outage_up_to_its_age():
    exercise = two_sites(peer={"queue_age": "10s"})
    exercise.cut(seconds=20)
    exercise.near.send(unknown(1), after_s=5)
    exercise.near.send(unknown(2), after_s=15)
    exercise.settle()
    assert exercise.far.payloads() == [unknown(2)]
    assert exercise.near.said("bulk PDUs that waited over 10 s")


def test_state_does_not_queue_so_the_picture_is_right_soon_after_an_outage():
    exercise = two_sites(rate="56kbit")
    exercise.near.play(crowd(range(1, 100), seconds=30))
    exercise.cut(seconds=15, after_s=3)
    exercise.run(seconds=30)
    assert weaving_error_m(exercise.far, range(1, 100, 5), [20, 20.3]) < 0.5
    assert exercise.near.peer().level == Level.CLEAR


def test_an_ending_waits_for_the_shot_that_caused_it():
    exercise = two_sites(rate="56kbit")
    exercise.near.send(pdus.tank(1))
    exercise.cut(seconds=5, after_s=1)
    exercise.near.play(every(0.01, 0.2, lambda number: chat(2, number, 200)), after_s=4)
    exercise.near.play(enumerate([pdus.detonation(2, 1), pdus.tank(1, 5, appearance=pdus.DEACTIVATED)]), after_s=5)
    exercise.settle()
    hit = exercise.far.payloads().index(pdus.detonation(2, 1))
    assert not any(state.is_deactivated for state in pdus.states(exercise.far.heard[:hit]))
    assert pdus.states(exercise.far.heard)[-1].is_deactivated


@SIDES
@pytest.mark.parametrize("fidelity", ["exact", "standard"])
def test_a_restart_repeats_no_event_even_if_its_acknowledgement_was_lost(side, fidelity):
    exercise = two_sites(peer={"fidelity": fidelity})
    sent = every(0.05, 12, lambda number: chat(1, number))
    exercise.near.play(sent)
    exercise.run(seconds=2)
    exercise.back.drops = lambda *_: exercise.now_ns < 2.6 * SECOND
    exercise.run(seconds=0.5)
    getattr(exercise, side).restart(after_s=0.5)
    exercise.run(seconds=10)
    assert is_subsequence(exercise.far.payloads(), payloads(sent))
    assert exercise.far.payloads()[-160:] == payloads(sent)[-160:]
    if side == "far":
        assert fates(exercise.near)[Fate.RESTART] >= len(sent) - len(exercise.far.heard)
        assert exercise.near.said("in flight when it restarted")


def test_after_the_far_site_restarts_the_most_important_entities_return_first():
    exercise = two_sites(rate="19.2kbit", priority=[{"rank": "high", "force": 2}])
    exercise.near.play(merged(parked(range(1, 400), 30), parked(range(400, 420), 30, force=2)))
    exercise.run(seconds=10)
    exercise.far.restart()
    exercise.run(seconds=20)
    seen_s = first_seen_s(exercise.far, after_s=10.001)
    assert len(seen_s) == 419
    assert max(seen_s[number] for number in range(400, 420)) <= sorted(seen_s.values())[40]


def test_after_the_near_site_restarts_the_living_never_vanish_and_the_departed_end_promptly():
    exercise = two_sites()
    exercise.near.play(merged(parked([1], 30), parked([2], 5)))
    exercise.run(seconds=3)
    exercise.near.restart(after_s=1)
    exercise.run(seconds=15)
    assert not any(state.is_deactivated for state in pdus.states(exercise.far.heard, 1))
    assert pdus.states(exercise.far.heard, 2)[-1].is_deactivated


@SIDES
def test_a_heartbeat_goes_on_after_a_restart(side):
    exercise = two_sites()
    exercise.near.play(every(1, 30, lambda number: pdus.emission(1, time_s=number)))
    exercise.run(seconds=5.5)
    getattr(exercise, side).restart()
    exercise.run(seconds=20)
    assert 9 <= sum(time_ns > 15.5 * SECOND for time_ns, _ in of_type(exercise.far.heard, 23)) <= 11


@SIDES
def test_a_step_of_one_clock_does_not_make_shots_late(side):
    exercise = two_sites()
    sent = every(0.25, 10, lambda number: pdus.fire(1, 2, number))
    exercise.near.play(sent)
    exercise.after(5.2, lambda: getattr(exercise, side).step_clock(100))
    exercise.settle()
    assert exercise.far.payloads() == payloads(sent)


def test_a_host_that_was_paused_still_notices_that_its_peer_has_restarted():
    exercise = two_sites(delay="300ms")
    exercise.near.play(every(0.25, 20, lambda number: chat(1, number)))
    exercise.after(1.1, lambda: exercise.near.step_clock(100))
    exercise.after(2, exercise.far.restart)
    exercise.run(seconds=18)
    assert exercise.far.peer().link.up


def test_entities_with_slow_heartbeats_outlive_their_gateways_restart():
    exercise = two_sites(near_lan={"timeouts": {"1:1": "150s"}})
    exercise.near.play(every(60, 120, lambda number: pdus.tank(1, 60 * number)))
    exercise.after(0.5, lambda: exercise.near.restart(after_s=8))
    exercise.run(seconds=75)
    assert not any(state.is_deactivated for state in pdus.states(exercise.far.heard, 1))


def test_a_radio_that_vanished_while_on_the_air_is_not_keyed_again_after_a_later_outage(monkeypatch):
    monkeypatch.setattr(remote_heartbeats, "KEYED_NS", 2 * SECOND)
    exercise = two_sites()
    exercise.near.send(pdus.transmitter(1, keyed=True))
    exercise.cut(seconds=6, after_s=4)
    exercise.run(seconds=15)
    assert len(exercise.far.heard) == 1


def test_radios_that_come_and_go_in_an_outage_are_forgotten_and_those_from_before_it_are_stopped(monkeypatch):
    monkeypatch.setattr(reports, "FORGET_NS", 2 * SECOND)
    exercise = two_sites(peer={"queue_age": "1s"})
    exercise.near.play(every(0.5, 10, lambda _: pdus.transmitter(10)))
    for radio in range(1, 10):
        exercise.near.play(every(0.5, 2, lambda _, radio=radio: pdus.transmitter(radio)), after_s=9)
    exercise.cut(seconds=15, after_s=2)
    exercise.run(seconds=16)
    assert exercise.near.peer().queues[Traffic.BULK].items == 1
    exercise.run(seconds=10)
    assert exercise.far.heard[-1][0] < 23 * SECOND

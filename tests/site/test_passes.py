"""What a site leaves out of a pass, or puts off to the next, costs nothing that a simulator would notice."""

from itertools import pairwise

import pytest

from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate
from gateway.replica.outbound import Outbound
from gateway.site.lan import LanPort
from tests.support import pdus
from tests.support.exercise import KNOWN, two_sites
from tests.support.loads import EXACT, chat, crowd, delays_s, every, fates, of_type, weaving_error_m
from tests.support.tracks import endings, longest_silence_s


def test_a_site_whose_lan_is_always_behind_still_hears_sends_and_times_out():
    exercise = two_sites(far_lan={"output_limit": 500, **KNOWN})
    exercise.near.play(crowd(range(1, 1001), seconds=16))
    shots = every(0.37, 12, lambda number: pdus.fire(2001, 2002, number))
    exercise.far.play(shots, after_s=1)
    exercise.far.send(pdus.tank(2003), after_s=1)
    exercise.run(seconds=15)
    assert max(delays_s(shots, exercise.near.heard, from_s=1)) < 0.05 + 0.01
    assert len(endings(pdus.states(exercise.near.heard))) == 1
    assert len(exercise.far.heard) == pytest.approx(500 * 15, rel=0.03)


def test_the_last_slots_are_served_as_well_as_the_first_when_a_bundle_takes_many_packets():
    exercise = two_sites(rate="10Mbit")
    exercise.near.play(crowd(range(1, 3001), seconds=4))
    exercise.run(seconds=4)
    first, last = (weaving_error_m(exercise.far, range(at, at + 20), [2.5, 3, 3.5]) for at in (1, 2981))
    assert last == pytest.approx(first, abs=0.03)


def test_regenerated_heartbeats_share_passes_and_keep_their_pace():
    exercise = two_sites()
    for radio in range(1, 201):
        exercise.near.play(every(5, 40, lambda _, radio=radio: pdus.transmitter(radio)), after_s=radio / 200)
    exercise.run(seconds=39)
    late = [(time_ns, pdu) for time_ns, pdu in of_type(exercise.far.heard, 25) if time_ns > 14 * SECOND]
    assert len(late) == 5 * 200
    assert len({time_ns for time_ns, _ in late}) < len(late) / 4
    for radio in range(1, 201):
        times_ns = [time_ns for time_ns, pdu in late if int.from_bytes(pdu[16:18]) == radio]
        assert [(later - earlier) / SECOND for earlier, later in pairwise(times_ns)] == pytest.approx([5] * 4, abs=0.05)


def test_state_that_a_flood_of_events_holds_to_its_floor_starves_no_slot():
    exercise = two_sites(rate="1Mbit")
    exercise.near.play(crowd(range(1, 101), seconds=4, interval_s=1 / 30))
    exercise.near.play(every(0.004, 3, lambda number: chat(9000, number, 800)), after_s=1)
    exercise.run(seconds=4)
    for number in (1, 100):
        shown = [state for state in pdus.states(exercise.far.heard, number) if state.time_s > 1]
        assert longest_silence_s(shown, until_s=4) < 0.5


def counted(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, *arguments: (calls.append(self), method(self, *arguments))[1])
    return calls


def test_an_acknowledgement_is_counted_at_once_and_costs_the_lans_no_pass(monkeypatch):
    exercise, passes = two_sites(), counted(monkeypatch, LanPort, "ingress")
    node, spared = exercise.near.node, 0
    for number in range(1, 11):
        exercise.near.send(pdus.fire(1, 2, number))
        exercise.run(seconds=0.02)
        turns = node.turns
        passes.clear()
        exercise.run(seconds=0.11)
        assert fates(exercise.near) == {Fate.DELIVERED: number}
        spared += node.turns - turns - passes.count(node.site._ports.lans[0])
    assert spared >= 8


@pytest.mark.parametrize("peer", [{}, EXACT], ids=["standard", "exact"])
def test_most_packets_of_a_large_bundle_need_no_sharing_out_and_shots_still_go(monkeypatch, peer):
    exercise, fills = two_sites(rate="100Mbit", peer=peer), counted(monkeypatch, Outbound, "fill")
    shots = every(0.37, 3, lambda number: pdus.fire(9001, 9002, number))
    exercise.near.play((time_ns - time_ns % (SECOND // 5), pdu) for time_ns, pdu in crowd(range(1, 5001), seconds=4))
    exercise.near.play(shots, after_s=1)
    exercise.run(seconds=1)
    sent_before = exercise.near.peer().link.sent_datagrams
    fills.clear()
    exercise.run(seconds=3.5)
    link = exercise.near.peer().link
    assert len(fills) < 0.6 * (link.sent_datagrams - sent_before)
    assert sum(exercise.near.peer().sent_bytes.values()) == link.sent_bytes
    assert max(delays_s(shots, exercise.far.heard, from_s=1)) < 0.05 + (0.1 if peer else 0.01)  # exact keeps the order
    assert len({state.id for state in pdus.states(exercise.far.heard)}) == 5000

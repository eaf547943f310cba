"""A standby host, and two active hosts by mistake."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from gateway.base.clock import to_ns
from gateway.config.filters import Rule
from gateway.replica.messages.handover import MAX_EVENTS, EventHistory, EventMemory, PeerKnowledge
from gateway.world.messages import Message, MessageKind
from tests.support import pdus
from tests.support.networks import concerns
from tests.support.redundancy import TwoHosts, assert_lives_on, crew, shots_of, worst_delay_s


def fight(exercise, seconds=20):
    sent = {site: crew(site, seconds) for site in (1, 2, 3)}
    exercise.lan.play(exercise.SIMULATOR, sent[1])
    exercise.b.play(sent[2])
    exercise.c.play(sent[3])
    return sent


def assert_nothing_is_amiss(exercise, sent, is_hub=False, within_s=3):
    heard = {1: exercise.heard_at_a, 2: exercise.b.heard, 3: exercise.c.heard}
    for source, sink in ((source, sink) for source in sent for sink in heard):
        if source != sink and (is_hub or 1 in (source, sink)):
            assert shots_of(source, heard[sink]) == shots_of(source, sent[source]), (source, sink)
            assert worst_delay_s(sent[source], heard[sink]) < within_s
            assert_lives_on(source, heard[sink])
        else:  # neither back to where it came from, nor between sites that have no link
            assert not [each for _, each in heard[sink] if each[2] in (1, 2) and each[13] == source], (source, sink)


def test_a_standby_says_nothing_and_is_healthy():
    exercise = TwoHosts()
    sent = fight(exercise)
    exercise.run(seconds=21)
    assert not exercise.lan.sent_by(exercise.addresses["spare"]) and exercise.b.peer().link.sessions == 1
    standby = exercise.spare.snapshot()
    assert (standby.is_standby, standby.entities, standby.concerns, standby.peers) == (True, 6, (), ())
    assert not [note for note in exercise.spare.notes if "drop" in note.text]
    assert_nothing_is_amiss(exercise, sent)


@pytest.mark.parametrize("is_hub", [False, True], ids=["site", "hub"])
@pytest.mark.parametrize("seed", range(4))
def test_a_host_dies_under_fire_and_its_standby_loses_no_shot(seed, is_hub):
    dice = random.Random(seed)
    exercise = TwoHosts(is_hub=is_hub, seed=seed, loss=0.02 * (seed % 2), fidelity="exact" if seed == 3 else "standard")
    sent = fight(exercise)
    exercise.after(dies_s := dice.uniform(11, 13), exercise.first.kill)
    exercise.after(dies_s + dice.uniform(0.2, 1.2), exercise.spare.node.promote)
    exercise.run(seconds=30)
    assert_nothing_is_amiss(exercise, sent, is_hub, within_s=4)


def test_stamps_still_rise_when_the_new_host_has_a_longer_line():
    exercise, tanks = TwoHosts(), [(2, 1, number) for number in range(1, 100)]
    _, to_spare = exercise.simulation._routes[exercise.b.node]
    to_spare.line.settings = replace(to_spare.line.settings, delay_s=0.15)
    reports = [(5 * beat + tank[2] / 20, tank) for beat in range(4) for tank in tanks]
    exercise.b.play((to_ns(time_s), pdus.tank(tank, time_s)) for time_s, tank in reports)
    exercise.after(16, exercise.first.kill)
    exercise.after(16, exercise.spare.node.promote)
    exercise.run(seconds=19)
    shown = pdus.states(exercise.lan.sent_by(exercise.addresses["spare"]))
    steps = [step for tank in tanks for step in pairwise(each for each in shown if each.id == tank)]
    assert steps and all(pdus.seconds_between(before.stamp, after.stamp) > 0 for before, after in steps)


@pytest.mark.parametrize("is_hub", [False, True], ids=["site", "hub"])
@pytest.mark.parametrize("lead_s", [-1, 0, 1, 4], ids=["demote first", "at once", "promote first", "demote late"])
def test_a_planned_handover_and_the_way_back_repeat_nothing(lead_s, is_hub):
    exercise = TwoHosts(is_hub=is_hub)
    sent = fight(exercise, 30)
    for at_s, old, new in (11.03, exercise.first, exercise.spare), (24.06, exercise.spare, exercise.first):
        exercise.after(at_s + lead_s, old.node.demote)
        exercise.after(at_s, new.node.promote)
    exercise.run(seconds=36)
    assert_nothing_is_amiss(exercise, sent, is_hub)
    assert not any(concerns(place, "two_hosts") for place in (exercise.first, exercise.spare, exercise.b))


def test_the_new_host_speaks_for_the_far_entities_until_the_line_has_told_of_them():
    exercise = TwoHosts(rate=9600)
    exercise.b.play((n * 10**7, pdus.tank((2, 1, 1 + n % 400), n / 100, aside_m=n % 400 * 97)) for n in range(9000))
    exercise.run(seconds=40)
    exercise.first.kill()
    exercise.spare.node.promote()
    exercise.run(seconds=45)
    for number in range(1, 401, 7):
        times_s = [each.time_s for each in pdus.states(exercise.heard_at_a, (2, 1, number)) if not each.is_deactivated]
        assert max(after - before for before, after in zip(times_s, [*times_s[1:], 85], strict=True)) < 5.1


def test_with_two_active_hosts_the_peer_holds_to_one_and_all_three_report_it():
    exercise = TwoHosts(is_standby=False)
    sent = fight(exercise, 30)
    exercise.after(3, exercise.spare.node.start)
    exercise.run(seconds=20)
    assert all(concerns(place, "two_hosts") for place in (exercise.first, exercise.spare, exercise.b))
    assert not exercise.lan.sent_by(exercise.addresses["spare"]) and not exercise.b.said("restarted")
    exercise.first.kill()
    exercise.run(seconds=15)
    assert not any(concerns(place, "two_hosts") for place in (exercise.spare, exercise.b))
    assert shots_of(1, exercise.b.heard) == shots_of(1, sent[1])
    assert shots_of(2, exercise.heard_at_a) == shots_of(2, sent[2])


def test_a_host_that_returns_does_not_displace_its_promoted_standby():
    exercise = TwoHosts()
    sent = fight(exercise, 30)
    exercise.after(11, lambda: exercise.first.restart(after_s=6))
    exercise.after(12, exercise.spare.node.promote)
    exercise.run(seconds=31)
    assert_nothing_is_amiss(exercise, sent)
    assert concerns(exercise.first, "two_hosts") and not exercise.lan.sent_by(exercise.addresses["first"], 12)


def test_the_oldest_event_is_forgotten_past_the_limit():
    memory, history = EventMemory(), EventHistory()
    events = [Message(0, 0, MessageKind.EVENT, 0, bytes(8) + number.to_bytes(4)) for number in range(MAX_EVENTS + 1)]
    history.hold(events)
    for event in events:
        memory.note(0, 0, event.data)
    assert (
        history.take(PeerKnowledge(0, 0), [], lambda _: False) == events[1:]
        and memory.has(events[1])
        and not memory.has(events[0])
    )


def test_a_rule_that_is_added_on_the_standby_covers_what_it_has_already_heard():
    exercise = TwoHosts()
    exercise.first.kill()
    exercise.lan.play(exercise.SIMULATOR, crew(1, 3))
    exercise.run(seconds=4)
    exercise.spare.node.reload(
        exercise.spare.node.config.model_copy(update={"rules": (Rule(action="deny", pdu_type=2, name="x"),)})
    )
    exercise.spare.node.promote()
    exercise.run(seconds=5)
    assert pdus.states(exercise.b.heard) and not shots_of(1, exercise.b.heard)


def test_a_heavy_senders_backlog_survives_a_takeover():
    exercise, dice = TwoHosts(rate=19_200), random.Random(1)
    heavy = [pdus.pdu(20, 5, b"\0\1\0\7\0\1" + dice.randbytes(2000)) for _ in range(12)]
    exercise.lan.play(exercise.SIMULATOR, [*crew(1, 20, 0.5), *((10**9 + n, each) for n, each in enumerate(heavy))])
    exercise.after(7, exercise.first.kill)
    exercise.after(7.5, exercise.spare.node.promote)
    exercise.run(seconds=45)
    assert [each for each in exercise.b.payloads() if each[2] == 20] == heavy


@pytest.mark.parametrize("is_hub", [False, True], ids=["site", "hub"])
def test_a_handover_after_a_lull_reports_no_loss(is_hub):
    exercise = TwoHosts(is_hub=is_hub)
    fight(exercise, 5)
    exercise.after(25, exercise.first.node.demote)
    exercise.after(25, exercise.spare.node.promote)
    exercise.run(seconds=32)
    assert not any(place.said("dropped") or place.said("did not reach") for place in (exercise.spare, exercise.b))


def test_a_host_that_is_demoted_and_promoted_again_loses_nothing():
    exercise = TwoHosts()
    sent = fight(exercise)
    exercise.after(11.02, exercise.first.node.demote)
    exercise.after(13, exercise.first.node.promote)
    exercise.run(seconds=25)
    assert_nothing_is_amiss(exercise, sent, within_s=4)


def test_peers_that_have_chosen_different_hosts_come_to_agree():
    exercise = TwoHosts(is_standby=False, is_hub=True)
    exercise.after(1, exercise.spare.node.start)
    exercise.run(seconds=5)
    until_ns = exercise.simulation.now_ns + 3 * 10**9
    exercise.simulation._routes[exercise.first.node][0].drops = lambda now_ns, _: now_ns < until_ns
    exercise.run(seconds=15)
    assert exercise.b.said("another host") and [peer.link.up for peer in exercise.first.snapshot().peers] == [True] * 2

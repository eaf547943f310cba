"""How an entity leaves the far LAN: by its own word, by silence, or with its peer."""

import math

import pytest

from tests.support import pdus
from tests.support.exercise import KNOWN, two_sites
from tests.support.pdus import DEACTIVATED, DESTROYED, EQUATOR_M, states, tank
from tests.support.tracks import endings, every, longest_silence_s, stamps_rise


def test_a_deactivation_crosses_at_once_with_its_last_state():
    exercise = two_sites(rate="56kbit")
    exercise.near.send(tank(1))
    exercise.near.send(tank(1, 2, aside_m=7, appearance=DEACTIVATED | DESTROYED), after_s=2)
    exercise.run(20)
    shown = states(exercise.far.heard)
    assert endings(shown) == shown[-1:]
    assert (shown[-1].appearance, shown[-1].location[2]) == (DEACTIVATED | DESTROYED, pytest.approx(17, abs=0.02))
    assert shown[-1].time_s < 2.2
    assert stamps_rise(shown)


def test_an_update_can_deactivate():
    exercise = two_sites()
    exercise.near.send(tank(1))
    exercise.near.send(pdus.state_update(1, 1, (EQUATOR_M, 0, 10), appearance=DEACTIVATED), after_s=1)
    exercise.run(2)
    assert states(exercise.far.heard)[-1].is_deactivated


@pytest.mark.parametrize(("by_word", "ends_s"), [(True, 10), (False, 17)], ids=["deactivated", "timed out"])
def test_a_thousand_entities_end_within_a_second_on_a_thin_line(by_word, ends_s):
    exercise = two_sites(rate="56kbit", near_lan=KNOWN)
    exercise.near.play(
        every(5, 10, lambda t: [tank(n, t, speed_mps=n % 9, appearance=n % 4 << 3) for n in range(1000)])
    )
    if by_word:
        last = [tank(n * 7 % 1000, 10, appearance=DEACTIVATED | n % 3 << 3) for n in range(1000)]
        exercise.near.play(((0, each) for each in last), after_s=10)
    exercise.run(ends_s + 1)
    ended = endings(states(exercise.far.heard))
    assert len({state.id for state in ended}) == len(ended) == 1000
    assert ended[0].time_s >= ends_s


@pytest.mark.parametrize("late_stamp_s", [0.9, 1.0], ids=["older", "equal"])
def test_late_state_on_the_lan_does_not_revive_an_entity(late_stamp_s):
    exercise = two_sites()
    exercise.near.send(tank(1, 0.1))
    exercise.near.send(tank(1, 1, appearance=DEACTIVATED), after_s=1)
    exercise.near.send(tank(1, late_stamp_s), after_s=1.5)
    exercise.run(8)
    assert states(exercise.far.heard)[-1].time_s < 1.2


@pytest.mark.parametrize("seed", [1, 2])
def test_late_state_on_the_line_does_not_revive_an_entity(seed):
    exercise = two_sites(jitter="300ms", loss="15%", seed=seed, line={"duplication": 0.1})
    for n in range(40):
        exercise.near.play(every(0.05, 1, lambda t, n=n: tank(n, t, aside_m=t * t)), after_s=n / 5)
        exercise.near.send(tank(n, 1, appearance=DEACTIVATED), after_s=n / 5 + 1)
    exercise.run(20)
    for n in range(40):
        shown = states(exercise.far.heard, n)
        assert endings(shown) == shown[-1:] != []
    assert exercise.far.snapshot().entities == 0


def test_an_id_may_be_used_again():
    exercise = two_sites()
    for second, report in enumerate([tank(1), tank(1, 1, appearance=DEACTIVATED), tank(1, 2, marking=b"second")]):
        exercise.near.send(report, after_s=second)
    exercise.run(8)
    shown = states(exercise.far.heard)
    assert (len(endings(shown)), shown[-1].marking, shown[-1].is_deactivated) == (1, b"second", False)
    assert stamps_rise(shown)


def test_an_entity_that_was_crossing_unchanged_is_still_deactivated():
    exercise = two_sites()
    for second, report in enumerate([tank(1), tank(1, 1, euler=(math.nan, 0, 0)), tank(1, 2, appearance=DEACTIVATED)]):
        exercise.near.send(report, after_s=second)
    exercise.run(3)
    assert states(exercise.far.heard)[-1].is_deactivated
    assert not exercise.near.said("is full")


def test_each_simulator_may_have_a_timeout_of_its_own():
    exercise = two_sites(near_lan={"timeout": "20s", "timeouts": {"1:2": "3s", "1:3": "40s"}})
    exercise.near.play(every(2, 7, lambda _: [tank((1, application, 1)) for application in (1, 2, 3)]))
    exercise.run(50)
    assert {state.id[1]: int(state.time_s) for state in endings(states(exercise.far.heard))} == {1: 26, 2: 9, 3: 46}


def test_a_simulator_with_a_heartbeat_of_a_minute_never_flickers():
    exercise = two_sites()
    exercise.near.play(every(60, 300, lambda time_s: tank(1, time_s)))
    exercise.run(400)
    assert [int(state.time_s) for state in endings(states(exercise.far.heard))] == [240 + 144]
    assert len(exercise.near.said("simulator 1:1 has a heartbeat of 60 s")) == 1


def test_one_hiccup_does_not_lengthen_a_timeout_for_ever():
    exercise = two_sites()
    exercise.near.send(tank(1))
    exercise.near.play(every(5, 101, lambda time_s: tank(1, time_s), from_s=20))
    exercise.run(115)
    assert [int(state.time_s) for state in endings(states(exercise.far.heard))] == [112]


def test_a_gateway_that_stood_still_does_not_blame_its_simulators():
    exercise = two_sites()
    exercise.near.play(every(5, 20, lambda time_s: tank(1, time_s)))
    exercise.after(6, lambda: exercise.near.step_clock(30))
    exercise.run(20)
    assert not endings(states(exercise.far.heard))


def test_a_silent_ending_only_stops_the_heartbeats():
    exercise = two_sites(near_lan=KNOWN, far_lan={"ending": "silent"})
    exercise.near.send(pdus.bundle(tank(1), tank(2)))
    exercise.near.send(tank(1, 1, appearance=DEACTIVATED), after_s=1)
    exercise.run(30)
    assert not endings(states(exercise.far.heard))
    assert states(exercise.far.heard, 1)[-1].time_s < 1.2
    assert 7 < states(exercise.far.heard, 2)[-1].time_s < 13


def driving(seconds):
    exercise = two_sites()
    exercise.near.play(every(1, seconds, lambda time_s: [tank(1, time_s, speed_mps=10), tank(2, time_s)]))
    return exercise


def test_a_lost_peers_entities_coast_then_stand_and_then_end():
    exercise = driving(10)
    exercise.after(10, exercise.near.kill)
    exercise.run(90)
    *living, last = shown = states(exercise.far.heard, 1)
    standing = [state for state in living if state.velocity == (0, 0, 0)]
    assert 13 < standing[0].time_s < 15.2
    assert {state.location for state in standing} == {last.location}
    assert last.location[1] == pytest.approx(10 * standing[0].time_s, abs=1)
    assert endings(shown) == [last]
    assert last.time_s - standing[0].time_s == pytest.approx(60, abs=0.1)
    assert longest_silence_s(living, last.time_s) <= 5
    assert stamps_rise(shown)


@pytest.mark.parametrize(("outage_s", "ends"), [(3, 0), (20, 0), (100, 1)])
def test_entities_carry_on_after_an_outage_except_those_that_ended_in_it(outage_s, ends):
    exercise = driving(200)
    exercise.near.play(every(1, 6, lambda time_s: tank(3, time_s)))
    exercise.near.send(tank(3, 6, appearance=DEACTIVATED), after_s=6)
    exercise.cut(outage_s, after_s=5)
    exercise.run(outage_s + 25)
    mover, parked, gone = (states(exercise.far.heard, number) for number in (1, 2, 3))
    assert (len(endings(mover)), len(endings(parked))) == (ends, ends)
    assert min(mover[-1].time_s, parked[-1].time_s) > outage_s + 20
    assert mover[-1].location[1] == pytest.approx(10 * mover[-1].time_s, abs=1)
    assert stamps_rise(mover)
    assert endings(gone) == gone[-1:]


def test_a_restart_at_home_leaves_no_ghost_and_the_living_do_not_flicker():
    exercise = driving(40)
    exercise.near.play(every(1, 5, lambda time_s: tank(3, time_s)))
    exercise.after(5, lambda: exercise.near.restart(after_s=2))
    exercise.run(40)
    assert [(state.id[2], state.time_s < 21) for state in endings(states(exercise.far.heard))] == [(3, True)]
    for number in (1, 2):
        assert longest_silence_s(states(exercise.far.heard, number), 40) <= 5
        assert stamps_rise(states(exercise.far.heard, number))


def test_a_peer_that_keeps_restarting_leaves_no_ghost():
    exercise = two_sites()
    exercise.near.send(tank(3))
    for second in range(4, 90, 4):
        exercise.after(second, exercise.near.restart)
    exercise.run(90)
    assert [state.time_s < 71 for state in endings(states(exercise.far.heard))] == [True]


def test_a_restarted_far_gateway_is_shown_what_is_quiescent():
    exercise = driving(30)
    exercise.after(5, exercise.far.restart)
    exercise.run(30)
    assert {state.id[2] for state in states(exercise.far.heard) if state.time_s > 25} == {1, 2}
    assert stamps_rise(states(exercise.far.heard, 1))


def handed_over(speed_mps, overlap_s, until_s):
    """The near site drives a tank for 5 s, and then the far site does, a little to one side."""
    exercise = two_sites()
    exercise.near.play(every(0.25, 5 + overlap_s, lambda time_s: tank(1, time_s, speed_mps)))
    exercise.far.play(every(0.25, until_s, lambda time_s: tank(1, time_s, speed_mps, aside_m=3), from_s=5))
    return exercise


@pytest.mark.parametrize(("speed_mps", "overlap_s"), [(10, 0), (0, 0), (0, 0.5)])
def test_an_entity_that_changes_sites_is_not_ended_or_echoed_by_its_old_one(speed_mps, overlap_s):
    exercise = handed_over(speed_mps, overlap_s, 30)
    exercise.run(30)
    assert all(state.time_s < 5.1 for state in states(exercise.far.heard))
    shown = states(exercise.near.heard)
    assert (shown[0].time_s < 5.2, endings(shown)) == (True, [])
    assert longest_silence_s(shown, 30) <= 5


def test_an_entity_that_ends_soon_after_changing_sites_stays_ended():
    exercise = handed_over(10, 0, 7)
    exercise.far.send(tank(1, 7, appearance=DEACTIVATED), after_s=7)
    exercise.run(30)
    assert [state.time_s < 7.2 for state in endings(states(exercise.near.heard))] == [True]
    assert all(state.is_deactivated for state in states(exercise.far.heard) if state.time_s > 5.1)


def test_the_old_owners_goodbye_does_not_end_an_entity_that_changed_sites():
    exercise = handed_over(10, 0, 20)
    exercise.near.send(tank(1, 5.3, appearance=DEACTIVATED), after_s=5.3)
    exercise.run(20)
    assert not endings(states(exercise.far.heard + exercise.near.heard))


def test_a_pause_does_not_hand_an_entity_back_to_its_old_site():
    exercise = handed_over(0, 0, 8)
    exercise.near.send(pdus.stop(), after_s=8)
    exercise.run(40)
    assert all(state.time_s < 5.1 for state in states(exercise.far.heard))
    assert states(exercise.near.heard) and not endings(states(exercise.near.heard))

from itertools import pairwise

import pytest

from gateway.base.outcomes import Fate, Traffic
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import (
    chat,
    crowd,
    delays_s,
    every,
    fates,
    first_seen_s,
    merged,
    noise,
    of_type,
    shares_over,
    speech,
    unknown,
    weaving_error_m,
)

AIRCRAFT, MISSILE = (1, 2, 225, 1, 1, 0, 0), (2, 1, 225, 1, 1, 0, 0)
FEW = range(1, 11)
FLOODS = {
    "one simulator's events": lambda: every(0.02, 14, lambda number: chat((7, 7, 1), number, 300)),
    "everyone's events": lambda: every(0.02, 14, lambda number: chat((7, 1 + number % 50, 1), number, 300)),
    "huge events": lambda: every(1, 14, lambda number: chat((7, 7, 1), number, 50_000)),
    "voice": lambda: merged(*(speech(speaker, 14, size=20, interval_s=0.1) for speaker in range(1, 41))),
}


def order_of_types(exercise, sent) -> list[int]:
    """Send all at once, and return the PDU types in the order of their first arrival."""
    exercise.near.play((0, payload) for payload in sent)
    exercise.settle()
    return list(dict.fromkeys(payload[2] for payload in exercise.far.payloads()))


def test_events_go_first_then_voice_then_state_then_bulk():
    sent = [unknown(1, 500), pdus.tank(1), speech(1, seconds=1)[1][1], chat(2, 1, 500)]
    assert order_of_types(two_sites(rate="56kbit"), sent) == [22, 26, 1, 200]


@pytest.mark.parametrize("flood", FLOODS)
def test_state_keeps_a_twentieth_at_once_and_more_once_it_has_starved(flood):
    exercise = two_sites(rate="56kbit")
    exercise.near.play(crowd(range(1, 250), seconds=19))
    exercise.near.play(FLOODS[flood](), after_s=5)
    exercise.run(seconds=5.5)
    updates = exercise.near.peer().picture.updates
    assert 0.045 < shares_over(exercise, 4)[Traffic.STATE] < 0.16
    assert exercise.near.peer().picture.updates > updates + 100
    exercise.run(seconds=4.5)
    assert 0.15 < shares_over(exercise, 4)[Traffic.STATE] < 0.35


def test_state_keeps_its_floor_on_the_thinnest_line():
    exercise = two_sites(rate="9.6kbit")
    exercise.near.play(crowd(range(1, 60), seconds=20))
    exercise.near.play(FLOODS["everyone's events"](), after_s=6)
    exercise.run(seconds=14)
    assert 0.15 < shares_over(exercise, 6)[Traffic.STATE] < 0.35


def test_floods_of_every_class_in_both_directions_do_not_starve_the_links_own_traffic():
    exercise = two_sites(rate="9.6kbit")
    for place in exercise.near, exercise.far:
        place.play(merged(FLOODS["everyone's events"](), speech(1, 14), every(0.05, 14, unknown)))
        place.play(crowd(range(1, 100), seconds=14))
    exercise.run(seconds=14)
    for place in exercise.near, exercise.far:
        link = place.peer().link
        assert (link.up, link.sessions, link.lost_datagrams) == (True, 1, 0)
        assert link.round_trip_s < 0.7


@pytest.mark.parametrize(("rate", "entities"), [("9.6kbit", 50), ("56kbit", 400)])
def test_state_and_bulk_that_each_would_fill_the_line_share_it(rate, entities):
    exercise = two_sites(rate=rate)
    exercise.near.play(crowd(range(1, entities), seconds=14, interval_s=0.25))
    exercise.near.play(every(0.02, 14, unknown))
    exercise.run(seconds=9)
    shares = shares_over(exercise, 5)
    assert shares[Traffic.STATE] > 0.15
    assert shares[Traffic.BULK] > 0.3


def test_a_flood_of_bulk_takes_only_what_state_leaves():
    exercise = two_sites(rate="56kbit")
    exercise.near.play(crowd(range(1, 1000), seconds=3))
    exercise.near.play(crowd(FEW, seconds=25, from_s=3), after_s=3)
    exercise.near.play(every(0.02, 28, unknown))
    exercise.run(seconds=25)
    assert shares_over(exercise, 2)[Traffic.BULK] > 0.9
    assert exercise.near.peer().picture.step_m <= 0.05


def test_a_raised_pdu_type_overtakes_bulk():
    sent = [*(unknown(number) for number in range(5)), unknown(9, pdu_type=201)]
    assert order_of_types(two_sites(rate="56kbit", priority=[{"rank": "high", "pdu_type": 201}]), sent) == [201, 200]


def test_a_lowered_event_type_waits_for_other_events():
    exercise = two_sites(rate="56kbit", priority=[{"rank": "low", "pdu_type": [21, 22]}])
    assert order_of_types(exercise, [chat(1, 1, 500), pdus.fire(1)]) == [2, 22]


def test_the_first_block_that_matches_a_pdu_type_wins():
    blocks = [{"rank": "normal", "pdu_type": 22}, {"rank": "low", "pdu_type": 22}]
    assert order_of_types(two_sites(rate="56kbit", priority=blocks), [chat(1, 1, 500), pdus.fire(1)]) == [22, 2]


@pytest.mark.parametrize("rank", ["high", "normal", "low"])
@pytest.mark.parametrize("report", [pdus.emission, pdus.designator, pdus.transmitter])
def test_a_heartbeat_of_any_rank_is_regenerated_and_ends_with_its_source(rank, report):
    exercise = two_sites(priority=[{"rank": rank, "pdu_type": [23, 24, 25]}])
    exercise.near.play(every(1, 6, lambda number: report(1, time_s=number)))
    exercise.run(seconds=15)
    assert 6 <= len(exercise.far.heard) <= 7
    assert fates(exercise.near) == {Fate.DELIVERED: 3}


def test_a_report_that_changes_faster_than_the_line_is_replaced_and_stays_fresh():
    exercise = two_sites(rate="9.6kbit")
    sent = every(0.02, 10, lambda number: pdus.pdu(27, 4, pdus.packed_id(1) + b"\0\1" + noise(100, number)))
    exercise.near.play(sent)
    exercise.run(seconds=10)
    assert exercise.near.peer().waiting < 60
    exercise.settle()
    delays = delays_s(sent, exercise.far.heard)
    assert max(delays[-1], *(each for each in delays if each < 100)) < 1.6
    assert set(fates(exercise.near)) == {Fate.DELIVERED, Fate.SUPERSEDED}


@pytest.mark.parametrize(
    ("blocks", "fields", "is_better"),
    [
        ([], {"entity_type": MISSILE}, True),
        ([{"rank": "high", "entity_type": "1.2.*"}], {"entity_type": AIRCRAFT}, True),
        ([{"rank": "low", "entity_type": "2"}], {"entity_type": MISSILE}, False),
        (
            [{"rank": "high", "force": 2}, {"rank": "low", "entity_type": "1.2"}],
            {"force": 2, "entity_type": AIRCRAFT},
            True,
        ),
        ([{"rank": "low", "force": 3}], {"force": 3}, False),
    ],
)
def test_on_a_short_line_rank_decides_whose_picture_is_sharp(blocks, fields, is_better):
    exercise = two_sites(rate="9.6kbit", priority=blocks)
    exercise.near.play(crowd(FEW, seconds=12, interval_s=0.25, **fields))
    exercise.near.play(crowd(range(11, 70), seconds=12, interval_s=0.25))
    exercise.run(seconds=12)
    times_s = [8 + step * 0.23 for step in range(17)]
    ratio = weaving_error_m(exercise.far, FEW, times_s) / weaving_error_m(exercise.far, range(11, 31), times_s)
    assert ratio < 0.6 if is_better else ratio > 1.6


@pytest.mark.parametrize("side", ["near", "far"])
def test_those_who_shoot_or_are_shot_at_are_drawn_more_sharply(side):
    exercise = two_sites(rate="9.6kbit")
    shooter = (lambda number: 6 + number % 5) if side == "near" else (lambda number: (2, 2, 1))
    exercise.near.play(crowd(range(1, 70), seconds=12, interval_s=0.25))
    getattr(exercise, side).play(every(0.5, 7, lambda number: pdus.fire(shooter(number), 1 + number % 5)), after_s=5)
    exercise.run(seconds=12)
    times_s = [8 + step * 0.23 for step in range(17)]
    others_m = weaving_error_m(exercise.far, range(11, 31), times_s)
    assert weaving_error_m(exercise.far, range(1, 6), times_s) < 0.6 * others_m
    assert (weaving_error_m(exercise.far, range(6, 11), times_s) < 0.6 * others_m) == (side == "near")


def test_entities_first_appear_in_order_of_rank():
    exercise = two_sites(rate="19.2kbit", priority=[{"rank": "low", "force": 3}, {"rank": "high", "force": 2}])
    exercise.near.play((0, pdus.tank(number, force=(3, 1, 2)[number // 100])) for number in range(1, 300))
    exercise.run(seconds=10)
    seen_s = first_seen_s(exercise.far)
    low, normal, high = ([seen_s[number] for number in range(start, start + 99)] for start in (1, 100, 200))
    assert max(high) <= min(normal) + 0.2
    assert max(normal) <= min(low) + 0.2
    assert of_type(exercise.far.heard, 1) == exercise.far.heard


def test_a_burst_of_changed_descriptors_leaves_room_for_what_moves():
    exercise, parked = two_sites(rate="56kbit"), range(100, 700)
    for after_s in 0, 4:
        exercise.near.play([(0, pdus.tank(number)) for number in parked], after_s=after_s)
    exercise.near.play([(0, pdus.tank(number, marking=noise(11, number))) for number in parked], after_s=8)
    exercise.near.play(crowd(range(1, 4), seconds=10, interval_s=0.1))
    exercise.run(seconds=10)
    times_s = [state.time_s for state in pdus.states(exercise.far.heard, 1) if state.time_s > 7]
    assert max(later - earlier for earlier, later in pairwise(times_s)) < 1

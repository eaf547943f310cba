"""Stand-ins for distant groups, the units above groups, a focus, and moving parts at far detail."""

import math
import random
import statistics
from collections import Counter
from itertools import pairwise

import pytest

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.interest.focus import MAX_FOCUSED, MAX_FOCUSES
from tests.support import pdus
from tests.support.aggregates import aggregates, standing, unit_report
from tests.support.networks import Network
from tests.support.tracks import every
from tests.support.watching import JET, RANGES, VIEWER, at, filtering, heading_east, parked, shown, watching

STAND_INS = RANGES | {"beyond": "stand_ins"}


def battalion(place, count=40, east_km=60, until_s=999):
    dice = random.Random(1)
    places = [at(east_km + dice.gauss(0, 0.5), dice.gauss(0, 0.5)) for _ in range(count)]
    for number, location in enumerate(places, 1):
        place.play(parked((1, 1, number), location, until_s, entity_type=pdus.TANK if number % 4 else JET))
    return places


def present(place, until_s=math.inf):
    latest = {each.id: each for each in pdus.states(place.heard) if each.time_s <= until_s}
    return [each for each in latest.values() if not each.is_deactivated]


def test_a_group_is_shown_as_the_right_number_of_each_type_with_its_centre_and_spread():
    exercise = watching(beyond="stand_ins")
    places = battalion(exercise.near)
    exercise.run(seconds=25)
    states = present(exercise.far)
    assert Counter(each.payload[21] for each in states) == {1: 30, 2: 10}
    assert {each.marking for each in states} == {b"STAND-IN"} and not aggregates(exercise.far.heard)
    centres = [[*map(statistics.mean, zip(*each, strict=True))] for each in (places, [s.location for s in states])]
    spread = statistics.mean(math.dist(each.location, centres[1]) for each in states)
    assert math.dist(*centres) < 300
    assert spread == pytest.approx(statistics.mean(math.dist(each, centres[0]) for each in places), rel=0.2)
    assert shown(exercise.near) == {VIEWER[2]} and len(present(exercise.near)) == 1


def test_stand_ins_move_without_a_jump_and_give_way_with_no_gap_and_no_double():
    exercise = watching(beyond="stand_ins")
    for number in range(1, 7):
        exercise.near.play(heading_east((1, 1, number), -24 - 0.3 * number, 100, north_km=number / 10))
    exercise.run(seconds=120)
    states = pdus.states(exercise.far.heard)
    assert {len(present(exercise.far, each.time_s)) for each in states if each.time_s > 10} == {6}
    assert {each.id[0] for each in present(exercise.far)} == {1}
    for entity in {each.id for each in states if each.marking == b"STAND-IN"}:
        for one, other in pairwise(pdus.states(exercise.far.heard, entity)):
            drawn = [x + v * (other.time_s - one.time_s) for x, v in zip(one.location, one.velocity, strict=True)]
            assert math.dist(drawn, other.location) < 1


def test_they_respect_the_cap_and_a_shot_at_one_stays_at_home():
    exercise = filtering(far={"interest": STAND_INS, "lans": {"max_entities": 12}})
    exercise.far.play(parked(VIEWER, at(0)))
    battalion(exercise.near)
    exercise.near.play(parked((1, 2, 1), at(1)))
    exercise.run(seconds=10)
    made_up = [each.id for each in present(exercise.far) if each.id != (1, 2, 1)]
    assert len(made_up) == 11 and len(present(exercise.far)) == 12
    real = pdus.fire(VIEWER, (1, 2, 1), 2)
    exercise.far.play([(0, pdus.fire(VIEWER, made_up[0], 1)), (1, real)])
    exercise.run(seconds=1)
    assert [each for each in exercise.near.payloads() if each[2] == 2] == [real]


def test_they_end_with_their_peer_and_when_the_config_no_longer_asks():
    exercise = watching(beyond="stand_ins")
    battalion(exercise.near)
    exercise.run(seconds=10)
    config = exercise.far.node.config
    exercise.far.node.reload(
        config.model_copy(update={"interest": config.interest.model_copy(update={"beyond": "aggregate"})})
    )
    exercise.run(seconds=3)
    assert not present(exercise.far) and sum(each.count for each in standing(aggregates(exercise.far.heard))) == 40
    exercise.far.node.reload(config)
    exercise.run(seconds=3)
    assert len(present(exercise.far)) == 40
    exercise.near.kill()
    exercise.run(seconds=80)
    assert not present(exercise.far)


def test_members_beyond_the_limit_are_left_out_and_logged(monkeypatch):
    monkeypatch.setattr("gateway.interest.aggregation.stand_ins.MAX_STAND_INS", 25)
    exercise = watching(beyond="stand_ins")
    battalion(exercise.near)
    exercise.run(seconds=10)
    assert len(present(exercise.far)) == 25 and exercise.far.said("can be shown as stand-ins")


def with_a_chain_of_command():
    exercise = watching(beyond="aggregate")
    rolls = [unit_report((1, 9, n), b"Platoon %d" % n, [(1, 1, 4 * n + k) for k in range(4)]) for n in (1, 2, 3)]
    rolls += [
        unit_report((1, 9, 10), b"A", units=[(1, 9, 1), (1, 9, 2)]),
        unit_report((1, 9, 11), b"B", units=[(1, 9, 3)]),
    ]
    rolls += [unit_report((1, 9, 12), b"Battalion", units=[(1, 9, 10), (1, 9, 11)])]
    for roll in rolls:
        exercise.near.play(every(5, 999, lambda _, roll=roll: roll))
    for number in range(4, 16):
        exercise.near.play(parked((1, 1, number), at(19.5 + number / 100, 1), 30), after_s=1)
    exercise.run(seconds=25)
    return exercise, {each.id: each for each in our_aggregates(exercise)}


def our_aggregates(exercise):
    return aggregates(each for each in exercise.far.heard if each[1][12] == 0xFF)


def test_units_beyond_the_limit_are_left_out(monkeypatch):
    monkeypatch.setattr("gateway.interest.aggregation.hierarchy.MAX_SUPERIORS", 1)
    _, latest = with_a_chain_of_command()
    assert sum(each.count for each in latest.values()) == 12 and sum(bool(e.children) for e in latest.values()) == 1


def test_children_beyond_the_limit_are_not_listed_and_are_still_shown(monkeypatch):
    monkeypatch.setattr("gateway.interest.aggregation.hierarchy.MOST_CHILDREN", 1)
    _, latest = with_a_chain_of_command()
    assert sum(each.count for each in latest.values()) == 12 and max(len(e.children) for e in latest.values()) == 1


def test_each_unit_above_a_group_lists_its_children_and_counts_nobody_twice():
    exercise, latest = with_a_chain_of_command()
    children = {each.marking: sorted(latest[child].marking for child in each.children) for each in latest.values()}
    assert {name: some for name, some in children.items() if some} == {
        "Battalion": ["A", "B"],
        "A": ["Platoon 1", "Platoon 2"],
        "B": ["Platoon 3"],
    }
    assert sum(each.count for each in latest.values()) == 12
    assert all(each.holds(at(19.6, 1), 25) for each in latest.values() if each.marking == "Battalion")
    exercise.run(seconds=40)
    assert not any(each.count or each.children for each in {e.id: e for e in our_aggregates(exercise)}.values())


def focus(place, entity, seconds):
    place.node.site.focus(place.local_ns, entity, seconds * SECOND)
    place.node.step_clock(0)


@pytest.mark.parametrize("entity", [(1, 1, 7), "texaco"])
def test_a_focus_is_in_force_within_a_round_trip_and_lapses(entity):
    exercise = watching()
    exercise.near.play(parked((1, 1, 7), at(300), marking=b"TEXACO"))
    exercise.near.play(parked((1, 1, 8), at(300)))
    exercise.run(seconds=5)
    focus(exercise.far, entity, 10)
    exercise.run(seconds=0.16)
    assert shown(exercise.far) == {7}
    exercise.run(seconds=11)
    assert not shown(exercise.far)


def test_a_focus_cannot_override_a_deny_and_their_number_is_limited():
    exercise = watching({"rule": [{"action": "deny", "entity": "1:1:7"}]})
    exercise.near.play(parked((1, 1, 7), at(300)))
    for number in range(MAX_FOCUSES):
        focus(exercise.far, (1, 1, number), 60)
    with pytest.raises(UserError, match="already focuses"):
        focus(exercise.far, "ONE MORE", 60)
    exercise.run(seconds=5)
    assert not exercise.far.heard


def test_on_a_full_line_the_entity_in_focus_is_updated_more_often_than_its_twin():
    exercise = filtering(rate_bps=9600)
    for number in range(1, 301):

        def swerving(time_s, number=number):
            phase = 2 * time_s + max(2, number)
            location, velocity = (pdus.EQUATOR_M, 9 * time_s, 3 * math.sin(phase)), (0, 9, 6 * math.cos(phase))
            return pdus.entity_state((1, 1, number), time_s, location, velocity)

        exercise.near.play(every(0.2, 999, swerving))
    focus(exercise.far, (1, 1, 1), 60)
    exercise.run(seconds=30)
    assert len(pdus.states(exercise.far.heard, (1, 1, 1))) > 1.3 * len(pdus.states(exercise.far.heard, (1, 1, 2)))


def test_at_far_detail_moving_parts_rest_until_the_entity_is_in_a_fight():
    exercise = watching()
    exercise.near.play(
        every(0.2, 99, lambda t: pdus.entity_state((1, 1, 1), t, at(12), records=[pdus.joint(0.1 + t / 10)]))
    )
    exercise.run(seconds=15)
    assert len({each.joints[0] for each in pdus.states(exercise.far.heard)}) == 1
    exercise.near.send(pdus.fire((1, 1, 1), (1, 1, 2)))
    exercise.run(seconds=1)
    assert pdus.states(exercise.far.heard)[-1].joints[0] == pytest.approx(1.65, abs=0.1)


def test_a_focus_on_a_marking_that_many_bear_brings_only_so_many():
    exercise = watching()
    for number in range(1, MAX_FOCUSED + 10):
        exercise.near.play(parked((1, 1, number), at(300), marking=b"TANK"))
    focus(exercise.far, "TANK", 60)
    exercise.run(seconds=10)
    assert len(shown(exercise.far)) == MAX_FOCUSED


def test_a_group_that_an_inbound_rule_may_deny_gets_no_stand_ins():
    exercise = filtering(
        far={"interest": STAND_INS, "rule": [{"action": "deny", "direction": "in", "simulator": "1:1"}]}
    )
    exercise.far.play(parked(VIEWER, at(0)))
    battalion(exercise.near)
    exercise.run(seconds=15)
    assert not exercise.far.heard


def test_stand_ins_and_a_focus_work_through_a_hub():
    network = Network("hub>a hub>b", b={"interest": STAND_INS}, hub={"interest": RANGES})
    network["b"].play(parked(VIEWER, at(0)))
    network["hub"].play(parked((3, 1, 1), at(0.1)))
    battalion(network["a"])
    network.run(15)
    focus(network["b"], "NOBODY", 60)
    focus(network["b"], (1, 1, 7), 60)
    focus(network["b"], "nobody", 0)
    network.run(3)
    assert Counter(each.id[0] if each.id[0] < 9 else "made up" for each in present(network["b"])) == {
        1: 1,
        3: 1,
        "made up": 39,
    }
    with pytest.raises(UserError, match="no such focus"):
        focus(network["b"], "NOBODY", 0)

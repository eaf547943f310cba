"""When summaries are sent, and what stays true between them."""

import math
import random

import numpy as np
import pytest

from tests.interest.aggregation.rig import Rig, at
from tests.support.pdus import seconds_between


def test_a_parked_group_costs_nothing_and_is_still_heard_with_rising_stamps():
    rig = Rig()
    rig.put(1, at(40))
    rig.run(60)
    assert len(rig.payloads) == 1
    assert rig.heard[-1].time_s >= 50
    for earlier, later in zip(rig.heard, rig.heard[1:], strict=False):
        assert 5 <= later.time_s - earlier.time_s <= 10.2
        assert seconds_between(earlier.stamp, later.stamp) == pytest.approx(later.time_s - earlier.time_s, abs=0.001)


def test_a_steady_column_is_predicted_and_its_halt_is_told():
    rig = Rig()
    rig.hear(rig.state(n, at(40 + n / 10), (0, 0, 12)) for n in range(1, 9))
    rig.run(60)
    [group] = rig.standing
    assert len(rig.payloads) == 1
    assert group.velocity == pytest.approx((0, 0, 12), abs=1)
    assert math.dist(group.centre_at(60), at(40.45, 1.72)) < 100
    rig.hear(rig.state(n, at(40 + n / 10, 1.72)) for n in range(1, 9))
    rig.run(2)
    assert rig.standing[0].velocity == (0, 0, 0)


def test_the_sphere_keeps_holding_a_jet_in_a_steady_turn_and_its_curve_is_tracked():
    rig, curves = Rig(), 0
    for tick in range(600):
        angle = tick * 0.2 * 250 / 8000
        location = at(300 + 8 * math.cos(angle), 60 + 8 * math.sin(angle))
        rig.put(1, location, (0, -250 * math.sin(angle), 250 * math.cos(angle)))
        rig.run(0.2)
        assert rig.outside() == 0
        curves += any(any(each.track.acceleration) for each in rig.aggregate_receiver.summaries.values())
    assert curves > 300
    assert len(rig.payloads) < 12
    assert max(each.dimensions[0] for each in rig.heard) < 12e3


def swarm(rig: Rig, count: int) -> None:
    rng = random.Random(3)
    for number in range(1, count + 1):
        velocity = 0, rng.uniform(-250, 250), rng.uniform(-250, 250)
        rig.put(number, at(rng.uniform(20, 90), rng.uniform(-40, 40)), velocity)


def test_jets_that_cross_from_cell_to_cell_are_always_counted_once_and_held():
    rig = Rig()
    swarm(rig, 100)
    rig.run(3)
    for _ in range(300):
        rig.run(0.2)
        assert (rig.headcount, rig.outside()) == (100, 0)
    assert any(each.count == 0 for each in rig.heard)


def test_the_headcount_stays_right_on_a_line_that_cannot_keep_up():
    rig = Rig()
    swarm(rig, 300)
    rig.run(3)
    rig.bytes_a_tick = 0
    for _ in range(60):
        rig.deliver(rig.aggregator.take(rig.now_ns, 1))
        rig.run(1)
        assert rig.headcount == 300
    assert rig.aggregator.backlog_bytes > 100


def test_the_worst_goes_first():
    rig = Rig()
    rig.bytes_a_tick = 1
    rig.hear(rig.state(10 * force + n, at(40), force=force) for force in (2, 7, 4) for n in range(force))
    rig.run(0.6)
    assert [each.count for each in rig.heard] == [7, 4, 2]


def test_the_summaries_for_rows_that_come_and_go_are_given_at_once_and_no_others():
    rig = Rig()
    rig.hear(rig.state(n, at(40), force=1 + n % 2) for n in range(1, 7))
    rig.run(0.4)
    rig.aggregator.leave(rig.rows(1, 2, 2))
    rig.deliver(rig.aggregator.take_for(rig.now_ns, rig.rows(2)))
    assert rig.roll_call() == [("Friendly land", 2), ("Opposing land", 3)]
    rig.aggregator.join(rig.now_ns, rig.rows(2, 2, 4))
    rig.deliver(rig.aggregator.take_for(rig.now_ns, rig.rows(1, 2)))
    assert rig.roll_call() == [("Friendly land", 3), ("Opposing land", 2)]
    assert rig.aggregator.take_for(rig.now_ns, rig.rows(1, 2)) == []


@pytest.mark.parametrize("seed", range(2))
def test_the_far_headcount_follows_any_sequence_of_joins_leaves_and_views(seed):
    rig, rng = Rig(), np.random.default_rng(seed)
    swarm(rig, 150)
    rig.run(3)
    counted = set(range(150))
    for step in range(200):
        rows, joins = rng.integers(0, 150, 5), rng.random() < 0.5
        if joins:
            rig.aggregator.join(rig.now_ns, rows)
        else:
            rig.aggregator.leave(rows)
        counted = counted | {*rows} if joins else counted - {*rows}
        rig.deliver(rig.aggregator.take_for(rig.now_ns, rows))
        if step % 50 == 0:
            rig.viewer, rig.coarseness = at(rng.uniform(0, 100)), int(rng.integers(3))
        rig.bytes_a_tick = int(rng.integers(200))
        rig.run(0.2)
        assert rig.headcount == rig.aggregator.members == rig.aggregate_receiver.members == len(counted)

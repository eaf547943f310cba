"""An update must leave its entity within the threshold, or it would be sent again and again for nothing."""

import random

import numpy as np
import pytest

from gateway.base.arrays import Table
from gateway.link.contract import TICK_NS
from gateway.replica.coding.codec import Scales
from gateway.replica.coding.state import RATE_DISTORTION_SCALE, SCALES, thrift_of, to_motion
from gateway.replica.state.suppression import METRES, RADIANS, wrongness
from gateway.world.dead_reckoning import MOTION
from tests.replica.coding.bench import STANDARD, Ends, extreme_motion, motion

SWEEP_TICKS = 2000


def updates(motions: list[Table], sweeps: int, scales: Scales = STANDARD, grade: int = 0, ticks: int = SWEEP_TICKS):
    """How often each entity is sent, with no new report, when all are weighed at each sweep."""
    ends, beliefs, counts = Ends(), np.zeros(len(motions), MOTION), np.zeros(len(motions), int)
    metres, radians = METRES[np.clip(scales[0] + grade, 0, 63)], RADIANS[np.clip(scales[1] + grade, 0, 63)]
    due = dict(enumerate(motions))
    for _ in range(sweeps):
        if due:
            frame = ends.carry(due, scales, grade)
            counts[frame.slots] += 1
            for slot, state in zip(frame.slots, frame.states, strict=True):
                to_motion(beliefs[slot], state, 0)
        ends.tick += ticks
        now_ns = ends.tick * TICK_NS
        limits = metres, radians, thrift_of(scales.location, scales.fine)
        scores = [wrongness(row[0], beliefs[slot], now_ns, *limits)[0] for slot, row in enumerate(motions)]
        due = {slot: motions[slot] for slot, score in enumerate(scores) if score >= 1}
    return counts


@pytest.mark.parametrize("grade", [-8, 0, 8])
def test_an_entity_that_stands_still_settles_at_every_scale_whatever_its_values(grade):
    dice = random.Random(grade)
    for scale in range(0, SCALES, 3):
        motions = [extreme_motion(dice) for _ in range(10)]
        for row in motions:
            row["appearance"] |= 1 << 21
        assert updates(motions, 4, Scales(scale, min(63, scale + 2), scale < 20), grade).max() <= 2, scale


@pytest.mark.parametrize("algorithm", range(2, 10))
def test_a_jet_that_flies_straight_is_seldom_sent_again(algorithm):
    dice = random.Random(algorithm)
    assert updates([motion(dice, algorithm, 400) for _ in range(4)], sweeps=50).max() <= 4


@pytest.mark.parametrize("scale", [RATE_DISTORTION_SCALE, 32, 40])
def test_a_vehicle_that_drives_straight_is_seldom_sent_again_by_a_thrifty_sender(scale):
    dice = random.Random(scale)
    counts = updates([motion(dice, 2, 15) for _ in range(20)], sweeps=50, scales=Scales(scale, scale + 2, False))
    assert counts.mean() <= 5
    assert counts.max() <= 10


@pytest.mark.parametrize("algorithm", [3, 4])
def test_a_fast_spin_is_seldom_sent_again(algorithm):
    dice = random.Random(algorithm)
    assert updates([motion(dice, algorithm, 10, spin=190) for _ in range(4)], sweeps=50).max() <= 5


@pytest.mark.parametrize("algorithm", [6, 7, 8, 9])
def test_a_steady_turn_in_body_axes_is_sent_less_than_once_a_second(algorithm):
    dice = random.Random(algorithm)
    assert updates([motion(dice, algorithm, 250, spin=0.1) for _ in range(4)], sweeps=50).mean() < 10


def test_a_ship_that_is_quiet_for_hours_is_sent_ever_less_often():
    dice = random.Random(1)
    assert updates([motion(dice, 2, 10) for _ in range(3)], sweeps=360, ticks=300_000).max() < 120


@pytest.mark.parametrize("algorithm", [4, 5, 8, 9])
def test_a_vehicle_that_starts_from_rest_is_not_taken_to_have_stopped(algorithm):
    dice = random.Random(algorithm)
    assert updates([motion(dice, algorithm, 0, acceleration=1) for _ in range(4)], sweeps=50).max() <= 6

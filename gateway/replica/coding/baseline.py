"""What an update takes from its baseline: how long that has stood, how it moved, and so which steps suit."""

from typing import NamedTuple

from gateway.base.arrays import Row, wide
from gateway.base.intrinsics import bit_length
from gateway.base.kernel import helper
from gateway.replica.coding import history, residuals
from gateway.replica.coding import state as coded
from gateway.replica.coding.entropy import Coder
from gateway.replica.coding.state import (
    ALGORITHM_MASK,
    FLAGS_SHIFT,
    NOTHING,
    PER_SECOND,
    STEPS,
    Rotation,
    Triple,
    added,
    clamped,
    largest,
    less,
    matrix,
    rotation,
    times,
    to_world,
    triple,
)
from gateway.world.dead_reckoning import JOINTS, in_body_axes, is_reckoned, uses_acceleration

RATE_LIMIT = 1 << 28  # of a velocity, an acceleration or a spin
FURTHEST_LEAP = 1 << 24  # from the prediction, beyond which an entity is coded whole
LONGEST_CURVE = 20 * PER_SECOND  # for which an acceleration or a spin is taken to last
SWERVE_STEPS, SWERVE_HOLD = 64, PER_SECOND * 13 // 20


class Past(NamedTuple):
    """What is needed of the baseline after `state` has been written over."""

    whole: bool
    age: int
    algorithm: int
    ticks: int  # for which it has been reckoned on
    stood: int  # ticks since it was sent, if it had a velocity
    was_moving: bool
    attitude: Rotation
    velocity: Triple  # in world axes
    gain: Triple  # of velocity since then, in its algorithm's axes


class Steps(NamedTuple):
    age: int
    location: int
    angle: int
    joint: int
    hold: int  # ticks in which a rate's error may add up to one step


@helper
def reckons_on(state: Row) -> bool:
    form = wide(state["form"])
    return is_reckoned(form & ALGORITHM_MASK, form >> FLAGS_SHIFT, wide(state["appearance"]))


@helper
def _reckoned_ticks(base: Row, tick: int) -> int:
    return max(0, min(3600 * PER_SECOND, tick - wide(base["tick"]))) if reckons_on(base) else 0


@helper
def world_velocity(state: Row) -> Triple:
    velocity = triple(state["velocity"])
    if in_body_axes(wide(state["form"]) & ALGORITHM_MASK):
        return clamped(to_world(matrix(rotation(state["attitude"])), velocity), RATE_LIMIT)
    return velocity


@helper
def is_within_reach(base: Row, wanted: Row, tick: int) -> bool:
    travel = times(world_velocity(base), _reckoned_ticks(base, tick), PER_SECOND)
    return largest(less(triple(wanted["location"]), added(triple(base["location"]), travel))) < FURTHEST_LEAP


@helper
def start_afresh(state: Row) -> None:
    """Make a baseline of the entity before it in the frame: its place, attitude, looks and clock."""
    for axis in range(3):
        state["velocity"][axis] = state["acceleration"][axis] = state["spin"][axis] = 0
    for joint in range(JOINTS):
        state["joints"][joint] = state["follows"][joint] = 0
    for field in range(len(state["last"])):
        state["last"][field] = 0
    history.forget(state)


@helper
def recall(base: Row, tick: int, whole: bool) -> Past:
    algorithm, elapsed = wide(base["form"]) & ALGORITHM_MASK, max(0, tick - wide(base["tick"]))
    age = residuals.WHOLE_AGE if whole else min(residuals.WHOLE_AGE - 1, bit_length(elapsed // 800))
    ticks, was_moving = 0 if whole else _reckoned_ticks(base, tick), not whole and has(base, coded.HAS_VELOCITY)
    attitude, gain = rotation(base["attitude"]), NOTHING
    if uses_acceleration(algorithm):
        gain = clamped(times(triple(base["acceleration"]), min(ticks, LONGEST_CURVE), PER_SECOND), RATE_LIMIT // 4)
    stood = elapsed if was_moving else 0
    return Past(whole, age, algorithm, ticks, stood, was_moving, attitude, world_velocity(base), gain)


@helper
def has(state: Row, bit: int) -> bool:
    return wide(state["form"]) & bit != 0


@helper
def choose_steps(coder: Coder, state: Row, frame: Row, past: Past) -> Steps:
    """A rate's error grows for as long as the state stands, which is likely to be as long as the last one stood."""
    grade = wide(state["grade"])
    location = wide(STEPS[max(0, min(coded.SCALES - 1, wide(frame["scale"]) + grade))])
    angle = wide(STEPS[max(0, min(coded.WIDEST_ANGLE_SCALE, wide(frame["angle_scale"]) + grade))])
    hold = max(PER_SECOND, min(64 * PER_SECOND, past.stood)) * (8 if frame["fine"] else 1) * (2 if past.whole else 1)
    _, sway, heave = triple(state["surprise"][coded.VELOCITY :])
    if coder["is_learning"] and past.was_moving and abs(sway) + abs(heave) > SWERVE_STEPS * location:
        hold = max(SWERVE_HOLD, min(64 * PER_SECOND, past.stood))  # it swerves, so it will not stand for longer
    joint = 2 * angle if frame["scale"] >= coded.THRIFTIEST_SCALE and not frame["fine"] else angle
    return Steps(past.age, location, angle, joint, hold)

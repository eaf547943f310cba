"""One entity's update: what it is now, as the difference from what its baseline predicts.

`state` comes in as the baseline and leaves as the decoder has it. `wanted` is the truth, which the decoder lacks and
does not use.
"""

from gateway.base.arrays import Row, wide
from gateway.base.intrinsics import bit_length, floor_divided, keep_out_of_line
from gateway.base.kernel import helper
from gateway.replica.coding import history, residuals
from gateway.replica.coding import state as coded
from gateway.replica.coding.baseline import (
    Past,
    Steps,
    choose_steps,
    has,
    recall,
    reckons_on,
)
from gateway.replica.coding.entropy import Coder, code_flag, code_number
from gateway.replica.coding.hull import code_acceleration, code_attitude, code_location, code_spin, code_velocity
from gateway.replica.coding.residuals import cells_of, code_bits, code_residual, hint_of, quantised
from gateway.replica.coding.state import (
    FLAGS_SHIFT,
    NOTHING,
    Triple,
    clamp,
    largest,
    matrix,
    rotation,
    triple,
)
from gateway.wire.stamps import HOUR_TICKS, SECOND_TICKS, ticks_apart
from gateway.world.dead_reckoning import UNTIMED, uses_acceleration

JOINT_LIMIT = (1 << 31) - 1
FINEST_CLOCK_STEP, COARSEST_CLOCK_STEP = SECOND_TICKS // 10_000, SECOND_TICKS // 50
FAST = 40 * coded.PER_METRE


@helper
def code_update(coder: Coder, state: Row, wanted: Row, frame: Row, whole: bool) -> None:
    keep_out_of_line()
    past = recall(state, wide(frame["tick"]), whole)
    coder["thrift"] = 0.0 if coder["decoding"] else _thrift(wanted, frame, past)
    earlier_joints = coded.joints_in(wide(state["form"]))
    _code_looks(coder, state, wanted, past)
    steps = choose_steps(coder, state, frame, past)
    if coder["is_learning"]:
        history.begin(coder, _kind_of(state, past), past.stood, largest(past.velocity))
    turn = code_attitude(coder, state, wanted, steps, past)
    axes = matrix(rotation(state["attitude"]))
    code_velocity(coder, state, wanted, steps, axes, past)
    code_location(coder, state, wanted, steps, axes, past)
    code_acceleration(coder, state, wanted, steps, axes)
    code_spin(coder, state, wanted, steps, axes)
    joints = coded.joints_in(wide(state["form"]))
    for joint in range(joints):
        _code_joint(coder, state, wanted, joint, steps, NOTHING if whole else turn)
    for joint in range(joints, earlier_joints):
        state["joints"][joint] = 0
    _code_clock(coder, state, wanted, steps.age, steps.location)
    if coder["is_learning"]:
        state["span"] = coder["ticks"]
    state["tick"], state["number"] = frame["tick"], frame["number"]


@helper
def _kind_of(state: Row, past: Past) -> int:
    pace = wide(past.was_moving) + wide(largest(past.velocity) >= FAST)
    kind = 4 * pace + 2 * wide(uses_acceleration(past.algorithm)) + wide(coded.joints_in(wide(state["form"])) > 0)
    return residuals.KINDS - 1 if past.whole else kind


@helper
def _thrift(wanted: Row, frame: Row, past: Past) -> float:
    """Only for an entity that is under way, whose next update will take up what this one leaves."""
    is_under_way = past.was_moving and past.ticks > 0 and has(wanted, coded.HAS_VELOCITY) and reckons_on(wanted)
    return coded.thrift_of(wide(frame["scale"]), frame["fine"]) if is_under_way else 0.0


@helper
def _code_looks(coder: Coder, state: Row, wanted: Row, past: Past) -> None:
    age, cell = past.age, residuals.LOOKS_CHANGE + past.age
    if coder["is_learning"]:  # a slow entity is the likeliest to stop
        pace = wide(past.was_moving) * (1 + min(14, history.size_of(largest(past.velocity), coded.PER_METRE) >> 1))
        slowing = hint_of(-wide(state["surprise"][coded.VELOCITY]), coded.PER_METRE // 4)
        cell = residuals.LOOKS_AT + (pace * 4 + slowing) * residuals.AGES + age
    form, appearance, grade = wide(state["form"]), wide(state["appearance"]), wide(state["grade"])
    differs = form != wanted["form"] or appearance != wanted["appearance"] or grade != wanted["grade"]
    if not code_flag(coder, cell, differs):
        return
    whole = 1 if age == residuals.WHOLE_AGE else 0
    if code_flag(coder, residuals.FORM_CHANGE + whole, form != wanted["form"]):
        state["form"] = code_bits(coder, residuals.FORM_BITS_AT, coded.FORM_BITS, form, wide(wanted["form"]))
    if code_flag(coder, residuals.APPEARANCE_CHANGE + whole, appearance != wanted["appearance"]):
        state["appearance"] = code_bits(coder, residuals.APPEARANCE_BITS_AT, 32, appearance, wide(wanted["appearance"]))
    change = code_number(coder, cells_of(residuals.GRADE, 0, whole, 0), wide(wanted["grade"]) - grade)
    state["grade"] = clamp(grade + change, coded.SCALES)


@helper
def _counter_turn(follows: int, turn: Triple) -> int:
    """A stabilised gun moves against the hull's pitch, and a stabilised turret against its yaw."""
    return -turn[1] * (follows & 1) - turn[2] * (follows >> 1)


@helper
def _code_joint(coder: Coder, state: Row, wanted: Row, joint: int, steps: Steps, turn: Triple) -> None:
    age, step = steps.age, steps.joint
    old, truth, follows = wide(state["joints"][joint]), wide(wanted["joints"][joint]), wide(state["follows"][joint])
    rests = residuals.JOINT_RESTS + min(joint, residuals.LAST_RESTING)
    if coder["is_learning"]:
        is_other_resting = joint > 0 and state["joints"][joint - 1] == 0
        rests = (
            residuals.RESTS_AT
            + 64 * min(joint, 3)
            + 32 * wide(is_other_resting)
            + 8 * follows
            + hint_of(abs(old), step)
        )
    if old and code_flag(coder, rests, truth == 0):  # a rate that ends must end exactly
        state["joints"][joint] = state["follows"][joint] = 0
        return
    expected, hint = old + _counter_turn(follows, turn), 3 if follows else min(2, hint_of(largest(turn), 2 * step))
    if coder["is_learning"]:
        features, last = coder["features"], wide(state["last"][coded.FIRST_JOINT + joint])
        features[0], features[1], features[2], features[3] = old, turn[1], turn[2], _counter_turn(follows, turn)
        features[4], features[5] = (
            (1 << abs(last) >> 1) * (last >> 63 | 1),
            old * coder["ticks"] // history.LONGEST_TREND,
        )
        features[6] = features[7] = features[8] = 0
        residual = history.code_expected(
            coder, state, coded.FIRST_JOINT + joint, truth - expected, step, 2 * JOINT_LIMIT, old
        )
    else:
        residual = code_residual(
            coder, state, coded.FIRST_JOINT + joint, age, hint, truth - expected, step, 2 * JOINT_LIMIT
        )
    state["joints"][joint] = new = clamp(expected + residual, JOINT_LIMIT)
    for other in range(3):
        miss = 2 * abs(new - old - _counter_turn(other, turn))
        if miss + step < abs(residual):
            follows, residual = other, miss
    state["follows"][joint] = follows


@helper
def _code_clock(coder: Coder, state: Row, wanted: Row, age: int, step: int) -> None:
    """A stamp need be no finer than the time in which the entity moves one step."""
    step = floor_divided(step * SECOND_TICKS, largest(triple(state["velocity"])) + 1)
    step = max(FINEST_CLOCK_STEP, min(COARSEST_CLOCK_STEP, step))
    if wide(state["form"]) >> FLAGS_SHIFT & UNTIMED:
        step = FINEST_CLOCK_STEP
    size = min(residuals.SIZES - 1, bit_length(step // (4 * FINEST_CLOCK_STEP)))
    cells = cells_of(residuals.CLOCK, size, 1 if age == residuals.WHOLE_AGE else 0, 0)
    steps = code_number(coder, cells, quantised(ticks_apart(wide(wanted["clock"]), wide(state["clock"])), step))
    state["clock"] = (wide(state["clock"]) + steps * step) % HOUR_TICKS

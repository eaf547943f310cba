"""One entity's update: what it is now, as the difference from what its baseline predicts.

`state` comes in as the baseline and leaves as the decoder has it. `wanted` is the truth, which the decoder lacks and
does not use. Each field is predicted from those already coded: attitude first, then velocity turned with the hull,
then location, corrected by the change of velocity. All are coded in body axes, where most residuals are zero.
"""

from typing import NamedTuple

from gateway.base.arrays import Row, wide
from gateway.base.intrinsics import bit_length, floor_divided, keep_out_of_line
from gateway.base.kernel import helper
from gateway.replica.coding import residuals
from gateway.replica.coding import state as coded
from gateway.replica.coding.entropy import Coder, code_flag, code_number
from gateway.replica.coding.residuals import cells_of, code_bits, code_residual, code_triple, hint_of, quantised
from gateway.replica.coding.state import (
    ALGORITHM_MASK,
    FLAGS_SHIFT,
    NOTHING,
    ONE,
    PER_SECOND,
    STEPS,
    Matrix,
    Rotation,
    Triple,
    added,
    clamp,
    clamped,
    compose,
    from_rodrigues,
    largest,
    less,
    matrix,
    rodrigues_between,
    rotation,
    times,
    to_body,
    to_world,
    triple,
)
from gateway.wire.stamps import HOUR_TICKS, SECOND_TICKS, ticks_apart
from gateway.world.dead_reckoning import JOINTS, UNTIMED, in_body_axes, is_reckoned, turns, uses_acceleration
from gateway.world.rotation import store

RODRIGUES_PER_STEP = ONE // 4 // coded.PER_RADIAN
RATE_LIMIT = 1 << 28  # of a velocity, an acceleration or a spin
LOCATION_LIMIT = 1 << 39
JOINT_LIMIT = (1 << 31) - 1
FURTHEST_LEAP = 1 << 24  # from the prediction, beyond which an entity is coded whole
LONGEST_CURVE = 20 * PER_SECOND  # for which an acceleration or a spin is taken to last
UNUSED_STEPS = 8  # for a rate that the dead-reckoning algorithm ignores
FINEST_CLOCK_STEP, COARSEST_CLOCK_STEP = SECOND_TICKS // 10_000, SECOND_TICKS // 50
LEAD_TICKS = PER_SECOND * 3 // 10  # about half of the time for which a busy entity's update stands


class _Past(NamedTuple):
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


class _Steps(NamedTuple):
    age: int
    location: int
    angle: int
    hold: int  # ticks in which a rate's error may add up to one step


@helper
def _is_reckoned(state: Row) -> bool:
    form = wide(state["form"])
    return is_reckoned(form & ALGORITHM_MASK, form >> FLAGS_SHIFT, wide(state["appearance"]))


@helper
def _reckoned_ticks(base: Row, tick: int) -> int:
    return max(0, min(3600 * PER_SECOND, tick - wide(base["tick"]))) if _is_reckoned(base) else 0


@helper
def _world_velocity(state: Row) -> Triple:
    velocity = triple(state["velocity"])
    if in_body_axes(wide(state["form"]) & ALGORITHM_MASK):
        return clamped(to_world(matrix(rotation(state["attitude"])), velocity), RATE_LIMIT)
    return velocity


@helper
def is_within_reach(base: Row, wanted: Row, tick: int) -> bool:
    travel = times(_world_velocity(base), _reckoned_ticks(base, tick), PER_SECOND)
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


@helper
def code_update(coder: Coder, state: Row, wanted: Row, frame: Row, whole: bool) -> None:
    keep_out_of_line()
    past = _recall(state, wide(frame["tick"]), whole)
    coder["rate_distortion"] = not coder["decoding"] and _may_be_rate_distortion(wanted, frame, past)
    earlier_joints = coded.joints_in(wide(state["form"]))
    _code_looks(coder, state, wanted, past.age)
    steps = _choose_steps(state, frame, past)
    turn = _code_attitude(coder, state, wanted, steps, past.ticks if turns(past.algorithm) else 0)
    axes = matrix(rotation(state["attitude"]))
    _code_velocity(coder, state, wanted, steps, axes, past)
    _code_location(coder, state, wanted, steps, axes, past)
    _code_acceleration(coder, state, wanted, steps, axes)
    _code_spin(coder, state, wanted, steps, axes)
    joints = coded.joints_in(wide(state["form"]))
    for joint in range(joints):
        _code_joint(coder, state, wanted, joint, steps, NOTHING if whole else turn)
    for joint in range(joints, earlier_joints):
        state["joints"][joint] = 0
    _code_clock(coder, state, wanted, steps.age, steps.location)
    state["tick"], state["number"] = frame["tick"], frame["number"]


@helper
def _recall(base: Row, tick: int, whole: bool) -> _Past:
    algorithm, elapsed = wide(base["form"]) & ALGORITHM_MASK, max(0, tick - wide(base["tick"]))
    age = residuals.WHOLE_AGE if whole else min(residuals.WHOLE_AGE - 1, bit_length(elapsed // 800))
    ticks, was_moving = 0 if whole else _reckoned_ticks(base, tick), not whole and _has(base, coded.HAS_VELOCITY)
    attitude, gain = rotation(base["attitude"]), NOTHING
    if uses_acceleration(algorithm):
        gain = clamped(times(triple(base["acceleration"]), min(ticks, LONGEST_CURVE), PER_SECOND), RATE_LIMIT // 4)
    stood = elapsed if was_moving else 0
    return _Past(whole, age, algorithm, ticks, stood, was_moving, attitude, _world_velocity(base), gain)


@helper
def _has(state: Row, bit: int) -> bool:
    return wide(state["form"]) & bit != 0


@helper
def _may_be_rate_distortion(wanted: Row, frame: Row, past: _Past) -> bool:
    """Only for an entity that is under way, whose next update will take up what this one leaves."""
    is_under_way = past.was_moving and past.ticks > 0 and _has(wanted, coded.HAS_VELOCITY) and _is_reckoned(wanted)
    return coded.is_rate_distortion(wide(frame["scale"]), frame["fine"]) and is_under_way


@helper
def _is_aimed(coder: Coder, state: Row, past: _Past) -> bool:
    """Whether velocity and location are to make up for each other's rounding, which takes a straight track."""
    is_straight = not (uses_acceleration(past.algorithm) or in_body_axes(past.algorithm))
    return bool(coder["rate_distortion"] and is_straight and wide(state["form"]) & ALGORITHM_MASK == past.algorithm)


@helper
def _choose_steps(state: Row, frame: Row, past: _Past) -> _Steps:
    """A rate's error grows for as long as the state stands, which is likely to be as long as the last one stood."""
    grade = wide(state["grade"])
    location = wide(STEPS[max(0, min(coded.SCALES - 1, wide(frame["scale"]) + grade))])
    angle = wide(STEPS[max(0, min(coded.WIDEST_ANGLE_SCALE, wide(frame["angle_scale"]) + grade))])
    hold = max(PER_SECOND, min(64 * PER_SECOND, past.stood)) * (8 if frame["fine"] else 1) * (2 if past.whole else 1)
    return _Steps(past.age, location, angle, hold)


@helper
def _code_looks(coder: Coder, state: Row, wanted: Row, age: int) -> None:
    form, appearance, grade = wide(state["form"]), wide(state["appearance"]), wide(state["grade"])
    differs = form != wanted["form"] or appearance != wanted["appearance"] or grade != wanted["grade"]
    if not code_flag(coder, residuals.LOOKS_CHANGE + age, differs):
        return
    whole = 1 if age == residuals.WHOLE_AGE else 0
    if code_flag(coder, residuals.FORM_CHANGE + whole, form != wanted["form"]):
        state["form"] = code_bits(coder, residuals.FORM_BITS_AT, coded.FORM_BITS, form, wide(wanted["form"]))
    if code_flag(coder, residuals.APPEARANCE_CHANGE + whole, appearance != wanted["appearance"]):
        state["appearance"] = code_bits(coder, residuals.APPEARANCE_BITS_AT, 32, appearance, wide(wanted["appearance"]))
    change = code_number(coder, cells_of(residuals.GRADE, 0, whole, 0), wide(wanted["grade"]) - grade)
    state["grade"] = clamp(grade + change, coded.SCALES)


@helper
def _code_attitude(coder: Coder, state: Row, wanted: Row, steps: _Steps, ticks: int) -> Triple:
    """Returns the turn that was not predicted."""
    attitude = rotation(state["attitude"])
    if ticks:
        spun = times(triple(state["spin"]), min(ticks, LONGEST_CURVE) * RODRIGUES_PER_STEP, PER_SECOND)
        attitude = compose(attitude, from_rodrigues(clamped(spun, ONE)))
    residual = NOTHING if coder["decoding"] else rodrigues_between(attitude, rotation(wanted["attitude"]))
    turn = code_triple(coder, state, coded.TURN, steps.age, -1, residual, steps.angle * RODRIGUES_PER_STEP, ONE)
    store(state["attitude"], compose(attitude, from_rodrigues(turn)))
    return times(turn, 1, RODRIGUES_PER_STEP)


@helper
def _in_decoded_body(wanted: Row, rate: Row, axes: Matrix) -> Triple:
    """A rate in the true body's axes, restated in those of the body as decoded.

    Otherwise the attitude's rounding would steer the entity off its track, and no update could put that right.
    """
    keep_out_of_line()
    if not _is_reckoned(wanted):
        return triple(rate)
    return to_body(axes, to_world(matrix(rotation(wanted["attitude"])), triple(rate)))


@helper
def _expected_velocity(state: Row, past: _Past, axes: Matrix) -> Triple:
    """In body axes. Unless an acceleration says otherwise, velocity turns with the hull."""
    velocity = added(triple(state["velocity"]), past.gain)
    if in_body_axes(past.algorithm):
        return velocity
    return to_body(axes if uses_acceleration(past.algorithm) else matrix(past.attitude), velocity)


@helper
def _bend_ticks(past: _Past) -> int:
    """For how long a change of velocity is taken to have been building up."""
    return min(past.ticks, 4 * PER_SECOND if past.was_moving else PER_SECOND // 2)


@helper
def _steering(state: Row, wanted: Row, step: int, axes: Matrix, past: _Past) -> Triple:
    """The velocity, in body axes, that would take up half of the error which rounding is about to leave in location."""
    keep_out_of_line()
    bend = times(less(triple(wanted["velocity"]), past.velocity), _bend_ticks(past), 2 * PER_SECOND)
    place = added(triple(state["location"]), added(times(past.velocity, past.ticks, PER_SECOND), bend))
    x, y, z = to_body(axes, clamped(less(triple(wanted["location"]), place), ONE))
    left = x - step * quantised(x, step), y - step * quantised(y, step), z - step * quantised(z, step)
    return times(left, PER_SECOND, past.ticks + 2 * LEAD_TICKS)


@helper
def _code_velocity(coder: Coder, state: Row, wanted: Row, steps: _Steps, axes: Matrix, past: _Past) -> None:
    velocity, is_in_body = NOTHING, in_body_axes(wide(state["form"]) & ALGORITHM_MASK)
    if _has(state, coded.HAS_VELOCITY):
        rate, step = wanted["velocity"], max(1, floor_divided(steps.location * PER_SECOND, steps.hold))
        truth = _in_decoded_body(wanted, rate, axes) if is_in_body else to_body(axes, triple(rate))
        if _is_aimed(coder, state, past):
            truth = added(truth, _steering(state, wanted, steps.location, axes, past))
        expected = _expected_velocity(state, past, axes)
        velocity = _code_rate(coder, state, coded.VELOCITY, steps.age, step, expected, truth)
    store(state["velocity"], velocity if is_in_body else clamped(to_world(axes, velocity), RATE_LIMIT))


@helper
def _expected_travel(state: Row, past: _Past) -> tuple[Triple, Triple]:
    """How far the baseline has gone, and the bend in its track that the new velocity suggests."""
    gain = NOTHING if in_body_axes(past.algorithm) else past.gain
    curve = times(gain, min(past.ticks, LONGEST_CURVE), 2 * PER_SECOND)
    surprise = less(_world_velocity(state), added(past.velocity, gain))
    bend = times(surprise, _bend_ticks(past), 2 * PER_SECOND)
    return added(times(past.velocity, past.ticks, PER_SECOND), curve), bend


@helper
def _code_location(coder: Coder, state: Row, wanted: Row, steps: _Steps, axes: Matrix, past: _Past) -> None:
    travel, bend = _expected_travel(state, past)
    place, step = added(triple(state["location"]), added(travel, bend)), steps.location
    residual = less(triple(wanted["location"]), place)
    if _is_aimed(coder, state, past):  # so that the two tracks cross a little later, rather than part at once
        drift = less(triple(wanted["velocity"]), triple(state["velocity"]))
        residual = added(residual, times(drift, LEAD_TICKS, PER_SECOND))
    if past.whole:  # too long a way to turn into body axes exactly
        residual = code_triple(coder, state, coded.LOCATION, steps.age, -1, residual, step, 2 * LOCATION_LIMIT)
    else:
        residual, hint = to_body(axes, clamped(residual, ONE)), hint_of(largest(bend), step)
        residual = to_world(axes, code_triple(coder, state, coded.LOCATION, steps.age, hint, residual, step, 2 * ONE))
    store(state["location"], clamped(added(place, residual), LOCATION_LIMIT))


@helper
def _code_acceleration(coder: Coder, state: Row, wanted: Row, steps: _Steps, axes: Matrix) -> None:
    algorithm, value = wide(state["form"]) & ALGORITHM_MASK, NOTHING
    if _has(state, coded.HAS_ACCELERATION):
        step, truth = UNUSED_STEPS * steps.location, triple(wanted["acceleration"])
        if uses_acceleration(algorithm):
            step = max(1, 2 * steps.location * PER_SECOND // steps.hold)
            truth = _in_decoded_body(wanted, wanted["acceleration"], axes) if in_body_axes(algorithm) else truth
        value = _code_rate(coder, state, coded.ACCELERATION, steps.age, step, triple(state["acceleration"]), truth)
    store(state["acceleration"], value)


@helper
def _code_spin(coder: Coder, state: Row, wanted: Row, steps: _Steps, axes: Matrix) -> None:
    algorithm, value = wide(state["form"]) & ALGORITHM_MASK, NOTHING
    if _has(state, coded.HAS_SPIN):
        step, truth, angle = UNUSED_STEPS * steps.angle, triple(wanted["spin"]), steps.angle
        if in_body_axes(algorithm):  # spin bends the track, and the more so the faster the entity goes
            angle = min(angle, steps.location * coded.PER_RADIAN // (largest(triple(state["velocity"])) + 1))
        if turns(algorithm) or in_body_axes(algorithm):
            step, truth = max(1, angle * PER_SECOND // steps.hold), _in_decoded_body(wanted, wanted["spin"], axes)
        value = _code_rate(coder, state, coded.SPIN, steps.age, step, triple(state["spin"]), truth)
    store(state["spin"], value)


@helper
def _code_rate(coder: Coder, state: Row, field: int, age: int, step: int, expected: Triple, truth: Triple) -> Triple:
    residual = code_triple(coder, state, field, age, -1, less(truth, expected), step, 2 * RATE_LIMIT)
    return clamped(added(expected, residual), RATE_LIMIT)


@helper
def _counter_turn(follows: int, turn: Triple) -> int:
    """A stabilised gun moves against the hull's pitch, and a stabilised turret against its yaw."""
    return -turn[1] * (follows & 1) - turn[2] * (follows >> 1)


@helper
def _code_joint(coder: Coder, state: Row, wanted: Row, joint: int, steps: _Steps, turn: Triple) -> None:
    age, step = steps.age, steps.angle
    old, truth, follows = wide(state["joints"][joint]), wide(wanted["joints"][joint]), wide(state["follows"][joint])
    rests = residuals.JOINT_RESTS + min(joint, residuals.LAST_RESTING)
    if old and code_flag(coder, rests, truth == 0):  # a rate that ends must end exactly
        state["joints"][joint] = state["follows"][joint] = 0
        return
    expected, hint = old + _counter_turn(follows, turn), 3 if follows else min(2, hint_of(largest(turn), 2 * step))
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

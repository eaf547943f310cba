"""One entity's update: what it is now, as the difference from what its baseline predicts.

`state` comes in as the baseline and leaves as the decoder has it. `wanted` is the truth, which the decoder lacks and
does not use. Each field is predicted from those already coded: attitude first, then velocity turned with the hull,
then location, corrected by the change of velocity. All are coded in body axes, where most residuals are zero.
"""

from gateway.base.arrays import Row, wide
from gateway.base.kernel import helper
from gateway.replica.coding import residuals
from gateway.replica.coding import state as coded
from gateway.replica.coding.entropy import Coder, code_flag, code_number
from gateway.replica.coding.fixed import (
    NOTHING,
    ONE,
    Matrix,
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
from gateway.replica.coding.residuals import bit_length, cells_of, code_bits, code_residual, code_triple, hint_of
from gateway.replica.coding.state import ALGORITHM_MASK, FLAGS_SHIFT, PER_SECOND, STEPS
from gateway.wire.stamps import HOUR_TICKS, SECOND_TICKS, ticks_apart
from gateway.world.reckoning import JOINTS, UNTIMED, in_body_axes, is_reckoned, turns, uses_acceleration
from gateway.world.rotation import store

RODRIGUES_PER_STEP = ONE // 4 // coded.PER_RADIAN
RATE_LIMIT = 1 << 28  # of a velocity, an acceleration or a spin
LOCATION_LIMIT = 1 << 39
JOINT_LIMIT = (1 << 31) - 1
FURTHEST_LEAP = 1 << 24  # from the prediction, beyond which an entity is coded whole
UNUSED_STEPS = 8  # for a rate that the dead-reckoning algorithm ignores
FINEST_CLOCK_STEP, COARSEST_CLOCK_STEP = SECOND_TICKS // 10_000, SECOND_TICKS // 50


@helper
def _reckoned_ticks(base: Row, tick: int) -> int:
    form = wide(base["form"])
    if not is_reckoned(form & ALGORITHM_MASK, form >> FLAGS_SHIFT & 3, wide(base["appearance"])):
        return 0
    return max(0, min(3600 * PER_SECOND, tick - wide(base["tick"])))


@helper
def _world_velocity(state: Row, axes: Matrix) -> Triple:
    velocity = triple(state["velocity"])
    return clamped(to_world(axes, velocity), RATE_LIMIT) if in_body_axes(state["form"] & ALGORITHM_MASK) else velocity


@helper
def is_within_reach(base: Row, wanted: Row, tick: int) -> bool:
    travel = times(_world_velocity(base, matrix(rotation(base["attitude"]))), _reckoned_ticks(base, tick), PER_SECOND)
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
    tick, old_form = wide(frame["tick"]), wide(state["form"])
    ticks, elapsed = 0 if whole else _reckoned_ticks(state, tick), max(0, tick - wide(state["tick"]))
    age = residuals.WHOLE_AGE if whole else min(residuals.WHOLE_AGE - 1, bit_length(elapsed // 800))
    was_moving = not whole and old_form & coded.HAS_VELOCITY != 0
    _code_looks(coder, state, wanted, age)
    form, grade = wide(state["form"]), wide(state["grade"])
    step = wide(STEPS[max(0, min(coded.SCALES - 1, wide(frame["scale"]) + grade))])
    angle_step = wide(STEPS[max(0, min(coded.WIDEST_ANGLE_SCALE, wide(frame["angle_scale"]) + grade))])
    # A rate's error grows for as long as the state stands, which is likely to be as long as the last one stood.
    hold = max(PER_SECOND, min(64 * PER_SECOND, elapsed if was_moving else 0)) * (8 if frame["fine"] else 1)
    hold *= 2 if whole else 1

    old_axes = matrix(rotation(state["attitude"]))
    old_velocity, old_algorithm = _world_velocity(state, old_axes), old_form & ALGORITHM_MASK
    turn = _code_attitude(coder, state, wanted, age, angle_step, ticks if turns(old_algorithm) else 0)
    axes = matrix(rotation(state["attitude"]))
    gain, velocity = NOTHING, triple(state["velocity"])
    if uses_acceleration(old_algorithm):
        gain = clamped(times(triple(state["acceleration"]), min(ticks, 20 * PER_SECOND), PER_SECOND), RATE_LIMIT // 4)
    if in_body_axes(old_algorithm):
        expected, gain = added(velocity, gain), NOTHING
    elif uses_acceleration(old_algorithm):
        expected = to_body(axes, added(velocity, gain))
    else:
        expected = to_body(old_axes, velocity)
    _code_velocity(coder, state, wanted, age, max(1, step * PER_SECOND // hold), axes, expected)

    if whole:
        place, hint = triple(state["location"]), -1
    else:
        surprise = less(_world_velocity(state, axes), added(old_velocity, gain))
        bend = times(surprise, min(ticks, 4 * PER_SECOND if was_moving else PER_SECOND // 2), 2 * PER_SECOND)
        travel = added(times(old_velocity, ticks, PER_SECOND), times(gain, min(ticks, 20 * PER_SECOND), 2 * PER_SECOND))
        place, hint = added(triple(state["location"]), added(travel, bend)), hint_of(largest(bend), step)
    _code_location(coder, state, wanted, age, hint, step, axes, place)
    _code_higher_rates(coder, state, wanted, age, step, angle_step, hold)
    for joint in range(JOINTS):
        if joint < coded.joints_in(form):
            _code_joint(coder, state, wanted, joint, age, angle_step, NOTHING if whole else turn)
        else:
            state["joints"][joint] = 0
    _code_clock(coder, state, wanted, age, step)
    state["tick"], state["number"] = tick, frame["number"]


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
def _code_attitude(coder: Coder, state: Row, wanted: Row, age: int, step: int, ticks: int) -> Triple:
    """Returns the turn that was not predicted."""
    attitude = rotation(state["attitude"])
    if ticks:
        spun = times(triple(state["spin"]), min(ticks, 20 * PER_SECOND) * RODRIGUES_PER_STEP, PER_SECOND)
        attitude = compose(attitude, from_rodrigues(clamped(spun, ONE)))
    residual = rodrigues_between(attitude, rotation(wanted["attitude"]))
    turn = code_triple(coder, state, coded.TURN, age, -1, residual, step * RODRIGUES_PER_STEP, ONE)
    store(state["attitude"], compose(attitude, from_rodrigues(turn)))
    return times(turn, 1, RODRIGUES_PER_STEP)


@helper
def _code_velocity(coder: Coder, state: Row, wanted: Row, age: int, step: int, axes: Matrix, expected: Triple) -> None:
    velocity, is_in_body = NOTHING, in_body_axes(state["form"] & ALGORITHM_MASK)
    if state["form"] & coded.HAS_VELOCITY:
        truth = triple(wanted["velocity"]) if is_in_body else to_body(axes, triple(wanted["velocity"]))
        residual = code_triple(coder, state, coded.VELOCITY, age, -1, less(truth, expected), step, 2 * RATE_LIMIT)
        velocity = clamped(added(expected, residual), RATE_LIMIT)
    store(state["velocity"], velocity if is_in_body else clamped(to_world(axes, velocity), RATE_LIMIT))


@helper
def _code_location(
    coder: Coder, state: Row, wanted: Row, age: int, hint: int, step: int, axes: Matrix, place: Triple
) -> None:
    residual = less(triple(wanted["location"]), place)
    if age == residuals.WHOLE_AGE:  # too long a way to turn into body axes exactly
        residual = code_triple(coder, state, coded.LOCATION, age, hint, residual, step, 2 * LOCATION_LIMIT)
    else:
        residual = to_body(axes, clamped(residual, ONE))
        residual = to_world(axes, code_triple(coder, state, coded.LOCATION, age, hint, residual, step, 2 * ONE))
    store(state["location"], clamped(added(place, residual), LOCATION_LIMIT))


@helper
def _code_higher_rates(coder: Coder, state: Row, wanted: Row, age: int, step: int, angle_step: int, hold: int) -> None:
    form = wide(state["form"])
    algorithm = form & ALGORITHM_MASK
    step = max(1, 2 * step * PER_SECOND // hold) if uses_acceleration(algorithm) else UNUSED_STEPS * step
    _code_rate(
        coder,
        state,
        coded.ACCELERATION,
        age,
        step,
        state["acceleration"],
        wanted["acceleration"],
        form & coded.HAS_ACCELERATION,
    )
    is_used = turns(algorithm) or in_body_axes(algorithm)
    step = max(1, angle_step * PER_SECOND // hold) if is_used else UNUSED_STEPS * angle_step
    _code_rate(coder, state, coded.SPIN, age, step, state["spin"], wanted["spin"], form & coded.HAS_SPIN)


@helper
def _code_rate(coder: Coder, state: Row, field: int, age: int, step: int, rate: Row, truth: Row, present: int) -> None:
    value = NOTHING
    if present:
        residual = code_triple(coder, state, field, age, -1, less(triple(truth), triple(rate)), step, 2 * RATE_LIMIT)
        value = clamped(added(triple(rate), residual), RATE_LIMIT)
    store(rate, value)


@helper
def _counter_turn(follows: int, turn: Triple) -> int:
    """A stabilised gun moves against the hull's pitch, and a stabilised turret against its yaw."""
    return -turn[follows] if follows else 0


@helper
def _code_joint(coder: Coder, state: Row, wanted: Row, joint: int, age: int, step: int, turn: Triple) -> None:
    old, truth, follows = wide(state["joints"][joint]), wide(wanted["joints"][joint]), wide(state["follows"][joint])
    if old and code_flag(coder, residuals.JOINT_RESTS + joint, truth == 0):  # a rate that ends must end exactly
        state["joints"][joint] = state["follows"][joint] = 0
        return
    expected, hint = old + _counter_turn(follows, turn), 3 if follows else min(2, hint_of(largest(turn), 2 * step))
    residual = code_residual(
        coder, state, coded.FIRST_JOINT + joint, age, hint, truth - expected, step, 2 * JOINT_LIMIT
    )
    state["joints"][joint] = new = clamp(expected + residual, JOINT_LIMIT)
    for other in range(3):
        if 2 * abs(new - old - _counter_turn(other, turn)) + step < abs(residual):
            state["follows"][joint], residual = other, 2 * abs(new - old - _counter_turn(other, turn))


@helper
def _code_clock(coder: Coder, state: Row, wanted: Row, age: int, step: int) -> None:
    """A stamp need be no finer than the time in which the entity moves one step."""
    step = step * SECOND_TICKS // (largest(triple(state["velocity"])) + 1)
    step = max(FINEST_CLOCK_STEP, min(COARSEST_CLOCK_STEP, step))
    if wide(state["form"]) >> FLAGS_SHIFT & UNTIMED:
        step = FINEST_CLOCK_STEP
    size = min(residuals.SIZES - 1, bit_length(step // (4 * FINEST_CLOCK_STEP)))
    cells = cells_of(residuals.CLOCK, size, 1 if age == residuals.WHOLE_AGE else 0, 0)
    steps = code_number(
        coder, cells, residuals.quantised(ticks_apart(wide(wanted["clock"]), wide(state["clock"])), step)
    )
    state["clock"] = (wide(state["clock"]) + steps * step) % HOUR_TICKS

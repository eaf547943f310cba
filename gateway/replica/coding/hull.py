"""The motion of an entity's hull in an update.

Each field is predicted from those already coded: attitude first, then velocity turned with the hull, then location,
corrected by the change of velocity. All are coded in body axes, where most residuals are zero.
"""

from gateway.base.arrays import Row, wide
from gateway.base.intrinsics import floor_divided, keep_out_of_line
from gateway.base.kernel import helper
from gateway.replica.coding import history, residuals
from gateway.replica.coding import state as coded
from gateway.replica.coding.baseline import LONGEST_CURVE, RATE_LIMIT, Past, Steps, has, reckons_on, world_velocity
from gateway.replica.coding.entropy import Coder
from gateway.replica.coding.residuals import code_triple, hint_of, quantised
from gateway.replica.coding.state import (
    ALGORITHM_MASK,
    NOTHING,
    ONE,
    PER_SECOND,
    Matrix,
    Triple,
    added,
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
from gateway.world.dead_reckoning import in_body_axes, turns, uses_acceleration
from gateway.world.rotation import store

RODRIGUES_PER_STEP = ONE // 4 // coded.PER_RADIAN
LOCATION_LIMIT = 1 << 39
UNUSED_STEPS = 8  # for a rate that the dead-reckoning algorithm ignores
LEAD_TICKS = PER_SECOND * 3 // 10  # about half of the time for which a busy entity's update stands
Hints = tuple[Triple, Triple, Triple]
NO_HINTS = NOTHING, NOTHING, NOTHING


@helper
def _code_triple(
    coder: Coder,
    state: Row,
    field: int,
    age: int,
    hint: int,
    residual: Triple,
    step: int,
    limit: int,
    hints: Hints,
    unit: int,
) -> Triple:
    if coder["is_learning"]:
        return history.code_triple_expected(coder, state, field, residual, step, limit, hints, unit)
    return code_triple(coder, state, field, age, hint, residual, step, limit)


@helper
def _remember(coder: Coder, state: Row, field: int, age: int, surprises: Triple) -> None:
    if coder["is_learning"] and age != residuals.WHOLE_AGE:
        history.remember(coder, state, field, surprises)


@helper
def _is_aimed(coder: Coder, state: Row, past: Past) -> bool:
    """Whether velocity and location are to make up for each other's rounding, which takes a straight track."""
    is_straight = not (uses_acceleration(past.algorithm) or in_body_axes(past.algorithm))
    return bool(coder["thrift"] and is_straight and wide(state["form"]) & ALGORITHM_MASK == past.algorithm)


@helper
def code_attitude(coder: Coder, state: Row, wanted: Row, steps: Steps, past: Past) -> Triple:
    """Returns the turn that dead reckoning did not predict."""
    attitude, spun, hints = rotation(state["attitude"]), NOTHING, NO_HINTS
    if past.ticks and turns(past.algorithm):
        spun = clamped(
            times(triple(state["spin"]), min(past.ticks, LONGEST_CURVE) * RODRIGUES_PER_STEP, PER_SECOND), ONE
        )
        attitude = compose(attitude, from_rodrigues(spun))
    if coder["is_learning"]:
        _, slip_y, slip_z = to_body(matrix(past.attitude), past.velocity)
        speed, span = largest(past.velocity) + coded.PER_METRE, max(history.LEAST_SPAN, wide(state["span"]))
        _, pull_y, pull_z = times(triple(state["surprise"][coded.VELOCITY :]), wide(coder["ticks"]), span)
        slip, pull = (
            times((0, -slip_z, slip_y), coded.PER_RADIAN, speed),
            times((0, -pull_z, pull_y), coded.PER_RADIAN, speed),
        )
        hints = times(spun, 1, RODRIGUES_PER_STEP), slip, pull
    residual = NOTHING if coder["decoding"] else rodrigues_between(attitude, rotation(wanted["attitude"]))
    step = steps.angle * RODRIGUES_PER_STEP
    turn = _code_triple(coder, state, coded.TURN, steps.age, -1, residual, step, ONE, hints, RODRIGUES_PER_STEP)
    store(state["attitude"], compose(attitude, from_rodrigues(turn)))
    turn = times(turn, 1, RODRIGUES_PER_STEP)
    _remember(coder, state, coded.TURN, steps.age, turn)
    return turn


@helper
def _in_decoded_body(wanted: Row, rate: Row, axes: Matrix) -> Triple:
    """A rate in the true body's axes, restated in those of the body as decoded.

    Otherwise the attitude's rounding would steer the entity off its track, and no update could put that right.
    """
    keep_out_of_line()
    if not reckons_on(wanted):
        return triple(rate)
    return to_body(axes, to_world(matrix(rotation(wanted["attitude"])), triple(rate)))


@helper
def _expected_velocity(state: Row, past: Past, axes: Matrix) -> Triple:
    """In body axes. Unless an acceleration says otherwise, velocity turns with the hull."""
    velocity = added(triple(state["velocity"]), past.gain)
    if in_body_axes(past.algorithm):
        return velocity
    return to_body(axes if uses_acceleration(past.algorithm) else matrix(past.attitude), velocity)


@helper
def _bend_ticks(past: Past) -> int:
    """For how long a change of velocity is taken to have been building up."""
    return min(past.ticks, 4 * PER_SECOND if past.was_moving else PER_SECOND // 2)


@helper
def _steering(state: Row, wanted: Row, step: int, axes: Matrix, past: Past) -> Triple:
    """The velocity, in body axes, that would take up half of the error which rounding is about to leave in location."""
    keep_out_of_line()
    bend = times(less(triple(wanted["velocity"]), past.velocity), _bend_ticks(past), 2 * PER_SECOND)
    place = added(triple(state["location"]), added(times(past.velocity, past.ticks, PER_SECOND), bend))
    x, y, z = to_body(axes, clamped(less(triple(wanted["location"]), place), ONE))
    left = x - step * quantised(x, step), y - step * quantised(y, step), z - step * quantised(z, step)
    return times(left, PER_SECOND, past.ticks + 2 * LEAD_TICKS)


@helper
def code_velocity(coder: Coder, state: Row, wanted: Row, steps: Steps, axes: Matrix, past: Past) -> None:
    velocity, is_in_body = NOTHING, in_body_axes(wide(state["form"]) & ALGORITHM_MASK)
    if has(state, coded.HAS_VELOCITY):
        rate, step = wanted["velocity"], max(1, floor_divided(steps.location * PER_SECOND, steps.hold))
        truth = _in_decoded_body(wanted, rate, axes) if is_in_body else to_body(axes, triple(rate))
        if _is_aimed(coder, state, past):
            truth = added(truth, _steering(state, wanted, steps.location, axes, past))
        straight = expected = _expected_velocity(state, past, axes)
        hints = NO_HINTS
        if coder["is_learning"]:
            straight = to_body(axes, added(past.velocity, past.gain))
            swing = less(to_body(matrix(past.attitude), added(past.velocity, past.gain)), straight)
            _, pitch, yaw = times(triple(state["trend"]), wide(coder["ticks"]), PER_SECOND)
            _, sway, heave = times((0, yaw, -pitch), expected[0], coded.PER_RADIAN)
            hints = swing, expected, (wide(coder["ticks"]) * coded.PER_METRE // PER_SECOND, sway, heave)
        velocity = _code_rate(coder, state, coded.VELOCITY, steps.age, step, expected, truth, hints)
        _remember(coder, state, coded.VELOCITY, steps.age, less(velocity, straight))
    store(state["velocity"], velocity if is_in_body else clamped(to_world(axes, velocity), RATE_LIMIT))


@helper
def _expected_travel(state: Row, past: Past) -> tuple[Triple, Triple, Triple]:
    """How far the baseline has gone; the bend in its track that the new velocity suggests; and that change itself."""
    gain = NOTHING if in_body_axes(past.algorithm) else past.gain
    curve = times(gain, min(past.ticks, LONGEST_CURVE), 2 * PER_SECOND)
    surprise = less(world_velocity(state), added(past.velocity, gain))
    bend = times(surprise, _bend_ticks(past), 2 * PER_SECOND)
    return added(times(past.velocity, past.ticks, PER_SECOND), curve), bend, surprise


@helper
def code_location(coder: Coder, state: Row, wanted: Row, steps: Steps, axes: Matrix, past: Past) -> None:
    travel, bend, change = _expected_travel(state, past)
    place, step = added(triple(state["location"]), added(travel, bend)), steps.location
    residual = less(triple(wanted["location"]), place)
    if _is_aimed(coder, state, past):  # so that the two tracks cross a little later, rather than part at once
        drift = less(triple(wanted["velocity"]), triple(state["velocity"]))
        residual = added(residual, times(drift, LEAD_TICKS, PER_SECOND))
    if past.whole:  # too long a way to turn into body axes exactly
        residual = _code_triple(
            coder, state, coded.LOCATION, steps.age, -1, residual, step, 2 * LOCATION_LIMIT, NO_HINTS, 1
        )
    else:
        residual, hint = to_body(axes, clamped(residual, ONE)), hint_of(largest(bend), step)
        hints = NO_HINTS
        if coder["is_learning"]:
            # A simulator reports when it is a set distance off its track, on the side of the change.
            change = to_body(axes, clamped(change, ONE))
            side = times(change, coded.PER_METRE, largest(change) + coded.PER_METRE // 4)
            hints = to_body(axes, clamped(bend, ONE)), times(change, min(past.ticks, PER_SECOND), 2 * PER_SECOND), side
        residual = _code_triple(coder, state, coded.LOCATION, steps.age, hint, residual, step, 2 * ONE, hints, 1)
        _remember(coder, state, coded.LOCATION, steps.age, residual)
        residual = to_world(axes, residual)
    store(state["location"], clamped(added(place, residual), LOCATION_LIMIT))


@helper
def code_acceleration(coder: Coder, state: Row, wanted: Row, steps: Steps, axes: Matrix) -> None:
    algorithm, value = wide(state["form"]) & ALGORITHM_MASK, NOTHING
    if has(state, coded.HAS_ACCELERATION):
        step, truth = UNUSED_STEPS * steps.location, triple(wanted["acceleration"])
        if uses_acceleration(algorithm):
            step = max(1, 2 * steps.location * PER_SECOND // steps.hold)
            truth = _in_decoded_body(wanted, wanted["acceleration"], axes) if in_body_axes(algorithm) else truth
        value = _code_other_rate(
            coder, state, coded.ACCELERATION, steps.age, step, triple(state["acceleration"]), truth
        )
    store(state["acceleration"], value)


@helper
def code_spin(coder: Coder, state: Row, wanted: Row, steps: Steps, axes: Matrix) -> None:
    algorithm, value = wide(state["form"]) & ALGORITHM_MASK, NOTHING
    if has(state, coded.HAS_SPIN):
        step, truth, angle = UNUSED_STEPS * steps.angle, triple(wanted["spin"]), steps.angle
        if in_body_axes(algorithm):  # spin bends the track, and the more so the faster the entity goes
            angle = min(angle, steps.location * coded.PER_RADIAN // (largest(triple(state["velocity"])) + 1))
        if turns(algorithm) or in_body_axes(algorithm):
            step, truth = max(1, angle * PER_SECOND // steps.hold), _in_decoded_body(wanted, wanted["spin"], axes)
        value = _code_other_rate(coder, state, coded.SPIN, steps.age, step, triple(state["spin"]), truth)
    store(state["spin"], value)


@helper
def _code_rate(
    coder: Coder, state: Row, field: int, age: int, step: int, expected: Triple, truth: Triple, hints: Hints
) -> Triple:
    residual = _code_triple(coder, state, field, age, -1, less(truth, expected), step, 2 * RATE_LIMIT, hints, 1)
    return clamped(added(expected, residual), RATE_LIMIT)


@helper
def _code_other_rate(coder: Coder, state: Row, field: int, age: int, step: int, old: Triple, truth: Triple) -> Triple:
    """An acceleration or a spin, which follows the surprise in the velocity or the attitude."""
    keep_out_of_line()
    hints = NO_HINTS
    if coder["is_learning"]:
        cause = triple(state["surprise"][coded.TURN if field == coded.SPIN else coded.VELOCITY :])
        hints = times(cause, PER_SECOND, wide(coder["ticks"])), old, NOTHING
    rate = _code_rate(coder, state, field, age, step, old, truth, hints)
    _remember(coder, state, field, age, less(rate, old))
    return rate

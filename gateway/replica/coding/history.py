"""Prediction from an entity's history, in frames with learning.

A field's residual is expected to be a weighted sum of features, such as the trend of its past surprises. Its size is
expected to be a weighted sum of cues, and that chooses its context. The encoder fits the weights to the traffic, in
`teacher.py`, and sends them as lessons.
"""

import math
from typing import Any

from gateway.base.arrays import Row, real, wide
from gateway.base.intrinsics import bit_length, floor_divided, keep_out_of_line, unsigned
from gateway.base.kernel import helper
from gateway.replica.coding.entropy import NUMBER_CELLS, Coder, code_flag, code_number, code_size, set_later
from gateway.replica.coding.residuals import (
    CUES,
    FEATURES,
    GAP,
    LESSON,
    LEVELS,
    LEVELS_AT,
    RULES,
    WEIGHTS,
    WEIGHTS_AT,
    cells_of,
    code_in,
)
from gateway.replica.coding.state import PER_SECOND, Triple, clamp

ONE_WEIGHT, CUE_WEIGHT, MOST_WEIGHT = 256, 64, 2**15 - 1
MOST_LESSONS = 4
FAINTS = 16  # parts of a step. A faint expectation may only disturb a field that was right as it stood
SURPRISE_LIMIT, FEATURE_LIMIT = 1 << 24, 1 << 30
LONGEST_TREND, FADING = 8 * PER_SECOND, 4 * PER_SECOND
LEAST_SPAN = PER_SECOND // 50

# What the coder holds for this, besides its model.
CODER_FIELDS = (
    ("is_learning", "?"),
    ("is_sampled", "?"),  # the encoder adds this update to its sums
    ("kind", "i8"),
    ("ticks", "i8"),  # since the baseline
    ("cues", "i8", CUES),
    ("features", "i8", FEATURES),
    ("lesson_count", "i8"),
    ("lessons", "i8", (MOST_LESSONS, 1 + WEIGHTS)),  # a rule, and its weights
    ("samples", "i8", RULES),
    ("feature_sums", "f8", (RULES, FEATURES + 1, FEATURES + 1)),  # of products, with the residual last
    ("cue_sums", "f8", (RULES, CUES + 1, CUES + 1)),
    ("faint_gains", "f8", (RULES, FAINTS)),  # the error in steps that expectations of each size have saved
)
# The first cues are of the whole update, or of the fields before this one.
_ONE, _AGE, _SPEED, _SO_FAR, _BEFORE, _BEFORE_THAT, _STEP, _LAST, _USUAL, _EXPECTED, _RELATED = range(CUES)


@helper
def log_of(value: int) -> int:
    """Four times the logarithm to base 2, roughly, of a number from 1 up."""
    exponent = bit_length(value) - 1
    return 4 * exponent + (value << 2 >> exponent & 3)


@helper
def size_of(value: int, step: int) -> int:
    """0 for nothing, 12 for one step, and four more for each doubling."""
    return log_of(8 * abs(value) + step) - log_of(step)


@helper
def begin(coder: Coder, kind: int, ticks: int, speed: int) -> None:
    cues = coder["cues"]
    coder["kind"], coder["ticks"] = kind, max(LEAST_SPAN, min(LONGEST_TREND, ticks))
    cues[_ONE], cues[_AGE], cues[_SPEED] = (
        16,
        size_of(min(ticks, 8 * LONGEST_TREND), PER_SECOND),
        size_of(speed, 1 << 14),
    )
    cues[_SO_FAR] = cues[_BEFORE] = cues[_BEFORE_THAT] = 0


@helper
def code_expected(coder: Coder, state: Row, field: int, residual: int, step: int, limit: int, related: int) -> int:
    """As `code_residual`, given `features`."""
    keep_out_of_line()
    shared = min(field, GAP - 1)
    rule, cues, features, model = wide(coder["kind"]) * GAP + shared, coder["cues"], coder["features"], coder["model"]
    expected = level = 0
    for each in range(FEATURES):
        expected += wide(model[unsigned(WEIGHTS_AT + rule * WEIGHTS + each)]) * features[each]
    expected = clamp(floor_divided(expected + ONE_WEIGHT // 2, ONE_WEIGHT), limit)
    unheeded = expected
    if FAINTS * abs(expected) < step * wide(model[unsigned(WEIGHTS_AT + rule * WEIGHTS + WEIGHTS - 1)]):
        expected = 0
    last, usual = abs(wide(state["last"][unsigned(field)])), wide(state["usual"][shared])
    cues[_STEP], cues[_LAST], cues[_USUAL] = log_of(step) >> 1, size_of(1 << last >> 1, step), usual >> 2
    cues[_EXPECTED], cues[_RELATED] = size_of(expected, step), size_of(related, step)
    for each in range(CUES):
        level += wide(model[unsigned(WEIGHTS_AT + rule * WEIGHTS + FEATURES + each)]) * cues[each]
    level = max(0, min(LEVELS - 1, (level + CUE_WEIGHT * cues[_USUAL]) * 3 // (4 * CUE_WEIGHT)))
    if coder["is_sampled"]:
        _sample(coder, rule, residual, unheeded, step)
    cells = LEVELS_AT + (rule * LEVELS + level) * NUMBER_CELLS
    coded = code_in(coder, state, field, cells, residual - expected, step, limit)
    size = min(63, size_of(coded, step))
    state["usual"][shared] = usual + size - (usual + 3 >> 2)
    cues[_BEFORE_THAT], cues[_BEFORE], cues[_SO_FAR] = cues[_BEFORE], size, min(63, cues[_SO_FAR] + (size >> 2))
    return clamp(expected + coded, limit)


@helper
def _sample(coder: Coder, rule: int, residual: int, expected: int, step: int) -> None:
    """Weighted so that least squares tends to the least absolute error, which a rare leap does not upset."""
    coder["samples"][rule] += 1
    miss = abs(real(residual - expected)) / step
    if abs(expected) < step:
        coder["faint_gains"][rule, FAINTS * abs(expected) // step] += _harm(abs(real(residual)) / step) - _harm(miss)
    _add_products(coder["feature_sums"][rule], coder["features"], real(residual), 1 / (real(step) ** 2 * (0.25 + miss)))
    size = size_of(residual - expected, step) - coder["cues"][_USUAL]
    _add_products(coder["cue_sums"][rule], coder["cues"], real(size), 1.0)


@helper
def _harm(steps: float) -> float:
    """What is over a step gets coded away. The root favours being exactly right, which lasts."""
    return math.sqrt(min(steps, 1.0))


@helper
def _add_products(sums: Any, values: Any, last: float, weight: float) -> None:
    count = len(values)
    for row in range(count):
        for column in range(row + 1):
            sums[row, column] += weight * real(values[row]) * real(values[column])
        sums[count, row] += weight * last * real(values[row])
    sums[count, count] += weight * last * last


@helper
def code_triple_expected(
    coder: Coder,
    state: Row,
    field: int,
    residual: Triple,
    step: int,
    limit: int,
    hints: tuple[Triple, Triple, Triple],
    unit: int,
) -> Triple:
    """The z axis, then y, then x. History and hints are in units of `unit`."""
    keep_out_of_line()
    features, ticks, span = coder["features"], wide(coder["ticks"]), max(LEAST_SPAN, wide(state["span"]))
    x = y = z = along = extent = 0
    for axis in range(2, -1, -1):
        surprise = wide(state["surprise"][field + axis])
        trend = clamp(floor_divided(surprise * ticks, span), SURPRISE_LIMIT)
        features[0], features[1] = trend, floor_divided(wide(state["trend"][field + axis]) * ticks, PER_SECOND)
        features[2], features[3] = surprise, floor_divided(wide(state["drift"][field + axis]) * ticks, ticks + FADING)
        features[4], features[5], features[6] = hints[0][axis], hints[1][axis], hints[2][axis]
        # How far the axes before this one went beyond their trends, it is likely to go beyond its own.
        features[7] = clamp(floor_divided(along << 8, extent + (step // unit) ** 2 + 1), 512) * trend >> 8
        features[8] = clamp(floor_divided(z, unit), SURPRISE_LIMIT)
        for each in range(FEATURES):
            features[each] = clamp(features[each] * unit, FEATURE_LIMIT)
        x = code_expected(coder, state, field + axis, residual[axis], step, limit, features[4])
        y, z = x if axis == 1 else y, x if axis == 2 else z
        along, extent = along + (clamp(floor_divided(x, unit), SURPRISE_LIMIT) - trend) * trend, extent + trend * trend
    return x, y, z


@helper
def remember(coder: Coder, state: Row, field: int, surprises: Triple) -> None:
    keep_out_of_line()
    ticks, span = wide(coder["ticks"]), max(LEAST_SPAN, wide(state["span"]))
    for axis in range(3):
        at, surprise = field + axis, clamp(surprises[axis], SURPRISE_LIMIT)
        state["trend"][at] = clamp(floor_divided(wide(state["surprise"][at]) * PER_SECOND, span), SURPRISE_LIMIT)
        state["drift"][at] = clamp(
            floor_divided(wide(state["drift"][at]) * FADING, FADING + ticks) + surprise, SURPRISE_LIMIT
        )
        state["surprise"][at] = surprise


@helper
def forget(state: Row) -> None:
    state["span"] = 0
    for field in range(len(state["surprise"])):
        state["surprise"][field] = state["trend"][field] = state["drift"][field] = 0


@helper
def code_lessons(coder: Coder) -> None:
    """New weights for some rules. They count once the frame is committed."""
    keep_out_of_line()
    for place in range(MOST_LESSONS):
        if not code_flag(coder, 1, place < coder["lesson_count"]):
            return
        lesson = coder["lessons"][place]
        first = WEIGHTS_AT + (code_size(coder, cells_of(LESSON, 0, 0, 0), lesson[0] + 1) - 1) % RULES * WEIGHTS
        for each in range(WEIGHTS):
            old = wide(coder["model"][first + each])
            change = code_number(coder, cells_of(LESSON, 1, 0, wide(each >= FEATURES)), lesson[1 + each] - old)
            set_later(coder, first + each, clamp(old + change, MOST_WEIGHT))

"""Quantising and coding the difference between a field and its prediction, and the model's layout."""

from gateway.base.arrays import Row, wide
from gateway.base.intrinsics import bit_length, keep_out_of_line, unsigned
from gateway.base.kernel import helper
from gateway.replica.coding.entropy import NUMBER_CELLS, Coder, code_flag, code_number, extra_bits_of_one
from gateway.replica.coding.state import ACCELERATION, FIRST_JOINT, JOINT_FIELDS, LOCATION, Triple, by_thrift, clamp

# A number's context is its field, the size of that field's last residual, an age, and a hint from this update.
GAP, CLOCK, GRADE, LESSON = (FIRST_JOINT + JOINT_FIELDS + each for each in range(4))
FIELDS, SIZES, AGES, HINTS = LESSON + 1, 6, 8, 4
WHOLE_AGE = AGES - 1

# Single decisions come first in the model.
IS_WHOLE, LOOKS_CHANGE, FORM_CHANGE, APPEARANCE_CHANGE, JOINT_RESTS = 0, 2, 10, 12, 14
LAST_RESTING = 15  # later joints share this one's cell
FORM_BITS_AT, APPEARANCE_BITS_AT, WEIGHTS_AT = 32, 160, 288
# Frames with learning have weights, and contexts of their own, for each field of each kind of entity.
KINDS, FEATURES, CUES, LEVELS = 13, 9, 11, 24
RULES, WEIGHTS = KINDS * GAP, FEATURES + CUES + 1  # the last is the least expectation that is heeded
PRESENCE_AT = WEIGHTS_AT + RULES * WEIGHTS
RESTS_AT = PRESENCE_AT + 2048
LOOKS_AT = RESTS_AT + 256
NUMBERS_AT = LOOKS_AT + 512
LEVELS_AT = NUMBERS_AT + FIELDS * SIZES * AGES * HINTS * NUMBER_CELLS
MODEL_CELLS = LEVELS_AT + RULES * LEVELS * NUMBER_CELLS

ROUNDING = 0.42  # below a half, since a smaller number is cheaper. The encoder alone decides this
# In rate-distortion mode, the encoder leaves this much more error to save a bit; less in location, where errors add up.
STEPS_A_BIT, LOCATION_STEPS_A_BIT = (0.055, 0.085), (0.025, 0.045)  # at the least and the most thrift
MOST_LEFT = 0.85  # of a step


@helper
def cells_of(field: int, size: int, age: int, hint: int) -> int:
    return NUMBERS_AT + (((field * SIZES + size) * AGES + age) * HINTS + hint) * NUMBER_CELLS


@helper
def quantised(residual: int, step: int) -> int:
    return int(abs(residual) * (1 / step) + ROUNDING) * (residual >> 63 | 1)


@helper
def _one_if_worth_it(coder: Coder, field: int, cells: int, steps: float) -> int:
    """Round less than a step, by what the model would charge."""
    keep_out_of_line()
    least, most = LOCATION_STEPS_A_BIT if LOCATION <= field < ACCELERATION else STEPS_A_BIT
    price = by_thrift(coder["thrift"], least, most)
    if abs(steps) < min(MOST_LEFT, 0.5 + price * extra_bits_of_one(coder, cells, steps < 0)):
        return 0
    return -1 if steps < 0 else 1


@helper
def code_residual(
    coder: Coder, state: Row, field: int, age: int, hint: int, residual: int, step: int, limit: int
) -> int:
    """Returns the residual as the decoder has it. A sign is coded against the last, since motion tends to go on."""
    last = wide(state["last"][unsigned(field)])
    size = wide(last != 0) * max(1, min(SIZES - 1, abs(last) - bit_length(step) + 1))
    cells = cells_of(min(field, FIRST_JOINT + JOINT_FIELDS - 1), size, age, hint)
    return code_in(coder, state, field, cells, residual, step, limit)


@helper
def code_in(coder: Coder, state: Row, field: int, cells: int, residual: int, step: int, limit: int) -> int:
    sign = wide(state["last"][unsigned(field)]) >> 63 | 1
    steps = 0 if coder["decoding"] else sign * quantised(residual, step)
    if coder["thrift"] and step < 3 * abs(residual) < 3 * step:
        steps = _one_if_worth_it(coder, field, cells, sign * residual / step)
    steps = sign * code_number(coder, cells, steps)
    if abs(steps) >> 30:  # the product might overflow
        steps = clamp(steps, limit // step + 1)
    coded = clamp(steps * step, limit)
    state["last"][unsigned(field)] = bit_length(abs(coded)) * (coded >> 63 | 1)
    return coded


@helper
def hint_of(size: int, step: int) -> int:
    """How large something is, in steps: under one, under three, under eight, or more."""
    return wide(size >= step) + wide(size >= 3 * step) + wide(size >= 8 * step)


@helper
def code_triple(
    coder: Coder, state: Row, field: int, age: int, hint: int, residual: Triple, step: int, limit: int
) -> Triple:
    """The z axis, then y, then x. Without a hint (-1), each takes the size of those before it."""
    keep_out_of_line()
    z = code_residual(coder, state, field + 2, age, max(hint, 0), residual[2], step, limit)
    y = code_residual(
        coder, state, field + 1, age, hint if hint >= 0 else hint_of(abs(z), step), residual[1], step, limit
    )
    hint = hint if hint >= 0 else hint_of(max(abs(z), abs(y)), step)
    return code_residual(coder, state, field, age, hint, residual[0], step, limit), y, z


@helper
def code_bits(coder: Coder, cells: int, count: int, old: int, new: int) -> int:
    """Which bits changed, each in the context of its old value and of whether the one below it changed."""
    keep_out_of_line()
    below = 0
    for place in range(count):
        flips = code_flag(coder, cells + 4 * place + 2 * (old >> place & 1) + below, (old ^ new) >> place & 1 == 1)
        below = 1 if flips else 0
        old ^= below << place
    return old

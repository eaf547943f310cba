"""A binary range coder whose probabilities are learned from acknowledged frames.

The same calls encode and decode: each takes the value to encode, and returns the value that was coded. So the two
ends cannot disagree on the order of fields. Within a frame the model stands still, and every decision is noted in a
trace. Both ends learn from a frame's trace once they know that both have it.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Row, layout, real, wide
from gateway.base.intrinsics import bit_length, keep_out_of_line, prefetch, unsigned
from gateway.base.kernel import helper

Coder = Row
Interval = tuple[int, int]  # its low end and its range. When decoding, how far into the range the coded value lies
Cells: TypeAlias = NDArray[np.int32]  # of int32: the chance of a one, less a half, in 22 bits; then a count in 8

CHANCE_BITS = 15
LEAST_CHANCE, EVEN_CHANCE = 16, 1 << CHANCE_BITS - 1
MAX_COUNT = 254
RATES = 65536 // (np.arange(256) + 2)  # by a cell's low byte, which may be anything in a cell that holds a weight
BITS = -np.log2((np.arange(129) + 0.5) / 129)  # what a decision costs, by its chance in 128ths
TOP = 1 << 24
MAX_EXPONENT = 40
MAX_FRAME_BYTES = 2**16
MAX_DECISIONS = 2**18
DECISIONS_AHEAD = 64  # about as many as are learned while memory fetches a cell

# The cells of one number's context.
_ZERO, _SIGN, _EXPONENTS, _MANTISSAS, NUMBER_CELLS = 0, 1, 2, 18, 24


def coder_layout(cells: int, *more: Any) -> np.dtype[Any]:
    """One row, so that helpers hand on one pointer."""
    return layout(
        ("decoding", "?"),
        ("thrift", "f8"),  # above 0, the encoder weighs a number's bits against its error
        ("low", "i8"),
        ("range", "i8"),
        ("at", "i8"),
        ("end", "i8"),
        ("decisions", "i8"),
        *more,
        ("model", "i4", (cells,)),
        ("trace", "i4", MAX_DECISIONS),  # a cell's index, doubled, plus the bit; or see `set_later`
        ("digits", "u2", MAX_FRAME_BYTES),  # bytes, but until encoding is finished each may hold a carry too
    )


@helper
def start_encoding(coder: Coder) -> None:
    coder["decoding"], coder["range"] = False, 0xFFFFFFFF
    coder["low"] = coder["at"] = coder["decisions"] = 0


@helper
def start_decoding(coder: Coder, size: int) -> None:
    start_encoding(coder)
    coder["decoding"], coder["end"] = True, size
    for _ in range(4):
        coder["low"] = _shifted(coder, wide(coder["low"]), True)


@helper
def mark(coder: Coder) -> tuple[int, int, int]:
    return wide(coder["low"]), wide(coder["at"]), wide(coder["decisions"])


@helper
def rewind(coder: Coder, marked: tuple[int, int, int]) -> None:
    """Take back what was encoded since a mark. After this the frame can only be finished."""
    coder["low"], coder["at"], coder["decisions"] = marked


@helper
def encoded_size(coder: Coder) -> int:
    """The most that `finish_encoding` would return now."""
    return wide(coder["at"]) + 1


@helper
def finish_encoding(coder: Coder) -> int:
    """The decoder reads zeros past the end, so one more byte settles the value, and trailing zeros are left off."""
    _shifted(coder, wide(coder["low"]) + TOP - 1, False)
    digits, size, carry = coder["digits"], wide(coder["at"]), 0
    for place in range(size - 1, -1, -1):
        carry += wide(digits[place])
        digits[place], carry = carry & 0xFF, carry >> 8
    while size and digits[size - 1] == 0:
        size -= 1
    return size


@helper
def _shifted(coder: Coder, low: int, decoding: bool) -> int:
    at = wide(coder["at"])
    coder["at"] = at + 1
    if decoding:
        return (low << 8 | (wide(coder["digits"][unsigned(at)]) if at < coder["end"] else 0)) & 0xFFFFFFFF
    coder["digits"][unsigned(at)] = low >> 24
    return (low & TOP - 1) << 8


@helper
def _decide(coder: Coder, interval: Interval, chance: int, bit: int, decoding: bool) -> tuple[Interval, int]:
    low, span = interval
    split = (span >> CHANCE_BITS) * chance
    if decoding:
        bit = 1 if low < split else 0
    skipped = split & bit - 1  # not a branch, which the processor would guess wrongly as often as the model does
    low, span = low - skipped if decoding else low + skipped, split + (span - 2 * split & bit - 1)
    while span < TOP:
        low, span = _shifted(coder, low, decoding), span << 8
    return (low, span), bit


@helper
def _modelled(coder: Coder, interval: Interval, cell: int, bit: int, decoding: bool) -> tuple[Interval, int]:
    lean = wide(coder["model"][unsigned(cell)]) >> 30 - CHANCE_BITS
    chance = max(LEAST_CHANCE, min(2 * EVEN_CHANCE - LEAST_CHANCE, EVEN_CHANCE + lean))
    interval, bit = _decide(coder, interval, chance, bit, decoding)
    coder["trace"][unsigned(coder["decisions"])] = 2 * cell + bit
    coder["decisions"] += 1
    return interval, bit


@helper
def _size(coder: Coder, interval: Interval, cells: int, size: int, decoding: bool) -> tuple[Interval, int]:
    """A number from one up: its exponent in unary, then its other bits, of which only the first is modelled."""
    exponent, wanted = 0, bit_length(size) - 1
    while exponent < MAX_EXPONENT:
        cell = cells + _EXPONENTS + min(exponent, 15)
        interval, is_larger = _modelled(coder, interval, cell, wide(exponent < wanted), decoding)
        if not is_larger:
            break
        exponent += 1
    if exponent == 0:
        return interval, 1
    cell = cells + _MANTISSAS + min(exponent - 1, 5)
    interval, bit = _modelled(coder, interval, cell, size >> exponent - 1 & 1, decoding)
    coded = 2 + bit
    for place in range(exponent - 2, -1, -1):
        interval, bit = _decide(coder, interval, EVEN_CHANCE, size >> place & 1, decoding)
        coded = 2 * coded + bit
    return interval, coded


@helper
def _number(coder: Coder, interval: Interval, cells: int, number: int, decoding: bool) -> tuple[Interval, int]:
    interval, is_not_zero = _modelled(coder, interval, cells + _ZERO, wide(number != 0), decoding)
    if not is_not_zero:
        return interval, 0
    interval, is_negative = _modelled(coder, interval, cells + _SIGN, wide(number < 0), decoding)
    interval, size = _size(coder, interval, cells, abs(number), decoding)
    return interval, (1 - 2 * is_negative) * size


@helper
def _interval(coder: Coder) -> Interval:
    return wide(coder["low"]), wide(coder["range"])


@helper
def code_flag(coder: Coder, cell: int, flag: bool) -> bool:
    keep_out_of_line()
    (coder["low"], coder["range"]), bit = _modelled(coder, _interval(coder), cell, wide(flag), coder["decoding"])
    return bit == 1


@helper
def code_size(coder: Coder, cells: int, size: int) -> int:
    keep_out_of_line()
    (coder["low"], coder["range"]), size = _size(coder, _interval(coder), cells, size, coder["decoding"])
    return size


@helper
def code_number(coder: Coder, cells: int, number: int) -> int:
    keep_out_of_line()
    if coder["decoding"]:  # most of the time is spent here, so each direction gets code of its own
        (coder["low"], coder["range"]), number = _number(coder, _interval(coder), cells, 0, True)
    else:
        (coder["low"], coder["range"]), _ = _number(coder, _interval(coder), cells, number, False)
    return number


@helper
def _bits(coder: Coder, cell: int, bit: int) -> float:
    lean = wide(coder["model"][unsigned(cell)]) >> 23
    return real(BITS[64 + (lean if bit else -lean)])


@helper
def extra_bits_of_one(coder: Coder, cells: int, is_negative: bool) -> float:
    """About how many bits more a number of size one would take than a zero."""
    one = (
        _bits(coder, cells + _ZERO, 1) + _bits(coder, cells + _SIGN, is_negative) + _bits(coder, cells + _EXPONENTS, 0)
    )
    return one - _bits(coder, cells + _ZERO, 0)


@helper
def set_later(coder: Coder, cell: int, value: int) -> None:
    """Give one of the first 2**15 cells a value of 16 bits, when the frame is learned."""
    coder["trace"][unsigned(coder["decisions"])] = ~(cell << 16 | value & 0xFFFF)
    coder["decisions"] += 1


@helper
def _cell_of(traced: int) -> int:
    return traced >> 1 if traced >= 0 else ~traced >> 16


@helper
def learn(model: Cells, trace: Cells, undo: Cells) -> None:
    """`undo` may be the trace itself, if that is not needed again."""
    for place in range(len(trace)):
        prefetch(model, wide(trace[unsigned(min(place + DECISIONS_AHEAD, len(trace) - 1))]) >> 1)
        traced = wide(trace[place])
        index, bit = unsigned(_cell_of(traced)), traced & 1
        undo[place] = cell = wide(model[index])
        lean, count = cell >> 8, cell & 0xFF
        lean += ((2 * bit - 1 << 21) - lean) * RATES[count] >> 16
        model[index] = lean << 8 | min(count + 1, MAX_COUNT) if traced >= 0 else (~traced & 0xFFFF ^ 0x8000) - 0x8000


@helper
def unlearn(model: Cells, trace: Cells, undo: Cells) -> None:
    for place in range(len(trace) - 1, -1, -1):
        model[_cell_of(wide(trace[place]))] = undo[place]

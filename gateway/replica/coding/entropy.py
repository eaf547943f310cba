"""A binary range coder whose probabilities are learned from acknowledged frames.

The same calls encode and decode: each takes the value to encode, and returns the value that was coded. So the two
ends cannot disagree on the order of fields. Within a frame the model stands still, and every decision is noted in a
trace. Both ends learn from a frame's trace once they know that both have it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Bytes, Row, Table, layout, wide
from gateway.base.kernel import helper, kernel

Cells = NDArray[Any]  # of int32: the chance of a one, less a half, in 22 bits; then a count in 8

CHANCE_BITS = 15
LEAST_CHANCE = 16
MAX_COUNT = 254
RATES = 65536 // (np.arange(MAX_COUNT + 1) + 2)
TOP = 1 << 24
MAX_EXPONENT = 40
MAX_FRAME_BYTES = 2**16
MAX_DECISIONS = 2**18

# The cells of one number's context.
_ZERO, _SIGN, _EXPONENTS, _MANTISSAS, NUMBER_CELLS = 0, 1, 2, 18, 24

REGISTERS = layout(
    ("decoding", "?"),
    ("low", "i8"),  # when decoding, how far into the range the coded value lies
    ("range", "i8"),
    ("at", "i8"),
    ("end", "i8"),
    ("held", "i8"),  # a byte that a carry may yet reach, and the run of 0xFF after it
    ("run", "i8"),
    ("decisions", "i8"),
)


class Coder(NamedTuple):
    registers: Table  # the working row, and a saved one
    model: Cells
    trace: Cells  # a cell's index, doubled, plus the bit
    data: Bytes


def new_coder(cells: int) -> Coder:
    trace, data = np.zeros(MAX_DECISIONS, np.int32), np.zeros(MAX_FRAME_BYTES, np.uint8)
    return Coder(np.zeros(2, REGISTERS), np.zeros(cells, np.int32), trace, data)


@helper
def start_encoding(coder: Coder) -> None:
    state = coder.registers[0]
    state["decoding"], state["range"], state["held"] = False, 0xFFFFFFFF, -1
    state["low"] = state["at"] = state["run"] = state["decisions"] = 0


@helper
def start_decoding(coder: Coder, size: int) -> None:
    start_encoding(coder)
    state = coder.registers[0]
    state["decoding"], state["end"] = True, size
    for _ in range(4):
        _shift_in(state, coder.data)


@helper
def encoded_size(coder: Coder) -> int:
    """The most that `finish_encoding` would return now."""
    return wide(coder.registers[0]["at"] + coder.registers[0]["run"]) + 2


@helper
def finish_encoding(coder: Coder) -> int:
    """The decoder reads zeros past the end, so one more byte settles the value, and trailing zeros are left off."""
    state = coder.registers[0]
    state["low"] = (state["low"] + TOP - 1) & -TOP
    _shift_out(state, coder.data)
    _shift_out(state, coder.data)
    size = wide(state["at"])
    while size and coder.data[size - 1] == 0:
        size -= 1
    return size


@helper
def _shift_in(state: Row, data: Bytes) -> None:
    byte = wide(data[state["at"]]) if state["at"] < state["end"] else 0
    state["low"] = (state["low"] << 8 | byte) & 0xFFFFFFFF
    state["at"] += 1


@helper
def _shift_out(state: Row, data: Bytes) -> None:
    top = wide(state["low"]) >> 24
    if top == 0xFF:
        state["run"] += 1
    else:
        if state["held"] >= 0:
            data[state["at"]] = (state["held"] + (top >> 8)) & 0xFF
            state["at"] += 1
        for _ in range(state["run"]):
            data[state["at"]] = (0xFF + (top >> 8)) & 0xFF
            state["at"] += 1
        state["held"], state["run"] = top & 0xFF, 0
    state["low"] = (state["low"] & (TOP - 1)) << 8


@helper
def _decide(state: Row, data: Bytes, chance: int, bit: int) -> int:
    split = (wide(state["range"]) >> CHANCE_BITS) * chance
    if state["decoding"]:
        bit = 1 if state["low"] < split else 0
    if bit:
        state["range"] = split
    else:
        state["low"] += -split if state["decoding"] else split
        state["range"] -= split
    while state["range"] < TOP:
        state["range"] <<= 8
        if state["decoding"]:
            _shift_in(state, data)
        else:
            _shift_out(state, data)
    return bit


@helper
def code_bit(coder: Coder, cell: int, bit: int) -> int:
    state, half = coder.registers[0], 1 << CHANCE_BITS - 1
    chance = half + max(LEAST_CHANCE - half, min(half - LEAST_CHANCE, wide(coder.model[cell]) >> 30 - CHANCE_BITS))
    bit = _decide(state, coder.data, chance, bit)
    coder.trace[state["decisions"]] = 2 * cell + bit
    state["decisions"] += 1
    return bit


@helper
def code_flag(coder: Coder, cell: int, flag: bool) -> bool:
    return code_bit(coder, cell, 1 if flag else 0) == 1


@helper
def code_size(coder: Coder, cells: int, size: int) -> int:
    """A number from one up: its exponent in unary, then its other bits, of which only the first is modelled."""
    exponent = 0
    while exponent < MAX_EXPONENT and code_flag(coder, cells + _EXPONENTS + min(exponent, 15), size >> exponent > 1):
        exponent += 1
    coded = 1
    for place in range(exponent - 1, -1, -1):
        if coded == 1:
            coded = 2 + code_bit(coder, cells + _MANTISSAS + min(place, 5), size >> place & 1)
        else:
            coded = 2 * coded + _decide(coder.registers[0], coder.data, 1 << CHANCE_BITS - 1, size >> place & 1)
    return coded


@helper
def code_number(coder: Coder, cells: int, number: int) -> int:
    if not code_flag(coder, cells + _ZERO, number != 0):
        return 0
    sign = -1 if code_flag(coder, cells + _SIGN, number < 0) else 1
    return sign * code_size(coder, cells, abs(number))


@kernel
def learn(model: Cells, trace: Cells, undo: Cells) -> None:
    for place in range(len(trace)):
        index, bit = wide(trace[place]) >> 1, wide(trace[place]) & 1
        undo[place] = model[index]
        lean, count = wide(model[index]) >> 8, wide(model[index]) & 0xFF
        lean += ((2 * bit - 1 << 21) - lean) * RATES[count] >> 16
        model[index] = lean << 8 | min(count + 1, MAX_COUNT)


@kernel
def unlearn(model: Cells, trace: Cells, undo: Cells) -> None:
    for place in range(len(trace) - 1, -1, -1):
        model[trace[place] >> 1] = undo[place]

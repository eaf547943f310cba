import random

import numpy as np
import pytest

from gateway.base import varint
from gateway.replica.coding import entropy
from tests.replica.coding.second_decoder import RangeDecoder

LEANS = [-(2**21), -(2**20), 0, 2**20, 2**21 - 1]


def encoded(decisions: list[tuple[int, int]]) -> bytes:
    coder = np.zeros(1, entropy.coder_layout(len(LEANS)))[0]
    coder["model"][:] = np.array(LEANS) << 8
    entropy.start_encoding(coder)
    for cell, bit in decisions:
        entropy.code_flag(coder, cell, bit == 1)
    promised, size = entropy.encoded_size(coder), entropy.finish_encoding(coder)
    assert size <= promised
    return bytes(coder["digits"][:size].tolist())


def decoded(body: bytes, cells: list[int]) -> list[tuple[int, int]]:
    decoder = RangeDecoder(body, {cell: (lean, 0) for cell, lean in enumerate(LEANS)})
    return [(cell, decoder.bit(cell)) for cell in cells]


@pytest.mark.parametrize("start", [b"", b"\x12", b"\xfe"])
@pytest.mark.parametrize("rest", [b"\x01" + bytes(20) + b"\x07", b"\x00" + b"\xff" * 20], ids=["carry", "none"])
def test_a_carry_runs_through_any_number_of_held_bytes(start, rest):
    """The encoder nears 01 00 00 ... from below, as 00 FF FF ..., and learns only at the end that it must carry."""
    dice = random.Random(1)
    decisions = decoded(start + rest, [dice.randrange(len(LEANS)) for _ in range(500)])
    assert bytes(15) in encoded(decisions) or b"\xff" * 15 in encoded(decisions)
    for count in range(500, 0, -23):
        assert decoded(encoded(decisions[:count]), [cell for cell, _ in decisions[:count]]) == decisions[:count]


def test_a_model_that_is_sure_and_wrong_still_codes():
    decisions = [(0, 1), (4, 0)] * 100
    assert decoded(encoded(decisions), [0, 4] * 100) == decisions


def test_learning_is_undone_exactly():
    trace = np.random.default_rng(1).integers(0, 16, 5000, np.int32)
    model, undo = np.zeros(8, np.int32), np.empty_like(trace)
    entropy.learn(model, trace, undo)
    before = model.copy()
    entropy.learn(model, trace | 1, undo)
    assert (model > before).all()
    entropy.unlearn(model, trace | 1, undo)
    assert (model == before).all()


@pytest.mark.parametrize("value", [0, 1, -1, 63, -64, 64, 2**62 - 1, -(2**62)])
def test_a_signed_varint_comes_back(value):
    packed = varint.pack_signed(value)
    assert varint.unpack_signed(b"?" + packed + b"?", 1) == (value, 1 + len(packed))


def test_a_varint_that_is_cut_short_is_told_from_one_that_is_too_long():
    with pytest.raises(varint.IncompleteError):
        varint.unpack(b"\x80" * 8, 0)
    with pytest.raises(varint.MalformedError, match="too long"):
        varint.unpack(b"\x80" * 9, 0)


def test_a_weight_of_any_value_is_replaced_without_reading_past_a_table():
    for old in range(-256, 256):
        model, trace, undo = (np.array([each], np.int32) for each in (old, ~7, 0))
        entropy.learn(model, trace, undo)  # as plain Python, which checks its indices
        assert (model[0], undo[0]) == (7, old)

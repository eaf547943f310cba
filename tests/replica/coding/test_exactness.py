"""Every way of running the coder gives the same integers, for any motion and any bytes."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gateway.replica.coding.codec import Decoder
from tests.replica.coding import second_decoder
from tests.replica.coding.bench import assert_same_integers, extreme_frames, noise_frames
from tests.replica.coding.second_decoder import Receiver
from tests.replica.coding.transcript import digest


def test_the_coded_bytes_are_the_same_compiled_and_interpreted():
    """Interpreted, every index is checked too, and numpy warns of any overflow."""
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.replica.coding.transcript"]
    environment, root = os.environ | {"NUMBA_DISABLE_JIT": "1"}, Path(__file__).parents[3]
    result = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True, timeout=300)
    assert (result.stderr, result.stdout.strip()) == ("", digest())


@pytest.mark.parametrize("seed", range(2))
def test_extreme_motion_decodes_as_the_page_says_in_integers_that_cannot_overflow(seed):
    receiver, decoder = Receiver(), Decoder()
    for number, (tick, payload, _) in extreme_frames(seed, count=60).sent.items():
        assert_same_integers(decoder.decode(number, tick, payload)[1], receiver.take(number, tick, payload).states)


@pytest.mark.parametrize("seed", range(2))
def test_noise_decodes_as_the_page_says_even_against_baselines_of_noise(seed):
    receiver, decoder, predicted = Receiver(), Decoder(), 0
    for packet in noise_frames(seed, count=200):
        frame = receiver.take(*packet)
        assert_same_integers(decoder.decode(*packet)[1], frame.states)
        predicted += len(frame.states) - len(frame.wholes)
    assert predicted > 20


def test_the_second_decoder_takes_nothing_from_the_gateway():
    nodes = ast.walk(ast.parse(Path(second_decoder.__file__).read_text()))
    imports = {ast.unparse(node).split()[1] for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    assert imports <= sys.stdlib_module_names

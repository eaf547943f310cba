"""A few seeded inputs for each target, without atheris, so that the harness keeps up with the code."""

import importlib
import random

import pytest

from tests.fuzz import steps

INPUTS = {"dis": 7, "simnet": 4, "draft": 12, "link": 3, "capture": 12, "exercise": 40, "requests": 40}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("name", "count"), INPUTS.items())
def test_damaged_input_breaks_no_promise(name, count):
    target, dice = importlib.import_module(f"tests.fuzz.targets.{name}"), random.Random(1)
    seeds = target.seeds()
    for number in range(count):
        seed = seeds[number * (len(seeds) // count + 1) % len(seeds)]
        target.check(*steps.unpack(steps.mutated(seed, dice, target)))

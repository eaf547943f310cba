"""A few seeded inputs for each target, without atheris, so that the harness keeps up with the code."""

import importlib
import random

import pytest

from gateway.replica.messages.records import STATE_FRAME, RecordKind
from gateway.replica.messages.voice_frames import QUALITIES
from tests.fuzz import steps
from tests.fuzz.targets import link

INPUTS = {"dis": 7, "simnet": 4, "draft": 12, "link": 3, "speech": 24, "management": 2}
INPUTS |= {"capture": 12, "exercise": 40, "requests": 40, "runs": 40}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("name", "count"), INPUTS.items())
def test_damaged_input_breaks_no_promise(name, count):
    target, dice = importlib.import_module(f"tests.fuzz.targets.{name}"), random.Random(1)
    seeds = target.seeds()
    for number in range(count):
        seed = seeds[number * (len(seeds) // count + 1) % len(seeds)]
        target.check(*steps.unpack(steps.mutated(seed, dice, target)))


def test_the_links_seeds_hold_every_kind_of_record_and_frame_and_every_way_to_lie():
    lies = [lie for seed in link.seeds() for lie in steps.unpack(seed)[1]]
    assert {lie.data[0] for lie in lies if lie.way == link.Way.RECORD} == set(RecordKind)
    assert {lie.data[0] for lie in lies if lie.way == link.Way.FRAME} == {STATE_FRAME, *QUALITIES}
    one_of_each = {lie.way: lie for lie in lies}
    assert set(one_of_each) == set(link.Way)
    link.check(0, list(one_of_each.values()))

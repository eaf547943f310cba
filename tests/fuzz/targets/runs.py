"""A peer's runs of descriptors and of exact Entity States, straight into the kernels that unpack them.

With no sites to start, this runs far more inputs than `link` does.
"""

from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np

from gateway.base.varint import MalformedError
from gateway.replica.coding.descriptors import new_last, pack_descriptors
from gateway.replica.messages.run_coder import RunDecoder, RunEncoder
from gateway.replica.state.receiver import StateReceiver
from gateway.wire import dis
from gateway.world.world import World
from tests.fuzz.steps import pack, step
from tests.support import pdus

DESCRIBE, RUN = range(2)


def _states(first):
    return [pdus.tank(first + count, records=[pdus.joint(count)] * count) for count in (0, 1, 9)]


@cache
def seeds():
    coupled = pdus.bundle(pdus.tank(5, status=pdus.COUPLED), tail := pdus.attribute(5))
    described = [b"".join(b"\2\0" + each for each in _states(1)), b"\xfe\x7f" + bytes([len(tail)]) + coupled]
    encoder = RunEncoder()
    runs = [encoder.encode(b"".join(_states(first))) for first in (1, 1, 2)]
    return [pack(0, [step(each, DESCRIBE) for each in described]), pack(0, [step(each, RUN) for each in runs])]


def mended(lie):
    return lie


def check(setup, steps):
    world, decoder = World(), RunDecoder()
    receiver = StateReceiver(world, world.open_port(0), Counter())
    for each in steps:
        with suppress(MalformedError):
            if each.way % 2 == DESCRIBE:
                receiver.take_descriptors(0, setup, each.data)
            else:
                run, sizes = decoder.decode(each.data)
                assert sum(sizes) == len(run) and run[dis.TYPE_AT] == dis.ENTITY_STATE_TYPE
                assert list(map(len, dis.split(run[: sizes[0]]))) == [sizes[0]]
    rows = np.arange(world.used)
    assert all(map(dis.is_entity_state, world.descriptors(rows))), "the world holds what no LAN could have given"
    record = np.zeros(sum(6 + len(each) for each in world.descriptors(rows)), np.uint8)
    count, size = pack_descriptors(world.entities, rows, rows, 0, new_last(), record)
    assert count == len(rows)
    if count:
        relayed = World()
        StateReceiver(relayed, relayed.open_port(0), Counter()).take_descriptors(0, setup, record[:size].tobytes())
        assert relayed.descriptors(rows) == world.descriptors(rows), "a hub would pass on other descriptors"

"""The spare UDP ports stay few, whoever calls."""

import select
import time
from contextlib import closing

import pytest

from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.host import wan
from gateway.observe.counters import Unsent

FAR = "127.0.0.1", 7400  # only a name: nothing is sent


@pytest.fixture
def usual():
    with closing(wan.WanSocket(("127.0.0.1", 0), Journal(lambda note: None))) as socket:
        yield socket


@pytest.fixture
def spares():
    ports = wan.SparePorts(select.poll())
    yield ports
    ports.close_idle(time.monotonic_ns() + wan.IDLE_NS + SECOND)


def test_one_port_too_many_closes_the_one_unused_longest(usual, spares):
    opened = [spares.socket(usual, (FAR, source), None, True) for source in range(wan.MAX_SPARE_PORTS)]
    assert spares.socket(usual, (FAR, 0), None, True) is opened[0]
    spares.socket(usual, (FAR, wan.MAX_SPARE_PORTS), None, True)
    assert len(spares.by_descriptor) == wan.MAX_SPARE_PORTS
    assert [each for each in opened if each.fileno() < 0] == [opened[1]]


def test_a_stranger_is_answered_only_from_a_port_that_is_open(usual, spares):
    dialled = spares.socket(usual, (FAR, 1), None, True)
    assert spares.socket(usual, (FAR, 1), None, False) is dialled
    assert spares.socket(usual, (("127.0.0.1", 7401), 1), None, False) is None
    assert (len(spares.by_descriptor), usual.counters.unsent[Unsent.UNREACHABLE]) == (1, 1)

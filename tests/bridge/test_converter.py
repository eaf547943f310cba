"""The converter's account of what it was given. tests/cli/test_translate.py has what it makes."""

import pytest

from gateway.base.journal import Journal
from gateway.bridge.converter import Converter, Target
from gateway.bridge.outcomes import Outcome
from gateway.bridge.remap import Remap
from gateway.bridge.terrain import Terrain
from gateway.bridge.type_table import TypeTable
from gateway.wire.dialects import Dialect, Packet
from tests.bridge.rig import EQUATOR

TYPES = TypeTable()


@pytest.mark.parametrize("remap", [Remap(), Remap(sites={1: 2})], ids=["plain", "remapped"])
@pytest.mark.parametrize("to", Dialect)
@pytest.mark.parametrize("source", Dialect)
def test_an_empty_datagram_is_counted_as_cut_short(source, to, remap):
    converter = Converter(Target(to, remap=remap), lambda: Terrain(EQUATOR), TYPES, Journal(lambda note: None))
    assert not list(converter.convert([Packet(10**9, source, b"")]))
    assert converter.tally.total() == converter.tally.of(Outcome.TRUNCATED) == 1

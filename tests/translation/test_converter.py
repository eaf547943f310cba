"""The converter's account of what it was given. tests/cli/test_translate.py has what it makes."""

import pytest

from gateway.base.journal import Journal
from gateway.translation.converter import Converter, Target
from gateway.translation.outcomes import Outcome
from gateway.translation.remap import Remap
from gateway.translation.simnet.terrain import Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire.formats import CapturedPacket, WireFormat
from tests.support.bridge_rig import EQUATOR

TYPES = TypeTable()


@pytest.mark.parametrize("remap", [Remap(), Remap(sites={1: 2})], ids=["plain", "remapped"])
@pytest.mark.parametrize("to", WireFormat)
@pytest.mark.parametrize("source", WireFormat)
def test_an_empty_datagram_is_counted_as_cut_short(source, to, remap):
    converter = Converter(Target(to, remap=remap), lambda: Terrain(EQUATOR), TYPES, Journal(lambda note: None))
    assert not list(converter.convert([CapturedPacket(10**9, source, b"")]))
    assert converter.tally.total() == converter.tally.of(Outcome.TRUNCATED) == 1

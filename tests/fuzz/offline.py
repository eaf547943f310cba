"""What `dump` and `translate` do with packets, and what they promise."""

import json
from functools import cache

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.journal import Journal
from gateway.translation.converter import Converter, Target
from gateway.translation.remap import Remap
from gateway.translation.simnet.terrain import Placement, Terrain
from gateway.translation.simnet.type_table import TypeTable, pack_type
from gateway.wire import dis1991, listing
from gateway.wire.formats import CapturedPacket, WireFormat, sure_dialect
from tests.fuzz import forms
from tests.support import pdus
from tests.support.bridge_rig import DIS_T72, EQUATOR

START_NS = 1_700_000_000 * 10**9
OUTPUTS = ((WireFormat.SIMNET, 7), (WireFormat.DRAFT, 7), *((WireFormat.DIS, version) for version in (4, 5, 6, 7)))
REMAP = Remap({1: 2, 2: 1}, {1: 2, 2: 1}, {pack_type(pdus.TANK): pack_type(DIS_T72)})
_terrain, _types = cache(Terrain), cache(TypeTable)


def timed(steps, dialect_of):
    packets, time_ns = [], START_NS
    for step in steps:
        packets.append(CapturedPacket(time_ns, dialect_of(step), step.data))
        time_ns += round(step.wait_s * 1e9)
    return packets


def dump(packets):
    for packet in packets:
        sure_dialect(packet.payload)
        for entry in listing.entries(packet):
            assert listing.as_line(entry).isprintable(), entry
            assert json.loads(listing.as_json(entry), parse_constant=_refuse)["pdu"]


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def translate(packets, choice):
    """`choice` picks the output, whether ids are remapped, and the projection."""
    choice, output = divmod(choice, len(OUTPUTS))
    target = Target(*OUTPUTS[output], REMAP if choice & 1 else Remap())
    placement = Placement(0, 0) if choice & 2 else EQUATOR
    converter = Converter(target, lambda: _terrain(placement), _types(), Journal(lambda note: None))
    made = list(converter.convert(packets))
    assert converter.read.total() == len(packets)
    assert converter.tally.total() >= sum(map(_least_pdus, packets)), "a PDU has no outcome"
    assert [each.time_ns for each in made] == sorted(each.time_ns for each in made), "time runs backwards"
    is_copied = any(packet.dialect is target.dialect for packet in packets)
    for packet in made:
        assert packet.dialect is target.dialect
        assert 0 < len(packet.payload) <= MAX_DATAGRAM_BYTES
        if not is_copied:
            _WELL_FORMED[target.dialect](packet.payload)
    return made


def _least_pdus(packet):
    is_padding = packet.dialect is WireFormat.SIMNET and packet.payload[:1] == b"\x24"
    return not is_padding


def _draft(pdu):
    fields = dis1991.decode(pdu)
    assert fields["kind"] != dis1991.DraftType.ENTITY_STATE or forms.is_finite([fields["location"], fields["velocity"]])


_WELL_FORMED = {WireFormat.SIMNET: forms.assert_simnet, WireFormat.DRAFT: _draft, WireFormat.DIS: forms.assert_dis}

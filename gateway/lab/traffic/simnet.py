"""A synthetic battle as SIMNET simulators would have fought it."""

from collections.abc import Iterable, Iterator

from gateway.base.journal import Journal
from gateway.translation.converter import Converter, Target
from gateway.translation.simnet.terrain import Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire.formats import CapturedPacket, WireFormat


def in_simnet(traffic: Iterable[tuple[int, bytes]], terrain: Terrain, types: TypeTable) -> Iterator[tuple[int, bytes]]:
    """Each datagram is of association PDUs. A hit is a transaction, with its response."""
    converter = Converter(Target(WireFormat.SIMNET), lambda: terrain, types, Journal(lambda note: None))
    for packet in converter.convert(CapturedPacket(time_ns, WireFormat.DIS, payload) for time_ns, payload in traffic):
        yield packet.time_ns, packet.payload

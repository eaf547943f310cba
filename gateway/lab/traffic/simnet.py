"""A synthetic battle as SIMNET simulators would have fought it."""

from collections.abc import Iterable, Iterator

from gateway.base.journal import Journal
from gateway.bridge.converter import Converter, Target
from gateway.bridge.terrain import Terrain
from gateway.bridge.type_table import TypeTable
from gateway.wire.dialects import Dialect, Packet


def in_simnet(traffic: Iterable[tuple[int, bytes]], terrain: Terrain, types: TypeTable) -> Iterator[tuple[int, bytes]]:
    """Each datagram is of association PDUs. A hit is a transaction, with its response."""
    converter = Converter(Target(Dialect.SIMNET), lambda: terrain, types, Journal(lambda note: None))
    for packet in converter.convert(Packet(time_ns, Dialect.DIS, payload) for time_ns, payload in traffic):
        yield packet.time_ns, packet.payload

"""Simulation and data collection PDUs, to dictionaries and back."""

from gateway.wire.records import Cursor, Fields, Malformed, Record
from gateway.wire.simnet import collection, simulation
from gateway.wire.simnet.elements import HEADER

VERSION = 3  # of both protocols. The report gives no layouts for 1 and 2.
HEADER_BYTES = 8

_LAYOUTS = {
    (protocol, kind): Record(HEADER, body)
    for protocol, bodies in ((simulation.PROTOCOL, simulation.BODIES), (collection.PROTOCOL, collection.BODIES))
    for kind, body in bodies.items()
}
_NAMES = {(simulation.PROTOCOL, kind.value): kind.name.lower() for kind in simulation.SimulationKind} | {
    (collection.PROTOCOL, kind.value): kind.name.lower() for kind in collection.CollectionKind
}


class Unknown(Malformed):
    """A protocol, version or kind that the report does not define."""


def name(protocol: int, pdu: bytes) -> str:
    """One of a fixed list of names, so that it can label a count."""
    return _NAMES.get((protocol, pdu[1]), "unknown") if len(pdu) > 1 else "empty"


def layout(protocol: int, pdu: bytes) -> Record:
    if len(pdu) < HEADER_BYTES:
        raise Malformed("it is shorter than a header")
    if pdu[0] != VERSION or (protocol, pdu[1]) not in _LAYOUTS:
        raise Unknown(f"protocol {protocol}, version {pdu[0]}, kind {pdu[1]} is not in the report")
    if (protocol, pdu[1]) == (simulation.PROTOCOL, simulation.SimulationKind.INDIRECT_FIRE) and len(pdu) % 8:
        return Record(HEADER, simulation.INDIRECT_FIRE_AS_PRINTED)
    return _LAYOUTS[protocol, pdu[1]]


def decode(protocol: int, pdu: bytes) -> Fields:
    """Raises Malformed. Bytes after the last known field are ignored, as 7.3.1 requires."""
    return layout(protocol, pdu).read(Cursor(pdu))


def encode(protocol: int, fields: Fields) -> bytes:
    """The PDU of `fields["kind"]`, padded to a multiple of 64 bits."""
    pdu = _LAYOUTS[protocol, fields["kind"]].write({"version": VERSION, **fields})
    return pdu + bytes(-len(pdu) % 8)

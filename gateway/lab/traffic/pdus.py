"""The PDUs of the battle other than Entity State. The gateway does not interpret these, so `wire` has no layouts."""

import struct
from collections.abc import Iterable

from gateway.lab.traffic.forces import Forces
from gateway.wire import dis

Timed = tuple[int, bytes]

# The fields after the header. An id is 3H, a location 3d, a vector 3f, and a type 8s.
_BODIES = {
    dis.FIRE_TYPE: (2, struct.Struct(">3H 3H 6x 3H 4x 3d 8s4H 3f f")),
    dis.DETONATION_TYPE: (2, struct.Struct(">3H 3H 6x 3H 3f 3d 8s4H 3f B3x")),
    dis.TRANSMITTER_TYPE: (4, struct.Struct(">3HH 8s BB2x 3d 3f 4x Qff 4H 8x")),
    dis.SIGNAL_TYPE: (4, struct.Struct(">3HH H2x IHH 320s")),
    dis.EMISSION_TYPE: (6, struct.Struct(">3H 3H BB2x BB2x HBB 3f BBH 5f 5f B7x")),
}
_HEADER = struct.Struct(">4BIH2x")


def packed_type(dotted: str) -> bytes:
    return struct.pack(">BBHBBBB", *map(int, dotted.split(".")))


def build(forces: Forces, who: int, time_ns: int, pdu_type: int, fields: Iterable[object]) -> Timed:
    """A PDU from one entity's simulator. Each of these types begins with that entity's id."""
    family, body = _BODIES[pdu_type]
    scenario, stamp = forces.scenario, int(forces.stamps(who, time_ns))
    header = _HEADER.pack(scenario.version, scenario.exercise, pdu_type, family, stamp, _HEADER.size + body.size)
    return time_ns, header + body.pack(*forces.ids[who], *fields)

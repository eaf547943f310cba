"""The PDUs of the battle other than Entity State."""

import struct

from gateway.lab.traffic.forces import Forces
from gateway.wire import dis, dis_messages
from gateway.wire.records import Fields

Timed = tuple[int, bytes]


def packed_type(dotted: str) -> bytes:
    return struct.pack(">BBHBBBB", *map(int, dotted.split(".")))


def build(forces: Forces, who: int, time_ns: int, pdu_type: int, fields: Fields, rest: bytes = b"") -> Timed:
    """A PDU from one entity's simulator, which names that entity as its issuer."""
    scenario, issuer = forces.scenario, tuple(forces.ids[who])
    header: Fields = {
        "version": scenario.version,
        "exercise": scenario.exercise,
        "timestamp": int(forces.stamps(who, time_ns)),
    }
    header["attacker" if pdu_type in dis.SHOT_TYPES else "entity"] = issuer
    return time_ns, dis_messages.encode({"kind": pdu_type} | header | fields, rest)

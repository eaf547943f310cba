"""The 19 PDUs of the simulation protocol (chapter 7)."""

from enum import IntEnum

import numpy as np

from gateway.wire.records import (
    ADDRESS,
    F32,
    F64,
    IDENTIFIER,
    LOCATION,
    U8,
    U16,
    U32,
    VECTOR,
    Array,
    Bits,
    Choice,
    Count,
    Items,
    Numbers,
    Record,
    Trailer,
    Unused,
)
from gateway.wire.simnet.elements import (
    ANGLE,
    BURST,
    GUISES,
    HEADER,
    MARKING,
    MUNITION_QUANTITY,
    OBJECT_TYPE,
    TARGET,
    TERRAIN,
    TIME,
    UNIT,
    VEHICLE_STATUS,
    XY,
    VehicleClass,
)

PROTOCOL = 1
MAX_RADIATE_TARGETS = 33
MAX_MUNITIONS = 28


class SimulationKind(IntEnum):
    ACTIVATE_REQUEST = 1
    ACTIVATE_RESPONSE = 2
    DEACTIVATE_REQUEST = 3
    DEACTIVATE_RESPONSE = 4
    VEHICLE_APPEARANCE = 5
    RADIATE = 6
    FIRE = 7
    IMPACT = 8
    INDIRECT_FIRE = 9
    COLLISION = 10
    SERVICE_REQUEST = 11
    RESUPPLY_OFFER = 12
    RESUPPLY_RECEIVED = 13
    RESUPPLY_CANCEL = 14
    REPAIR_REQUEST = 15
    REPAIR_RESPONSE = 16
    MARKER = 17
    BREACHED_LANE = 18
    MINEFIELD = 19


class FireType(IntEnum):
    SHELL = 1
    MISSILE = 2


class FireResult(IntEnum):
    NON_IMPACT = 1
    GROUND = 2
    VEHICLE = 3
    PROXIMATE = 4


_HULL = Record(("hull_azimuth", ANGLE), Unused(4))
_ACTIVATE_REQUEST = Record(
    ("reason", U8),
    ("vehicle_class", U8),
    ("vehicle", IDENTIFIER),
    ("unit", UNIT),
    MARKING,
    GUISES,
    ("simulated_time", TIME),
    TERRAIN,
    ("battle_scheme", U8),
    Bits(3, on_surface=1),
    ("status", VEHICLE_STATUS),
    ("location", LOCATION),
    Choice(
        "vehicle_class",
        {
            VehicleClass.STATIC: _HULL,
            VehicleClass.SIMPLE: _HULL,
            VehicleClass.TANK: Record(("hull_azimuth", ANGLE), ("turret_azimuth", ANGLE)),
        },
    ),
    Trailer(("velocity", VECTOR), Bits(4, frozen=1), Trailer(("visibility", F32), ("sky_color", U8), Unused(3))),
)

_APPEARANCE = Record(
    ("vehicle", IDENTIFIER),
    ("vehicle_class", U8),
    ("force", U8),
    GUISES,
    ("location", LOCATION),
    ("rotation", Numbers("f" * 9)),
    ("appearance", U32),
    MARKING,
    ("timestamp", U32),
    ("capabilities", U32),  # from the most significant bit: ammunition, fuel, recovery, repair
    ("engine_speed", U16),
    Bits(1, stationary=1),
    ("reason", U8),  # its type is never defined, and the sizes leave it 8 bits
)
_SIMPLE = Record(("velocity", VECTOR), Unused(4))
_TANK = Record(("velocity", VECTOR), ("turret_azimuth", ANGLE), ("gun_elevation", ANGLE), Unused(4))

# A tank's whole PDU. The other classes are prefixes of it, with these sizes by class.
APPEARANCE = np.dtype(Record(HEADER, _APPEARANCE, _TANK).columns())
APPEARANCE_BYTES = np.array(
    [len(Record(HEADER, _APPEARANCE, *tail).write({})) for tail in ((), (), (_SIMPLE,), (_TANK,))]
)

_RADIATE = Record(
    ("vehicle", IDENTIFIER),
    ("mode", U8),
    ("duty_cycle", U8),
    ("location", LOCATION),
    ("frequency", F32),
    ("power", F32),
    ("antenna_gain", F32),
    ("pulse_energy", F32),
    Count("targets", U8),
    ("detected", U8),
    Items("targets", IDENTIFIER),
)
_SHOT = Record(("attacker", IDENTIFIER), ("event", U16), BURST)
_FIRE = Record(
    _SHOT,
    TARGET,
    ("velocity", VECTOR),
    ("muzzle", LOCATION),
    ("projectile_id", IDENTIFIER),
    Unused(1),
    ("fire_type", U8),
    Choice(
        "fire_type",
        {
            FireType.SHELL: Record(("range", F32), ("slew_rate", F32), ("ammo_selected", OBJECT_TYPE), Unused(4)),
            FireType.MISSILE: Record(("tube", U8), Unused(7)),
        },
    ),
)
_IMPACT = Record(
    _SHOT,
    ("projectile_id", IDENTIFIER),
    ("result", U8),
    Unused(1),
    ("momentum", F32),
    ("energy", F32),
    ("directionality", F32),
    ("location", LOCATION),
    ("range", F64),
    ("target", IDENTIFIER),
    ("component", U16),
    ("impact", VECTOR),
    ("trajectory", VECTOR),
)


def _indirect_fire(padding: int) -> Record:
    detonation = Record(
        ("location", LOCATION), ("attacker", IDENTIFIER), ("event", U16), ("delay", U16), Unused(padding)
    )
    return Record(
        ("projectile", OBJECT_TYPE),
        ("detonator", OBJECT_TYPE),
        Count("detonations", U16),
        ("rate", U16),
        Unused(4),
        Items("detonations", detonation),
    )


# As printed, a detonation has 39 bytes, against the alignment rules of A.8.
INDIRECT_FIRE_AS_PRINTED = _indirect_fire(padding=5)

_PARTIES = Record(("receiver", IDENTIFIER), ("supplier", IDENTIFIER))
_RESUPPLY = Record(
    _PARTIES,
    ("vehicle_type", OBJECT_TYPE),
    ("simulator_type", U16),
    Unused(5),
    Count("munitions", U8),
    Items("munitions", MUNITION_QUANTITY),
)
_MARKER = Record(
    GUISES,
    ("simulator", ADDRESS),
    ("number", U8),
    ("total", U8),
    Count("markers", U8),
    ("force", U8),
    Items("markers", Record(("location", LOCATION), ("orientation", ANGLE), ("identifier", U16), Unused(2))),
)
_BREACHED_LANE = Record(
    ("vertices", Array(4, XY)), ("lane", IDENTIFIER), ("vertex_count", U8), ("force", U8), ("breach_time", TIME)
)
_MINEFIELD = Record(
    ("mines", Array(3, Record(("mine_type", OBJECT_TYPE), ("density", F32)))),
    ("vertices", Array(13, XY)),
    ("vertex_count", U8),
    ("mine_type_count", U8),
    ("minefield", IDENTIFIER),
    ("emplacement_time", TIME),
    ("force", U8),
    Unused(7),
)

BODIES: dict[int, Record] = {
    SimulationKind.ACTIVATE_REQUEST: _ACTIVATE_REQUEST,
    SimulationKind.ACTIVATE_RESPONSE: Record(
        ("vehicle", IDENTIFIER), ("result", U8), Unused(1), ("time_limit", U16), Unused(6)
    ),
    SimulationKind.DEACTIVATE_REQUEST: Record(("vehicle", IDENTIFIER), ("reason", U8), Unused(1)),
    SimulationKind.DEACTIVATE_RESPONSE: Record(("vehicle", IDENTIFIER), ("result", U8), Unused(1)),
    SimulationKind.VEHICLE_APPEARANCE: Record(
        _APPEARANCE, Choice("vehicle_class", {VehicleClass.SIMPLE: _SIMPLE, VehicleClass.TANK: _TANK})
    ),
    SimulationKind.RADIATE: _RADIATE,
    SimulationKind.FIRE: _FIRE,
    SimulationKind.IMPACT: _IMPACT,
    SimulationKind.INDIRECT_FIRE: _indirect_fire(padding=6),
    SimulationKind.COLLISION: Record(("vehicle", IDENTIFIER), ("event", U16), ("target", IDENTIFIER), Unused(2)),
    SimulationKind.SERVICE_REQUEST: _RESUPPLY,
    SimulationKind.RESUPPLY_OFFER: _RESUPPLY,
    SimulationKind.RESUPPLY_RECEIVED: _RESUPPLY,
    SimulationKind.RESUPPLY_CANCEL: Record(_PARTIES, Unused(4)),
    SimulationKind.REPAIR_REQUEST: Record(_PARTIES, ("event", U16), ("repair", U16)),
    SimulationKind.REPAIR_RESPONSE: Record(_PARTIES, ("result", U8), Unused(3)),
    SimulationKind.MARKER: _MARKER,
    SimulationKind.BREACHED_LANE: _BREACHED_LANE,
    SimulationKind.MINEFIELD: _MINEFIELD,
}

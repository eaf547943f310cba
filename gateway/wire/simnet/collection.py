"""The 8 PDUs of the data collection protocol (chapter 8)."""

from enum import IntEnum

from gateway.wire.records import (
    F32,
    I32,
    IDENTIFIER,
    LOCATION,
    U8,
    U16,
    U32,
    Bits,
    Characters,
    Choice,
    Count,
    Items,
    Record,
    Unused,
)
from gateway.wire.simnet.elements import SUBSYSTEMS, TARGET, TERRAIN, TIME, UNIT, VEHICLE_STATUS, Simulator

PROTOCOL = 2


class CollectionKind(IntEnum):
    EXERCISE_STATUS = 1
    SIMULATION_STATUS = 2
    VEHICLE_STATUS = 3
    STATUS_QUERY = 4
    STATUS_RESPONSE = 5
    STATUS_CHANGE = 6
    LASER_RANGE = 7
    EVENT_FLAG = 8


_WORLD = Record(("real_time", TIME), ("simulated_time", TIME), TERRAIN)
_MCC_OPTIONS = Record(Bits(1, toc=1, admin_log=1, hq_tanks=1, scout_platoon=1, fse=1, alo=1, css=1, ce=1), Unused(7))

BODIES: dict[int, Record] = {
    CollectionKind.EXERCISE_STATUS: Record(
        _WORLD, ("battle_scheme", U8), ("sky_color", U8), Unused(2), ("visibility", F32)
    ),
    CollectionKind.SIMULATION_STATUS: Record(
        ("simulator_type", U16),
        Count("units", U8),
        Unused(1),
        ("entry_time", TIME),
        _WORLD,
        Items("units", UNIT),
        Choice("simulator_type", {Simulator.MCC: _MCC_OPTIONS}),
    ),
    CollectionKind.VEHICLE_STATUS: Record(
        ("vehicle", IDENTIFIER), Unused(2), ("unit", UNIT), ("status", VEHICLE_STATUS), Unused(4)
    ),
    CollectionKind.STATUS_QUERY: Record(
        ("response_kind", U8),
        ("unit_relation", U8),
        ("simulator_type", U16),
        ("vehicle", IDENTIFIER),
        Unused(2),
        ("unit", UNIT),
    ),
    CollectionKind.STATUS_RESPONSE: Record(("result", U8), Unused(7)),
    CollectionKind.STATUS_CHANGE: Record(
        ("vehicle", IDENTIFIER),
        Unused(1),
        ("effect", U8),
        ("cause", U8),
        Unused(3),
        ("event", U16),
        ("agent", IDENTIFIER),
        ("subsystems", SUBSYSTEMS),
    ),
    CollectionKind.LASER_RANGE: Record(
        ("vehicle", IDENTIFIER),
        ("result", U8),
        ("return_switch", U8),
        TARGET,
        ("muzzle", LOCATION),
        ("location", LOCATION),
        ("range_finder", U8),
        Unused(7),
    ),
    CollectionKind.EVENT_FLAG: Record(
        ("number", I32), ("sequence", U32), ("vehicle", IDENTIFIER), Count("text", U16), Characters("text")
    ),
}

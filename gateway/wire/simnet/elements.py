"""The data elements that several PDUs share (chapter 5 and appendix D)."""

from enum import IntEnum

from gateway.wire.records import (
    F32,
    IDENTIFIER,
    U8,
    U16,
    U32,
    Array,
    Bits,
    Choice,
    Numbers,
    Opaque,
    Record,
    Role,
    Text,
    Unused,
)

FULL_TURN_BAM = 2**32
DISTINGUISHED_FORCE = 1
ASCII = 0  # the only character set, and an enumeration without numbers begins at 0 (A.4)


class VehicleClass(IntEnum):
    STATIC = 1
    SIMPLE = 2
    TANK = 3


class Simulator(IntEnum):
    UNKNOWN = 0
    MCC = 1
    M1 = 3
    M2 = 4


HEADER = Record(("version", U8), ("kind", U8), ("exercise", U8), Unused(5))
ANGLE = U32
TIME = U32
OBJECT_TYPE = Numbers("I", Role.TYPE)
XY = Numbers("dd")
BURST = Record(("projectile", OBJECT_TYPE), ("detonator", OBJECT_TYPE), ("quantity", U16), ("rate", U16))
GUISES = Record(("distinguished_guise", OBJECT_TYPE), ("other_guise", OBJECT_TYPE))
MARKING = Record(("character_set", U8), ("marking", Text(11)))
MUNITION_QUANTITY = Record(("munition", OBJECT_TYPE), ("quantity", F32))
TARGET = Record(("target_type", U8), Unused(1), ("target", IDENTIFIER))
TERRAIN = Record(("terrain", Text(14)), ("terrain_version", U16))
UNIT = Record(("force", U8), ("organization", U8), ("hierarchy", Array(9, Numbers("BB"))))


def _groups(*names: str) -> Record:
    """Each group is two masks: which of its subsystems exist, and their status."""
    return Record(*((name, Numbers("II")) for name in ("electronic", "motive", "power", "weapon", *names)))


# Fields follow these two choices, so a category that the report leaves undefined keeps the size of the others.
SUBSYSTEMS = Record(
    ("category", U16),
    Bits(2, operational=1, mobility=1, firepower=1, communication=1, noncritical=1),
    Choice(
        "category", {1: _groups("airframe", "cockpit"), 2: _groups("chassis", "turret")}, Record(("detail", Opaque(48)))
    ),
)
_GENERIC_STATUS = Record(Bits(4, engine_power=8, battery_millivolts=24), ("stores", Array(6, MUNITION_QUANTITY)))
_M1_STATUS = Record(
    *((name, F32) for name in ("engine_power", "battery", "front_left_fuel", "front_right_fuel", "rear_fuel")),
    *((f"{kind}_{place}", U8) for kind in ("apds", "heat") for place in ("ready", "semi_ready", "floor")),
    Unused(26),
)
_M2_STATUS = Record(
    *((name, F32) for name in ("engine_power", "hull_battery", "turret_battery", "top_fuel", "bottom_fuel")),
    *((name, U8) for name in ("ap_can", "ap_can_types", "he_can", "he_can_types")),
    ("ap_stowed", U16),
    ("hei_stowed", U16),
    Bits(2, tow_stowed=4, dragon_stowed=4, tow1_loaded=1, tow2_loaded=1, launcher_up=1, m3=1, ramp_down=1),
    Unused(22),
)
VEHICLE_STATUS = Record(
    ("vehicle_type", OBJECT_TYPE),
    ("odometer", F32),
    ("age", U8),
    Unused(3),
    ("failures", SUBSYSTEMS),
    ("category", U16),
    Unused(2),
    Choice("category", {0: _GENERIC_STATUS, 1: _M1_STATUS, 2: _M2_STATUS}, Record(("detail", Opaque(52)))),
)

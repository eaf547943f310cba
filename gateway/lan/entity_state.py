"""An Entity State PDU, taken apart into motion and a descriptor, and put together again.

The descriptor is the PDU and its coupled Attribute PDUs, with every field that the motion holds set to zero. So it
stays the same from one report to the next, and any byte that we do not understand crosses in it exactly.
"""

import math

from gateway.base.arrays import Bytes, Row, as_array, real, wide
from gateway.base.kernel import helper
from gateway.wire import dis
from gateway.wire.fields import (
    fill,
    get_3f32,
    get_3f64,
    get_f32,
    get_u16,
    get_u32,
    is_filled,
    put_3f32,
    put_3f64,
    put_f32,
    put_u16,
    put_u32,
)
from gateway.wire.parts import pair_rates
from gateway.world.dead_reckoning import JOINTS, LAST_ALGORITHM, MAX_DISTANCE_M, MAX_SPEED, MAX_SPIN
from gateway.world.geodesy import level_attitude
from gateway.world.rotation import (
    Quaternion,
    angle_between,
    from_euler,
    inverse,
    length,
    product,
    quaternion,
    store,
    to_euler,
    vector,
)

# Version 7 may repeat the attitude in the "other" dead-reckoning parameters, as Euler angles or as a quaternion. Some
# simulators give it against local north, east and down, and some against the world's axes. It changes with every
# report, so the descriptor holds a mark for the axes in its place, and it is worked out again.
AS_EULER, AS_QUATERNION = 1, 2
REPEAT_BYTES = 14
LOCAL_AXES, WORLD_AXES = 0xFF, 0xFE
AGREEMENT = math.radians(0.5)

FLAWS = (
    "",
    "its dead-reckoning algorithm is not one of DIS's",
    "its location is not a number, or is over 90,000 km out",
    "its velocity, acceleration or spin is not a number, or is beyond belief",
    "its orientation is not a number, or is beyond belief",
)


@helper
def flaw_of(pdu: Bytes) -> int:
    """Why the motion cannot be modelled, as a place in FLAWS; or 0. Each comparison is false for a NaN."""
    if pdu[dis.ALGORITHM_AT] > LAST_ALGORITHM:
        return 1
    x, y, z = get_3f64(pdu, dis.LOCATION_AT)  # each is bounded first, or its square could overflow
    if not (max(abs(x), abs(y), abs(z)) < MAX_DISTANCE_M and length((x, y, z)) < MAX_DISTANCE_M):
        return 2
    speed, acceleration = length(get_3f32(pdu, dis.VELOCITY_AT)), length(get_3f32(pdu, dis.ACCELERATION_AT))
    if not (speed < MAX_SPEED and acceleration < MAX_SPEED and length(get_3f32(pdu, dis.SPIN_AT)) < MAX_SPIN):
        return 3
    return 0 if length(get_3f32(pdu, dis.EULER_AT)) < 1e4 else 4


def why_not_modelled(pdu: bytes) -> str:
    """For an Entity State that crosses unchanged. Empty if there is nothing wrong with it."""
    if pdu[0] not in dis.VERSIONS:
        return f"its DIS version is {pdu[0]}"
    if not dis.is_entity_state(pdu):
        return "its length disagrees with its count of records, or with its datagram"
    return FLAWS[flaw_of(as_array(pdu))]


@helper
def take_motion(pdu: Bytes, size: int, motion: Row) -> None:
    """Move the motion out of a PDU, which leaves its descriptor."""
    store(motion["location"], get_3f64(pdu, dis.LOCATION_AT))
    store(motion["velocity"], get_3f32(pdu, dis.VELOCITY_AT))
    store(motion["attitude"], from_euler(get_3f32(pdu, dis.EULER_AT)))
    store(motion["acceleration"], get_3f32(pdu, dis.ACCELERATION_AT))
    store(motion["spin"], get_3f32(pdu, dis.SPIN_AT))
    motion["appearance"] = get_u32(pdu, dis.APPEARANCE_AT) & ~dis.DEACTIVATED
    motion["algorithm"] = pdu[dis.ALGORITHM_AT]
    _take_joints(pdu, motion)
    axes = _axes_of_repeat(pdu, motion)
    if axes:
        fill(pdu, dis.OTHER_AT + 1, REPEAT_BYTES, axes)
    fill(pdu, dis.VELOCITY_AT, dis.OTHER_AT - dis.VELOCITY_AT, 0)
    fill(pdu, dis.ACCELERATION_AT, 24, 0)
    dis.restamp(pdu, 0, size, 0)


@helper
def _take_joints(pdu: Bytes, motion: Row) -> None:
    count = 0
    for part in range(wide(pdu[dis.PARTS_AT])):
        at = dis.STATE_BYTES + dis.PART_BYTES * part
        if pdu[at] == dis.ARTICULATED and count < JOINTS:
            value = get_f32(pdu, at + dis.PART_VALUE_AT)
            if abs(value) < MAX_SPEED:
                pdu[at + dis.PART_CHANGE_AT] = 0
                put_u32(pdu, at + dis.PART_VALUE_AT, 0)
            else:
                value = 0.0  # it stays in the descriptor
            motion["joints"][count] = value
            count += 1
    motion["joint_count"], motion["has_rates"] = count, pair_rates(pdu, motion["rate_of"])


@helper
def _attitude_against(axes: int, motion: Row) -> Quaternion:
    attitude = quaternion(motion["attitude"])
    return attitude if axes == WORLD_AXES else product(inverse(level_attitude(vector(motion["location"]))), attitude)


@helper
def _axes_of_repeat(pdu: Bytes, motion: Row) -> int:
    """The axes against which the "other" parameters repeat the attitude, or 0 if they do not."""
    form = pdu[dis.OTHER_AT]
    if form != AS_EULER and form != AS_QUATERNION:
        return 0
    x, y, z = get_3f32(pdu, dis.OTHER_AT + 3)
    if not length((x, y, z)) < 10:
        return 0
    stated = from_euler((x, y, z)) if form == AS_EULER else (get_u16(pdu, dis.OTHER_AT + 1) / 65536, x, y, z)
    if abs(stated[0] ** 2 + stated[1] ** 2 + stated[2] ** 2 + stated[3] ** 2 - 1) < 0.01:
        for axes in (LOCAL_AXES, WORLD_AXES):
            if angle_between(stated, _attitude_against(axes, motion)) < AGREEMENT:
                return axes
    return 0


@helper
def _repeat_attitude(pdu: Bytes, at: int, axes: int, motion: Row) -> None:
    w, x, y, z = _attitude_against(axes, motion)
    if pdu[at] == AS_EULER:
        put_u16(pdu, at + 1, 0)
        put_3f32(pdu, at + 3, to_euler((w, x, y, z)))
    elif pdu[at] == AS_QUATERNION:
        sign = -1.0 if w < 0 else 1.0
        put_u16(pdu, at + 1, min(65535, int(sign * w * 65536)))
        put_3f32(pdu, at + 3, (sign * x, sign * y, sign * z))


@helper
def put_motion(pdu: Bytes, at: int, size: int, motion: Row, change_counts: Bytes) -> None:
    """Turn a copy of a descriptor back into a PDU."""
    put_3f32(pdu, at + dis.VELOCITY_AT, vector(motion["velocity"]))
    put_3f64(pdu, at + dis.LOCATION_AT, vector(motion["location"]))
    put_3f32(pdu, at + dis.EULER_AT, to_euler(quaternion(motion["attitude"])))
    put_u32(pdu, at + dis.APPEARANCE_AT, wide(motion["appearance"]))
    pdu[at + dis.ALGORITHM_AT] = motion["algorithm"]
    put_3f32(pdu, at + dis.ACCELERATION_AT, vector(motion["acceleration"]))
    put_3f32(pdu, at + dis.SPIN_AT, vector(motion["spin"]))
    axes = wide(pdu[at + dis.OTHER_AT + 1])
    if axes >= WORLD_AXES and is_filled(pdu, at + dis.OTHER_AT + 1, REPEAT_BYTES, axes):
        _repeat_attitude(pdu, at + dis.OTHER_AT, axes, motion)
    count = 0
    for part in range(wide(pdu[at + dis.PARTS_AT])):
        record = at + dis.STATE_BYTES + dis.PART_BYTES * part
        if pdu[record] == dis.ARTICULATED and count < JOINTS:
            if get_u32(pdu, record + dis.PART_VALUE_AT) == 0:
                pdu[record + dis.PART_CHANGE_AT] = change_counts[count]
                put_f32(pdu, record + dis.PART_VALUE_AT, real(motion["joints"][count]))
            count += 1
    dis.restamp(pdu, at, at + size, wide(motion["stamp"]))


@helper
def joint_signature(pdu: Bytes) -> int:
    """Differs when the moving parts mean other things, so that old values must not be shown with new meanings."""
    signature = count = 0
    for part in range(wide(pdu[dis.PARTS_AT])):
        at = dis.STATE_BYTES + dis.PART_BYTES * part
        if pdu[at] == dis.ARTICULATED and count < JOINTS:
            signature = (signature * 1_000_003 + get_u32(pdu, at + dis.PART_KIND_AT) + 1) & 0xFFFFFFFF
            count += 1
    return signature

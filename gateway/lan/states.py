"""An Entity State PDU, taken apart into motion and a descriptor, and put together again.

The descriptor is the PDU and its coupled Attribute PDUs, with every field that the motion holds set to zero. So it
stays the same from one report to the next, and any byte that we do not understand crosses in it exactly.
"""

import math

from gateway.base.arrays import Bytes, Row, real, wide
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
from gateway.world.geodesy import is_near_earth, level_attitude
from gateway.world.reckoning import JOINTS, LAST_ALGORITHM, MAX_SPEED, MAX_SPIN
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

# Version 7 may repeat the attitude, against local north, east and down, in the "other" dead-reckoning parameters.
# It changes with every report, so the descriptor holds a mark in its place and it is worked out again.
LOCAL_EULER, LOCAL_QUATERNION = 1, 2
LOCAL_BYTES = 14
DERIVED = 0xFF
LOCAL_AGREEMENT = math.radians(0.5)


@helper
def can_model(pdu: Bytes) -> bool:
    """Whether the motion is finite and earthly. Each test is false for a NaN."""
    return bool(
        pdu[dis.ALGORITHM_AT] <= LAST_ALGORITHM
        and is_near_earth(get_3f64(pdu, dis.LOCATION_AT))
        and length(get_3f32(pdu, dis.VELOCITY_AT)) < MAX_SPEED
        and length(get_3f32(pdu, dis.ACCELERATION_AT)) < MAX_SPEED
        and length(get_3f32(pdu, dis.SPIN_AT)) < MAX_SPIN
        and length(get_3f32(pdu, dis.EULER_AT)) < 1e4
    )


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
    if _repeats_attitude(pdu, motion):
        fill(pdu, dis.OTHER_AT + 1, LOCAL_BYTES, DERIVED)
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
    motion["joint_count"] = count
    for unused in range(count, JOINTS):
        motion["joints"][unused] = 0


@helper
def _local_attitude(motion: Row) -> Quaternion:
    return product(inverse(level_attitude(vector(motion["location"]))), quaternion(motion["attitude"]))


@helper
def _repeats_attitude(pdu: Bytes, motion: Row) -> bool:
    form = pdu[dis.OTHER_AT]
    if form != LOCAL_EULER and form != LOCAL_QUATERNION:
        return False
    x, y, z = get_3f32(pdu, dis.OTHER_AT + 3)
    if not length((x, y, z)) < 10:
        return False
    stated = from_euler((x, y, z)) if form == LOCAL_EULER else (get_u16(pdu, dis.OTHER_AT + 1) / 65536, x, y, z)
    is_unit = abs(stated[0] ** 2 + stated[1] ** 2 + stated[2] ** 2 + stated[3] ** 2 - 1) < 0.01
    return is_unit and angle_between(stated, _local_attitude(motion)) < LOCAL_AGREEMENT


@helper
def _put_local_attitude(pdu: Bytes, at: int, motion: Row) -> None:
    w, x, y, z = _local_attitude(motion)
    if pdu[at] == LOCAL_EULER:
        put_u16(pdu, at + 1, 0)
        put_3f32(pdu, at + 3, to_euler((w, x, y, z)))
    elif pdu[at] == LOCAL_QUATERNION:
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
    if is_filled(pdu, at + dis.OTHER_AT + 1, LOCAL_BYTES, DERIVED):
        _put_local_attitude(pdu, at + dis.OTHER_AT, motion)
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

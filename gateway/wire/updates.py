"""Lays an Entity State Update over the entity's last Entity State. LAN intake and `translate` both use it."""

import numpy as np

from gateway.base.arrays import Bytes, as_array, wide
from gateway.base.kernel import helper, kernel
from gateway.wire import dis
from gateway.wire.fields import copy, get_u16, get_u32, put_u16

ATTACHED = 1
MAX_PARTS = 255
# Besides its stamp and its parts, an update replaces these bytes of the state.
IN_UPDATE, IN_STATE = slice(dis.UPDATE_MOTION_AT, dis.UPDATE_BYTES), slice(dis.VELOCITY_AT, dis.ALGORITHM_AT)


@helper
def _same_part(pdu: Bytes, at: int, update: Bytes, other: int) -> bool:
    if pdu[at] != update[other]:
        return False
    return bool(pdu[at] > ATTACHED or get_u32(pdu, at + dis.PART_KIND_AT) == get_u32(update, other + dis.PART_KIND_AT))


@helper
def overlay(pdu: Bytes, update: Bytes, start: int) -> int:
    """Change the state in `pdu`, which has room to grow. Returns its new size, or 0 if it would have too many parts."""
    copy(pdu, dis.STAMP_AT, update, start + dis.STAMP_AT, 4)
    copy(pdu, dis.VELOCITY_AT, update, start + dis.UPDATE_MOTION_AT, dis.UPDATE_BYTES - dis.UPDATE_MOTION_AT)
    parts = known = wide(pdu[dis.PARTS_AT])
    following = 0
    for record in range(wide(update[start + dis.PARTS_AT])):
        source = start + dis.UPDATE_BYTES + dis.PART_BYTES * record
        place = parts
        for tried in range(known):  # from after the last match, so that records of one kind pair off in order
            candidate = (following + tried) % known
            if _same_part(pdu, dis.STATE_BYTES + dis.PART_BYTES * candidate, update, source):
                place, following = candidate, candidate + 1
                break
        if place == MAX_PARTS:
            return 0
        parts = max(parts, place + 1)
        copy(pdu, dis.STATE_BYTES + dis.PART_BYTES * place, update, source, dis.PART_BYTES)
    size = dis.STATE_BYTES + dis.PART_BYTES * parts
    pdu[dis.PARTS_AT] = parts
    put_u16(pdu, dis.LENGTH_AT, size if get_u16(pdu, dis.LENGTH_AT) else 0)
    return size


@kernel
def _overlay(pdu: Bytes, update: Bytes) -> int:
    return overlay(pdu, update, 0)


def expanded(state: bytes, update: bytes) -> bytes:
    """For an Entity State with no coupled PDUs. The result is empty if it would have too many parts."""
    pdu = np.zeros(dis.STATE_BYTES + dis.PART_BYTES * MAX_PARTS, np.uint8)
    pdu[: len(state)] = as_array(state)
    pdu[dis.STATUS_AT : dis.HEADER_BYTES] = 0
    return pdu[: _overlay(pdu, as_array(update))].tobytes()

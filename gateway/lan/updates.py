"""An Entity State Update is laid over what we know of its entity, and then taken in as a full Entity State."""

from gateway.base.arrays import Bytes, Row, wide
from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.kernel import helper
from gateway.lan.states import put_motion
from gateway.wire import dis
from gateway.wire.fields import copy, get_u16, get_u32, put_u16
from gateway.world.table import Entities

ATTACHED = 1


@helper
def _same_part(pdu: Bytes, at: int, update: Bytes, other: int) -> bool:
    if pdu[at] != update[other]:
        return False
    return bool(pdu[at] > ATTACHED or get_u32(pdu, at + dis.PART_KIND_AT) == get_u32(update, other + dis.PART_KIND_AT))


@helper
def expand_update(entities: Entities, index: int, motion: Row, update: Bytes, start: int, pdu: Bytes) -> int:
    """Build the full PDU over `motion`, and return its size; or 0 if the update's parts do not fit in it."""
    row = entities.rows[index]
    descriptor, size = wide(row["start"]), wide(row["size"])
    parts = wide(entities.arena[descriptor + dis.PARTS_AT])
    state_size = dis.STATE_BYTES + dis.PART_BYTES * parts
    copy(pdu, 0, entities.arena, descriptor, state_size)
    put_motion(pdu, 0, state_size, motion, pdu)
    # A repeated attitude must be worked out from the update's own, so the descriptor's mark for it goes back in.
    copy(pdu, dis.OTHER_AT, entities.arena, descriptor + dis.OTHER_AT, dis.ACCELERATION_AT - dis.OTHER_AT)
    copy(pdu, dis.STAMP_AT, update, start + dis.STAMP_AT, 4)
    copy(pdu, dis.VELOCITY_AT, update, start + dis.UPDATE_MOTION_AT, dis.UPDATE_BYTES - dis.UPDATE_MOTION_AT)
    known, following = parts, 0
    for record in range(wide(update[start + dis.PARTS_AT])):
        source = start + dis.UPDATE_BYTES + dis.PART_BYTES * record
        place = parts
        for tried in range(known):  # from after the last match, so that records of one kind pair off in order
            candidate = (following + tried) % known
            if _same_part(pdu, dis.STATE_BYTES + dis.PART_BYTES * candidate, update, source):
                place, following = candidate, candidate + 1
                break
        if place == 255:
            return 0
        parts = max(parts, place + 1)
        copy(pdu, dis.STATE_BYTES + dis.PART_BYTES * place, update, source, dis.PART_BYTES)
    new_size = dis.STATE_BYTES + dis.PART_BYTES * parts
    if new_size + size - state_size > MAX_DATAGRAM_BYTES:
        return 0
    pdu[dis.PARTS_AT] = parts
    put_u16(pdu, dis.LENGTH_AT, new_size if get_u16(pdu, dis.LENGTH_AT) else 0)
    copy(pdu, new_size, entities.arena, descriptor + state_size, size - state_size)
    return new_size + size - state_size

"""An Entity State Update is laid over what we know of its entity, and then taken in as a full Entity State."""

from gateway.base.arrays import Bytes, Row, wide
from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.kernel import helper
from gateway.lan.states import put_motion
from gateway.wire import dis
from gateway.wire.fields import copy
from gateway.wire.updates import overlay
from gateway.world.table import Entities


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
    new_size = overlay(pdu, update, start)
    if not new_size or new_size + size - state_size > MAX_DATAGRAM_BYTES:
        return 0
    copy(pdu, new_size, entities.arena, descriptor + state_size, size - state_size)
    return new_size + size - state_size

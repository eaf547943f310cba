"""The payload of DESCRIBE: a run of descriptors, each with its slot.

A descriptor's id and marking cross as differences from the last one's. Those of a unit then repeat, and compress.
"""

from typing import Annotated

import numpy as np

from gateway.base.arrays import Bytes, Ints, Table, wide
from gateway.base.intrinsics import keep_out_of_line
from gateway.base.kernel import helper, kernel
from gateway.replica.coding.body import MAX_SLOTS
from gateway.wire import dis
from gateway.wire.fields import copy, get_u16
from gateway.wire.mentions import MARKING
from gateway.world.table import Entities

_DIFFERING = (dis.ID_AT, dis.ID_AT + 6), (MARKING.start, MARKING.stop)
_MOST_HEAD_BYTES = 6  # two varints


def new_last() -> Bytes:
    """What one end of a stream keeps of the last descriptor."""
    return np.zeros(dis.STATE_BYTES, np.uint8)


@helper
def _add_last(data: Bytes, at: int, last: Bytes, sign: int) -> None:
    """Add the last id and marking to those of a descriptor, or subtract them. Its own become the last."""
    for start, end in _DIFFERING:
        carry = 0
        for place in range(end - 1, start - 1, -1):
            given = wide(data[at + place])
            total = given + sign * wide(last[place]) + carry
            data[at + place], last[place], carry = total & 0xFF, given if sign < 0 else total & 0xFF, total >> 8


@helper
def _put_varint(data: Bytes, at: int, value: int) -> int:
    while value > 0x7F:
        data[at], at, value = value & 0x7F | 0x80, at + 1, value >> 7
    data[at] = value
    return at + 1


@helper
def _get_varint(data: Bytes, at: int) -> tuple[int, int]:
    """A value of up to three bytes, and the offset after it, which is past the end if there is no such value."""
    keep_out_of_line()
    value = 0
    for place in range(at, min(at + 3, len(data))):
        value |= (wide(data[place]) & 0x7F) << 7 * (place - at)
        if data[place] < 0x80:
            return value, place + 1
    return 0, len(data) + 1


@kernel
def pack_descriptors(
    entities: Entities, rows: Ints, slots: Ints, last_slot: int, last: Bytes, record: Bytes
) -> tuple[int, int]:
    """Returns how many of the rows fit in the record, and its size."""
    filled = 0
    for place in range(len(rows)):
        start, size = wide(entities.rows[rows[place]]["start"]), wide(entities.rows[rows[place]]["size"])
        if filled + _MOST_HEAD_BYTES + size > len(record):
            return place, filled
        step, last_slot = slots[place] - last_slot, slots[place]
        filled = _put_varint(record, filled, step << 1 ^ step >> 63)
        filled = _put_varint(record, filled, size - dis.state_size(entities.arena, start))
        copy(record, filled, entities.arena, start, size)
        _add_last(record, filled, last, -1)
        filled += size
    return len(rows), filled


@kernel
def unpack_descriptors(record: Bytes, last_slot: int, last: Bytes, places: Annotated[Table, np.int64, 2]) -> int:
    """Restore the descriptors where they lie. Returns how many there are, or 0 if the record is malformed.

    Each gets a row of `places`: its slot, its start, its end, and the size of its Attribute PDUs.
    """
    at = count = 0
    while at < len(record):
        step, at = _get_varint(record, at)
        attribute_bytes, at = _get_varint(record, at)
        last_slot += step >> 1 ^ -(step & 1)
        if at + dis.STATE_BYTES > len(record) or not 0 <= last_slot < MAX_SLOTS:
            return 0
        size, stated = dis.state_size(record, at), get_u16(record, at + dis.LENGTH_AT)
        has_length = stated == size or (stated == 0 and 4 <= record[at] <= 7)
        end = at + size + attribute_bytes
        if record[at + dis.TYPE_AT] != dis.ENTITY_STATE_TYPE or not has_length or end > len(record):
            return 0
        _add_last(record, at, last, 1)
        places[count, 0], places[count, 1], places[count, 2], places[count, 3] = last_slot, at, end, attribute_bytes
        at, count = end, count + 1
    return count

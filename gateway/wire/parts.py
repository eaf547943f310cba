"""The articulated parts of an Entity State, and which of their records give the rates of others."""

from gateway.base.arrays import Bytes, Row, wide
from gateway.base.kernel import helper
from gateway.wire import dis
from gateway.wire.fields import get_u32

# The low five bits of a record's kind say what it measures. Each odd metric is followed by that of its rate.
METRICS, FIRST_ANGLE, LAST_RATE = 32, 11, 16


@helper
def _place_of(pdu: Bytes, kind: int, most: int) -> int:
    """Among the first articulated records, the place of the one of this kind, plus one; or 0."""
    place = 0
    for part in range(wide(pdu[dis.PARTS_AT])):
        at = dis.STATE_BYTES + dis.PART_BYTES * part
        if pdu[at] == dis.ARTICULATED and place < most:
            place += 1
            if get_u32(pdu, at + dis.PART_KIND_AT) == kind:
                return place
    return 0


@helper
def pair_rates(pdu: Bytes, rate_of: Row) -> bool:
    """For each articulated record, note the place of its rate, negated for an angle. Returns whether any has one."""
    place, has_rates = 0, False
    for part in range(wide(pdu[dis.PARTS_AT])):
        at = dis.STATE_BYTES + dis.PART_BYTES * part
        if pdu[at] != dis.ARTICULATED or place == len(rate_of):
            continue
        place, kind = place + 1, get_u32(pdu, at + dis.PART_KIND_AT)
        metric = kind % METRICS
        moved = _place_of(pdu, kind - 1, len(rate_of)) if metric % 2 == 0 and 0 < metric <= LAST_RATE else 0
        if moved:
            for each in range(0 if has_rates else len(rate_of)):
                rate_of[each] = 0
            rate_of[moved - 1], has_rates = -place if metric > FIRST_ANGLE else place, True
    return has_rates

"""Codes each Entity State of a run as the bytes in which it differs from that entity's last.

With thousands of entities, the last one has left zstd's window. So both ends keep it in a numbered slot, and stay in
step because the stream is reliable and ordered. The sender alone chooses slots: a bad choice costs bytes, and no more.
"""

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Bytes, Ints, as_array, wide
from gateway.base.kernel import helper, kernel
from gateway.base.varint import MalformedError
from gateway.replica.messages.runs import LARGEST_STATE_BYTES, MOST_IN_A_RUN, MOST_RUN_BYTES, is_one_state
from gateway.wire import dis
from gateway.wire.fields import copy, get_u16, get_u32, put_u16

SLOTS, SLOT_BYTES = 2**16, 256  # the rest of a longer PDU crosses whole
HEAD_BYTES = 3  # a slot, and a size
PROBES = 16  # slots that are tried for an entity, before it takes another's
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def _slot_for(keys: Ints, run: Bytes, at: int) -> int:
    key = 1 + (get_u16(run, at + dis.ID_AT) << 32 | get_u32(run, at + dis.ID_AT + 2))
    home = wide(np.uint64(key) * _GOLDEN >> np.uint64(48))
    slot = home
    for probe in range(PROBES):
        if keys[(home + probe) % SLOTS] == key or keys[(home + probe) % SLOTS] == 0:
            slot = (home + probe) % SLOTS
            break
    keys[slot] = key
    return slot


@kernel
def encode_run(keys: Ints, kept: Bytes, run: Bytes, out: Bytes) -> int:
    """Returns the size of the record."""
    at = filled = 0
    while at < len(run):
        slot, size = _slot_for(keys, run, at), get_u16(run, at + dis.LENGTH_AT)
        put_u16(out, filled, slot)
        out[filled + 2] = size // dis.PART_BYTES
        compared, base, masks_at = min(size, SLOT_BYTES), slot * SLOT_BYTES, filled + HEAD_BYTES
        filled = masks_at + compared // 8
        for word in range(compared // 8):
            mask = 0
            for bit in range(8):
                new = run[np.uint64(at + 8 * word + bit)]
                differs = wide(new != kept[np.uint64(base + 8 * word + bit)])
                out[np.uint64(filled)] = new  # overwritten unless it differs, which is quicker than a branch
                mask, filled = mask | differs << bit, filled + differs
            out[masks_at + word] = mask
        copy(kept, base, run, at, compared)
        copy(out, filled, run, at + compared, size - compared)
        at, filled = at + size, filled + size - compared
    return filled


@kernel
def decode_run(kept: Bytes, record: Bytes, run: Bytes, sizes: NDArray[np.int64]) -> int:
    """Returns the number of Entity States, or 0 if the record is malformed."""
    at = filled = count = 0
    while at < len(record):
        if at + HEAD_BYTES > len(record) or count == len(sizes):
            return 0
        base, size = get_u16(record, at) * SLOT_BYTES, wide(record[at + 2]) * dis.PART_BYTES
        compared, masks_at = min(size, SLOT_BYTES), at + HEAD_BYTES
        at = masks_at + compared // 8
        if at > len(record) or size > LARGEST_STATE_BYTES or filled + size > len(run):
            return 0
        for word in range(compared // 8):
            mask, place = wide(record[masks_at + word]), base + 8 * word
            while mask:
                if mask & 1:
                    if at == len(record):
                        return 0
                    kept[np.uint64(place)] = record[np.uint64(at)]
                    at += 1
                mask, place = mask >> 1, place + 1
        if at + size - compared > len(record):
            return 0
        copy(run, filled, kept, base, compared)
        copy(run, filled + compared, record, at, size - compared)
        if not is_one_state(run, filled, size):
            return 0
        sizes[count] = size
        at, filled, count = at + size - compared, filled + size, count + 1
    return count


class RunEncoder:
    def __init__(self) -> None:
        self._keys, self._kept = np.zeros(SLOTS, np.int64), np.zeros(SLOTS * SLOT_BYTES, np.uint8)
        self._record = np.zeros(2 * MOST_RUN_BYTES, np.uint8)

    def encode(self, run: bytes) -> bytes:
        return self._record[: encode_run(self._keys, self._kept, as_array(run), self._record)].tobytes()


class RunDecoder:
    def __init__(self) -> None:
        self._kept = np.zeros(SLOTS * SLOT_BYTES, np.uint8)
        self._run, self._sizes = np.zeros(MOST_RUN_BYTES, np.uint8), np.zeros(MOST_IN_A_RUN, np.int64)

    def decode(self, record: bytes) -> tuple[bytes, tuple[int, ...]]:
        """The Entity States, and the size of each."""
        sizes = self._sizes[: decode_run(self._kept, as_array(record), self._run, self._sizes)].tolist()
        if not sizes:
            raise MalformedError("a run is not of whole Entity States")
        return self._run[: sum(sizes)].tobytes(), tuple(sizes)

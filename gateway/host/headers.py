"""The C structures of `recvmmsg` and `sendmmsg`, and the kernels that read and fill them.

The same work in numpy cost 100 us a batch, which was as much as the system calls.
"""

from typing import Annotated

import numpy as np

from gateway.base.arrays import Bytes, Ints, Row, Table, layout
from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN
from gateway.base.clock import SECOND
from gateway.base.kernel import helper, kernel

SLOT_BYTES = 65_536 + 320  # not a power of two, or every datagram would fall in the same cache set
MAX_SEGMENTS = 64

# "L" is C's unsigned long, which on Linux is the size of a pointer and of size_t.
VECTOR = layout(("base", "L"), ("size", "L"))
MESSAGE = layout(
    ("name", "L"), ("name_size", "u4"), ("vectors", "L"), ("vector_count", "L"),
    ("control", "L"), ("control_size", "L"), ("flags_and_padding", "L"), ("size", "u4"),
)  # fmt: skip
_CONTROL = ("size", "L"), ("level", "i4"), ("type", "i4")
# A timestamp, and after it any IP_PKTINFO.
STAMP = layout(
    *_CONTROL, ("seconds", "l"), ("nanoseconds", "l"), ("next", "L", 2), ("interface", "i4"), ("hosts", "u4", 3)
)
SEGMENTING = layout(*_CONTROL, ("segment_bytes", "u2"))
NAME = layout(("family", "u2"), ("port", "u1", 2), ("host", "u1", 4), ("padding", "u1", 8))


@helper
def _source(name: Row) -> int:
    host = 0
    for place in range(4):
        host = host * 256 + int(name["host"][place])
    return host * 65_536 + int(name["port"][0]) * 256 + int(name["port"][1])


@helper
def _is_among(source: int, sources: Ints) -> bool:
    for each in sources:  # noqa: SIM110 (kernels have no generators)
        if each == source:
            return True
    return False


@kernel
def list_arrivals(
    messages: Annotated[Table, MESSAGE],
    names: Annotated[Table, NAME],
    stamps: Annotated[Table, STAMP],
    count: int,
    ignored: Ints,
    lead_ns: int,
    now_ns: int,
    spans: Annotated[Table, SPAN],
) -> int:
    """Make a span of each datagram whose source is not ignored, and say how many. No time is later than `now_ns`."""
    kept = 0
    for slot in range(count):
        source = _source(names[slot])
        if not _is_among(source, ignored):
            span, stamp = spans[kept], stamps[slot]
            span["start"], span["size"], span["source"] = slot * SLOT_BYTES, messages[slot]["size"], source
            span["time_ns"] = min(int(stamp["seconds"]) * SECOND + int(stamp["nanoseconds"]) - lead_ns, now_ns)
            kept += 1
    return kept


@helper
def _run_length(spans: Table, first: int, end: int, segment_bytes: int) -> int:
    """How many datagrams can share a message: some of one size, and then perhaps a shorter one."""
    size, length = spans[first]["size"], 1
    if 0 < size <= segment_bytes:
        most = min(end - first, MAX_SEGMENTS, MAX_DATAGRAM_BYTES // size)
        while length < most and spans[first + length - 1]["size"] == size and 0 < spans[first + length]["size"] <= size:
            length += 1
    return length


@kernel
def list_departures(
    data: Bytes,
    spans: Annotated[Table, SPAN],
    first: int,
    segment_bytes: int,
    messages: Annotated[Table, MESSAGE],
    vectors: Annotated[Table, VECTOR],
    controls: Annotated[Table, SEGMENTING],
    firsts: Ints,
) -> int:
    """Lay out messages for the spans from `first` on, and say how many. Those of up to `segment_bytes` are grouped.

    `firsts` gets the number of datagrams before each message, and before the end.
    """
    end = min(len(spans), first + len(vectors))
    for place in range(first, end):
        vector = vectors[place - first]
        vector["base"], vector["size"] = np.int64(data.ctypes.data) + spans[place]["start"], spans[place]["size"]
    count = done = 0
    while first + done < end:
        message, length = messages[count], _run_length(spans, first + done, end, segment_bytes)
        message["vectors"], message["vector_count"] = np.int64(vectors.ctypes.data) + done * vectors.itemsize, length
        message["control_size"] = controls.itemsize if length > 1 else 0
        controls[count]["segment_bytes"] = spans[first + done]["size"]
        count, done = count + 1, done + length
        firsts[count] = done
    return count

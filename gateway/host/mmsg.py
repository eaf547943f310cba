"""`recvmmsg` and `sendmmsg`, which Python lacks, over arrays so that no object is made for a datagram."""

import ctypes
import errno
import mmap
import os
import socket
import time
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Bytes, Ints, Row, Table, layout
from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN, Batch
from gateway.base.clock import SECOND
from gateway.base.kernel import compile_now, helper, kernel
from gateway.host.socket_stats import ArrivalClock
from gateway.wire.fields import copy

# The same work in numpy cost 100 us a batch, which was as much as the system calls. So kernels read and fill the C
# structures of the two calls.

SLOTS = 1024  # the most that either call takes
# A datagram's first bytes land in a small head, so that a batch of ordinary PDUs lies on few pages. The rest of a long
# one lands in a slot that fits any, and its head is then copied there too.
HEAD_BYTES, SLOT_BYTES = 320, 65_536
READER_BYTES = SLOTS * (HEAD_BYTES + SLOT_BYTES)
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
    data: Bytes,
    offset: int,
    spans: Annotated[Table, SPAN],
) -> int:
    """Make a span of each datagram whose source is not ignored, and say how many. No time is later than `now_ns`."""
    kept = 0
    for slot in range(count):
        source = _source(names[slot])
        if not _is_among(source, ignored):
            span, stamp = spans[kept], stamps[slot]
            span["start"], span["size"], span["source"] = offset + slot * HEAD_BYTES, messages[slot]["size"], source
            if span["size"] > HEAD_BYTES:
                start = offset + SLOTS * HEAD_BYTES + slot * SLOT_BYTES
                copy(data, start, data, span["start"], HEAD_BYTES)
                span["start"] = start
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


UDP_SEGMENT = 103
_DONT_WAIT = int(socket.MSG_DONTWAIT)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.recvmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int, ctypes.c_void_p]
_libc.sendmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int]


def source_number(host: str, port: int) -> int:
    """An address as a span's `source` holds it."""
    return int.from_bytes(socket.inet_aton(host)) << 16 | port


def _addresses(table: NDArray[Any]) -> NDArray[np.int64]:
    return table.ctypes.data + table.strides[0] * np.arange(len(table), dtype=np.int64)


def _last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def new_slots(readers: int) -> NDArray[np.uint8]:
    """Each slot fits the largest datagram, but only the pages that are used exist."""
    return np.frombuffer(mmap.mmap(-1, readers * READER_BYTES), np.uint8)


class BatchReader:
    """Reads an IPv4 socket that has SO_TIMESTAMPNS. Readers that share `data` each have a `place` in it."""

    def __init__(self, data: NDArray[np.uint8] | None = None, place: int = 0) -> None:
        self.until_ns = 0  # all that had arrived by then has been read
        self.more = False  # whether the last read may have left some behind
        self.ignored = 0  # how many the last read left out
        self._data, self._offset = new_slots(1) if data is None else data, place * READER_BYTES
        self._spans, self._vectors = np.zeros(SLOTS, SPAN), np.zeros((SLOTS, 2), VECTOR)
        base, slots = self._data.ctypes.data + self._offset, np.arange(SLOTS, dtype=np.int64)
        self._vectors["base"][:, 0] = base + HEAD_BYTES * slots
        self._vectors["base"][:, 1] = base + HEAD_BYTES * SLOTS + SLOT_BYTES * slots + HEAD_BYTES
        self._vectors["size"] = HEAD_BYTES, MAX_DATAGRAM_BYTES - HEAD_BYTES
        messages, names, stamps = self._tables = np.zeros(SLOTS, MESSAGE), np.zeros(SLOTS, NAME), np.zeros(SLOTS, STAMP)
        # Linux writes back both sizes, but for one socket always with the same values.
        messages["name"], messages["name_size"] = _addresses(names), NAME.itemsize
        messages["control"], messages["control_size"] = _addresses(stamps), STAMP.itemsize
        messages["vectors"], messages["vector_count"] = _addresses(self._vectors), 2
        self._messages_at = messages.ctypes.data
        self._nothing = Batch(self._data, self._spans[:0])
        self._clock = ArrivalClock()
        compile_now(list_arrivals)  # and not in mid-stream

    def read(self, descriptor: int, ignored_sources: NDArray[np.int64]) -> Batch:
        self.until_ns = time.monotonic_ns()
        count = _libc.recvmmsg(descriptor, self._messages_at, SLOTS, _DONT_WAIT, None)
        self.more, self.ignored = count == SLOTS, 0
        if count < 0 and ctypes.get_errno() not in (errno.EAGAIN, errno.EINTR):
            raise _last_error()
        if count <= 0:
            return self._nothing
        lead_ns, now_ns = self._clock.lead_ns(emptied=not self.more), time.monotonic_ns()
        # Without a lead every stamp is far in the future, and so becomes the present.
        kept = list_arrivals(
            *self._tables, count, ignored_sources, lead_ns or -now_ns, now_ns, self._data, self._offset, self._spans
        )
        self.ignored = count - kept
        if self.more:
            last = self._tables[2][-1]
            self.until_ns = min(int(last["seconds"]) * SECOND + int(last["nanoseconds"]) - (lead_ns or -now_ns), now_ns)
        return Batch(self._data, self._spans[:kept])

    def interfaces_of(self, spans: NDArray[np.void]) -> NDArray[np.int32]:
        """Where each datagram of the last read came in, if the socket has IP_PKTINFO."""
        starts, heads_bytes = spans["start"] - self._offset, SLOTS * HEAD_BYTES
        slots = np.where(starts < heads_bytes, starts // HEAD_BYTES, (starts - heads_bytes) // SLOT_BYTES)
        indexes: NDArray[np.int32] = self._tables[2]["interface"][slots]
        return indexes


class BatchWriter:
    """Sends to one IPv4 address. Neighbours of one size can go as a single message, which Linux cuts apart (GSO)."""

    def __init__(self, host: str, port: int) -> None:
        self._name = np.zeros(1, NAME)
        self._name[0] = socket.AF_INET, list(port.to_bytes(2)), list(socket.inet_aton(host)), 0
        messages, controls = np.zeros(SLOTS, MESSAGE), np.zeros(SLOTS, SEGMENTING)
        controls["size"], controls["level"], controls["type"] = socket.CMSG_LEN(2), socket.IPPROTO_UDP, UDP_SEGMENT
        messages["name"], messages["name_size"] = self._name.ctypes.data, NAME.itemsize
        messages["control"] = _addresses(controls)
        self._messages_at, self._firsts = messages.ctypes.data, np.zeros(SLOTS + 1, np.int64)
        self._tables = messages, np.zeros(SLOTS, VECTOR), controls, self._firsts
        compile_now(list_departures)

    def write(self, descriptor: int, batch: Batch, first: int, segment_bytes: int) -> int:
        """Send datagrams from `first` on, and say how many went. An OSError is about the very first.

        Those of up to `segment_bytes` are grouped.
        """
        count = list_departures(batch.data, batch.spans, first, segment_bytes, *self._tables)
        sent = _libc.sendmmsg(descriptor, self._messages_at, count, _DONT_WAIT)
        if sent < 0:
            raise _last_error()
        return int(self._firsts[sent])

"""`recvmmsg` and `sendmmsg`, which Python lacks, over arrays so that no object is made for a datagram."""

import ctypes
import errno
import mmap
import os
import socket
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN, Batch
from gateway.base.clock import SECOND
from gateway.base.kernel import compile_now
from gateway.host.headers import MESSAGE, NAME, SEGMENTING, SLOT_BYTES, STAMP, VECTOR, list_arrivals, list_departures
from gateway.host.stamps import ArrivalClock

SLOTS = 1024  # the most that either call takes
UDP_SEGMENT = 103
_DONT_WAIT = int(socket.MSG_DONTWAIT)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.recvmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int, ctypes.c_void_p]
_libc.sendmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int]


def source_number(host: str, port: int) -> int:
    """An address as a span's `source` holds it."""
    return int.from_bytes(socket.inet_aton(host)) << 16 | port


def _addresses(table: NDArray[Any]) -> NDArray[np.int64]:
    return table.ctypes.data + table.itemsize * np.arange(len(table), dtype=np.int64)


def _last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def new_slots(readers: int) -> NDArray[np.uint8]:
    """Each slot fits the largest datagram, but only the pages that are used exist."""
    return np.frombuffer(mmap.mmap(-1, readers * SLOTS * SLOT_BYTES), np.uint8)


class Reader:
    """Reads an IPv4 socket that has SO_TIMESTAMPNS. Readers that share `data` each have a `place` in it."""

    def __init__(self, data: NDArray[np.uint8] | None = None, place: int = 0) -> None:
        self.until_ns = 0  # all that had arrived by then has been read
        self.more = False  # whether the last read may have left some behind
        self.ignored = 0  # how many the last read left out
        self._data, self._offset = new_slots(1) if data is None else data, place * SLOTS * SLOT_BYTES
        self._spans, self._vectors = np.zeros(SLOTS, SPAN), np.zeros(SLOTS, VECTOR)
        self._vectors["base"] = self._data.ctypes.data + self._offset + SLOT_BYTES * np.arange(SLOTS, dtype=np.int64)
        self._vectors["size"] = MAX_DATAGRAM_BYTES
        messages, names, stamps = self._tables = np.zeros(SLOTS, MESSAGE), np.zeros(SLOTS, NAME), np.zeros(SLOTS, STAMP)
        # Linux writes back both sizes, but for one socket always with the same values.
        messages["name"], messages["name_size"] = _addresses(names), NAME.itemsize
        messages["control"], messages["control_size"] = _addresses(stamps), STAMP.itemsize
        messages["vectors"], messages["vector_count"] = _addresses(self._vectors), 1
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
        kept = list_arrivals(*self._tables, count, ignored_sources, lead_ns or -now_ns, now_ns, self._spans)
        self.ignored = count - kept
        if self.more:
            last = self._tables[2][-1]
            self.until_ns = min(int(last["seconds"]) * SECOND + int(last["nanoseconds"]) - (lead_ns or -now_ns), now_ns)
        if self._offset:
            self._spans["start"][:kept] += self._offset
        return Batch(self._data, self._spans[:kept])

    def interfaces_of(self, spans: NDArray[np.void]) -> NDArray[np.int32]:
        """Where each datagram of the last read came in, if the socket has IP_PKTINFO."""
        indexes: NDArray[np.int32] = self._tables[2]["interface"][(spans["start"] - self._offset) // SLOT_BYTES]
        return indexes


class Writer:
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

"""`recvmmsg` and `sendmmsg`, which Python lacks, over numpy arrays so that no object is made for a datagram."""

import ctypes
import errno
import mmap
import os
import socket
import time
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN, Batch
from gateway.base.clock import SECOND
from gateway.host.stamps import ArrivalClock

SLOTS = 1024  # the most that either call takes
UDP_SEGMENT = 103
_MAX_SEGMENTS = 64
_SLOT_BYTES = 65_536 + 320  # not a power of two, or every datagram would fall in the same cache set

Ints: TypeAlias = NDArray[np.int64]
Table: TypeAlias = NDArray[Any]


def _struct(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


# "L" is C's unsigned long, which on Linux is the size of a pointer and of size_t.
_VECTOR = _struct(base="L", size="L")
_HEADER = _struct(name="L", name_size="u4", vectors="L", vector_count="L", control="L", control_size="L", flags="i4")
_MESSAGE = _struct(header=_HEADER, size="u4")
_STAMP = _struct(size="L", level="i4", type="i4", seconds="l", nanoseconds="l")
_SEGMENTING = _struct(size="L", level="i4", type="i4", segment_bytes="u2")
_NAME = _struct(family="u2", port=">u2", host=">u4", padding="V8")

_libc = ctypes.CDLL(None, use_errno=True)
_libc.recvmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int, ctypes.c_void_p]
_libc.sendmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int]


def source_number(host: str, port: int) -> int:
    """An address as a span's `source` holds it."""
    return int.from_bytes(socket.inet_aton(host)) << 16 | port


def _addresses(table: Table) -> Ints:
    return table.ctypes.data + table.itemsize * np.arange(len(table), dtype=np.int64)


def _last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


class Reader:
    """Reads an IPv4 socket that has SO_TIMESTAMPNS. Each slot fits the largest datagram, but only used pages exist."""

    def __init__(self) -> None:
        self.more = False  # whether the last read may have left some behind
        self._data = np.frombuffer(mmap.mmap(-1, SLOTS * _SLOT_BYTES), np.uint8)
        self._spans, self._vectors = np.zeros(SLOTS, SPAN), np.zeros(SLOTS, _VECTOR)
        names, stamps, messages = np.zeros(SLOTS, _NAME), np.zeros(SLOTS, _STAMP), np.zeros(SLOTS, _MESSAGE)
        self._starts = np.arange(SLOTS, dtype=np.int64) * _SLOT_BYTES
        self._vectors["base"], self._vectors["size"] = self._data.ctypes.data + self._starts, MAX_DATAGRAM_BYTES
        # The kernel writes back both sizes, but always with these same values.
        headers = messages["header"]
        headers["name"], headers["name_size"] = _addresses(names), _NAME.itemsize
        headers["control"], headers["control_size"] = _addresses(stamps), _STAMP.itemsize
        headers["vectors"], headers["vector_count"] = _addresses(self._vectors), 1
        self._messages_at, self._sizes = messages.ctypes.data, messages["size"]
        self._hosts, self._ports = names["host"], names["port"]
        self._seconds, self._nanoseconds = stamps["seconds"], stamps["nanoseconds"]
        self._clock = ArrivalClock()

    def read(self, descriptor: int) -> Batch:
        count = _libc.recvmmsg(descriptor, self._messages_at, SLOTS, socket.MSG_DONTWAIT.value, None)
        self.more = count == SLOTS
        if count < 0 and ctypes.get_errno() not in (errno.EAGAIN, errno.EINTR):
            raise _last_error()
        spans = self._spans[: max(count, 0)]
        if count > 0:
            spans["start"], spans["size"] = self._starts[:count], self._sizes[:count]
            spans["source"] = self._hosts[:count].astype(np.int64) << 16 | self._ports[:count]
            spans["time_ns"] = self._arrivals_ns(count)
        return Batch(self._data, spans)

    def _arrivals_ns(self, count: int) -> Ints | int:
        lead_ns, now_ns = self._clock.lead_ns(emptied=not self.more), time.monotonic_ns()
        if lead_ns is None:
            return now_ns
        times_ns: Ints = self._seconds[:count].astype(np.int64) * SECOND
        times_ns += self._nanoseconds[:count]
        times_ns -= lead_ns
        np.minimum(times_ns, now_ns, out=times_ns)
        return times_ns


class Writer:
    """Sends to one IPv4 address. Neighbours of one size can go as a single message, which the kernel cuts (GSO)."""

    def __init__(self, host: str, port: int) -> None:
        self._name = np.zeros(1, _NAME)
        self._name["family"], self._name["port"] = socket.AF_INET, port
        self._name["host"] = source_number(host, 0) >> 16
        self._vectors, self._controls = np.zeros(SLOTS, _VECTOR), np.zeros(SLOTS, _SEGMENTING)
        self._controls["size"] = socket.CMSG_LEN(2)
        self._controls["level"], self._controls["type"] = socket.IPPROTO_UDP, UDP_SEGMENT
        self._vectors_at, self._numbers = _addresses(self._vectors), np.arange(SLOTS, dtype=np.int64)
        self._singles, self._groups = self._messages(), self._messages()
        self._groups["header"]["control"] = _addresses(self._controls)
        self._groups["header"]["control_size"] = _SEGMENTING.itemsize
        self._singles_at, self._groups_at = self._singles.ctypes.data, self._groups.ctypes.data

    def _messages(self) -> Table:
        messages = np.zeros(SLOTS, _MESSAGE)
        headers = messages["header"]
        headers["name"], headers["name_size"] = self._name.ctypes.data, _NAME.itemsize
        headers["vectors"], headers["vector_count"] = self._vectors_at, 1
        return messages

    def write(self, descriptor: int, batch: Batch, first: int, segment_bytes: int) -> int:
        """Send datagrams from `first` on, and say how many went. An OSError is about the very first.

        Those of up to `segment_bytes` are grouped.
        """
        spans = batch.spans[first : first + SLOTS]
        count, sizes = len(spans), spans["size"]
        self._vectors["base"][:count] = spans["start"] + batch.data.ctypes.data
        self._vectors["size"][:count] = sizes
        if not segment_bytes:
            return _send(descriptor, self._singles_at, count)
        bounds = self._group(sizes, segment_bytes)
        return int(bounds[_send(descriptor, self._groups_at, len(bounds) - 1)])

    def _group(self, sizes: Ints, segment_bytes: int) -> Ints:
        """Lay out one message for each run of a size. Returns where each begins, and where the last ends."""
        numbers = self._numbers[: len(sizes)]
        begins = np.ones(len(sizes) + 1, np.bool_)
        begins[1:-1] = sizes[1:] != sizes[:-1]
        begins[:-1] |= (sizes > segment_bytes) | (sizes == 0)
        place_in_run = numbers - np.maximum.accumulate(numbers * begins[:-1])
        longest_run = MAX_DATAGRAM_BYTES // np.maximum(sizes, MAX_DATAGRAM_BYTES // _MAX_SEGMENTS)
        begins[:-1] |= place_in_run % np.maximum(longest_run, 1) == 0
        bounds: Ints = begins.nonzero()[0]
        firsts = bounds[:-1]
        lengths, headers = bounds[1:] - firsts, self._groups["header"][: len(firsts)]
        headers["vectors"], headers["vector_count"] = self._vectors_at[firsts], lengths
        self._controls["segment_bytes"][: len(firsts)] = sizes[firsts] * (lengths > 1)
        return bounds


def _send(descriptor: int, messages_at: int, count: int) -> int:
    sent: int = _libc.sendmmsg(descriptor, messages_at, count, socket.MSG_DONTWAIT.value)
    if sent < 0:
        raise _last_error()
    return sent

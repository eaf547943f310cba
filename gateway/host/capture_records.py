"""Datagrams as the records of a classic pcap file, made by a kernel so that recording costs forwarding little."""

import struct

import numpy as np

from gateway.base.arrays import Bytes, Table, wide
from gateway.base.batch import IP_UDP_BYTES, SPAN
from gateway.base.clock import MICROSECOND, SECOND
from gateway.base.kernel import helper, kernel

# Big-endian, like the packets: microseconds, version 2.4, the longest frame, and Ethernet.
FILE_HEADER = struct.pack(">IHH8xII", 0xA1B2C3D4, 2, 4, 262_144, 1)
RECORD_BYTES, ETHERNET_BYTES, IP_BYTES = 16, 14, 20
WRAPPING_BYTES = RECORD_BYTES + ETHERNET_BYTES + IP_UDP_BYTES


@helper
def _put(out: Bytes, at: int, size: int, value: int) -> int:
    for place in range(size):
        out[at + place] = value >> 8 * (size - 1 - place) & 0xFF
    return at + size


@helper
def _mac(host: int) -> int:
    if host >> 28 == 0xE:
        return 0x01005E000000 | host & 0x7FFFFF
    return 0xFFFFFFFFFFFF if host & 0xFF == 0xFF else 0x020000000000 | host


@helper
def _put_headers(out: Bytes, at: int, size: int, source: int, destination: int) -> int:
    sender, receiver, length = source >> 16, destination >> 16, IP_UDP_BYTES + size
    at = _put(out, _put(out, at, 6, _mac(receiver)), 6, 0x020000000000 | sender)
    at = _put(out, at, 4, 0x08004500)  # IPv4, with no options
    at = _put(out, _put(out, at, 2, length), 6, 0x4011)  # whole, with a TTL of 64, and UDP
    # The ones' complement sum is a remainder.
    at = _put(out, at, 2, -(0x4500 + length + 0x4011 + sender + receiver) % 0xFFFF)
    at = _put(out, _put(out, at, 4, sender), 4, receiver)
    at = _put(out, _put(out, at, 2, source), 2, destination)
    return _put(out, at, 4, (length - IP_BYTES) << 16)


@kernel
def append_records(
    data: Bytes, spans: Table, first: int, epoch_ns: int, sent_ns: int, source: int, destination: int, out: Bytes
) -> tuple[int, int]:
    """Write from `first` on while `out` has room. Returns the next datagram, and the bytes written.

    Datagrams that we sent have a `sent_ns` and a `source`. For the others it is 0, and their spans say both.
    """
    at = 0
    for index in range(first, len(spans)):
        span = spans[index]
        start, size = wide(span["start"]), wide(span["size"])
        if at + WRAPPING_BYTES + size > len(out):
            return index, at
        time_ns, frame_bytes = epoch_ns + (sent_ns or wide(span["time_ns"])), WRAPPING_BYTES - RECORD_BYTES + size
        at = _put(out, _put(out, at, 4, time_ns // SECOND), 4, time_ns % SECOND // MICROSECOND)
        at = _put(out, _put(out, at, 4, frame_bytes), 4, frame_bytes)
        at = _put_headers(out, at, size, source if sent_ns else wide(span["source"]), destination)
        for place in range(size):
            out[at + place] = data[start + place]
        at += size
    return len(spans), at


def prepare() -> None:
    append_records(np.zeros(0, np.uint8), np.zeros(0, SPAN), 0, 0, 0, 0, 0, np.zeros(0, np.uint8))

"""The classic pcap that Longhaul writes: little-endian, in microseconds, of Ethernet, IPv4 and UDP.

A gateway's recorder makes whole batches of records with the kernel, so that recording costs forwarding little.
"""

import struct
from typing import Annotated

from gateway.base.arrays import Bytes, Table, wide
from gateway.base.batch import IP_UDP_BYTES, SPAN
from gateway.base.clock import MICROSECOND, SECOND
from gateway.base.kernel import helper, kernel

# Microseconds, version 2.4, the longest frame, and Ethernet.
FILE_HEADER = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 262_144, 1)
RECORD = struct.Struct("<IIII")  # seconds, microseconds, and the frame's size twice
RECORD_BYTES, ETHERNET_BYTES, IP_BYTES = RECORD.size, 14, 20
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
def put_headers(out: Bytes, at: int, size: int, source: int, destination: int) -> int:
    """Ethernet, IPv4 and UDP, for a payload of that size. An address is its host, and then 16 bits of port."""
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
    data: Bytes,
    spans: Annotated[Table, SPAN],
    first: int,
    epoch_ns: int,
    sent_ns: int,
    source: int,
    destination: int,
    out: Bytes,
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
        for field in (time_ns // SECOND, time_ns % SECOND // MICROSECOND, frame_bytes, frame_bytes):
            for place in range(4):
                out[at + place] = field >> 8 * place & 0xFF
            at += 4
        at = put_headers(out, at, size, source if sent_ns else wide(span["source"]), destination)
        for place in range(size):
            out[at + place] = data[start + place]
        at += size
    return len(spans), at

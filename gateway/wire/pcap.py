"""The classic pcap that Longhaul writes: little-endian, in microseconds, of Ethernet, IPv4 and UDP.

A gateway's recorder makes whole batches of records with the kernel, so that recording costs forwarding little.
"""

import struct
from typing import Annotated

from gateway.base.arrays import Bytes, Ints, Table, wide
from gateway.base.batch import IP_UDP_BYTES, SPAN
from gateway.base.clock import MICROSECOND, SECOND
from gateway.base.kernel import helper, kernel
from gateway.wire.fields import get_u16, get_u32
from gateway.wire.recording import GATEWAY_MAC
from gateway.wire.simnet.ethernet import ETHERTYPE

# Microseconds, version 2.4, the longest frame, and Ethernet.
FILE_HEADER = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 262_144, 1)
RECORD = struct.Struct("<IIII")  # seconds, microseconds, and the frame's size twice
RECORD_BYTES, ETHERNET_BYTES, IP_BYTES = RECORD.size, 14, 20
WRAPPING_BYTES = RECORD_BYTES + ETHERNET_BYTES + IP_UDP_BYTES
RAW = -1  # in place of a destination, for SIMNET in raw frames
_GATEWAY_MAC = int.from_bytes(GATEWAY_MAC)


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


@helper
def _put_simnet_header(out: Bytes, at: int, data: Bytes, start: int, size: int) -> int:
    """As `ethernet.wrap` addresses a frame, from the locally administered address of its first originator."""
    group_and_protocol, originator = (get_u16(data, start + 2), get_u32(data, start + 4)) if size >= 8 else (0, 0)
    at = _put(out, _put(out, at, 6, 0x030000000000 | group_and_protocol), 6, 0x020000000000 | originator)
    return _put(out, at, 2, ETHERTYPE)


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
        time_ns, frame_bytes = epoch_ns + (sent_ns or wide(span["time_ns"])), size + ETHERNET_BYTES
        frame_bytes += 0 if destination == RAW else IP_UDP_BYTES
        for field in (time_ns // SECOND, time_ns % SECOND // MICROSECOND, frame_bytes, frame_bytes):
            for place in range(4):
                out[at + place] = field >> 8 * place & 0xFF
            at += 4
        frame_at = at
        if destination == RAW:
            at = _put_simnet_header(out, at, data, start, size)
        else:
            at = put_headers(out, at, size, source if sent_ns else wide(span["source"]), destination)
        if sent_ns:
            _put(out, frame_at + 6, 6, _GATEWAY_MAC)
        for place in range(size):
            out[at + place] = data[start + place]
        at += size
    return len(spans), at


@kernel
def index_records(records: Bytes, starts: Ints, times_us: Ints) -> int:
    """Returns how many there are. `starts` gets one more, for the end of the last."""
    count = starts[0] = 0
    while starts[count] < len(records):
        at = starts[count]
        times_us[count] = _little(records, at) * 1_000_000 + _little(records, at + 4)
        starts[count + 1] = at + RECORD_BYTES + _little(records, at + 8)
        count += 1
    return count


@helper
def _little(data: Bytes, at: int) -> int:
    return wide(data[at]) | wide(data[at + 1]) << 8 | wide(data[at + 2]) << 16 | wide(data[at + 3]) << 24


@kernel
def gather_records(records: Bytes, starts: Ints, order: Ints, times_us: Ints, out: Bytes) -> int:
    """Copy the records in that order, with those times. Returns the bytes written."""
    at = 0
    for turn in range(len(order)):
        start, size = starts[order[turn]], starts[order[turn] + 1] - starts[order[turn]]
        for place in range(size):
            out[at + place] = records[start + place]
        for place in range(4):
            out[at + place] = times_us[turn] // 1_000_000 >> 8 * place & 0xFF
            out[at + 4 + place] = times_us[turn] % 1_000_000 >> 8 * place & 0xFF
        at += size
    return at

"""The bytes of the link's packets, as docs/link-protocol.md states them.

A data packet is a header, perhaps an acknowledgement, and items. Of the control packets, a hello opens every
session, a goodbye ends the link, and a notice answers an unwelcome hello.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

from gateway.base import varint

MAX_PLAINTEXT_BYTES = 8192
REORDER_PACKETS = 64  # a packet that this many have overtaken is dropped, as DTLS would drop it

# The first byte of a packet.
GENERATION_MASK = 0x07
WIDE = 0x08  # the number and the tick are in full
HAS_ACK = 0x10
REFUSING = 0x20  # a gap in the acknowledgement may be a packet that arrived and was refused
WANTS_ACK = 0x40
CONTROL = 0x80  # a hello, a goodbye or a notice, and not a data packet

SHORT_HEADER = struct.Struct(">BHBH")  # flags, the number's low 16 bits, the tick's low 24
WIDE_HEADER = struct.Struct(">BQQ")
NUMBER_SPAN, TICK_SPAN = 1 << 16, 1 << 24
MAX_VARINT_BYTES = 8
MAX_COUNT = 1 << 45  # of packets or ticks: no real one comes near, and nanoseconds would overflow far beyond it

# The first byte of an item.
HAS_LENGTH = 0x80  # only the last item goes without
NEAR_CHUNK = 0x40  # plus the stream times 16, plus the top four of the offset's 20 bits
FRAME, FAR_CHUNK, PADDING = 0x00, 0x08, 0x0C  # plus the kind; plus the stream; alone
LINK_NUMBER = 0x0D  # only as the first: a varint, by which the link's number for the packet exceeds its path's
NEAR_SPAN, NEAR_AHEAD = 1 << 20, 1 << 18
FAR_SPAN, FAR_AHEAD = 1 << 32, 1 << 31
FAR_CHUNK_BYTES, FRAME_BYTES = 5, 1

# A frame's kind or a chunk's stream; the span of a chunk's offset, or 0 for a frame; that offset; the payload.
Item = tuple[int, int, int, bytes]

VERSION = 2  # a release speaks only one
MAX_GREETING_BYTES = 200
# Eight years of resets. Each end takes on the higher generation, so one near the wrap would outlast a faulty process.
_LAST_GENERATION = 10**9

HELLO, GOODBYE, NOTICE = CONTROL, CONTROL + 1, CONTROL + 2
WANTS_REPLY, FIRST_PATH, PROMOTED = 0x01, 0x02, 0x04
_U32 = 0xFFFFFFFF
_PREFIX = struct.Struct(">BBB")  # HELLO and the version, twice: the same in every version, for ever
_FIELDS = struct.Struct(">BQQIQIH")  # flags, link id, echo, generation, tick, rate, greeting's length


class MalformedPacket(Exception):
    """An authentic packet that breaks the protocol."""


class Ack(NamedTuple):
    newest: int  # the highest number that arrived, accepted or not
    delay_ticks: int  # from its arrival to this packet's tick
    edges: list[int]  # the accepted runs, as in `RangeSet`. It says nothing of what lies below the first


def unwrap(low_bits: int, span: int, highest: int) -> int:
    """The largest number, up to `highest`, that ends in those bits."""
    return highest - (highest - low_bits) % span


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """A value, and where it ends."""
    try:
        return varint.unpack(data[: at + MAX_VARINT_BYTES], at)
    except varint.MalformedError:
        raise MalformedPacket("a number is cut short or too long") from None


def header(flags: int, number: int, tick: int) -> bytes:
    if flags & WIDE:
        return WIDE_HEADER.pack(flags, number, tick)
    return SHORT_HEADER.pack(flags, number & 0xFFFF, tick >> 16 & 0xFF, tick & 0xFFFF)


def read_header(data: bytes, newest_number: int, newest_tick: int) -> tuple[int, int, int]:
    """A packet's number and tick, given those of the newest so far, and where the header ends."""
    layout = WIDE_HEADER if data[0] & WIDE else SHORT_HEADER
    if len(data) < layout.size:
        raise MalformedPacket("the header is cut short")
    if layout is WIDE_HEADER:
        _, number, tick = layout.unpack_from(data)
    else:
        _, number, tick_top, tick = layout.unpack_from(data)
        number = unwrap(number, NUMBER_SPAN, newest_number + NUMBER_SPAN // 2)
        tick = unwrap(tick_top << 16 | tick, TICK_SPAN, newest_tick + TICK_SPAN // 2)
    if not (0 < number < MAX_COUNT and 0 <= tick < MAX_COUNT):
        raise MalformedPacket("the number or the tick is out of range")
    return number, tick, layout.size


def ack_bytes(newest: int, delay_ticks: int, edges: list[int]) -> bytes:
    """Lengths run downwards from the newest: accepted, missing, accepted. Only the first may be zero."""
    if not edges or edges[-1] <= newest:
        edges = [*edges, newest + 1, newest + 1]
    encoded = (newest & 0xFFFF).to_bytes(2, "big") + varint.pack(delay_ticks)
    for end in range(len(edges) - 1, 1, -2):
        encoded += varint.pack((edges[end] - edges[end - 1]) << 1 | 1) + varint.pack(edges[end - 1] - edges[end - 2])
    return encoded + varint.pack((edges[1] - edges[0]) << 1)


def read_ack(data: bytes, at: int, last_sent: int) -> tuple[Ack, int]:
    newest = unwrap(int.from_bytes(data[at : at + 2], "big"), NUMBER_SPAN, last_sent)
    delay_ticks, at = read_varint(data, at + 2)
    edges = [newest + 1]
    while True:
        run, at = read_varint(data, at)
        edges.append(edges[-1] - (run >> 1))
        if not run & 1:
            break
        gap, at = read_varint(data, at)
        edges.append(edges[-1] - gap)
    if newest < 1 or edges[-1] < 1:
        raise MalformedPacket("it acknowledges a packet that was never sent")
    edges.reverse()
    return Ack(newest, delay_ticks, edges), at


def chunk_head(stream: int, offset: int, near: bool) -> tuple[int, bytes]:
    """The first byte of a chunk, and the rest of its offset."""
    if near:
        return NEAR_CHUNK | stream << 4 | offset >> 16 & 0x0F, (offset & 0xFFFF).to_bytes(2, "big")
    return FAR_CHUNK | stream, (offset % FAR_SPAN).to_bytes(4, "big")


def read_items(data: bytes, at: int) -> list[Item]:
    items: list[Item] = []
    size = len(data)
    while at < size:
        first = data[at]
        code = first & ~HAS_LENGTH
        at += 1
        end = size
        if first & HAS_LENGTH:
            length, at = read_varint(data, at)
            end = at + length
        if code < FAR_CHUNK:
            items.append((code, 0, 0, data[at:end]))
        elif code & NEAR_CHUNK and at + 2 < end <= size:
            low_bits = (code & 0x0F) << 16 | data[at] << 8 | data[at + 1]
            items.append((code >> 4 & 3, NEAR_SPAN, low_bits, data[at + 2 : end]))
        elif code < PADDING and at + 4 < end:
            items.append((code & 3, FAR_SPAN, int.from_bytes(data[at : at + 4], "big"), data[at + 4 : end]))
        elif code != PADDING:
            raise MalformedPacket("an item is empty or of an unknown kind")
        at = end
    if at > size:
        raise MalformedPacket("an item is longer than its packet")
    return items


class Notice(IntEnum):
    RIVAL_REFUSED = 0  # to the host that serves: a second one calls with its key
    PASSED_OVER = 1  # to that second host
    NO_SUCH_PATH = 2


class NoCommonVersion(Exception):
    def __init__(self, version: int) -> None:
        older = "the peer" if version < VERSION else "this site"
        super().__init__(
            f"it speaks link protocol version {version}, and this site speaks version {VERSION}. "
            f"Upgrade Longhaul at {older}"
        )


class Hello(NamedTuple):
    link_id: int
    generation: int  # how many times the two processes have started their streams afresh
    echo: int  # the link id in the last hello that came on this session, or 0
    wants_reply: bool
    tick: int
    rate_bps: int  # the sender's ceiling
    greeting: bytes
    active_tick: int = 0  # since when its host has been active
    is_promoted: bool = False  # rather than started so
    path: str = ""
    is_first_path: bool = True

    def encode(self) -> bytes:
        if len(self.greeting) > MAX_GREETING_BYTES:
            raise ValueError(f"a greeting of {len(self.greeting)} bytes is over the limit of {MAX_GREETING_BYTES}")
        flags = WANTS_REPLY * self.wants_reply | FIRST_PATH * self.is_first_path | PROMOTED * self.is_promoted
        generation, rate_bps = self.generation & _U32, min(self.rate_bps, _U32)
        fields = _FIELDS.pack(flags, self.link_id, self.echo, generation, self.tick, rate_bps, len(self.greeting))
        return (
            _PREFIX.pack(HELLO, VERSION, VERSION)
            + fields
            + self.greeting
            + self.active_tick.to_bytes(6)
            + self.path.encode()
        )


def read_hello(data: bytes) -> Hello:
    if len(data) >= _PREFIX.size and (version := _PREFIX.unpack_from(data)[2]) != VERSION:
        raise NoCommonVersion(version)
    start = _PREFIX.size + _FIELDS.size
    if len(data) < start:
        raise MalformedPacket("a hello is cut short")
    flags, link_id, echo, generation, tick, rate_bps, length = _FIELDS.unpack_from(data, _PREFIX.size)
    if length > min(MAX_GREETING_BYTES, len(data) - start) or not link_id or tick >= MAX_COUNT:
        raise MalformedPacket("a hello has a field out of range")
    if generation > _LAST_GENERATION:
        raise MalformedPacket("a hello's generation is out of range")
    greeting, rest = data[start : start + length], data[start + length :]
    active_tick, path = min(tick, int.from_bytes(rest[:6])), rest[6:70].decode(errors="replace")
    wants_reply, is_first = bool(flags & WANTS_REPLY), bool(flags & FIRST_PATH)
    return Hello(
        link_id,
        generation,
        echo,
        wants_reply,
        tick,
        rate_bps,
        greeting,
        active_tick,
        bool(flags & PROMOTED),
        path,
        is_first,
    )

"""The layout of voice frames. A transmission's Signal header crosses once, in a TALK record, and not in each frame."""

import struct

from gateway.wire import dis
from gateway.wire.status import SIGNAL_HEADER_BYTES

TALK_IDS = 2**13
SEQUENCES = 256
WHOLE, CONTINUES, CONTINUED = 1 << 15, 1 << 14, 1 << 13  # has its own header; more pieces follow; is not the first
FRAME_HEADER = struct.Struct(">HB")  # flags and talk id, sequence number
_STAMP = slice(dis.STAMP_AT, dis.STAMP_AT + 4)
SAVED_BYTES = SIGNAL_HEADER_BYTES - 4 - FRAME_HEADER.size


def template_of(signal: bytes) -> bytes:
    return signal[: _STAMP.start] + bytes(4) + signal[_STAMP.stop : SIGNAL_HEADER_BYTES]


def shorten(signal: bytes, template: bytes) -> tuple[int, bytes]:
    """The flag and the bytes that stand for a Signal."""
    if template_of(signal) != template:
        return WHOLE, signal
    return 0, signal[_STAMP] + signal[SIGNAL_HEADER_BYTES:]


def restore(flags: int, short: bytes, template: bytes) -> bytes:
    if flags & WHOLE:
        return short
    return template[: _STAMP.start] + short[:4] + template[_STAMP.stop :] + short[4:]

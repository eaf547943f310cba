"""The layout of voice frames. A transmission's Signal header crosses once, in a TALK record, and not in each frame."""

import struct

from gateway.base import varint
from gateway.base.clock import MILLISECOND
from gateway.base.outcomes import Quality
from gateway.base.varint import MalformedError
from gateway.speech.audio import AudioFormat
from gateway.wire import dis, stamps
from gateway.wire.status import SIGNAL_HEADER_BYTES, unstamped_header

TALK_IDS = 2**13
SEQUENCES = 2**16
MAX_PIECES = LAST_PIECE = 128
REPEATED = 1 << 13  # the frame is sent more than once
WHOLE, PIECE = 1 << 15, 1 << 14  # of an exact frame: it has its own header; it is one of several for its Signal
HAS_STAMP, HAS_SIZE = 1 << 15, 1 << 14  # of a recoded frame
REPEAT_AFTER_NS = 20 * MILLISECOND
FRAME_HEADER = struct.Struct(">HH")  # flags and talk id; the Signal's number within its transmission
TALK_HEADER = struct.Struct(">HBH")  # talk id, how many ms its frames may wait for a packet, its first Signal's size
FRAME_KINDS = {Quality.EXACT: 1} | {
    quality: 1 + quality for quality in Quality if Quality.REFUSED < quality < Quality.EXACT
}
QUALITIES = {kind: quality for quality, kind in FRAME_KINDS.items()}
EXACT_HEADER_BYTES = FRAME_HEADER.size + 4 + 3  # with its stamp, and the link's own header for a frame
RECODED_HEADER_BYTES = FRAME_HEADER.size + 2
STAMP_STEP_NS = 4 * MILLISECOND
_STAMP = slice(dis.STAMP_AT, dis.STAMP_AT + 4)
_STEP_TICKS = stamps.to_ticks(STAMP_STEP_NS)


def shorten(signal: bytes, template: bytes) -> tuple[int, bytes]:
    """The flag and the bytes that stand for an exact Signal."""
    if unstamped_header(signal) != unstamped_header(template):
        return WHOLE, signal
    return 0, signal[_STAMP] + signal[SIGNAL_HEADER_BYTES:]


def restore(flags: int, short: bytes, template: bytes) -> bytes:
    if flags & WHOLE:
        return short
    return template[: _STAMP.start] + short[:4] + template[_STAMP.stop :] + short[4:]


def expected_stamp(audio: AudioFormat, count: int) -> int:
    """Of the Signal that comes so many after the template, from a radio that keeps perfect time."""
    return int(stamps.stamp_after(dis.stamp_of(audio.header), audio.duration_ns(count * audio.samples)))


def describe(audio: AudioFormat, count: int, stamp: int, samples: int) -> tuple[int, bytes]:
    """The flags and the bytes by which a recoded Signal differs from what is expected of it. Most need none."""
    flags, extra = 0, b""
    off_ticks = int(stamps.ticks_apart(stamp >> 1, expected_stamp(audio, count) >> 1))
    if count and stamp == dis.stamp_of(audio.header):  # a radio that never sets its stamp
        flags, extra = HAS_STAMP, varint.pack_signed(0)
    elif abs(off_ticks) >= _STEP_TICKS:
        flags, extra = HAS_STAMP, varint.pack_signed(round(off_ticks / _STEP_TICKS))
    return (flags, extra) if samples == audio.samples else (flags | HAS_SIZE, extra + varint.pack(samples))


def read_description(audio: AudioFormat, count: int, flags: int, body: bytes) -> tuple[int, int, bytes]:
    """The stamp, the number of samples, and the codec's bytes. Raises MalformedError."""
    stamp, samples, at = expected_stamp(audio, count), audio.samples, 0
    if flags & HAS_STAMP:
        steps, at = varint.unpack_signed(body, at)
        stamp = (stamp + 2 * steps * _STEP_TICKS) % 2**32 if steps else dis.stamp_of(audio.header)
    if flags & HAS_SIZE:
        samples, at = varint.unpack(body, at)
    if not audio.can_hold(samples):
        raise MalformedError("a recoded Signal has an impossible size")
    return stamp, samples, body[at:]

"""A peer's voice frames and talk records, straight into the playout and the four codecs.

With no sites to start, this runs far more inputs than `link` does.
"""

from collections import Counter
from contextlib import suppress
from enum import IntEnum
from functools import cache

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.base.outcomes import Quality
from gateway.base.varint import MalformedError
from gateway.replica.messages import voice_frames as frames
from gateway.replica.messages.playout import Playout
from gateway.speech.audio import AudioFormat
from gateway.speech.codecs import SpeechEncoder
from gateway.wire import status
from gateway.world.messages import Message, MessageKind
from tests.fuzz.steps import pack, step
from tests.support import pdus, radios

SPARE_NS = 250 * MILLISECOND
JITTERS_MS = (0, 2, 30, 400)
FORMATS = (
    {},
    {"encoding": radios.PCM_16, "hz": 44_100, "blocks": (700, 441)},
    {"encoding": radios.PCM_8, "hz": 11_025, "blocks": (101,), "counted": False, "stamp_s": lambda time_s: 0},
    {"encoding": radios.PCM_16_LITTLE, "hz": 16_000, "blocks": (960,), "stamp_s": lambda time_s: 1.5 * time_s},
)


class Way(IntEnum):
    """One from 1 to 5 is a frame of that kind."""

    TALK = 0
    TALK_END = 6
    TRANSMITTER = 7


def _transmission(speaker, qualities, **keys):
    """Its Signals take their qualities in turn."""
    on, *signals, off = (pdu for _, pdu in radios.talk(speaker, 0.4, **keys))
    audio, signals = AudioFormat.of(signals[0]), signals[:10]
    encoder = SpeechEncoder(audio.sample_hz, audio.samples)
    yield step(on, Way.TRANSMITTER, 0)
    yield step(frames.TALK_HEADER.pack(speaker, 40, len(signals[0])) + audio.header, Way.TALK, 0)
    for number, signal in enumerate(signals):
        quality, samples = qualities[number % len(qualities)], audio.samples_in(signal)
        if quality is Quality.EXACT:
            flags, body = frames.shorten(signal, audio.header)
            pieces = [(flags | frames.PIECE, b"\0" + body[:50]), (flags | frames.PIECE, b"\x81" + body[50:])]
            parts = pieces if number % 3 == 2 else [(flags, body)]
        else:
            flags, body = frames.describe(audio, number, pdus.stamp_of(signal), samples)
            parts = [(flags, body + encoder.encode(quality, audio.read(signal, samples)))]
        for flags, body in parts:
            yield step(frames.FRAME_HEADER.pack(flags | speaker, number) + body, frames.FRAME_KINDS[quality])
    yield step(frames.FRAME_HEADER.pack(speaker, len(signals)), Way.TALK_END, 0)
    yield step(off, Way.TRANSMITTER, 0)


@cache
def seeds():
    mixes = [*([quality] for quality in frames.FRAME_KINDS), list(frames.FRAME_KINDS)]
    return [
        pack(number, list(_transmission(1 + number % 2, qualities, **keys)))
        for number, keys in enumerate(FORMATS)
        for qualities in mixes
    ]


def mended(lie):
    """Talk ids and numbers become small, so that a frame meets its talk record."""
    if lie.way % 8 == Way.TRANSMITTER or len(lie.data) < frames.FRAME_HEADER.size:
        return lie
    flags, number = frames.FRAME_HEADER.unpack_from(lie.data)
    number %= frames.SEQUENCES if lie.way % 8 == Way.TALK else 128
    return lie._replace(
        data=frames.FRAME_HEADER.pack(flags - flags % frames.TALK_IDS + flags % 4, number) + lie.data[4:]
    )


class _Listener:
    def __init__(self, setup):
        self.playout, self.now_ns = Playout(0, Counter()), SECOND
        self.playout.is_paced, self.playout.jitter_ns = not setup & 4, JITTERS_MS[setup % 4] * MILLISECOND
        self.signals, self.held_back = [], []

    def take(self, lie):
        way, playout = lie.way % 8, self.playout
        with suppress(MalformedError):
            if way == Way.TALK:
                playout.take_talk(self.now_ns, 0, lie.data)
            elif way == Way.TALK_END:
                playout.take_end(self.now_ns, lie.data)
            elif way != Way.TRANSMITTER:
                playout.take_frame(self.now_ns, frames.QUALITIES[way], lie.data, SPARE_NS)
            elif len(lie.data) >= status.SIGNAL_HEADER_BYTES:
                report = Message(0, 0, MessageKind.STATUS, self.now_ns, lie.data, status.transmitter_of(lie.data))
                if playout.holds_back(self.now_ns, report):
                    self.held_back.append(id(report))
        self.wait(lie.wait_s)

    def wait(self, seconds):
        until_ns = self.now_ns + to_ns(seconds)
        while self.playout.deadline_ns <= until_ns:
            self.now_ns = max(self.now_ns, self.playout.deadline_ns)
            for message in self.playout.play(self.now_ns):
                if message.kind is MessageKind.VOICE:
                    self.signals.append(message)
                else:
                    self.held_back.remove(id(message))
            assert self.playout.deadline_ns > self.now_ns, "it asks to be woken, and does nothing"
        self.now_ns = until_ns


@cache
def _sound_transmission():
    return list(_transmission(9, [Quality.CODEC2_1600], blocks=(1600,)))


def check(setup, steps):
    listener = _Listener(setup)
    for each in steps:
        listener.take(each)
    listener.wait(600)
    assert listener.playout.is_idle and not listener.held_back, "something is held for ever"
    for signal in listener.signals:
        assert status.SIGNAL_HEADER_BYTES <= len(signal.data) <= MAX_DATAGRAM_BYTES
        assert not signal.coded or AudioFormat.of(signal.data), "a Signal of our own making contradicts itself"
    if all(int.from_bytes(each.data[:2]) % frames.TALK_IDS != 9 for each in steps):
        listener.signals.clear()
        for each in _sound_transmission():
            listener.take(each)
        listener.wait(3)
        assert len(listener.signals) == 2, "a sound transmission is not heard afterwards"

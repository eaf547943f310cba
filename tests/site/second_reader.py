"""The link's packets and docs/link-protocol-payloads.md in plain Python. It takes nothing from the gateway."""

from collections import defaultdict
from dataclasses import dataclass, field

import zstandard

from tests.replica.coding.second_decoder import Frame, Mismatch, Reader, Receiver, State

CHANNEL, EVENT, BULK, STATUS, SILENCE, DATAGRAM, DESCRIBE, STATE, END, COMPLETE, TALK, REPAIR = range(12)
SAID, RUN = 16, 17
CONTROL, WIDE, HAS_ACK = 0x80, 0x08, 0x10


def unwrap(low_bits: int, bits: int, highest: int) -> int:
    return highest - (highest - low_bits) % 2**bits


def parts_of(packet: bytes) -> tuple[bytes, bytes]:
    """A data packet's header and items, without the acknowledgement between them."""
    reader = Reader(packet)
    header = reader.take(17 if packet[0] & WIDE else 6)
    if packet[0] & HAS_ACK:
        reader.take(2), reader.varint()
        while reader.varint() & 1:
            reader.varint()
    return header, reader.rest


@dataclass
class Stream:
    was_said = False

    held: dict[int, int] = field(default_factory=dict)  # bytes, by offset
    delivered: int = 0
    inflater: object = field(default_factory=lambda: zstandard.ZstdDecompressor().decompressobj())
    unread: bytes = b""
    time_ms: int = 0

    def records(self, offset: int, data: bytes):
        self.held |= dict(enumerate(data, offset))
        while self.delivered in self.held:
            self.unread += self.inflater.decompress(bytes((self.held[self.delivered],)))
            self.delivered += 1
        while True:
            reader = Reader(self.unread)
            try:
                step_ms, kind, payload = reader.signed(), reader.integer(1), reader.take(reader.varint())
            except EOFError:
                return
            self.unread, self.time_ms = reader.rest, self.time_ms + step_ms
            yield kind, self.time_ms, payload


class Listener:
    """One direction of a link. It keeps all that it has read."""

    def __init__(self) -> None:
        self._kept: dict[bytes, bytearray] = defaultdict(lambda: bytearray(256))
        self.kinds: set[int] = set()
        self.messages: list[bytes] = []
        self.frames: list[tuple[int, int, bytes, Frame | None]] = []  # number, tick, payload, and None if refused
        self.states: dict[int, list[State]] = defaultdict(list)  # by slot
        self.descriptors: dict[int, list[bytes]] = defaultdict(list)
        self._streams: dict[int, Stream] = defaultdict(Stream)
        self._receiver, self._templates, self._pieces = Receiver(), {}, defaultdict(dict)
        self._number = self._tick = self._slot = self._id = self._marking = 0

    def _descriptor(self, coded: bytes) -> bytes:
        self._id = (self._id + int.from_bytes(coded[12:18])) % 2**48
        self._marking = (self._marking + int.from_bytes(coded[129:140])) % 2**88
        return coded[:12] + self._id.to_bytes(6) + coded[18:129] + self._marking.to_bytes(11) + coded[140:]

    def take(self, packet: bytes) -> None:
        if packet[0] & CONTROL:
            return
        header, items = parts_of(packet)
        if packet[0] & WIDE:
            number, tick = int.from_bytes(header[1:9]), int.from_bytes(header[9:])
        else:
            number = unwrap(int.from_bytes(header[1:3]), 16, self._number + 2**15)
            tick = unwrap(int.from_bytes(header[3:]), 24, self._tick + 2**23)
        self._number, self._tick = max((number, tick), (self._number, self._tick))
        reader = Reader(items)
        while reader.rest:
            first = reader.integer(1)
            self._item(number, tick, first & 0x7F, reader.take(reader.varint() if first & 0x80 else len(reader.rest)))

    def signals(self) -> list[bytes]:
        """The Signals that crossed exactly, of transmissions that lost none."""
        signals = []
        for talk, template in self._templates.items():
            joined = b""
            for _, (flags, is_last, piece) in sorted(self._pieces[talk].items()):
                joined += piece
                if is_last:
                    signals.append(joined if flags & 0x8000 else template[:4] + joined[:4] + template[8:] + joined[4:])
                    joined = b""
        return signals

    def _item(self, number: int, tick: int, code: int, rest: bytes) -> None:
        if code == 0:
            self._state_frame(number, tick, rest)
        elif code == 1:
            flags = int.from_bytes(rest[:2])
            place, piece = (rest[4], rest[5:]) if flags & 0x4000 else (0x80, rest[4:])
            self._pieces[flags % 2**13][int.from_bytes(rest[2:4]), place % 0x80] = flags, place >= 0x80, piece
        elif code & 0x40:
            self._chunk(self._streams[code >> 4 & 3], (code & 15) << 16 | int.from_bytes(rest[:2]), 20, 2**18, rest[2:])
        elif 8 <= code < 12:
            self._chunk(self._streams[code & 3], int.from_bytes(rest[:4]), 32, 2**31, rest[4:])

    def _state_of_run(self, reader: Reader) -> bytes:
        kept, size = self._kept[reader.take(2)], 16 * reader.take(1)[0]
        compared = min(size, 256)
        masks = int.from_bytes(reader.take(compared // 8), "little")
        for place in range(compared):
            if masks >> place & 1:
                kept[place] = reader.take(1)[0]
        return bytes(kept[:compared]) + reader.take(size - compared)

    def _state_frame(self, number: int, tick: int, payload: bytes) -> None:
        try:
            frame = self._receiver.take(number, tick, payload)
        except Mismatch:
            frame = None
        self.frames.append((number, tick, payload, frame))
        self._keep(frame)

    def _keep(self, frame: Frame | None) -> None:
        for slot, state in frame.states.items() if frame else ():
            self.states[slot].append(state)

    def _chunk(self, stream: Stream, low_bits: int, bits: int, ahead: int, data: bytes) -> None:
        for kind, time_ms, payload in stream.records(unwrap(low_bits, bits, stream.delivered + ahead), data):
            self.kinds.add(kind)
            reader = Reader(payload)
            if kind == STATUS:
                reader.varint()
            if kind == END:
                self._slot += reader.signed()
            was_said, stream.was_said = stream.was_said, kind == SAID
            if kind in (EVENT, BULK, STATUS, DATAGRAM) and not was_said:
                self.messages.append(reader.rest)
            elif kind == RUN:
                while reader.rest:
                    self.messages.append(self._state_of_run(reader))
            elif kind == DESCRIBE:
                while reader.rest:
                    self._slot += reader.signed()
                    attribute_bytes = reader.varint()
                    coded = reader.take(144 + 16 * reader.rest[19] + attribute_bytes)
                    self.descriptors[self._slot].append(self._descriptor(coded))
            elif kind == STATE:
                self._keep(Receiver().take(1, 10 * time_ms, payload))
            elif kind == TALK:
                self._templates[int.from_bytes(payload[:2])] = payload[5:37]

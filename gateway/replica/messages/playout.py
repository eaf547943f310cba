"""Voice from a peer goes out in order, between its Transmitters, and only while it is fit to play.

Exact Signals go out as they come. Recoded ones come in bunches, so they are held a little and go out at the radio's own
pace. One of those that is known to be lost is concealed.
"""

from collections import Counter, deque
from dataclasses import dataclass, field

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.outcomes import Quality
from gateway.base.varint import MalformedError
from gateway.replica.messages import voice_frames as frames
from gateway.speech.audio import AudioFormat
from gateway.speech.codecs import SpeechDecoder
from gateway.wire import dis, stamps
from gateway.wire.status import SIGNAL_HEADER_BYTES, transmitter_of
from gateway.world.messages import Message, MessageKind

MAX_TALKS = 2048
MAX_HELD = 64  # Signals of one transmission, and as many of its Transmitters
MAX_DECODERS = 256
IDLE_DECODER_NS = 2000 * MILLISECOND  # after which another transmission may have its place
MOST_CONCEALED_NS = 240 * MILLISECOND  # of one gap. Beyond that a codec makes only silence
SLOWEST_PIECE_NS = 2000 * MILLISECOND
CROWD, CROWD_TICK_NS = 8, 5 * MILLISECOND  # with more transmissions, Signals that are due close together share a wake
MOST_HOLD_NS = 150 * MILLISECOND


@dataclass(slots=True)
class _HeldSignal:
    arrived_ns: int
    until_ns: int  # when it stops waiting for those before it
    quality: Quality
    flags: int
    pieces: dict[int, bytes] = field(default_factory=dict)
    count: int | None = None  # of its pieces, once the last has come

    @property
    def is_whole(self) -> bool:
        return self.count is not None and all(index in self.pieces for index in range(self.count))


@dataclass(slots=True)
class _Talk:
    channel: int = 0
    template: bytes | None = None  # until its TALK record comes
    audio: AudioFormat | None = None
    spread_ns: int = 0  # of the time that its recoded frames wait for a packet
    expected: int = 0
    held: dict[int, _HeldSignal] = field(default_factory=dict)  # by number
    length: int = 0  # in Signals, once that is known
    end_ns: int = NEVER  # until when the last of them are awaited
    reports: deque[tuple[int, Message]] = field(default_factory=deque)  # Transmitters, and the Signal each precedes
    ready: deque[tuple[int, Message]] = field(default_factory=deque)  # in order, each with its time
    quality: Quality = Quality.EXACT  # of the latest Signal
    stamp: int = 0
    next_ns: int = -NEVER  # when the next recoded Signal is due
    radio: tuple[int, bytes] | None = None
    turn: int = 0  # the order of the TALK records
    due_ns: int = NEVER  # when to look at it again
    is_over: bool = False  # its radio has begun another, which its stragglers must not interrupt


class Playout:
    """A jitter buffer for each of the peer's transmissions."""

    def __init__(self, origin: int, refused: Counter[str]) -> None:
        self._origin, self._refused = origin, refused
        self.is_paced = True  # a hub with no LAN leaves that to the sites that have one
        self.jitter_ns = 0
        self._talks: dict[int, _Talk] = {}
        self._newest: dict[tuple[int, bytes], _Talk] = {}  # by radio
        self._decoders: dict[int, tuple[int, SpeechDecoder]] = {}  # by turn, each with its last use; the idlest first
        self._busy: dict[int, _Talk] = {}  # by `id`
        self._turns = 0
        self.deadline_ns = NEVER

    @property
    def is_idle(self) -> bool:
        return not self._busy

    @property
    def _gap_ns(self) -> int:
        """How long a frame waits for one that it may have overtaken."""
        return 5 * MILLISECOND + 4 * self.jitter_ns

    def take_talk(self, now_ns: int, channel: int, payload: bytes) -> None:
        if len(payload) < frames.TALK_HEADER.size + SIGNAL_HEADER_BYTES:
            raise MalformedError("a talk record is cut short")
        number, spread_ms, size = frames.TALK_HEADER.unpack_from(payload)
        if number in self._talks and self._talks[number].template is not None:
            self._forget(number)
        talk = self._talk(number)
        talk.channel, talk.spread_ns = channel, spread_ms * MILLISECOND
        talk.template = payload[frames.TALK_HEADER.size :][:SIGNAL_HEADER_BYTES]
        talk.audio = AudioFormat.of(talk.template.ljust(size, b"\0"))
        talk.turn = self._turns = self._turns + 1
        talk.radio = channel, transmitter_of(talk.template)
        if earlier := self._newest.get(talk.radio):
            earlier.is_over = True
            self._wake(now_ns, earlier)
        self._newest[talk.radio] = talk
        self._wake(now_ns, talk)

    def take_end(self, now_ns: int, payload: bytes) -> None:
        if len(payload) < frames.FRAME_HEADER.size:
            raise MalformedError("the end of a talk is cut short")
        number, count = frames.FRAME_HEADER.unpack_from(payload)
        if (talk := self._talks.get(number)) and talk.template is not None:
            talk.length, talk.end_ns = _unwrapped(count, talk), now_ns + self._gap_ns + 2 * frames.REPEAT_AFTER_NS
            self._wake(now_ns, talk)

    def holds_back(self, now_ns: int, report: Message) -> bool:
        """Whether a status report, or its silence, must wait for its radio's Signals. `play` then returns it."""
        talk = self._newest.get((report.channel, report.subject))
        if talk is None or id(talk) not in self._busy:
            return False
        talk.reports.append((max(talk.length, max(talk.held, default=-1) + 1), report))
        talk.is_over |= len(talk.reports) + len(talk.ready) > 2 * MAX_HELD
        self._wake(now_ns, talk)
        return True

    def take_frame(self, now_ns: int, quality: Quality, payload: bytes, spare_ns: int) -> None:
        """A frame may wait `spare_ns` for its TALK record."""
        if len(payload) < frames.FRAME_HEADER.size:
            raise MalformedError("a voice frame is cut short")
        flags, sequence = frames.FRAME_HEADER.unpack_from(payload)
        content, piece = payload[frames.FRAME_HEADER.size :], frames.LAST_PIECE
        if quality is Quality.EXACT and flags & frames.PIECE:
            if not content:
                raise MalformedError("a piece of a Signal is cut short")
            piece, content = content[0], content[1:]
        talk = self._talk(flags % frames.TALK_IDS)
        number, index = _unwrapped(sequence, talk), piece % frames.LAST_PIECE
        held = talk.held.get(number)
        is_surplus = index in held.pieces if held else len(talk.held) >= MAX_HELD
        if spare_ns < 0 or number < talk.expected or talk.is_over or is_surplus:
            if spare_ns < 0 or not flags & frames.REPEATED:
                self._refused["late_voice"] += 1
            return
        wait_ns = self._gap_ns + (3 * frames.REPEAT_AFTER_NS if flags & frames.REPEATED else 0)
        until_ns = now_ns + (spare_ns if talk.template is None else min(wait_ns, spare_ns))
        held = talk.held.setdefault(number, _HeldSignal(now_ns, until_ns, quality, flags))
        held.pieces[index], held.until_ns = content, until_ns
        if piece & frames.LAST_PIECE:
            held.count = index + 1
        if sum(map(len, held.pieces.values())) > MAX_DATAGRAM_BYTES:
            del talk.held[number]
            self._refused["malformed"] += 1
        self._wake(now_ns, talk)

    def play(self, now_ns: int, is_final: bool = False) -> list[Message]:
        """The Signals and Transmitters that are due, or all that can be played."""
        played: list[Message] = []
        if now_ns < self.deadline_ns and not is_final:
            return played
        due = [talk for talk in self._busy.values() if talk.due_ns <= now_ns or is_final]
        for talk in sorted(due, key=lambda each: each.turn):
            talk.is_over |= is_final
            due_ns = self._put_in_order(now_ns, talk)
            while talk.ready and (talk.ready[0][0] <= now_ns or talk.is_over):
                played.append(talk.ready.popleft()[1])
            talk.due_ns = min(due_ns, talk.ready[0][0]) if talk.ready else due_ns
            if talk.due_ns == NEVER:
                del self._busy[id(talk)]
        self.deadline_ns = min([talk.due_ns for talk in self._busy.values()], default=NEVER)
        return played

    def _wake(self, now_ns: int, talk: _Talk) -> None:
        self._busy[id(talk)] = talk
        talk.due_ns = self.deadline_ns = min(now_ns, self.deadline_ns)

    def _put_in_order(self, now_ns: int, talk: _Talk) -> int:
        """Move to `ready` whatever need wait no longer. Returns when to look again."""
        while True:
            while talk.reports and (talk.reports[0][0] <= talk.expected or not (talk.held or talk.end_ns != NEVER)):
                talk.ready.append((now_ns, talk.reports.popleft()[1]))
            held = talk.held.get(talk.expected)
            if held and talk.template is not None and held.is_whole:
                self._accept(now_ns, talk, talk.held.pop(talk.expected), talk.template)
                continue
            if talk.expected >= talk.length:
                talk.end_ns = NEVER
            if not talk.held and talk.end_ns == NEVER:
                if talk.reports:
                    continue
                return NEVER
            due_ns = self._gives_up_ns(talk)
            if now_ns < due_ns and not talk.is_over:
                return due_ns
            self._skip(now_ns, talk)

    def _gives_up_ns(self, talk: _Talk) -> int:
        """A Signal whose last piece has not come may be slow, and is given up only for a later one, or after long."""
        due_ns = talk.end_ns
        for number, held in talk.held.items():
            is_unfinished = number == talk.expected and held.count is None and talk.template is not None
            due_ns = min(due_ns, held.until_ns + SLOWEST_PIECE_NS * is_unfinished)
        return due_ns if talk.quality is Quality.EXACT else max(due_ns, talk.next_ns)

    def _skip(self, now_ns: int, talk: _Talk) -> None:
        """Give up the Signals that are missing. A lost one is counted by its sender."""
        if talk.template is None:
            del talk.held[min(talk.held)]
            self._refused["late_voice"] += 1
            return
        talk.held.pop(talk.expected, None)
        following = min(talk.held, default=max(talk.length, talk.expected + 1))
        if not talk.expected and following in talk.held:
            talk.quality = talk.held[following].quality
        audio, missing = talk.audio, following - talk.expected
        is_short = audio and missing <= MAX_HELD and missing * audio.duration_ns(audio.samples) <= MOST_CONCEALED_NS
        is_timely = talk.next_ns == -NEVER or now_ns - talk.next_ns <= 2 * MOST_CONCEALED_NS + self._gap_ns
        while is_short and is_timely and talk.quality is not Quality.EXACT and talk.expected < following:
            self._conceal(now_ns, talk)
        talk.expected = following

    def _accept(self, now_ns: int, talk: _Talk, held: _HeldSignal, template: bytes) -> None:
        content, talk.quality = b"".join(piece for _, piece in sorted(held.pieces.items())), held.quality
        if held.quality is Quality.EXACT:
            signal = frames.restore(held.flags, content, template)
            if SIGNAL_HEADER_BYTES <= len(signal) <= MAX_DATAGRAM_BYTES:
                talk.stamp = dis.stamp_of(signal)
                talk.ready.append((now_ns, Message(self._origin, talk.channel, MessageKind.VOICE, now_ns, signal)))
            else:
                self._refused["malformed"] += 1
            talk.expected += 1
        elif talk.audio is None or (decoder := self._decoder(now_ns, talk, talk.audio)) is None:
            self._refused["malformed" if talk.audio is None else "codecs"] += 1
            talk.expected += 1
        else:
            try:
                stamp, count, coded = frames.read_description(talk.audio, talk.expected, held.flags, content)
                signal = talk.audio.signal(stamp, decoder.decode(held.quality, coded, count))
            except MalformedError:
                self._refused["malformed"] += 1
                self._conceal(now_ns, talk)
                return
            if talk.next_ns == -NEVER:
                talk.next_ns = held.arrived_ns + talk.spread_ns // 2 + 2 * self.jitter_ns
            talk.next_ns = min(max(talk.next_ns, held.arrived_ns), held.arrived_ns + MOST_HOLD_NS)
            self._schedule(now_ns, talk, stamp, signal, talk.audio.duration_ns(count), coded)

    def _conceal(self, now_ns: int, talk: _Talk) -> None:
        audio = talk.audio
        if audio is None or (decoder := self._decoder(now_ns, talk, audio)) is None:
            talk.expected += 1
            return
        duration_ns, stamp = audio.duration_ns(audio.samples), frames.expected_stamp(audio, 0)
        if talk.expected and not (talk.expected > 1 and talk.stamp == stamp):
            stamp = int(stamps.stamp_after(talk.stamp, duration_ns))
        talk.next_ns = now_ns if talk.next_ns == -NEVER else talk.next_ns
        self._schedule(now_ns, talk, stamp, audio.signal(stamp, decoder.conceal(audio.samples)), duration_ns, None)

    def _schedule(
        self, now_ns: int, talk: _Talk, stamp: int, signal: bytes, duration_ns: int, coded: bytes | None
    ) -> None:
        due_ns = max(now_ns, min(talk.next_ns, now_ns + 2 * MOST_HOLD_NS)) if self.is_paced else now_ns
        if self.is_paced and len(self._busy) > CROWD:
            due_ns += -due_ns % CROWD_TICK_NS
        message = Message(self._origin, talk.channel, MessageKind.VOICE, due_ns, signal, coded=(talk.quality, coded))
        talk.ready.append((due_ns, message))
        talk.stamp, talk.next_ns, talk.expected = stamp, talk.next_ns + duration_ns, talk.expected + 1
        if len(talk.ready) > MAX_HELD:  # a radio that runs faster than it says
            talk.ready = deque((now_ns, each) for _, each in talk.ready)

    def _decoder(self, now_ns: int, talk: _Talk, audio: AudioFormat) -> SpeechDecoder | None:
        decoders = self._decoders
        while decoders and now_ns - decoders[idlest := next(iter(decoders))][0] > IDLE_DECODER_NS:
            del decoders[idlest]
        if talk.turn not in decoders and len(decoders) >= MAX_DECODERS:
            return None
        decoder = decoders.pop(talk.turn)[1] if talk.turn in decoders else SpeechDecoder(audio.sample_hz)
        decoders[talk.turn] = now_ns, decoder
        return decoder

    def _talk(self, number: int) -> _Talk:
        """Ids are used in turn, so the one that began longest ago makes room."""
        if number not in self._talks:
            if len(self._talks) >= MAX_TALKS:
                self._forget(next(iter(self._talks)))
            self._talks[number] = _Talk()
        return self._talks[number]

    def _forget(self, number: int) -> None:
        """What it still holds goes out at once."""
        talk = self._talks.pop(number)
        talk.is_over = True
        if talk.template is None:
            self._refused["late_voice"] += len(talk.held)
            talk.held.clear()
        if talk.radio is not None and self._newest.get(talk.radio) is talk:
            del self._newest[talk.radio]


def _unwrapped(sequence: int, talk: _Talk) -> int:
    half = frames.SEQUENCES // 2
    return talk.expected + (sequence - talk.expected + half) % frames.SEQUENCES - half

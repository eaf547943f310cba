"""Voice from a peer goes out in order, after its Transmitter, and only while it is fit to play."""

from collections import Counter
from dataclasses import dataclass, field

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import NEVER, SECOND
from gateway.base.varint import MalformedError
from gateway.replica.messages import voice_frames as frames
from gateway.wire.status import SIGNAL_HEADER_BYTES, transmitter_of

MAX_TALKS = 2048
MAX_HELD = 64  # frames of one transmission
STALE_PIECES_NS = SECOND // 4


@dataclass(slots=True)
class _Talk:
    channel: int = 0
    template: bytes | None = None  # until its TALK record comes
    expected: int = 0
    held: dict[int, tuple[int, int, bytes]] = field(default_factory=dict)  # by sequence: until when, flags, piece
    pieces: bytes | None = None  # of a Signal that is not yet whole
    played_ns: int = 0
    radio: tuple[int, bytes] | None = None
    turn: int = 0  # the order of the TALK records
    is_over: bool = False  # its radio has begun another, which its stragglers must not interrupt


class Playout:
    """A jitter buffer for each of the peer's transmissions."""

    def __init__(self, refused: Counter[str]) -> None:
        self._refused = refused
        self._talks: dict[int, _Talk] = {}
        self._newest: dict[tuple[int, bytes], _Talk] = {}  # by radio
        self._holding: set[int] = set()
        self._turns = 0
        self.deadline_ns = NEVER

    def take_talk(self, now_ns: int, channel: int, payload: bytes) -> None:
        if len(payload) < frames.FRAME_HEADER.size + SIGNAL_HEADER_BYTES:
            raise MalformedError("a talk record is cut short")
        number, sequence = frames.FRAME_HEADER.unpack_from(payload)
        talk = self._talk(number)
        talk.channel, talk.expected, talk.played_ns = channel, sequence, now_ns
        talk.template = payload[frames.FRAME_HEADER.size :][:SIGNAL_HEADER_BYTES]
        self._release(talk)
        talk.turn = self._turns = self._turns + 1
        talk.radio, talk.is_over = (channel, transmitter_of(talk.template)), False
        if earlier := self._newest.get(talk.radio):
            earlier.is_over = True
        self._newest[talk.radio] = talk
        self.deadline_ns = now_ns

    def take_frame(self, now_ns: int, payload: bytes, gap_ns: int, spare_ns: int) -> None:
        """A frame waits `gap_ns` for one that it overtook, and all its `spare_ns` for its TALK record."""
        if len(payload) < frames.FRAME_HEADER.size:
            raise MalformedError("a voice frame is cut short")
        flags, sequence = frames.FRAME_HEADER.unpack_from(payload)
        number = flags % frames.TALK_IDS
        talk = self._talk(number)
        is_known = talk.template is not None
        is_overtaken = is_known and (talk.expected - sequence - 1) % frames.SEQUENCES < MAX_HELD
        if is_overtaken and now_ns - talk.played_ns > 2 * max(spare_ns, gap_ns) + SECOND:  # no: an outage hid a lap
            is_overtaken, talk.expected = False, sequence
        if is_known and now_ns - talk.played_ns > spare_ns + gap_ns + STALE_PIECES_NS:  # and so it may here
            talk.pieces = None
        if spare_ns < 0 or is_overtaken or talk.is_over or sequence in talk.held or len(talk.held) >= MAX_HELD:
            self._refused["late_voice"] += 1
            return
        until_ns = now_ns + (min(gap_ns, spare_ns) if is_known else spare_ns)
        talk.held[sequence] = until_ns, flags, payload[frames.FRAME_HEADER.size :]
        self._holding.add(number)
        self.deadline_ns = now_ns

    def play(self, now_ns: int) -> list[tuple[int, bytes]]:
        """The channel and bytes of each Signal that is due."""
        signals: list[tuple[int, bytes]] = []
        self.deadline_ns = NEVER
        for number in sorted(self._holding, key=lambda each: self._talks[each].turn):
            talk = self._talks[number]
            while talk.held and self._play_next(now_ns, talk, signals):
                pass
            if talk.held:
                self.deadline_ns = min(self.deadline_ns, min(talk.held.values())[0])
            else:
                self._holding.remove(number)
        return signals

    def _play_next(self, now_ns: int, talk: _Talk, signals: list[tuple[int, bytes]]) -> bool:
        if talk.template is None or talk.expected not in talk.held:
            sequence, (until_ns, _, _) = min(talk.held.items(), key=lambda entry: entry[1])
            if now_ns < until_ns and not talk.is_over:
                return False
            if talk.template is None:
                del talk.held[sequence]
                self._refused["late_voice"] += 1
                return True
            talk.expected = min(talk.held, key=lambda each: (each - talk.expected) % frames.SEQUENCES)
            talk.pieces = None
        _, flags, piece = talk.held.pop(talk.expected)
        talk.expected, talk.played_ns = (talk.expected + 1) % frames.SEQUENCES, now_ns
        if signal := self._join(talk, flags, piece, talk.template):
            signals.append((talk.channel, signal))
        return True

    def _join(self, talk: _Talk, flags: int, piece: bytes, template: bytes) -> bytes | None:
        """The Signal that a piece completes. One that lacks an earlier piece is counted by its sender, as lost."""
        before = talk.pieces if flags & frames.CONTINUED else b""
        talk.pieces = None
        if before is None:
            return None
        signal = frames.restore(flags, before + piece, template)
        if len(signal) > MAX_DATAGRAM_BYTES or (len(signal) < SIGNAL_HEADER_BYTES and not flags & frames.CONTINUES):
            self._refused["malformed"] += 1
        elif flags & frames.CONTINUES:
            talk.pieces = before + piece
        else:
            return signal
        return None

    def _release(self, talk: _Talk) -> None:
        if talk.radio is not None and self._newest.get(talk.radio) is talk:
            del self._newest[talk.radio]

    def _talk(self, number: int) -> _Talk:
        """Ids are used in turn, so the one that began longest ago makes room."""
        if number not in self._talks:
            if len(self._talks) >= MAX_TALKS:
                oldest = next(iter(self._talks))
                self._release(self._talks[oldest])
                self._refused["late_voice"] += len(self._talks.pop(oldest).held)
                self._holding.discard(oldest)
            self._talks[number] = _Talk()
        return self._talks[number]

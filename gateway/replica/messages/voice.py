"""Voice that waits for a peer.

While a radio talks, its Transmitter PDUs wait in the same line as its Signals, which keeps them in order. A Signal is
recoded only as it leaves, so a line that has just become short recodes what is already waiting.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate, Quality, Traffic
from gateway.link.contract import Packet
from gateway.replica.messages import voice_frames as frames
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.records import RecordKind, RecordWriter
from gateway.replica.messages.reports import ReportQueue
from gateway.replica.messages.talks import Talk, Talks
from gateway.replica.settings import PeerSettings
from gateway.replica.usage import source_of
from gateway.speech.audio import AudioFormat
from gateway.speech.codecs import SpeechEncoder
from gateway.wire import dis, status
from gateway.world.messages import Message, MessageKind

MAX_WAITING = 2**15
LATE_BEFORE_SHEDDING = 3
REANNOUNCE_AFTER = 1536  # other transmissions, since the peer remembers 2,048
CROWD = 48  # talkers, from which their CPU matters
LEAST_PIECE_BYTES = 64
LONG_NS = 100 * MILLISECOND  # of a Signal
LOSS_REMEMBERED_NS = 60 * SECOND
REPEAT_FROM_LOSS, REPEAT_TWICE_FROM_LOSS = 0.003, 0.06
NO_ROOM = "voice PDUs, in whole transmissions for which the line has no room"
TOO_LATE = "voice PDUs that were too late to play"


@dataclass(slots=True)
class _Item:
    message: Message
    talk: Talk | None  # None for a Transmitter
    number: int = 0  # within its transmission
    ends: Talk | None = None  # for the Transmitter that ends one
    quality: Quality = Quality.REFUSED  # once `body` has been made
    flags: int = 0
    body: bytes = b""  # what is left to send
    pieces: int = 0
    acknowledged: set[int] = field(default_factory=set)  # pieces
    unsettled: int = 0  # frames that are in flight, or that wait to be repeated
    is_sent: bool = False


@dataclass(slots=True)
class _Repeat:
    due_ns: int
    item: _Item
    piece: int
    frame: bytes
    left: int


class VoiceQueue:
    """Sends each admitted Signal in its transmission's quality, and drops those that are too late to be heard."""

    def __init__(self, settings: PeerSettings, ledger: Ledger, radios: ReportQueue) -> None:
        self._ledger, self._radios, self.talks = ledger, radios, Talks(settings, ledger)
        self.signals: Counter[Quality] = Counter()
        self.gather_ns = 0  # how long a recoded frame waits for others to share its packet
        self._line: deque[_Item] = deque()
        self._repeats: deque[_Repeat] = deque()
        self._in_flight: dict[int, list[tuple[_Item, int]]] = {}  # by packet: each Signal, and which piece
        self._unsettled = self._sent_ns = self._excused_ns = self._turns = 0
        self._late_ns: deque[int] = deque(maxlen=LATE_BEFORE_SHEDDING)
        self._lost_ns = -NEVER
        self.deadline_ns = self._due_ns = NEVER

    def __len__(self) -> int:
        return len(self._line)

    @property
    def settings(self) -> PeerSettings:
        return self.talks.settings

    @settings.setter
    def settings(self, settings: PeerSettings) -> None:
        self.talks.configure(settings)

    @property
    def waiting(self) -> int:
        return sum(item.message.kind is not MessageKind.SILENCE for item in self._line) + self._unsettled

    @property
    def due_ns(self) -> int:
        """When it next wants a packet."""
        return min(self._due_ns if self._line else NEVER, self._repeats[0].due_ns if self._repeats else NEVER)

    @property
    def _deadline_ns(self) -> int:
        return to_ns(self.settings.voice_deadline_s)

    @property
    def is_crowded(self) -> bool:
        return len(self.talks.by_radio) > CROWD

    def gives_way(self, now_ns: int) -> bool:
        """Whether speech keeps out of a packet that holds an event. Recoding a crowd would delay it by milliseconds."""
        if not self.is_crowded or self.waited_ns(now_ns) > 3 * self.gather_ns:
            return False
        self._due_ns = now_ns + 1
        return True

    def waited_ns(self, now_ns: int) -> int:
        return now_ns - self._line[0].message.time_ns if self._line else 0

    def copies_for(self, now_ns: int, loss: float) -> int:
        """How often each frame should be sent on a path with that loss, if there is room."""
        is_lossy = loss >= REPEAT_FROM_LOSS or now_ns - self._lost_ns < LOSS_REMEMBERED_NS
        return 1 + is_lossy + (loss >= REPEAT_TWICE_FROM_LOSS)

    def is_talking(self, report: Message) -> bool:
        return (report.channel, report.subject) in self.talks.by_radio

    def offer_transmitter(self, now_ns: int, report: Message) -> None:
        radio, item = (report.channel, report.subject), _Item(report, None)
        self._append(now_ns, item, self.talks.by_radio[radio])
        if (report.kind is MessageKind.STATUS and not status.is_keyed(report.data)) or len(self._line) > MAX_WAITING:
            item.ends = self.talks.end(radio)

    def offer_signal(self, now_ns: int, signal: Message, frequency_hz: int) -> None:
        radio = signal.channel, status.transmitter_of(signal.data)
        if (talk := self.talks.current(now_ns, radio, signal.data, frequency_hz)) is None:
            talk = self.talks.begin(now_ns, radio, signal, frequency_hz)
            for report in self._radios.withdraw(*radio) if radio in self.talks.by_radio else ():
                self._append(now_ns, _Item(report, None), talk)
        talk.hear(signal)
        best = signal.coded[0] if signal.coded and talk.audio else Quality.EXACT
        if best != talk.best or now_ns >= self.talks.review_ns:
            talk.best = best
            self.talks.review(now_ns)
        if talk.is_refused or len(self._line) > MAX_WAITING:
            self._shed(now_ns, 1)
        elif signal.coded and signal.coded[1] is None and talk.id is not None and talk.quality >= best:
            self._ledger.fates[Fate.LOST] += 1  # on its way to this hub. The peer conceals the gap
        else:
            self._append(now_ns, _Item(signal, talk, talk.signals - 1), talk)
            self.deadline_ns = min(self.deadline_ns, self._expiry_ns(self._line[-1]))

    def take_transmitter(self, now_ns: int, writer: RecordWriter) -> Message | None:
        """The head of the line, if it is a Transmitter. One that ends a transmission first says how long that was."""
        if not self._line or self._line[0].talk is not None:
            return None
        item = self._line.popleft()
        if item.ends and item.ends.id is not None:
            count = (item.ends.signals - item.ends.first_number) % frames.SEQUENCES
            writer.add(RecordKind.TALK_END, now_ns, frames.FRAME_HEADER.pack(item.ends.id, count))
        return item.message

    def announce(self, now_ns: int, writer: RecordWriter) -> None:
        """Tell the peer of a new transmission at the head of the line. It plays none of it until this arrives.

        It remembers only the latest transmissions, so one that outlasts many others is announced afresh.
        """
        talk = self._line[0].talk if self._line else None
        if talk is None:
            return
        item = self._line[0]
        if talk.id is None or (self._turns - talk.turn > REANNOUNCE_AFTER and item.quality is Quality.REFUSED):
            talk.id, talk.turn, self._turns = self._turns % frames.TALK_IDS, self._turns, self._turns + 1
            signal = item.message.data
            talk.first_number, talk.template, talk.encoder = item.number, signal[: status.SIGNAL_HEADER_BYTES], None
            talk.announced = AudioFormat.of(signal)
            header = frames.TALK_HEADER.pack(talk.id, min(255, self.gather_ns // MILLISECOND), len(signal))
            writer.add(RecordKind.TALK, now_ns, header + talk.template, item.message.channel)

    def send(self, now_ns: int, packet: Packet, room: int, may_overrun: bool) -> bool:
        """Add the Signal at the head of the line, or a piece of it. Returns whether it did."""
        item, talk = self._line[0], self._line[0].talk
        if talk is None or talk.id is None:
            return False
        if item.quality is Quality.REFUSED:
            self._prepare(item, talk)
        room = (packet.limit if may_overrun else room) - frames.FRAME_HEADER.size
        flags, content = item.flags | (frames.REPEATED if talk.copies > 1 else 0), item.body
        if len(content) > room or item.pieces:
            is_last = len(content) < room
            if not is_last and (not may_overrun or room < LEAST_PIECE_BYTES):
                return False
            if item.quality is not Quality.EXACT or item.pieces == frames.MAX_PIECES:
                self._ledger.drop(now_ns, Fate.SHED, "voice PDUs that are too large for the line's packets")
                self._line.popleft()
                return True
            flags, content = (
                flags | frames.PIECE,
                bytes([item.pieces | frames.LAST_PIECE * is_last]) + content[: room - 1],
            )
        item.body = item.body[len(content) - bool(flags & frames.PIECE and item.quality is Quality.EXACT) :]
        frame = (
            frames.FRAME_HEADER.pack(flags | talk.id, (item.number - talk.first_number) % frames.SEQUENCES) + content
        )
        self._add_frame(packet, item, item.pieces, frame)
        if talk.copies > 1:
            self._repeats.append(_Repeat(now_ns + frames.REPEAT_AFTER_NS, item, item.pieces, frame, talk.copies - 1))
        item.pieces, item.unsettled, self._sent_ns = item.pieces + 1, item.unsettled + talk.copies, now_ns
        if not item.body:
            self._line.popleft()
            item.is_sent, self._unsettled = True, self._unsettled + 1
            self.signals[item.quality] += 1
        return True

    def send_repeats(self, now_ns: int, packet: Packet, room: int, may_overrun: bool) -> None:
        """A copy follows in a later packet than its frame. It gives way to speech that has not been sent at all."""
        while self._repeats and (repeat := self._repeats[0]).due_ns <= now_ns:
            if now_ns - repeat.due_ns > 3 * frames.REPEAT_AFTER_NS or (
                may_overrun and len(repeat.frame) > packet.limit
            ):
                self._settle_frames(self._repeats.popleft().item, repeat.left)
                continue
            if self._line or len(repeat.frame) > (packet.limit if may_overrun else room):
                return
            self._add_frame(packet, repeat.item, repeat.piece, repeat.frame)
            self._repeats.popleft()
            room, may_overrun = room - len(repeat.frame) - 3, False
            repeat.due_ns, repeat.left = now_ns + frames.REPEAT_AFTER_NS, repeat.left - 1
            if repeat.left:
                self._repeats.append(repeat)

    def settle(self, now_ns: int, number: int, is_acknowledged: bool) -> None:
        for item, piece in self._in_flight.pop(number, ()):
            if is_acknowledged:
                item.acknowledged.add(piece)
            else:
                self._lost_ns = now_ns
            self._settle_frames(item, 1)

    def restart(self) -> None:
        self._ledger.fates[Fate.RESTART] += self._unsettled
        self._in_flight, self._repeats, self._unsettled = {}, deque(), 0
        self._line = deque(_Item(item.message, item.talk, item.number) for item in self._line)
        for talk in (*self.talks.by_radio.values(), *(item.talk for item in self._line if item.talk)):
            talk.id = None

    def purge(self, is_doomed: Callable[[Message], bool]) -> int:
        return self._remove([item for item in self._line if item.message.data and is_doomed(item.message)])

    def expire(self, now_ns: int) -> None:
        """Drop what is too late. If that keeps happening, speech must take less, or there is one speaker too many."""
        if now_ns < self.deadline_ns:
            return
        late = self._remove([item for item in self._line if item.talk and now_ns >= self._expiry_ns(item)])
        self._ledger.drop(now_ns, Fate.EXPIRED, TOO_LATE, late)
        if late:
            self._thin_speakers(now_ns, late)
        soonest_ns = min((self._expiry_ns(item) for item in self._line if item.talk), default=None)
        self.deadline_ns = NEVER if soonest_ns is None else max(now_ns + MILLISECOND, soonest_ns)

    def _append(self, now_ns: int, item: _Item, talk: Talk) -> None:
        due_ns = now_ns + (self.gather_ns if Quality.REFUSED < talk.quality < Quality.EXACT else 0)
        if not self._line:
            self._sent_ns, self._due_ns = now_ns, due_ns
        self._due_ns = min(self._due_ns, due_ns)
        self._line.append(item)
        is_behind = self.waited_ns(now_ns) > self.gather_ns + self._deadline_ns // 2
        if is_behind and self._is_to_blame(now_ns) and self.talks.ease(now_ns):
            self._excused_ns = now_ns + self._deadline_ns

    def _expiry_ns(self, item: _Item) -> int:
        """A slow vocoder's long Signal may take as long to leave as it lasts."""
        lasting_ns = round(item.talk.interval_ns) if item.talk else 0
        return item.message.time_ns + self._deadline_ns + (lasting_ns if item.pieces or lasting_ns > LONG_NS else 0)

    def _prepare(self, item: _Item, talk: Talk) -> None:
        """A Signal that is not like the rest of its transmission crosses as it is."""
        signal, audio, coded = item.message.data, talk.announced, item.message.coded
        quality = Quality.CODEC2_1600 if talk.is_refused and talk.may_recode else talk.quality
        samples = audio.samples_in(signal) if audio and Quality.REFUSED < quality < Quality.EXACT else 0
        if not (audio and samples):
            item.quality, (item.flags, item.body) = Quality.EXACT, frames.shorten(signal, talk.template)
            return
        item.flags, description = frames.describe(audio, item.number - talk.first_number, dis.stamp_of(signal), samples)
        if coded and coded[1] is not None and coded[0] <= quality:
            item.quality, item.body = coded[0], description + coded[1]
        else:
            talk.encoder = talk.encoder or SpeechEncoder(audio.sample_hz, audio.samples, self.is_crowded)
            item.quality, item.body = quality, description + talk.encoder.encode(quality, audio.read(signal, samples))

    def _add_frame(self, packet: Packet, item: _Item, piece: int, frame: bytes) -> None:
        packet.add_frame(frames.FRAME_KINDS[item.quality], frame)
        self._ledger.sent_bytes[Traffic.VOICE] += len(frame)
        self._ledger.usage.charge(source_of(item.message.data, item.talk.frequency_hz if item.talk else 0), len(frame))
        self._in_flight.setdefault(packet.number, []).append((item, piece))

    def _settle_frames(self, item: _Item, count: int) -> None:
        """A Signal's fate is known once that of each copy of each of its pieces is."""
        item.unsettled -= count
        if item.is_sent and not item.unsettled:
            self._unsettled -= 1
            self._ledger.fates[Fate.DELIVERED if len(item.acknowledged) == item.pieces else Fate.LOST] += 1

    def _is_to_blame(self, now_ns: int) -> bool:
        """Whether late speech means too much speech. It does not while the line stalls, or catches up afterwards."""
        if now_ns - self._sent_ns >= self.gather_ns + self._deadline_ns * 3 // 4:
            self._late_ns.clear()
            self._excused_ns = now_ns + 2 * self._deadline_ns
        return now_ns >= self._excused_ns

    def _thin_speakers(self, now_ns: int, late: int) -> None:
        if not self._is_to_blame(now_ns):
            return
        self._late_ns += [now_ns] * late
        if len(self._late_ns) == LATE_BEFORE_SHEDDING and now_ns - self._late_ns[0] < SECOND:
            self._late_ns.clear()
            self._excused_ns = now_ns + self._deadline_ns
            if not self.talks.ease(now_ns) and (talk := self.talks.least_deserving()):
                self.talks.refuse(now_ns, talk)
                self._shed(now_ns, self._remove([item for item in self._line if item.talk is talk]))

    def _shed(self, now_ns: int, count: int) -> None:
        self.signals[Quality.REFUSED] += count
        self._ledger.drop(now_ns, Fate.SHED, NO_ROOM, count)

    def _remove(self, items: list[_Item]) -> int:
        if doomed := {id(item) for item in items}:
            self._line = deque(item for item in self._line if id(item) not in doomed)
        return len(items)

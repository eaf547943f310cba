"""Voice that waits for a peer.

A transmission is admitted or refused whole, as it starts, because half of the packets of two speakers is no use to
anyone. While a radio talks, its Transmitter PDUs wait in the same line as its Signals, which keeps them in order.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate, Traffic
from gateway.link.contract import Packet
from gateway.replica.messages import voice_frames as frames
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.records import VOICE_FRAME, RecordKind, RecordWriter
from gateway.replica.messages.reports import ReportQueue
from gateway.replica.settings import PeerSettings
from gateway.wire import status
from gateway.world.messages import Message, MessageKind

PAUSE_NS = 500 * MILLISECOND  # a silence this long ends a transmission
RETRY_NS = 30 * SECOND  # a radio that is on the air for longer is an open microphone, and may never pause
MAX_TALKS = 1024
MAX_WAITING = 2**15
FRAMING_BYTES = 3
LATE_BEFORE_SHEDDING = 3
NO_ROOM = "voice PDUs, in whole transmissions for which the line has no room"
TOO_LATE = "voice PDUs that were too late to play"


@dataclass(slots=True)
class _Talk:
    template: bytes
    rate_bps: float
    heard_ns: int
    shed_ns: int  # or NEVER
    id: int | None = None  # once the peer has been told of it
    turn: int = 0  # how many had been announced before it
    sequence: int = 0

    @property
    def is_shed(self) -> bool:
        return self.shed_ns != NEVER


@dataclass(slots=True)
class _Item:
    message: Message
    talk: _Talk | None  # None for a Transmitter
    sent_bytes: int = 0  # of a Signal that goes in pieces
    unsettled: int = 0  # pieces
    is_sent: bool = False
    has_lost_a_piece: bool = False


class VoiceQueue:
    """Admits a transmission if the line has room for it, and drops its Signals once they are too late to be heard."""

    def __init__(self, settings: PeerSettings, ledger: Ledger, radios: ReportQueue) -> None:
        self.settings, self._ledger, self._radios = settings, ledger, radios
        self._talks: dict[tuple[int, bytes], _Talk] = {}  # the oldest first
        self._line: deque[_Item] = deque()
        self._in_flight: dict[int, list[_Item]] = {}  # by packet
        self._unsettled = self._sent_ns = self._excused_ns = 0
        self._late_ns: deque[int] = deque(maxlen=LATE_BEFORE_SHEDDING)
        self._turns = 0
        self.deadline_ns = NEVER

    def __len__(self) -> int:
        return len(self._line)

    @property
    def waiting(self) -> int:
        return sum(item.message.kind is not MessageKind.SILENCE for item in self._line) + self._unsettled

    @property
    def _deadline_ns(self) -> int:
        return to_ns(self.settings.voice_deadline_s)

    def waited_ns(self, now_ns: int) -> int:
        return now_ns - self._line[0].message.time_ns if self._line else 0

    def is_talking(self, report: Message) -> bool:
        return (report.channel, report.subject) in self._talks

    def offer_transmitter(self, report: Message) -> None:
        self._line.append(_Item(report, None))
        if (report.kind is MessageKind.STATUS and not status.is_keyed(report.data)) or len(self._line) > MAX_WAITING:
            del self._talks[report.channel, report.subject]

    def offer_signal(self, now_ns: int, signal: Message, capacity_bps: float) -> None:
        radio = signal.channel, status.transmitter_of(signal.data)
        talk = self._talks.get(radio)
        if talk is None or now_ns - talk.heard_ns > PAUSE_NS or now_ns - talk.shed_ns > RETRY_NS:
            talk = self._admit(now_ns, radio, signal, capacity_bps)
        talk.heard_ns = now_ns
        if talk.is_shed or len(self._line) > MAX_WAITING:
            self._ledger.drop(now_ns, Fate.SHED, NO_ROOM)
            return
        if not self._line:
            self._sent_ns = now_ns
        self._line.append(_Item(signal, talk))
        self.deadline_ns = min(self.deadline_ns, signal.time_ns + self._deadline_ns)

    def take_transmitter(self) -> Message | None:
        """The head of the line, if it is a Transmitter."""
        return self._line.popleft().message if self._line and self._line[0].talk is None else None

    def announce(self, now_ns: int, writer: RecordWriter) -> None:
        """Tell the peer of a new transmission at the head of the line. It plays none of it until this arrives.

        It remembers only the latest transmissions, so one that outlasts many others is announced afresh.
        """
        talk = self._line[0].talk if self._line else None
        if talk is None:
            return
        if talk.id is None or (self._turns - talk.turn > MAX_TALKS * 3 // 2 and not self._line[0].sent_bytes):
            talk.id, talk.turn, self._turns = self._turns % frames.TALK_IDS, self._turns, self._turns + 1
            payload = frames.FRAME_HEADER.pack(talk.id, talk.sequence) + talk.template
            writer.add(RecordKind.TALK, now_ns, payload, self._line[0].message.channel)

    def send(self, now_ns: int, packet: Packet, room: int, may_overrun: bool) -> bool:
        """Add the Signal at the head of the line, or a piece of it. Returns whether it did."""
        item, talk = self._line[0], self._line[0].talk
        if talk is None or talk.id is None:
            return False
        flags, short = frames.shorten(item.message.data, talk.template)
        room = (packet.limit if may_overrun else room) - frames.FRAME_HEADER.size
        piece = short[item.sent_bytes :]
        if len(piece) > room:
            if not may_overrun or room < 64:
                return False
            piece, flags = piece[:room], flags | frames.CONTINUES
        flags |= frames.CONTINUED if item.sent_bytes else 0
        packet.add_frame(VOICE_FRAME, frames.FRAME_HEADER.pack(flags | talk.id, talk.sequence) + piece)
        self._ledger.sent_bytes[Traffic.VOICE] += frames.FRAME_HEADER.size + len(piece)
        talk.sequence, item.sent_bytes = (talk.sequence + 1) % frames.SEQUENCES, item.sent_bytes + len(piece)
        item.is_sent, item.unsettled, self._sent_ns = item.sent_bytes == len(short), item.unsettled + 1, now_ns
        self._in_flight.setdefault(packet.number, []).append(item)
        if item.is_sent:
            self._line.popleft()
            self._unsettled += 1
        return True

    def settle(self, number: int, acknowledged: bool) -> None:
        """A Signal's fate is known once that of each of its pieces is."""
        for item in self._in_flight.pop(number, ()):
            item.unsettled -= 1
            item.has_lost_a_piece |= not acknowledged
            if item.is_sent and not item.unsettled:
                self._unsettled -= 1
                self._ledger.fates[Fate.LOST if item.has_lost_a_piece else Fate.DELIVERED] += 1

    def restart(self) -> None:
        self._ledger.fates[Fate.RESTART] += self._unsettled
        self._in_flight, self._unsettled = {}, 0
        self._line = deque(_Item(item.message, item.talk) for item in self._line)
        for talk in (*self._talks.values(), *(item.talk for item in self._line if item.talk)):
            talk.id = None

    def purge(self, is_doomed: Callable[[Message], bool]) -> int:
        return self._remove([item for item in self._line if item.message.data and is_doomed(item.message)])

    def expire(self, now_ns: int) -> None:
        """Drop what is too late. If that keeps happening, there is one speaker too many, and the newest goes."""
        if now_ns < self.deadline_ns:
            return
        late = self._remove(
            [item for item in self._line if item.talk and now_ns - item.message.time_ns >= self._deadline_ns]
        )
        self._ledger.drop(now_ns, Fate.EXPIRED, TOO_LATE, late)
        if late:
            self._thin_speakers(now_ns, late)
        oldest_ns = next((item.message.time_ns for item in self._line if item.talk), None)
        self.deadline_ns = NEVER if oldest_ns is None else max(now_ns + MILLISECOND, oldest_ns + self._deadline_ns)

    def _thin_speakers(self, now_ns: int, late: int) -> None:
        """No speaker is to blame while voice stands still altogether, or while it catches up afterwards."""
        if now_ns - self._sent_ns >= self._deadline_ns * 3 // 4:
            self._late_ns.clear()
            self._excused_ns = now_ns + 2 * self._deadline_ns
        if now_ns < self._excused_ns:
            return
        self._late_ns += [now_ns] * late
        speakers = self._speakers(now_ns)
        if len(self._late_ns) == LATE_BEFORE_SHEDDING and now_ns - self._late_ns[0] < SECOND and speakers:
            self._late_ns.clear()
            speakers[-1].shed_ns, self._excused_ns = now_ns, now_ns + self._deadline_ns
            shed = self._remove([item for item in self._line if item.talk is speakers[-1]])
            self._ledger.drop(now_ns, Fate.SHED, NO_ROOM, shed)

    def _remove(self, items: list[_Item]) -> int:
        if doomed := {id(item) for item in items}:
            self._line = deque(item for item in self._line if id(item) not in doomed)
        return len(items)

    def _speakers(self, now_ns: int) -> list[_Talk]:
        return [talk for talk in self._talks.values() if not talk.is_shed and now_ns - talk.heard_ns <= PAUSE_NS]

    def _admit(self, now_ns: int, radio: tuple[int, bytes], signal: Message, capacity_bps: float) -> _Talk:
        self._talks = {each: talk for each, talk in self._talks.items() if now_ns - talk.heard_ns <= PAUSE_NS}
        size = len(signal.data) - frames.SAVED_BYTES + FRAMING_BYTES
        rate_bps = 8 * size * status.signals_a_second(signal.data)
        has_room = rate_bps + sum(talk.rate_bps for talk in self._speakers(now_ns)) <= capacity_bps
        self._talks.pop(radio, None)
        shed_ns = NEVER if has_room and len(self._talks) < MAX_TALKS else now_ns
        talk = _Talk(frames.template_of(signal.data), rate_bps, now_ns, shed_ns)
        if len(self._talks) < MAX_TALKS:
            self._talks[radio] = talk
            self._line += (_Item(report, None) for report in self._radios.withdraw(*radio))
        return talk

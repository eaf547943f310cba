"""What a peer sends becomes rows and messages of the world, and winds down in good order when the peer is lost."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gateway.base import varint
from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, Quality, Traffic
from gateway.base.snapshot import Histogram
from gateway.base.varint import MalformedError
from gateway.interest.peer_interest import PeerInterest
from gateway.link.contract import TICK_NS, Arrival
from gateway.replica.management_stream import Passage
from gateway.replica.messages.events import expiry_s, is_shot
from gateway.replica.messages.fifo import ENTRY_BYTES
from gateway.replica.messages.handover import EventMemory, EventProgress, holds_event
from gateway.replica.messages.playout import Playout
from gateway.replica.messages.records import RecordKind, RecordReader
from gateway.replica.messages.remote_heartbeats import RemoteHeartbeats
from gateway.replica.messages.run_coder import RunDecoder
from gateway.replica.settings import PeerSettings
from gateway.replica.state.receiver import COAST_NS, REVIVAL_NS, StateReceiver
from gateway.wire import dis, status
from gateway.world.messages import EXACT_KINDS, Message, MessageKind, may_hold_shots
from gateway.world.world import World

MAX_BURST_BYTES = 64 * 2**20  # of messages, between two passes
MAX_INFLATED_BYTES = 2 * MAX_BURST_BYTES  # of all records: a few packets could otherwise hold the loop for minutes
MAX_LEAD_NS = 60 * SECOND  # of a record over the packet that completes it, which later ones may have overtaken
MOST_SWELL_NS = SECOND  # of the path's delay, through which speech is still played, as a relay would pass it
SHORTEST_REPEAT_NS, LONGEST_REPEAT_NS = 100 * MILLISECOND, 3600 * SECOND

_KINDS: dict[int, MessageKind] = {
    RecordKind.EVENT: MessageKind.EVENT,
    RecordKind.BULK: MessageKind.BULK,
    RecordKind.DATAGRAM: MessageKind.DATAGRAM,
}


class Inbound:
    """Reads the peer's streams and frames, and hands each record to the state receiver, the playout or the world."""

    def __init__(
        self,
        world: World,
        origin: int,
        settings: PeerSettings,
        journal: Journal,
        interest: PeerInterest,
        said: EventMemory,
    ) -> None:
        """`said` has the events that another host of this site has put on its LANs."""
        self._interest, self._said = interest, said
        self._had, self._had_earlier = EventMemory(), EventMemory()  # from this process of the peer, and from others
        self._marked: set[int] = set()  # the streams whose next message was said here before
        self.progress = EventProgress()
        self.latencies = {Traffic.EVENT: Histogram(), Traffic.BULK: Histogram()}
        self._world, self._origin, self.settings, self._journal = world, origin, settings, journal
        self.refused: Counter[str] = Counter()
        self.state_receiver = StateReceiver(world, origin, self.refused)
        self._playout = Playout(self._origin, self.refused)
        self._readers: dict[int, RecordReader] = {}
        self._run_decoder: RunDecoder | None = None
        self._remote_heartbeats = RemoteHeartbeats(world, origin)
        self._burst_bytes = self._inflated_bytes = 0
        self._is_lost, self._resume_ns = False, NEVER

    @property
    def deadline_ns(self) -> int:
        return min(self.state_receiver.deadline_ns, self._playout.deadline_ns, self._resume_ns)

    @property
    def is_lost(self) -> bool:
        return self._is_lost

    @property
    def is_idle(self) -> bool:
        return self._playout.is_idle

    def restart(self, now_ns: int) -> None:
        self._play(now_ns, is_final=True)
        if not self._is_lost:
            self._remote_heartbeats.interrupt(now_ns)
        self._remote_heartbeats, self._readers = RemoteHeartbeats(self._world, self._origin), {}
        self._playout = Playout(self._origin, self.refused)
        self.state_receiver.restart(now_ns)
        self._had_earlier.absorb(self._had)
        self._marked.clear()
        self._run_decoder = None
        self._is_lost = False

    def write(self, now_ns: int, heard_ns: int) -> None:
        self._burst_bytes = self._inflated_bytes = 0
        self._remote_heartbeats.forget_gone(now_ns)
        is_lost = now_ns - heard_ns >= COAST_NS and bool(self._readers)
        if is_lost and not self._is_lost:
            self.state_receiver.lose(now_ns)
            self._remote_heartbeats.interrupt(now_ns)
            self._resume_ns = NEVER
        elif self._is_lost and not is_lost:
            self.state_receiver.regain(now_ns)
            self._resume_ns = now_ns + REVIVAL_NS
        self._is_lost = is_lost
        if now_ns >= self.deadline_ns:
            self.state_receiver.expire(now_ns)
            self._play(now_ns)
            if now_ns >= self._resume_ns:
                self._resume_ns = NEVER
                self._remote_heartbeats.resume(now_ns)

    def lost_at_ns(self, heard_ns: int) -> int:
        return heard_ns + COAST_NS if self._readers and not self._is_lost else NEVER

    def take_voice(self, arrival: Arrival, quality: Quality, payload: bytes, jitter_ns: int) -> None:
        late_ns = arrival.now_ns - arrival.tick * TICK_NS - arrival.offset_ns - arrival.lag_ns
        spare_ns = to_ns(self.settings.voice_deadline_s) - max(0, late_ns - MOST_SWELL_NS)
        self._playout.jitter_ns, self._playout.is_paced = jitter_ns, self.settings.paces_speech
        self._playout.take_frame(arrival.now_ns, quality, payload, spare_ns)

    def take_stream(
        self, arrival: Arrival, stream: int, data: bytes, passages: list[Passage]
    ) -> Iterator[tuple[int, bytes]]:
        """Yields the kind and payload of each record that is for the sending half. Shots are added to `passages`."""
        if stream not in self._readers:
            self._readers[stream] = RecordReader()
        reader, now_ns = self._readers[stream], arrival.now_ns
        for record, time_ns, payload in reader.records(data):
            self._inflated_bytes += len(payload) + ENTRY_BYTES
            if self._inflated_bytes > MAX_INFLATED_BYTES:
                raise MalformedError("its stream inflates beyond any real traffic")
            if record in (RecordKind.STATE, RecordKind.END) and time_ns > arrival.tick * TICK_NS + MAX_LEAD_NS:
                raise MalformedError("a record is from the future")  # its slot would take no state until then
            if record in _KINDS:
                message = Message(self._origin, reader.channel, _KINDS[record], time_ns + arrival.offset_ns, payload)
                is_new, message = self._recall(now_ns, stream, message)
                fate = self._take_message(now_ns, message, arrival.tick * TICK_NS - time_ns) if is_new else None
                if may_hold_shots(message):
                    passages.append(Passage(stream, message, fate))
            elif record == RecordKind.RUN:
                self._take_run(now_ns, reader.channel, time_ns + arrival.offset_ns, payload)
            elif record == RecordKind.DESCRIBE:
                self.state_receiver.take_descriptors(now_ns, reader.channel, payload)
            elif record == RecordKind.SAID:
                self._marked.add(stream)
            elif record == RecordKind.STATUS:
                self._take_status(now_ns, reader.channel, time_ns + arrival.offset_ns, payload)
            elif record == RecordKind.SILENCE:
                self._remote_heartbeats.forget(reader.channel, payload)
                self._post(now_ns, Message(self._origin, reader.channel, MessageKind.SILENCE, now_ns, b"", payload))
            elif record == RecordKind.STATE:
                self.state_receiver.take_state(arrival, time_ns, payload)
            elif record == RecordKind.END:
                self.state_receiver.take_ending(now_ns, time_ns, payload)
            elif record == RecordKind.COMPLETE:
                self.state_receiver.take_completion(now_ns)
            elif record == RecordKind.TALK:
                self._playout.take_talk(now_ns, reader.channel, payload)
            elif record == RecordKind.TALK_END:
                self._playout.take_end(now_ns, payload)
            elif record == RecordKind.NOTE:
                self._take_note(now_ns, time_ns + arrival.offset_ns, reader.channel, payload)
            elif record in (RecordKind.REPAIR, RecordKind.DROPPED, RecordKind.MANAGEMENT):
                yield record, payload
            elif record != RecordKind.CHANNEL:
                self.refused["unknown_record"] += 1

    def _recall(self, now_ns: int, stream: int, message: Message) -> tuple[bool, Message]:
        """Whether it is new here, and the message as it is to be posted."""
        if not holds_event(message):
            return True, message
        is_marked = stream in self._marked
        self._marked.discard(stream)
        if self._had_earlier.has(message):
            self.refused["repeat"] += 1
            return False, message
        self._had.note(message.channel, message.time_ns, message.data)
        self.progress.note(now_ns, message.time_ns)
        return True, replace(message, was_said_here=True) if is_marked or self._said.has(message) else message

    def _take_run(self, now_ns: int, channel: int, time_ns: int, record: bytes) -> None:
        self._run_decoder = self._run_decoder or RunDecoder()
        run, sizes = self._run_decoder.decode(record)
        self._inflated_bytes += len(run)
        self._take_message(now_ns, Message(self._origin, channel, MessageKind.RUN, time_ns, run, sizes=sizes))

    def _take_note(self, now_ns: int, time_ns: int, channel: int, note: bytes) -> None:
        try:
            self._interest.take_note(now_ns, time_ns, channel, note)
        except ValueError as error:
            raise MalformedError(str(error)) from error

    def _play(self, now_ns: int, is_final: bool = False) -> None:
        for message in self._playout.play(now_ns, is_final):
            self._world.post(message)

    def _post(self, now_ns: int, message: Message) -> None:
        if not (message.subject and self._playout.holds_back(now_ns, message)):
            self._world.post(message)

    def _take_message(self, now_ns: int, message: Message, age_ns: int = 0) -> Fate | None:
        """Returns why it was dropped, if it was. The age is on the sender's clock, which no step of ours moves."""
        if len(message.data) > MAX_DATAGRAM_BYTES or (
            message.kind is MessageKind.EVENT and not dis.is_framed(message.data)
        ):
            raise MalformedError("a message could not have come from a LAN")
        self._burst_bytes += len(message.data) + ENTRY_BYTES
        may_expire = message.kind not in EXACT_KINDS and dis.is_event(message.data)
        if self._burst_bytes > MAX_BURST_BYTES:
            self.refused["burst"] += message.count
            return Fate.QUEUE_FULL
        if may_expire and age_ns > to_ns(limit_s := expiry_s(self.settings, message)):
            what = "shot" if is_shot(message) else "event"
            self.refused[f"expired_{what}"] += 1
            text = f"dropped {what}s that took over {limit_s:g} s to arrive"
            self._journal.warn_of_peer(now_ns, self.settings.name, text, f"late {what}")
            return Fate.EXPIRED
        if not message.repeat_ns:
            traffic = Traffic.EVENT if message.kind is MessageKind.EVENT else Traffic.BULK
            delay_s = max(0, now_ns - message.time_ns) / SECOND + self.state_receiver.path_us / 1e6
            self.latencies[traffic].observe(delay_s)
        self._post(now_ns, message)
        return None

    def _take_status(self, now_ns: int, channel: int, time_ns: int, payload: bytes) -> None:
        repeat_ms, at = varint.unpack(payload, 0)
        report, repeat_ns = payload[at:], repeat_ms * MILLISECOND
        subject = status.subject_of(report) if dis.is_framed(report) else None
        if subject is None:  # a later release may know more kinds of report than this one
            self._take_message(now_ns, Message(self._origin, channel, MessageKind.BULK, time_ns, report))
            return
        self._remote_heartbeats.forget(channel, subject)
        if repeat_ns and not (
            self._remote_heartbeats.has_room and SHORTEST_REPEAT_NS <= repeat_ns <= LONGEST_REPEAT_NS
        ):
            self.refused["heartbeat"] += 1
            repeat_ns = 0
        message = Message(self._origin, channel, MessageKind.STATUS, time_ns, report, subject, repeat_ns)
        self._take_message(now_ns, message)
        self._remote_heartbeats.keep(message)

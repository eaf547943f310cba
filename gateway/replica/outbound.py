"""Fills each packet for one peer process: control and events, then voice, entity state, bulk and management."""

from collections.abc import Callable
from functools import partial

from gateway.base import varint
from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate, Traffic
from gateway.interest.peer_interest import PeerInterest
from gateway.link.contract import Packet
from gateway.link.layout import MAX_PLAINTEXT_BYTES
from gateway.link.link import Link
from gateway.link.path import BASE_BYTES
from gateway.replica.management_stream import ManagementStream, Passage
from gateway.replica.messages.handover import holds_event
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.queues import Queues
from gateway.replica.messages.records import BULK_STREAM, URGENT_STREAM, RecordKind, RecordWriter
from gateway.replica.messages.run_coder import RunEncoder
from gateway.replica.overload import LEAST_BYTES, RAISED_FLOOR, THINNED_FROM_M, StateFloor
from gateway.replica.settings import PeerSettings
from gateway.replica.state.sender import StateSender
from gateway.replica.usage import source_of
from gateway.speech.allocation import OtherLoad
from gateway.world.messages import Message, MessageKind, may_hold_shots
from gateway.world.world import World

# The figures below are from `tests/bench/tuning.py`, for 1,000 and 2,000 entities on 56 kbit/s. As tuned, the mean
# error is 3.5 and 13.4 cm, and 99% of events arrive within 119 and 131 ms.
BUNDLE_NS = 20 * MILLISECOND  # Halved: 3.5 and 13.4 cm. Doubled: 3.8 and 12.9 cm.
RAPID_BUNDLE_NS = 4 * MILLISECOND  # while a source reports at frame rate, and the line has room for all its reports
# On a thin line, packets are this far apart in header times, unless they are full.
HEADERS_A_BUNDLE = 4  # Halved: 3.5 and 13.8 cm. Doubled: 4.1 and 13.6 cm.
# State would fill any line, so bulk has a share of what state is left. The share grows for as long as bulk waits, and
# state widens its steps to suit. It stops lower once state is far out, or has entities to show for the first time.
BULK_SHARE, MOST_BULK_SHARE, GUARDED_BULK_SHARE = 0.1, 0.85, 0.3
BULK_RAMP_NS = 200 * MILLISECOND
FAR_OUT_M = 2.0
# An event that has waited long leaves in a short packet, so as to arrive within the time of this many full ones.
EVENT_PACKETS = 1.4  # Halved: 3.7 and 13.1 cm, 79 and 122 ms. Doubled: 3.4 and 12.6 cm, 144 and 172 ms.
# Recoded speech waits for company until its packet's headers take no more than this share of the line.
SPEECH_HEADER_SHARE, LEAST_GATHER_NS, MOST_GATHER_NS = 0.15, 10 * MILLISECOND, 100 * MILLISECOND
CONTESTED_NS = 200 * MILLISECOND  # other messages that have waited this long are short of room
LAG_COST_MPS = 0.5  # a path that lags by a second is taken to be as bad as a threshold of this many metres
FILLING_PATIENCE = 0.1  # of the time that first sights would take on the quickest paths alone
# From this scale up, headers cost more error than waiting does, so packets grow by this share for each further scale.
STRETCH_FROM, STRETCH_A_SCALE, MOST_STRETCH = 30, 0.2, 1.9
WRITE_AHEAD = 3  # at most, uncompressed bytes for each byte of room
BLOCK_NS = MILLISECOND  # of the line, which one block of exact datagrams may take, if that is more than a packet

_RECORDS = {
    MessageKind.EVENT: RecordKind.EVENT,
    MessageKind.DATAGRAM: RecordKind.DATAGRAM,
    MessageKind.BULK: RecordKind.BULK,
    MessageKind.VOICE: RecordKind.BULK,
}


class Outbound:
    """The scheduler: shares each packet among the classes of traffic. It lasts as long as the peer's process."""

    def __init__(
        self,
        world: World,
        link: Link,
        settings: PeerSettings,
        queues: Queues,
        ledger: Ledger,
        interest: PeerInterest,
        now_ns: int,
        complete_ns: int,
    ) -> None:
        self._world, self._link, self._queues, self._ledger, self._interest = world, link, queues, ledger, interest
        self._urgent, self._bulk = RecordWriter(link, URGENT_STREAM, ledger), RecordWriter(link, BULK_STREAM, ledger)
        self.state_sender = StateSender(world, self._urgent, settings, interest, ledger, now_ns, complete_ns)
        self.management = ManagementStream(link, ledger)
        self._floor = StateFloor()
        self._run_encoder: RunEncoder | None = None
        self._control: dict[RecordKind, bytes] = {}  # the latest of each kind, until it is written
        self._now_ns = self._filled_ns = self._busy_ns = now_ns - SECOND
        self._is_behind = False
        self.lone_class: Traffic | None = None  # the one class that the last packet of this pass left waiting
        self._event_ns = NEVER  # when the oldest event that has not wholly left was heard
        self._small_room = 0
        self._load, self._ahead_bytes, self._voice_bytes = OtherLoad(now_ns), 0, 0

    @property
    def unacknowledged(self) -> int:
        return self._urgent.unacknowledged + self._bulk.unacknowledged

    @property
    def is_idle(self) -> bool:
        return self._urgent.is_idle and self._bulk.is_idle and self.state_sender.is_idle

    @property
    def has_flushed(self) -> bool:
        """Whether every message and ending has arrived, whatever of entity state has not."""
        return self._queues.is_empty and not (self.unacknowledged or self.state_sender.has_endings)

    @property
    def _payload_bps(self) -> float:
        link = self._link
        return link.rate_bps * link.packet_bytes / (link.packet_bytes + link.overhead_bytes)

    @property
    def _bundle_bytes(self) -> float:
        return self._link.rate_bps / 8 * BUNDLE_NS / SECOND

    def measure_room_for_speech(self, now_ns: int) -> None:
        link, voice = self._link, self._queues.voice
        is_contested = self.state_sender.pressure.level > 0 or self._queues.waited_ns(now_ns) > CONTESTED_NS
        is_thinned = self.state_sender.threshold_m >= THINNED_FROM_M
        self._load.note_state(now_ns, is_thinned, voice.talks.is_short or self._floor.share == RAISED_FLOOR)
        prompt_bps = self._payload_bps * link.prompt_rate_bps / link.rate_bps
        voice.talks.budget = self._load.budget(now_ns, prompt_bps, self._floor.share, is_contested)
        voice.talks.most_frame_bytes = link.most_packet_bytes
        voice.talks.most_copies = voice.copies_for(now_ns, link.loss)
        gather_ns = round(8 * link.overhead_bytes * SECOND / (SPEECH_HEADER_SHARE * link.rate_bps))
        voice.gather_ns = min(max(gather_ns, LEAST_GATHER_NS), MOST_GATHER_NS)

    def collect(self) -> list[Message]:
        return self._urgent.collect() + self._bulk.collect()

    def in_doubt(self, since_ns: int) -> list[Message]:
        return self._urgent.in_doubt(since_ns) + self._bulk.in_doubt(since_ns)

    def ask_repair(self, number: int) -> None:
        self._control[RecordKind.REPAIR] = varint.pack(number)

    def report_drops(self, counts: list[int]) -> None:
        self._control[RecordKind.DROPPED] = b"".join(map(varint.pack, counts))

    def due_ns(self) -> int:
        voice_ns = self._queues.voice.due_ns if self._urgent.is_open else NEVER
        return min(self._others_due_ns(), voice_ns, self.management.due_ns(self._busy_ns))

    def _others_due_ns(self) -> int:
        queues = self._queues
        is_open = self._urgent.is_open
        if is_open and (queues.events or queues.raised or self._control):
            return 0
        has_bulk = (queues.bulk or queues.datagrams) and self._bulk.is_open
        if has_bulk and queues.datagrams.has_event:
            return 0
        if not (
            has_bulk or self.state_sender.has_backlog or (is_open and (queues.radios or self.state_sender.has_endings))
        ):
            return self.state_sender.completion_ns
        return self.bundle_due_ns()

    def bundle_due_ns(self) -> int:
        """When whatever is not urgent is next sent, if there is any."""
        headers_ns = round(HEADERS_A_BUNDLE * 8 * self._link.overhead_bytes * SECOND / self._link.rate_bps)
        is_rapid = self._world.is_rapid(self._filled_ns) and not self.state_sender.pressure.level
        return 0 if self._is_behind else self._filled_ns + max(RAPID_BUNDLE_NS if is_rapid else BUNDLE_NS, headers_ns)

    def fill(self, now_ns: int, packet: Packet) -> None:
        self._now_ns, self.lone_class = now_ns, None
        if packet.lag_ns and packet.lag_ns > self._urgent_patience_ns(now_ns):
            self._fill_lagging(now_ns, packet)
            return
        self._small_room = self._keep_small(packet)
        queues, state_sender, room = self._queues, self.state_sender, packet.room
        owed = min(room, self._floor.owed_bytes) if state_sender.has_backlog else 0
        if queues.events.common:
            self._event_ns = min(self._event_ns, queues.events.common.head.time_ns)
        is_crowded = self._fill_urgent(now_ns, packet, owed)
        urgent_bytes = room - packet.room
        if self._event_ns == NEVER or is_crowded:
            self.management.fill_if_overdue(now_ns, packet)
        left, frame_bytes = packet.room, 0
        has_lesser = not is_crowded and (queues.radios or queues.bulk or queues.datagrams or self._bulk.waiting)
        kept_bytes = self._lesser_bytes(now_ns, left) if has_lesser else 0
        if state_sender.has_backlog or state_sender.is_due_complete(now_ns):
            share = min(owed, left) if is_crowded else left - kept_bytes
            share = min(share, max(owed, self._haste_bytes(now_ns, urgent_bytes)))
            if share > 0 and (share >= LEAST_BYTES // 2 or not is_crowded):
                bundle_bytes = 0 if is_crowded else self._bundle_bytes
                frame_bytes = state_sender.write_state(now_ns, packet, share, bundle_bytes)
        state_bytes = left - packet.room
        if not (is_crowded or self._urgent.waiting):
            self._event_ns = NEVER
        if has_lesser:
            self._fill_lesser(now_ns, packet)
        lesser_bytes = min(left - state_bytes - packet.room, kept_bytes)  # any more, state could have had
        if frame_bytes:
            self._note_frame(now_ns, packet, frame_bytes, room - packet.room)
        behind_bytes = urgent_bytes - self._ahead_bytes - self._voice_bytes
        self._load.note(now_ns, self._ahead_bytes, behind_bytes, left - packet.room)
        if urgent_bytes or packet.room < left:
            self._busy_ns = now_ns
        else:
            self.management.fill(packet, packet.room)
        self._account(now_ns, urgent_bytes + state_bytes + lesser_bytes, urgent_bytes, state_bytes)
        self.lone_class = (
            None if is_crowded or queues.radios or self._urgent.waiting else self._find_lone_class(frame_bytes)
        )

    def continue_bundle(self, now_ns: int, packet: Packet) -> bool:
        """Fill a packet in the middle of a bundle of one class, where there is nothing to share out or to adjust.

        Returns False if the packet needs `fill`, as the last of a bundle does.
        """
        room = packet.room
        if self.lone_class is None or packet.lag_ns:
            return False
        if self.lone_class is Traffic.BULK:
            size_bytes = self._bulk.send(packet, room) if self._bulk.waiting > room else 0
        elif frame_bytes := self.state_sender.write_more(now_ns, packet):
            size_bytes = room - packet.room
            self._note_frame(now_ns, packet, frame_bytes, size_bytes)
            self._floor.account(0, size_bytes, True)
        else:
            return False
        self._load.note(now_ns, 0, 0, size_bytes)
        return size_bytes > 0

    def _find_lone_class(self, frame_bytes: int) -> Traffic | None:
        queues, state_sender = self._queues, self.state_sender
        if state_sender.has_endings or self.management.is_overdue(self._now_ns):
            return None
        if self._bulk.waiting:
            return None if state_sender.has_backlog else Traffic.BULK
        is_sorted = frame_bytes and state_sender.is_roomy and state_sender.has_only_updates
        return Traffic.STATE if is_sorted and not (queues.bulk or queues.datagrams) else None

    def _note_frame(self, now_ns: int, packet: Packet, frame_bytes: int, used_bytes: int) -> None:
        self._ledger.sent_bytes[Traffic.STATE] += frame_bytes
        line_s = 8 * (used_bytes + self._link.overhead_bytes) / self._link.rate_bps
        self.state_sender.audit.note_frame(packet.number, now_ns + to_ns(line_s))

    def patience_ns(self, now_ns: int) -> int:
        """How much longer than the quickest a path may be, and still be worth using."""
        state_s = self.state_sender.threshold_m / LAG_COST_MPS if self.state_sender.pressure.level else 0
        return max(to_ns(state_s), self._queues.waited_ns(now_ns), self._urgent_patience_ns(now_ns))

    def _urgent_patience_ns(self, now_ns: int) -> int:
        """The same for the events' stream, where all that follows a chunk must wait for it."""
        filling_s = 8 * self.state_sender.backlog_bytes / self._link.prompt_rate_bps if self.state_sender.unseen else 0
        return max(self._queues.events.waited_ns(now_ns), to_ns(filling_s * FILLING_PATIENCE))

    def _fill_lagging(self, now_ns: int, packet: Packet) -> None:
        """Only what holds up nothing else: bulk, and the state of entities that the peer knows."""
        queues, room = self._queues, packet.room
        kept_bytes = self._lesser_bytes(now_ns, room) if queues.bulk or queues.datagrams or self._bulk.waiting else 0
        frame_bytes = self.state_sender.write_updates(now_ns, packet, room - kept_bytes)
        self._ledger.sent_bytes[Traffic.STATE] += frame_bytes
        self._fill_bulk(now_ns, packet)
        if packet.room < room:
            self._account(now_ns, room - packet.room, 0, frame_bytes)

    def _haste_bytes(self, now_ns: int, urgent_bytes: int) -> int:
        """The most state that may share a packet with the events in it."""
        packet_bytes = self._link.packet_bytes
        if self._event_ns == NEVER or not urgent_bytes:
            return MAX_PLAINTEXT_BYTES if self._link.has_several_paths else packet_bytes
        waited_bytes = self._link.rate_bps / 8 * (now_ns - self._event_ns) / SECOND
        most_bytes = EVENT_PACKETS * max(packet_bytes, self._bundle_bytes)
        spare_bytes = round(most_bytes - waited_bytes - urgent_bytes)
        return max(self.state_sender.referenced_bytes, spare_bytes, LEAST_BYTES if spare_bytes > 0 else 0)

    def _fill_lesser(self, now_ns: int, packet: Packet) -> None:
        queues, bulk = self._queues, self._bulk
        room = packet.room // 2 if queues.bulk or bulk.waiting else packet.room
        if queues.radios:
            self._stream(packet, self._urgent, Traffic.BULK, partial(queues.radios.take, now_ns), room)
        self._fill_bulk(now_ns, packet)

    def _fill_bulk(self, now_ns: int, packet: Packet) -> None:
        queues, bulk = self._queues, self._bulk
        if queues.datagrams:
            block_bytes = self._link.rate_bps / 8 * BLOCK_NS / SECOND
            self._stream(packet, bulk, Traffic.BULK, queues.datagrams.take, packet.room, block_bytes)
        else:
            self._stream(packet, bulk, Traffic.BULK, partial(queues.bulk.take, now_ns), packet.room)

    def _keep_small(self, packet: Packet) -> int:
        """Voice is not sent again, so with room to spare it keeps out of packets that a path might swallow.

        Returns the room of a packet that is kept small, or else 0.
        """
        excess_bytes = packet.room + self._link.overhead_bytes - BASE_BYTES
        voice = self._queues.voice
        if not voice or voice.is_crowded or self.state_sender.pressure.level or excess_bytes <= 0:
            return 0
        packet.shrink(excess_bytes)
        return packet.room

    def _fill_urgent(self, now_ns: int, packet: Packet, kept_bytes: int) -> bool:
        """Returns whether any urgent traffic is left waiting."""
        events, raised, voice, writer = self._queues.events, self._queues.raised, self._queues.voice, self._urgent
        room_before = packet.room
        while self._control:
            record, payload = self._control.popitem()
            writer.add(record, now_ns, payload)
            writer.flush(Traffic.CONTROL)
        if events.common or writer.waiting:
            self._stream(packet, writer, Traffic.EVENT, self._events(now_ns, packet, False), packet.room - kept_bytes)
        if self.state_sender.has_endings and writer.is_open and writer.waiting < self._link.packet_bytes:
            room = max(0, packet.room - writer.waiting)
            self.state_sender.write_endings(now_ns, events.named, room // (8 if events.common else 1))
            writer.send(packet, packet.room - kept_bytes)
        if raised and not events.common:
            self._stream(packet, writer, Traffic.EVENT, partial(raised.take, now_ns), packet.room - kept_bytes)
        self._ahead_bytes = room_before - packet.room
        is_first = not (events.common or raised or (self._ahead_bytes and voice.gives_way(now_ns)))
        if is_first and (voice or voice.due_ns <= now_ns):
            self._fill_voice(now_ns, packet, kept_bytes)
        self._voice_bytes = room_before - self._ahead_bytes - packet.room
        if events.has_heavy and not (events.common or raised or voice):
            self._stream(packet, writer, Traffic.EVENT, self._events(now_ns, packet, True), packet.room - kept_bytes)
        return bool(events or raised or voice) and writer.is_open

    def _events(self, now_ns: int, packet: Packet, is_heavy: bool) -> Callable[[], Message | None]:
        def take() -> Message | None:
            event = self._queues.events.take(now_ns, is_heavy)
            if event is not None:
                self.state_sender.send_referenced_state(now_ns, packet, event)
            return event

        return take

    def _fill_voice(self, now_ns: int, packet: Packet, kept_bytes: int) -> None:
        voice, writer = self._queues.voice, self._urgent
        may_overrun = kept_bytes < packet.room // 2  # a Signal may be larger than a thin line's packets
        while voice and writer.is_open:
            while report := voice.take_transmitter(now_ns, writer):
                self._write(writer, report)
            voice.announce(now_ns, writer)
            writer.flush(Traffic.VOICE)
            writer.send(packet, packet.room - kept_bytes)
            may_overrun &= packet.room >= self._small_room
            if not voice or writer.waiting or not voice.send(now_ns, packet, packet.room - kept_bytes, may_overrun):
                break
            may_overrun = False
        voice.send_repeats(now_ns, packet, packet.room - kept_bytes, may_overrun)

    def _lesser_bytes(self, now_ns: int, room: int) -> int:
        waited_ns = max(self._queues.radios.waited_ns(now_ns), self._queues.bulk.waited_ns(now_ns))
        most = (
            GUARDED_BULK_SHARE
            if self.state_sender.threshold_m > FAR_OUT_M or self.state_sender.unseen
            else MOST_BULK_SHARE
        )
        share = BULK_SHARE + (most - BULK_SHARE) * min(1.0, waited_ns / BULK_RAMP_NS)
        return max(min(room, LEAST_BYTES) // 2, round(room * share))

    def _stream(
        self,
        packet: Packet,
        writer: RecordWriter,
        traffic: Traffic,
        take: Callable[[], Message | None],
        room: int,
        block_bytes: float = 0,
    ) -> None:
        """Compress only as many messages as the room calls for, and send what fits."""
        has_more = writer.is_open
        while has_more and (short := room - writer.waiting) > 0:
            ahead_bytes = max(1.0, min(WRITE_AHEAD, writer.shrinkage)) * max(short, room // 2, block_bytes)
            while (has_more := (message := take()) is not None) and message is not None:
                self._write(writer, message)
                if writer.unflushed_bytes >= ahead_bytes:
                    break
            writer.flush(traffic)
        writer.send(packet, room)

    def _write(self, writer: RecordWriter, message: Message) -> None:
        is_pdu, repeated = message.kind is not MessageKind.SILENCE, self._queues.repeated
        if message.subject:
            (repeated.add if message.repeat_ns else repeated.discard)((message.channel, message.subject))
        if not self._interest.wants_channel(message.channel):
            self._ledger.fates[Fate.NO_CHANNEL] += is_pdu * message.count
            self._ledger.stop([message], Fate.NO_CHANNEL)
        elif not is_pdu:
            writer.add(RecordKind.SILENCE, message.time_ns, message.subject, message.channel)
        elif message.kind is MessageKind.STATUS:
            payload = varint.pack(message.repeat_ns // MILLISECOND) + message.data
            writer.add(RecordKind.STATUS, message.time_ns, payload, message.channel, source_of(message.data))
        elif message.kind is MessageKind.RUN:
            self._run_encoder = self._run_encoder or RunEncoder()
            payload, source = self._run_encoder.encode(message.data), source_of(message.data)  # a fair sample
            self._ledger.saved_bytes["compression"] += max(0, len(message.data) - len(payload))
            writer.add(RecordKind.RUN, message.time_ns, payload, message.channel, source, message.count)
        else:
            if message.was_said_there:
                writer.add(RecordKind.SAID, message.time_ns, b"")
            writer.add(_RECORDS[message.kind], message.time_ns, message.data, message.channel, source_of(message.data))
            if holds_event(message):
                writer.keep(self._now_ns, message)
            if may_hold_shots(message):
                self.management.sent.append(Passage(writer.stream, message))

    def _account(self, now_ns: int, used_bytes: int, urgent_bytes: int, state_bytes: int) -> None:
        state_sender, payload_bps = self.state_sender, self._payload_bps
        could_bytes = max(1.0, payload_bps / 8 * (now_ns - self._filled_ns) / SECOND)
        spare = 1 - used_bytes / max(could_bytes, min(self._link.packet_bytes, 4 * could_bytes))
        state_sender.adjust(
            now_ns, payload_bps, max(spare, self._floor.spare), 8 * self._link.packet_bytes / payload_bps
        )
        excess = state_sender.pressure.scales.location - STRETCH_FROM
        is_stretched = excess > 0 and not self._queues.voice.talks.nets(now_ns)
        self._link.stretch_packets(min(MOST_STRETCH, 1 + excess * STRETCH_A_SCALE) if is_stretched else 1)
        is_waiting = state_sender.has_backlog
        self._floor.account(urgent_bytes, state_bytes, is_waiting)
        self._floor.review(now_ns, payload_bps, is_waiting or state_sender.pressure.level > 0)
        queues = self._queues
        self._is_behind = is_waiting or bool(queues.bulk or queues.datagrams or queues.radios)
        self._filled_ns = now_ns

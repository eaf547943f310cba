"""Both halves of replication with one peer, and the user of its link."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from gateway.base import varint
from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, Level, Quality, Traffic
from gateway.base.snapshot import PeerSnapshot, PictureSnapshot, QueueSnapshot
from gateway.base.timers import Timer, Timers
from gateway.base.varint import MalformedError
from gateway.interest.peer_interest import PeerInterest
from gateway.link.contract import Arrival, FrameReceived, Packet, PacketSettled, StreamReceived
from gateway.link.link import Link
from gateway.replica.coding.codec import DecodeResult
from gateway.replica.inbound import Inbound
from gateway.replica.management_stream import ManagementStream
from gateway.replica.messages.events import expiry_s
from gateway.replica.messages.handover import EventHistory, EventMemory, PeerKnowledge
from gateway.replica.messages.ledger import REPORTED_DROPS, Ledger
from gateway.replica.messages.queues import Queues
from gateway.replica.messages.records import STATE_FRAME, RecordKind
from gateway.replica.messages.voice_frames import QUALITIES
from gateway.replica.outbound import Outbound
from gateway.replica.overload import AggregateBackoff, OverloadLevel, level_of
from gateway.replica.settings import PeerSettings
from gateway.world.messages import Message, MessageKind
from gateway.world.world import World

HEARING_NS = 12 * SECOND  # by when a new gateway has heard every entity with an ordinary heartbeat
LEVEL_REVIEW_NS = SECOND // 4
REPAIR_NS = SECOND // 2
BACKLOG_NS, BEHIND_NS = SECOND // 2, 5 * SECOND
STALE = 0.85  # of its life, after which an event that is sent again might expire on the way
LONGEST_PATH_US = 10_000_000


class Replicator:
    """Sends to one peer and receives from it. Its queues and counts outlast the peer's restarts."""

    def __init__(
        self,
        world: World,
        settings: PeerSettings,
        journal: Journal,
        now_ns: int,
        interest: PeerInterest,
        link: Link,
        said: EventMemory,
    ) -> None:
        self._world, self._origin, self._settings = world, interest.origin, settings
        self._interest, self.link, self._is_refused = interest, link, False
        self.withheld: list[bytes] | None = None  # set it to a list, to be given the PDUs that are left out on purpose
        self.ledger = Ledger(settings.name, journal, now_ns)
        self.management: ManagementStream | None = None  # a new one for each of the peer's processes
        self._queues = Queues(settings, self.ledger, interest)
        self._inbound = Inbound(world, interest.origin, settings, journal, interest, said)
        self._history = EventHistory()
        self.is_holding = False  # another host serves this site, so events are only remembered
        self._outbound: Outbound | None = None  # until the peer has said hello
        self._overload_level, self._backoff = OverloadLevel(settings.name, journal, now_ns), AggregateBackoff(now_ns)
        self._complete_ns = now_ns + HEARING_NS
        self._overload_level_ns = self._repair_ns = now_ns
        self._queues_ns = NEVER
        self._earlier_updates = 0
        self._earlier_drops = self._told_drops = self._drops()
        self._stalled_ns = now_ns

    def set_timers(self, timers: Timers) -> None:
        timers.set(Timer.QUEUE_EXPIRY, self._queues_ns)
        timers.set(Timer.PEER_PLAYOUT, self._inbound.deadline_ns)
        timers.set(Timer.PEER_LOST, self._inbound.lost_at_ns(self.link.heard_ns))
        if self._outbound:
            timers.set(Timer.STATE_SWEEP, self._outbound.state_sender.deadline_ns)
        if (
            self._overload_level.level != Level.CLEAR
            or self.ledger.shed_ns >= self._overload_level_ns - LEVEL_REVIEW_NS
        ):
            timers.set(Timer.OVERLOAD_REVIEW, self._overload_level_ns)

    @property
    def is_idle(self) -> bool:
        is_sent = not self._queues.waiting and self._queues.is_empty
        return is_sent and self._inbound.is_idle and (self._outbound is None or self._outbound.is_idle)

    @property
    def has_flushed(self) -> bool:
        return self._outbound is None or not self.link.up or self._outbound.has_flushed

    @property
    def is_lost(self) -> bool:
        return self._inbound.is_lost

    @property
    def pressure(self) -> int:
        return self._outbound.state_sender.pressure.level if self._outbound else 0

    @property
    def refused(self) -> Counter[str]:
        """What came from the peer and was dropped here, by reason."""
        return self._inbound.refused

    @property
    def last_event_ns(self) -> int:
        return self._inbound.progress.time_ns

    # Towards the world.

    def offer(self, now_ns: int, messages: list[Message]) -> None:
        if self.is_holding:
            self._history.hold(messages)
            return
        if self._outbound and any(message.kind is MessageKind.VOICE for message in messages):
            self._outbound.measure_room_for_speech(now_ns)
        for message in messages if not self._is_refused else ():
            self._queues.offer(now_ns, message, self.link)
        self._queues_ns = self._queues.deadline_ns

    def withhold(self, message: Message, fate: Fate) -> None:
        """Count a message that is not for this peer."""
        self.ledger.offered += 1
        self.ledger.fates[fate] += 1
        self.ledger.stop([message], fate)
        self.count_withheld(len(message.data))
        if self.withheld is not None:
            self.withheld.append(message.data)

    def count_withheld(self, size_bytes: int) -> None:
        self.ledger.saved_bytes["relevance"] += size_bytes

    def configure(self, settings: PeerSettings) -> None:
        """Take new priorities and limits. What is queued stays."""
        self._settings = self._inbound.settings = settings
        self._queues.configure(settings)
        if self._outbound:
            self._outbound.state_sender.rank(settings.entity_ranks)

    def purge(self, is_denied: Callable[[Message], bool]) -> None:
        self.ledger.fates[Fate.DENIED] += self._queues.purge(is_denied)

    def postpone_complete(self, until_ns: int) -> None:
        """Put off the COMPLETE record, on which the peer ends the entities that this process has not told it of."""
        self._complete_ns = max(self._complete_ns, until_ns)
        if self._outbound:
            self._outbound.state_sender.postpone_complete(until_ns)

    def sent_ns(self, index: int) -> int | None:
        return self._outbound.state_sender.sent_ns(index) if self._outbound else None

    def ingress(self, now_ns: int) -> None:
        self.count_delivered()
        self._inbound.write(now_ns, self.link.heard_ns)

    def count_delivered(self) -> None:
        delivered = self._outbound.collect() if self._outbound and self._outbound.unacknowledged else ()
        self._history.note_delivered(self.link.heard_ns, delivered)

    def egress(self, now_ns: int) -> None:
        """Take this pass's changes and messages, as far as the peer wants them and the rules allow."""
        outbound, withheld = self._interest.outbound, list[tuple[Message, Fate]]()
        outbound.update(now_ns, self.link.round_trip_ns)
        messages = outbound.messages(now_ns, withheld)
        for message, fate in withheld:
            self.withhold(message, fate)
        if now_ns >= outbound.membership.review_ns:
            self._backoff.observe(now_ns, self.pressure)
        regraded = outbound.regraded(now_ns, self._backoff.coarseness, self._backoff.folds_far)
        if self._outbound:
            self._outbound.state_sender.read(now_ns, regraded)
            for message in self._world.messages:
                if message.kind is MessageKind.EVENT and message.origin == self._origin:
                    self._outbound.state_sender.mark_engaged(now_ns, message)
        if messages:
            self.offer(now_ns, messages)
        if now_ns >= self._queues_ns:
            self._queues.expire(now_ns)
            self._queues_ns = self._queues.deadline_ns
        if now_ns >= self._overload_level_ns:
            self._overload_level_ns = now_ns + LEVEL_REVIEW_NS
            self._overload_level.observe(now_ns, *self._level(now_ns))
            self._tell_if_behind(now_ns)
            self._report_drops()

    def say_farewell(self, now_ns: int) -> None:
        if waiting := self.snapshot(now_ns).waiting:
            self.ledger.warn(now_ns, f"stopping with {waiting:,} messages that it has not acknowledged", "farewell")

    def snapshot(self, now_ns: int) -> PeerSnapshot:
        link, ledger, outbound = self.link.snapshot(), self.ledger, self._outbound
        sent_bytes = dict(ledger.sent_bytes)
        sent_bytes[Traffic.CONTROL] += link.sent_bytes - sum(sent_bytes.values())
        picture = (
            outbound.state_sender.snapshot(self._earlier_updates)
            if outbound
            else PictureSnapshot(0, 0, 0, 0.0, 0.0, 0.0)
        )
        return PeerSnapshot(
            name=self._settings.name,
            link=replace(link, up=link.up and not self._is_refused),
            sent_bytes=sent_bytes,
            offered=ledger.offered,
            fates=dict(ledger.fates),
            waiting=self._queues.waiting + (outbound.unacknowledged if outbound else 0),
            refused=dict(self._inbound.refused),
            level=self._overload_level.level,
            picture=picture,
            queues=self._queues.snapshot(now_ns)
            | {Traffic.STATE: outbound.state_sender.queue(now_ns) if outbound else QueueSnapshot(0, 0.0)},
            latencies={traffic: each.snapshot() for traffic, each in self._inbound.latencies.items()},
            level_s=self._overload_level.seconds(now_ns),
            saved_bytes=dict(ledger.saved_bytes),
            dropped_by_peer=dict(ledger.dropped_by_peer),
            nets=self._queues.voice.talks.nets(now_ns),
            signals={quality: self._queues.voice.signals[quality] for quality in Quality},
        )

    def _drops(self) -> list[int]:
        return [self._inbound.refused[reason] for reason in REPORTED_DROPS]

    def _report_drops(self) -> None:
        if self._outbound and (drops := self._drops()) != self._told_drops:
            self._told_drops = drops
            self._outbound.report_drops([now - then for now, then in zip(drops, self._earlier_drops, strict=True)])

    def _take_control(self, now_ns: int, record: int, payload: bytes) -> None:
        if record == RecordKind.DROPPED:
            self.ledger.take_drops(now_ns, payload)
        elif record == RecordKind.MANAGEMENT and self.management:
            self.management.inbox.append(payload)
        elif self._outbound:
            self._outbound.state_sender.repair(varint.unpack(payload, 0)[0])

    def _tell_if_behind(self, now_ns: int) -> None:
        """A queue that grows changes no level until it drops something, and by then the operator should know."""
        if not self.link.up or now_ns - self.link.heard_ns > BEHIND_NS // 2:
            self._stalled_ns = now_ns
        elif now_ns - self._stalled_ns >= BEHIND_NS and (waited_ns := self._queues.waited_ns(now_ns)) >= BEHIND_NS:
            text = f"messages have waited {waited_ns // SECOND} s for the line, which is too slow for them"
            self.ledger.warn(now_ns, text, "behind")

    def _level(self, now_ns: int) -> tuple[Level, str]:
        if now_ns - self.ledger.shed_ns < 2 * LEVEL_REVIEW_NS:
            return Level.SHEDDING, f"dropping {self.ledger.shed_reason}"
        state_sender = self._outbound.state_sender if self._outbound else None
        pressure, threshold_m = (state_sender.pressure, state_sender.threshold_m) if state_sender else (None, 0.0)
        has_backlog = self.link.up and self._queues.waited_ns(now_ns) > BACKLOG_NS
        return level_of(pressure, threshold_m, self.link.rate_bps, has_backlog)

    # As the user of the link.

    def restart(self, now_ns: int, is_refused: bool, known: PeerKnowledge) -> None:
        """A new process of the peer has said hello. If it is refused, nothing crosses either way."""
        in_doubt = self._outbound.in_doubt(known.listening_ns) if self._outbound else []
        again = self._history.take(
            known, in_doubt, lambda event: now_ns - event.time_ns > STALE * to_ns(expiry_s(self._settings, event))
        )
        if self._outbound:
            self._earlier_updates += self._outbound.state_sender.updates
            repeated = len({*map(id, in_doubt)} & {*map(id, again)})
            self.ledger.offered -= repeated
            reason = "messages that were in flight when it restarted, which may not have arrived"
            self.ledger.drop(now_ns, Fate.RESTART, reason, self._outbound.unacknowledged - repeated)
        if again:
            self._queues.put_first(now_ns, again, self.link)
            self._queues_ns = self._queues.deadline_ns
        self.is_holding = False
        self._earlier_drops = self._told_drops = self._drops()
        self.ledger.restart()
        self._queues.voice.restart()
        self._queues.repeated.clear()
        self._inbound.restart(now_ns)
        self._backoff = AggregateBackoff(now_ns)
        self._is_refused, self._outbound, self.management = is_refused, None, None
        if not self._is_refused:
            world, settings, complete_ns = self._world, self._settings, self._complete_ns
            self._outbound = Outbound(
                world, self.link, settings, self._queues, self.ledger, self._interest, now_ns, complete_ns
            )
            self.management = self._outbound.management

    def stand_aside(self, now_ns: int) -> None:
        """Another host serves this site, and has heard all that waits here."""
        self._inbound.restart(now_ns)
        self.is_holding = True
        self._history.hold(self._queues.withdraw())

    def begin_sending(self, now_ns: int) -> None:
        """Call in each pass, before the first `fill`."""
        if self._outbound:
            self._outbound.lone_class = None
        self._ask_for_packet(now_ns)

    def _ask_for_packet(self, now_ns: int) -> None:
        if self._outbound and self.link.has_several_paths:
            self.link.tolerate(self._outbound.patience_ns(now_ns))
        self.link.ask_for_packet(self._outbound.due_ns() if self._outbound else NEVER)

    def state_due_ns(self) -> int:
        """The soonest that more entity state could leave."""
        return max(self._outbound.bundle_due_ns(), self.link.free_ns) if self._outbound else 0

    def fill(self, now_ns: int, packet: Packet) -> None:
        if self._outbound:
            if self._outbound.continue_bundle(now_ns, packet):
                return
            self._outbound.fill(now_ns, packet)
        self._ask_for_packet(now_ns)

    def take(self, now_ns: int, event: StreamReceived | FrameReceived | PacketSettled) -> None:
        if isinstance(event, PacketSettled):
            self._settle(now_ns, *event)
        elif isinstance(event, FrameReceived):
            event.is_refused = not self._take_frame(event.arrival, event.kind, event.payload)
        else:
            self._take_stream(*event)

    def _take_stream(self, arrival: Arrival, stream: int, data: bytes) -> None:
        if self._outbound is None:
            return
        self._note_path()
        try:
            for record, payload in self._inbound.take_stream(arrival, stream, data, self._outbound.management.received):
                self._take_control(arrival.now_ns, record, payload)
        except MalformedError as error:
            self._inbound.refused["malformed"] += 1
            self.link.reset(arrival.now_ns, str(error))

    def _take_frame(self, arrival: Arrival, kind: int, payload: bytes) -> bool:
        if self._is_refused:
            return False
        try:
            if kind == STATE_FRAME:
                return self._take_state(arrival, payload)
            if kind in QUALITIES:
                self._inbound.take_voice(arrival, QUALITIES[kind], payload, self.link.jitter_ns)
            else:
                self._inbound.refused["unknown_frame"] += 1
        except MalformedError:
            self._inbound.refused["malformed"] += 1
            return False
        return True

    def _settle(self, now_ns: int, number: int, acknowledged: bool) -> None:
        self._queues.voice.settle(now_ns, number, acknowledged)
        if self._outbound:
            self._outbound.state_sender.settle(now_ns, number, acknowledged)

    def _note_path(self) -> None:
        self._inbound.state_receiver.path_us = min(LONGEST_PATH_US, self.link.least_round_trip_ns // 2000)

    def _take_state(self, arrival: Arrival, payload: bytes) -> bool:
        self._note_path()
        verdict = self._inbound.state_receiver.take_frame(arrival, payload)
        if verdict is DecodeResult.MISMATCH and self._outbound and arrival.now_ns >= self._repair_ns:
            self._repair_ns = arrival.now_ns + REPAIR_NS
            self._outbound.ask_repair(arrival.number)
            self.ledger.warn(
                arrival.now_ns, "its entity state did not decode, so it is asked to send it whole", "repair"
            )
        return verdict is DecodeResult.DECODED

"""One peer, as a port of the world and as the user of its link."""

from collections.abc import Callable

from gateway.base.batch import Batch
from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, Level, Traffic
from gateway.base.snapshot import PeerSnapshot, PictureSnapshot
from gateway.link.contract import Arrival, Packet
from gateway.link.link import Link
from gateway.replica.coding.ends import Verdict
from gateway.replica.inbound import Inbound
from gateway.replica.ladder import THINNED_FROM_M, Ladder
from gateway.replica.outbound import Outbound
from gateway.replica.settings import PeerSettings
from gateway.replica.traffic.ledger import Ledger
from gateway.replica.traffic.queues import Queues
from gateway.replica.traffic.records import STATE_FRAME, VOICE_FRAME
from gateway.replica.varint import MalformedError
from gateway.world.messages import Kind, Message
from gateway.world.world import World

HEARING_NS = 12 * SECOND  # by when a new gateway has heard every entity with an ordinary heartbeat
LADDER_NS = SECOND // 4
REPAIR_NS = SECOND // 2
BEHIND_NS = 5 * SECOND


class PeerPort:
    def __init__(
        self,
        world: World,
        origin: int,
        settings: PeerSettings,
        journal: Journal,
        now_ns: int,
        connect: Callable[["PeerPort"], Link],
    ) -> None:
        self._world, self._origin, self._settings = world, origin, settings
        self._ledger = Ledger(settings.name, journal)
        self._queues = Queues(settings, self._ledger)
        self._inbound = Inbound(world, origin, settings, journal)
        self._outbound: Outbound | None = None  # until the peer has said hello
        self._ladder = Ladder(settings.name, journal)
        self._complete_ns = now_ns + HEARING_NS
        self._ladder_ns = self._repair_ns = now_ns
        self._queues_ns = NEVER
        self._earlier_updates = 0
        self._stalled_ns = now_ns
        self._link = connect(self)

    @property
    def deadline_ns(self) -> int:
        painter_ns = self._outbound.painter.deadline_ns if self._outbound else NEVER
        ladder_ns = NEVER if self._ladder.level == Level.CLEAR else self._ladder_ns
        lost_ns = self._inbound.lost_at_ns(self._link.heard_ns)
        return min(self._queues_ns, self._inbound.deadline_ns, painter_ns, ladder_ns, lost_ns)

    @property
    def is_idle(self) -> bool:
        return not self._queues.waiting and self._queues.is_empty and (self._outbound is None or self._outbound.is_idle)

    @property
    def has_flushed(self) -> bool:
        return self._outbound is None or not self._link.up or self._outbound.has_flushed

    # As a port of the world.

    def carry(self, now_ns: int, origin: int, channel: int, batch: Batch) -> None:
        """A LAN's datagrams, untouched. Only exact fidelity wants them."""
        if self._settings.exact:
            for time_ns, payload in batch:
                self._queues.offer(now_ns, Message(origin, channel, Kind.DATAGRAM, time_ns, payload), self._link, 0)
            self._queues_ns = self._queues.deadline_ns

    def write(self, now_ns: int) -> None:
        self._inbound.write(now_ns, self._link.heard_ns)

    def read(self, now_ns: int) -> None:
        outbound = self._outbound
        if outbound:
            outbound.painter.read(now_ns)
        if self._world.messages and not self._settings.exact:
            self._offer(now_ns, self._world.messages)
        if now_ns >= self._queues_ns:
            self._queues.expire(now_ns)
            self._queues_ns = self._queues.deadline_ns
        if now_ns >= self._ladder_ns:
            self._ladder_ns = now_ns + LADDER_NS
            self._ladder.observe(now_ns, *self._level(now_ns))
            self._tell_if_behind(now_ns)

    def collect(self) -> None:
        """Note what has been acknowledged."""
        if self._outbound and self._outbound.unacknowledged:
            self._outbound.collect()

    def say_farewell(self, now_ns: int) -> None:
        if waiting := self.snapshot().waiting:
            self._ledger.warn(now_ns, f"stopping with {waiting:,} messages that it has not acknowledged", "farewell")

    def snapshot(self) -> PeerSnapshot:
        link, ledger, outbound = self._link.snapshot(), self._ledger, self._outbound
        sent_bytes = dict(ledger.sent_bytes)
        sent_bytes[Traffic.CONTROL] += link.sent_bytes - sum(sent_bytes.values())
        picture = (
            outbound.painter.snapshot(self._earlier_updates) if outbound else PictureSnapshot(0, 0, 0, 0.0, 0.0, 0.0)
        )
        return PeerSnapshot(
            name=self._settings.name,
            link=link,
            sent_bytes=sent_bytes,
            offered=ledger.offered,
            fates=dict(ledger.fates),
            waiting=self._queues.waiting + (outbound.unacknowledged if outbound else 0),
            refused=dict(self._inbound.refused),
            level=self._ladder.level,
            picture=picture,
        )

    def _offer(self, now_ns: int, messages: list[Message]) -> None:
        outbound, sources = self._outbound, self._settings.sources
        for message in messages:
            if message.origin < sources:
                self._queues.offer(now_ns, message, self._link, outbound.voice_bps if outbound else 0)
            elif outbound and message.kind is Kind.EVENT:
                outbound.painter.heed(now_ns, message, sources)
        self._queues_ns = self._queues.deadline_ns

    def _tell_if_behind(self, now_ns: int) -> None:
        """A queue that grows changes no level until it drops something, and by then the operator should know."""
        if not self._link.up or now_ns - self._link.heard_ns > BEHIND_NS // 2:
            self._stalled_ns = now_ns
        elif now_ns - self._stalled_ns >= BEHIND_NS and (waited_ns := self._queues.waited_ns(now_ns)) >= BEHIND_NS:
            text = f"messages have waited {waited_ns // SECOND} s for the line, which is too slow for them"
            self._ledger.warn(now_ns, text, "behind")

    def _level(self, now_ns: int) -> tuple[Level, str]:
        if now_ns - self._ledger.shed_ns < 2 * LADDER_NS:
            return Level.SHEDDING, f"dropping {self._ledger.shed_reason}"
        painter = self._outbound.painter if self._outbound else None
        if painter is None or painter.pressure.level == 0:
            return Level.CLEAR, "the line has room"
        level = Level.THINNED if painter.threshold_m >= THINNED_FROM_M else Level.COARSE
        cause = (
            f"entity state fits {self._link.rate_bps / 1e3:,.0f} kbit/s at a tolerance of {painter.threshold_m:.2f} m"
        )
        return (
            (Level.SHEDDING, "entity state does not fit at any tolerance")
            if painter.pressure.is_at_most
            else (level, cause)
        )

    # As the user of the link.

    def greeting(self) -> bytes:
        channels = sorted(self._settings.channels)
        return bytes((len(channels),)) + b"".join(channel.to_bytes(4) for channel in channels)

    def restarted(self, now_ns: int, greeting: bytes) -> None:
        channels = frozenset(int.from_bytes(greeting[1 + 4 * each : 5 + 4 * each]) for each in range(sum(greeting[:1])))
        if self._outbound:
            self._earlier_updates += self._outbound.painter.updates
            reason = "messages that were in flight when it restarted, which may not have arrived"
            self._ledger.drop(now_ns, Fate.RESTART, reason, self._outbound.unacknowledged)
        if self._settings.channels - channels:
            self._ledger.warn(
                now_ns, "it lacks a channel that this site has, so it is not sent that traffic", "channels"
            )
        self._queues.channels = channels
        self._queues.voice.restart()
        self._inbound.restart(now_ns)
        world, settings, complete_ns = self._world, self._settings, self._complete_ns
        self._outbound = Outbound(
            world, self._link, settings, self._queues, self._ledger, channels, now_ns, complete_ns
        )
        if not settings.exact:
            self._offer(now_ns, list(world.heartbeats.values()))

    def due_ns(self) -> int:
        return self._outbound.due_ns() if self._outbound else NEVER

    def fill(self, now_ns: int, packet: Packet) -> None:
        if self._outbound:
            self._outbound.fill(now_ns, packet)

    def take_stream(self, arrival: Arrival, stream: int, data: bytes) -> None:
        assert self._outbound is not None
        try:
            self._inbound.take_stream(arrival, stream, data, self._outbound.painter.repair)
        except MalformedError as error:
            self._inbound.refused["malformed"] += 1
            self._link.reset(arrival.now_ns, str(error))

    def take_frame(self, arrival: Arrival, kind: int, payload: bytes) -> bool:
        try:
            if kind == STATE_FRAME:
                return self._take_state(arrival, payload)
            if kind == VOICE_FRAME:
                self._inbound.take_voice(arrival, payload, self._link.jitter_ns)
            else:
                self._inbound.refused["unknown_frame"] += 1
        except MalformedError:
            self._inbound.refused["malformed"] += 1
            return False
        return True

    def settled(self, now_ns: int, number: int, acknowledged: bool) -> None:
        self._queues.voice.settle(number, acknowledged)
        if self._outbound:
            self._outbound.painter.settle(now_ns, number, acknowledged)

    def _take_state(self, arrival: Arrival, payload: bytes) -> bool:
        self._inbound.viewer.path_us = min(10**7, self._link.least_round_trip_ns // 2000)
        verdict = self._inbound.viewer.take_frame(arrival, payload)
        if verdict is Verdict.MISMATCH and self._outbound and arrival.now_ns >= self._repair_ns:
            self._repair_ns = arrival.now_ns + REPAIR_NS
            self._outbound.ask_repair(arrival.number)
            self._ledger.warn(
                arrival.now_ns, "its entity state did not decode, so it is asked to send it whole", "repair"
            )
        return verdict is Verdict.DECODED

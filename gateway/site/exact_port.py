"""Exact fidelity, as a `Port`: whole datagrams to and from one peer. Each end chooses for what it sends."""

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import NEVER, SECOND
from gateway.base.outcomes import Fate
from gateway.base.snapshot import Concern
from gateway.base.timers import Timer, Timers
from gateway.interest.peer_interest import PeerInterest
from gateway.lan.receiver import LanReceiver
from gateway.lan.settings import LanSettings
from gateway.replica.messages import runs
from gateway.replica.replicator import Replicator
from gateway.site.port import SiteContext
from gateway.world.messages import Message, MessageKind
from gateway.world.table import MAX_PORTS

MAX_CHANNELS = 16  # whose datagrams are interpreted
SHED_NS = 60 * SECOND  # for how long the peer is told of a loss, once the link is up
_LOSSES = (Fate.EXPIRED, Fate.QUEUE_FULL, Fate.RESTART)


class ExactPort:
    """A peer's datagrams reach the LANs untouched.

    Rules and a hub's other peers need the entities in them, though. So where there are such, each channel's datagrams
    also go to a LAN receiver of their own, whose entities and messages are hidden from the real LANs.
    """

    def __init__(self, context: SiteContext, name: str, interest: PeerInterest, replicator: Replicator) -> None:
        self._world, self._journal = context.world, context.journal
        self._name, self._interest, self._replicator = name, interest, replicator
        self.is_sending = False
        self.is_relayed = False  # this site passes traffic between the peer and others
        self.sources = np.zeros(MAX_PORTS, bool)  # the ports whose traffic goes to the peer as whole datagrams
        self.has_new_origins = False
        self.unread = 0  # datagrams of too many channels
        self._receivers: dict[int, tuple[int, LanReceiver]] = {}  # by channel, each with its origin
        self._shed_ns, self._losses = -NEVER, 0

    @property
    def origins(self) -> list[int]:
        return [origin for origin, _ in self._receivers.values()]

    def carry(self, now_ns: int, origin: int, channel: int, batch: Batch) -> None:
        """Send a LAN's datagrams, if this end is set to."""
        if not self.is_sending:
            return
        is_busy = len(batch) >= runs.LEAST_BATCH and self._replicator.link.rate_bps >= runs.LEAST_RATE_BPS
        if is_busy and len(batch.data) and not self._interest.rules:
            self._replicator.offer(now_ns, list(runs.in_runs(origin, channel, batch)))
        else:
            self._send(now_ns, [Message(origin, channel, MessageKind.DATAGRAM, *each) for each in batch])

    def ingress(self, now_ns: int) -> None:
        """It reads the peer's inbox, which the peer's port then filters and publishes."""
        inbox = self._world.inbox(self._interest.origin)
        if inbox and self._must_interpret():
            inbox[:] = [each for message in inbox for each in runs.one_by_one(message)]
            for message in inbox:
                if message.kind is MessageKind.DATAGRAM:
                    self._interpret(now_ns, message)

    def expire(self, now_ns: int) -> None:
        for channel, (origin, receiver) in self._receivers.items():
            for message in self._world.messages:
                if message.kind is MessageKind.EVENT and message.channel == channel and message.origin != origin:
                    receiver.obey(now_ns, message.time_ns, message.data)
            receiver.expire(now_ns)
        if self._receivers:
            self._interest.admit_messages()

    def egress(self, now_ns: int) -> None:
        if self.is_sending and self.is_relayed:
            datagrams = [each for each in self._world.messages if each.kind is MessageKind.DATAGRAM]
            self._send(now_ns, [each for each in datagrams if self.sources[each.origin]])

    def set_timers(self, timers: Timers) -> None:
        for _, receiver in self._receivers.values():
            timers.set(Timer.EXACT_TIMEOUTS, receiver.deadline_ns)

    def concerns(self, now_ns: int) -> list[Concern]:
        flaw = self._interest.their_flaw
        return [Concern("inexact", f'what peer "{self._name}" sends is not exact: {flaw}')] if flaw else []

    def has_shed(self, now_ns: int) -> bool:
        """Whether anything for the peer was lately dropped. Ask often. Time counts only while it can be told."""
        losses = sum(self._replicator.ledger.fates[fate] for fate in _LOSSES)
        if losses > self._losses or (now_ns < self._shed_ns and not self._replicator.link.up):
            self._losses, self._shed_ns = losses, now_ns + SHED_NS
        return now_ns < self._shed_ns

    def _must_interpret(self) -> bool:
        """Outbound rules too must know the peer's entities, to let shots at them cross."""
        interest = self._interest
        return bool(self.is_relayed or interest.inbound.rules or interest.rules.is_about_entities)

    def _interpret(self, now_ns: int, datagram: Message) -> None:
        if datagram.channel not in self._receivers:
            if len(self._receivers) >= MAX_CHANNELS:
                self.unread += 1
                return
            settings = LanSettings(f"{self._name} (peer)", datagram.channel)
            origin, self.has_new_origins = self._interest.open_port(now_ns, is_hidden=True), True
            self._receivers[datagram.channel] = origin, LanReceiver(self._world, origin, settings, self._journal)
        self._receivers[datagram.channel][1].hear(now_ns, Batch.of([datagram.data], datagram.time_ns))

    def _send(self, now_ns: int, datagrams: list[Message]) -> None:
        permitted = []
        for datagram in datagrams:
            if self._interest.rules.permit(datagram.channel, datagram.data, True, now_ns):
                permitted.append(datagram)
            else:
                self._replicator.withhold(datagram, Fate.DENIED)
        self._replicator.offer(now_ns, permitted)

"""One gateway. It takes datagrams and the time, and returns datagrams and its next deadline.

Input goes into the world as it comes. Each `advance` is then one pass: every port makes the changes that are due,
every port reads what has changed, and the links take what their lines have room for. While a LAN's output is paced
and nothing else has happened, a pass is only that output.
"""

from dataclasses import dataclass

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.snapshot import Explanation, Snapshot
from gateway.config.model import Config
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.lore import Lore
from gateway.link.cipher import Address, Cipher
from gateway.link.switchboard import Lookup, Outgoing, Switchboard
from gateway.site import settings
from gateway.site.commons import Commons
from gateway.site.explaining import explain
from gateway.site.peer import Peer
from gateway.site.ports import Ports
from gateway.site.preparation import prepare
from gateway.world.messages import Kind
from gateway.world.world import World

__all__ = ["Lookup", "Outgoing", "Output", "Site", "prepare"]

INTAKE_INTERVAL_NS = 4 * MILLISECOND
PATIENCE_NS = 40 * MILLISECOND  # twice the time for which a peer's port bundles state anyway
CALM_NS = 20 * MILLISECOND
TALKING_NS = 2 * SECOND
FLUSH_NS = 5 * SECOND


@dataclass(frozen=True, slots=True)
class Output:
    lan: list[tuple[int, Batch]]  # by the LAN's place in the config
    wan: list[Outgoing]
    lookups: list[Lookup]
    deadline_ns: int


class Site:
    intake_interval_ns = INTAKE_INTERVAL_NS  # a driver drains a busy LAN no more often than this

    def __init__(self, config: Config, cipher: Cipher, journal: Journal, now_ns: int, seed: int) -> None:
        self._world, self._cipher, self._now_ns = World(), cipher, now_ns
        self._board = Switchboard(cipher, journal, seed, config.site.uplink_bps)
        self._units = OrderOfBattle(self._world, settings.units(config))
        commons = Commons(self._world, journal, self._board, Lore(), self._units)
        self._ports = Ports(commons, config, now_ns)
        self._is_closing, self._flush_until_ns, self._talking_until_ns = False, NEVER, now_ns
        self._chores_ns = self._calm_until_ns = 0  # until the second, only the LANs' output needs a pass

    @property
    def idle(self) -> bool:
        """Whether nothing is queued, unsent or unacknowledged."""
        return self._are_lans_idle and all(peer.port.is_idle for peer in self._ports.peers)

    @property
    def patience_ns(self) -> int:
        """How long all but events may wait unread on a busy LAN.

        Speech may not, nor state at frame rate, nor what is bound for another LAN.
        """
        lans = self._ports.lans
        is_plain = len(lans) == 1 and lans[0].config.protocol == "dis" and not self._world.is_rapid(self._now_ns)
        return PATIENCE_NS if is_plain and self._now_ns >= self._talking_until_ns else 0

    @property
    def peers(self) -> list[Peer]:
        """For `plan`, which must know what is left out on purpose."""
        return self._ports.peers

    @property
    def closed(self) -> bool:
        return self._is_closing and self._flush_until_ns == NEVER and self._board.closed

    def hear(self, now_ns: int, lan: int, batch: Batch) -> None:
        """Datagrams from a LAN, without our own echo."""
        heard, messages = self._ports.lans[lan], self._world.messages
        earlier, self._calm_until_ns = len(messages), 0
        batch = heard.hear(now_ns, batch)
        if len(messages) > earlier and any(message.kind is Kind.VOICE for message in messages[earlier:]):
            self._talking_until_ns = now_ns + TALKING_NS
        for peer in self._ports.peers:
            peer.carry(now_ns, heard.origin, heard.port.settings.channel, batch)

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> None:
        self._calm_until_ns = 0
        self._board.receive(now_ns, datagram, address)

    def resolved(self, now_ns: int, peer: str, address: Address | None) -> None:
        self._calm_until_ns = 0
        self._board.resolved(now_ns, peer, address)

    def close(self, now_ns: int) -> None:
        """Flush what is queued, for a few seconds at most, and then say goodbye. Keep advancing until `closed`."""
        self._calm_until_ns = 0
        if not self._is_closing:
            self._is_closing, self._flush_until_ns = True, now_ns + FLUSH_NS

    def reconfigure(self, now_ns: int, config: Config, cipher: Cipher) -> None:
        """LANs and peers are matched by name, and only changed ones are disturbed. After a UserError, none is."""
        self._calm_until_ns = 0
        plan = self._ports.plan(config)
        if cipher.fingerprint != self._cipher.fingerprint:
            self._cipher = cipher
            self._board.rekey(now_ns, cipher)
        if config.site.uplink_bps != self._ports.config.site.uplink_bps:
            self._board.set_uplink(now_ns, config.site.uplink_bps)
        self._ports.reconfigure(now_ns, config, plan)

    def advance(self, now_ns: int) -> Output:
        ports, self._now_ns = self._ports, now_ns
        if now_ns < self._calm_until_ns:
            spoken = self._speak(now_ns)
            return Output(spoken, [], [], self._deadline_ns)
        ports.write(now_ns)
        ports.study(now_ns)
        for peer in ports.peers:
            peer.read(now_ns)
        spoken = self._speak(now_ns)
        if self._flush_until_ns != NEVER:
            self._finish_closing(now_ns)
        wan = self._board.advance(now_ns)
        self._chores_ns = min(self._flush_until_ns, self._board.deadline_ns, ports.chores_ns)
        if not (self._is_closing or self._are_lans_idle):
            self._calm_until_ns = min(self._chores_ns, now_ns + CALM_NS)
        return Output(spoken, wan, self._board.take_lookups(), self._deadline_ns)

    def snapshot(self) -> Snapshot:
        ports = self._ports
        peers = tuple(ports.repeats.counted(peer.snapshot(self._now_ns)) for peer in ports.peers)
        lans = tuple(lan.snapshot() for lan in ports.lans)
        strangers, concerns = dict(self._board.strangers), ports.concerns(self._now_ns)
        return Snapshot(ports.config.site.name, self._world.live, strangers, peers, lans, concerns, self._units.refused)

    def explain(self, now_ns: int, query: str) -> list[Explanation]:
        """For the entities with an id, as site:application:entity, or with a marking."""
        return explain(self._world, self._ports.names, self._ports.peers, query, now_ns)

    @property
    def _are_lans_idle(self) -> bool:
        return all(lan.port.is_idle for lan in self._ports.lans)

    @property
    def _deadline_ns(self) -> int:
        return min([self._chores_ns, *(lan.deadline_ns for lan in self._ports.lans)])

    def _speak(self, now_ns: int) -> list[tuple[int, Batch]]:
        spoken = [(index, batch) for index, lan in enumerate(self._ports.lans) for batch in lan.read(now_ns)]
        self._world.end_pass(now_ns)
        return spoken

    def _finish_closing(self, now_ns: int) -> None:
        has_flushed = self._are_lans_idle and all(peer.port.has_flushed for peer in self._ports.peers)
        if has_flushed or now_ns >= self._flush_until_ns:
            self._flush_until_ns = NEVER
            for peer in self._ports.peers:
                peer.port.say_farewell(now_ns)
            self._board.close(now_ns)

"""One gateway. It takes datagrams and the time, and returns datagrams and its next deadline.

Input goes into the world as it comes. Each `advance` is then one pass: every port makes the changes that are due,
every port reads what has changed, and the links take what their lines have room for.
"""

from dataclasses import dataclass
from functools import partial

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.snapshot import Snapshot
from gateway.config.model import Config
from gateway.lan.port import LanPort
from gateway.link.cipher import Address, Cipher
from gateway.link.switchboard import Lookup, Outgoing, Switchboard
from gateway.replica.port import PeerPort
from gateway.site.lans import new_lan_port
from gateway.site.preparation import prepare
from gateway.site.settings import link_settings, peer_settings
from gateway.world.world import World

__all__ = ["Lookup", "Outgoing", "Output", "Site", "prepare"]

INTAKE_INTERVAL_NS = 4 * MILLISECOND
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
        self._name, self._world = config.site.name, World()
        self._board = Switchboard(cipher, journal, seed, config.site.uplink_bps)
        self._lans = [new_lan_port(self._world, port, lan, journal) for port, lan in enumerate(config.lans)]
        self._peers: list[PeerPort] = []
        for port, peer in enumerate(config.peers, len(self._lans)):
            connect = partial(self._board.add, now_ns, link_settings(peer))
            self._peers.append(PeerPort(self._world, port, peer_settings(peer, config), journal, now_ns, connect))
        self._is_closing, self._flush_until_ns = False, NEVER

    @property
    def idle(self) -> bool:
        """Whether nothing is queued, unsent or unacknowledged."""
        return all(lan.is_idle for lan in self._lans) and all(peer.is_idle for peer in self._peers)

    @property
    def closed(self) -> bool:
        return self._is_closing and self._flush_until_ns == NEVER and self._board.closed

    def hear(self, now_ns: int, lan: int, batch: Batch) -> None:
        """Datagrams from a LAN, without our own echo."""
        self._lans[lan].hear(now_ns, batch)
        for peer in self._peers:
            peer.carry(now_ns, lan, self._lans[lan].settings.channel, batch)

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> None:
        self._board.receive(now_ns, datagram, address)

    def resolved(self, now_ns: int, peer: str, address: Address | None) -> None:
        self._board.resolved(now_ns, peer, address)

    def close(self, now_ns: int) -> None:
        """Flush what is queued, for a few seconds at most, and then say goodbye. Keep advancing until `closed`."""
        if not self._is_closing:
            self._is_closing, self._flush_until_ns = True, now_ns + FLUSH_NS

    def advance(self, now_ns: int) -> Output:
        for peer in self._peers:
            peer.collect()
            peer.write(now_ns)
        for lan in self._lans:
            lan.write(now_ns)
        for peer in self._peers:
            peer.read(now_ns)
        spoken = [(index, batch) for index, lan in enumerate(self._lans) for batch in lan.read(now_ns)]
        self._world.end_pass(now_ns)
        if self._flush_until_ns != NEVER:
            self._finish_closing(now_ns)
        wan = self._board.advance(now_ns)
        deadline_ns = min(self._flush_until_ns, self._board.deadline_ns, *[port.deadline_ns for port in self._ports])
        return Output(spoken, wan, self._board.take_lookups(), deadline_ns)

    def snapshot(self) -> Snapshot:
        peers, lans = tuple(peer.snapshot() for peer in self._peers), tuple(lan.snapshot() for lan in self._lans)
        return Snapshot(self._name, self._world.live, dict(self._board.strangers), peers, lans)

    @property
    def _ports(self) -> list[LanPort | PeerPort]:
        return [*self._lans, *self._peers]

    def _finish_closing(self, now_ns: int) -> None:
        has_flushed = all(lan.is_idle for lan in self._lans) and all(peer.has_flushed for peer in self._peers)
        if has_flushed or now_ns >= self._flush_until_ns:
            self._flush_until_ns = NEVER
            for peer in self._peers:
                peer.say_farewell(now_ns)
            self._board.close(now_ns)

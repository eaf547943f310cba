"""One gateway. It takes datagrams and the time, and returns datagrams and its next deadline."""

from dataclasses import dataclass
from typing import Any, Literal

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.kernel import compile_all
from gateway.base.memory import map_tables_on_demand
from gateway.base.selector import Pattern
from gateway.base.snapshot import Snapshot
from gateway.base.timers import Timer, Timers
from gateway.config.model import Config
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.parties import TrafficHistory
from gateway.link.cipher import Address, Cipher
from gateway.link.endpoint import Endpoint, Lookup, Outgoing
from gateway.management.inquiries import Inquiry
from gateway.observe.exercise import differing_files
from gateway.site import settings
from gateway.site.lan import LAN_TIMERS
from gateway.site.management import Management
from gateway.site.other_host import OtherHost
from gateway.site.port import SiteContext
from gateway.site.port_table import PortTable
from gateway.site.query import SiteQuery
from gateway.site.read_policy import GATHERING_NS, ReadPolicy
from gateway.site.surroundings import Surroundings
from gateway.translation.simnet.units import posting_of
from gateway.world.messages import EXACT_KINDS, MessageKind
from gateway.world.world import World

__all__ = ["Lookup", "Outgoing", "Output", "Site", "prepare"]

OUTPUT_ONLY_NS = 20 * MILLISECOND  # for how long, at most, passes do nothing but send a LAN's paced output
FLUSH_NS, HANDOVER_FLUSH_NS = 5 * SECOND, SECOND
MAX_BURSTS = 50  # shots on the console's map
# The kinds that may tell of the order of battle; and those that rules need not learn from. Where there are rules, they
# read exact datagrams for themselves.
_LISTING_UNITS = MessageKind.STATUS, MessageKind.SILENCE, MessageKind.BULK
_NAMING_NOTHING_NEW = MessageKind.VOICE, *EXACT_KINDS


def prepare() -> None:
    """Call before the first site is made."""
    map_tables_on_demand()
    compile_all()


@dataclass(frozen=True, slots=True)
class Output:
    lan: list[tuple[int, Batch]]  # by the LAN's place in the config
    wan: list[Outgoing]
    lookups: list[Lookup]
    deadline_ns: int


class Site:
    """The engine, with no sockets and no clock. A driver gives it whatever has come, and then calls `advance`."""

    def __init__(self, config: Config, cipher: Cipher, journal: Journal, now_ns: int, seed: int) -> None:
        self._world, self._cipher, self._now_ns = World(), cipher, now_ns
        self._endpoint = Endpoint(cipher, journal, seed, config.site.uplink_bps)
        self._endpoint.is_standby, self._journal = config.site.standby, journal
        self._history, self._units = TrafficHistory(), OrderOfBattle(self._world, settings.units(config))
        context = SiteContext(self._world, journal, self._endpoint, self._history, self._units)
        self._ports, self._read_policy = PortTable(context, config, now_ns), ReadPolicy()
        self._is_closing, self._flush_until_ns, self._output_only_until_ns = False, NEVER, -NEVER
        self._answered: set[str] = set()  # the peers that have sent acknowledgements, and no more, since the last pass
        self._other_host, self.timers = OtherHost(context, self._ports, now_ns), Timers()
        self.query, self._surroundings = SiteQuery(self._world, self._ports), Surroundings(self._ports)
        self.management = Management(self._world, self._ports, self.query, journal, self.snapshot)
        self.management.meet(now_ns)

    def advance(self, now_ns: int) -> Output:
        """One pass."""
        ports, self._now_ns = self._ports, now_ns
        if self._answered and now_ns < self.timers.deadline_ns and self._flush_until_ns == NEVER:
            return self._send_wan_output(now_ns)
        if not self._answered and now_ns < self._output_only_until_ns and now_ns < self.timers.full_pass_ns:
            return self._send_lan_output(now_ns)
        self._answered.clear()
        # 1. Each port puts what it has received into the world.
        for port in ports.all:
            port.ingress(now_ns)
        # 2. A message that came by two ways is kept once.
        ports.drop_duplicates(now_ns)
        # 3. Each port ends those of its entities that have timed out, or that an event has stopped.
        for port in ports.all:
            port.expire(now_ns)
        self._other_host.expire(now_ns)
        # 4. Where two ports hold one id, the entity follows its new owner.
        ports.ownership.write(now_ns)
        # 5. The site learns what rules and aggregates need to know, and decides what to ask of each peer.
        self._learn(now_ns)
        ports.routing.update(now_ns)
        # 6. Each port reads what has changed, and queues what it is to send.
        for port in ports.all:
            port.egress(now_ns)
        # 7. The management plane follows the shots, and talks to the peers' own.
        self.management.advance(now_ns)
        self._world.end_pass(now_ns)
        # 8. Each link sends what its line has room for.
        lan, wan = self._lan_output, self._transmit(now_ns)
        # 9. Everything says when it next needs a pass.
        self._set_timers(now_ns)
        return Output(lan, wan, self._endpoint.take_lookups(), self.timers.deadline_ns)

    def receive_lan(self, now_ns: int, index: int, batch: Batch) -> None:
        """Datagrams from a LAN, without our own echo."""
        self.timers.set(Timer.INPUT, -NEVER)
        lan, messages = self._ports.lans[index], self._world.messages
        earlier = len(messages)
        batch = lan.receive(now_ns, self._other_host.sift(now_ns, lan, batch))
        if len(messages) > earlier and any(message.kind is MessageKind.VOICE for message in messages[earlier:]):
            self._read_policy.note_speech(now_ns)
        for peer in self._ports.peers.values():
            peer.exact.carry(now_ns, lan.origin, lan.channel, batch)

    def receive_wan(self, now_ns: int, datagram: bytes, address: Address) -> None:
        if (name := self._endpoint.receive(now_ns, datagram, address)) is not None:
            peer = self._ports.peers[name]
            was_steady = peer.link.up and not peer.replicator.is_lost
            if not peer.take_link_events(now_ns) and was_steady and peer.link.up:
                self._answered.add(name)
                return
        self.timers.set(Timer.INPUT, -NEVER)

    def resolved(self, now_ns: int, path: str, address: Address | None) -> None:
        """The answer to a `Lookup`."""
        self.timers.set(Timer.INPUT, -NEVER)
        self._endpoint.resolved(now_ns, path, address)

    def close(self, now_ns: int) -> None:
        """Flush what is queued, for a few seconds at most, and then say goodbye. Keep advancing until `closed`."""
        self.timers.set(Timer.INPUT, -NEVER)
        if not self._is_closing:
            self._is_closing, self._flush_until_ns = True, now_ns + FLUSH_NS

    @property
    def is_standby(self) -> bool:
        return self._endpoint.is_standby

    def promote(self, now_ns: int) -> None:
        """Become the site's gateway, in place of any other host."""
        self.timers.set(Timer.INPUT, -NEVER)
        self._flush_until_ns = self._flush_until_ns if self._is_closing else NEVER
        self._endpoint.promote(now_ns)
        self._other_host.promote(now_ns)
        for peer in self._ports.peers.values():
            peer.promote(now_ns, self._other_host.is_understood)
        self._journal.info(now_ns, "This host is now the site's gateway.", "promoted")

    def demote(self, now_ns: int) -> None:
        """Flush what is queued, for a second at most, and then say goodbye. Keep advancing until `is_standby`."""
        self.timers.set(Timer.INPUT, -NEVER)
        if not self.is_standby:
            self._flush_until_ns = min(self._flush_until_ns, now_ns + HANDOVER_FLUSH_NS)

    def reconfigure(self, now_ns: int, config: Config, cipher: Cipher) -> None:
        """LANs and peers are matched by name, and only changed ones are disturbed. After a UserError, none is."""
        self.timers.set(Timer.INPUT, -NEVER)
        plan = self._ports.plan(config)
        if cipher.fingerprint != self._cipher.fingerprint:
            self._cipher = cipher
            self._endpoint.rekey(now_ns, cipher)
        if config.site.uplink_bps != self._ports.config.site.uplink_bps:
            self._endpoint.set_uplink(now_ns, config.site.uplink_bps)
        self._ports.reconfigure(now_ns, config, plan)
        self.management.meet(now_ns)

    def focus(self, now_ns: int, entity: Pattern | str, for_ns: int) -> None:
        """Ask every peer for an entity, by id or marking, in full detail and at high rank. It may raise UserError."""
        self.timers.set(Timer.INPUT, -NEVER)
        self._ports.routing.viewers.focus.ask(now_ns, entity, now_ns + for_ns)
        self._ports.routing.deadline_ns = now_ns

    def ask(self, now_ns: int, topic: Literal["entities", "lines"], pattern: str | None = None) -> Inquiry:
        """Put a question to the whole exercise. Keep advancing until it is done."""
        self.timers.set(Timer.INPUT, -NEVER)
        return self.management.ask(now_ns, topic, pattern)

    def surroundings(self, now_ns: int, peer: str | None) -> dict[str, Any]:
        shots = self.management.shots.latest(MAX_BURSTS)
        return self._surroundings.document(now_ns, peer, shots, self._world.heartbeats.values())

    def snapshot(self) -> Snapshot:
        ports = self._ports
        peers = tuple(ports.duplicate_filter.counted(peer.snapshot(self._now_ns)) for peer in ports.peers.values())
        lans = tuple(lan.snapshot() for lan in ports.lans)
        strangers, concerns = dict(self._endpoint.strangers), ports.concerns(self._now_ns)
        name, exercise = ports.config.site.name, tuple(self.management.reports.current(self._now_ns))
        if self.is_standby:  # it has no links, so none is down
            peers, exercise = (), exercise[:1]
        concerns += tuple(differing_files(exercise, ports.config.exercise_digest)) + self._other_host.concerns(
            self._now_ns
        )
        return Snapshot(
            name, self._world.live, strangers, peers, lans, concerns, self._units.refused, exercise, self.is_standby
        )

    def silences_s(self, now_ns: int) -> dict[str, float | None]:
        """For how long each peer has not been heard; or None if it never has been."""
        heard = {name: peer.link.heard_ns for name, peer in self._ports.peers.items()}
        return {name: max(0, now_ns - heard_ns) / SECOND if heard_ns else None for name, heard_ns in heard.items()}

    @property
    def idle(self) -> bool:
        """Whether nothing is queued, unsent or unacknowledged."""
        return self._are_lans_idle and all(peer.replicator.is_idle for peer in self._ports.peers.values())

    @property
    def closed(self) -> bool:
        return self._is_closing and self._flush_until_ns == NEVER and self._endpoint.closed

    @property
    def coalescing_ns(self) -> int:
        """How long all but events may wait unread on a busy LAN."""
        lans, now_ns = self._ports.lans, self._now_ns
        return self._read_policy.coalescing_ns(now_ns, len(lans) == 1 and lans[0].is_dis, self._world.is_rapid(now_ns))

    def gathering_until_ns(self, now_ns: int) -> int:
        """Until when only an event could go anywhere from the one LAN, if every peer is sent exact datagrams."""
        lans, peers = self._ports.lans, self._ports.peers.values()
        if len(lans) != 1 or not lans[0].is_dis or {peer.exact.is_sending for peer in peers} != {True}:
            return 0
        return min(self.state_due_ns, now_ns + GATHERING_NS)

    @property
    def state_due_ns(self) -> int:
        """The soonest that more entity state could leave for any peer."""
        return min([peer.replicator.state_due_ns() for peer in self._ports.peers.values()], default=NEVER)

    @property
    def _are_lans_idle(self) -> bool:
        return all(lan.interface.is_idle for lan in self._ports.lans)

    @property
    def _lan_output(self) -> list[tuple[int, Batch]]:
        lans = () if self._endpoint.is_standby else self._ports.lans
        return [(index, batch) for index, lan in enumerate(lans) for batch in lan.output]

    def _learn(self, now_ns: int) -> None:
        for message in self._world.messages:
            if message.kind not in _NAMING_NOTHING_NEW:
                self._history.hear(now_ns, message.channel, message.data)
            if message.kind in _LISTING_UNITS:
                self._surroundings.hear(message)
                if any(message.origin == lan.origin for lan in self._ports.lans):
                    self._units.hear(message)
            elif (posting := posting_of(message.data)) and any(
                message.origin == lan.origin for lan in self._ports.lans
            ):
                self._units.post(message, *posting)
        self._units.notice()

    def _transmit(self, now_ns: int) -> list[Outgoing]:
        if self._flush_until_ns != NEVER:
            self._finish_closing(now_ns)
        peers, outgoing = self._ports.peers, list[Outgoing]()
        self._endpoint.run_timers(now_ns)
        for peer in peers.values():
            if peer.link.has_events:
                peer.take_link_events(now_ns)
            peer.replicator.begin_sending(now_ns)
        for packet in self._endpoint.transmit(now_ns, outgoing):
            peers[packet.peer].replicator.fill(now_ns, packet)
        return outgoing

    def _set_timers(self, now_ns: int) -> None:
        timers = self.timers = Timers()
        for port in self._ports.all:
            port.set_timers(timers)
        timers.set(Timer.SUBSCRIPTIONS, self._ports.routing.deadline_ns)
        timers.set(Timer.OWNERSHIP, min(self._ports.ownership.deadline_ns, self._other_host.deadline_ns))
        timers.set(Timer.MANAGEMENT, self.management.deadline_ns)
        timers.set(Timer.LINK, self._endpoint.deadline_ns)
        timers.set(Timer.FLUSH, self._flush_until_ns)
        is_pacing = not (self._is_closing or self._are_lans_idle)
        self._output_only_until_ns = now_ns + OUTPUT_ONLY_NS if is_pacing else -NEVER

    def _send_lan_output(self, now_ns: int) -> Output:
        """Steps 6 and 9 for the LANs alone, which is all there is to do while nothing else has come or is due."""
        self.timers.clear(LAN_TIMERS)
        for lan in self._ports.lans:
            lan.egress(now_ns)
            lan.set_timers(self.timers)
        self._world.end_pass(now_ns)
        return Output(self._lan_output, [], [], self.timers.deadline_ns)

    def _send_wan_output(self, now_ns: int) -> Output:
        """Steps 8 and 9 for the links alone, which is all there is to do after acknowledgements."""
        while self._answered:
            self._ports.peers[self._answered.pop()].replicator.count_delivered()
        wan = self._transmit(now_ns)
        if wan:
            for peer in self._ports.peers.values():
                peer.set_timers(self.timers)
        self.timers.clear((Timer.LINK,))
        self.timers.set(Timer.LINK, self._endpoint.deadline_ns)
        return Output([], wan, self._endpoint.take_lookups(), self.timers.deadline_ns)

    def _finish_closing(self, now_ns: int) -> None:
        replicators = [peer.replicator for peer in self._ports.peers.values()]
        if now_ns >= self._flush_until_ns or (self._are_lans_idle and all(each.has_flushed for each in replicators)):
            self._flush_until_ns = NEVER
            if self._is_closing:
                for replicator in replicators:
                    replicator.say_farewell(now_ns)
                self._endpoint.close(now_ns)
            else:
                self._endpoint.stand_by()
                for peer in self._ports.peers.values():
                    peer.stand_aside(now_ns)
                self._journal.info(now_ns, "This host is now a standby.", "demoted")

"""A site's LANs and peers, kept in step with its config."""

from gateway.base.batch import Batch
from gateway.base.snapshot import Concern
from gateway.config import model
from gateway.lan.loop_guard import LoopGuard
from gateway.site import settings
from gateway.site.duplicate_filter import DuplicateFilter
from gateway.site.lan import LanPort
from gateway.site.ownership_monitor import OwnershipMonitor
from gateway.site.peer import RESET_KEYS, PeerPort
from gateway.site.port import Port, SiteContext
from gateway.site.routing import Routing
from gateway.translation.port import PortMaker

# A change to any other key of a LAN makes a new port, and to any other key of a peer, a new link.
HOST_KEYS = {
    "interface",
    "port",
    "multicast",
    "ttl",
    "listen",
    "send_to",
    "gateway_macs",
    "record",
    "record_file_bytes",
    "record_files",
}
_QUEUE_KEYS = "queue_age_s", "queue_bytes", "shot_expiry_s", "voice_deadline_s"
LIVE_KEYS = {
    "address",
    "fingerprints",
    "rate_bps",
    "named_paths",
    "adapt",
    "recode",
    "dscp",
    "mtu",
    "overhead",
    *_QUEUE_KEYS,
    *RESET_KEYS.values(),
}


def _differs(old: model.ConfigTable, new: model.ConfigTable, ignored: set[str]) -> bool:
    return any(getattr(old, key) != getattr(new, key) for key in type(old).model_fields.keys() - ignored)


class PortTable:
    """A site's ports, and the three things that stand between them: the duplicate filter, ownership and routing."""

    def __init__(self, context: SiteContext, config: model.Config, now_ns: int) -> None:
        self._context, self._world, self.config = context, context.world, config
        self.lans: list[LanPort] = []  # in the config's order
        self.peers: dict[str, PeerPort] = {}
        self.all: list[Port] = []  # in the order of a pass: each peer's exact port and its own, and then the LANs
        self.ownership = OwnershipMonitor(self._world, context.journal)
        self.duplicate_filter = DuplicateFilter(self._world, context.journal)
        self._ways: dict[int, str | LoopGuard] = {}
        self.routing = self._arrange(now_ns, config, self.plan(config), None)
        self._name_ports()

    @property
    def names(self) -> dict[int, str]:
        """Each port's name for messages, by its number."""
        names = {lan.origin: f'LAN "{lan.config.name}"' for lan in self.lans}
        return names | {
            origin: f'peer "{peer.name}"' for peer in self.peers.values() for origin in peer.interest.origins
        }

    def plan(self, config: model.Config) -> dict[str, PortMaker]:
        """The makers of the LANs that need a new port, by name. It may raise UserError, and changes nothing."""
        old = {lan.config.name: lan.config for lan in self.lans}
        fresh = (lan for lan in config.lans if lan.name not in old or _differs(old[lan.name], lan, HOST_KEYS))
        return {lan.name: lan.dialect.port_maker(lan) for lan in fresh}

    def reconfigure(self, now_ns: int, config: model.Config, plan: dict[str, PortMaker]) -> None:
        if config.site.units != self.config.site.units:
            self._context.units.restate(now_ns, settings.units(config))
        self.routing, self.config = self._arrange(now_ns, config, plan, self.routing), config
        self._name_ports()

    def concerns(self, now_ns: int) -> tuple[Concern, ...]:
        return (
            *self.routing.concerns(),
            *(concern for port in self.all for concern in port.concerns(now_ns)),
            *self.duplicate_filter.concerns(now_ns),
            *self.ownership.concerns,
        )

    def drop_duplicates(self, now_ns: int) -> None:
        """Of the messages that came by two ways, keep one."""
        for peer in self.peers.values():
            if peer.exact.has_new_origins:
                self._name_ports()
        if self._world.messages:
            self.duplicate_filter.sift(now_ns, self._ways)

    def _name_ports(self) -> None:
        names, peers = self.names, self.peers.values()
        names |= {lan.origin: f'this site, on LAN "{lan.config.name}",' for lan in self.lans}
        heard = [lan.origin for lan in self.lans] + [origin for peer in peers for origin in peer.exact.origins]
        told = {peer.interest.origin: names[peer.interest.origin] for peer in peers}
        is_hub = any(peer.config.spoke for peer in peers)
        self.ownership.name_ports({origin: names[origin] for origin in heard}, told, is_hub)
        self._ways = {origin: peer.name for peer in peers for origin in peer.interest.origins}
        self._ways |= {lan.origin: lan.loop_guard for lan in self.lans}

    def _arrange(
        self, now_ns: int, config: model.Config, plan: dict[str, PortMaker], before: Routing | None
    ) -> Routing:
        old_lans, old_peers = {lan.config.name: lan for lan in self.lans}, dict(self.peers)
        wanted = {peer.name: peer for peer in config.peers}
        for name, peer in list(old_peers.items()):
            if name not in wanted or _differs(peer.config, wanted[name], LIVE_KEYS):
                old_peers.pop(name).close(now_ns, will_return=name in wanted)
                self.duplicate_filter.forget(name)
        self.lans = [
            self._lan(now_ns, config.site.name, lan, plan[lan.name], old_lans)
            if lan.name in plan
            else old_lans.pop(lan.name)
            for lan in config.lans
        ]
        for lan in old_lans.values():
            self._world.close_port(now_ns, lan.origin)
        for peer in old_peers.values():
            peer.reconfigure(now_ns, config, wanted[peer.name])
        peers = [old_peers.get(peer.name) or PeerPort(self._context, config, peer, now_ns) for peer in config.peers]
        self.peers = {peer.name: peer for peer in peers}
        self.all = [*(port for peer in peers for port in (peer.exact, peer)), *self.lans]
        for peer in peers if plan else ():
            peer.listen_afresh(now_ns)
        origins, interest = [lan.origin for lan in self.lans], settings.interest_settings(config)
        routing = Routing(self._context, config.site.name, interest, origins, peers, now_ns)
        if before is not None:
            routing.inherit(before)
        for lan in self.lans:
            lan.follow(routing.viewers)
        return routing

    def _lan(
        self, now_ns: int, site: str, config: model.Lan, make_port: PortMaker, old_lans: dict[str, LanPort]
    ) -> LanPort:
        """A LAN that stays on its channel keeps its port number, and so its entities."""
        old, world = old_lans.get(config.name), self._world
        if old and (old.config.channel, old.config.protocol) == (config.channel, config.protocol):
            del old_lans[config.name]
            origin, unsaid = old.origin, old.interface.unsaid
            world.silence_port(now_ns, origin)
        else:
            origin, unsaid = world.open_port(now_ns), []
        lan = LanPort(self._context, site, config, origin, make_port)
        lan.interface.hear(now_ns, Batch.of([]))  # which starts its timeouts
        for message in [*(each for each in unsaid if not each.repeat_ns), *world.heartbeats.values()]:
            lan.interface.offer(now_ns, message)
        world.stir(now_ns)
        return lan

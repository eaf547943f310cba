"""A site's LANs and peers, kept in step with its config."""

from gateway.base.batch import Batch
from gateway.base.snapshot import Concern
from gateway.config import model
from gateway.lan.copies import Copies
from gateway.site import settings
from gateway.site.attachment import Attachment
from gateway.site.commons import Commons
from gateway.site.duplicates import Duplicates
from gateway.site.lans import PortMaker, lan_settings, port_maker
from gateway.site.peer import RESET_KEYS, Peer
from gateway.site.repeats import Repeats
from gateway.site.routing import Routing
from gateway.world.messages import Kind

# A change to any other key of a LAN makes a new port, and to any other key of a peer, a new link.
HOST_KEYS = {
    "interface",
    "port",
    "multicast",
    "ttl",
    "listen",
    "send_to",
    "record",
    "record_file_bytes",
    "record_files",
}
_QUEUE_KEYS = "queue_age_s", "queue_bytes", "shot_expiry_s", "voice_deadline_s"
LIVE_KEYS = {
    "address",
    "fingerprints",
    "rate_bps",
    "adapt",
    "dscp",
    "mtu",
    "overhead",
    *_QUEUE_KEYS,
    *RESET_KEYS.values(),
}
_ROLLS = (Kind.STATUS, Kind.SILENCE, Kind.BULK)  # the kinds that may tell of the order of battle
_UNSTUDIED = Kind.VOICE, Kind.DATAGRAM  # rules hear exact datagrams for themselves, and only where there are rules


def _differs(old: model.Table, new: model.Table, ignored: set[str]) -> bool:
    return any(getattr(old, key) != getattr(new, key) for key in type(old).model_fields.keys() - ignored)


class Ports:
    def __init__(self, commons: Commons, config: model.Config, now_ns: int) -> None:
        self._commons, self._world, self.config = commons, commons.world, config
        self.lans: list[Attachment] = []
        self.peers: list[Peer] = []
        self.duplicates, self.repeats = Duplicates(self._world, commons.journal), Repeats(self._world, commons.journal)
        self._ways: dict[int, str | Copies] = {}
        self.routing = self._arrange(now_ns, config, self.plan(config), None)
        self._name_ports()

    @property
    def chores_ns(self) -> int:
        """When any has something to do, other than a LAN's output."""
        deadline_ns = min(self.routing.deadline_ns, self.duplicates.deadline_ns)
        for peer in self.peers:
            deadline_ns = min(deadline_ns, peer.deadline_ns)
        for lan in self.lans:
            deadline_ns = min(deadline_ns, lan.chores_ns)
        return deadline_ns

    @property
    def names(self) -> dict[int, str]:
        """In words, by port number."""
        names = {lan.origin: f'LAN "{lan.config.name}"' for lan in self.lans}
        return names | {origin: f'peer "{peer.name}"' for peer in self.peers for origin in peer.arrivals.origins}

    def plan(self, config: model.Config) -> dict[str, PortMaker]:
        """For each LAN that needs a new port, by name. It may raise UserError, and changes nothing."""
        old = {lan.config.name: lan.config for lan in self.lans}
        fresh = (lan for lan in config.lans if lan.name not in old or _differs(old[lan.name], lan, HOST_KEYS))
        return {lan.name: port_maker(lan) for lan in fresh}

    def reconfigure(self, now_ns: int, config: model.Config, plan: dict[str, PortMaker]) -> None:
        if config.site.units != self.config.site.units:
            self._commons.units.restate(now_ns, settings.units(config))
        self.routing, self.config = self._arrange(now_ns, config, plan, self.routing), config
        self._name_ports()

    def _unrelayed(self) -> list[Concern]:
        """Sites that have no peer but this one see each other only through it."""
        leaves = [
            each for each in self.peers if each.has_met and not (each.theirs.has_other_peers or each.config.spoke)
        ]
        if len(leaves) < 2:
            return []
        names = " and ".join(f'"{each.name}"' for each in leaves[:2])
        text = f"peers {names} do not see each other. To relay between them, give each [[peer]] block spoke = true"
        is_idle = not self.lans and not any(each.config.spoke for each in self.peers)
        return [Concern("idle_hub" if is_idle else "unrelayed", text)]

    def concerns(self, now_ns: int) -> tuple[Concern, ...]:
        return (
            *self.routing.concerns(),
            *self._unrelayed(),
            *(concern for peer in self.peers for concern in peer.concerns()),
            *(concern for lan in self.lans for concern in lan.copies.concerns(now_ns)),
            *self.repeats.concerns(now_ns),
            *self.duplicates.concerns,
        )

    def write(self, now_ns: int) -> None:
        """Every port makes its changes to the world. Copies go before a LAN or a peer can take them."""
        for peer in self.peers:
            peer.write(now_ns)
            if peer.arrivals.has_new_origins:
                self._name_ports()
        for lan in self.lans:
            lan.port.collect(now_ns)
        if self._world.messages:
            self.repeats.sift(now_ns, self._ways)
        for lan in self.lans:
            lan.write(now_ns)
        self.duplicates.write(now_ns)

    def _name_ports(self) -> None:
        names, arrivals = self.names, [peer.arrivals for peer in self.peers]
        names |= {lan.origin: f'this site, on LAN "{lan.config.name}",' for lan in self.lans}
        heard = [lan.origin for lan in self.lans] + [origin for each in arrivals for origin in each.interpreted_origins]
        told = {each.origin: names[each.origin] for each in arrivals}
        is_hub = any(peer.config.spoke for peer in self.peers)
        self.duplicates.name_ports({origin: names[origin] for origin in heard}, told, is_hub)
        self._ways = {origin: peer.name for peer in self.peers for origin in peer.arrivals.origins}
        self._ways |= {lan.origin: lan.copies for lan in self.lans}

    def study(self, now_ns: int) -> None:
        """Learn what the interest layer needs from this pass, before any peer reads it."""
        for message in self._world.messages:
            if message.kind not in _UNSTUDIED:
                self._commons.lore.hear(now_ns, message.channel, message.data)
            if message.kind in _ROLLS and any(message.origin == lan.origin for lan in self.lans):
                self._commons.units.hear(message)
        self._commons.units.notice()
        self.routing.update(now_ns)

    def _arrange(
        self, now_ns: int, config: model.Config, plan: dict[str, PortMaker], before: Routing | None
    ) -> Routing:
        old_lans, old_peers = {lan.config.name: lan for lan in self.lans}, {peer.name: peer for peer in self.peers}
        wanted = {peer.name: peer for peer in config.peers}
        for name, peer in list(old_peers.items()):
            if name not in wanted or _differs(peer.config, wanted[name], LIVE_KEYS):
                old_peers.pop(name).close(now_ns, will_return=name in wanted)
                self.repeats.forget(name)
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
        self.peers = [old_peers.get(peer.name) or Peer(self._commons, config, peer, now_ns) for peer in config.peers]
        for peer in self.peers if plan else ():
            peer.listen_afresh(now_ns)
        origins, interest = [lan.origin for lan in self.lans], settings.interest_settings(config)
        routing = Routing(self._commons, config.site.name, interest, origins, self.peers, now_ns)
        if before is not None:
            routing.inherit(before)
        for lan in self.lans:
            lan.follow(self._world, routing.viewers)
        return routing

    def _lan(
        self, now_ns: int, site: str, config: model.Lan, make_port: PortMaker, old_lans: dict[str, Attachment]
    ) -> Attachment:
        """A LAN that stays on its channel keeps its port number, and so its entities."""
        old, world = old_lans.get(config.name), self._world
        if old and (old.config.channel, old.config.protocol) == (config.channel, config.protocol):
            del old_lans[config.name]
            origin, unsaid = old.origin, old.port.unsaid
            world.silence_port(now_ns, origin)
        else:
            origin, unsaid = world.open_port(now_ns), []
        journal = self._commons.journal
        port = make_port(world, origin, lan_settings(config), journal)
        lan = Attachment(config, origin, port, Copies(world, origin, port.settings.channel, config.name, site, journal))
        lan.port.hear(now_ns, Batch.of([]))  # which starts its timeouts
        for message in [*(each for each in unsaid if not each.repeat_ns), *world.heartbeats.values()]:
            lan.port.offer(now_ns, message)
        world.stir(now_ns)
        return lan

"""Questions about a site's entities and where they go, for `explain`, `plan` and the console."""

import math
from dataclasses import dataclass

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.clock import SECOND
from gateway.base.marks import MARK
from gateway.base.reports import Explanation, LanView, PeerView
from gateway.base.selector import id_text
from gateway.base.snapshot import Histogram
from gateway.config import selectors
from gateway.interest.relevance import ABSENT, AGGREGATED, DENIED, DROPPED, FAR, NEAR
from gateway.interest.zones import ZONE
from gateway.observe.counters import LAG_BOUNDS_S, HostCounters, WanCounters
from gateway.site.lan import LanPort
from gateway.site.peer import PeerPort
from gateway.site.port_table import PortTable
from gateway.world import query
from gateway.world.geodesy import to_geodetic
from gateway.world.query import Entity
from gateway.world.world import World

MAX_ANSWERS = 20
_REASONS = {
    DROPPED: "outside its interest, and it asks for nothing beyond that",
    AGGREGATED: "outside its interest, so counted in an aggregate",
    FAR: "at far detail",
    NEAR: "in full detail",
}


@dataclass(frozen=True, slots=True)
class Reach:
    """The live entities that are not a peer's own, and in what detail that peer is meant to get each."""

    rows: Ints  # numbers that stay with an entity for as long as it lives
    keys: Ints
    details: Ints  # as in `interest/relevance.py`
    locations: Table
    viewers: Table  # where the peer says that its viewers are
    aggregates: int
    is_blind: bool  # the peer has an interest, but no viewers and no areas


class SiteQuery:
    def __init__(self, world: World, ports: PortTable) -> None:
        self._world, self._ports = world, ports
        # A driver that has sockets puts its own here.
        self.host = HostCounters((), WanCounters(), Histogram(LAG_BOUNDS_S))

    def explain(self, now_ns: int, text: str) -> list[Explanation]:
        """This site's part of the answer to "why can't they see my tank?"."""
        return self.explanations(now_ns, self.find(text))

    def find(self, text: str) -> Ints:
        """The rows that fit a pattern of ids or of markings, as in a rule."""
        return query.find(self._world, selectors.entity_or_none(text), text.strip())

    def explanations(self, now_ns: int, rows: Ints) -> list[Explanation]:
        return [self._explanation(now_ns, query.entity_at(self._world, row)) for row in rows[:MAX_ANSWERS].tolist()]

    def is_down(self, lan: LanPort) -> bool:
        return any(each.name == lan.config.name and not each.up for each in self.host.lans)

    def marks(self, now_ns: int, first: int, count: int, peer: str | None) -> Table | None:
        """The live entities in so many rows of the world, or None beyond its last. `peer` sets their `detail`."""
        if first >= self._world.used:
            return None
        marks = np.zeros(min(count, self._world.used - first), MARK)
        marks = marks[: query.draw(self._world.entities, first, first + len(marks), now_ns, marks)]
        if peer in self._ports.peers:
            marks["detail"] = _details(now_ns, self._ports.peers[peer], marks["row"].astype(np.int64))
        return marks

    def reach(self, now_ns: int, name: str) -> Reach:
        world, peer = self._world, self._ports.peers[name]
        outbound, rows = peer.interest.outbound, query.live_rows_from(world, peer.interest.origins, invert=True)
        details = _details(now_ns, peer, rows)
        zones = sorted(outbound.relevance.heard.zones)
        viewers = np.array([ZONE.unpack(zone)[:3] for zone in zones], float).reshape(-1, 3)
        keys, locations = query.keys_of(world, rows), query.locations_of(world, rows)
        return Reach(
            rows,
            keys,
            details,
            locations,
            viewers,
            outbound.membership.groups,
            outbound.relevance.subscription.is_blind,
        )

    def take_withheld(self, name: str) -> list[bytes]:
        """The PDUs that rules and the peer's interest have kept from it since the last call.

        The first call starts the collecting, and they pile up until the next.
        """
        replicator = self._ports.peers[name].replicator
        withheld, replicator.withheld = replicator.withheld or [], []
        return withheld

    def _explanation(self, now_ns: int, entity: Entity) -> Explanation:
        latitude, longitude, height_m = to_geodetic(entity.location)
        others = [peer for peer in self._ports.peers.values() if entity.origin not in peer.interest.origins]
        source = next((peer for peer in self._ports.peers.values() if peer not in others), None)
        lans = [lan for lan in self._ports.lans if lan.channel == entity.channel and lan.origin != entity.origin]
        return Explanation(
            entity=id_text(entity.key),
            exercise=entity.key >> 48,
            marking=entity.marking,
            heard_on=self._ports.names.get(entity.origin, "a port that has been removed")
            + (", but denied by an inbound rule" if entity.is_denied else ""),
            heard_ago_s=_seconds(now_ns - entity.heard_ns),
            has_ended=not entity.is_live,
            position=(round(math.degrees(latitude), 6), round(math.degrees(longitude), 6), round(height_m, 1)),
            peers=tuple(_view(now_ns, peer, entity) for peer in others),
            lans=tuple(self._lan_view(lan, entity, source) for lan in lans),
            source=source.name if source else None,
            channel=entity.channel,
            key=entity.key,
        )

    def _lan_view(self, lan: LanPort, entity: Entity, source: PeerPort | None) -> LanView:
        if source and source.replicator.is_lost:
            reason = f'the link to "{source.name}", by which it comes, is down'
        elif not entity.is_live:
            reason = "it has ended, or is no longer sent here"
        elif entity.is_denied and source:
            reason = f"inbound, it is {source.interest.inbound.rules.reason(entity.row, entity.location)}"
        elif self.is_down(lan):
            reason = "the LAN is down"
        else:
            return lan.view(entity)
        return LanView(lan.config.name, False, reason)


def _seconds(time_ns: int) -> float:
    return round(max(0, time_ns) / SECOND, 3)


def _details(now_ns: int, peer: PeerPort, rows: Ints) -> Ints:
    details: Ints = peer.interest.outbound.relevance.needs.needs["detail"][rows]
    if peer.exact.is_sending:
        details = np.where(np.isin(rows, peer.interest.rules.permitted(rows, now_ns)), NEAR, DENIED)
    return details


def _view(now_ns: int, peer: PeerPort, entity: Entity) -> PeerView:
    rules, relevance = peer.interest.rules, peer.interest.outbound.relevance
    level, sent_ns = relevance.detail_of(entity.row), peer.replicator.sent_ns(entity.row)
    is_sent = False
    if not entity.is_live:
        reason = "it has ended"
    elif peer.refusal:
        reason = f"the link is refused: {peer.refusal}"
    elif not peer.link.up:
        reason = "the link is down"
    elif entity.is_denied:
        reason = "denied by an inbound rule of this site"
    elif not peer.interest.wants_channel(entity.channel):
        reason = "it has no LAN on this entity's channel"
    elif not len(rules.permitted(np.array([entity.row]), now_ns)):
        reason = rules.reason(entity.row, entity.location)
    elif level == ABSENT:
        is_sent = bool(peer.exact.sources[entity.origin])
        reason = (
            "in exact fidelity, every datagram"
            if is_sent
            else "this site does not relay between the two, since neither is its spoke"
        )
    elif level == DROPPED and relevance.subscription.is_waiting:
        reason = "it has not yet said where its viewers are"
    else:
        is_sent, reason = sent_ns is not None, _REASONS.get(level, "denied by a rule")
        if relevance.is_pinned(now_ns, entity.row) and level == NEAR:
            reason += ", since it engages one of that site's entities"
        if level >= FAR and not is_sent:
            reason += ", but it waits for room on the line"
    sent_ago_s = None if sent_ns is None else _seconds(now_ns - sent_ns)
    return PeerView(peer.name, is_sent, reason, sent_ago_s, is_sent and level == ABSENT)

"""Keeps the shot ledger up to date with what the ports do, logs this site's losses, and lists its shots."""

from collections.abc import Sequence
from itertools import islice

from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, ShotFate
from gateway.base.recent import Recent
from gateway.base.reports import Document, SiteRoute, site_name
from gateway.base.selector import fits, fits_marking, id_of, id_text
from gateway.config import selectors
from gateway.management.neighbour import Neighbour
from gateway.management.shot_ledger import Shot, ShotLedger
from gateway.site.port_table import PortTable
from gateway.site.query import SiteQuery
from gateway.wire import dis, mentions, shots
from gateway.world.messages import MessageKind, may_hold_shots
from gateway.world.table import NONE
from gateway.world.world import World

NAMED_A_LINE, LINES_A_TURN, LOG_TURN_NS = 40, 8, 2 * SECOND
PENDING_NS = 120 * SECOND  # after which no receipt is expected, from a site that can be reached
MOST_UNNAMED = 32  # shots that wait for the next turn, whose work would otherwise hold up a heavy battle
REASONS = {
    ShotFate.NO_LAN: '"{1}" has no LAN on its channel',
    ShotFate.LAN_DOWN: 'the LAN of "{1}" was down',
    ShotFate.LAN_FULL: 'the queue for the LAN of "{1}" was full',
    ShotFate.UNTRANSLATED: '"{1}" could not put it into the protocol of its LAN',
    ShotFate.EXPIRED: 'it took too long from "{0}" to "{1}", and a late hit is an unfair one',
    ShotFate.QUEUE_FULL: 'the queue from "{0}" to "{1}" was full',
    ShotFate.DENIED: 'a rule between "{0}" and "{1}" denies it',
    ShotFate.IRRELEVANT: 'it is outside the interest of "{1}"',
    ShotFate.NO_CHANNEL: '"{1}" has no LAN on its channel',
    ShotFate.UNCONFIRMED: 'the link from "{0}" to "{1}" began afresh before its receipt came',
}


class ShotTracker:
    def __init__(self, world: World, ports: PortTable, site_query: SiteQuery, journal: Journal) -> None:
        self._world, self._ports, self._query, self._journal = world, ports, site_query, journal
        self.ledger = ShotLedger()
        self.lately_lost: Recent[Shot, None] = Recent(NAMED_A_LINE)
        self._unnamed: list[Shot] = []
        self._logged_ns = -LOG_TURN_NS

    def hear(self, now_ns: int) -> None:
        """Enter the shots of this pass that came from the LANs."""
        for message in self._world.messages:
            is_shot = message.kind is MessageKind.EVENT and may_hold_shots(message)
            if is_shot and any(message.origin == lan.origin for lan in self._ports.lans):
                self._enter(now_ns, message.channel, message.data, True)
        if len(self._unnamed) > MOST_UNNAMED:
            self._name_parties()

    def take_received(self, now_ns: int, neighbour: Neighbour) -> None:
        assert neighbour.stream is not None
        published = set(map(id, self._world.messages))
        for stream, message, fate in neighbour.stream.received:
            for pdu in shots.shots_in(message.data):
                shot, is_new = self._enter(now_ns, message.channel, pdu, False)
                if id(message) in published:
                    self.ledger.settle(now_ns, shot, (), self._fate_on_lans(message.channel))
                elif is_new:  # or else it is the copy of one that came by another way
                    self.ledger.settle(now_ns, shot, (), ShotFate[(fate or Fate.DENIED).name])
                elif shot.is_own:
                    shot.fates.setdefault((), ShotFate.DELIVERED)
                self.ledger.note_received(now_ns, neighbour, stream, shot)
        neighbour.stream.received.clear()

    def take_sent(self, now_ns: int, neighbour: Neighbour) -> None:
        assert neighbour.stream is not None
        for stream, message, _ in neighbour.stream.sent:
            for pdu in shots.shots_in(message.data):
                self.ledger.note_sent(now_ns, neighbour, stream, message.channel, pdu)
        neighbour.stream.sent.clear()

    def take_stopped(self, now_ns: int) -> None:
        for name, peer in self._ports.peers.items():
            if stopped := peer.replicator.ledger.stopped:
                for message, fate in stopped:
                    self._settle(now_ns, message.channel, message.data, (name,), ShotFate[fate.name])
                stopped.clear()
        for lan in self._ports.lans:
            while lan.interface.lost:
                payload, lan_fate = lan.interface.lost.pop()
                self._settle(now_ns, lan.channel, payload, (), lan_fate)

    def turn(self, now_ns: int) -> None:
        """Call about once a second."""
        self._name_parties()
        if self.ledger.losses and now_ns - self._logged_ns >= LOG_TURN_NS:
            self._logged_ns = now_ns
            self._log_losses(now_ns)

    def involves(self, shot: Shot, party: str) -> bool:
        """Whether a pattern of ids or markings fits its shooter or its target."""
        self._name_parties()
        facts, keys = shots.facts_of(shot.pdu), selectors.entity_or_none(party)
        ids = [id_of(key) for key in (facts.shooter, facts.target) if key is not None]
        return any(fits(each, [keys]) for each in ids if keys) or any(
            fits_marking(each, [party]) for each in shot.markings
        )

    def row(self, now_ns: int, shot: Shot, routes: Sequence[SiteRoute]) -> Document:
        """As `shots --json` prints it."""
        self._name_parties()
        fates = {route[-1]: shot.fate_at(route) for route in routes}
        unsettled = "pending" if now_ns - shot.heard_ns < PENDING_NS else "unknown"
        return {
            **shots.facts_of(shot.pdu).document(*shot.markings),
            "ago_s": round((now_ns - shot.heard_ns) / SECOND, 1),
            "is_lost": shot.is_lost,
            "sites": {site: fate.name.lower() if fate else unsettled for site, (fate, _) in fates.items()},
            "reasons": {site: self._reason(fate, at) for site, (fate, at) in fates.items() if fate in REASONS},
        }

    def latest(self, most: int) -> list[Shot]:
        """The latest shots of all sites, except those that a rule of this site denies."""
        recent = islice(reversed(self.ledger.recent.values()), most)
        return [each for each in recent if each.fates.get(()) is not ShotFate.DENIED]

    def _enter(self, now_ns: int, channel: int, pdu: bytes, is_own: bool) -> tuple[Shot, bool]:
        shot, is_new = self.ledger.enter(now_ns, channel, pdu, is_own)
        if is_new and is_own:
            self._unnamed.append(shot)
        return shot, is_new

    def _settle(self, now_ns: int, channel: int, payload: bytes, route: SiteRoute, fate: ShotFate) -> None:
        for pdu in shots.shots_in(payload):
            if shot := self.ledger.find(channel, pdu):
                self.ledger.settle(now_ns, shot, route, fate)

    def _fate_on_lans(self, channel: int) -> ShotFate:
        lans = [lan for lan in self._ports.lans if lan.channel == channel]
        if not lans:
            return ShotFate.NO_LAN
        return ShotFate.LAN_DOWN if any(map(self._query.is_down, lans)) else ShotFate.DELIVERED

    def _name_parties(self) -> None:
        """Look up the markings of the new shots' shooters and targets, while those are still in the table."""
        markings: dict[tuple[int, int], str] = {}
        for shot in self._unnamed:
            names = [(shot.channel, dis.key_at(shot.pdu, at)) for at in (dis.ID_AT, mentions.TARGET_AT)]
            for name in names:
                if name not in markings:
                    row = self._world.find_anywhere(*name)
                    is_known = row != NONE and not self._world.entities.rows[row]["denied"]
                    markings[name] = mentions.marking_of(self._world.descriptor(row)) if is_known else ""
            shot.markings = markings[names[0]], markings[names[1]]
        self._unnamed.clear()

    def _reason(self, fate: ShotFate | None, route: SiteRoute) -> str:
        own_name = self._ports.config.site.name
        return REASONS[fate].format(site_name(route[:-1], own_name), site_name(route, own_name)) if fate else ""

    def _log_losses(self, now_ns: int) -> None:
        groups: dict[tuple[SiteRoute, ShotFate], list[Shot]] = {}
        self.ledger.losses[:] = [each for each in self.ledger.losses if each[0].fates.get(each[1]) is each[2]]
        for shot, route, fate in self.ledger.losses:
            groups.setdefault((route, fate), []).append(shot)
            self.lately_lost[shot] = None
        for (route, fate), lost in islice(groups.items(), LINES_A_TURN):
            more = f" and {len(lost) - NAMED_A_LINE:,} more" * (len(lost) > NAMED_A_LINE)
            names = ", ".join(map(_name, lost[:NAMED_A_LINE])) + more
            verb = "may not have reached" if fate is ShotFate.UNCONFIRMED else "did not reach"
            site = site_name(route, self._ports.config.site.name)
            self._journal.warn(now_ns, f'{names} {verb} site "{site}": {self._reason(fate, route)}', kind="lost shots")
        told = set(islice(groups, LINES_A_TURN))
        self.ledger.losses[:] = [each for each in self.ledger.losses if each[1:] not in told]


def _name(shot: Shot) -> str:
    facts, (shooter, target) = shots.facts_of(shot.pdu), shot.markings
    aim = "" if facts.target is None else f" at {target or id_text(facts.target)}"
    return f"{facts.kind.title()} {facts.event} ({shooter or id_text(facts.shooter)}{aim})"

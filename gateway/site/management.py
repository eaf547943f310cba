"""A site's management plane, as one step of its pass."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.snapshot import Snapshot
from gateway.management.inquiries import WAIT_S, Inquiries, Inquiry
from gateway.management.messages import Question, Receipts, Reports
from gateway.management.neighbour import Neighbour
from gateway.management.site_reports import MAX_PROBLEMS, PERIOD_S, SiteReports
from gateway.observe.status import Reading
from gateway.observe.summary import summary_of
from gateway.site.disclosure import Disclosure
from gateway.site.port_table import PortTable
from gateway.site.query import SiteQuery
from gateway.site.shots import ShotTracker
from gateway.world.world import World

TURN_NS = SECOND
TURN_SLACK_NS = SECOND + SECOND // 10  # a turn waits this long for a keepalive to bring a pass, to spare a wake


class Management:
    def __init__(
        self, world: World, ports: PortTable, site_query: SiteQuery, journal: Journal, snapshot: Callable[[], Snapshot]
    ) -> None:
        self._world, self._ports, self._query, self._snapshot = world, ports, site_query, snapshot
        self.reports, self.shots = SiteReports(), ShotTracker(world, ports, site_query, journal)
        self.disclosure = Disclosure(world, ports, site_query)
        self._inquiries = Inquiries(self.disclosure)
        self._neighbours: dict[str, Neighbour] = {}
        self._reading: Reading | None = None  # of the last summary
        self._turn_ns = -NEVER

    @property
    def deadline_ns(self) -> int:
        return min(self._turn_ns + TURN_SLACK_NS if self._neighbours else NEVER, self._inquiries.deadline_ns)

    def ask(self, now_ns: int, topic: Literal["entities", "lines"], pattern: str | None = None) -> Inquiry:
        """Put a question to the whole exercise. Keep advancing the site until the inquiry is done."""
        return self._inquiries.ask(now_ns, Question("q", 0, WAIT_S, topic, pattern))

    def listed_shots(self, now_ns: int, party: str, only_lost: bool, most: int) -> Iterator[dict[str, Any] | None]:
        """This site's shots, the newest first. None is yielded for each one left out, so that the caller can pause."""
        routes, ledger = self.reports.routes, self.shots.ledger
        is_whole = party == "*" and not only_lost
        for shot in list(islice(reversed(ledger.own), most if is_whole else None)):
            is_wanted = is_whole or ((shot.is_lost or not only_lost) and self.shots.involves(shot, party))
            yield self.shots.row(now_ns, shot, routes) if is_wanted else None
            if not (most := most - is_wanted):
                return

    def lost_shots(self, now_ns: int, most: int) -> list[dict[str, Any]]:
        return [
            self.shots.row(now_ns, shot, self.reports.routes) for shot in islice(reversed(self.shots.lately_lost), most)
        ]

    def meet(self, now_ns: int) -> None:
        """Follow the config's peers, and their restarts."""
        before, self._neighbours, self._turn_ns = self._neighbours, {}, -NEVER
        for name, peer in self._ports.peers.items():
            stream, known = peer.replicator.management, before.pop(name, None)
            if known and (known.stream is not stream or known.link is not peer.link):
                self._part_with(now_ns, known)
                known = None
            self._neighbours[name] = known or Neighbour(now_ns, name, False, peer.link, stream, peer.replicator.refused)
            self._neighbours[name].is_spoke = peer.config.spoke
        for known in before.values():
            self._part_with(now_ns, known)
        self._inquiries.neighbours = list(self._neighbours.values())
        self.reports.meet(self._inquiries.neighbours)
        self.reports.is_private = not self._ports.config.site.share_status

    def advance(self, now_ns: int) -> None:
        """After the ports' egress, and before the pass's messages are cleared."""
        peers = self._ports.peers
        if any(each.stream is not peers[name].replicator.management for name, each in self._neighbours.items()):
            self.meet(now_ns)
        self.shots.hear(now_ns)
        for neighbour in self._neighbours.values():
            if (stream := neighbour.stream) and (stream.received or stream.sent or stream.inbox):
                self._hear(now_ns, neighbour)
        self.shots.take_stopped(now_ns)
        self._inquiries.expire(now_ns)
        if now_ns >= self._turn_ns:
            self._turn_ns = now_ns + TURN_NS
            self._turn(now_ns)

    def _part_with(self, now_ns: int, neighbour: Neighbour) -> None:
        if neighbour.stream:
            self._hear(now_ns, neighbour)
            self.shots.ledger.give_up(now_ns, neighbour)

    def _hear(self, now_ns: int, neighbour: Neighbour) -> None:
        self.shots.take_received(now_ns, neighbour)
        self.shots.take_sent(now_ns, neighbour)
        for record in neighbour.records(now_ns):
            if isinstance(record, Receipts):
                self.shots.ledger.take(now_ns, neighbour, record)
            elif neighbour is not self._neighbours.get(neighbour.name):
                continue
            elif isinstance(record, Reports):
                self.reports.take(now_ns, neighbour, record)
            elif isinstance(record, Question):
                self._inquiries.take_question(now_ns, neighbour, record)
            else:
                self._inquiries.take_reply(now_ns, neighbour, record)

    def _turn(self, now_ns: int) -> None:
        """The work that is done about once a second: summaries, the log of lost shots, and receipts."""
        last, links_up = self._reading, [each.is_up for each in self._neighbours.values()]
        is_due = last is None or now_ns - last.time_ns >= PERIOD_S * SECOND
        if is_due or (last and [peer.link.up for peer in last.snapshot.peers] != links_up):
            self._reading = Reading(now_ns, self._snapshot())
            summary = summary_of(last or self._reading, self._reading, self._query.host, self.reports.own_name_of)
            problems, digest = summary.problems[:MAX_PROBLEMS], self._ports.config.exercise_digest
            self.reports.publish(now_ns, summary._replace(problems=problems, exercise_digest=digest))
        # This is decided once. With many sites, reports are written in every turn, and would keep the receipts out.
        clear = [each for each in self._neighbours.values() if each.is_clear]
        for neighbour in clear:
            self.shots.ledger.send(now_ns, neighbour)
        self.reports.send(now_ns, clear)
        self.shots.turn(now_ns)
        for name, neighbour in self._neighbours.items():
            self._ports.peers[name].replicator.ledger.usage.turn(now_ns, neighbour.link.sent_bytes)

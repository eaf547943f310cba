"""Every site's latest summary. Hubs pass them on as they do traffic, each link at the pace that its share allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.reports import SiteReport, SiteRoute, SiteSummary, Standing
from gateway.management import messages
from gateway.management.messages import Reports
from gateway.management.neighbour import Neighbour, Purpose

PERIOD_S = 5
MAX_SITES = 512
MAX_LINKS, MAX_PROBLEMS = 64, 16  # in one summary
MAX_PROMISE_S = 3600  # each report promises the next within some time, and is late after that
UNNAMED_NS = 60 * SECOND  # a site behind a private hub is forgotten once its report is this late
FULL_RECORD_BYTES = 2000  # a record takes no more reports once it is this long, before compression
SHRINKAGE = 0.6  # what compression leaves of a report, until that has been measured


@dataclass(slots=True)
class _Entry:
    standing: Standing
    summary: SiteSummary | None
    made_ns: int  # NEVER if the site has not been heard from
    late_ns: int


@dataclass(slots=True)
class _Told:
    """What one neighbour has been told."""

    sent: dict[SiteRoute, tuple[int, object]] = field(default_factory=dict)  # when, and the gist
    shrinkage: float = SHRINKAGE
    report_bytes: float = 0.0  # the mean, before compression


def _gist(report: SiteReport) -> object:
    """The part of a report that is urgent. When it changes, the report is sent first, and at once."""
    summary = report.summary
    return report.standing, summary and (
        summary.problems,
        summary.exercise_digest,
        [(link.peer, link.up) for link in summary.links],
    )


class SiteReports:
    def __init__(self) -> None:
        self._entries: dict[SiteRoute, _Entry] = {}
        self._told: WeakKeyDictionary[Neighbour, _Told] = WeakKeyDictionary()
        self._neighbours: dict[str, Neighbour] = {}
        self.is_private = False

    def meet(self, neighbours: Sequence[Neighbour]) -> None:
        """Follow a change of peers, and forget the sites behind those that have gone."""
        self._neighbours = {each.name: each for each in neighbours}
        self._entries = {
            route: each for route, each in self._entries.items() if not route or route[0] in self._neighbours
        }
        for name in self._neighbours:
            self._entries.setdefault((name,), _Entry("late", None, NEVER, NEVER))

    def publish(self, now_ns: int, summary: SiteSummary) -> None:
        self._entries[()] = _Entry("reporting", summary, now_ns, now_ns + 2 * PERIOD_S * SECOND)

    def own_name_of(self, peer: str) -> str:
        """What a peer calls itself, if that differs from this site's name for it; or else nothing."""
        summary = self._entries[peer,].summary
        return summary.name if summary and summary.name != peer else ""

    @property
    def routes(self) -> list[SiteRoute]:
        """The route to each other site, the shortest first. A site's name is listed once."""
        routes: dict[str, SiteRoute] = {}
        for route in sorted(filter(None, self._entries), key=len):
            routes.setdefault(route[-1], route)
        return list(routes.values())

    def current(self, now_ns: int) -> list[SiteReport]:
        return [self._report(now_ns, route) for route in ([()] if () in self._entries else []) + self.routes]

    def take(self, now_ns: int, neighbour: Neighbour, record: Reports) -> None:
        for (behind, standing, age_s, summary), promise_s in record.reports:
            route = neighbour.name, *behind
            is_sound = neighbour.may_speak_for(behind) and (standing == "reporting") == (summary is not None)
            if not is_sound or (summary and (len(summary.links) > MAX_LINKS or len(summary.problems) > MAX_PROBLEMS)):
                neighbour.refused["malformed"] += 1
            elif route not in self._entries and len(self._entries) >= MAX_SITES:
                neighbour.refused["management_limit"] += 1
            else:
                made_ns = NEVER if age_s is None else now_ns - to_ns(min(max(age_s, 0), 1e9))
                late_ns = now_ns + to_ns(min(max(promise_s, 0), MAX_PROMISE_S))
                self._entries[route] = _Entry(standing, summary, made_ns, late_ns)
                self._forget_removed(route, summary)
        if self._entries[neighbour.name,].standing == "private":  # so it lists no links to show who has left
            for route in [each for each in self._entries if each[1:] and each[0] == neighbour.name]:
                if now_ns - self._entries[route].late_ns > UNNAMED_NS:
                    del self._entries[route]

    def send(self, now_ns: int, targets: Sequence[Neighbour]) -> None:
        """Call about once a second, with the neighbours that are clear."""
        ready = [each for each in targets if each.has_credit(now_ns, Purpose.REPORTS)]
        reports = self.current(now_ns) if ready else []
        if self.is_private and reports:
            reports[0] = SiteReport((), "private", reports[0].age_s, None)
        gists = [(report, _gist(report)) for report in reports]
        for target in ready:
            sources = {name for name, each in self._neighbours.items() if each.relays_to(target)}
            passed = [each for each in gists if not each[0].route or each[0].route[0] in sources]
            self._send(now_ns, target, [each for each in passed if len(each[0].route) < messages.MAX_HOPS])

    def _send(self, now_ns: int, target: Neighbour, gists: list[tuple[SiteReport, object]]) -> None:
        told = self._told.setdefault(target, _Told())
        told.sent = {report.route: told.sent.get(report.route, (-NEVER, None)) for report, _ in gists}
        news = [each for each in gists if told.sent[each[0].route][1] != each[1]]
        others = [each for each in gists if told.sent[each[0].route][1] == each[1]]
        others.sort(key=lambda each: told.sent[each[0].route][0])
        if not news and not (others and now_ns - told.sent[others[0][0].route][0] >= to_ns(PERIOD_S - 0.5)):
            return
        waiting = iter(news + [each for each in others if now_ns - told.sent[each[0].route][0] >= SECOND])
        while target.has_credit(now_ns, Purpose.REPORTS) and (batch := list(self._fill(now_ns, told, waiting))):
            sizes_bytes = sum(size_bytes for _, size_bytes in batch)
            told.report_bytes = sizes_bytes / len(batch)
            round_s = len(gists) * told.report_bytes * told.shrinkage / target.bytes_a_second(Purpose.REPORTS)
            grace_s = 2 * max(PERIOD_S, round_s)
            promised = tuple((each, round(self._remaining_s(now_ns, each) + grace_s)) for each, _ in batch)
            cost_bytes = target.send(now_ns, Purpose.REPORTS, Reports("s", promised))
            told.shrinkage = max(cost_bytes / sizes_bytes, 0.8 * told.shrinkage)

    @staticmethod
    def _fill(
        now_ns: int, told: _Told, waiting: Iterator[tuple[SiteReport, object]]
    ) -> Iterator[tuple[SiteReport, int]]:
        """As many reports as make one record, each with its size."""
        total_bytes = 0
        for report, gist in waiting:
            told.sent[report.route], size_bytes = (now_ns, gist), len(messages.pack(Reports("s", ((report, 0),))))
            yield report, size_bytes
            if (total_bytes := total_bytes + size_bytes) >= FULL_RECORD_BYTES:
                return

    def _remaining_s(self, now_ns: int, report: SiteReport) -> float:
        return min(max(self._entries[report.route].late_ns - now_ns, 0) / SECOND, MAX_PROMISE_S / 2)

    def _report(self, now_ns: int, route: SiteRoute) -> SiteReport:
        entry, standing = self._entries[route], self._entries[route].standing
        on_the_way = [self._entries.get(route[:end]) for end in range(1, len(route))]
        if route and (
            not self._neighbours[route[0]].is_up or any(each and each.standing == "silent" for each in on_the_way)
        ):
            standing = "silent"
        elif route and standing != "silent" and now_ns >= entry.late_ns:
            standing = "late"
        age_s = None if entry.made_ns == NEVER else max(0, now_ns - entry.made_ns) // SECOND
        return SiteReport(route, standing, age_s, entry.summary if standing == "reporting" else None)

    def _forget_removed(self, route: SiteRoute, summary: SiteSummary | None) -> None:
        """A site that its hub no longer lists has left the exercise."""
        if summary and len(route) < messages.MAX_HOPS:
            peers, hops = {link.peer for link in summary.links}, len(route)
            for gone in [
                each for each in self._entries if each[:hops] == route and each[hops:] and each[hops] not in peers
            ]:
                del self._entries[gone]

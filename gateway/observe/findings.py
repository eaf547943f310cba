"""The sites' findings, put together as `explain --json` and `top --json` print them. The fields are public."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict

from gateway.base.reports import (
    Document,
    Explanation,
    Finding,
    LineUse,
    PeerView,
    SiteReport,
    SiteRoute,
    Talker,
    site_name,
)

MAX_ENTITIES = 20
_MUTE, _LACKING = "did not answer", "does not have it yet, or says no more"


def explanation(findings: Sequence[Finding], reports: Sequence[SiteReport], own_name: str) -> Document:
    """Each entity as this site has it, or else as its owner has, with its fate at every site."""
    views: dict[tuple[int, int], dict[SiteRoute, list[Explanation]]] = {}
    for finding in findings:
        for each in finding.entities:
            views.setdefault((each.channel, each.key), {}).setdefault(finding.route, []).append(each)
    entities = []
    for by_route in list(views.values())[:MAX_ENTITIES]:
        trace = _Trace({route: each[0] for route, each in by_route.items()}, findings, reports, own_name)
        for each in by_route.get(()) or by_route[trace.source][:1]:
            there = "" if () in by_route else f' of site "{trace.name(trace.source)}"'
            fields = {name: value for name, value in asdict(each).items() if name not in ("channel", "key", "source")}
            entities.append(fields | {"heard_on": each.heard_on + there, "sites": trace.sites()})
    # Once an entity is found, only the sites on its way are asked. So another site's silence means nothing.
    unreachable = _cut_off(reports) if entities else _unanswered(reports, findings)
    return {"entities": entities, "may_have_more": len(views) >= MAX_ENTITIES, "unreachable": unreachable}


def _cut_off(reports: Sequence[SiteReport]) -> list[str]:
    return [each.route[-1] for each in reports if each.standing == "silent"]


def _unanswered(reports: Sequence[SiteReport], findings: Sequence[Finding]) -> list[str]:
    """For a question that went to every site: those that are cut off, or gave no answer."""
    answered = {(), *(each.route for each in findings)}
    return [each.route[-1] for each in reports if each.standing == "silent" or each.route not in answered]


class _Trace:
    """One entity's way. Routes from this site make a tree, and the entity spreads along it from its source."""

    def __init__(
        self,
        views: dict[SiteRoute, Explanation],
        findings: Sequence[Finding],
        reports: Sequence[SiteReport],
        own_name: str,
    ) -> None:
        self._views, self._own_name = views, own_name
        self._answered = {each.route for each in findings}
        # In a mesh, a site's finding comes by way of the site that sends it the entity.
        self._routes = {self.name(each): each for each in ((), *(one.route for one in reports), *views)}
        self.source = min(views, key=lambda route: (views[route].has_ended, self._is_passed_on(route)))

    def name(self, route: SiteRoute) -> str:
        return site_name(route, self._own_name)

    def sites(self) -> list[Document]:
        verdicts = [(route, *self._verdict(route)) for route in self._routes.values()]
        return [
            {"site": self.name(route), "is_shown": is_shown, "decided_at": self.name(at), "reason": reason}
            for route, is_shown, at, reason in sorted(verdicts, key=lambda each: each[0] != self.source)
        ]

    def _verdict(self, route: SiteRoute) -> tuple[bool | None, SiteRoute, str]:
        """Whether a site's LAN is shown it, which site decided that, and why. None if that is not known."""
        here, reason, is_exact = self.source, "", False
        if route == here and self._views[here].source is None:
            view = self._views[here]
            return (
                not view.has_ended,
                here,
                "it has ended" if view.has_ended else f"its simulator is on {view.heard_on}",
            )
        for step in self._steps(route):
            if here not in self._views:
                break
            if (hop := self._hop(here, step)) is None:
                return None, here, "it comes from that side, where no site has answered for it"
            if not hop.is_sent:
                return False, here, f'"{self.name(here)}" does not send it to "{self.name(step)}": {hop.reason}'
            here, reason, is_exact = self._routes.get(self.name(step), step), hop.reason, hop.is_exact
        return self._on_the_lans(here, route, reason, is_exact)

    def _on_the_lans(
        self, here: SiteRoute, route: SiteRoute, reason: str, is_exact: bool
    ) -> tuple[bool | None, SiteRoute, str]:
        view = self._views.get(here)
        if view is None and here in self._answered and is_exact and here == route:
            return True, here, reason
        if view is None:
            is_mute = here not in self._answered
            return None, here, f'it is sent to "{self.name(here)}", which {_MUTE if is_mute else _LACKING}'
        if view.lans and all(each.is_shown for each in view.lans):
            return True, here, reason or "shown"
        hidden = "; ".join(f'LAN "{each.lan}": {each.reason}' for each in view.lans if not each.is_shown)
        return any(each.is_shown for each in view.lans), here, hidden or "it has no LAN on that channel"

    def _steps(self, route: SiteRoute) -> list[SiteRoute]:
        """From the source, which is left out. Two of this site's peers may well have a link of their own."""
        shared = next((end for end in range(len(route), 0, -1) if route[:end] == self.source[:end]), 0)
        up = [self.source[:end] for end in range(len(self.source) - 1, shared - 1, -1)]
        down = [route[:end] for end in range(shared + 1, len(route) + 1)]
        if up and down and self._hop([self.source, *up][-2], down[0]):
            up.pop()
        return up + down

    def _hop(self, here: SiteRoute, step: SiteRoute) -> PeerView | None:
        peers = self._views[here].peers if here in self._views else ()
        return next((each for each in peers if each.peer == self._name_at(here, step)), None)

    def _is_passed_on(self, route: SiteRoute) -> int:
        """0 at its owner, and 1 where it comes from a site that has not answered for it."""
        source = self._views[route].source
        return 0 if source is None else 1 + any(self._name_at(route, each) == source for each in self._views)

    def _name_at(self, here: SiteRoute, other: SiteRoute) -> str:
        """A site's finding has a blank for the name of the peer that asked it."""
        return "" if here and self.name(other) == self.name(here[:-1]) else self.name(other)


def talkers(findings: Sequence[Finding], reports: Sequence[SiteReport], own_name: str) -> Document:
    """Each list has the heaviest first. A simulator is listed once for each line that it uses."""
    lines = [
        ({"from": site_name(each.route, own_name), "to": line.peer or site_name(each.route[:-1], own_name)}, line)
        for each in findings
        for line in each.lines
    ]
    return {
        "lines": sorted((ends | _totals(line) for ends, line in lines), key=lambda each: -each["bps"]),
        "talkers": _heaviest(lines, "simulator", lambda each: each.simulator),
        "pdu_types": _heaviest(lines, "pdu_type", lambda each: each.pdu_type),
        "nets": _heaviest(lines, "frequency_hz", lambda each: each.frequency_hz),
        "invalid": [
            {"site": site_name(each.route, own_name), **one._asdict()} for each in findings for one in each.invalid
        ],
        "unreachable": _unanswered(reports, findings),
    }


def _totals(line: LineUse) -> Document:
    overhead_bps = max(0, line.sent_bps - sum(each.bps for each in line.talkers))
    return {"bps": line.sent_bps, "rate_bps": line.rate_bps, "overhead_bps": overhead_bps}


def _heaviest(lines: list[tuple[Document, LineUse]], field: str, key: Callable[[Talker], Hashable]) -> list[Document]:
    rows = []
    for ends, line in lines:
        totals: Counter[Hashable] = Counter()
        mostly: dict[Hashable, int] = {}
        for each in line.talkers:
            totals[key(each)] += round(each.bps)
            mostly.setdefault(key(each), each.pdu_type)
        rows += [
            {field: name, "bps": bps, **ends, "share": bps / max(line.rate_bps, 1), "pdu_type": mostly[name]}
            for name, bps in totals.items()
            if name and bps
        ]
    return sorted(rows, key=lambda each: -each["bps"])

"""Every site and link of the exercise, as `status --all --json` prints them. The fields are public."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from gateway.base.reports import Document, LinkSummary, SiteReport, site_name
from gateway.base.snapshot import Concern
from gateway.observe import health
from gateway.observe.health import Problem

MOST_NAMED = 8
_UNHEARD = {
    "silent": "it is cut off from this site, so nothing is known of it",
    "late": "its links are up, but its report is overdue, so nothing is known of it",
}


class LinkEnd(NamedTuple):
    site: str
    peer: str  # by the name that this site knows it by
    view: LinkSummary


def is_healthy(report: SiteReport) -> bool | None:
    """None for a site that is there, and declines to say."""
    return None if report.standing == "private" else bool(report.summary and report.summary.healthy)


def differing_files(reports: Sequence[SiteReport], digest: str) -> list[Concern]:
    others = {each.route[-1]: each.summary.exercise_digest for each in reports if each.route and each.summary}
    if not (odd := [name for name, each in others.items() if digest and each and each != digest]):
        return []
    names = ", ".join(f'"{name}"' for name in odd[:MOST_NAMED]) + " and others" * (len(odd) > MOST_NAMED)
    alike = 1 + sum(each == digest for each in others.values())
    doubt = "Most sites differ, so this site's may be the old one. " * (alike < len(odd))
    return [
        Concern(
            "file_differs",
            f"the exercise file at {names} differs from this site's. {doubt}Copy the right one over, and reload",
        )
    ]


def link_ends(reports: Sequence[SiteReport], own_name: str) -> list[LinkEnd]:
    """Two configs may call one site by different names, so a link's far end is found by the name it gives itself."""
    summaries = [(site_name(each.route, own_name), each.summary) for each in reports if each.summary]
    names = {summary.name: name for name, summary in reversed(summaries)}
    ends = {
        (name, names.get(link.own_name or link.peer, link.peer)): link
        for name, summary in summaries
        for link in summary.links
    }
    return [LinkEnd(*pair, link) for pair, link in ends.items()]


def document(reports: Sequence[SiteReport], own_name: str, own_problems: Sequence[Problem]) -> Document:
    links: dict[tuple[str, ...], list[Document]] = {}
    for site, peer, view in link_ends(reports, own_name):
        figures = {name: value for name, value in view._asdict().items() if name != "own_name"}
        links.setdefault(tuple(sorted((site, peer))), []).append({"site": site, **figures, "peer": peer})
    return {
        "sites": [_site(each, own_name, own_problems) for each in reports],
        "links": [{"sites": pair, "up": all(end["up"] for end in ends), "ends": ends} for pair, ends in links.items()],
    }


def _site(report: SiteReport, own_name: str, own_problems: Sequence[Problem]) -> Document:
    if not report.route:
        problems = list(own_problems)
    elif report.summary:
        problems = [health.reported(*each) for each in report.summary.problems]
    else:
        problems = [Problem(report.standing, True, _UNHEARD[report.standing])] if report.standing in _UNHEARD else []
    return {
        "site": site_name(report.route, own_name),
        "healthy": is_healthy(report) if report.route else health.is_healthy(problems),
        "age_s": report.age_s if report.route else 0,
        "standing": report.standing,
        "exercise_digest": (report.summary and report.summary.exercise_digest) or None,
        "by_way_of": report.route[:-1],
        "problems": [asdict(each) for each in problems],
    }

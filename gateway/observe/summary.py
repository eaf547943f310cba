"""The summary that a site gives to the others. Its figures are rounded, so that most repeat and cost nothing."""

from collections.abc import Callable

from gateway.base.clock import SECOND
from gateway.base.reports import LinkSummary, SiteSummary
from gateway.base.snapshot import PeerSnapshot
from gateway.observe import health
from gateway.observe.counters import HostCounters
from gateway.observe.status import Reading, rate


def summary_of(earlier: Reading, later: Reading, host: HostCounters, own_name_of: Callable[[str], str]) -> SiteSummary:
    problems, seconds = health.problems(later.snapshot, host), max(later.time_ns - earlier.time_ns, SECOND) / SECOND
    before = {peer.name: peer for peer in earlier.snapshot.peers}
    return SiteSummary(
        later.snapshot.site,
        health.is_healthy(problems),
        tuple(dict.fromkeys((each.kind, each.subject) for each in problems)),
        tuple(
            _link(before.get(peer.name, peer), peer, seconds, own_name_of(peer.name)) for peer in later.snapshot.peers
        ),
    )


def _link(before: PeerSnapshot, peer: PeerSnapshot, seconds: float, own_name: str) -> LinkSummary:
    link = peer.link
    return LinkSummary(
        peer.name,
        own_name,
        link.up,
        peer.level.name.lower(),
        round(_rough(8 * rate(before.link.sent_bytes, link.sent_bytes, seconds), 2)),
        round(_rough(8 * rate(before.link.received_bytes, link.received_bytes, seconds), 2)),
        round(_rough(link.estimated_rate_bps, 4)),
        round(_rough(link.round_trip_s, 2), 3),
        round(link.loss, 3),
        {name: "down" if not each.up else "in use" if each.is_in_use else "ready" for name, each in link.paths.items()},
    )


def _rough(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

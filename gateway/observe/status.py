"""What `status --json` prints. The fields are public: add to them, and never change one."""

from dataclasses import asdict, dataclass

from gateway.base.clock import SECOND
from gateway.base.reports import Document
from gateway.base.snapshot import LanSnapshot, LinkSnapshot, PeerSnapshot, Snapshot
from gateway.observe import health
from gateway.observe.counters import HostCounters, LanCounters


@dataclass(frozen=True, slots=True)
class Reading:
    time_ns: int
    snapshot: Snapshot


def document(earlier: Reading, later: Reading, host: HostCounters) -> Document:
    """Rates are over the time between the two readings. A port that is new since the first has none yet."""
    now, seconds = later.snapshot, max(later.time_ns - earlier.time_ns, 1) / SECOND
    peers = {peer.name: peer for peer in earlier.snapshot.peers}
    lans = {lan.name: lan for lan in earlier.snapshot.lans}
    sockets = {lan.name: lan for lan in host.lans}
    problems = health.problems(now, host)
    return {
        "site": now.site,
        "healthy": health.is_healthy(problems),
        "problems": [asdict(each) for each in problems],
        "standby": now.is_standby,
        "entities": now.entities,
        "peers": [_peer(peers.get(peer.name, peer), peer, seconds) for peer in now.peers],
        "lans": [_lan(lans.get(lan.name, lan), lan, sockets[lan.name], seconds) for lan in now.lans],
        "reloads": asdict(host.reloads),
    }


def _peer(before: PeerSnapshot, peer: PeerSnapshot, seconds: float) -> Document:
    link, earlier = peer.link, before.link.paths
    return {
        "name": peer.name,
        **_line(before.link, link, seconds),
        "paths": [
            {"name": name, **_line(earlier.get(name, each), each, seconds), "in_use": each.is_in_use}
            for name, each in link.paths.items()
        ],
        "level": peer.level.name.lower(),
        "entities": peer.picture.entities,
        "unsent_entities": peer.picture.unsent,
        "mean_error_m": peer.picture.mean_error_m,
        "waiting_messages": peer.waiting,
        "nets": nets(peer),
    }


def _line(before: LinkSnapshot, link: LinkSnapshot, seconds: float) -> Document:
    return {
        "up": link.up,
        "stale": link.is_stale,
        "sent_bps": 8 * rate(before.sent_bytes, link.sent_bytes, seconds),
        "received_bps": 8 * rate(before.received_bytes, link.received_bytes, seconds),
        "rate_bps": link.rate_bps,
        "estimated_rate_bps": link.estimated_rate_bps,
        "round_trip_s": link.round_trip_s,
        "loss": link.loss,
    }


def nets(peer: PeerSnapshot) -> list[Document]:
    return [asdict(net) | {"quality": net.quality.name.lower()} for net in peer.nets]


def _lan(before: LanSnapshot, lan: LanSnapshot, sockets: LanCounters, seconds: float) -> Document:
    return {
        "name": lan.name,
        "up": sockets.up,
        "heard_pdus": lan.heard_pdus,
        "heard_pdus_per_s": rate(before.heard_pdus, lan.heard_pdus, seconds),
        "sent_datagrams_per_s": rate(before.sent_datagrams, lan.sent_datagrams, seconds),
        "kernel_drops": sockets.kernel_drops,
        "recording": sockets.recording,
    }


def rate(before: int, after: int, seconds: float) -> float:
    """A reload may have made the port anew, with counts from zero."""
    return round(max(after - before, 0) / seconds, 1)

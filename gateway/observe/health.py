"""Health, defined once, for `status`, `/healthz` and the metrics alike.

A fault keeps traffic from being carried, now or after the next restart, and makes the gateway unhealthy. Anything
else is a warning: the gateway still does its job.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gateway.base.journal import printable
from gateway.base.outcomes import Level
from gateway.base.snapshot import CONCERNS, Concern, PeerSnapshot, Snapshot
from gateway.observe.counters import HostCounters, LanCounters

FAULTS = ("lan_down", "peer_down", "shared_port", "stale_session", "idle_hub", "two_hosts")
KINDS = tuple(
    dict.fromkeys((*FAULTS, "path_down", "overload", "loss", "kernel_drops", "recording", "reload_failed", *CONCERNS))
)
HEAVY_LOSS = 0.1

_OVERLOADS = {
    Level.THINNED: "is short of room, so it gets fewer reports of the least important entities",
    Level.SHEDDING: "is overloaded, so messages are being dropped or its picture is falling behind",
}
STALE = (
    "refuses this site's new key, or is not at its new address. The link lasts only until either site restarts. "
    "Check the [[peer]] blocks at both ends"
)
_TOO_SLOW = "lost datagrams in the last minute, because this process did not read them in time"
_IN_BRIEF = {
    "lan_down": 'its LAN "{}" is down',
    "peer_down": 'its link to "{}" is down',
    "shared_port": 'its LAN "{}" shares its port with another program',
    "stale_session": '"{}" refuses its new key, or is not at its new address',
    "idle_hub": "it has no LAN and no spoke, so it carries nothing",
    "two_hosts": "it, or one of its peers, runs on two hosts at once",
    "path_down": 'one of its paths to "{}" is down',
    "overload": 'its line to "{}" is short of room',
    "loss": 'its line to "{}" loses many datagrams',
    "kernel_drops": "it has lately not read its sockets in time",
    "recording": 'its LAN "{}" is not being recorded in full',
    "reload_failed": "its last reload failed",
    "duplicate_entity": "two simulators use one entity id",
    "loop": "traffic reaches it by two ways",
    "topology": "it refuses a link, because traffic could loop",
    "inexact": "the exact datagrams that it is sent are not all there were",
    "no_viewers": "it has an interest, but no viewers",
    "file_differs": "its exercise file differs from that of another site",
    "unrelayed": "some of its peers do not see each other",
}


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str  # one of KINDS
    is_fault: bool
    text: str
    subject: str = ""  # the name of the LAN or the peer that it is about

    def __str__(self) -> str:
        return f"{'fault' if self.is_fault else 'warning'}: {self.text}"


def problems(snapshot: Snapshot, host: HostCounters) -> list[Problem]:
    """All that is wrong now, the faults first."""
    found = [(*each, lan.name) for lan in host.lans for each in _of_lan(lan)]
    found += [(*each, peer.name) for peer in snapshot.peers for each in _of_peer(peer, snapshot.concerns)]
    found += [(each.kind, each.text, "") for each in snapshot.concerns]
    if host.wan.dropped_lately:
        found.append(("kernel_drops", f"the WAN socket {_TOO_SLOW}", ""))
    if host.reloads.error is not None:
        text = f"the last reload failed, so the old config still runs: {host.reloads.error}"
        found.append(("reload_failed", text, ""))
    listed = [Problem(kind, kind in FAULTS, printable(text), subject) for kind, text, subject in found]
    return sorted(listed, key=lambda each: not each.is_fault)


def reported(kind: str, subject: str) -> Problem:
    """Another site's problem. Only its kind crosses the line, since its full text may name an entity or a rule."""
    text = _IN_BRIEF.get(kind, "it has a problem of a kind that this release does not know").format(subject)
    return Problem(kind, kind in FAULTS, printable(text), subject)


def is_healthy(found: Iterable[Problem]) -> bool:
    return not any(each.is_fault for each in found)


def _of_lan(lan: LanCounters) -> Iterator[tuple[str, str]]:
    name = f'LAN "{lan.name}"'
    if not lan.up:
        yield "lan_down", f"{name} is down: its interface is down, or has no address or no route"
    if lan.is_contested:
        yield "shared_port", f"{name} shares its port with another program, and each datagram reaches only one of them"
    if lan.dropped_lately:
        yield "kernel_drops", f"{name} {_TOO_SLOW}"
    if lan.recording is False:
        yield "recording", f"{name} is not being recorded in full: the disk is full, slow or not writable"


def _of_peer(peer: PeerSnapshot, concerns: Iterable[Concern]) -> Iterator[tuple[str, str]]:
    name = f'peer "{peer.name}"'
    if not peer.link.up:
        why = "it has left or fallen silent" if peer.link.sessions else "it has never connected"
        if any(each.kind == "topology" and each.text.startswith(name) for each in concerns):
            why = "the link is refused, because traffic could loop"
        yield "peer_down", f"{name} is down: {peer.link.version_conflict or why}"
        return
    for path in (path for path, each in peer.link.paths.items() if not each.up):
        yield "path_down", f'path "{path}" to {name} is down, so the link has less to fall back on'
    if peer.link.is_stale:
        yield "stale_session", f"{name} {STALE}"
    if peer.level in _OVERLOADS:
        yield "overload", f"{name} {_OVERLOADS[peer.level]}"
    if peer.link.loss >= HEAVY_LOSS:
        yield "loss", f"the line to {name} loses {peer.link.loss:.0%} of our datagrams"

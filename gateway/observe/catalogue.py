"""Every metric that is read from a snapshot. The names are public: add to them, and never change one.

A label's values come from the config or from a fixed list, and never from an entity's id or marking.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gateway.base.outcomes import Level
from gateway.base.reports import LinkSummary, SiteReport, site_name
from gateway.base.snapshot import LATENCY_BOUNDS_S, LanSnapshot, LinkSnapshot, PeerSnapshot, Snapshot
from gateway.observe import exercise, health
from gateway.observe.counters import LAG_BOUNDS_S, HostCounters, InterfaceCounters, LanCounters, WanCounters

Source = TypeVar("Source")
_LEVELS = {level.name.lower(): level for level in Level}


@dataclass(frozen=True, slots=True)
class Metric(Generic[Source]):
    name: str
    meaning: str
    read: Callable[[Source], Any]  # a value, or a mapping to values. A histogram's has `counts` and `total_s`
    labels: str = ""  # of the mapping's keys. With two names, each key is a pair
    bounds_s: tuple[float, ...] = ()

    @property
    def kind(self) -> str:
        return "histogram" if self.bounds_s else "counter" if self.name.endswith("_total") else "gauge"


BUILD: tuple[Metric[str], ...] = (
    Metric("build_info", "Always 1. The label is the version of Longhaul.", lambda version: {version: 1}, "version"),
)

SITE: tuple[Metric[Snapshot], ...] = (
    Metric("site_info", "Always 1. The label is the name of this site.", lambda site: {site.site: 1}, "site"),
    Metric("entities", "Entities that this gateway knows, local and remote.", lambda site: site.entities),
    Metric("standby", "1 on a standby host, which has no series for peers.", lambda site: site.is_standby),
    Metric(
        "wan_refused_total",
        "Datagrams and handshakes that proved no configured peer.",
        lambda site: site.strangers,
        "reason",
    ),
    Metric(
        "units_refused_total",
        "Units and members that simulators reported when the order of battle was full.",
        lambda site: site.refused_units,
    ),
)


def _of_sites(read: Callable[[SiteReport], Any]) -> Callable[[Snapshot], Any]:
    def values(site: Snapshot) -> dict[str, Any]:
        found = {site_name(each.route, site.site): read(each) for each in site.exercise}
        return {name: value for name, value in found.items() if value is not None}

    return values


def _of_links(name: str, meaning: str, read: Callable[[LinkSummary], Any]) -> Metric[Snapshot]:
    def values(site: Snapshot) -> dict[tuple[str, str], Any]:
        return {(end.site, end.peer): read(end.view) for end in exercise.link_ends(site.exercise, site.site)}

    return Metric(f"exercise_link_{name}", meaning, values, "from_site to_site")


def _of_paths(name: str, meaning: str, read: Callable[[LinkSnapshot], Any]) -> Metric[PeerSnapshot]:
    return Metric(
        f"path_{name}", meaning, lambda peer: {name: read(each) for name, each in peer.link.paths.items()}, "path"
    )


# Their labels are sites' names, from the configs along the way.
EXERCISE: tuple[Metric[Snapshot], ...] = (
    Metric(
        "exercise_site_heard",
        "0 for a site that is cut off from this one, or whose report is overdue.",
        _of_sites(lambda report: report.standing in ("reporting", "private")),
        "member",
    ),
    Metric(
        "exercise_site_healthy",
        "1 if the site is heard, and has no fault. A site that declines to say has no series.",
        _of_sites(exercise.is_healthy),
        "member",
    ),
    Metric(
        "exercise_site_report_age_seconds",
        "Since the site made its last report.",
        _of_sites(lambda report: report.age_s),
        "member",
    ),
    Metric(
        "exercise_site_problems",
        "The faults and warnings that the site reports. Only kinds that it has are listed.",
        lambda site: Counter(
            (site_name(each.route, site.site), kind)
            for each in site.exercise
            for kind, _ in (each.summary.problems if each.summary else ())
            if kind in health.KINDS
        ),
        "member kind",
    ),
    _of_links("up", "1 if the link is up, as its sending end reports.", lambda link: link.up),
    _of_links("overload_level", "As `longhaul_peer_overload_level`.", lambda link: _LEVELS.get(link.level, 0)),
    _of_links("use_ratio", "The share of its rate that is sent.", lambda link: link.sent_bps / max(link.rate_bps, 1)),
    _of_links("loss_ratio", "As `longhaul_peer_loss_ratio`.", lambda link: link.loss),
    _of_links("round_trip_seconds", "As `longhaul_peer_round_trip_seconds`.", lambda link: link.round_trip_s),
)

HEALTH: tuple[Metric[list[health.Problem]], ...] = (
    Metric("healthy", "1 when `/healthz` answers 200.", health.is_healthy),
    Metric(
        "problems",
        "The faults and warnings that `longhaul status` lists now.",
        lambda found: {kind: sum(each.kind == kind for each in found) for kind in health.KINDS},
        "kind",
    ),
)

HOST: tuple[Metric[HostCounters], ...] = (
    Metric("loop_lag_seconds", "How long after its deadline the engine ran.", lambda host: host.lag, "", LAG_BOUNDS_S),
    Metric(
        "config_reloads_total",
        "Reloads of the config, by whether they were applied or failed.",
        lambda host: {"applied": host.reloads.applied, "failed": host.reloads.failed},
        "outcome",
    ),
    Metric(
        "config_last_reload_successful",
        "0 from a reload that failed until one is applied.",
        lambda host: host.reloads.error is None,
    ),
)

WAN: tuple[Metric[WanCounters], ...] = (
    Metric(
        "wan_kernel_dropped_datagrams_total",
        "Datagrams that crossed the WAN, and that this host's kernel dropped unread.",
        lambda wan: wan.kernel_drops,
    ),
    Metric("wan_unsent_datagrams_total", "Datagrams that this host could not send.", lambda wan: wan.unsent, "reason"),
    Metric("wan_icmp_errors_total", "ICMP errors about datagrams that we sent.", lambda wan: wan.icmp_errors),
    Metric(
        "wan_tcp_refused_total", "TCP callers that were closed before they proved a key.", lambda wan: wan.tcp_refused
    ),
)

PEER: tuple[Metric[PeerSnapshot], ...] = (
    Metric("peer_up", "1 while the link to the peer is up.", lambda peer: peer.link.up),
    _of_paths("up", "1 while the path is up. Only paths that the config names have series.", lambda path: path.up),
    _of_paths("in_use", "1 while it carries the exercise, and not only probes.", lambda path: path.is_in_use),
    _of_paths("sent_bytes_total", "Bytes put on it, with all headers.", lambda path: path.sent_bytes),
    _of_paths("received_bytes_total", "Bytes that came by it.", lambda path: path.received_bytes),
    _of_paths(
        "estimated_rate_bytes_per_second", "What it is found to carry.", lambda path: path.estimated_rate_bps / 8
    ),
    _of_paths("round_trip_seconds", "Its smoothed round-trip time.", lambda path: path.round_trip_s),
    _of_paths("loss_ratio", "The recent share of our datagrams that it lost.", lambda path: path.loss),
    Metric("peer_handshakes_total", "DTLS handshakes completed.", lambda peer: peer.link.sessions),
    Metric("peer_round_trip_seconds", "Smoothed round-trip time.", lambda peer: peer.link.round_trip_s),
    Metric("peer_jitter_seconds", "Variation in the path's delay.", lambda peer: peer.link.jitter_s),
    Metric("peer_loss_ratio", "The recent share of our datagrams that were lost.", lambda peer: peer.link.loss),
    Metric(
        "peer_configured_rate_bytes_per_second",
        "The peer's `rate`. Multiply by 8 for bit/s.",
        lambda peer: peer.link.rate_bps / 8,
    ),
    Metric(
        "peer_estimated_rate_bytes_per_second",
        "What the line is found to carry, up to `rate`.",
        lambda peer: peer.link.estimated_rate_bps / 8,
    ),
    Metric(
        "peer_sent_bytes_total",
        "Bytes put on the line, with all headers and `overhead`.",
        lambda peer: peer.sent_bytes,
        "class",
    ),
    Metric(
        "peer_path_mtu_bytes",
        "The largest packet that the path is found to carry, up to `mtu`.",
        lambda peer: peer.link.mtu_bytes,
    ),
    Metric("peer_received_bytes_total", "Bytes that came from the peer.", lambda peer: peer.link.received_bytes),
    Metric("peer_sent_datagrams_total", "Datagrams put on the line.", lambda peer: peer.link.sent_datagrams),
    Metric(
        "peer_lost_datagrams_total",
        "Datagrams of ours that the peer did not acknowledge.",
        lambda peer: peer.link.lost_datagrams,
    ),
    Metric(
        "peer_malformed_datagrams_total",
        "Datagrams from the peer that decrypted but did not parse.",
        lambda peer: peer.link.malformed,
    ),
    Metric("peer_refused_total", "What came from the peer and was dropped here.", lambda peer: peer.refused, "reason"),
    Metric(
        "peer_far_dropped_messages_total",
        "Messages that reached the peer, and that it says it dropped.",
        lambda peer: peer.dropped_by_peer,
        "reason",
    ),
    Metric(
        "peer_speech_signals_total",
        "Signals of speech for the peer, by how each was sent.",
        lambda peer: peer.signals,
        "quality",
    ),
    Metric(
        "peer_talkers",
        "Radios that are talking to the peer now. The frequency is 0 where it is not known.",
        lambda peer: {(net.frequency_hz, net.quality): net.talkers for net in peer.nets},
        "frequency_hertz quality",
    ),
    Metric("peer_offered_messages_total", "Messages for the peer, counted as they come.", lambda peer: peer.offered),
    Metric("peer_messages_total", "Messages for the peer, by their end.", lambda peer: peer.fates, "outcome"),
    Metric("peer_waiting_messages", "Messages queued, or not yet acknowledged.", lambda peer: peer.waiting),
    Metric(
        "peer_queue_items",
        "What is waiting for the line.",
        lambda peer: {kind: queue.items for kind, queue in peer.queues.items()},
        "class",
    ),
    Metric(
        "peer_queue_oldest_age_seconds",
        "How long the oldest of it has waited.",
        lambda peer: {kind: queue.oldest_s for kind, queue in peer.queues.items()},
        "class",
    ),
    Metric(
        "peer_latency_seconds",
        "Time from the peer's LAN to ours, for what the peer sent us.",
        lambda peer: peer.latencies,
        "class",
        LATENCY_BOUNDS_S,
    ),
    Metric("peer_overload_level", "0 clear, 1 coarse, 2 thinned, 3 shedding.", lambda peer: peer.level),
    Metric("peer_overload_seconds_total", "Time spent at each overload level.", lambda peer: peer.level_s, "level"),
    Metric(
        "peer_saved_bytes_total",
        "Bytes that each technique kept off the line.",
        lambda peer: peer.saved_bytes,
        "technique",
    ),
    Metric(
        "peer_rule_matches_total",
        "Matches of each rule, in traffic for the peer.",
        lambda peer: peer.rule_matches,
        "rule",
    ),
    Metric("peer_entities", "Entities that we replicate to the peer.", lambda peer: peer.picture.entities),
    Metric("peer_unsent_entities", "Entities that the peer has yet to be shown.", lambda peer: peer.picture.unsent),
    Metric(
        "peer_detail_entities",
        "Our entities, by the detail in which the peer gets them.",
        lambda peer: peer.picture.details,
        "detail",
    ),
    Metric(
        "peer_quiescent_entities",
        "Entities that the peer shows, and that have needed no update for a heartbeat or longer.",
        lambda peer: peer.picture.quiescent,
    ),
    Metric(
        "peer_aggregates",
        "Aggregates that the peer gets in place of their members.",
        lambda peer: peer.picture.aggregates,
    ),
    Metric(
        "peer_uncounted_entities",
        "Entities that are in no aggregate yet, because the peer's table of groups is full.",
        lambda peer: peer.picture.uncounted,
    ),
    Metric("peer_entity_updates_total", "Entity updates sent.", lambda peer: peer.picture.updates),
    Metric("peer_position_step_meters", "The step in which positions are coded now.", lambda peer: peer.picture.step_m),
    Metric(
        "peer_mean_position_error_meters",
        "Mean error of our moving entities on the peer's LAN, with loss and time on the line.",
        lambda peer: peer.picture.mean_error_m,
    ),
    Metric(
        "peer_max_position_error_meters",
        "Worst error of the peer's picture, by our own reckoning.",
        lambda peer: peer.picture.worst_error_m,
    ),
)

LAN: tuple[Metric[LanSnapshot], ...] = (
    Metric("lan_received_datagrams_total", "Datagrams heard, less our own echo.", lambda lan: lan.heard_datagrams),
    Metric("lan_received_bytes_total", "UDP payload heard, less our own echo.", lambda lan: lan.heard_bytes),
    Metric("lan_received_pdus_total", "PDUs heard, by what became of them.", lambda lan: lan.intake, "outcome"),
    Metric("lan_received_pdus_by_type_total", "The same PDUs, by type too.", lambda lan: lan.pdus, "pdu_type outcome"),
    Metric(
        "lan_translations_total",
        "PDUs translated to or from the LAN's protocol, by outcome.",
        lambda lan: lan.translations,
        "outcome",
    ),
    Metric("lan_sent_datagrams_total", "Datagrams handed to the LAN's socket.", lambda lan: lan.sent_datagrams),
    Metric("lan_offered_messages_total", "Messages for the LAN, counted as they come.", lambda lan: lan.offered),
    Metric("lan_messages_total", "Messages for the LAN, by their end.", lambda lan: lan.fates, "outcome"),
    Metric("lan_waiting_messages", "Messages queued for the LAN.", lambda lan: lan.waiting),
)

LAN_SOCKET: tuple[Metric[LanCounters], ...] = (
    Metric("lan_up", "1 while the LAN's interface is up and its destinations have a route.", lambda lan: lan.up),
    Metric("lan_echoed_datagrams_total", "Our own datagrams, heard again and ignored.", lambda lan: lan.echoes),
    Metric(
        "lan_foreign_datagrams_total",
        "Datagrams refused, since they came in on an interface that leads to no `send_to`.",
        lambda lan: lan.foreign,
    ),
    Metric(
        "lan_kernel_dropped_datagrams_total",
        "Datagrams that this host's kernel dropped unread.",
        lambda lan: lan.kernel_drops,
    ),
    Metric("lan_unsent_datagrams_total", "Datagrams that this host could not send.", lambda lan: lan.unsent, "reason"),
    Metric("lan_recording", "1 while the LAN is being recorded.", lambda lan: bool(lan.recording)),
    Metric("lan_recorded_datagrams_total", "Datagrams written to the LAN's recording.", lambda lan: lan.recorded),
    Metric("lan_unrecorded_datagrams_total", "Datagrams that the recording missed.", lambda lan: lan.unrecorded),
)

INTERFACE: tuple[Metric[InterfaceCounters], ...] = (
    Metric("interface_received_bytes_total", "Bytes received, for any program.", lambda it: it.received_bytes),
    Metric("interface_sent_bytes_total", "Bytes sent, by any program.", lambda it: it.sent_bytes),
    Metric("interface_received_packets_total", "Packets received.", lambda it: it.received_packets),
    Metric("interface_sent_packets_total", "Packets sent.", lambda it: it.sent_packets),
    Metric(
        "interface_errors_total",
        "Packets lost to a fault, such as a bad checksum or no carrier.",
        lambda it: {"receive": it.receive_errors, "send": it.send_errors},
        "direction",
    ),
    Metric(
        "interface_dropped_packets_total",
        "Packets that the driver or the kernel dropped.",
        lambda it: {"receive": it.receive_drops, "send": it.send_drops},
        "direction",
    ),
    Metric(
        "interface_qdisc_dropped_packets_total",
        "Packets that the queueing discipline dropped.",
        lambda it: it.qdisc_drops,
    ),
    Metric(
        "interface_qdisc_overlimits_total", "Times that a shaper held traffic back.", lambda it: it.qdisc_overlimits
    ),
    Metric(
        "interface_qdisc_backlog_bytes", "Bytes waiting in the queueing discipline.", lambda it: it.qdisc_backlog_bytes
    ),
)

"""Every metric that is read from a snapshot. The names are public: add to them, and never change one.

A name that ends in `_total` is a counter, and any other is a gauge.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gateway.base.snapshot import LanSnapshot, PeerSnapshot, Snapshot
from gateway.observe.counters import LanCounters, WanCounters

Source = TypeVar("Source")


@dataclass(frozen=True, slots=True)
class Metric(Generic[Source]):
    name: str
    meaning: str
    read: Callable[[Source], float | Mapping[Any, int]]
    label: str | None = None  # of the keys, where `read` gives a mapping


SITE: tuple[Metric[Snapshot], ...] = (
    Metric("entities", "Entities that this gateway knows, local and remote.", lambda site: site.entities),
    Metric(
        "wan_refused_total",
        "Datagrams and handshakes that proved no configured peer.",
        lambda site: site.strangers,
        "reason",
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
)

PEER: tuple[Metric[PeerSnapshot], ...] = (
    Metric("peer_up", "1 while the link to the peer is up.", lambda peer: peer.link.up),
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
    Metric("peer_messages_total", "Messages for the peer, by their end.", lambda peer: peer.fates, "outcome"),
    Metric("peer_waiting_messages", "Messages queued, or not yet acknowledged.", lambda peer: peer.waiting),
    Metric("peer_overload_level", "0 clear, 1 coarse, 2 thinned, 3 shedding.", lambda peer: peer.level),
    Metric("peer_entities", "Entities that we replicate to the peer.", lambda peer: peer.picture.entities),
    Metric("peer_unsent_entities", "Entities that the peer has yet to be shown.", lambda peer: peer.picture.unsent),
    Metric("peer_entity_updates_total", "Entity updates sent.", lambda peer: peer.picture.updates),
    Metric("peer_position_step_meters", "The step in which positions are coded now.", lambda peer: peer.picture.step_m),
    Metric(
        "peer_mean_position_error_meters",
        "Mean error of the peer's picture, by our own reckoning.",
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
    Metric("lan_sent_datagrams_total", "Datagrams handed to the LAN's socket.", lambda lan: lan.sent_datagrams),
    Metric("lan_messages_total", "Messages for the LAN, by their end.", lambda lan: lan.fates, "outcome"),
    Metric("lan_waiting_messages", "Messages queued for the LAN.", lambda lan: lan.waiting),
)

LAN_SOCKET: tuple[Metric[LanCounters], ...] = (
    Metric("lan_up", "1 while the LAN's interface is up and its destinations have a route.", lambda lan: lan.up),
    Metric("lan_echoed_datagrams_total", "Our own datagrams, heard again and ignored.", lambda lan: lan.echoes),
    Metric(
        "lan_kernel_dropped_datagrams_total",
        "Datagrams that this host's kernel dropped unread.",
        lambda lan: lan.kernel_drops,
    ),
    Metric("lan_unsent_datagrams_total", "Datagrams that this host could not send.", lambda lan: lan.unsent, "reason"),
)

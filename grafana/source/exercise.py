"""The exercise at a glance: can everybody see everybody, and if not, whom to ring."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.source.boards import board
from grafana.source.panels import (
    ANY_IS_BAD,
    LEVELS,
    UP,
    Column,
    Panel,
    address,
    figure,
    graph,
    listing,
    quantile,
    rate,
    timeline,
    worst_first,
)

ALL = '{job="$job"}'
DROPPED = 'longhaul_peer_messages_total{job="$job", outcome=~"expired|queue_full|shed|lost|restart"}'
EVENTS = 'longhaul_peer_latency_seconds_bucket{job="$job", class="event"}'
LINK = "{{instance}} → {{peer}}"
IN_USE = (
    f"sum by (instance, peer) ({rate('longhaul_peer_sent_bytes_total' + ALL)})"
    f" / sum by (instance, peer) (longhaul_peer_configured_rate_bytes_per_second{ALL})"
)


def build() -> Dashboard:
    rows = {
        "Is anything wrong?": [_verdicts(), [_alerts()]],
        "Where?": [[_links()], [_sites()]],
        "Since when?": _history(),
    }
    return board("exercise", "exercise", [], rows)


def _verdicts() -> list[Panel]:
    return [
        figure(
            "Gateways silent",
            "Prometheus cannot reach them, so nothing below counts them.",
            f"sum(1 - up{ALL})",
            steps=ANY_IS_BAD,
        ),
        figure(
            "Links down",
            "Counted at each end, so one dead line shows as two.",
            f"sum(1 - longhaul_peer_up{ALL})",
            steps=ANY_IS_BAD,
        ),
        figure(
            "LANs down",
            "The interface is down, or has no address or route.",
            f"sum(1 - longhaul_lan_up{ALL})",
            steps=ANY_IS_BAD,
        ),
        figure(
            "Worst overload",
            "Coarse is normal on a thin line. Shedding loses messages.",
            f"max(longhaul_peer_overload_level{ALL})",
            words=LEVELS,
        ),
        figure(
            "Entities not yet shown",
            "Summed over the links. Wait for 0 before the exercise starts.",
            f"sum(longhaul_peer_unsent_entities{ALL})",
            steps={1: "orange"},
        ),
        figure(
            "Messages dropped, last 5 min",
            "Events, voice and bulk data that a peer wanted and never got.",
            f"round(sum(increase({DROPPED}[5m])))",
            steps={1: "orange"},
        ),
    ]


def _alerts() -> Panel:
    firing = 'ALERTS{job="$job", alertname=~"Longhaul.*", alertstate="firing"}'
    keys = {"alertname": "Alert", "severity": "Severity", "instance": "Site", "peer": "Peer", "lan": "LAN"}
    panel = listing(
        "Alerts",
        "Each has an entry in docs/alerts.md.",
        keys,
        {"State": Column(firing, words={1: ("firing", "red")})},
        height=6,
    )
    return worst_first(panel.no_value("none"), "Severity")


def _links() -> Panel:
    columns = {
        "Link": Column(f"longhaul_peer_up{ALL}", words=UP),
        "Overload": Column(f"longhaul_peer_overload_level{ALL}", words=LEVELS),
        "Line in use": Column(IN_USE, "percentunit"),
        "Round trip": Column(f"longhaul_peer_round_trip_seconds{ALL}", "s"),
        "Loss": Column(f"longhaul_peer_loss_ratio{ALL}", "percentunit", {0.05: "orange", 0.1: "red"}),
        "Entities sent": Column(f"longhaul_peer_entities{ALL}"),
        "Not yet shown": Column(f"longhaul_peer_unsent_entities{ALL}", steps={1: "orange"}),
        "Mean error": Column(f"longhaul_peer_mean_position_error_meters{ALL}", "lengthm", {1: "orange", 10: "red"}),
    }
    advice = "A row for each direction, as its sender sees it. Click the far site to open the link."
    opens = address("link", instance="From", peer="To")
    return worst_first(listing("Links", advice, {"instance": "From", "peer": "To"}, columns, opens, 10), "Link")


def _sites() -> Panel:
    def per_second(name: str) -> str:
        return f"sum by (instance) ({rate(f'longhaul_{name}_total{ALL}')})"

    columns = {
        "Gateway": Column(f"up{ALL}", words=UP),
        "Health": Column(f"longhaul_healthy{ALL}", words={0: ("FAULT", "red"), 1: ("ok", "green")}),
        "Problems": Column(f"sum by (instance) (longhaul_problems{ALL})", steps={1: "orange"}),
        "Entities known": Column(f"longhaul_entities{ALL}"),
        "PDU/s heard": Column(per_second("lan_received_pdus")),
        "Datagrams/s put out": Column(per_second("lan_sent_datagrams")),
        "CPU": Column(per_second("process_cpu_seconds"), "percentunit", {0.7: "orange", 0.9: "red"}),
        "Running for": Column(f"time() - longhaul_process_start_time_seconds{ALL}", "s"),
    }
    advice = "A site that hears nothing has the wrong interface, port or group. `longhaul status` names its problems."
    return worst_first(
        listing("Sites", advice, {"instance": "Site"}, columns, address("lans", instance="Site")), "Health"
    )


def _history() -> list[list[Panel]]:
    # A link that is down has no level, and takes the value below the lowest.
    state = f"(longhaul_peer_overload_level{ALL} + 1) * longhaul_peer_up{ALL} - 1"
    advice = "A gap means that the sending gateway did not answer."
    return [
        [timeline("State of each link", advice, LINK, state, {-1: ("DOWN", "dark-purple"), **LEVELS}, 10)],
        [
            graph(
                "Entities that each site knows",
                "Sites that filter nothing should agree. One that is low is missing somebody.",
                "short",
                {"{{instance}}": f"longhaul_entities{ALL}"},
            ),
            graph(
                "Share of each line in use",
                "Of its `rate`. A full line is no fault while the error stays small.",
                "percentunit",
                {LINK: IN_USE},
            ),
        ],
        [
            graph(
                "Mean error of each picture",
                "How far from the truth the far site draws our entities.",
                "lengthm",
                {LINK: f"longhaul_peer_mean_position_error_meters{ALL}"},
            ),
            graph(
                "Events from LAN to LAN, 99th percentile",
                "Shots and other events. DIS allows 100 ms for close combat, and 300 ms otherwise.",
                "s",
                {"{{peer}} → {{instance}}": quantile(0.99, EVENTS, "instance, peer")},
            ),
        ],
    ]

"""LANs and translation: what one site hears, what it puts out, and whether its host keeps up."""

from grafana_foundation_sdk.models.dashboard import Dashboard, DynamicConfigValue

from grafana.source.boards import board, choice, site_choice
from grafana.source.panels import UP, Column, Panel, graph, listing, quantile, rate, worst_first

SITE = '{job="$job", instance="$instance"}'
PDU_NAMES = {
    0: "Not a PDU",
    1: "Entity State",
    2: "Fire",
    3: "Detonation",
    4: "Collision",
    13: "Start/Resume",
    14: "Stop/Freeze",
    20: "Data",
    21: "Event Report",
    22: "Comment",
    23: "Emission",
    24: "Designator",
    25: "Transmitter",
    26: "Signal",
    27: "Receiver",
    28: "IFF",
    33: "Aggregate State",
    67: "Entity State Update",
    72: "Attribute",
}


def lan(name: str, more: str = "") -> str:
    return f'longhaul_lan_{name}{{job="$job", instance="$instance", lan=~"$lan"{more and ", " + more}}}'


def site_rate(name: str) -> str:
    return rate(f"longhaul_{name}_total{SITE}")


def build() -> Dashboard:
    rows = {
        "Now, at $instance": [[_lans()], _site()],
        "What do the simulators send?": _heard(),
        "What are they sent?": _spoken(),
        "Translation": _translation(),
        "Does the host keep up?": _host(),
    }
    choices = [site_choice(), choice("lan", "LAN", f"longhaul_lan_up{SITE}", several=True)]
    return board("lans", "LANs and translation", choices, rows)


def _lans() -> Panel:
    columns = {
        "State": Column(lan("up"), words=UP),
        "Datagrams/s heard": Column(rate(lan("received_datagrams_total"))),
        "Heard": Column(f"8 * {rate(lan('received_bytes_total'))}", "bps"),
        "Datagrams/s put out": Column(rate(lan("sent_datagrams_total"))),
        "Dropped unread, 5 min": Column(
            f"round(increase({lan('kernel_dropped_datagrams_total')}[5m]))", steps={1: "red"}
        ),
        "Recording": Column(lan("recording"), words={0: ("off", "transparent"), 1: ("on", "green")}),
    }
    advice = "If a LAN is up and hears nothing, `longhaul doctor` says who is sending, and on which port."
    return worst_first(listing("LANs", advice, {"lan": "LAN"}, columns, height=5), "State")


def _site() -> list[Panel]:
    return [
        graph(
            "Problems",
            "`longhaul status` puts each in words.",
            "short",
            {"{{kind}}": f"longhaul_problems{SITE} > 0"},
            stacked=True,
        ).no_value("none"),
        graph(
            "Reloads in the last minute",
            "After one that failed, the old config is still running.",
            "short",
            {"{{outcome}}": f"round(increase(longhaul_config_reloads_total{SITE}[1m]))"},
        ),
    ]


def _heard() -> list[list[Panel]]:
    by_type = {"type {{pdu_type}}": f"sum by (pdu_type) ({rate(lan('received_pdus_by_type_total'))})"}
    types = graph(
        "PDUs by type",
        "A type that swamps the rest is the one to lower with [[priority]].",
        "pps",
        by_type,
        stacked=True,
    )
    for number, name in PDU_NAMES.items():
        types.override_by_name(f"type {number}", [DynamicConfigValue("displayName", name)])
    by_outcome = {"{{outcome}}": f"sum by (outcome) ({rate(lan('received_pdus_total'))})"}
    advice = "`flood` is a simulator over `flood_limit`. Much `copy` is a relay or a second gateway."
    return [[types, graph("PDUs by outcome", advice, "pps", by_outcome, stacked=True)]]


def _spoken() -> list[list[Panel]]:
    lost = {
        "{{lan}}: {{outcome}}": rate(lan("messages_total", 'outcome!~"delivered|superseded"')),
        "{{lan}}: unsent, {{reason}}": rate(lan("unsent_datagrams_total")),
    }
    return [
        [
            graph(
                "Datagrams put out",
                "Far entities' updates and heartbeats, and far sites' messages.",
                "pps",
                {"{{lan}}": rate(lan("sent_datagrams_total"))},
            ),
            graph(
                "Messages waiting",
                "A queue that grows means that `output_limit` is too low.",
                "short",
                {"{{lan}}": lan("waiting_messages")},
            ),
            graph("Not put out", "docs/metrics.md explains each outcome and reason.", "pps", lost),
        ]
    ]


def _translation() -> list[list[Panel]]:
    done = rate(lan("translations_total", 'outcome="translated"'))
    failed = rate(lan("translations_total", 'outcome!~"translated|association"'))
    advice = "`outside` means a wrong `origin` or `extent`, and `no_type` a missing row in `types`."
    return [
        [
            graph("Translated", "In both directions.", "pps", {"{{lan}}": done}).no_value("no LAN here translates"),
            graph("Not translated", advice, "pps", {"{{lan}}: {{outcome}}": failed}, stacked=True).no_value("none"),
        ]
    ]


def _host() -> list[list[Panel]]:
    lag = f"longhaul_loop_lag_seconds_bucket{SITE}"
    traffic = {
        "{{interface}} in": f"8 * {site_rate('interface_received_bytes')}",
        "{{interface}} out": f"8 * {site_rate('interface_sent_bytes')}",
    }
    drops = {
        "{{lan}}: socket": rate(lan("kernel_dropped_datagrams_total")),
        "{{interface}}: qdisc": site_rate("interface_qdisc_dropped_packets"),
        "{{interface}}: {{direction}} drops": site_rate("interface_dropped_packets"),
        "{{interface}}: {{direction}} errors": site_rate("interface_errors"),
    }
    return [
        [
            graph(
                "Loop lag",
                "How late the gateway runs. Everything that it forwards is late by as much.",
                "s",
                {"median": quantile(0.5, lag), "99th": quantile(0.99, lag)},
            ),
            graph(
                "CPU",
                "Forwarding uses one core, so 100% is the limit.",
                "percentunit",
                {"CPU": site_rate("process_cpu_seconds")},
            ),
            graph(
                "Memory",
                "Follows the entities, the peers and their queues.",
                "bytes",
                {"resident": f"longhaul_process_resident_memory_bytes{SITE}"},
            ),
        ],
        [
            graph("Interfaces", "All programs' traffic, so a rival for the line shows here.", "bps", traffic),
            graph(
                "Dropped by the kernel",
                "At the socket: raise net.core.rmem_max. Errors: check the cable.",
                "pps",
                drops,
            ),
            graph(
                "Waiting in the qdisc",
                "A backlog on the WAN's interface delays events. Lower `rate` or `uplink`.",
                "bytes",
                {"{{interface}}": f"longhaul_interface_qdisc_backlog_bytes{SITE}"},
            ),
        ],
    ]

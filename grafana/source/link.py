"""One link in depth: what one site sends to one peer, what the line does to it, and what is given up."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.source.boards import board, choice, site_choice
from grafana.source.panels import LEVELS, UP, Panel, figure, graph, quantile, rate, timeline, with_limits

SITE = '{job="$job", instance="$instance"}'


def peer(name: str, more: str = "") -> str:
    return f'longhaul_peer_{name}{{job="$job", instance="$instance", peer="$peer"{more and ", " + more}}}'


def build() -> Dashboard:
    rows = {
        "Now, from $instance to $peer": [_now()],
        "Is it the line?": _line(),
        "Its paths, if it has several": _paths(),
        "Is it too much traffic?": _overload(),
        "What does $peer see?": _picture(),
        "What comes from $peer?": _arrivals(),
    }
    return board("link", "link", [site_choice(), choice("peer", "Peer", f"longhaul_peer_up{SITE}")], rows)


def _now() -> list[Panel]:
    return [
        figure("Link", "If it is down, run `longhaul doctor` at both sites.", peer("up"), words=UP),
        figure(
            "Overload",
            "Coarse is normal on a thin line. Shedding loses messages.",
            peer("overload_level"),
            words=LEVELS,
        ),
        figure("Round trip", "Smoothed, with any queue on the path.", peer("round_trip_seconds"), "s"),
        figure(
            "Loss",
            "Of the datagrams that we sent lately.",
            peer("loss_ratio"),
            "percentunit",
            {0.05: "orange", 0.1: "red"},
        ),
        figure(
            "Entities not yet shown",
            "The peer has not seen these at all.",
            peer("unsent_entities"),
            steps={1: "orange"},
        ),
        figure(
            "Mean error",
            "Of the peer's picture of our entities.",
            peer("mean_position_error_meters"),
            "lengthm",
            {1: "orange", 10: "red"},
        ),
    ]


def _paths() -> list[list[Panel]]:
    def path(name: str) -> str:
        return peer(name).replace("longhaul_peer_", "longhaul_path_")

    sent = {"{{path}}": f"8 * {rate(path('sent_bytes_total'))}"}
    return [
        [
            timeline("Paths", "If one is down, `longhaul doctor` tries it.", "{{path}}", path("up"), UP),
            graph("Sent, by path", "A backup that is not needed takes about 0.5 kbit/s.", "bps", sent, stacked=True),
            graph("Round trip, by path", "Events take the quickest.", "s", {"{{path}}": path("round_trip_seconds")}),
        ]
    ]


def _line() -> list[list[Panel]]:
    use = {
        "{{class}}": f"8 * {rate(peer('sent_bytes_total'))}",
        "configured": f"8 * {peer('configured_rate_bytes_per_second')}",
        "estimated": f"8 * {peer('estimated_rate_bytes_per_second')}",
    }
    advice = "An estimate that stays below the configured rate means a slower line than `rate` says, or a shared one."
    delays = {"round trip": peer("round_trip_seconds"), "jitter": peer("jitter_seconds")}
    lost = f"{rate(peer('lost_datagrams_total'))} / {rate(peer('sent_datagrams_total'))}"
    here = {
        "unsent: {{reason}}": rate(f"longhaul_wan_unsent_datagrams_total{SITE}"),
        "dropped unread": rate(f"longhaul_wan_kernel_dropped_datagrams_total{SITE}"),
        "ICMP errors": rate(f"longhaul_wan_icmp_errors_total{SITE}"),
        "strangers: {{reason}}": rate(f"longhaul_wan_refused_total{SITE}"),
    }
    return [
        [
            with_limits(graph("Sent, by class", advice, "bps", use, stacked=True), "configured", "estimated"),
            graph("Delay", "A round trip that rises with the load is a queue in a router. Lower `rate`.", "s", delays),
        ],
        [
            graph(
                "Loss",
                "Loss that comes only with load is a policer or the MTU. Lower `rate` or `mtu`.",
                "percentunit",
                {"lost": lost},
            ),
            graph(
                "Handshakes in the last minute",
                "Each follows a restart, a silence, or a NAT that forgot us.",
                "short",
                {"handshakes": f"round(increase({peer('handshakes_total')}[1m]))"},
            ),
            graph("Trouble at this host's WAN socket", "For all peers. This is not the line's fault.", "pps", here),
        ],
    ]


def _overload() -> list[list[Panel]]:
    dropped = rate(peer("messages_total", 'outcome!~"delivered|superseded"'))
    return [
        [
            timeline(
                "Overload level", "The log gives the cause of each change.", "level", peer("overload_level"), LEVELS, 4
            )
        ],
        [
            graph(
                "Oldest in each queue",
                "Bulk data may wait. Events that wait mean that the line is too thin.",
                "s",
                {"{{class}}": peer("queue_oldest_age_seconds")},
            ),
            graph(
                "Length of each queue",
                "State does not pile up: an entity waits once, with its newest state.",
                "short",
                {"{{class}}": peer("queue_items")},
            ),
            graph(
                "Messages not delivered",
                "`denied` and `irrelevant` are as configured. docs/metrics.md explains the rest.",
                "pps",
                {"{{outcome}}": dropped},
                stacked=True,
            ),
        ],
        [
            graph(
                "Share of time at each level",
                "Shows spells that are too short for the timeline.",
                "percentunit",
                {"{{level}}": rate(peer("overload_seconds_total"))},
                stacked=True,
            ),
            graph(
                "Kept off the line",
                "What a plain relay would have sent as well. No relevance means that the peer has no [interest].",
                "bps",
                {"{{technique}}": f"8 * {rate(peer('saved_bytes_total'))}"},
                stacked=True,
            ),
        ],
    ]


def _picture() -> list[list[Panel]]:
    errors = {
        "mean": peer("mean_position_error_meters"),
        "worst": peer("max_position_error_meters"),
        "coding step": peer("position_step_meters"),
    }
    entities = {
        "sent": peer("entities"),
        "not yet shown": peer("unsent_entities"),
        "quiescent": peer("quiescent_entities"),
        "aggregates": peer("aggregates"),
    }
    return [
        [
            graph("Position error", "Beyond the simulators' own dead reckoning.", "lengthm", errors),
            graph("Entities", "Quiescent ones cost the line nothing.", "short", entities),
            graph(
                "Entity updates", "Falls as thresholds widen.", "ops", {"updates": rate(peer("entity_updates_total"))}
            ),
        ],
        [
            graph(
                "Our entities, by detail",
                "The peer cannot see those that are dropped or denied. Ask `longhaul explain` about one.",
                "short",
                {"{{detail}}": peer("detail_entities")},
                stacked=True,
            ),
            graph(
                "Rule matches",
                "A rule that never matches may be mistyped.",
                "ops",
                {"{{rule}}": rate(peer("rule_matches_total"))},
            ).no_value("no rules"),
        ],
        [
            graph(
                "Speech, by quality",
                "Signals are exact while there is room, then Opus, then Codec 2, and are refused last.",
                "pps",
                {"{{quality}}": rate(peer("speech_signals_total"))},
                stacked=True,
            )
        ],
    ]


def _arrivals() -> list[list[Panel]]:
    buckets = peer("latency_seconds_bucket")
    latency = {
        "{{class}}, median": quantile(0.5, buckets, "class"),
        "{{class}}, 99th": quantile(0.99, buckets, "class"),
    }
    refused = {"{{reason}}": rate(peer("refused_total")), "did not parse": rate(peer("malformed_datagrams_total"))}
    return [
        [
            graph(
                "Received",
                "The peer's own dashboard has the detail of this direction.",
                "bps",
                {"received": f"8 * {rate(peer('received_bytes_total'))}"},
            ),
            graph("From its LAN to ours", "DIS allows 100 ms for close combat, and 300 ms otherwise.", "s", latency),
            graph(
                "Dropped on arrival",
                "Late voice and expired shots follow an outage or jitter. `copy` means a loop.",
                "pps",
                refused,
            ),
        ]
    ]

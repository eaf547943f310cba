"""The whole exercise as one gateway hears of it through the tunnel, for sites that Prometheus cannot reach."""

from collections.abc import Sequence

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.source.boards import board, site_choice
from grafana.source.panels import (
    ANY_IS_BAD,
    LEVELS,
    UP,
    Column,
    Panel,
    Words,
    figure,
    graph,
    listing,
    timeline,
    worst_first,
)

HEARD, HEALTHY, AGE, PROBLEMS = (
    f'longhaul_exercise_site_{name}{{job="$job", instance="$instance"}}'
    for name in ("heard", "healthy", "report_age_seconds", "problems")
)
LINK_UP, LEVEL, USE, LOSS, ROUND_TRIP = (
    f'longhaul_exercise_link_{name}{{job="$job", instance="$instance"}}'
    for name in ("up", "overload_level", "use_ratio", "loss_ratio", "round_trip_seconds")
)
HEALTH: Words = {0: ("FAULT", "red"), 1: ("ok", "green")}
LINK = "{{from_site}} → {{to_site}}"


def build() -> Dashboard:
    verdicts = [
        figure("Sites silent", "They are cut off from the chosen site.", f"sum(1 - {HEARD})", steps=ANY_IS_BAD),
        figure("Sites unwell", "They are silent, or report a fault.", f"sum(1 - {HEALTHY})", steps=ANY_IS_BAD),
        figure("Links down", "Each end that reports counts once.", f"sum(1 - {LINK_UP})", steps=ANY_IS_BAD),
        figure("Fullest line", "A full line softens positions first.", f"max({USE})", "percentunit"),
    ]
    sites = {
        "Heard": Column(HEARD, words={0: ("SILENT", "red"), 1: ("yes", "green")}),
        "Health": Column(HEALTHY, words=HEALTH),
        "Problems": Column(f"sum by (member) ({PROBLEMS}) or 0 * sum by (member) ({HEARD})", steps={1: "orange"}),
        "Age of report": Column(AGE, "s"),
    }
    links = {
        "Link": Column(LINK_UP, words=UP),
        "Overload": Column(LEVEL, words=LEVELS),
        "Line in use": Column(USE, "percentunit"),
        "Round trip": Column(ROUND_TRIP, "s"),
        "Loss": Column(LOSS, "percentunit", {0.05: "orange", 0.1: "red"}),
    }
    ends = {"from_site": "From", "to_site": "To"}
    rows: dict[str, Sequence[Sequence[Panel]]] = {
        "Is anything wrong?": [verdicts],
        "Where?": [
            [worst_first(listing("Sites", "`longhaul status --all` says more.", {"member": "Site"}, sites), "Health")],
            [worst_first(listing("Links", "Each direction, as its sender reports it.", ends, links), "Link")],
        ],
        "Since when?": [
            [timeline("Sites' health", "A silent site counts as a fault.", "{{member}}", HEALTHY, HEALTH)],
            [graph("Lines in use", "`longhaul top` says who fills them.", "percentunit", {LINK: USE})],
        ],
    }
    return board("one-seat", "exercise, from one site", [site_choice()], rows)

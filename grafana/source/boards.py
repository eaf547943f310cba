"""What the dashboards share: their variables, their links to each other, and the layout of rows."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model

from grafana.source.panels import SOURCE, Panel

GRID_WIDTH = 24
# Prometheus keeps `up` for a gateway that has died. The other finds gateways whose job has some other name.
_GATEWAYS = 'up{job=~"longhaul.*"} or longhaul_build_info'


def choice(name: str, label: str, series: str, several: bool = False) -> build.QueryVariable:
    """A drop-down list of the values of the label `name`."""
    return (
        build.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(f"query_result(count by ({name}) ({series}))")
        .regex(f'/{name}="([^"]*)"/')
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(several)
        .include_all(several)
    )


def site_choice() -> build.QueryVariable:
    return choice("instance", "Site", 'up{job="$job"}')


def board(
    uid: str, title: str, choices: Sequence[build.QueryVariable], rows: Mapping[str, Sequence[Sequence[Panel]]]
) -> model.Dashboard:
    """Each row is a heading and its lines of panels. The panels of a line share its width."""
    others = build.DashboardLink("Longhaul").type(model.DashboardLinkType.DASHBOARDS).tags(["longhaul"])
    source = build.DatasourceVariable("source").label("Prometheus").type("prometheus")
    result = (
        build.Dashboard(f"Longhaul: {title}")
        .uid(f"longhaul-{uid}")
        .tags(["longhaul"])
        .time("now-15m", "now")
        .refresh("5s")
        .timezone("utc")  # the sites are in several zones, and the gateways log in UTC
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .variables([source, choice("job", "Exercise", _GATEWAYS), *choices])
    )
    for heading, lines in rows.items():
        result.with_row(build.Row(heading))
        for line in lines:
            for panel in line:
                result.with_panel(panel.span(GRID_WIDTH // len(line)))
    dashboard = result.build()
    for number, each in enumerate(dashboard.panels or [], 1):
        each.id_val = number
    for link in dashboard.links or []:
        link.placement = None  # type: ignore[assignment]  # the SDK's default hides it in a menu
    return dashboard

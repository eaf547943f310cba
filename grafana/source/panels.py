"""The few kinds of panel that the dashboards are made of. Each has a description that says what to do about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = stat.Panel | statetimeline.Panel | table.Panel | timeseries.Panel
Steps = Mapping[float, str]  # the colour from each value upwards; green below them all
Words = Mapping[int, tuple[str, str]]  # the text and the colour of each value

SOURCE = style.DataSourceRef(type_val="prometheus", uid="${source}")
UP: Words = {0: ("DOWN", "red"), 1: ("up", "green")}
LEVELS: Words = {0: ("clear", "green"), 1: ("coarse", "blue"), 2: ("thinned", "orange"), 3: ("shedding", "red")}
ANY_IS_BAD: Steps = {1: "red"}
# Grafana would give a missing value the colour of the lowest threshold, and absence must never look like health.
_ABSENT = model.SpecialValueMap(
    model.DashboardSpecialValueMapOptions(
        model.SpecialValueMatch.NULL_AND_NAN, model.ValueMappingResult("no data", "gray")
    )
)
_LEAST = -1e15


def rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def quantile(share: float, buckets: str, by: str = "") -> str:
    return f"histogram_quantile({share}, sum by ({by + ', ' if by else ''}le) ({rate(buckets)}))"


def _query(number: int, expression: str, legend: str = "__auto") -> prometheus.Dataquery:
    return (
        prometheus.Dataquery().datasource(SOURCE).ref_id(chr(ord("A") + number)).expr(expression).legend_format(legend)
    )


def _thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    colours = [model.Threshold(color="gray"), *(model.Threshold(*step) for step in {_LEAST: "green", **steps}.items())]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(colours)


def _mappings(words: Words) -> list[model.ValueMapping]:
    named = model.ValueMap({str(value): model.ValueMappingResult(*word) for value, word in words.items()})
    return [named, _ABSENT] if words else [_ABSENT]


def figure(
    title: str,
    advice: str,
    expression: str,
    unit: str = "short",
    steps: Steps | None = None,
    words: Words | None = None,
) -> Panel:
    """One number, as it is now: a value from minutes ago would hide that a gateway has gone."""
    return (
        stat.Panel()
        .title(title)
        .description(advice)
        .datasource(SOURCE)
        .height(4)
        .with_target(_query(0, expression).instant())
        .unit(unit)
        .thresholds(_thresholds(steps or {}))
        .mappings(_mappings(words or {}))
        .color_mode(style.BigValueColorMode.BACKGROUND if steps or words else style.BigValueColorMode.NONE)
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def graph(title: str, advice: str, unit: str, lines: Mapping[str, str], stacked: bool = False) -> timeseries.Panel:
    """`lines` has the query of each legend."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    return (
        timeseries.Panel()
        .title(title)
        .description(advice)
        .datasource(SOURCE)
        .height(8)
        .targets([_query(number, query, name).range() for number, (name, query) in enumerate(lines.items())])
        .unit(unit)
        .min(0)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .fill_opacity(40 if stacked else 0)
        .show_points(style.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(style.StackingMode.NORMAL if stacked else style.StackingMode.NONE))
        .legend(legend.placement(style.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
    )


def with_limits(panel: timeseries.Panel, *legends: str) -> Panel:
    """Draw those lines dashed, and apart from the stack."""
    looks = {"stacking": {"mode": "none"}, "fillOpacity": 0, "lineStyle": {"fill": "dash", "dash": [10, 10]}}
    for legend in legends:
        panel.override_by_name(legend, [model.DynamicConfigValue(f"custom.{key}", each) for key, each in looks.items()])
    return panel


def timeline(title: str, advice: str, legend: str, expression: str, words: Words, height: int = 8) -> Panel:
    return (
        statetimeline.Panel()
        .title(title)
        .description(advice)
        .datasource(SOURCE)
        .height(height)
        .with_target(_query(0, expression, legend).range())
        .mappings(_mappings(words))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("text"))
        .merge_values(True)
        .show_value(style.VisibilityMode.AUTO)
    )


@dataclass(frozen=True)
class Column:
    expression: str
    unit: str = "short"
    steps: Steps = field(default_factory=dict)
    words: Words = field(default_factory=dict)

    def looks(self) -> list[model.DynamicConfigValue]:
        looks: dict[str, object] = {"unit": self.unit, "thresholds": _thresholds(self.steps).build()}
        if self.words or self.steps:
            looks["mappings"] = _mappings(self.words)
            looks["custom.cellOptions"] = {"type": "color-background"}
        return [model.DynamicConfigValue(key, each) for key, each in looks.items()]


def listing(
    title: str, advice: str, keys: Mapping[str, str], columns: Mapping[str, Column], opens: str = "", height: int = 8
) -> table.Panel:
    """A row for each value of the labels in `keys`, which has their headings. `opens` is where a click leads."""
    queries = [f"max by ({', '.join(keys)}) ({column.expression})" for column in columns.values()]
    values = [f"Value #{chr(ord('A') + number)}" for number in range(len(columns))] if len(columns) > 1 else ["Value"]
    headings = {**keys, **dict(zip(values, columns, strict=True))}
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate(headings)},
        "renameByName": headings,
    }
    panel = (
        table.Panel()
        .title(title)
        .description(advice)
        .datasource(SOURCE)
        .height(height)
        .targets([_query(*each).instant().format(PromQueryFormat.TABLE) for each in enumerate(queries)])
        .with_transformation(model.DataTransformerConfig("merge", options={}))
        .with_transformation(model.DataTransformerConfig("organize", options=arrangement))
    )
    for heading, column in columns.items():
        panel.override_by_name(heading, column.looks())
    if opens:
        link = model.DynamicConfigValue("links", [{"title": "Look closer", "url": opens}])
        panel.override_by_name(list(keys.values())[-1], [link])
    return panel


def worst_first(panel: table.Panel, heading: str, descending: bool = False) -> Panel:
    return panel.sort_by([common.TableSortByFieldState().display_name(heading).desc(descending)])


def address(board: str, **headings: str) -> str:
    """Of another dashboard, with its variables taken from the cells of the row that was clicked."""
    cells = [f"var-{name}=${{__data.fields.{heading}:percentencode}}" for name, heading in headings.items()]
    kept = ("${source:queryparam}", "${job:queryparam}", "${__url_time_range}")
    return f"/d/longhaul-{board}?{'&'.join([*cells, *kept])}"

"""An answer as one HTML page that needs no script and no network. The template escapes every value."""

from collections.abc import Iterator
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from gateway.base.clock import SECOND
from gateway.base.journal import printable
from gateway.lab.plan import interest_map, summary, track_map, words
from gateway.lab.plan.answer import Answer
from gateway.lab.plan.plots import Plots, against_rate
from gateway.lab.plan.result import Result
from gateway.lab.plan.verdict import Grade, Verdict


@dataclass(frozen=True, slots=True)
class Tile:
    figure: str
    meaning: str


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    colour: str
    figure: str
    percent: float


def render(answer: Answer) -> str:
    verdict = answer.featured
    result, tracks = verdict.result, verdict.result.comparer.tracks
    loader = PackageLoader("gateway.lab.plan", "templates")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return templates.get_template("page.html").render(
        answer=answer,
        verdict=verdict,
        name=summary.file_name(answer.question.capture),
        path=summary.path_of(answer.question),
        rate=words.line_rate(result.rate_bps),
        entities=result.whole.entities,
        events=result.whole.events.sent,
        tiles=list(_tiles(verdict)),
        bars=_bars(result),
        plots=Plots(answer.question, result),
        rate_charts=against_rate(answer),
        rates_title=summary.rates_title(answer),
        rate_headings=summary.RATE_HEADINGS,
        rate_rows=[(each, summary.rate_row(each)) for each in answer.verdicts],
        map=track_map.draw(tracks.result() if tracks else ()),
        interest_maps=interest_map.draw(result.scene),
        scene_time=words.duration(result.scene.time_ns / SECOND) if result.scene else "",
        sections={"Plan": summary.asked(answer), **summary.sections(result)},
        warnings=[("Capture", printable(text)) for text in answer.input_warnings] + summary.warnings(result),
    )


def _tiles(verdict: Verdict) -> Iterator[Tile]:
    """They stand beside the verdict, so they too leave outages out."""
    result, calm = verdict.result, verdict.result.calm
    yield Tile(words.rate(result.mean_bps), f"on average, {words.share(result.mean_bps / result.rate_bps)} of the line")
    if result.saving > 1 and verdict.grade != Grade.OVERLOADED:
        yield Tile(f"{words.number(result.saving)}\u00d7", "fewer bytes than a plain relay")
    if calm.picture and calm.picture.moving_error_m:
        yield Tile(words.distance(calm.picture.moving_error_m.mean), "mean position error added")
    flow, noun = calm.reliable
    if flow.latency_s:
        yield Tile(words.duration(flow.latency_s.p99), f"added at most, for 99% of {noun}s")
    if flow.sent:
        yield Tile(f"{flow.lost:,}", f"of {words.counted(flow.sent, noun)} lost")
    if calm.voice.sent:
        yield Tile(words.share(calm.voice.lost / calm.voice.sent), "of the voice lost")


def _bars(result: Result) -> list[Bar]:
    rates = [
        ("A plain relay needs", "faint", result.relay_bps, words.rate),
        ("The line carries", "ink", result.rate_bps, words.line_rate),
        ("Longhaul uses", "state", result.mean_bps, words.rate),
    ]
    most_bps = max(result.relay_bps, result.rate_bps, result.mean_bps)
    return [Bar(label, colour, worded(bps), round(100 * bps / most_bps, 2)) for label, colour, bps, worded in rates]

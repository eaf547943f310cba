"""An answer as one HTML page that needs no script and no network. The template escapes every value."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gateway.base.clock import SECOND, to_ns
from gateway.base.journal import printable
from gateway.base.outcomes import Level, Quality, Traffic
from gateway.lab.compare.scores import DeliveryHistory
from gateway.lab.compare.tallies import Bins, Floats, Series
from gateway.lab.pages import page_template
from gateway.lab.plan import maps, summary, words
from gateway.lab.plan.answer import Answer
from gateway.lab.plan.charts import Axis, Chart, Worded
from gateway.lab.plan.meter import Column
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.result import TrialResult
from gateway.lab.plan.verdict import Fit, Verdict

WIDE_RANGE = 30  # values that differ by more than this many times get a logarithmic axis
LINE_IN_VIEW = 5  # the line's rate is drawn if it is no more than this many times the peak
_QUALITY_TICKS = "refused", "C2 1.6k", "C2 3.2k", "Opus 8k", "Opus 12k", "exact"
LEAST_SHOWN = 1e-3  # a millimetre, or a millisecond


def _steps(bins: Bins) -> Floats:
    """Both edges of each bin, to go with values that are repeated."""
    return np.asarray(np.repeat(np.arange(len(bins.weights) + 1) * bins.width_s, 2)[1:-1])


def _axis_for(values: Floats, worded: Worded) -> Axis:
    known = values[~np.isnan(values)].clip(LEAST_SHOWN, None)
    if known.max() > WIDE_RANGE * np.percentile(known, 25):
        return Axis.of_decades(float(np.percentile(known, 2)), float(known.max()), worded)
    return Axis.from_zero(max(float(known.max()), 5 * LEAST_SHOWN), worded)


class Plots:
    """The plots of one run, on one time axis with the faults marked. Each is None if the run has nothing to show."""

    def __init__(self, question: PlanQuestion, result: TrialResult) -> None:
        self._question, self._result = question, result
        self._end_s = max(result.run_s, 1.0)
        self._meter = self._bins(result.meter.series)

    def bandwidth(self) -> Chart:
        bins, rate_bps = self._meter, self._result.rate_bps
        rates_bps = np.nan_to_num(bins.means[:, : len(Traffic)])
        tops = np.repeat(np.c_[np.zeros(len(rates_bps)), rates_bps].cumsum(axis=1), 2, axis=0)
        real_bps = np.array([self._question.real_rate_bps(rate_bps, time_s) for time_s in bins.middles_s])
        peak_bps = max(float(tops.max()), 1000.0)
        in_view = real_bps <= LINE_IN_VIEW * peak_bps
        title = "Sent on the line, by kind of traffic"
        title += "" if in_view.all() else f" (the line's {words.line_rate(rate_bps)} is above this scale)"
        chart = self._chart(title, Axis.from_zero(real_bps[in_view].max(initial=peak_bps), words.rate), 250)
        for kind in Traffic:
            chart.area(_steps(bins), tops[:, kind], tops[:, kind + 1], kind.name.lower(), words.TRAFFIC[kind])
        estimate_bps = bins.means[:, Column.ESTIMATE_BPS]
        if (estimate_bps < 0.95 * rate_bps).any():
            shown_bps = np.where(estimate_bps <= chart.y.most, estimate_bps, np.nan)
            chart.line(bins.middles_s, shown_bps, "estimate", "the gateway's estimate")
        chart.line(_steps(bins), np.repeat(np.where(in_view, real_bps, np.nan), 2), "ink", "the line's rate", "dashes")
        return chart

    def error(self) -> Chart | None:
        bins = self._bins(self._result.comparer.history.moving_error_m)
        if not bins.weights.any():
            return None
        chart = self._chart(
            "Position error of moving entities", _axis_for(np.c_[bins.means, bins.peaks], words.distance)
        )
        whole = bins.middles_s < self._end_s  # the last bin may hold only a few looks
        chart.line(bins.middles_s[whole], bins.peaks[whole, 0], "faint", "worst seen")
        chart.line(bins.middles_s[whole], bins.means[whole, 0], "state", "mean")
        return chart

    def missing(self) -> Chart | None:
        bins = self._bins(self._result.comparer.history.missing)
        missing = np.repeat(np.nan_to_num(bins.means[:, 0]), 2)
        if not missing.any():
            return None
        axis = Axis(0, 1, [(0, "0"), (0.5, "50%"), (1, "100%")])
        axis = axis if missing.max() > 0.5 else Axis.from_zero(max(float(missing.max()), 0.01), words.share)
        chart = self._chart("Entities that the far LAN does not show", axis, 130)
        chart.area(_steps(bins), np.zeros_like(missing), missing, "overloaded")
        return chart

    def latencies(self) -> list[Chart]:
        comparer = self._result.comparer
        flows = [("Datagram", comparer.datagrams), ("Event", comparer.events), ("Voice", comparer.voice)]
        return [chart for name, flow in flows if flow and (chart := self._latency(name, flow.history))]

    def overload_level(self) -> Chart:
        levels = np.repeat(np.nan_to_num(self._meter.peaks[:, Column.LEVEL], nan=-1), 2)
        axis = Axis(-0.5, len(Level) - 0.5, [(level, level.name.lower()) for level in Level])
        chart = self._chart("Overload level", axis, 140)
        for level in Level:
            on_rung = np.where(levels == level, float(level), np.nan)
            chart.line(_steps(self._meter), on_rung, level.name.lower(), shape="bar")
        return chart

    def speech(self) -> Chart | None:
        if not self._result.meter.speech_shares:
            return None
        bins = self._bins(self._result.meter.speech)
        axis = Axis(-0.5, len(Quality) - 0.5, list(zip(Quality, _QUALITY_TICKS, strict=True)))
        chart = self._chart("How speech crossed", axis, 170)
        for quality in Quality:
            in_use = np.where(np.repeat(np.nan_to_num(bins.peaks[:, quality]), 2) > 0, float(quality), np.nan)
            chart.line(_steps(bins), in_use, "voice" if quality else "overloaded", shape="bar")
        return chart

    def _latency(self, name: str, history: DeliveryHistory) -> Chart | None:
        bins, sent = self._bins(history.latency_s), self._bins(history.sent)
        if not sent.weights.any():
            return None
        values = np.c_[bins.means, bins.peaks] if bins.weights.any() else np.ones(1)
        chart = self._chart(
            f"{name} latency on top of the path's delay, by time of sending", _axis_for(values, words.duration)
        )
        shape = "line" if (bins.weights > 0).mean() > 0.8 else "points"
        draw = chart.line if shape == "line" else chart.dots
        if (bins.peaks > bins.means).any():
            draw(bins.middles_s, bins.peaks[:, 0], "faint", "worst", shape)
        draw(bins.middles_s, bins.means[:, 0], {"Event": "event", "Voice": "voice"}.get(name, "bulk"), "mean", shape)
        lost_s = bins.middles_s[sent.weights > bins.weights]
        chart.dots(lost_s, np.full(len(lost_s), chart.y.near_top), "overloaded", "some were lost", "points")
        return chart

    def _bins(self, series: Series) -> Bins:
        return series.bins(to_ns(self._end_s))

    def _chart(self, title: str, axis: Axis, height: int = 200) -> Chart:
        chart = Chart(title, Axis.of_time(self._end_s), axis, height=height)
        for each in self._question.bottlenecks:
            if each.span.to_s < math.inf:
                chart.band(each.span.from_s, each.span.to_s, "tight", "bottleneck")
        for span in self._question.outages:
            chart.band(span.from_s, span.to_s, "overloaded", "outage")
        return chart


def against_rate(answer: Answer) -> list[Chart]:
    calms = [verdict.result.calm for verdict in answer.verdicts]
    errors = [each.picture and each.picture.moving_error_m for each in calms]
    latencies = [each.reliable[0].latency_s for each in calms]
    errors_m = [each.mean if each else math.nan for each in errors]
    latencies_s = [each.p99 if each else math.nan for each in latencies]
    noun = calms[0].reliable[1].capitalize()
    charts = [
        _rate_chart(answer, "Mean position error", errors_m, words.distance),
        _rate_chart(answer, f"{noun} latency, 99th percentile", latencies_s, words.duration),
    ]
    return [chart for chart in charts if chart]


def _rate_chart(answer: Answer, title: str, figures: Sequence[float], worded: Worded) -> Chart | None:
    values = np.array(figures)
    if np.isnan(values).all():
        return None
    places, every = np.arange(len(values)), 1 + (len(values) - 1) // 5
    ticks = [(float(n), words.line_rate(each.result.rate_bps)) for n, each in enumerate(answer.verdicts)]
    chart = Chart(title, Axis(-0.4, len(values) - 0.6, ticks[::every]), _axis_for(values, worded), 450, 210)
    chart.line(places, values, "faint")
    for grade in Fit:
        graded = np.array([each.grade == grade for each in answer.verdicts])
        chart.dots(places[graded], values[graded], grade.name.lower(), grade.name.lower())
    return chart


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
    return page_template("plan.html").render(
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
        map=maps.draw_tracks(tracks.result() if tracks else ()),
        interest_maps=maps.draw_interest(result.scene),
        scene_time=words.duration(result.scene.time_ns / SECOND) if result.scene else "",
        sections={"Plan": summary.asked(answer), **summary.sections(result)},
        warnings=[("Capture", printable(text)) for text in answer.input_warnings] + summary.warnings(result),
    )


def _tiles(verdict: Verdict) -> Iterator[Tile]:
    """The headline figures. They stand beside the verdict, so they too leave outages out."""
    result, calm = verdict.result, verdict.result.calm
    yield Tile(words.rate(result.mean_bps), f"on average, {words.share(result.mean_bps / result.rate_bps)} of the line")
    if result.saving > 1 and verdict.grade != Fit.OVERLOADED:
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


def _bars(result: TrialResult) -> list[Bar]:
    rates = [
        ("A plain relay needs", "faint", result.relay_bps, words.rate),
        ("The line carries", "ink", result.rate_bps, words.line_rate),
        ("Longhaul uses", "state", result.mean_bps, words.rate),
    ]
    most_bps = max(result.relay_bps, result.rate_bps, result.mean_bps)
    return [Bar(label, colour, worded(bps), round(100 * bps / most_bps, 2)) for label, colour, bps, worded in rates]

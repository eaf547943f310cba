"""The tables of an answer as plain text, which the terminal and the page each lay out in their own way."""

from collections.abc import Callable, Iterator
from pathlib import Path

from gateway.base.journal import printable
from gateway.lab.compare.scores import Delivery, PictureFidelity
from gateway.lab.compare.tallies import Spread
from gateway.lab.plan import words
from gateway.lab.plan.answer import Answer
from gateway.lab.plan.dialects import speaks_simnet
from gateway.lab.plan.question import PlanQuestion, Span
from gateway.lab.plan.result import TrialResult
from gateway.lab.plan.survey import Scene
from gateway.lab.plan.verdict import Verdict

Rows = list[tuple[str, str]]

RATE_HEADINGS = "Rate", "Verdict", "Used", "Mean error", "Missing", "Latency, 99%", "Lost", "Voice lost"
NOT_MEASURED = "-"


def file_name(path: Path) -> str:
    return printable(path.name)


def asked(answer: Answer) -> Rows:
    question, result = answer.question, answer.featured.result
    traffic = [words.duration(result.capture_s), words.counted(result.pdus, "PDU")]
    traffic.append(words.counted(result.whole.entities, "entity", "entities"))
    skipped = f" (and {words.duration(result.skipped_s)} of silence, skipped)" if result.skipped_s else ""
    rows = [("Capture", f"{file_name(question.capture)}: {', '.join(traffic)}{skipped}")]
    if any(simnet := [speaks_simnet(question, site) for site in (0, 1)]):
        rows.append(("Protocols", "{} to {}".format(*("SIMNET" if each else "DIS" for each in simnet))))
    if question.far_capture:
        rows.append(("Far capture", file_name(question.far_capture)))
    rows.append(("Line", f"{words.line_rate(result.rate_bps)}, {path_of(question)}"))
    rows += [("Outage", _span(span)) for span in question.outages]
    for each in question.bottlenecks:
        when = "throughout" if each.span.to_s == float("inf") else _span(each.span)
        rows.append(
            ("Bottleneck", f"{words.line_rate(each.rate_bps)} {when}, {words.duration(question.buffer_s)} buffer")
        )
    return [*rows, ("Fidelity", f"{question.fidelity} (seed {question.seed})")]


def path_of(question: PlanQuestion) -> str:
    delay, jitter = words.duration(question.delay_s), words.duration(question.jitter_s)
    wander = f" and up to {words.duration(question.wander_s)} more" if question.wander_s else ""
    bursts = f" in bursts of {words.duration(question.burst_s)}" if question.burst_s else ""
    mtu = f", MTU {question.path_mtu}" if question.path_mtu else ""
    return f"{delay} each way{wander}, {jitter} jitter, {words.share(question.loss)} loss{bursts}{mtu}"


def _span(span: Span) -> str:
    return f"from {words.number(span.from_s)} s to {words.number(span.to_s)} s"


def sections(result: TrialResult) -> dict[str, Rows]:
    """The tables that are not empty, by title."""
    whole = result.whole
    flows = [("Events", whole.events), ("Voice", whole.voice), ("Datagrams", whole.datagrams)]
    latencies = [(name, flow.latency_s) for name, flow in (*flows, ("Data", whole.data)) if flow and flow.latency_s]
    found = {
        "Bandwidth": list(_bandwidth(result)),
        "Latency on top of the path's delay": [(name, _spread(each, words.duration)) for name, each in latencies],
        "Speech": [(words.QUALITIES[each], words.share(share)) for each, share in result.meter.speech_shares.items()],
        "Lost": [(name, _losses(flow)) for name, flow in flows if flow and flow.sent],
        "Why, as the gateways counted": list(_drops(result)),
        "Entities, as filtered": list(_details(result.scene)) if result.scene else [],
        "Far picture": list(_picture(whole.picture)) if whole.picture else [],
        "Overload level": list(_levels(result)),
    }
    return {title: rows for title, rows in found.items() if rows}


def _bandwidth(result: TrialResult) -> Iterator[tuple[str, str]]:
    def use(mean_bps: float, peak_bps: float) -> str:
        of_line = mean_bps / result.rate_bps
        load = f"{words.number(of_line)} times the line" if of_line >= 2 else f"{words.share(of_line)} of the line"
        return f"{words.rate(mean_bps)} ({load}), peak {words.rate(peak_bps)}"

    meter = result.meter
    yield "Plain relay", use(result.relay_bps, meter.relay_peak_bps)
    yield "Longhaul", use(result.mean_bps, meter.peak_bps)
    sizes = f"{words.size(result.wan_bytes)} against {words.size(result.relay_bytes)}"
    sizes += ", partly by dropping PDUs" if result.dropped_on_purpose else ""
    sizes += ", with filtering" if result.scene else ""
    yield "Saving", f"{words.number(result.saving)} times: {sizes}" if result.saving > 1 else f"none: {sizes}"
    total = sum(meter.sent_bytes.values())
    if kinds := sorted(((size, kind) for kind, size in meter.sent_bytes.items() if size), reverse=True):
        yield "Made up of", ", ".join(f"{words.share(size / total)} {words.TRAFFIC[kind]}" for size, kind in kinds)
    if result.overflowed:
        yield "Overflows", f"{words.counted(result.overflowed, 'WAN datagram')} found the line's buffer full"
    yield "Other direction", words.rate(8 * result.return_bytes / max(result.run_s, 1))


def _spread(spread: Spread, worded: Callable[[float], str]) -> str:
    return f"mean {worded(spread.mean)}, 99% within {worded(spread.p99)}, worst {worded(spread.max)}"


def _losses(flow: Delivery) -> str:
    return (
        f"{flow.lost:,} of {flow.sent:,} ({words.share(flow.lost / flow.sent)})"
        if flow.lost
        else f"none of {flow.sent:,}"
    )


def _drops(result: TrialResult) -> Iterator[tuple[str, str]]:
    for reason, count in result.dropped.items():
        if count:
            yield reason.replace("_", " ").capitalize(), f"{count:,}: {words.DROPS.get(reason, reason)}"


def _details(scene: Scene) -> Iterator[tuple[str, str]]:
    for name, count in scene.counts.items():
        meaning = words.DETAILS[name]
        meaning = f"counted in {words.counted(scene.aggregates, 'aggregate')}" if name == "aggregated" else meaning
        yield name.capitalize(), f"{count:,}: {meaning}" if count else "none"


def _picture(picture: PictureFidelity) -> Iterator[tuple[str, str]]:
    if picture.moving_error_m:
        yield "Moving entities", _spread(picture.moving_error_m, words.distance)
    if picture.angle_error_deg:
        yield "Their orientation", _spread(picture.angle_error_deg, words.angle)
    if picture.far_error_m:
        yield "At far detail", _spread(picture.far_error_m, words.distance)
    if picture.still_error_m:
        yield "Still entities", _spread(picture.still_error_m, words.distance)
    yield "Missing", words.share(picture.missing) if picture.missing else "none"
    filled_s = picture.filled_after_s
    yield "Full", "never" if filled_s is None else f"after {words.duration(filled_s)}" if filled_s else "at once"


def _levels(result: TrialResult) -> Iterator[tuple[str, str]]:
    total_s = sum(result.meter.level_s.values())
    for level, seconds in result.meter.level_s.items():
        if seconds:
            time = f"{words.duration(seconds)} ({words.share(seconds / total_s)})"
            yield level.name.capitalize(), f"{time}: {words.LEVELS[level]}"


def warnings(result: TrialResult) -> Rows:
    meter = result.meter
    rows = [
        (f"{each.time_s:.1f} s, {each.site}", each.text + (f" [logged {each.times:,} times]" if each.times > 1 else ""))
        for each in meter.warnings.values()
    ]
    return rows + ([("Later", f"{meter.more_warnings:,} more")] if meter.more_warnings else [])


def rates_title(answer: Answer) -> str:
    return "Fidelity against rate" + (", outside outages" if answer.question.outages else "")


def rate_row(verdict: Verdict) -> tuple[str, ...]:
    """Under `RATE_HEADINGS`. Latency and losses are those of events, or of all datagrams in exact fidelity."""
    result, calm = verdict.result, verdict.result.calm
    (flow, _), picture = calm.reliable, calm.picture
    return (
        words.line_rate(result.rate_bps),
        verdict.grade.name.lower(),
        words.share(round(result.mean_bps / result.rate_bps, 3)),
        words.distance(picture.moving_error_m.mean) if picture and picture.moving_error_m else NOT_MEASURED,
        words.share(picture.missing) if picture else NOT_MEASURED,
        words.duration(flow.latency_s.p99) if flow.latency_s else NOT_MEASURED,
        f"{flow.lost:,}" if flow.sent else NOT_MEASURED,
        words.share(calm.voice.lost / calm.voice.sent) if calm.voice.sent else NOT_MEASURED,
    )

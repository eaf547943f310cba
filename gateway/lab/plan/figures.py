"""The object that `--json` prints. Its fields are public, so they are spelled out here and may only be added to."""

from gateway.base.reports import Document
from gateway.lab.compare.scores import Delivery, PictureFidelity
from gateway.lab.compare.tallies import Spread
from gateway.lab.plan.answer import Answer
from gateway.lab.plan.result import TrialResult
from gateway.lab.plan.verdict import Verdict


def as_json(answer: Answer) -> Document:
    question, result, recommended = answer.question, answer.featured.result, answer.recommended
    return {
        **of_rate(answer.featured),
        "capture": {
            "duration_s": _rounded(result.capture_s),
            "skipped_s": _rounded(result.skipped_s),
            "datagrams": result.datagrams,
            "pdus": result.pdus,
            "entities": result.whole.entities,
            "relay_bytes": result.relay_bytes,
            "relay_bps": _rounded(result.relay_bps),
            "warnings": list(answer.input_warnings),
        },
        "fidelity": question.fidelity,
        "seed": question.seed,
        "recommended_rate_bps": recommended and recommended.result.rate_bps,
        "rates": [of_rate(verdict) for verdict in answer.verdicts],
    }


def of_rate(verdict: Verdict) -> Document:
    result = verdict.result
    return {
        "rate_bps": result.rate_bps,
        "verdict": verdict.grade.name.lower(),
        "reasons": list(verdict.reasons),
        **_of_direction(result),
        "back": result.back and _of_direction(result.back),
    }


def _of_direction(result: TrialResult) -> Document:
    meter = result.meter
    return {
        "wan_bytes": result.wan_bytes,
        "wan_datagrams": result.wan_datagrams,
        "wan_bytes_by_traffic": {kind.name.lower(): size for kind, size in meter.sent_bytes.items()},
        "return_bytes": result.return_bytes,
        "mean_bps": _rounded(result.mean_bps),
        "peak_bps": _rounded(meter.peak_bps),
        "saving": _rounded(result.saving),
        "line_overflows": result.overflowed,
        "events": _delivery(result.whole.events),
        "voice": _delivery(result.whole.voice),
        "speech_signals": {quality.name.lower(): count for quality, count in result.meter.signals.items()},
        "data_latency_s": _spread(result.whole.data.latency_s),
        "datagrams": result.whole.datagrams and _delivery(result.whole.datagrams),
        "picture": result.whole.picture and _picture(result.whole.picture),
        "entities": result.scene and {**result.scene.counts, "aggregates": result.scene.aggregates},
        "dropped": result.dropped,
        "level_s": {level.name.lower(): _rounded(seconds) for level, seconds in meter.level_s.items()},
        "drained": result.drained,
        "drain_s": _rounded(result.drain_s),
        "warnings": [
            {"time_s": _rounded(each.time_s), "site": each.site, "text": each.text, "times": each.times}
            for each in meter.warnings.values()
        ],
        "more_warnings": meter.more_warnings,
    }


def _delivery(delivery: Delivery) -> Document:
    return {"sent": delivery.sent, "lost": delivery.lost, "latency_s": _spread(delivery.latency_s)}


def _picture(picture: PictureFidelity) -> Document:
    return {
        "filled_after_s": picture.filled_after_s,
        "missing": _rounded(picture.missing),
        "missing_later": _rounded(picture.missing_later),
        "moving_error_m": _spread(picture.moving_error_m),
        "moving_error_deg": _spread(picture.angle_error_deg),
        "far_error_m": _spread(picture.far_error_m),
        "still_error_m": _spread(picture.still_error_m),
    }


def _spread(spread: Spread | None) -> Document | None:
    if spread is None:
        return None
    return {name: _rounded(getattr(spread, name)) for name in ("mean", "p50", "p95", "p99", "max")}


def _rounded(value: float) -> float:
    return round(value, 6)

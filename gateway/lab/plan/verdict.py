"""Whether an exercise fits a line, by what the far LAN received."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from gateway.base.outcomes import Level, Quality
from gateway.config.model import Peer
from gateway.lab.compare.scores import Delivery, PictureFidelity
from gateway.lab.plan import words
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.result import TrialResult
from gateway.lab.plan.survey import Scene


class Fit(IntEnum):
    FITS = 0
    TIGHT = 1
    OVERLOADED = 2


@dataclass(frozen=True, slots=True)
class Limits:
    """A figure above the first is tight, and above the second overloaded."""

    tight: float
    overloaded: float

    def grade(self, value: float) -> Fit:
        return Fit((value > self.tight) + (value > self.overloaded))

    def widened(self, tolerance: float) -> "Limits":
        return Limits(max(self.tight, tolerance), max(self.overloaded, 4 * tolerance))


ERROR_M = Limits(0.25, 1.0)  # the mean for moving entities, unless the configured tolerance is wider
ERROR_DEG = Limits(2, 10)  # likewise
MISSING = Limits(0.002, 0.01)
FILL_S = Limits(30, math.inf)
# Beyond what the path itself imposes. One slow event among a few dozen is their 99th percentile, and is no overload.
LATENCY_P99_S = Limits(0.2, math.inf)
LATENCY_P95_S = Limits(0.2, 1.0)
VOCODED = Limits(0.05, math.inf)  # the share of speech that is understood, but no longer sounds like its speaker
VOICE_LOST = Limits(0.01, 0.05)  # beyond what the line itself loses
THINNED = Limits(0.5, math.inf)  # the share of the run
BACKLOG_S = Limits(10, math.inf)
DATA_P95_S = Limits(2, 15)
SUPERSEDED = Limits(0.05, 0.33)  # the share of status reports
SHORT_S = 15
SIGNALS_A_SECOND = 50  # of speech, all of which a burst of loss takes

FEWER_ENTITIES = "have the receiving site ask for fewer entities with [interest]"
FEWER_MESSAGES = "deny the PDU types that the receiving site does not need with a [[rule]]"
FEWER_NETS = "have the receiving site name its radio nets in [interest], or use a codec of a lower rate"


class Shortfall(NamedTuple):
    grade: Fit
    text: str
    remedy: str = FEWER_MESSAGES  # besides a faster line


@dataclass(frozen=True, slots=True)
class Verdict:
    result: TrialResult
    grade: Fit
    reasons: tuple[str, ...]  # sentences, the gravest first


def judge(question: PlanQuestion, result: TrialResult) -> Verdict:
    shortfalls = [*_shortfalls(question, result), *_backlog(question, result)]
    for each in _shortfalls(question, result.back) if result.back else ():
        if each.grade:
            shortfalls.append(each._replace(text=f"On the way back: {each.text[0].lower()}{each.text[1:]}"))
    shortfalls.sort(key=lambda each: -each.grade)
    grade = shortfalls[0].grade if shortfalls else Fit.FITS
    reasons = [each.text for each in shortfalls if each.grade or grade != Fit.OVERLOADED]
    if remedies := dict.fromkeys(each.remedy for each in shortfalls if each.grade):
        reasons.append(f"To mend this, use a faster line (--rate compares several), or {', or '.join(remedies)}.")
    return Verdict(result, grade, (*reasons, *_remarks(question, result)))


def _shortfalls(question: PlanQuestion, result: TrialResult) -> Iterator[Shortfall]:
    """Of one direction. No rate makes up for an outage, so the grade leaves outages out."""
    calm = result.calm
    if calm.is_falling_behind and not (question.outages or question.last_change_s):
        yield Shortfall(Fit.OVERLOADED, "Messages wait longer and longer, so a queue grows without end.")
    if calm.datagrams is not None:
        remedy = 'leave fidelity at "standard"'
        yield from (each._replace(remedy=remedy) for each in _reliable(question, calm.datagrams, "datagram"))
        return
    if calm.picture is not None:
        for grade, text in _picture(calm.picture, question.config(0, result.rate_bps).peers[0]):
            yield Shortfall(grade, text, FEWER_ENTITIES)
    yield from _reliable(question, calm.events, "event")
    yield from _voice(question, calm.voice)
    yield from _speech(result.meter.speech_shares)
    yield from _other_messages(question, result)
    yield from _margin(result)


def _backlog(question: PlanQuestion, result: TrialResult) -> Iterator[Shortfall]:
    if not result.drained:
        is_down = any(span.from_s <= result.run_s < span.to_s for span in question.outages)
        trouble = "The line was still down" if is_down else "The queues were still not empty"
        yield Shortfall(Fit.OVERLOADED, f"{trouble} {words.duration(result.drain_s)} after the last packet.")
    elif not question.outages and (grade := BACKLOG_S.grade(result.drain_s - _path_s(question))):
        yield Shortfall(grade, f"The queues took {words.duration(result.drain_s)} to empty after the last packet.")


def _picture(picture: PictureFidelity, peer: Peer) -> Iterator[tuple[Fit, str]]:
    if error := picture.moving_error_m:
        text = f"Moving entities are drawn {words.distance(error.mean)} out of place on average."
        yield ERROR_M.widened(peer.tolerance_m).grade(error.mean), text
    if (angle := picture.angle_error_deg) and (grade := ERROR_DEG.widened(peer.tolerance_deg).grade(angle.mean)):
        yield grade, f"Their orientation is {words.angle(angle.mean)} out on average."
    if picture.far_error_m:
        yield Fit.FITS, f"At far detail, the mean error is {words.distance(picture.far_error_m.mean)}."
    if grade := MISSING.grade(picture.missing_later):
        never = ", and had not filled when the capture ended" if picture.filled_after_s is None else ""
        yield grade, f"The far picture lacks {words.share(picture.missing)} of the entities{never}."
    elif not (error or picture.far_error_m):
        yield Fit.FITS, "The far LAN shows the entities, none of which moves."
    if picture.filled_after_s:
        text = f"The far picture takes {words.duration(picture.filled_after_s)} to fill at the start."
        yield FILL_S.grade(picture.filled_after_s), text


def _reliable(question: PlanQuestion, delivery: Delivery, noun: str) -> Iterator[Shortfall]:
    if delivery.lost:
        yield Shortfall(Fit.OVERLOADED, f"{delivery.lost:,} of {words.counted(delivery.sent, noun)} did not arrive.")
    if latency := delivery.latency_s:
        path_s, wait = _path_s(question), f"{words.duration(latency.p99)} on top of the path's delay"
        if grade := max(LATENCY_P99_S.grade(latency.p99 - path_s), LATENCY_P95_S.grade(latency.p95 - path_s)):
            yield Shortfall(grade, f"{noun.capitalize()}s are late: the slowest 1% take at least {wait}.")
        elif not delivery.lost:
            yield Shortfall(grade, f"Every {noun} arrives, and 99% do so within {wait}.")


def _path_s(question: PlanQuestion) -> float:
    """What no rate removes: varying delay, and a round trip for each resending that one message in a thousand needs."""
    resendings = math.floor(math.log(0.001) / math.log(min(question.loss, 0.3))) if question.loss else 0
    varying_s = question.jitter_s + question.wander_s
    return varying_s + resendings * (2 * (question.delay_s + varying_s) + question.burst_s)


def _speech(shares: dict[Quality, float]) -> Iterator[Shortfall]:
    opus = shares.get(Quality.OPUS_8K, 0) + shares.get(Quality.OPUS_12K, 0)
    vocoded = shares.get(Quality.CODEC2_1600, 0) + shares.get(Quality.CODEC2_3200, 0)
    if vocoded:
        text = f"{words.share(vocoded)} of the speech goes through a vocoder, and sounds like a digital radio."
        yield Shortfall(VOCODED.grade(vocoded), text, FEWER_NETS)
    elif opus:
        yield Shortfall(
            Fit.FITS, f"{words.share(opus)} of the speech is recoded with Opus, and sounds like a telephone."
        )


def _voice(question: PlanQuestion, voice: Delivery) -> Iterator[Shortfall]:
    if voice.sent:
        lost = voice.lost / voice.sent
        chance = 3 * math.sqrt(question.loss * (1 + SIGNALS_A_SECOND * question.burst_s) / voice.sent)
        text = f"{words.share(lost)} of the voice is lost." if lost else "All the voice arrives."
        yield Shortfall(VOICE_LOST.grade(lost - question.loss - chance), text, FEWER_NETS)


def _margin(result: TrialResult) -> Iterator[Shortfall]:
    thinned = result.meter.level_s[Level.THINNED] / max(result.run_s, 1)
    if grade := THINNED.grade(thinned):
        text = f"Reports are thinned for {words.share(thinned)} of the time, so the line has nothing to spare."
        yield Shortfall(grade, text, FEWER_ENTITIES)


def _other_messages(question: PlanQuestion, result: TrialResult) -> Iterator[Shortfall]:
    if (latency := result.calm.data.latency_s) and (grade := DATA_P95_S.grade(latency.p95 - _path_s(question))):
        yield Shortfall(grade, f"Data links and other PDUs are late: 5% wait {words.duration(latency.p95)} or more.")
    if question.outages:
        return
    dropped = sum(result.dropped[reason] for reason in ("expired", "queue_full", "flood"))
    if (others := dropped - result.whole.events.lost - result.whole.voice.lost) > 0:
        yield Shortfall(Fit.OVERLOADED, f"The gateways dropped at least {words.counted(others, 'other PDU')}.")
    superseded = min(1, result.dropped["superseded"] / max(result.whole.statuses, 1))
    if result.meter.level_s[Level.CLEAR] < sum(result.meter.level_s.values()) and (
        grade := SUPERSEDED.grade(superseded)
    ):
        yield Shortfall(grade, f"{words.share(superseded)} of the status reports, such as Emissions, never cross.")


def _remarks(question: PlanQuestion, result: TrialResult) -> Iterator[str]:
    if result.scene:
        yield from _filtering(question, result.scene)
    if result.capture_s < SHORT_S:
        yield f"The capture is only {words.duration(result.capture_s)} long. A minute or more gives a surer answer."
    if any(span.from_s < result.run_s for span in question.outages):
        yield "This leaves out each outage and the recovery from it." + _with_outages(result)
    spans = (*question.outages, *(each.span for each in question.bottlenecks))
    if late := [span.from_s for span in spans if span.from_s >= result.run_s > 0]:
        yield f"The fault at {words.duration(min(late))} had no effect, because the run was over by then."


def _filtering(question: PlanQuestion, scene: Scene) -> Iterator[str]:
    total, shown = sum(scene.counts.values()), scene.counts["near"] + scene.counts["far"]
    if shown < total:
        entities = words.counted(total, "entity", "entities")
        yield f"The far site is sent {shown:,} of {entities} one by one, and the verdict is about those."
    if scene.is_blind:
        remedy = "Check its viewers" if question.far_capture else "Add --far-capture, with its own entities"
        yield f"The far site has no viewers, so it gets everything at far detail. {remedy}."


def _with_outages(result: TrialResult) -> str:
    flow, noun = result.whole.reliable
    lost = f"{flow.lost:,} of {words.counted(flow.sent, noun)} did not arrive" if flow.lost else f"no {noun} is lost"
    wait = f", and the slowest takes {words.duration(flow.latency_s.max)}" if flow.latency_s else ""
    return f" Over the whole run, {lost}{wait}." if flow.sent else ""

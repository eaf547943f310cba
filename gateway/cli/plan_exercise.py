"""`longhaul plan` for an exercise file: its options, and its answer."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gateway.base.errors import UserError
from gateway.cli.text_table import sections, table
from gateway.config.exercise import Exercise, ExerciseFile
from gateway.config.load import ConfigFile
from gateway.config.model import Config
from gateway.lab.plan import figures, terminal, words
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.verdict import Fit
from gateway.lab.plan.whole_exercise import ExercisePlan, Way
from gateway.wire.formats import can_be_read_twice

HEADLINES = {
    Fit.FITS: "The exercise fits every line.",
    Fit.TIGHT: "The exercise fits, but on some lines only with a loss of quality.",
    Fit.OVERLOADED: "The exercise does not fit every line.",
}


def answer(
    question: PlanQuestion, sites: list[str], site_configs: list[str], terrain: dict[str, Any], as_json: bool
) -> None:
    path = question.capture
    exercise = ExerciseFile.read(path).exercise()
    captures, files = _by_site("--site", sites, exercise), _by_site("--site-config", site_configs, exercise)
    for capture in captures.values():
        capture.stat()
        if not can_be_read_twice(capture):
            raise UserError(f"{capture} can be read only once, and each link reads it anew. Save it to a file first.")
    configs = {name: _config(name, path, files.get(name)) for name in exercise.names}
    with terminal.Progress() as progress:
        told: set[str] = set()

        def say_once(text: str) -> None:
            if text not in told:
                told.add(text)
                progress.say(text)

        ways = ExercisePlan(exercise, configs, captures, question, terrain, progress.show, say_once).ways()
    grade, silent = (
        max((each.grade for each in ways), default=Fit.FITS),
        [name for name in configs if name not in captures],
    )
    if as_json:
        print(
            json.dumps(
                {"verdict": grade.name.lower(), "without_capture": silent, "links": list(map(_as_json, ways))}, indent=2
            )
        )
        return
    print(
        sections(
            [HEADLINES[grade]],
            table(
                ("From", "To", "Carries", "Rate", "Sending", "Mean error", "Events, 99%", "Verdict"),
                list(map(_row, ways)),
            ),
            *(
                [f"{each.sender} to {each.receiver}:", *(f"  {reason}" for reason in _reasons(each))]
                for each in ways
                if each.grade
            ),
            [f"These sites have no capture, and are taken to send nothing: {', '.join(silent)}."] * bool(silent),
        )
    )


def _by_site(flag: str, texts: Iterable[str], exercise: Exercise) -> dict[str, Path]:
    paths = {}
    for text in texts:
        name, _, path = text.partition("=")
        if not path or name not in exercise.names or name in paths:
            raise UserError(
                f'{flag} "{text}" must be NAME=FILE, once for each of some of: {", ".join(exercise.names)}.'
            )
        paths[name] = Path(path).expanduser()
    return paths


def _config(name: str, exercise_file: Path, path: Path | None) -> Config:
    file = ConfigFile.read(path) if path else ConfigFile(exercise_file, "")
    document = file.document()
    site = document.get("site", {}) if isinstance(document.get("site", {}), dict) else {}
    document["site"] = {"key": "unused.pem", **site, "name": name, "exercise_file": str(exercise_file.absolute())}
    document["site"].setdefault("listen", "[::]:1")  # which clashes with no peer's address
    return file.config_of(document)


def _reasons(way: Way) -> list[str]:
    rate = words.line_rate(way.rate_bps)
    shared = f"The line of {way.sender} is too slow for all of its peers, and leaves this one {rate}."
    return [shared] * way.is_shared + list(way.verdict.reasons if way.verdict else ())


def _as_json(way: Way) -> dict[str, Any]:
    judged = figures.of_rate(way.verdict) if way.verdict else {"rate_bps": way.rate_bps, "verdict": "fits"}
    return {"from": way.sender, "to": way.receiver, "carries": way.sources, **judged, "reasons": _reasons(way)}


def _row(way: Way) -> list[str]:
    whole = way.verdict and way.verdict.result.whole
    error_m, latency_s = whole and whole.picture and whole.picture.moving_error_m, whole and whole.events.latency_s
    return [
        way.sender,
        way.receiver,
        (", ".join(way.sources) or "nothing") if len(way.sources) <= 3 else f"{len(way.sources)} sites",
        words.line_rate(way.rate_bps),
        words.rate(way.mean_bps) if whole else "-",
        words.distance(error_m.mean) if error_m else "-",
        words.duration(latency_s.p99) if latency_s else "-",
        way.grade.name.lower(),
    ]

"""Progress on stderr, and the answer on stdout. Both hold file names, so nothing is read as markup."""

import textwrap
import time
from typing import Self

from rich import box
from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from gateway.base.journal import printable
from gateway.lab.plan import summary
from gateway.lab.plan.answer import Answer
from gateway.lab.plan.verdict import Fit

COLOURS = {Fit.FITS: "green", Fit.TIGHT: "yellow", Fit.OVERLOADED: "red"}
LOG_EVERY_S = 5.0
LABEL_WIDTH = 21
PIPED_WIDTH = 120


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    return console


class Progress:
    """One line that a terminal redraws, or a line every few seconds in a log."""

    def __init__(self) -> None:
        self._console = _console(stderr=True)
        self._status = Status(Text(""), console=self._console, spinner="line") if self._console.is_terminal else None
        self._quiet_until_s = 0.0

    def __enter__(self) -> Self:
        if self._status:
            self._status.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._status:
            self._status.stop()

    def show(self, text: str) -> None:
        if self._status:
            self._status.update(Text(text))
        elif (now_s := time.monotonic()) >= self._quiet_until_s:
            self._quiet_until_s = now_s + LOG_EVERY_S
            self.say(text)

    def say(self, text: str) -> None:
        self._console.print(printable(text), soft_wrap=True)


def show(answer: Answer) -> None:
    """The verdict comes last, where the eye is when the command ends."""
    console, verdict = _console(stderr=False), answer.featured
    parts = {"Plan": summary.asked(answer), **summary.sections(verdict.result)}
    for title, rows in (parts | {"Gateway warnings": summary.warnings(verdict.result)}).items():
        if rows:
            console.print(title, style="bold")
            for label, text in rows:
                _hanging(console, label, text, LABEL_WIDTH)
            console.print()
    if len(answer.verdicts) > 1:
        console.print(summary.rates_title(answer), style="bold")
        console.print(_rates(answer))
        console.print(f"\n{answer.advice}\n", style="bold")
    console.print(answer.headline, style=f"bold {COLOURS[verdict.grade]}")
    for reason in verdict.reasons:
        _hanging(console, "-", reason, 4)


def _hanging(console: Console, label: str, text: str, indent: int) -> None:
    first = f"  {label}".ljust(indent - 1) + " "
    lines = textwrap.wrap(text, max(console.width, 40), initial_indent=first, subsequent_indent=" " * indent)
    console.print("\n".join(lines), soft_wrap=True)


def _rates(answer: Answer) -> Table:
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, show_edge=False)
    for heading in summary.RATE_HEADINGS:
        table.add_column(heading, justify="right", overflow="fold", no_wrap=" " not in heading)
    for verdict in answer.verdicts:
        rate, grade, *figures = summary.rate_row(verdict)
        table.add_row(rate, Text(grade, COLOURS[verdict.grade]), *figures)
    return table

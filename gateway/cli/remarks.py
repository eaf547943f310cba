"""Remarks and progress on standard error, which leaves standard output to a verb's result."""

import sys

from gateway.base.journal import printable

_CLEAR_LINE = "\r\x1b[K"


def say(text: str) -> None:
    print((_CLEAR_LINE if sys.stderr.isatty() else "") + printable(text), file=sys.stderr)


def show_progress(progress: object) -> None:
    if sys.stderr.isatty():
        print(f"{_CLEAR_LINE}{progress}", end="", file=sys.stderr, flush=True)

"""What the verbs share for talking to the operator: refusals, remarks and progress."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from gateway.base.errors import UserError
from gateway.base.journal import printable
from gateway.config.toml_file import without_suffix

MISTAKE = 2
UNWELL = 3  # the verb did its work, and the answer is bad news
INTERRUPTED = 130

REMEDIES: dict[type[OSError], str] = {
    FileNotFoundError: "Check the name, and that its folder exists.",
    NotADirectoryError: "Check the folders in the name.",
    IsADirectoryError: "Name a file, not a folder.",
    PermissionError: "Check its owner and mode, or choose another place.",
    FileExistsError: "Choose another name.",
}


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    """Stop if writing `output` would destroy one of `inputs`, under any name or link. None stands for no file."""
    for source in inputs:
        if output is None or source is None:
            continue
        if source.is_dir() and _is_same_file(output.parent, source):
            raise UserError(f"Writing {output} would add to {source}, which is being read. Choose another folder.")
        if _is_same_file(output, source):
            raise UserError(f"Writing {output} would overwrite {source}, which is also in use. Choose another name.")


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def explain(error: OSError) -> str:
    """A refusal by the system, such as a missing folder or a full disk."""
    where = f"{error.filename}: " if error.filename is not None else ""
    guess = without_suffix(str(error.filename)) if isinstance(error, FileNotFoundError) else None
    return f"{where}{error.strerror or error}. {guess or REMEDIES.get(type(error), '')}".rstrip()


# Checking the value of a flag, with a refusal that names it.

Given = TypeVar("Given")
Value = TypeVar("Value")
Number = TypeVar("Number", int, float)

MAX_SECONDS = 30 * 86_400
MAX_SEED = 2**63 - 1


def read_flag(flag: str, parse: Callable[[Given], Value], value: Given) -> Value:
    """`parse` is one of the config's readers, whose refusals begin with the value."""
    try:
        return parse(value)
    except ValueError as error:
        raise UserError(f"{flag} {error}") from None


def in_range(flag: str, value: Number, least: float, most: float) -> Number:
    if not least <= value <= most:  # which also refuses NaN
        raise UserError(f"{flag} {value} is out of range. Write a number from {least} to {most}.")
    return value


# Remarks and progress on standard error, which leaves standard output to a verb's result.

_CLEAR_LINE = "\r\x1b[K"


def say(text: str) -> None:
    print((_CLEAR_LINE if sys.stderr.isatty() else "") + printable(text), file=sys.stderr)


def show_progress(progress: object) -> None:
    if sys.stderr.isatty():
        print(f"{_CLEAR_LINE}{progress}", end="", file=sys.stderr, flush=True)

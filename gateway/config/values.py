"""Checks of single values. As in `units`, a refusal begins with the value and ends with the remedy."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from gateway.base.text import as_typed
from gateway.config.errors import shown

Value = TypeVar("Value")

MAX_NAME_BYTES = 32
DSCP_NAMES = (
    {"be": 0, "df": 0, "le": 1, "va": 44, "ef": 46}
    | {f"cs{rank}": 8 * rank for rank in range(8)}
    | {f"af{rank}{drop}": 8 * rank + 2 * drop for rank in range(1, 5) for drop in range(1, 4)}
)


def nearest(word: str, known: Iterable[str]) -> str | None:
    matches = difflib.get_close_matches(word[:64].lower().replace("-", "_"), list(known), n=1, cutoff=0.65)
    return matches[0] if matches else None


def unknown_key(key: str, known: Collection[str], meant: str | None = None) -> str:
    meant = meant or nearest(key, known)
    remedy = f"Did you mean {meant}?" if meant else f"Remove it, or use one of: {', '.join(known)}."
    return f"{shown(key)} is not a known key. {remedy}"


def typed(value: object) -> str:
    """A value's text as it would be typed, or nothing if it is not text."""
    return as_typed(value).strip() if isinstance(value, str) else ""


def numbers(value: object) -> list[float]:
    """From a list, or from text with commas. Empty if any is not a finite number."""
    items = typed(value).split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or any(isinstance(each, bool) for each in items):
        return []
    try:
        found = [float(each) for each in items]
    except (ValueError, TypeError, OverflowError):
        return []
    return found if all(map(math.isfinite, found)) else []


def within(parse: Callable[[object], float], least: str, most: str) -> Callable[[object], float]:
    def check(value: object) -> float:
        amount = parse(value)
        if not parse(least) <= amount <= parse(most):
            raise ValueError(f'{shown(value)} is out of range. Write a value from "{least}" to "{most}".')
        return amount

    return check


def whole(least: int, most: int) -> Callable[[object], int]:
    def check(value: object) -> int:
        number = value
        if re.fullmatch(r"0|[1-9][0-9]{0,11}", typed(value)):
            number = int(typed(value))
        if isinstance(value, float) and value.is_integer():
            number = int(value)
        if isinstance(number, bool) or not isinstance(number, int):
            raise ValueError(f"{shown(value)} is not a whole number. Write plain digits, from {least} to {most}.")
        if not least <= number <= most:
            raise ValueError(f"{shown(value)} is out of range. Write a number from {least} to {most}.")
        return number

    return check


def one_of(*words: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if (word := typed(value).lower()) in words:
            return word
        raise ValueError(f"{shown(value)} is not a choice here. Write {' or '.join(map(shown, words))}.")

    return check


def one_or_more(parse: Callable[[object], Value], most: int) -> Callable[[object], tuple[Value, ...]]:
    def check(value: object) -> tuple[Value, ...]:
        if not isinstance(value, list | tuple) or hasattr(value, "_fields"):  # a named tuple is one value
            return (parse(value),)
        if not 1 <= len(value) <= most:
            raise ValueError(f"{shown(value)} has {len(value)} items. List from 1 to {most}.")
        items = tuple(map(parse, value))
        if len(set(items)) < len(items):
            raise ValueError(f"{shown(value)} has the same item twice. List each once.")
        return items

    return check


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{shown(value)} is neither true nor false. Write true or false, without quotes.")
    return value


def name(value: object) -> str:
    """Names go into logs, metric labels and file names, so they are short and plain."""
    if not isinstance(value, str):
        raise ValueError(f'{shown(value)} is not text. Write a name in quotes, such as "knox".')
    text = typed(value)  # so that a channel typed at two sites is one channel
    is_plain = all(each in " .-_" or unicodedata.category(each)[0] in "LMN" for each in text)
    if not is_plain or not text[:1].isalnum() or len(text.encode()) > MAX_NAME_BYTES:
        raise ValueError(
            f"{shown(value)} cannot be a name. Begin with a letter or digit, and use at most {MAX_NAME_BYTES} bytes "
            'of letters, digits, spaces, ".", "-" and "_".'
        )
    return text


def number_or_name(what: str, most: int, names: Mapping[str, int], examples: str = "") -> Callable[[object], int]:
    def check(value: object) -> int:
        if not isinstance(value, str) or typed(value).isdecimal():
            return whole(0, most)(value)
        if (word := typed(value).lower()) not in names:
            choices = examples or " or ".join(map(shown, names))
            raise ValueError(f"{shown(value)} is not {what}. Write 0 to {most}, or {choices}.")
        return names[word]

    return check


dscp = number_or_name("a DSCP", 63, DSCP_NAMES, 'a name such as "AF41", "CS4" or "EF"')


def simulation_address(value: object) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,5})\s*[:.]\s*([0-9]{1,5})", typed(value))
    if not match or max(int(match[1]), int(match[2])) > 65535:
        raise ValueError(f'{shown(value)} is not a simulator. Write its site and application numbers, such as "1:3".')
    return int(match[1]), int(match[2])

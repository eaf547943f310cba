"""Checking the value of a flag, with a refusal that names it."""

from collections.abc import Callable
from typing import TypeVar

from gateway.base.errors import UserError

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

"""The one grammar for choosing entities: the text of a selector's values. `table.Selecting` has its five keys."""

import re
from functools import lru_cache

from gateway.base.selector import Pattern
from gateway.base.text import as_typed
from gateway.config import values
from gateway.config.errors import shown
from gateway.config.values import typed

MAX_ITEMS = 128  # in one list
MAX_MARKING_CHARACTERS = 64
ID_LIMITS = (65535, 65535, 65535)
ENTITY_TYPE_LIMITS = (255, 255, 65535, 255, 255, 255, 255)
FORCES = {"other": 0, "friendly": 1, "opposing": 2, "neutral": 3}

force = values.number_or_name("a force", 255, FORCES)


def _pattern(value: object, limits: tuple[int, ...], least: int, form: str) -> Pattern:
    """Each field is a number, a range or a star. Fields may be left off after a star, or after the first `least`."""
    texts = re.split(r"\s*[.:]\s*", typed(value))
    matches = [match for text in texts if (match := re.fullmatch(r"\*|([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", text))]
    if len(matches) != len(texts) or len(texts) > len(limits) or (len(texts) < least and texts[-1] != "*"):
        raise ValueError(f"{shown(value)} is not {form}.")
    fields: list[int | tuple[int, int] | None] = [None] * len(limits)
    for place, match in enumerate(matches):
        if match[1]:
            low, high = int(match[1]), int(match[2] or match[1])
            if not low <= high <= limits[place]:
                remedy = f"Write at most {limits[place]} in field {place + 1}, and a range from low to high."
                raise ValueError(f"{shown(value)} is out of range. {remedy}")
            fields[place] = low if low == high else (low, high)
    return tuple(fields)


def entity(value: object) -> Pattern:
    form = 'an entity id. Write site, application and number, as "1:3:7", "1:3:1-4" or "1:3:*"'
    return _pattern(value, ID_LIMITS, 3, form)


@lru_cache(8)
def entity_or_none(text: str) -> Pattern | None:
    """For what an operator types, which may as well be a marking."""
    try:
        return entity(text)
    except ValueError:
        return None


def simulator(value: object) -> Pattern:
    return _pattern(value, ID_LIMITS[:2], 2, 'a simulator. Write site and application, as "1:3", "1:2-5" or "1:*"')


def entity_type(value: object) -> Pattern:
    form = 'an entity type. Write one to seven numbers, ranges or stars in quotes, such as "1.2.*"'
    return _pattern(value, ENTITY_TYPE_LIMITS, 1, form)


def marking(value: object) -> str:
    """Latin-1 stays as it is, since a marking's bytes are read as that."""
    text = re.sub(r"[^\0-\x9f\xa1-\xff]+", lambda odd: as_typed(odd[0]), value) if isinstance(value, str) else None
    if text is None or not text.isprintable() or len(text) > MAX_MARKING_CHARACTERS:
        raise ValueError(
            f"{shown(value)} is not a marking. Write it in quotes, with * for any text and ? for any one character, "
            'such as "A1*".'
        )
    return text.strip()


def id_or_marking(value: object) -> Pattern | str:
    """Digits and stars with plain colons must be a sound id. Other text that makes no id is a marking."""
    if ":" in typed(value):
        try:
            return entity(value)
        except ValueError:
            if ":" in str(value) and re.fullmatch(r"[\d*\s:]*", typed(value)):
                raise
    return marking(value)

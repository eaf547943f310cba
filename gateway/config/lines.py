"""Which line a key stands on. tomllib keeps no positions, so this finds the shortest beginning that has the key."""

import bisect
import re
import tomllib
from typing import Any

from gateway.config.errors import Location
from gateway.config.text import COMMENT, STRING

TOKEN = re.compile(rf"{COMMENT}|{STRING}|[\[\]{{}}\n]", re.DOTALL)


def line_of(text: str, where: Location) -> int:
    """The first line of the statement that gives `where`, or else of the nearest table around it. `text` is valid."""
    document = tomllib.loads(text)
    while not _has(document, where):
        where = where[:-1]
    ends = _statement_ends(text)
    index = bisect.bisect_left(ends, True, key=lambda end: _has(tomllib.loads(text[:end]), where))
    return text.count("\n", 0, ends[index - 1] if index else 0) + 1


def _statement_ends(text: str) -> list[int]:
    ends, depth = [], 0
    for token in TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and depth == 0:
            ends.append(token.end())
    return [*ends, len(text)]


def _has(value: Any, where: Location) -> bool:
    for step in where:
        is_in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if not is_in_list and not (isinstance(value, dict) and step in value):
            return False
        value = value[step]
    return True

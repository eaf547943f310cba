"""TOML's own complaints, in the words of someone who has never read its specification."""

import re
import tomllib
from pathlib import Path
from typing import Any

from gateway.config.errors import ConfigError, shown

LISTS = ("lan", "peer", "priority", "area", "rule")
MAX_LINE_CHARACTERS = 500  # of a line that is searched for a familiar mistake
# tomllib's memory grows with the square of the number of parts in a key.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){64}""")


def parse(path: Path, text: str) -> dict[str, Any]:
    if long_key := _LONG_KEY.search(text):
        number = text.count("\n", 0, long_key.start()) + 1
        raise ConfigError(f"{path}:{number}: a key has far too many dotted parts. Shorten it.")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        complaint, _, place = str(error).rpartition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(match[1]), len(lines)) if (match := re.match(r"line (\d+)", place)) else len(lines)
        line = lines[number - 1].strip()[:MAX_LINE_CHARACTERS]
        raise ConfigError(f"{path}:{number}: {_advice(line, complaint)}") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{path}: a value is far too long or too deeply nested. Shorten it.") from None


def _advice(line: str, complaint: str) -> str:
    is_repeat = complaint.startswith(("Cannot ", "Duplicate "))
    if header := re.fullmatch(r"\[+\s*([\w.-]+)\s*\]*\s*(#.*)?", line):
        return _header_advice(header[1], is_repeat)
    if setting := re.fullmatch(r"([\w-]+)\s*=\s*(.*)", line):
        if is_repeat:
            return f"{setting[1]} is given twice in one table. Remove one, or add the [[...]] line that parts them."
        if advice := _value_advice(setting[1], setting[2]):
            return advice
    if line.startswith((";", "//")):
        return "this is not a comment in TOML. Begin it with #."
    if line.startswith(">"):
        return 'this line was quoted in an e-mail. Remove the ">".'
    if not setting and (colon := re.match(r"([\w-]+)\s*:", line)):
        return f"{colon[1]} is followed by a colon. Write {colon[1]} = value, with text in quotes."
    if re.match(r"[A-Z][a-z]+ [^=]+ [^=]+$", line):
        return "this is a sentence, and not a setting. Remove it, or begin it with #."
    return f"this is not TOML ({complaint[:100]}). Write key = value on each line, and begin a comment with #."


def _header_advice(table: str, is_repeat: bool) -> str:
    if table in LISTS:
        return f"each {table} needs double brackets. Write [[{table}]] above every one, here and earlier."
    if is_repeat:
        return f"[{table}] is given twice. Put all of its keys under one [{table}]."
    return f"the brackets do not match. Write [{table}]."


def _value_advice(key: str, rest: str) -> str | None:
    value = rest.partition("#")[0].strip()
    if not value:
        return f"{key} has no value. Give it one, or remove the line."
    if value.lower() in ("true", "false", "yes", "no", "on", "off"):
        return f"{key} = {value} is not TOML. Write true or false, in lower case."
    if re.fullmatch(r"[\d,' ]+", value) and not value.startswith("'"):
        return f"{key} = {value} is not a TOML number. Write plain digits without leading zeros, or a list as [1, 2]."
    if not re.search(r"""["'{]|^\[.*\]$|^\[$""", value):
        return f"{key} = {value} needs quotes. Write {key} = {shown(value)}."
    if value.startswith('"') and "\\" in value:
        return f"{key} has a backslash, which is special between double quotes. Use forward slashes."
    if value[0] in "\"'" and rest.count(value[0]) % 2:
        return f"{key} has a quote that is not closed. Keep the whole value on one line, between two quotes."
    return None

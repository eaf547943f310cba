"""From a file's bytes to a TOML document, and from a place in that back to its line."""

import bisect
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gateway.base.text import decode
from gateway.config.errors import ConfigError, Location, shown

# From a file's bytes to TOML text, whatever editor saved it and whatever e-mail a block was pasted from.

MAX_FILE_BYTES = 1_000_000

COMMENT = r"\#[^\n]*"
STRING = r""""{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\[^\n]|[^"\\\n])*"|'[^'\n]*'(?!')"""
DOUBLE = '"\u201c\u201d\u201e\u00ab\u00bb'
SINGLE = "'\u2018\u2019\u201a"
# An unclosed string ends the search. Trying again from each later quote would take quadratic time.
UNCLOSED = r"""["'].*"""
TYPESET = re.compile(
    rf"{COMMENT}|{STRING}"
    rf'|(?!"[^"\n]*")[{DOUBLE}](?P<double>[^{DOUBLE}\n]*)[{DOUBLE}]'
    rf"|[{SINGLE}](?P<single>[^{SINGLE}\n]*)[{SINGLE}]|(?P<space>[^\S \t\n])|{UNCLOSED}",
    re.DOTALL,
)


def read_text(path: Path) -> str:
    decoded, is_certain = decode(_read_bytes(path))
    text = TYPESET.sub(_as_typed, decoded)
    _refuse_other_files(path, text)
    if not is_certain:
        _refuse_uncertain_letters(path, text)
    return text


def without_suffix(missing: str) -> str | None:
    """`init` takes a site's name and the other verbs its file, so the one is often given for the other."""
    return f"Did you mean {missing}.toml?" if os.path.isfile(f"{missing}.toml") else None


def _read_bytes(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        remedy = without_suffix(str(path)) or "Check the name, or make one with `longhaul init`."
        raise ConfigError(f"{path}: there is no such file. {remedy}") from None
    except IsADirectoryError:
        raise ConfigError(f"{path}: this is a folder. Name the site's .toml file.") from None
    except OSError as error:
        raise ConfigError(f"{path}: cannot read it: {error.strerror}. Check its name, owner and mode.") from None
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: at over 1 MB, this is too large for a config. Name the site's .toml file.")
    return content


def _as_typed(match: re.Match[str]) -> str:
    """Curly quotes and odd spaces become plain ones, but a proper string keeps its contents."""
    if match["double"] is not None:
        return f'"{match["double"]}"'
    if match["single"] is not None:
        return f"'{match['single']}'"
    return " " if match["space"] else match[0]


def _refuse_other_files(path: Path, text: str) -> None:
    """Say what the file is, and never quote from it: it may be a private key."""
    if re.search(r"^-----BEGIN ", text, re.MULTILINE):
        raise ConfigError(f"{path}: this holds a key, which a config only names. Give the site's .toml file.")
    if text.startswith("{\\rtf") or "\0" in text:
        raise ConfigError(f"{path}: this is not plain text. Name the site's .toml file, saved as UTF-8 text.")


def _refuse_uncertain_letters(path: Path, text: str) -> None:
    """Nothing says which code page a file is in. That is harmless in a comment, but not in a name."""
    settings = re.sub(rf"{COMMENT}|({STRING}|{UNCLOSED})", lambda match: match[1] or "", text, flags=re.DOTALL)
    if letter := re.search(r"[^\0-\x7f\xa0\xb0]", settings):
        line = settings.count("\n", 0, letter.start()) + 1
        raise ConfigError(f"{path}:{line}: this line has a character that is not UTF-8. Save the file as UTF-8.")


# TOML's own complaints, in the words of someone who has never read its specification.

LISTS = ("lan", "peer", "priority", "area", "rule")
MAX_LINE_CHARACTERS = 500  # of a line that is searched for a familiar mistake
# tomllib's memory grows with the square of the number of parts in a key.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){64}""")


def parse(path: Path, text: str, lists: tuple[str, ...] = LISTS) -> dict[str, Any]:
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
        raise ConfigError(f"{path}:{number}: {_advice(line, complaint, lists)}") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{path}: a value is far too long or too deeply nested. Shorten it.") from None


def _advice(line: str, complaint: str, lists: tuple[str, ...]) -> str:
    is_repeat = complaint.startswith(("Cannot ", "Duplicate "))
    if header := re.fullmatch(r"\[+\s*([\w.-]+)\s*\]*\s*(#.*)?", line):
        return _header_advice(header[1], header[1] in lists, is_repeat)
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


def _header_advice(table: str, is_list: bool, is_repeat: bool) -> str:
    if is_list:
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


# Which line a key stands on. tomllib keeps no positions, so this finds the shortest beginning that has the key.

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


@dataclass(frozen=True, slots=True)
class TomlFile:
    """A TOML file's text, kept by whoever may find a fault in it later and must then name the line."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(Path(path), read_text(path))

    def document(self) -> dict[str, Any]:
        return parse(self.path, self.text)

    def error(self, where: Location, message: str) -> ConfigError:
        about = _subject(tomllib.loads(self.text), where)
        return ConfigError(f"{self.path}:{line_of(self.text, where)}: {about}{message}")


def _subject(document: dict[str, Any], where: Location) -> str:
    """What a message is about, such as `peer "rucker": `, or nothing at the top level."""
    if len(where) < 2:
        return ""
    table, index = str(where[0]), where[1]
    if not isinstance(index, int):
        return f"{table}: "
    row = document[table][index]
    name = row.get("name") if isinstance(row, dict) else None
    return f"{table} {shown(name) if isinstance(name, str) and name else index + 1}: "

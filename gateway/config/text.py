"""From a file's bytes to TOML text, whatever editor saved it and whatever e-mail a block was pasted from."""

import os
import re
from pathlib import Path

from gateway.base.text import decode
from gateway.config.errors import ConfigError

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

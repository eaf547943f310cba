"""Text as editors, spreadsheets and word processors leave it."""

import json
import re
import unicodedata

_CODE_PAGES = "windows-1252", "windows-1250", "latin-1"  # the last has a letter for every byte
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))
_DASHES = dict.fromkeys(map(ord, "\u2010\u2012\u2013\u2014\u2212"), "-")
_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)


def decode(content: bytes) -> tuple[str, bool]:
    """A file's text, and whether its encoding is certain. Lines keep their numbers, and end in a line feed."""
    from bs4.dammit import UnicodeDammit  # here, so that `--help` does not wait for it

    found = UnicodeDammit(content or b"\n", user_encodings=[json.detect_encoding(content), *_CODE_PAGES])
    text, is_certain = found.unicode_markup or "", (found.original_encoding or "utf").startswith("utf")
    text = re.sub(r"\r{0,2}\n|\r", "\n", text).translate(_INVISIBLE).rstrip("\x1a\0")
    return _CODE_FENCE.sub("", text), is_certain


def as_typed(text: str) -> str:
    """With typeset dashes, odd spaces and full-width letters turned into the plain ones that they look like."""
    return unicodedata.normalize("NFKC", text).translate(_DASHES)

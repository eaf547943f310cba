"""Text as editors, spreadsheets and word processors leave it."""

import codecs
import re
import unicodedata

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))
_DASHES = dict.fromkeys(map(ord, "\u2010\u2012\u2013\u2014\u2212"), "-")
_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)


def decode(content: bytes) -> tuple[str, bool]:
    """A file's text, and whether its encoding is certain. Lines keep their numbers, and end in a line feed."""
    try:
        text, is_certain = content.decode(_encoding(content)), True
    except UnicodeDecodeError:
        text, is_certain = content.decode("cp1252", "replace"), False
    text = re.sub(r"\r{0,2}\n|\r", "\n", text).translate(_INVISIBLE).rstrip("\x1a\0")
    return _CODE_FENCE.sub("", text), is_certain


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    if re.match(rb"([^\0]\0){2}", content):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(\0[^\0]){2}", content) else "utf-8"


def as_typed(text: str) -> str:
    """With typeset dashes, odd spaces and full-width letters turned into the plain ones that they look like."""
    return unicodedata.normalize("NFKC", text).translate(_DASHES)

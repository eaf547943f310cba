"""Matching ids, types and markings against what an operator wrote."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from gateway.interest.settings import Band, Pattern


def fits(fields: Pattern, patterns: Iterable[Pattern]) -> bool:
    return any(all(want in (None, field) for want, field in zip(pattern, fields, strict=False)) for pattern in patterns)


def fits_marking(marking: str, patterns: Iterable[str]) -> bool:
    """Only * and ? are special, so a bracket in a marking can be written as it is."""
    return any(fnmatchcase(marking.casefold(), pattern.casefold().replace("[", "[[]")) for pattern in patterns)


def is_in_band(frequency_hz: int, bands: Iterable[Band]) -> bool:
    return any(low_hz <= frequency_hz <= high_hz for low_hz, high_hz in bands)


def id_of(key: int) -> tuple[int, int, int]:
    return key >> 32 & 0xFFFF, key >> 16 & 0xFFFF, key & 0xFFFF


def id_text(key: int) -> str:
    return ":".join(map(str, id_of(key)))

"""The fields of a 32-bit object type (appendix B), written from left to right with dots between them."""

from collections.abc import Sequence
from enum import IntEnum


class Domain(IntEnum):
    VEHICLE = 1
    MUNITION = 2
    STRUCTURE = 3
    LIFE_FORM = 4


class Munition(IntEnum):
    """Classes as B.2 numbers them. The chart in B.2.1 disagrees, and would make a projectile the same as fuel."""

    DETONATOR = 1
    MISSILE = 2
    FUEL = 3
    PROJECTILE = 4
    PROPELLANT = 5
    BOMB = 6
    MINE = 7


COUNTRY_FIELD = {Domain.VEHICLE.value: 3, Domain.MUNITION.value: 4}


def widths(domain: int) -> tuple[int, ...]:
    if domain == Domain.VEHICLE:
        return 3, 3, 3, 6, 6, 6, 5  # domain, environment, class, country, series, model, function
    if domain == Domain.MUNITION:
        return 3, 4, 5, 4, 6, 5, 5  # domain, class, caliber or target, subclass or warhead, country, series, model
    return 3, 29


def unpack(code: int) -> tuple[int, ...]:
    fields, shift = [], 32
    for width in widths(code >> 29):
        shift -= width
        fields.append(code >> shift & (1 << width) - 1)
    return tuple(fields)


def pack(fields: Sequence[int]) -> int:
    """Fields that are left off the end are zero."""
    code, shift = 0, 32
    for value, width in zip(fields, widths(fields[0]), strict=False):
        shift -= width
        code |= value << shift
    return code


def dotted(code: int) -> str:
    return ".".join(map(str, unpack(code)))

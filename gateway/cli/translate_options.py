"""The options of `longhaul translate` that have a syntax of their own."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from gateway.base.clock import to_ns
from gateway.base.errors import UserError
from gateway.bridge.remap import Remap
from gateway.bridge.terrain import Placement, Projection, Terrain
from gateway.bridge.type_file import DIS_WIDTHS, is_exact, lowest, parse_pattern
from gateway.bridge.type_table import pack_type
from gateway.config.units import parse_duration_s

_LEAST_TIMEOUT_S, _MOST_TIMEOUT_S = 1, 3600


def _numbers(flag: str, text: str, counts: tuple[int, ...], example: str) -> list[float]:
    try:
        numbers = [float(each) for each in text.replace("\u2212", "-").split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise UserError(
            f'{flag} "{text}" is not {counts[-1]} numbers with commas between them. Write it like {flag} {example}.'
        )
    return numbers


def terrain(origin: str | None, projection: str, extent: str | None) -> Callable[[], Terrain]:
    """What was given is checked at once. A missing origin is a mistake only when the terrain is asked for."""
    edges = _numbers("--extent", extent, (4,), "0,0,75000,50000") if extent is not None else None
    if origin is None:
        return _missing_origin
    latitude, longitude, *height = _numbers("--origin", origin, (2, 3), "37.9,-85.95,200")
    placement = Placement(latitude, longitude, sum(height), Projection(projection))
    placed = Terrain(replace(placement, extent_m=(edges[0], edges[1], edges[2], edges[3])) if edges else placement)
    return lambda: placed


def _missing_origin() -> Terrain:
    raise UserError(
        "SIMNET's flat terrain needs a place on the earth. Say where its 0,0,0 is, like --origin 37.9,-85.95,200."
    )


def timeout_ns(text: str) -> int:
    try:
        seconds = parse_duration_s(text)
    except ValueError as error:
        raise UserError(f"--timeout {error}") from None
    if not _LEAST_TIMEOUT_S <= seconds <= _MOST_TIMEOUT_S:
        raise UserError(f"--timeout {text} is out of range. Give {_LEAST_TIMEOUT_S}s to {_MOST_TIMEOUT_S}s.")
    return to_ns(seconds)


def remap(exercises: list[str] | None, sites: list[str] | None, types: list[str] | None) -> Remap:
    """Site 0 and site 65535 mean nobody and everybody, so they stay as they are."""
    return Remap(
        _pairs("--map-exercise", exercises, lambda text: _whole(text, 0, 255), "1=2"),
        _pairs("--map-site", sites, lambda text: _whole(text, 1, 65_534), "1=101"),
        _pairs("--map-type", types, _entity_type, "1.1.225.1.1=1.1.222.1.2"),
    )


def _pairs(flag: str, given: list[str] | None, parse: Callable[[str], int], example: str) -> dict[int, int]:
    mapping: dict[int, int] = {}
    for pair in given or ():
        if pair.count("=") != 1:
            raise UserError(f'{flag} "{pair}" is not OLD=NEW. Write it like {flag} {example}.')
        try:
            old, new = (parse(each.strip()) for each in pair.split("="))
        except ValueError as error:
            raise UserError(f"{flag} {pair}: {error}") from None
        if mapping.setdefault(old, new) != new:
            raise UserError(f"{flag} {pair}: that is already changed to something else. Give each only once.")
    return mapping


def _whole(text: str, least: int, most: int) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or not least <= int(text) <= most:
        raise ValueError(f'"{text}" is not a number from {least} to {most}.')
    return int(text)


def _entity_type(text: str) -> int:
    pattern = parse_pattern("type", text, DIS_WIDTHS)
    if not is_exact(pattern):
        raise ValueError(f'"{text}" is a pattern. Give one exact type.')
    return pack_type(lowest(pattern))

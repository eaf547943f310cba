"""The options of `longhaul translate` that have a syntax of their own."""

import re
from collections.abc import Callable
from dataclasses import replace

from gateway.base.clock import to_ns
from gateway.base.errors import UserError
from gateway.cli.errors import read_flag
from gateway.config.dialect_keys import read_extent, read_origin
from gateway.config.units import parse_duration_s
from gateway.config.values import within
from gateway.translation.remap import Remap
from gateway.translation.simnet.terrain import Placement, Projection, Terrain
from gateway.translation.simnet.type_table import DIS_WIDTHS, is_exact, lowest, pack_type, parse_pattern


def read_terrain(origin: str | None, projection: str, extent: str | None) -> Callable[[], Terrain]:
    """What was given is checked at once. A missing origin is a mistake only when the terrain is asked for."""
    edges = None if extent is None else read_flag("--extent", read_extent, extent)
    if origin is None:
        return _missing_origin
    placement = Placement(*read_flag("--origin", read_origin, origin), Projection(projection))
    placed = Terrain(replace(placement, extent_m=edges) if edges else placement)
    return lambda: placed


def _missing_origin() -> Terrain:
    raise UserError(
        "SIMNET's flat terrain needs a place on the earth. Say where its 0,0,0 is, like --origin 37.9,-85.95,200."
    )


def timeout_ns(text: str) -> int:
    return to_ns(read_flag("--timeout", within(parse_duration_s, "1s", "1h"), text))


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

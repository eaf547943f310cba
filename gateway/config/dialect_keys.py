"""The keys of a [[lan]] that say how its dialect differs: SIMNET and its terrain, the DIS version, and remapping."""

from collections.abc import Callable, Hashable, Iterable, Set
from typing import Literal, TypeVar

from gateway.config import selectors, values
from gateway.config.errors import Conflict, shown
from gateway.translation.dialect import Dialect
from gateway.translation.registry import DIALECTS

Key = TypeVar("Key", bound=Hashable)
Framing = Literal["ethernet", "snap", "udp"]
Projection = Literal["utm", "tangent"]
Origin = tuple[float, float, float]  # degrees of latitude and longitude, and metres above the ellipsoid
Extent = tuple[float, float, float, float]  # west, south, east and north, in SIMNET metres
EntityType = tuple[int, ...]

MAX_MAPPINGS = 1024
MOST_HEIGHT_M = 20_000
MAP_KEYS = ("map_exercise", "map_site", "map_type")

read_framing = values.one_of("ethernet", "snap", "udp")
read_projection = values.one_of("utm", "tangent")


def read_origin(value: object) -> Origin:
    numbers = values.numbers(value)
    if len(numbers) not in (2, 3):
        raise ValueError(f'{shown(value)} is not a place. Write latitude, longitude and height, as "37.9,-85.95,200".')
    latitude, longitude, height_m = numbers[0], numbers[1], sum(numbers[2:], 0.0)
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise ValueError(
            f"{shown(value)} is not on the earth. Write a latitude within 90, then a longitude within 180."
        )
    if abs(height_m) > MOST_HEIGHT_M:
        raise ValueError(f"{shown(value)} has a height that is not plausible. Write metres above the ellipsoid.")
    return latitude, longitude, height_m


def read_extent(value: object) -> Extent:
    numbers = values.numbers(value)
    if len(numbers) != 4 or not (numbers[0] < numbers[2] and numbers[1] < numbers[3]):
        raise ValueError(
            f'{shown(value)} is not an area. Write its west, south, east and north edges in metres: "0,0,75000,50000".'
        )
    return numbers[0], numbers[1], numbers[2], numbers[3]


def _entity_type(value: object) -> EntityType:
    fields = selectors.entity_type(value)
    if {"*", "-"} & set(values.typed(value)):
        raise ValueError(f"{shown(value)} is a pattern. Write one exact type.")
    return tuple(field if isinstance(field, int) else 0 for field in fields)


def _mapping(parse: Callable[[object], Key], example: str, is_one_to_one: bool) -> Callable[[object], dict[Key, Key]]:
    def read(value: object) -> dict[Key, Key]:
        if not isinstance(value, dict) or len(value) > MAX_MAPPINGS or dict in map(type, value.values()):
            raise ValueError(f"{shown(value)} is not a table of up to {MAX_MAPPINGS} pairs. Write it like {example}.")
        mapping = {parse(here): parse(elsewhere) for here, elsewhere in value.items()}
        if len(mapping) < len(value):
            raise ValueError(f"{shown(value)} has the same key twice. List each once.")
        if is_one_to_one and len(set(mapping.values())) < len(mapping):
            raise ValueError(f"{shown(value)} gives two ids the same new one, so replies would go astray. Change one.")
        return mapping

    return read


# Site 0 and site 65535 mean nobody and everybody, and in SIMNET so does exercise 0.
read_exercises = _mapping(values.whole(1, 255), "{1 = 7}", is_one_to_one=True)
read_sites = _mapping(values.whole(1, 65_534), "{1 = 101}", is_one_to_one=True)
read_types = _mapping(_entity_type, '{"1.1.225.1.1.2" = "1.1.225.1.1.1"}', is_one_to_one=False)


def read_protocol(value: object) -> str:
    return values.one_of(*DIALECTS)(value)


def is_raw(protocol: str, interface: str | None, framing: Framing) -> bool:
    """Whether a LAN is of Ethernet frames, and has no UDP port."""
    return DIALECTS[protocol].has_ethernet_framing and interface is not None and framing != "udp"


def refuse_misfits(
    protocol: str, given: Set[str], framing: Framing, origin: Origin | None, projection: Projection
) -> None:
    dialect = DIALECTS[protocol]
    for other in DIALECTS.values():
        for key in sorted(given & set(other.keys) - set(dialect.keys)):
            raise Conflict(
                f'{key} applies only to protocol = "{other.name}". Leave it out, or change the protocol.', key
            )
    if dialect.has_flat_terrain:
        _refuse_unplaced(dialect, origin, projection)
    if dialect.has_ethernet_framing:
        _refuse_misframed(given, framing)


def _refuse_unplaced(dialect: Dialect, origin: Origin | None, projection: Projection) -> None:
    if origin is None:
        raise Conflict(
            f"{dialect.title}'s flat terrain needs a place on the earth. "
            'Say where its 0,0,0 is: origin = "37.9,-85.95,200".',
            "protocol",
        )
    if projection == "utm" and not -80 <= origin[0] <= 84:
        raise Conflict(f'UTM does not reach latitude {origin[0]:g}. Add projection = "tangent".', "origin")


def _refuse_misframed(given: Set[str], framing: Framing) -> None:
    if "interface" not in given and "framing" in given and framing != "udp":
        raise Conflict(
            f'framing = "{framing}" needs an interface. Add one, and leave out listen and send_to.', "framing"
        )
    for key in sorted(given & {"port", "multicast"}) if "interface" in given and framing != "udp" else ():
        raise Conflict(f'{key} has no meaning in raw Ethernet. Leave it out, or add framing = "udp".', key)


def refuse_inexact(lans: Iterable[tuple[str, str, Set[str]]], fidelities: Iterable[str]) -> None:
    """Each LAN is its name, its protocol and its keys."""
    exact = [index for index, fidelity in enumerate(fidelities) if fidelity == "exact"]
    for name, protocol, given in lans if exact else ():
        dialect = DIALECTS[protocol]
        changes = (
            [f"has {k}" for k in MAP_KEYS if k in given] if dialect.is_dis else [f"is translated from {dialect.title}"]
        )
        if changes:
            raise Conflict(
                f'fidelity = "exact" sends DIS byte for byte, but LAN "{name}" {changes[0]}. '
                'Write fidelity = "standard".',
                *("peer", exact[0], "fidelity"),
            )

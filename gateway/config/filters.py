"""The tables that say who is sent what: [interest], [[area]] and [[rule]]."""

import math
from itertools import combinations
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator
from pydantic import PlainValidator as Read

from gateway.base.selector import Selector
from gateway.config import units, values
from gateway.config.errors import Conflict, shown
from gateway.config.selectors import MAX_ITEMS, id_or_marking
from gateway.config.table import ByteValues, ConfigTable, Name, Selecting, Switch
from gateway.config.values import one_of, one_or_more, typed, unknown_key, within

MAX_AREAS = 32
MAX_CORNERS = 64
MAX_RULES = 60
DOMAINS = ("other", "land", "air", "surface", "subsurface", "space", "life_form")
FAMILIES = {
    "entity": 1, "warfare": 2, "logistics": 3, "radio": 4, "management": 5, "emission": 6, "entity_management": 7,
    "minefield": 8, "environment": 9, "reliable_management": 10, "live_entity": 11, "information_operations": 13,
}  # fmt: skip

Point = tuple[float, float]
read_range = within(units.parse_distance_m, "10m", "20000km")


class Ranges(NamedTuple):
    near_m: float
    far_m: float
    emitters_m: float | None = None


def _point(value: object) -> Point:
    if len(degrees := values.numbers(value)) != 2:
        raise ValueError(f"{shown(value)} is not a place. Write degrees north and east, like [37.9, -85.95].")
    latitude, longitude = degrees
    if not (abs(latitude) <= 90 and abs(longitude) <= 360):
        raise ValueError(f"{shown(value)} is not on the globe. Write the latitude first, from -90 to 90.")
    return round(latitude, 6), round(longitude, 6)


def _polygon(value: object) -> tuple[Point, ...]:
    if not isinstance(value, list | tuple) or not 3 <= len(value) <= MAX_CORNERS:
        raise ValueError(f"{shown(value)} is not a polygon. List from 3 to {MAX_CORNERS} places, like [37.9, -85.95].")
    points = tuple(map(_point, value))
    if len(set(points)) < 3:
        raise ValueError(f"{shown(value)} encloses nothing. List at least 3 different places.")
    if any(_cosine(a, b) < 0.5 for a, b in combinations(points, 2)):
        raise ValueError(f"{shown(value)} spans over 60 degrees. Split it into smaller areas.")
    return points


def _cosine(a: Point, b: Point) -> float:
    north_a, north_b, east = math.radians(a[0]), math.radians(b[0]), math.radians(a[1] - b[1])
    return math.sin(north_a) * math.sin(north_b) + math.cos(north_a) * math.cos(north_b) * math.cos(east)


def _viewers(value: object) -> Selector:
    """A table with a selector's keys, or a list of ids and markings."""
    if isinstance(value, dict):
        try:
            return Selecting.model_validate(value).selector
        except ValidationError as error:
            problem = error.errors()[0]
            key, cause = str(problem["loc"][0]), problem.get("ctx", {}).get("error")
            raise Conflict(
                f"viewers: {f'{key} = {cause}' if cause else unknown_key(key, Selecting.written_keys())}"
            ) from None
    items = one_or_more(id_or_marking, MAX_ITEMS)(value)
    ids = tuple(item for item in items if not isinstance(item, str))
    return Selector(entities=ids, markings=tuple(item for item in items if isinstance(item, str)))


def _band(value: object) -> tuple[int, int]:
    ends = typed(value).split("-") if isinstance(value, str) else [value]
    low_hz, high_hz = (round(units.parse_frequency_hz(end)) for end in (ends[0], ends[-1]))
    if len(ends) > 2 or not 0 <= low_hz <= high_hz < 2**64:
        raise ValueError(f'{shown(value)} is not a band. Write "243MHz", or the lower end first: "30MHz-88MHz".')
    return low_hz, high_hz


def _domains(value: object) -> dict[int, Ranges]:
    example = 'Write {air = {near = "40km", far = "150km"}}'
    if not isinstance(value, dict):
        raise ValueError(f"{shown(value)} is not a table of domains. {example}.")
    domains = {}
    for name, keys in value.items():
        try:
            domain = DOMAINS.index(one_of(*DOMAINS)(name))
            if not isinstance(keys, dict) or not {"near", "far"} <= set(keys) <= {"near", "far", "emitters"}:
                raise ValueError(f"{name} needs near and far, and may have emitters. {example}.")
            domains[domain] = Ranges(*(read_range(keys[key]) for key in ("near", "far", "emitters") if key in keys))
            if domains[domain].far_m < domains[domain].near_m:
                raise ValueError(f"far is less than near for {name}. Raise far or lower near.")
        except ValueError as error:
            raise Conflict(f"domains: {error}", name) from None
    return domains


Range = Annotated[float | None, Read(read_range)]
Names = Annotated[tuple[str, ...], Read(one_or_more(values.name, MAX_ITEMS))]
Families = Annotated[tuple[int, ...], Read(one_or_more(values.number_or_name("a family", 255, FAMILIES), 256))]
Bands = Annotated[tuple[tuple[int, int], ...], Read(one_or_more(_band, MAX_ITEMS))]


class Area(ConfigTable):
    name: Name
    centre: Annotated[Point | None, Read(_point)] = None
    radius_m: Range = Field(None, alias="radius")
    polygon: Annotated[tuple[Point, ...], Read(_polygon)] = ()

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.model_fields_set - {"name"} not in ({"centre", "radius_m"}, {"polygon"}):
            raise Conflict("an area has one shape. Give it either centre and radius, or polygon.")
        return self


class Interest(Selecting):
    near_m: Range = Field(None, alias="near")
    far_m: Range = Field(None, alias="far")
    emitters_m: Range = Field(None, alias="emitters")
    beyond: Annotated[Literal["aggregate", "stand_ins", "drop"], Read(one_of("aggregate", "stand_ins", "drop"))] = (
        "aggregate"
    )
    domains: Annotated[dict[int, Ranges], Read(_domains)] = Field({})
    viewers: Annotated[Selector, Read(_viewers)] = Selector()
    areas: Names = Field((), alias="area")
    bands: Bands = Field((), alias="frequency")
    intercom: Switch = True

    @property
    def is_choosy(self) -> bool:
        """Whether it asks for only some entities."""
        return bool(self.near_m or self.areas or self.selector)

    @model_validator(mode="after")
    def _ranges_agree(self) -> Self:
        if (self.near_m is None) != (self.far_m is None):
            given, missing = ("near", "far") if self.far_m is None else ("far", "near")
            raise Conflict(f'{given} needs {missing}. Give both, such as near = "5km" and far = "15km".', given)
        if self.near_m and self.far_m and self.far_m < self.near_m:
            raise Conflict("far is less than near. Raise far or lower near.", "far")
        for name in ("emitters_m", "domains", "viewers") if self.near_m is None else ():
            if name in self.model_fields_set:
                key = name.removesuffix("_m")
                raise Conflict(f'{key} needs ranges. Add near = "5km" and far = "15km", or the like.', key)
        if "beyond" in self.model_fields_set and not self.is_choosy:
            raise Conflict("nothing is beyond. Add near and far, or an area, or a list of entities.", "beyond")
        return self


class Rule(Selecting):
    name: Name = ""  # Config names a rule that has none
    action: Annotated[Literal["allow", "deny"], Read(one_of("allow", "deny"))]
    direction: Annotated[Literal["out", "in", "both"], Read(one_of("out", "in", "both"))] = "out"
    peers: Names = Field((), alias="peer")
    exercises: ByteValues = Field((), alias="exercise")
    pdu_types: ByteValues = Field((), alias="pdu_type")
    families: Families = Field((), alias="family")
    areas: Names = Field((), alias="area")
    bands: Bands = Field((), alias="frequency")

    def applies(self, peer: str, direction: str) -> bool:
        return self.direction in (direction, "both") and (not self.peers or peer in self.peers)

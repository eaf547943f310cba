"""What the interest layer is told. In a pattern, None matches anything."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gateway.wire.mentions import FAMILY_OF

Pattern = tuple[int | None, ...]
Band = tuple[int, int]  # hertz, both ends included

LIFE_FORM = 6  # a seventh domain after the six of DIS, since a soldier and a tank share one


class Area(NamedTuple):
    """A circle around its one point, or a polygon. Points are in degrees of latitude and longitude."""

    points: tuple[tuple[float, float], ...]
    radius_m: float = 0.0


class Ranges(NamedTuple):
    near_m: float
    far_m: float
    emitters_m: float  # or 0 for the radio horizon


@dataclass(frozen=True, slots=True)
class Rule:
    """It matches what fits every list that is not empty."""

    name: str
    denies: bool
    exercises: tuple[int, ...] = ()
    pdu_types: tuple[int, ...] = ()
    families: tuple[int, ...] = ()
    bands: tuple[Band, ...] = ()
    simulators: tuple[Pattern, ...] = ()
    entity_types: tuple[Pattern, ...] = ()
    forces: tuple[int, ...] = ()
    markings: tuple[str, ...] = ()
    areas: tuple[Area, ...] = ()

    @property
    def is_about_entities(self) -> bool:
        return bool(self.simulators or self.entity_types or self.forces or self.markings or self.areas)

    def reaches(self, pdu_type: int) -> bool:
        """For a type that is no radio's."""
        fields = (pdu_type, self.pdu_types), (FAMILY_OF[pdu_type], self.families)
        return not self.bands and all(not wanted or field in wanted for field, wanted in fields)


@dataclass(frozen=True, slots=True)
class Wish:
    """What a site wants, apart from where its viewers are. As it stands by default, that is everything."""

    channels: tuple[int, ...] | None = None
    is_choosy: bool = False  # about entities
    is_waiting: bool = False  # for its first viewers, and wants no entity until then
    is_blind: bool = False  # has no way to choose, and wants everything else at far detail
    aggregates: bool = False
    areas: tuple[Area, ...] = ()
    entity_types: tuple[Pattern, ...] = ()
    forces: tuple[int, ...] = ()
    entities: tuple[Pattern, ...] = ()
    bands: tuple[Band, ...] | None = None
    intercom: bool = True
    hears_to_horizon: bool = False  # an emitter's own horizon adds to each zone's range for emitters
    pdu_types: tuple[int, ...] | None = None  # of the messages that its LANs can use


@dataclass(frozen=True, slots=True)
class InterestSettings:
    wish: Wish
    ranges: Mapping[int, Ranges]  # for a viewer of each domain; empty if the site does not filter by range
    viewer_ids: tuple[Pattern, ...] = ()  # with no ids and no markings, every entity of the site is a viewer
    viewer_markings: tuple[str, ...] = ()

"""What the interest layer is told."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gateway.base.selector import NO_LISTS, Selector
from gateway.wire.mentions import FAMILY_OF

Band = tuple[int, int]  # hertz, both ends included

LIFE_FORM = 6  # a seventh domain after the six of DIS, since a soldier and a tank share one


class AreaShape(NamedTuple):
    """A circle around its one point, or a polygon. Points are in degrees of latitude and longitude."""

    points: tuple[tuple[float, float], ...]
    radius_m: float = 0.0


class ViewerRanges(NamedTuple):
    near_m: float
    far_m: float
    emitters_m: float  # or 0 for the radio horizon


@dataclass(frozen=True, slots=True)
class RuleSettings:
    """It matches what fits every list that is not empty."""

    name: str
    denies: bool
    exercises: tuple[int, ...] = ()
    pdu_types: tuple[int, ...] = ()
    families: tuple[int, ...] = ()
    bands: tuple[Band, ...] = ()
    selector: Selector = NO_LISTS
    areas: tuple[AreaShape, ...] = ()

    @property
    def is_about_entities(self) -> bool:
        return bool(self.selector or self.areas)

    def reaches(self, pdu_type: int) -> bool:
        """For a type that is no radio's."""
        fields = (pdu_type, self.pdu_types), (FAMILY_OF[pdu_type], self.families)
        return not self.bands and all(not wanted or field in wanted for field, wanted in fields)


@dataclass(frozen=True, slots=True)
class Subscription:
    """What a site wants, apart from where its viewers are. As it stands by default, that is everything."""

    channels: tuple[int, ...] | None = None
    is_choosy: bool = False  # about entities
    is_waiting: bool = False  # for its first viewers, and wants no entity until then
    is_blind: bool = False  # has no way to choose, and wants everything else at far detail
    aggregates: bool = False
    stand_ins: bool = False  # it makes these of its groups, which takes their summaries at first hand
    areas: tuple[AreaShape, ...] = ()
    listed: Selector = NO_LISTS  # wanted in full from any range, if they fit any of its lists
    focus: Selector = NO_LISTS  # by id or marking: the same, and at high rank
    bands: tuple[Band, ...] | None = None
    intercom: bool = True
    hears_to_horizon: bool = False  # an emitter's own horizon adds to each zone's range for emitters
    pdu_types: tuple[int, ...] | None = None  # of the messages that its LANs can use


@dataclass(frozen=True, slots=True)
class InterestSettings:
    subscription: Subscription
    ranges: Mapping[int, ViewerRanges]  # for a viewer of each domain; empty if the site does not filter by range
    viewers: Selector = NO_LISTS  # if it is empty, every entity of the site is a viewer


def is_in_band(frequency_hz: int, bands: tuple[Band, ...]) -> bool:
    return any(low_hz <= frequency_hz <= high_hz for low_hz, high_hz in bands)

"""What a peer believes about a group, and the changes to that belief which cross the line.

Both ends apply the same changes in the same order. Positions are whole steps and times are whole milliseconds apart,
so their beliefs stay equal.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.base.clock import MILLISECOND, SECOND
from gateway.interest.aggregation.tracking import Fix, Track
from gateway.world.rotation import Vector, plus

MAX_GROUPS = 2**15
MAX_TYPES = 640  # in one group, so that its PDU fits
LOOK_BACK_NS = 10 * SECOND
RADII_PER_OCTAVE = 32
SHARES = 32  # the mean and the deviation of distance are given in these parts of the radius

Steps = tuple[int, int, int]


class Identity(NamedTuple):
    version: int
    exercise: int
    force: int
    kind: int  # 0 for platforms and life forms together
    domain: int
    wrecked: int
    step_bits: int  # positions are in steps of two to this power, in metres
    name: bytes  # of its unit, if it has one


class Place(NamedTuple):
    """With no interval, the history starts afresh from two fixes, which are `travel` and LOOK_BACK_NS apart."""

    shift: Steps  # from the last fix
    interval_ms: int
    travel: Steps
    radius_code: int
    mean_share: int
    deviation_share: int


class Change(NamedTuple):
    number: int
    identity: Identity | None  # of a group that is new to the peer
    counts: dict[bytes, int]  # to be added, by entity type. A group that is left with no members has ended
    place: Place | None


def radius_code(radius_m: float) -> int:
    return math.ceil(RADII_PER_OCTAVE * math.log2(max(1.0, radius_m)))


def radius_of(code: int) -> float:
    return float(2 ** (code / RADII_PER_OCTAVE))


@dataclass(slots=True)
class Summary:
    channel: int
    identity: Identity
    track: Track
    counts: dict[bytes, int] = field(default_factory=dict)
    radius_m: float = 0.0
    mean_m: float = 0.0
    deviation_m: float = 0.0

    @property
    def step_m(self) -> float:
        return float(1 << self.identity.step_bits)

    def steps(self, offset: Vector) -> Steps:
        step_m = self.step_m
        return round(offset[0] / step_m), round(offset[1] / step_m), round(offset[2] / step_m)

    def track_after(self, time_ns: int, shift: Steps, interval_ms: int, travel: Steps) -> Track:
        fix = Fix(time_ns, plus(self.track.position, shift, self.step_m))
        if not interval_ms:
            return Track(Fix(time_ns - LOOK_BACK_NS, plus(fix.position, travel, -self.step_m)), fix)
        # The estimate of the peer's clock wanders, which must not be taken for a change of speed.
        slip_ns = time_ns - interval_ms * MILLISECOND - self.track.time_ns
        return Track(*(Fix(each.time_ns + slip_ns, each.position) for each in self.track.fixes), fix)

    def move(self, time_ns: int, place: Place) -> None:
        self.track = self.track_after(time_ns, place.shift, place.interval_ms, place.travel)
        self.radius_m = radius_of(place.radius_code)
        self.mean_m = self.radius_m * place.mean_share / SHARES
        self.deviation_m = self.radius_m * place.deviation_share / SHARES


def added(counts: dict[bytes, int], more: dict[bytes, int], times: int = 1) -> dict[bytes, int]:
    """The sum of two counts by type, without its zeros."""
    total = dict(counts)
    for entity_type, count in more.items():
        total[entity_type] = total.get(entity_type, 0) + times * count
    return {entity_type: count for entity_type, count in total.items() if count}

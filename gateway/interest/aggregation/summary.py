"""What a peer believes about a group, the changes to that belief, and their bytes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.base import varint
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.kernel import helper
from gateway.wire.aggregate import MARKING_BYTES
from gateway.world.rotation import ZERO, Vector, dot, plus, scaled

CURVE_S = 20.0  # a parabola runs away when no update comes, so after this long the track goes straight on

MAX_GROUPS = 2**15
MAX_TYPES = 640  # in one group, so that its PDU fits
LOOK_BACK_NS = 10 * SECOND
RADII_PER_OCTAVE = 32
SHARES = 32  # the mean and the deviation of distance are given in these parts of the radius

Steps = tuple[int, int, int]

AFRESH = b"\0"  # begins a sender's first payload: all that an earlier one said is void
MAX_KNOWN_TYPES = 2**14  # further types are spelt out every time
MAX_INTERVAL_MS = 2**20
MAX_STEP_BITS = 16
MAX_ECHELONS_TOLD = 7

_BORN, _COUNTED, _PLACED = 1, 2, 4
_FLAG_BITS = 3
_TYPE_BYTES = 8
_MAX_SIGNED = 2**30
_MAX_RADIUS_CODE = 30 * RADII_PER_OCTAVE


class Fix(NamedTuple):
    time_ns: int
    position: Vector


@helper
def extrapolated(position: Vector, velocity: Vector, acceleration: Vector, seconds: float) -> Vector:
    curved_s = min(seconds, CURVE_S)
    return plus(plus(position, velocity, seconds), acceleration, curved_s * (seconds - curved_s / 2))


class GroupTrack:
    """The path through the latest fixes, whose times must rise.

    Position history-based dead reckoning (Singhal's thesis, chapter 3).

    Only timed positions are sent. Both ends fit a parabola to the last three, or a line to the last two after a
    sharp turn, so the sender knows what the receiver believes. The thesis's convergence step is for displays, and is
    left to the simulators that draw an aggregate.
    """

    __slots__ = ("acceleration", "fixes", "position", "time_ns", "velocity")

    def __init__(self, *fixes: Fix) -> None:
        self.fixes = fixes[-3:]
        self.time_ns, self.position = fixes[-1]
        self.velocity = _slope(*fixes[-2:]) if len(fixes) > 1 else ZERO
        self.acceleration = ZERO
        if len(fixes) > 2:
            first, middle, last = self.fixes
            earlier = _slope(first, middle)
            if dot(earlier, self.velocity) > 0:  # the angle of embrace is over 90 degrees
                span_s = (last.time_ns - first.time_ns) / SECOND
                self.acceleration = scaled(plus(self.velocity, earlier, -1.0), 2 / span_s)
                self.velocity = plus(self.velocity, self.acceleration, (last.time_ns - middle.time_ns) / SECOND / 2)

    def position_at(self, time_ns: int) -> Vector:
        return extrapolated(self.position, self.velocity, self.acceleration, (time_ns - self.time_ns) / SECOND)

    def velocity_at(self, time_ns: int) -> Vector:
        return plus(self.velocity, self.acceleration, min((time_ns - self.time_ns) / SECOND, CURVE_S))


def _slope(earlier: Fix, later: Fix) -> Vector:
    return scaled(plus(later.position, earlier.position, -1.0), SECOND / (later.time_ns - earlier.time_ns))


class GroupIdentity(NamedTuple):
    version: int
    exercise: int
    force: int
    kind: int  # 0 for platforms and life forms together
    domain: int
    wrecked: int
    step_bits: int  # positions are in steps of two to this power, in metres
    name: bytes  # of its unit, if it has one
    superiors: tuple[bytes, ...] = ()  # the names of the units above that, from the nearest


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
    identity: GroupIdentity | None  # of a group that is new to the peer
    counts: dict[bytes, int]  # to be added, by entity type. A group that is left with no members has ended
    place: Place | None


def radius_code(radius_m: float) -> int:
    return math.ceil(RADII_PER_OCTAVE * math.log2(max(1.0, radius_m)))


def radius_of(code: int) -> float:
    return float(2 ** (code / RADII_PER_OCTAVE))


@dataclass(slots=True)
class Summary:
    """What a peer believes about one group.

    Both ends apply the same changes in the same order. Positions are whole steps and times are whole milliseconds
    apart, so their beliefs stay equal.
    """

    channel: int
    identity: GroupIdentity
    track: GroupTrack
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

    def track_after(self, time_ns: int, shift: Steps, interval_ms: int, travel: Steps) -> GroupTrack:
        fix = Fix(time_ns, plus(self.track.position, shift, self.step_m))
        if not interval_ms:
            return GroupTrack(Fix(time_ns - LOOK_BACK_NS, plus(fix.position, travel, -self.step_m)), fix)
        # The estimate of the peer's clock wanders, which must not be taken for a change of speed.
        slip_ns = time_ns - interval_ms * MILLISECOND - self.track.time_ns
        return GroupTrack(*(Fix(each.time_ns + slip_ns, each.position) for each in self.track.fixes), fix)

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


def _numbers(*values: int) -> bytearray:
    return bytearray().join(map(varint.pack, values))


def _signed(values: Iterable[int]) -> bytearray:
    return bytearray().join(map(varint.pack_signed, values))


class SummaryEncoder:
    """Changes as bytes, for a reliable, ordered stream. docs/link-protocol-payloads.md has the layout."""

    def __init__(self) -> None:
        self._types: dict[bytes, int] = {}

    def encode(self, change: Change) -> bytearray:
        number, identity, counts, place = change
        flags = _BORN * bool(identity) | _COUNTED * bool(counts) | _PLACED * bool(place)
        packed = _numbers(number << _FLAG_BITS | flags)
        if identity:
            packed += bytes((*identity[:-2], len(identity.superiors) << 5 | len(identity.name))) + identity.name
            packed += b"".join(bytes((len(name),)) + name for name in identity.superiors)
        if counts:
            packed += _numbers(len(counts))
            packed += b"".join(map(self._type, counts)) + _signed(counts.values())
        if place:
            packed += _numbers(place.interval_ms) + _signed(
                place.shift if place.interval_ms else place.shift + place.travel
            )
            packed += _numbers(place.radius_code, place.mean_share, place.deviation_share)
        return packed

    def _type(self, entity_type: bytes) -> bytearray:
        if known := self._types.get(entity_type):
            return _numbers(known)
        if len(self._types) < MAX_KNOWN_TYPES:
            self._types[entity_type] = len(self._types) + 1
        return _numbers(0) + entity_type


class SummaryDecoder:
    """Raises ValueError for what no encoder writes."""

    def __init__(self) -> None:
        self._types: list[bytes] = []
        self._data, self._at = b"", 0

    def decode(self, payload: bytes) -> Iterator[Change]:
        self._data, self._at = payload, 0
        while self._at < len(payload):
            number, flags = divmod(self._number((MAX_GROUPS + 1 << _FLAG_BITS) - 1), 1 << _FLAG_BITS)
            if not number or not flags:
                raise ValueError("a summary names no group, or says nothing")
            identity = self._identity() if flags & _BORN else None
            counts = self._counts() if flags & _COUNTED else {}
            yield Change(number, identity, counts, self._place() if flags & _PLACED else None)

    def _identity(self) -> GroupIdentity:
        version, exercise, force, kind, domain, wrecked, step_bits, sizes = self._bytes(8)
        if version not in (6, 7) or wrecked > 1 or step_bits > MAX_STEP_BITS:
            raise ValueError("a group's identity is out of range")
        name = self._bytes(sizes & 31)
        superiors = tuple(self._bytes(self._number(MARKING_BYTES)) for _ in range(sizes >> 5))
        return GroupIdentity(version, exercise, force, kind, domain, wrecked, step_bits, name, superiors)

    def _counts(self) -> dict[bytes, int]:
        types = [self._type() for _ in range(self._number(2 * MAX_TYPES))]
        return {entity_type: self._signed() for entity_type in types}

    def _type(self) -> bytes:
        if known := self._number(len(self._types)):
            return self._types[known - 1]
        entity_type = self._bytes(_TYPE_BYTES)
        if len(self._types) < MAX_KNOWN_TYPES:
            self._types.append(entity_type)
        return entity_type

    def _place(self) -> Place:
        interval_ms, shift = self._number(MAX_INTERVAL_MS), self._steps()
        travel = (0, 0, 0) if interval_ms else self._steps()
        return Place(
            shift, interval_ms, travel, self._number(_MAX_RADIUS_CODE), self._number(SHARES), self._number(SHARES)
        )

    def _steps(self) -> Steps:
        return self._signed(), self._signed(), self._signed()

    def _signed(self) -> int:
        value = self._number(2 * _MAX_SIGNED)
        return (value >> 1) ^ -(value & 1)

    def _number(self, most: int) -> int:
        try:
            value, self._at = varint.unpack(self._data, self._at)
        except varint.MalformedError as error:
            raise ValueError(f"in a summary, {error}") from None
        if value > most:
            raise ValueError("a number in a summary is out of range")
        return value

    def _bytes(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise ValueError("a summary is cut short")
        return self._data[self._at - size : self._at]

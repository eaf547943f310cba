"""Changes to summaries as bytes, for a reliable, ordered stream. docs/link-protocol-payloads.md has the layout."""

from collections.abc import Iterable, Iterator

from gateway.base import varint
from gateway.interest.aggregation.summary import (
    MAX_GROUPS,
    MAX_TYPES,
    RADII_PER_OCTAVE,
    SHARES,
    Change,
    Identity,
    Place,
    Steps,
)
from gateway.wire.aggregate import MARKING_BYTES

AFRESH = b"\0"  # begins a sender's first payload: all that an earlier one said is void
MAX_KNOWN_TYPES = 2**14  # further types are spelt out every time
MAX_INTERVAL_MS = 2**20
MAX_STEP_BITS = 16

_BORN, _COUNTED, _PLACED = 1, 2, 4
_FLAG_BITS = 3
_TYPE_BYTES = 8
_MAX_SIGNED = 2**30
_MAX_RADIUS_CODE = 30 * RADII_PER_OCTAVE


def _numbers(*values: int) -> bytearray:
    return bytearray().join(map(varint.pack, values))


def _signed(values: Iterable[int]) -> bytearray:
    return bytearray().join(map(varint.pack_signed, values))


class Encoder:
    def __init__(self) -> None:
        self._types: dict[bytes, int] = {}

    def encode(self, change: Change) -> bytearray:
        number, identity, counts, place = change
        flags = _BORN * bool(identity) | _COUNTED * bool(counts) | _PLACED * bool(place)
        packed = _numbers(number << _FLAG_BITS | flags)
        if identity:
            packed += bytes((*identity[:-1], len(identity.name))) + identity.name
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


class Decoder:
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

    def _identity(self) -> Identity:
        version, exercise, force, kind, domain, wrecked, step_bits, name_bytes = self._bytes(8)
        if version not in (6, 7) or wrecked > 1 or step_bits > MAX_STEP_BITS or name_bytes > MARKING_BYTES:
            raise ValueError("a group's identity is out of range")
        return Identity(version, exercise, force, kind, domain, wrecked, step_bits, self._bytes(name_bytes))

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

"""Aggregate State and IsGroupOf PDUs for tests, laid out by hand, so that they share no code with the gateway."""

import math
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tests.support.pdus import Entity, Id, Vector, id_of, packed_id, pdu


@dataclass(frozen=True)
class Aggregate:
    time_s: float
    version: int
    exercise: int
    stamp: int
    id: Id
    force: int
    marking: str
    dimensions: Vector
    centre: Vector
    velocity: Vector
    members: Counter[tuple[int, ...]]
    appearances: list[int]
    children: list[Id]

    @property
    def count(self) -> int:
        return self.members.total()

    def centre_at(self, time_s: float) -> list[float]:
        return [x + v * (time_s - self.time_s) for x, v in zip(self.centre, self.velocity, strict=True)]

    def holds(self, location: Sequence[float], time_s: float) -> bool:
        return math.dist(location, self.centre_at(time_s)) <= self.dimensions[0] / 2


def read_aggregate(payload: bytes, time_ns: int = 0) -> Aggregate:
    version, exercise, pdu_type, family, stamp, length = struct.unpack_from(">4BIH", payload)
    children, *listed, systems = struct.unpack_from(">4H", payload, 124)
    assert (pdu_type, family, length, listed, payload[32]) == (33, 7, len(payload), [0, 0], 1)
    members, appearances, at = Counter(), [], 132 + 6 * children + 2 * (children % 2)
    ids = [struct.unpack_from(">3H", payload, 132 + 6 * n) for n in range(children)]
    for _ in range(systems):
        count, looks, *entity_type = struct.unpack_from(">2H2BH4B", payload, at)
        assert looks <= count > 0
        members[tuple(entity_type)] += count
        appearances += struct.unpack_from(f">{looks}I", payload, at + 12)
        at += 12 + 4 * looks
    assert payload[at:] == bytes(4), "it ends with its number of variable datums"
    who = struct.unpack_from(">3H", payload, 12), payload[18], payload[33:64].rstrip(b"\0").decode("ascii")
    where = [struct.unpack_from(form, payload, at) for form, at in ((">3f", 64), (">3d", 88), (">3f", 112))]
    return Aggregate(time_ns / 1e9, version, exercise, stamp, *who, *where, members, appearances, ids)


def aggregates(heard: Iterable[tuple[int, bytes]]) -> list[Aggregate]:
    return [read_aggregate(payload, time_ns) for time_ns, payload in heard if payload[2] == 33]


def standing(reports: Iterable[Aggregate], time_s: float = math.inf) -> list[Aggregate]:
    """Those that a receiver takes to exist at a time."""
    latest = {(each.exercise, each.id): each for each in reports if each.time_s <= time_s}
    return [each for each in latest.values() if each.count]


def unit_report(
    unit: Entity, marking: bytes, entities: Sequence[Entity] = (), units: Sequence[Entity] = (), **header: Any
) -> bytes:
    """A simulator's Aggregate State, which lists its members."""
    ids = b"".join(map(packed_id, (*units, *entities)))
    fixed = struct.pack(">BB12xB31s60x4H", 1, 2, 1, marking, len(units), len(entities), 0, 0)
    return pdu(33, 7, packed_id(unit) + fixed + ids + bytes(len(ids) % 4 + 4), **header)


def is_group_of(group: Entity, entities: Sequence[Entity], record_bytes: int = 20, **header: Any) -> bytes:
    records = b"".join(id_of(entity)[2].to_bytes(2) + b"\x55" * (record_bytes - 2) for entity in entities)
    return pdu(34, 7, packed_id(group) + struct.pack(">BB4x2d", 1, len(entities), 0.5, 0.5) + records, **header)

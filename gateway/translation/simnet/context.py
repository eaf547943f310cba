"""What the translators of one bridge share: the terrain, the types, and what is known of the vehicles on each side."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gateway.base.batch import SPAN, Batch
from gateway.base.clock import MILLISECOND
from gateway.base.recent import Recent
from gateway.translation.outcomes import Outcome, Tally, Untranslatable
from gateway.translation.simnet import axes
from gateway.translation.simnet.states import MAX_LOCATION_M, world_velocity
from gateway.translation.simnet.terrain import REACH_M, Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.translation.simnet.vehicle_table import VehicleTable, to_dis_stamps
from gateway.wire.simnet.association import Address
from gateway.wire.simnet.elements import Simulator
from gateway.wire.spans import Array

MAX_LINKS = 2**15  # fewer than there are event numbers, so that one is always free

Identifier = tuple[int, int, int]
_SimnetEvent = tuple[int, Identifier, int]
_DisEvent = tuple[int, Identifier]

NOBODY: Identifier = (0, 0, 0)
MAX_SIMULATORS = 4096  # vehicles whose Service Request has said what simulates them


class Outbox:
    """PDUs on their way out, made one by one or as arrays, and put back into the order of their causes.

    PDUs leave by time, then by `order` (the place of their cause in its batch), then as they were added.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[Array, Array, Array, Array]] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, time_ns: int, order: int, pdu: bytes) -> None:
        self._parts.append((np.array([time_ns]), np.array([order]), np.array([len(pdu)]), np.frombuffer(pdu, np.uint8)))

    def add_rows(self, times_ns: Array, orders: Array, rows: Array, sizes: Array) -> None:
        """The first `sizes` bytes of each record."""
        table = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), rows.dtype.itemsize)
        self._parts.append((times_ns, orders, sizes, table[np.arange(table.shape[1]) < sizes[:, None]]))

    def take(self) -> Batch:
        """One PDU in each span, with no gaps."""
        if not self._parts:
            return Batch.of([])
        times_ns, orders, sizes, data = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        self._parts = []
        ranked = np.lexsort((orders, times_ns))
        spans = np.zeros(len(ranked), SPAN)
        spans["size"], spans["time_ns"] = sizes[ranked], times_ns[ranked]
        spans["start"] = np.cumsum(spans["size"]) - spans["size"]
        moves = (np.cumsum(sizes) - sizes)[ranked] - spans["start"]
        return Batch(data[np.arange(len(data)) + np.repeat(moves, spans["size"])] if moves.any() else data, spans)


@dataclass(slots=True)
class EventLink:
    number: int  # in SIMNET
    event: Identifier  # in DIS
    muzzle: tuple[float, ...] | None = None  # on the terrain, for the range of an Impact


class EventLinks:
    """SIMNET numbers events by vehicle and DIS by simulator, so a shot's two ids are remembered for its impact.

    An event keeps its number where that is free. Number 0 means no event in both dialects.
    """

    def __init__(self) -> None:
        self._by_simnet: OrderedDict[_SimnetEvent, EventLink] = OrderedDict()
        self._by_dis: dict[_DisEvent, EventLink] = {}
        self._spare = 1

    def from_simnet(self, exercise: int, vehicle: Identifier, number: int) -> EventLink:
        if not number:
            return EventLink(0, (0, 0, 0))
        link = self._by_simnet.get((exercise, vehicle, number))
        if link is None:
            event = vehicle[0], vehicle[1], number
            while (exercise, event) in self._by_dis:
                event = vehicle[0], vehicle[1], self._next_spare()
            link = self._add(exercise, vehicle, EventLink(number, event))
        return link

    def from_dis(self, exercise: int, vehicle: Identifier, event: Identifier) -> EventLink:
        number = event[2]
        if not number:
            return EventLink(0, event)
        link = self._by_dis.get((exercise, event))
        if link is None:
            while (exercise, vehicle, number) in self._by_simnet:
                number = self._next_spare()
            link = self._add(exercise, vehicle, EventLink(number, event))
        return link

    def fresh_number(self) -> int:
        """For a SIMNET event whose DIS counterpart has no id."""
        return self._next_spare()

    def _next_spare(self) -> int:
        """Spare numbers count down, away from those that simulators are about to use."""
        self._spare = (self._spare - 2) % 0xFFFF + 1
        return self._spare

    def _add(self, exercise: int, vehicle: Identifier, link: EventLink) -> EventLink:
        self._by_simnet[exercise, vehicle, link.number] = self._by_dis[exercise, link.event] = link
        if len(self._by_simnet) > MAX_LINKS:
            (old_exercise, _, _), old = self._by_simnet.popitem(last=False)
            del self._by_dis[old_exercise, old.event]
        return link


def key_of(exercise: int, vehicle: Identifier) -> int:
    return exercise << 48 | vehicle[0] << 32 | vehicle[1] << 16 | vehicle[2]


def sensible(numbers: Sequence[float], most: float = REACH_M) -> Array:
    """The numbers as an array, or else their PDU is refused."""
    if not all(abs(number) <= most for number in numbers):
        raise Untranslatable(Outcome.BAD_VALUE)
    return np.array(numbers)


class Vehicle(NamedTuple):
    """A vehicle now, in DIS terms."""

    location: Array
    rotation: Array
    velocity: Array
    guise: int  # the SIMNET type that its own force sees
    has_turret: bool


@dataclass(slots=True)
class BridgeContext:
    terrain: Terrain
    types: TypeTable
    tally: Tally = field(default_factory=Tally)
    links: EventLinks = field(default_factory=EventLinks)
    simnet_vehicles: VehicleTable = field(default_factory=VehicleTable)  # vehicles heard in SIMNET
    dis_vehicles: VehicleTable = field(default_factory=VehicleTable)  # entities that we show there
    simulators: Recent[tuple[int, Identifier], Simulator] = field(default_factory=lambda: Recent(MAX_SIMULATORS))
    # The goods of each vehicle's last Service Request: the DIS type that each SIMNET one stands for.
    asked: Recent[tuple[int, Identifier], dict[int, int]] = field(default_factory=lambda: Recent(MAX_SIMULATORS))

    def _find(self, exercise: int, vehicle: Identifier) -> tuple[VehicleTable, int] | None:
        key = key_of(exercise, vehicle)
        found = [
            (vehicles, row)
            for vehicles in (self.simnet_vehicles, self.dis_vehicles)
            if (row := vehicles.find(key)) is not None
        ]
        return max(found, key=lambda each: int(each[0].table["heard_ns"][each[1]]), default=None)

    def vehicle(self, now_ns: int, exercise: int, vehicle: Identifier) -> Vehicle | None:
        found = self._find(exercise, vehicle)
        if found is None:
            return None
        rows = found[0].table[found[1] : found[1] + 1]
        state = rows["state"]
        rotation = axes.from_euler(state["euler"])
        velocity = world_velocity(state, rotation)[0]
        location = state["location"][0] + velocity * (now_ns - int(rows["heard_ns"][0])) * 1e-9
        return Vehicle(location, rotation[0], velocity, int(rows["guise"][0]), bool(state["parts"][0]))

    def simulator_of(self, exercise: int, vehicle: Identifier) -> Address:
        """Who sends a vehicle's appearance (7.2). Its id is only a last resort, since vehicles change hands."""
        found = self._find(exercise, vehicle)
        site, host = found[0].table["extra"]["originator"][found[1]].tolist() if found else vehicle[:2]
        return site, host

    def speaks_for(self, exercise: int, address: Address) -> bool:
        """Whether this is the address of a DIS simulator, for which we must answer. Exercise 0 means any."""
        if not exercise:
            table = self.dis_vehicles.table
            return bool(
                (table["known"] & ~table["relayed"] & (table["state"]["id"][:, :2] == address).all(axis=1)).any()
            )
        rows = self.dis_vehicles.between(key_of(exercise, (*address, 0)), key_of(exercise, (*address, 0xFFFF)))
        return not self.dis_vehicles.table["relayed"][rows].all()

    def is_afar(self, exercise: int, address: Address) -> bool:
        """Whether this is the address of a simulator, in either dialect, that is not on the SIMNET LAN."""
        rows = self.dis_vehicles.between(key_of(exercise, NOBODY), key_of(exercise, (0xFFFF, 0xFFFF, 0xFFFF)))
        return bool((self.dis_vehicles.table["extra"]["originator"][rows] == address).all(axis=1).any())

    def stamp(self, time_ns: int, exercise: int, vehicle: Identifier) -> int:
        """A DIS timestamp for a SIMNET event, which has none, on the same clock as its vehicle's states."""
        found = self._find(exercise, vehicle)
        clocks = found[0].clocks_at(np.array([found[1]]), time_ns) if found else np.array([time_ns // MILLISECOND])
        return int(to_dis_stamps(clocks)[0])

    def to_world(self, point: Sequence[float]) -> tuple[Array, Array]:
        """One location, and the terrain's axes there."""
        locations, level = self.terrain.to_world(sensible(point)[None])
        return locations[0], level[0]

    def to_flat(self, location: Sequence[float]) -> tuple[Array, Array]:
        """One point, which may be off the terrain, and the terrain's axes there."""
        points, level = self.terrain.to_flat(sensible(location, MAX_LOCATION_M)[None])
        return points[0], level[0]

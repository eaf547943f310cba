"""What the translators of one bridge share: the terrain, the types, and what is known of the vehicles on each side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gateway.base.clock import MILLISECOND
from gateway.base.recent import Recent
from gateway.bridge import axes
from gateway.bridge.event_links import EventLinks, Identifier
from gateway.bridge.outcomes import Outcome, Tally, Untranslatable
from gateway.bridge.roster import Roster, to_dis_stamps
from gateway.bridge.states import MAX_LOCATION_M, world_velocity
from gateway.bridge.terrain import REACH_M, Terrain
from gateway.bridge.type_table import TypeTable
from gateway.wire.simnet.association import Address
from gateway.wire.simnet.elements import Simulator
from gateway.wire.spans import Array

NOBODY: Identifier = (0, 0, 0)
MAX_SIMULATORS = 4096  # vehicles whose Service Request has said what simulates them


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
class Scene:
    terrain: Terrain
    types: TypeTable
    tally: Tally = field(default_factory=Tally)
    links: EventLinks = field(default_factory=EventLinks)
    natives: Roster = field(default_factory=Roster)  # vehicles heard in SIMNET
    guests: Roster = field(default_factory=Roster)  # entities that we show there
    simulators: Recent[tuple[int, Identifier], Simulator] = field(default_factory=lambda: Recent(MAX_SIMULATORS))
    # The goods of each vehicle's last Service Request: the DIS type that each SIMNET one stands for.
    asked: Recent[tuple[int, Identifier], dict[int, int]] = field(default_factory=lambda: Recent(MAX_SIMULATORS))

    def _find(self, exercise: int, vehicle: Identifier) -> tuple[Roster, int] | None:
        key = key_of(exercise, vehicle)
        found = [(roster, row) for roster in (self.natives, self.guests) if (row := roster.find(key)) is not None]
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
            table = self.guests.table
            return bool(
                (table["known"] & ~table["relayed"] & (table["state"]["id"][:, :2] == address).all(axis=1)).any()
            )
        rows = self.guests.between(key_of(exercise, (*address, 0)), key_of(exercise, (*address, 0xFFFF)))
        return not self.guests.table["relayed"][rows].all()

    def is_afar(self, exercise: int, address: Address) -> bool:
        """Whether this is the address of a simulator, in either dialect, that is not on the SIMNET LAN."""
        rows = self.guests.between(key_of(exercise, NOBODY), key_of(exercise, (0xFFFF, 0xFFFF, 0xFFFF)))
        return bool((self.guests.table["extra"]["originator"][rows] == address).all(axis=1).any())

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

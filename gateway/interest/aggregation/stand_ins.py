"""Stand-ins (thesis 7.4.1.2; Strawman 6.5): made-up entities, for what cannot draw a peer's groups as aggregates.

A group gets the right number of each type, on a spiral with the group's centre, and the mean and deviation of its
members' distances from there. Each stand-in heads for where its place will be at the group's next heartbeat.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Table
from gateway.base.journal import Journal
from gateway.base.kernel import kernel
from gateway.interest.aggregation.labels import GroupAddress
from gateway.interest.aggregation.summary import Summary
from gateway.wire import dis
from gateway.wire.stamps import HOUR_TICKS, to_ticks
from gateway.world import table
from gateway.world.dead_reckoning import MOTION, STRAIGHT
from gateway.world.geodesy import is_near_earth, level_attitude
from gateway.world.rotation import Vector, from_euler, inverse, product, rotated
from gateway.world.table import NONE, Entities
from gateway.world.world import World

MAX_STAND_INS = 50_000  # for one peer
MARKING = b"STAND-IN"
SETTLED_M = 2.0  # from its place
REUSE_RADII = 3  # within which the stand-ins that one group gives up go over to another
_GOLDEN_TURN, _PLASTIC = math.pi * (3 - math.sqrt(5)), 0.7548776662


@kernel
def place(
    entities: Entities, origin: int, channel: int, keys: Ints, states: Bytes, motions: Annotated[Table, MOTION]
) -> None:
    for each in range(len(keys)):
        now_ns, index = motions[each]["time_ns"], table.find(entities, origin, channel, keys[each])
        if index == NONE:
            index = table.add(entities, origin, channel, keys[each], now_ns)
        if index != NONE and table.describe(entities, index, states[each * dis.STATE_BYTES :], dis.STATE_BYTES):
            entities.motion[index] = motions[each]
            table.refresh(entities, index, now_ns)


@kernel
def withdraw(entities: Entities, origin: int, channel: int, keys: Ints, now_ns: int) -> None:
    for each in range(len(keys)):
        index = table.find(entities, origin, channel, keys[each])
        if index != NONE:
            table.end(entities, index, now_ns, table.DEACTIVATED)


class _Look(NamedTuple):
    channel: int
    exercise: int
    force: int
    wrecked: int
    entity_type: bytes


class _Order(NamedTuple):
    summary: Summary
    counts: Mapping[bytes, int]
    centre: Vector
    velocity: Vector
    lasting_s: float


class StandIns:
    """Writes stand-ins as the rows of a port that feeds no peer.

    A pass's orders are carried out together, so that a stand-in can move from one group to another and not end.
    """

    def __init__(self, world: World, origin: int, site_name: str, journal: Journal) -> None:
        self._world, self.origin, self._name, self._journal = world, origin, site_name, journal
        self._address = GroupAddress(world, origin, site_name)
        self._orders: dict[int, _Order] = {}
        self._members: dict[int, dict[int, _Look]] = {}  # by group, and then by entity number
        self._free = list(range(MAX_STAND_INS, 0, -1))
        self._tracks = np.zeros(MAX_STAND_INS + 1, [("time_ns", "i8"), ("location", "f8", 3), ("velocity", "f8", 3)])

    def order(
        self, group: int, summary: Summary, counts: Mapping[bytes, int], centre: Vector, velocity: Vector, for_s: float
    ) -> None:
        self._orders[group] = _Order(summary, counts, centre, velocity, for_s)

    def write(self, now_ns: int) -> None:
        if self._members and self._address.rivals(now_ns):
            for members in self._members.values():  # each comes back under its new id at its group's next heartbeat
                self._withdraw(now_ns, members)
            self._address.give_way(now_ns)
        if not self._orders:
            return
        orders, self._orders = self._orders, {}
        spare: dict[_Look, list[int]] = defaultdict(list)
        lacking = {group: self._trim(group, order, spare) for group, order in orders.items()}
        for group, order in orders.items():
            self._fill(now_ns, self._members[group], order, lacking[group], spare)
            if self._members[group]:
                self._place(now_ns, self._members[group], order)
            else:
                del self._members[group]
        ended = {number: look for look, numbers in spare.items() for number in numbers}
        self._withdraw(now_ns, ended)
        self._free[:0] = ended
        self._world.stand_in_simulators[self.origin] = self._address.value

    def _trim(self, group: int, order: _Order, spare: dict[_Look, list[int]]) -> dict[_Look, int]:
        """Returns how many of each look the group lacks."""
        identity, members = order.summary.identity, self._members.setdefault(group, {})
        common = order.summary.channel, identity.exercise, identity.force, identity.wrecked
        lacking = {_Look(*common, entity_type): count for entity_type, count in order.counts.items()}
        for number, look in list(members.items()):
            if lacking.get(look):
                lacking[look] -= 1
            else:
                spare[members.pop(number)].append(number)
        return lacking

    def _fill(
        self,
        now_ns: int,
        members: dict[int, _Look],
        order: _Order,
        lacking: dict[_Look, int],
        spare: dict[_Look, list[int]],
    ) -> None:
        for look, count in lacking.items():
            near: list[int] = []
            if count and look in spare:
                numbers = np.array(spare[look], np.int64)
                gaps_m = np.linalg.norm(self._locations(now_ns, numbers) - order.centre, axis=1)
                ranked = np.argsort(gaps_m, kind="stable")
                taken = min(count, int((gaps_m < REUSE_RADII * order.summary.radius_m).sum()))
                near, spare[look] = numbers[ranked[:taken]].tolist(), numbers[ranked[taken:]].tolist()
            fresh = [self._free.pop() for _ in range(min(count - len(near), len(self._free)))]
            self._tracks["time_ns"][fresh] = 0
            members |= dict.fromkeys(near + fresh, look)
            if len(near) + len(fresh) < count:
                text = f"its groups have more members than the {MAX_STAND_INS:,} that can be shown as stand-ins"
                self._journal.warn_of_peer(now_ns, self._name, text, "stand-ins")

    def _locations(self, now_ns: int, numbers: Ints) -> Table:
        tracks = self._tracks[numbers]
        locations: Table = tracks["location"] + tracks["velocity"] * (now_ns - tracks["time_ns"])[:, None] * 1e-9
        return locations

    def _place(self, now_ns: int, members: dict[int, _Look], order: _Order) -> None:
        numbers, looks, identity = np.array(list(members), np.int64), list(members.values()), order.summary.identity
        level = level_attitude(order.centre) if is_near_earth(order.centre) else (1.0, 0.0, 0.0, 0.0)
        axes = np.array([rotated(level, (1.0, 0.0, 0.0)), rotated(level, (0.0, 1.0, 0.0))])
        places = order.centre + _spiral(len(numbers), order.summary) @ axes
        locations = np.where(self._tracks["time_ns"][numbers, None] != 0, self._locations(now_ns, numbers), places)
        ways = places - locations
        ways[np.linalg.norm(ways, axis=1) < SETTLED_M] = 0
        motions, states = np.zeros(len(numbers), MOTION), np.zeros(len(numbers), dis.ENTITY_STATE)
        motions["time_ns"], motions["stamp"], motions["algorithm"] = (
            now_ns,
            to_ticks(now_ns) % HOUR_TICKS << 1,
            STRAIGHT,
        )
        motions["location"], motions["velocity"] = locations, order.velocity + ways / order.lasting_s
        north, east, _ = rotated(inverse(level), order.velocity)
        motions["attitude"] = product(level, from_euler((math.atan2(east, north), 0.0, 0.0)))
        motions["appearance"] = dis.DESTROYED * identity.wrecked
        self._tracks[numbers] = motions[["time_ns", "location", "velocity"]]
        states["version"], states["exercise"], states["force"] = identity.version, identity.exercise, identity.force
        states["pdu_type"], states["family"], states["length"] = dis.ENTITY_STATE_TYPE, 1, dis.STATE_BYTES
        states["id"][:, :2], states["id"][:, 2] = divmod(self._address.value, 1 << 16), numbers
        types = np.frombuffer(b"".join(look.entity_type for look in looks), np.uint8).reshape(-1, 8)
        states["type"], states["alt_type"], states["charset"], states["marking"] = types, types, 1, MARKING
        keys = self._key(identity.exercise) | numbers
        place(self._world.entities, self.origin, order.summary.channel, keys, states.view(np.uint8), motions)

    def _withdraw(self, now_ns: int, members: dict[int, _Look]) -> None:
        keys = defaultdict(list)
        for number, look in members.items():
            keys[look.channel].append(self._key(look.exercise) | number)
        for channel, some in keys.items():
            withdraw(self._world.entities, self.origin, channel, np.array(some, np.int64), now_ns)

    def _key(self, exercise: int) -> int:
        return exercise << 48 | self._address.value << 16


def _spiral(count: int, summary: Summary) -> Table:
    """Metres north and east of the centre. A member keeps its place, roughly, when others come or go after it."""
    turns = np.arange(count)
    spread = np.sqrt(3) * (2 * ((0.5 + turns * _PLASTIC) % 1) - 1)  # even, with a deviation of 1
    distances_m = np.clip(summary.mean_m + summary.deviation_m * spread, 0, summary.radius_m)
    places: Table = distances_m[:, None] * np.column_stack([np.cos(turns * _GOLDEN_TURN), np.sin(turns * _GOLDEN_TURN)])
    places -= places.mean(axis=0)
    return places

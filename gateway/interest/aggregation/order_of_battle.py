"""Which unit each entity belongs to, from the site's file and from what its simulators say."""

import heapq
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import NEVER, SECOND
from gateway.base.selector import (
    Pattern,
    Selector,
    Traits,
    fits_marking,
    id_bounds,
    id_text,
    is_one_run,
    plain_beginning,
)
from gateway.interest.aggregation import units as tables
from gateway.interest.aggregation.units import MAX_ECHELONS, MAX_UNITS
from gateway.wire import aggregate, dis, status
from gateway.world import query
from gateway.world.messages import Message, MessageKind
from gateway.world.table import BORN, DESCRIBED
from gateway.world.world import World

_ID_MASK = 2**48 - 1

LIFETIME_NS = 75 * SECOND  # two and a half of the slowest standard heartbeats
FORGET_INTERVAL_NS = 30 * SECOND
_TYPES = (dis.AGGREGATE_TYPE, dis.IS_GROUP_OF_TYPE)

# A name in the file; a channel, a PDU type and a key; or a channel, an exercise, a force and a chain of command.
_Designation = str | tuple[int, int, int] | tuple[int, int, int, tuple[str, ...]]


class UnitIndex:
    """Finds an entity's unit among the thousands of selectors in an order-of-battle file.

    Where units overlap, the most particular claim wins. That is the narrowest run of ids, or else the marking that
    spells out most, or else the first unit in the file with some other id pattern, type or force that fits.
    """

    def __init__(self, units: list[tuple[int, Selector]]) -> None:
        runs = []
        self._markings: dict[str, list[tuple[str, int]]] = defaultdict(list)  # by their beginning, in lower case
        self._others: list[tuple[Selector, int]] = []
        for number, selector in units:
            ids = (*selector.entities, *selector.simulators)
            runs += [(*_run_of(each), number) for each in ids if is_one_run(each)]
            for marking in selector.markings:
                self._markings[plain_beginning(marking).casefold()].append((marking, number))
            scattered = tuple(each for each in ids if not is_one_run(each))
            if rest := Selector(selector.entity_types, selector.forces, scattered):
                self._others.append((rest, number))
        self._starts, self._owners = _without_overlaps(runs)

    def unit_of(self, traits: Traits) -> int:
        """Its number, or 0 for none."""
        if traits.key is None or traits.marking is None:
            return 0
        unit = self._owners[bisect_right(self._starts, traits.key & _ID_MASK) - 1] or self._by_marking(traits.marking)
        return unit or next((number for selector, number in self._others if selector.matches_any(traits)), 0)

    def _by_marking(self, marking: str) -> int:
        folded = marking.casefold()
        claims = [
            (_vagueness(pattern, marking), number)
            for size in range(len(folded) + 1 if self._markings else 0)
            for pattern, number in self._markings.get(folded[:size], ())
            if fits_marking(marking, [pattern])
        ]
        return min(claims)[1] if claims else 0


def _vagueness(pattern: str, marking: str) -> tuple[bool, int, int, int]:
    spelled = len(pattern) - pattern.count("*") - pattern.count("?")
    is_other_case = not fits_marking(marking, [pattern], heeds_case=True)
    return is_other_case, -len(plain_beginning(pattern)), -spelled, pattern.count("*")


def _run_of(pattern: Pattern) -> tuple[int, int]:
    """The first and last id, each as site, application and number in 48 bits."""
    first = last = 0
    for field in (*pattern, None)[:3]:
        low, high = id_bounds(field)
        first, last = first << 16 | low, last << 16 | high
    return first, last


def _without_overlaps(runs: list[tuple[int, int, int]]) -> tuple[list[int], list[int]]:
    """Rising starts of runs that each last until the next, and their units. Where runs overlap, the narrowest wins."""
    waiting = sorted(runs, reverse=True)
    starts = sorted({0, *(first for first, _, _ in waiting), *(last + 1 for _, last, _ in waiting)})
    begun: list[tuple[int, int, int]] = []
    owners = []
    for start in starts:
        while waiting and waiting[-1][0] <= start:
            first, last, number = waiting.pop()
            heapq.heappush(begun, (last - first, number, last))
        while begun and begun[0][2] < start:
            heapq.heappop(begun)
        owners.append(begun[0][1] if begun else 0)
    return starts, owners


class Unit(NamedTuple):
    name: str
    parent: str | None = None
    members: Selector = Selector()


class OrderOfBattle:
    """Numbers the units, and keeps the tables in which kernels look an entity's unit up."""

    def __init__(self, world: World, units: Sequence[Unit] = ()) -> None:
        self._world, self.tables = world, tables.new_units()
        self._units = self.tables.units
        self.refused = 0  # units and members that were heard of when the tables were full
        self._names = [b""]
        self._numbers: dict[_Designation, int] = {}
        self._sources: dict[int, Message] = {}  # by unit: the PDU from which its name is known
        self._free: list[int] = []
        self._filed: list[int] = []
        self._forget_ns = 0
        self.restate(0, units)

    def restate(self, now_ns: int, units: Sequence[Unit]) -> None:
        """Take a new file. Units keep their groups for as long as they keep their names, and what was heard stays."""
        for number in self._filed:
            self._units[number] = now_ns, 0, 0, 0
        self._forget(now_ns)
        filed = [(number, unit) for unit in units if (number := self._unit(now_ns, unit.name, unit.name))]
        self._filed = [number for number, _ in filed]
        for number, unit in filed:
            self._units[number]["until_ns"] = NEVER
            if unit.parent in self._numbers:
                self._subordinate(number, self._numbers[unit.parent])
        self._index = UnitIndex([(number, unit.members) for number, unit in filed])
        self._file(np.arange(self._world.used))

    def notice(self) -> None:
        """Look up in the file each entity that is new or has changed its descriptor."""
        if self._filed and self._world.has_changes:
            self._file(self._world.changed_by(BORN | DESCRIBED))

    def _file(self, rows: Ints) -> None:
        states = self._world.descriptors(rows)
        self.tables.filed[rows] = [self._index.unit_of(query.traits_of(state)) for state in states]

    def name(self, unit: int) -> bytes:
        return self._names[unit]

    def source(self, unit: int) -> Message | None:
        return self._sources.get(unit)

    def superiors(self, now_ns: int, unit: int) -> list[int]:
        """From the nearest. Simulators may report a ring of units."""
        chain = [unit]
        while (parent := int(self._units[chain[-1]]["parent"])) and parent not in chain and len(chain) <= MAX_ECHELONS:
            if self._units[parent]["until_ns"] <= now_ns:
                break
            chain.append(parent)
        return chain[1:]

    def post(self, message: Message, force: int, names: tuple[str, ...]) -> None:
        """The entity that issued a message is in the last of these units, each of which is part of the one before."""
        now_ns, key, parent = message.time_ns, dis.key_at(message.data), 0
        self._forget(now_ns)
        for depth, name in enumerate(names, 1):
            if not (unit := self._unit(now_ns, (message.channel, key >> 48, force, names[:depth]), name)):
                return
            self._units[unit]["until_ns"], self._sources[unit] = now_ns + LIFETIME_NS, message
            self._subordinate(unit, parent)
            parent = unit
        keys = np.array([key], np.int64)
        self.refused += tables.post(self.tables, parent, message.channel, keys, now_ns, now_ns + LIFETIME_NS)

    def hear(self, message: Message) -> None:
        """Takes any message from a LAN, and uses those that say who belongs where."""
        if message.kind is MessageKind.SILENCE:
            self._fall_silent(message)
        elif len(message.data) > dis.TYPE_AT and message.data[dis.TYPE_AT] in _TYPES:
            self._forget(message.time_ns)
            if roll := aggregate.roll_of(message.data):
                self._enrol(message, roll)

    def _fall_silent(self, message: Message) -> None:
        if unit := self._numbers.get((message.channel, message.subject[1], status.entity_of(message.subject))):
            self._units[unit]["until_ns"] = message.time_ns + LIFETIME_NS

    def _enrol(self, message: Message, roll: aggregate.Roll) -> None:
        now_ns, pdu_type = message.time_ns, message.data[dis.TYPE_AT]
        if not (roll.entities or roll.aggregates or (message.channel, pdu_type, roll.key) in self._numbers):
            return
        if not (unit := self._heard_unit(now_ns, message.channel, pdu_type, roll.key)):
            return
        # A regular heartbeat is not heard again until it stops.
        self._units[unit]["until_ns"] = NEVER if message.repeat_ns else now_ns + LIFETIME_NS
        self._sources[unit] = message
        self._names[unit] = re.sub(rb"[^ -~]", b"?", roll.marking).strip() or self._names[unit]
        # An Aggregate State lists all members. A large group may be spread over several IsGroupOf PDUs.
        is_whole = pdu_type == dis.AGGREGATE_TYPE
        if is_whole:
            self._replace_roll(message, unit, roll.aggregates)
        keys, until_ns = np.array(roll.entities, np.int64), NEVER if is_whole else now_ns + LIFETIME_NS
        self.refused += tables.post(self.tables, unit, message.channel, keys, now_ns, until_ns)

    def _replace_roll(self, message: Message, unit: int, subordinates: list[int]) -> None:
        self._void_roll(unit)
        for key in subordinates:
            subordinate = self._heard_unit(message.time_ns, message.channel, dis.AGGREGATE_TYPE, key)
            if subordinate not in (0, unit):
                self._sources.setdefault(subordinate, message)
                self._subordinate(subordinate, unit)

    def _void_roll(self, unit: int) -> None:
        self._units[0]["serial"] += 1
        self._units[unit]["serial"] = self._units[0]["serial"]
        if self._units[unit]["echelon"]:
            parents = self._units["parent"][: len(self._names)]
            parents[parents == unit] = self._units[unit]["echelon"] = 0

    def _subordinate(self, unit: int, parent: int) -> None:
        self._units[unit]["parent"] = parent
        echelons = self._units["echelon"]
        while parent and echelons[parent] <= echelons[unit] < MAX_ECHELONS:
            echelons[parent] = echelons[unit] + 1
            unit, parent = parent, int(self._units[parent]["parent"])

    def _heard_unit(self, now_ns: int, channel: int, pdu_type: int, key: int) -> int:
        return self._unit(now_ns, (channel, pdu_type, key), id_text(key))

    def _unit(self, now_ns: int, designation: _Designation, name: str) -> int:
        """A unit's number, or 0 if it is new and there is no room for it."""
        if known := self._numbers.get(designation):
            return known
        if not self._free and len(self._names) < MAX_UNITS:
            self._free.append(len(self._names))
            self._names.append(b"")
        if not self._free:
            self.refused += 1
            return 0
        unit = self._numbers[designation] = self._free.pop()
        self._names[unit] = name.encode("ascii", "replace")[: aggregate.MARKING_BYTES]
        self._void_roll(unit)
        self._units[unit]["until_ns"], self._units[unit]["parent"] = now_ns + LIFETIME_NS, 0
        return unit

    def _forget(self, now_ns: int) -> None:
        """A number is used again only long after its unit expired, when no group bears it any more."""
        if now_ns < self._forget_ns:
            return
        self._forget_ns = now_ns + FORGET_INTERVAL_NS
        is_old = (self._units["until_ns"][: len(self._names)] < now_ns - LIFETIME_NS).tolist()
        for name in [name for name, unit in self._numbers.items() if is_old[unit]]:
            self._sources.pop(self._numbers[name], None)
            self._free.append(self._numbers.pop(name))

"""The units above a peer's groups (thesis 7.3). Each is an aggregate that lists its children, and has no members."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gateway.base.clock import SECOND
from gateway.interest.aggregation.summary import MAX_GROUPS, Summary
from gateway.wire.aggregate import AggregateState

MAX_SUPERIORS = 2**14  # further units are left out, and their groups stand alone
MOST_CHILDREN = 1024  # listed by one
REFRESH_NS = 5 * SECOND


class _Unit(NamedTuple):
    channel: int
    exercise: int
    force: int
    names: tuple[bytes, ...]  # its own, and then those of its superiors

    @property
    def superior(self) -> "_Unit":
        return self._replace(names=self.names[1:])


class Hierarchy:
    """A unit is posted when its children change, and otherwise along with their heartbeats."""

    def __init__(self, post: Callable[[int, int, AggregateState], object]) -> None:
        """`post` takes the time, the channel and the state."""
        self._post = post
        self._children: dict[_Unit, dict[int, tuple[AggregateState, int]]] = {}  # by id, with their strengths
        self._numbers: dict[_Unit, int] = {}
        self._posted_ns: dict[_Unit, int] = {}
        self._free = list(range(MAX_GROUPS + MAX_SUPERIORS, MAX_GROUPS, -1))
        self._due: dict[_Unit, AggregateState] = {}  # with the child that made it so

    def note(self, now_ns: int, summary: Summary, group: AggregateState) -> None:
        unit = _Unit(summary.channel, group.exercise, group.force, summary.identity.superiors)
        self._note(now_ns, unit, group, sum(group.members.values()))

    def write(self, now_ns: int) -> None:
        while self._due:
            depth = max(len(unit.names) for unit in self._due)
            for unit in [each for each in self._due if len(each.names) == depth]:
                self._write(now_ns, unit, self._due.pop(unit))

    def _note(self, now_ns: int, unit: _Unit, child: AggregateState, strength: int) -> None:
        if unit.names and strength and unit not in self._numbers and self._free:
            self._numbers[unit], self._children[unit], self._posted_ns[unit] = self._free.pop(), {}, now_ns
        if (children := self._children.get(unit)) is None:
            return
        if bool(strength) != (child.id in children) or now_ns - self._posted_ns[unit] >= REFRESH_NS:
            self._due[unit] = child
        if strength:
            children[child.id] = child, strength
        else:
            children.pop(child.id, None)

    def _write(self, now_ns: int, unit: _Unit, cause: AggregateState) -> None:
        children, number, self._posted_ns[unit] = self._children[unit], self._numbers[unit], now_ns
        states, strengths = [each for each, _ in children.values()], [each for _, each in children.values()]
        state = cause._replace(
            id=cause.id >> 16 << 16 | number,
            marking=unit.names[0],
            members={},
            destroyed=False,
            subordinates=tuple(sorted(children)[:MOST_CHILDREN]),
        )
        if children:
            centres = np.array([each.centre for each in states])
            centre = np.average(centres, 0, strengths)
            reaches_m = np.linalg.norm(centres - centre, axis=1) + [each.diameter_m / 2 for each in states]
            velocity = np.average([each.velocity for each in states], 0, strengths)
            state = state._replace(
                centre=tuple(centre.tolist()), velocity=tuple(velocity.tolist()), diameter_m=2 * reaches_m.max()
            )
        else:
            del self._children[unit], self._posted_ns[unit]
            self._free.insert(0, self._numbers.pop(unit))
        self._post(now_ns, unit.channel, state)
        self._note(now_ns, unit.superior, state, sum(strengths))

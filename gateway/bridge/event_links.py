"""SIMNET numbers events by vehicle and DIS by simulator, so a shot's two ids are remembered for its impact."""

from collections import OrderedDict
from dataclasses import dataclass

MAX_LINKS = 2**15  # fewer than there are event numbers, so that one is always free

Identifier = tuple[int, int, int]
_SimnetEvent = tuple[int, Identifier, int]
_DisEvent = tuple[int, Identifier]


@dataclass(slots=True)
class Link:
    number: int  # in SIMNET
    event: Identifier  # in DIS
    muzzle: tuple[float, ...] | None = None  # on the terrain, for the range of an Impact


class EventLinks:
    """An event keeps its number where that is free. Number 0 means no event in both dialects."""

    def __init__(self) -> None:
        self._by_simnet: OrderedDict[_SimnetEvent, Link] = OrderedDict()
        self._by_dis: dict[_DisEvent, Link] = {}
        self._spare = 1

    def from_simnet(self, exercise: int, vehicle: Identifier, number: int) -> Link:
        if not number:
            return Link(0, (0, 0, 0))
        link = self._by_simnet.get((exercise, vehicle, number))
        if link is None:
            event = vehicle[0], vehicle[1], number
            while (exercise, event) in self._by_dis:
                event = vehicle[0], vehicle[1], self._next_spare()
            link = self._add(exercise, vehicle, Link(number, event))
        return link

    def from_dis(self, exercise: int, vehicle: Identifier, event: Identifier) -> Link:
        number = event[2]
        if not number:
            return Link(0, event)
        link = self._by_dis.get((exercise, event))
        if link is None:
            while (exercise, vehicle, number) in self._by_simnet:
                number = self._next_spare()
            link = self._add(exercise, vehicle, Link(number, event))
        return link

    def fresh_number(self) -> int:
        """For a SIMNET event whose DIS counterpart has no id."""
        return self._next_spare()

    def _next_spare(self) -> int:
        """Spare numbers count down, away from those that simulators are about to use."""
        self._spare = (self._spare - 2) % 0xFFFF + 1
        return self._spare

    def _add(self, exercise: int, vehicle: Identifier, link: Link) -> Link:
        self._by_simnet[exercise, vehicle, link.number] = self._by_dis[exercise, link.event] = link
        if len(self._by_simnet) > MAX_LINKS:
            (old_exercise, _, _), old = self._by_simnet.popitem(last=False)
            del self._by_dis[old_exercise, old.event]
        return link

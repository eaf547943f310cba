"""Finds an entity's unit among the thousands of selectors in an order-of-battle file."""

import heapq
from bisect import bisect_right
from collections import defaultdict

from gateway.base.selector import Pattern, Selector, Traits, fits_marking, is_one_run, plain_beginning

_ID_MASK = 2**48 - 1


class UnitIndex:
    """Where units overlap, the most particular claim wins.

    That is the narrowest run of ids, or else the marking that spells out most, or else the first unit in the file with
    some other id pattern, type or force that fits.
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
        low, high = (0, 0xFFFF) if field is None else field if isinstance(field, tuple) else (field, field)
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

"""Which entities the far LAN is meant to show, where a rule or an interest leaves some out on purpose."""

import numpy as np

from gateway.lab.compare.reports import Keys
from gateway.lab.compare.tallies import Mask, Times

ROLLS_A_LOOK = 3  # the two before it and the one after, so an entity has had a second to come, and has not left


class Wanted:
    """A roll of them is called about once a second. Until the first, every entity is wanted in full detail."""

    def __init__(self) -> None:
        self._times_ns: list[int] = []
        self._rolls: list[tuple[Keys, Keys]] = []  # all that are wanted, and those that are near

    def add(self, time_ns: int, keys: Keys, is_near: Mask) -> None:
        self._times_ns.append(time_ns)
        self._rolls.append((keys, keys[is_near]))

    def lately(self, keys: Keys) -> Mask:
        if not self._rolls:
            return np.ones(len(keys), bool)
        return np.isin(keys, np.concatenate([wanted for wanted, _ in self._rolls]))

    def at(self, keys: Keys, times_ns: Times) -> tuple[Mask, Mask]:
        """Whether each entity is wanted at its time, and whether in full detail."""
        is_wanted, is_near = np.ones((2, len(keys)), bool)
        following = np.searchsorted(self._times_ns, times_ns).clip(0, len(self._rolls) - 1)
        for number, (wanted, near) in enumerate(self._rolls):
            looks = np.flatnonzero((following >= number) & (following < number + ROLLS_A_LOOK))
            is_wanted[looks] &= np.isin(keys[looks], wanted)
            is_near[looks] &= np.isin(keys[looks], near)
        return is_wanted, is_near

    def forget(self, before_ns: int) -> None:
        first = max(0, int(np.searchsorted(self._times_ns, before_ns)) - ROLLS_A_LOOK)
        del self._times_ns[:first], self._rolls[:first]

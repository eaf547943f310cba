"""Looks at random entities at random moments, on both LANs, and measures how far apart receivers draw them.

The cost is bounded twice. Only entities whose hash is low enough are followed, and the bar drops as their number grows.
And only so many looks are taken in a second. Each look has a weight that makes up for both.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gateway.base.clock import NEVER, SECOND
from gateway.lab.compare.receiver import TIMEOUT_NS, JudgedReceiver, as_states
from gateway.lab.compare.reports import Keys, StateReports
from gateway.lab.compare.tallies import Floats, Mask, Times
from gateway.world.dead_reckoning import reckon_states

ROLLS_A_LOOK = 3  # the two before it and the one after, so an entity has had a second to come, and has not left

MAX_FOLLOWED = 2_000
MAX_COUNTED = 1_000_000
LOOKS_A_SECOND = 600
LOOKS_AT_ONE_ENTITY = 20  # in a second
GRACE_NS = SECOND  # for a new entity to appear
# A source that jumps is not the line's fault, so long as the far LAN follows soon.
JUMP_M, JUMP_GRACE_NS = 10.0, SECOND // 4
MOVING_MPS = 0.1
MAX_ERROR_M = 2e7  # across the Earth


class Wanted:
    """Which entities the far LAN is meant to show, where a rule or an interest leaves some out on purpose.

    A roll of them is called about once a second. Until the first, every entity is wanted in full detail.
    """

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


def scrambled(keys: Keys) -> NDArray[np.uint64]:
    """SplitMix64's finaliser, so that a sample follows no pattern in the ids."""
    bits = keys.astype(np.uint64)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@dataclass(frozen=True, slots=True)
class Samples:
    """Looks at entities that the near LAN showed. The errors are zero where the far LAN did not."""

    weight: float  # the entity-seconds that each stands for
    first_report_ns: int  # of the whole run
    times_ns: Times
    missing: Mask
    moving: Mask
    far: Mask  # meant to cross at a wider tolerance
    error_m: Floats
    error_deg: Floats


class Picture:
    def __init__(self) -> None:
        self.near, self.far = JudgedReceiver(), JudgedReceiver()
        self._counted: Keys = np.zeros(0, np.int64)
        self._halvings, self._wanted = 0, Wanted()
        self._first_report_ns = NEVER
        self._freezes_ns: Times = np.zeros(0, np.int64)
        self._random = np.random.default_rng(0)

    @property
    def entities(self) -> int:
        """How many different ones the near LAN has reported."""
        return len(self._counted)

    def want(self, time_ns: int, keys: Keys, is_near: Mask) -> None:
        chosen = self._follows(keys)
        self._wanted.add(time_ns, keys[chosen], is_near[chosen])

    def hear(self, near: StateReports, far: StateReports, freezes_ns: Times) -> None:
        heard = np.unique(near.keys)
        self._count(heard)
        self._first_report_ns = int(near.times_ns.min(initial=self._first_report_ns))
        self._freezes_ns = np.concatenate([self._freezes_ns, freezes_ns])
        heard = heard[self._follows(heard)]
        candidates = np.union1d(self.near.keys, heard[self._wanted.lately(heard)])
        while self._follows(candidates).sum() > MAX_FOLLOWED:
            self._halvings += 1
            for viewer in self.near, self.far:
                viewer.keep(self._follows(viewer.keys))
        for viewer, reports in (self.near, near), (self.far, far):
            chosen = self._follows(reports.keys)
            chosen[chosen] = self._wanted.lately(reports.keys[chosen])
            viewer.hear(reports.keys[chosen], reports.times_ns[chosen], reports.first_bytes(chosen))

    def look(self, from_ns: int, to_ns: int) -> Samples:
        """Judge a span for which both LANs' reports have all been heard, and forget what only it needed."""
        keys, times_ns, weight = self._choose_looks(from_ns, to_ns)
        here, earlier = np.split(self.near.shown(np.tile(keys, 2), np.r_[times_ns, times_ns - GRACE_NS]), 2)
        there = self.far.shown(keys, times_ns)
        is_wanted, is_near = self._wanted.at(keys, times_ns)
        judged = np.flatnonzero(is_wanted & (here >= 0) & ((there >= 0) | (earlier >= 0)))
        judged = judged[~self._may_be_frozen(self.near.times_ns[here[judged]], times_ns[judged])]
        samples = self._measure(weight, keys[judged], times_ns[judged], here[judged], there[judged], ~is_near[judged])
        self._wanted.forget(to_ns)
        for viewer in self.near, self.far:
            viewer.forget(to_ns - GRACE_NS)
            viewer.keep(self._wanted.lately(viewer.keys))
        self._freezes_ns = self._freezes_ns[self._freezes_ns > to_ns - TIMEOUT_NS]
        return samples

    def _follows(self, keys: Keys) -> Mask:
        return scrambled(keys) <= np.uint64(2**64 - 1 >> self._halvings)

    def _count(self, heard: Keys) -> None:
        counted = self._counted
        places = np.searchsorted(counted, heard)
        new = counted.take(places, mode="clip") != heard if len(counted) else np.ones(len(heard), bool)
        if new.any() and len(counted) < MAX_COUNTED:
            self._counted = np.insert(counted, places[new], heard[new])

    def _choose_looks(self, from_ns: int, to_ns: int) -> tuple[Keys, Times, float]:
        entities, seconds = np.unique(self.near.keys), (to_ns - from_ns) / SECOND
        looks = int(np.ceil(seconds * min(LOOKS_A_SECOND, LOOKS_AT_ONE_ENTITY * len(entities))))
        if looks <= 0:
            return entities[:0], np.zeros(0, np.int64), 0.0
        keys = np.sort(self._random.choice(entities, looks))  # sorted keys are found faster
        return keys, self._random.integers(from_ns, to_ns, looks), seconds * len(entities) * 2**self._halvings / looks

    def _may_be_frozen(self, reported_ns: Times, times_ns: Times) -> Mask:
        """After a Stop/Freeze, receivers differ in what they draw until the next report, so no picture is wrong."""
        return np.asarray(np.searchsorted(self._freezes_ns, reported_ns) != np.searchsorted(self._freezes_ns, times_ns))

    def _measure(self, weight: float, keys: Keys, times_ns: Times, here: Times, there: Times, far: Mask) -> Samples:
        shown = there >= 0
        error_m, error_deg = np.zeros((2, len(here)))
        with np.errstate(all="ignore"):
            near_m, near_turn = drawn(self.near, here[shown], times_ns[shown])
            far_m, far_turn = drawn(self.far, there[shown], times_ns[shown])
            error_m[shown] = self._distances_m(keys[shown], times_ns[shown], near_m, far_m)
            error_deg[shown] = np.degrees(2 * np.arccos(np.abs((near_turn * far_turn).sum(axis=1)).clip(0, 1)))
            velocities = as_states(self.near.rows)["velocity"][here].astype(float)
            moving = (np.linalg.norm(velocities, axis=1) > MOVING_MPS) | self.near.has_moved[here]
            sane = (error_m < MAX_ERROR_M) & np.isfinite(error_deg)  # a report full of NaNs is drawn nowhere
        looks = times_ns[sane], ~shown[sane], moving[sane], far[sane], error_m[sane], error_deg[sane]
        return Samples(weight, self._first_report_ns, *looks)

    def _distances_m(self, keys: Keys, times_ns: Times, near_m: Floats, far_m: Floats) -> Floats:
        apart_m: Floats = np.linalg.norm(near_m - far_m, axis=1)
        wide = np.flatnonzero(apart_m > JUMP_M)
        before = self.near.shown(keys[wide], times_ns[wide] - JUMP_GRACE_NS)
        wide, before = wide[before >= 0], before[before >= 0]
        before_m = drawn(self.near, before, times_ns[wide])[0]
        apart_m[wide] = np.minimum(apart_m[wide], np.linalg.norm(before_m - far_m[wide], axis=1))
        return apart_m


def drawn(viewer: JudgedReceiver, rows: Times, times_ns: Times) -> tuple[Floats, Floats]:
    return reckon_states(as_states(viewer.rows.take(rows, axis=0)), (times_ns - viewer.times_ns[rows]) / SECOND)

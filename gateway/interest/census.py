"""Which entities a peer is shown, and which are counted in its aggregates: always one or the other, never both.

An entity changes sides only as its introduction or its ending is written, and its group's summary goes with that.
"""

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import NEVER, SECOND
from gateway.interest.aggregation.aggregator import Aggregator
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.detail import AGGREGATED
from gateway.interest.relevance import REVIEW_NS, Relevance
from gateway.world.table import MAX_ENTITIES
from gateway.world.world import World

# In scales above the finest: from where cells coarsen, coarsen again, and take in the far level.
PRESSURES = (12, 18, 24)
RISE_NS, FIRST_FALL_NS, LONGEST_FALL_NS = 3 * SECOND, 20 * SECOND, 640 * SECOND


class Strain:
    """Coarsening relieves the very pressure that called for it, so each relapse doubles the wait before easing."""

    def __init__(self, now_ns: int) -> None:
        self.level = 0
        self._calm_ns = self._pressed_ns = self._eased_ns = now_ns
        self._fall_ns = FIRST_FALL_NS // 2

    def observe(self, now_ns: int, pressure: int) -> None:
        if self.level == len(PRESSURES) or pressure < PRESSURES[self.level]:
            self._calm_ns = now_ns
        if self.level == 0 or pressure >= PRESSURES[self.level - 1] - 6:
            self._pressed_ns = now_ns
        if now_ns - self._calm_ns > RISE_NS:
            is_relapse = now_ns - self._eased_ns < 2 * self._fall_ns
            self._fall_ns = min(LONGEST_FALL_NS, max(FIRST_FALL_NS, self._fall_ns * (2 if is_relapse else 1)))
            self.level, self._calm_ns, self._eased_ns = self.level + 1, now_ns, -LONGEST_FALL_NS
        elif now_ns - self._pressed_ns > self._fall_ns:
            self.level, self._pressed_ns, self._eased_ns = self.level - 1, now_ns, now_ns


class Census:
    def __init__(self, world: World, relevance: Relevance, order_of_battle: OrderOfBattle, now_ns: int) -> None:
        self._world, self._relevance, self._order_of_battle = world, relevance, order_of_battle
        self._is_shown = np.zeros(MAX_ENTITIES, bool)
        self._aggregator: Aggregator | None = None  # until the peer needs one
        self._strain, self._review_ns = Strain(now_ns), now_ns

    @property
    def deadline_ns(self) -> int:
        return self._review_ns if self.groups or (self._aggregator and self._aggregator.members) else NEVER

    @property
    def groups(self) -> int:
        return self._aggregator.groups if self._aggregator else 0

    @property
    def has_summaries(self) -> bool:
        return bool(self._aggregator and self._aggregator.backlog_bytes)

    def update(self, now_ns: int, changed: Ints | None, pressure: int) -> None:
        needs = self._relevance.needs
        if self._aggregator is None:
            if not self._relevance.wish.aggregates:
                return
            self._aggregator = Aggregator(self._world, self._order_of_battle, now_ns)
        if now_ns >= self._review_ns:
            self._review(now_ns, self._aggregator, pressure)
        if changed is not None:
            details = needs.needs["detail"][changed]
            self._aggregator.leave(now_ns, changed[details < AGGREGATED])
            self._aggregator.join(now_ns, changed[(details == AGGREGATED) & ~self._is_shown[changed]])

    def _review(self, now_ns: int, aggregator: Aggregator, pressure: int) -> None:
        self._review_ns = now_ns + REVIEW_NS
        self._strain.observe(now_ns, pressure)
        self._relevance.fold(self._strain.level == len(PRESSURES))
        aggregator.review(now_ns, self._relevance.needs.distances_m, min(self._strain.level, len(PRESSURES) - 1))

    def summaries(self, now_ns: int, most_bytes: int) -> list[tuple[int, bytes]]:
        return self._aggregator.take(now_ns, most_bytes) if self._aggregator else []

    def show(self, now_ns: int, rows: Ints, is_shown: bool) -> list[tuple[int, bytes]]:
        self._is_shown[rows] = is_shown
        if self._aggregator is None:
            return []
        if is_shown:
            self._aggregator.leave(now_ns, rows)
        else:
            self._aggregator.join(now_ns, rows := rows[self._relevance.needs.needs["detail"][rows] == AGGREGATED])
        return self._aggregator.take_for(now_ns, rows)

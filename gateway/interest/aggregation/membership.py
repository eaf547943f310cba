"""Which entities a peer is shown, and which are counted in its aggregates: always one or the other, never both.

An entity changes sides only as its introduction or its ending is written, and its group's summary goes with that.
"""

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import NEVER
from gateway.interest.aggregation.aggregator import Aggregator
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.relevance import AGGREGATED, REVIEW_NS, Relevance
from gateway.world.table import MAX_ENTITIES
from gateway.world.world import World

JOINS_A_PASS = 4000  # a few milliseconds of work


class AggregateMembership:
    """An entity leaves its aggregate as the peer is told of it, and joins one as the peer is told of its end."""

    def __init__(self, world: World, relevance: Relevance, order_of_battle: OrderOfBattle, now_ns: int) -> None:
        self._world, self._relevance, self._order_of_battle = world, relevance, order_of_battle
        self._is_shown = np.zeros(MAX_ENTITIES, bool)
        self._joining: Ints = np.zeros(0, np.int64)
        self._aggregator: Aggregator | None = None  # until the peer needs one
        self._named: set[int] = set()  # the units whose names the peer has been told
        self._review_ns = self._joined_ns = now_ns

    @property
    def deadline_ns(self) -> int:
        if len(self._joining):
            return self._joined_ns
        return self._review_ns if self.groups or (self._aggregator and self._aggregator.members) else NEVER

    @property
    def groups(self) -> int:
        return self._aggregator.groups if self._aggregator else 0

    @property
    def uncounted(self) -> int:
        return self._aggregator.uncounted if self._aggregator else 0

    @property
    def has_summaries(self) -> bool:
        return bool(self._aggregator and self._aggregator.backlog_bytes)

    @property
    def review_ns(self) -> int:
        return self._review_ns if self._aggregator else NEVER

    def update(self, now_ns: int, changed: Ints | None, coarseness: int, folds_far: bool) -> None:
        if self._aggregator is None:
            if not self._relevance.subscription.aggregates:
                return
            self._aggregator = Aggregator(self._world, self._order_of_battle, now_ns, self._name_of)
        if now_ns >= self._review_ns:
            self._review(now_ns, self._aggregator, coarseness, folds_far)
        if changed is not None:
            self._aggregator.leave(changed[self._relevance.needs.needs["detail"][changed] < AGGREGATED])
            self._joining = np.concatenate((self._joining, self._countable(changed)))
        if len(self._joining):
            count = max(JOINS_A_PASS, len(self._joining) - MAX_ENTITIES)
            rows, self._joining, self._joined_ns = self._joining[:count], self._joining[count:], now_ns
            self._aggregator.join(now_ns, self._countable(rows))

    @property
    def shows_a_denied_name(self) -> bool:
        return not all(map(self._may_name, self._named))

    def _name_of(self, unit: int) -> bytes:
        if not self._may_name(unit):
            return b""
        self._named.add(unit)
        return self._order_of_battle.name(unit)

    def _may_name(self, unit: int) -> bool:
        """Not if the PDU that gave the name is denied."""
        source = self._order_of_battle.source(unit)
        return source is None or self._relevance.rules.permit(source.channel, source.data, False, self._review_ns)

    def _countable(self, rows: Ints) -> Ints:
        return np.compress((self._relevance.needs.needs["detail"][rows] == AGGREGATED) & ~self._is_shown[rows], rows)

    def _review(self, now_ns: int, aggregator: Aggregator, coarseness: int, folds_far: bool) -> None:
        self._review_ns = now_ns + REVIEW_NS
        self._relevance.fold(folds_far)
        aggregator.review(now_ns, self._relevance.needs.distances_m, coarseness)

    def summaries(self, now_ns: int, most_bytes: int) -> list[tuple[int, bytes]]:
        return self._aggregator.take(now_ns, most_bytes) if self._aggregator else []

    def show(self, now_ns: int, rows: Ints, is_shown: bool) -> list[tuple[int, bytes]]:
        self._is_shown[rows] = is_shown
        if self._aggregator is None:
            return []
        if is_shown:
            self._aggregator.leave(rows)
        else:
            self._aggregator.join(now_ns, rows := self._countable(rows))
        return self._aggregator.take_for(now_ns, rows)

"""Entities that inherit a deny: a munition from whoever fired it, and one whose state names a denied entity.

A munition's first state may come just before its Fire, so one from a simulator that has a denied entity waits for that.
"""

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.recent import Recent
from gateway.interest.matching import Matcher
from gateway.interest.parties import Parties
from gateway.wire import dis
from gateway.wire.mentions import MUNITION_AT
from gateway.world.table import LIVE, NONE
from gateway.world.world import World

FIRE_WAIT_NS = 500 * MILLISECOND
REVIEW_NS, REVIEWS_A_TURN = 200 * MILLISECOND, 200
MAX_SIMULATORS = 2**15


class Heirs:
    def __init__(self, world: World, parties: Parties, matcher: Matcher, inherited: Ints) -> None:
        self._world, self._parties, self._matcher, self._inherited = world, parties, matcher, inherited
        self._rows: dict[int, None] = {}  # those that are munitions or name another, in the order of review
        self._denies: Recent[int, int] = Recent(MAX_SIMULATORS)  # by simulator: those that its entities have fitted
        self._fired: list[int] = []
        self._review_ns = 0

    @property
    def deadline_ns(self) -> int:
        return self._review_ns if self._rows else NEVER

    def fit(self, now_ns: int, index: int, state: bytes, denies: int) -> None:
        if denies and state[dis.ENTITY_TYPE_AT] not in dis.MUNITION_KINDS:
            simulator = dis.key_at(state) >> 16
            self._denies[simulator] = self._denies.get(simulator, 0) | denies
        self._weigh(now_ns, index, state)

    def hear(self, channel: int, pdu: bytes) -> None:
        if len(pdu) >= MUNITION_AT + 6 and pdu[dis.TYPE_AT] == dis.FIRE_TYPE:
            index = self._world.find_anywhere(channel, dis.key_at(pdu, MUNITION_AT))
            self._fired += [index] if index != NONE and index in self._rows and index not in self._fired else []

    def review(self, now_ns: int) -> Ints:
        """The rows whose inheritance has changed."""
        rows, self._fired = self._fired, []
        if now_ns >= self.deadline_ns:
            self._review_ns, rows = now_ns + REVIEW_NS, rows + list(self._rows)[:REVIEWS_A_TURN]
        before = self._inherited[rows]
        for index in rows:
            self._rows.pop(index, None)
            if self._world.entities.rows[index]["life"] == LIVE:
                self._weigh(now_ns, index, self._world.descriptor(index))
        return np.compress(before != self._inherited[rows], np.array(rows, np.int64))

    def _weigh(self, now_ns: int, index: int, state: bytes) -> None:
        row, is_munition = self._world.entities.rows[index], state[dis.ENTITY_TYPE_AT] in dis.MUNITION_KINDS
        relatives = self._parties.relatives(now_ns, int(row["channel"]), state)
        denies = self._matcher.denies_any(state[dis.EXERCISE_AT], relatives) if relatives else 0
        if is_munition and not relatives and now_ns - row["born_ns"] < FIRE_WAIT_NS:
            denies = self._denies.get(dis.key_at(state) >> 16, 0)
        self._inherited[index] = denies
        if relatives or is_munition:
            self._rows[index] = None

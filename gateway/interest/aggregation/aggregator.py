"""The sending end of aggregation: counts the rows that one peer is not shown, and tells it what it has wrong.

The peer's headcount is right after every `take`, but for rows that have joined or left since their group was last
told. That holds because a member changes groups only inside `take`, which then tells of both.
"""

from collections.abc import Callable

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import SECOND
from gateway.interest.aggregation import members, survey, upkeep
from gateway.interest.aggregation.coding import AFRESH, Encoder
from gateway.interest.aggregation.members import Distances
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.aggregation.reporter import Reporter
from gateway.interest.aggregation.summary import MAX_GROUPS
from gateway.interest.aggregation.tree import TOP_LEVEL, Tree, new_tree
from gateway.interest.aggregation.units import Units
from gateway.world.table import Entities
from gateway.world.world import World

MAX_PAYLOAD_BYTES = 60_000
MEMBERS_A_REVIEW = 10_000
MEMBERS_A_TAKE = 7_000
SURVEY_MEMBERS = 300  # what a summary costs besides its members, in the time that one of them takes
HOSTS = 8  # groups that may take in the strays of another at once
TEND_NS = SECOND // 2
MANY_GROUPS = 4096  # above this, cells coarsen even on a line with room, for the sake of the far LAN
SETTLE_NS = 2 * upkeep.MERGE_AFTER_NS

Payloads = list[tuple[int, bytes]]  # each with its channel. All must be sent, in this order


class Aggregator:
    def __init__(
        self, world: World, order_of_battle: OrderOfBattle, now_ns: int, name_of: Callable[[int], bytes] | None = None
    ) -> None:
        self._tree = new_tree()
        self._forest, self._nodes = self._tree.forest[0], self._tree.nodes
        self._entities, self._order_of_battle = world.entities, order_of_battle
        self._reporter, self._encoder = Reporter(world.entities, self._tree, name_of or order_of_battle.name), Encoder()
        self._distances: Distances = np.zeros(0, np.float32)
        self._urgencies, self._hosts = np.zeros(MAX_GROUPS + 1, np.float32), np.zeros(HOSTS, np.int64)
        self._due: list[int] = []  # the worst last
        self._payloads: list[tuple[int, bytearray]] = []
        self._preamble = AFRESH
        self._tend_ns = self._settled_ns = now_ns
        self._restraint = self._taken_bytes = self._work = 0
        self._summary_bytes = 20.0  # a running mean

    @property
    def groups(self) -> int:
        return int(self._forest["groups"])

    @property
    def members(self) -> int:
        return int(self._forest["members"])

    @property
    def uncounted(self) -> int:
        """Rows that have joined, and wait for room in the table of groups."""
        return int(self._forest["homeless"])

    @property
    def backlog_bytes(self) -> float:
        """Roughly what `take` has to give, as of the last review."""
        return len(self._due) * self._summary_bytes

    @property
    def _tables(self) -> tuple[Entities, Tree, Units]:
        return self._entities, self._tree, self._order_of_battle.tables

    def join(self, now_ns: int, rows: Ints) -> None:
        """Their cells are sized by the array of distances that `review` was last given."""
        members.join(*self._tables, self._distances, np.ascontiguousarray(rows, np.int64), now_ns)

    def leave(self, rows: Ints) -> None:
        members.leave(self._tree, np.ascontiguousarray(rows, np.int64))

    def review(self, now_ns: int, distance_m: Distances, coarseness: int) -> None:
        self._distances = np.ascontiguousarray(distance_m, np.float32)
        self._forest["coarseness"] = min(TOP_LEVEL, coarseness + self._restraint)
        survey.patrol(*self._tables, self._distances, MEMBERS_A_REVIEW, now_ns)
        if now_ns >= self._tend_ns:
            self._tend(now_ns)
        upkeep.rank(self._tree, self._urgencies, now_ns)
        due = np.flatnonzero(self._urgencies[: self._forest["used"] + 1])
        self._due = due[np.argsort(self._urgencies[due], kind="stable")].tolist()

    def take(self, now_ns: int, most_bytes: int) -> Payloads:
        """Summaries that are wrong, worst first. The last, with those that go with it, may pass `most_bytes`."""
        while self._due and self._taken_bytes < most_bytes and self._work < MEMBERS_A_TAKE:
            number = self._due.pop()
            if self._nodes[number]["wrong_ns"]:
                self._put_right(now_ns, number)
        return self._hand_over()

    def take_for(self, now_ns: int, rows: Ints) -> Payloads:
        """The summaries whose counts have changed because these rows joined or left."""
        chosen = self._tree.members[rows]
        for number in sorted({*chosen["left"].tolist(), *chosen["node"].tolist()} - {0}):
            if self._nodes[number]["recounts"]:
                self._survey(now_ns, number)
                self._tell(now_ns, number)
        self._tree.members["left"][rows] = 0
        return self._hand_over()

    def _tend(self, now_ns: int) -> None:
        self._tend_ns = now_ns + TEND_NS
        upkeep.tend(self._tree, now_ns)
        if self.uncounted:
            table = self._tree.members
            self.join(now_ns, np.flatnonzero(table["joined"] & (table["node"] == 0))[: MEMBERS_A_REVIEW // 2])
        step = 1 if self.groups > MANY_GROUPS else -1 if self.groups < MANY_GROUPS // 8 else 0
        if now_ns >= self._settled_ns and step and 0 <= self._restraint + step <= TOP_LEVEL:
            self._restraint, self._settled_ns = self._restraint + step, now_ns + SETTLE_NS

    def _put_right(self, now_ns: int, number: int) -> None:
        self._survey(now_ns, number)
        if self._nodes[number]["strays"]:
            listed = members.rehome(*self._tables, self._distances, number, self._hosts, now_ns)
            for host in self._hosts[:listed].tolist():
                self._survey(now_ns, host)
                self._tell(now_ns, host)
            self._survey(now_ns, number)
        self._tell(now_ns, number)

    def _survey(self, now_ns: int, number: int) -> None:
        survey.survey(*self._tables, self._distances, number, now_ns)
        self._work += SURVEY_MEMBERS + int(self._nodes[number]["count"])

    def _tell(self, now_ns: int, number: int) -> None:
        if (change := self._reporter.report(now_ns, number)) is None:
            return
        packed, channel = self._encoder.encode(change), int(self._nodes[number]["channel"])
        last = self._payloads[-1] if self._payloads else None
        if last is None or last[0] != channel or len(last[1]) + len(packed) > MAX_PAYLOAD_BYTES:
            self._payloads.append((channel, bytearray(self._preamble)))
            self._preamble = b""
        self._payloads[-1][1].extend(packed)
        self._taken_bytes += len(packed)
        self._summary_bytes += (len(packed) - self._summary_bytes) / 32

    def _hand_over(self) -> Payloads:
        payloads = [(channel, bytes(payload)) for channel, payload in self._payloads]
        self._payloads.clear()
        self._taken_bytes = self._work = 0
        return payloads

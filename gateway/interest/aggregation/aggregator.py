"""The sending end of aggregation: counts the rows that one peer is not shown, and tells it what it has wrong.

The peer's headcount is right after every `take`, but for rows that have joined or left since their group was last
told. That holds because a member changes groups only inside `take`, which then tells of both.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from gateway.base.arrays import Ints, Row
from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.interest.aggregation import members, survey, tree
from gateway.interest.aggregation.members import Distances
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.aggregation.summary import (
    AFRESH,
    LOOK_BACK_NS,
    MAX_ECHELONS_TOLD,
    MAX_GROUPS,
    MAX_INTERVAL_MS,
    MAX_TYPES,
    SHARES,
    Change,
    Fix,
    GroupIdentity,
    GroupTrack,
    Place,
    Steps,
    Summary,
    SummaryEncoder,
    added,
    radius_code,
    radius_of,
)
from gateway.interest.aggregation.tree import TOP_LEVEL, Tree, new_tree
from gateway.interest.aggregation.units import Units
from gateway.world.rotation import ZERO, distance, plus, scaled
from gateway.world.table import Entities
from gateway.world.world import World

LEAST_INTERVAL_MS = 500  # fixes any closer would turn their rounding into speed
_GENERAL_TYPES = 256  # a group has one domain, so it can have no more types that give only kind and domain

MAX_PAYLOAD_BYTES = 60_000
MEMBERS_A_REVIEW = 10_000
MEMBERS_A_TAKE = 7_000
SURVEY_MEMBERS = 300  # what a summary costs besides its members, in the time that one of them takes
HOSTS = 8  # groups that may take in the strays of another at once
TEND_NS = SECOND // 2
MANY_GROUPS = 4096  # above this, cells coarsen even on a line with room, for the sake of the far LAN
SETTLE_NS = 2 * tree.MERGE_AFTER_NS

Payloads = list[tuple[int, bytes]]  # each with its channel. All must be sent, in this order


class Reporter:
    """Turns the survey of a group into the change that puts the peer's summary of it right."""

    def __init__(self, entities: Entities, tree: Tree, units: OrderOfBattle, name_of: Callable[[int], bytes]) -> None:
        self._entities, self._tree, self._units, self._name_of = entities, tree, units, name_of
        self._found = tree.forest[0]
        self._believed: dict[int, Summary] = {}
        self._newest_position = ZERO  # a new group is placed from the one before

    def report(self, now_ns: int, number: int) -> Change | None:
        """For the group that was surveyed last. The peer is taken to believe the result."""
        node, summary = self._tree.nodes[number], self._believed.get(number)
        count, identity, counts, place = int(node["count"]), None, {}, None
        if summary is None and count:
            identity = self._identity(now_ns, node)
            summary = Summary(int(node["channel"]), identity, GroupTrack(Fix(now_ns, self._newest_position)))
            self._believed[number] = summary
        if summary and node["recounts"]:
            counts = added(_by_type(self._tree.types[:count]), summary.counts, -1)
            summary.counts = added(summary.counts, counts)
        if summary and node["error"] >= 1:
            place = self._place(now_ns, number, summary)
            self._newest_position = summary.track.position if identity else self._newest_position
        if not count:
            self._believed.pop(number, None)
        node["told"], node["told_ns"], node["recounts"], node["error"], node["wrong_ns"] = count > 0, now_ns, 0, 0, 0
        return Change(number, identity, counts, place) if counts or place else None

    def _identity(self, now_ns: int, node: Row) -> GroupIdentity:
        version = self._entities.arena[self._entities.rows[node["first"] - 1]["start"]]
        exercise, force, kind, domain, wrecked = int(node["organisation"]).to_bytes(5)
        step_bits, name = max(0, int(node["level"]) - survey.STEPS_LEVELS), self._name_of(int(node["unit"]))
        above = self._units.superiors(now_ns, int(node["unit"]))[:MAX_ECHELONS_TOLD]
        superiors = tuple(filter(None, map(self._name_of, above)))
        return GroupIdentity(
            7 if version >= 7 else 6, exercise, force, kind, domain, wrecked, step_bits, name, superiors
        )

    def _place(self, now_ns: int, number: int, summary: Summary) -> Place:
        node, found = self._tree.nodes[number], self._found
        course = self._course(now_ns, node, summary)
        track = summary.track_after(now_ns, *course)
        node["track"], node["fix_ns"] = (*track.position, *track.velocity, *track.acceleration), now_ns
        code = radius_code(survey.enclose(self._tree, number, now_ns))
        share = SHARES / radius_of(code)
        mean, deviation = (min(SHARES, round(float(found[name]) * share)) for name in ("mean_m", "deviation_m"))
        place = Place(*course, code, mean, deviation)
        summary.move(now_ns, place)
        node["spread_m"], node["regrouped"] = (summary.radius_m, summary.mean_m, summary.deviation_m), False
        return place

    def _course(self, now_ns: int, node: Row, summary: Summary) -> tuple[Steps, int, Steps]:
        """One more fix; or a fresh history where the old one misleads, as when the members are not the same."""
        centre, velocity = tuple(self._found["centre"].tolist()), tuple(self._found["velocity"].tolist())
        shift = summary.steps(plus(centre, summary.track.position, -1.0))
        interval_ms = round((now_ns - summary.track.time_ns) / MILLISECOND)
        if not node["regrouped"] and self._found["top_speed"] and LEAST_INTERVAL_MS <= interval_ms <= MAX_INTERVAL_MS:
            later = summary.track_after(now_ns, shift, interval_ms, (0, 0, 0)).position_at(
                now_ns + to_ns(survey.LASTING_S)
            )
            if distance(later, plus(centre, velocity, survey.LASTING_S)) < survey.tolerance_m(int(node["level"])):
                return shift, interval_ms, (0, 0, 0)
        return shift, 0, summary.steps(scaled(velocity, LOOK_BACK_NS / SECOND))


def _by_type(types: Ints) -> dict[bytes, int]:
    """When there are too many types for one PDU, the rarest keep only their kind and domain."""
    distinct, numbers = np.unique(types, return_counts=True)
    counts: Counter[bytes] = Counter()
    if len(distinct) > MAX_TYPES:
        rarest = np.argsort(-numbers, kind="stable")[MAX_TYPES - _GENERAL_TYPES :]
        distinct[rarest] = distinct[rarest] >> 48 << 48
    for entity_type, number in zip(distinct.tolist(), numbers.tolist(), strict=True):
        counts[entity_type.to_bytes(8, signed=True)] += number
    return counts


class Aggregator:
    """Keeps the tree of groups for one peer, and hands out the summaries that are most wrong first."""

    def __init__(
        self, world: World, order_of_battle: OrderOfBattle, now_ns: int, name_of: Callable[[int], bytes] | None = None
    ) -> None:
        self._tree = new_tree()
        self._forest, self._nodes = self._tree.forest[0], self._tree.nodes
        self._entities, self._order_of_battle = world.entities, order_of_battle
        self._reporter, self._encoder = (
            Reporter(world.entities, self._tree, order_of_battle, name_of or order_of_battle.name),
            SummaryEncoder(),
        )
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
        tree.rank(self._tree, self._urgencies, now_ns)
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
        tree.tend(self._tree, now_ns)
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

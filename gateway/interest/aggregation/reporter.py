"""Turns the survey of a group into the change that puts the peer's summary of it right."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from gateway.base.arrays import Ints, Row
from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.interest.aggregation import survey
from gateway.interest.aggregation.coding import MAX_INTERVAL_MS
from gateway.interest.aggregation.summary import (
    LOOK_BACK_NS,
    MAX_TYPES,
    SHARES,
    Change,
    Identity,
    Place,
    Steps,
    Summary,
    added,
    radius_code,
    radius_of,
)
from gateway.interest.aggregation.tracking import Fix, Track
from gateway.interest.aggregation.tree import Tree
from gateway.world.rotation import ZERO, distance, plus, scaled
from gateway.world.table import Entities

LEAST_INTERVAL_MS = 500  # fixes any closer would turn their rounding into speed
_GENERAL_TYPES = 256  # a group has one domain, so it can have no more types that give only kind and domain


class Reporter:
    def __init__(self, entities: Entities, tree: Tree, name_of: Callable[[int], bytes]) -> None:
        self._entities, self._tree, self._name_of = entities, tree, name_of
        self._found = tree.forest[0]
        self._believed: dict[int, Summary] = {}
        self._newest_position = ZERO  # a new group is placed from the one before

    def report(self, now_ns: int, number: int) -> Change | None:
        """For the group that was surveyed last. The peer is taken to believe the result."""
        node, summary = self._tree.nodes[number], self._believed.get(number)
        count, identity, counts, place = int(node["count"]), None, {}, None
        if summary is None and count:
            identity = self._identity(node)
            summary = Summary(int(node["channel"]), identity, Track(Fix(now_ns, self._newest_position)))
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

    def _identity(self, node: Row) -> Identity:
        version = self._entities.arena[self._entities.rows[node["first"] - 1]["start"]]
        exercise, force, kind, domain, wrecked = int(node["organisation"]).to_bytes(5)
        step_bits, name = max(0, int(node["level"]) - survey.STEPS_LEVELS), self._name_of(int(node["unit"]))
        return Identity(7 if version >= 7 else 6, exercise, force, kind, domain, wrecked, step_bits, name)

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

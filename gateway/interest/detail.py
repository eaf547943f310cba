"""The level of detail at which one peer needs each entity."""

from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Row, Table, layout, wide
from gateway.base.kernel import example, helper, kernel
from gateway.base.prefetch import AHEAD, prefetch
from gateway.interest import zones
from gateway.interest.areas import Areas, new_areas, outside_m
from gateway.interest.ruling import Ruling, permits
from gateway.interest.zones import NODE
from gateway.world.geodesy import radio_horizon_m
from gateway.world.rotation import Vector, length, vector
from gateway.world.table import BORN, DEACTIVATED, LIVE, MAX_ENTITIES, MOVED, Entities, location_now, mark

ABSENT, DENIED, DROPPED, AGGREGATED, FAR, NEAR = range(6)  # an absent row is none of this peer's business
DETAILS = {"near": NEAR, "far": FAR, "aggregated": AGGREGATED, "dropped": DROPPED, "denied": DENIED}
WITHHELD, FORBIDDEN = -1, -2  # grades; the second is for an entity that ends in a state that a rule denies

# A grade is how many scales coarser than the finest an entity goes, at four to the octave. Outside `near`, the
# tolerance doubles at each of several rings, so that an approaching entity sharpens without a jump.
FAR_GRADE, RING_GRADE = 24, 4
RING_SHARE, LEAST_RING_M = 0.03, 50.0  # of the distance to the viewer
EDGE_SHARE, LEAST_EDGE_M = 0.05, 200.0  # how much further an entity must go to leave than it had to come

NEED = layout(("pinned_until_ns", "i8"), ("emits_until_ns", "i8"), ("detail", "u1"), ("is_listed", "?"))
STANCE = layout(
    ("is_choosy", "?"),
    ("is_waiting", "?"),
    ("is_blind", "?"),
    ("aggregates", "?"),
    ("hears_to_horizon", "?"),
    ("folds", "?"),  # the far level goes into aggregates too
    ("any_channel", "?"),
    ("look_ahead_s", "f8"),
    ("changed", "i8"),
    ("counts", "i8", NEAR + 1),
    ("withheld_bytes", "i8"),
)


class Needs(NamedTuple):
    stance: Table  # one row
    needs: Table
    grades: Table
    distances_m: Table
    changed: Ints  # rows whose detail or grade has changed
    feeds: Table  # for each port, whether its rows may go to this peer
    channels: Ints
    tree: Table
    areas: Areas


def new_needs(feeds: Table, tree: Table, areas: Areas) -> Needs:
    stance, changed = np.zeros(1, STANCE), np.zeros(MAX_ENTITIES, np.int64)
    stance["counts"][0, ABSENT] = MAX_ENTITIES
    grades, distances_m = np.full(MAX_ENTITIES, WITHHELD, np.int8), np.zeros(MAX_ENTITIES, np.float32)
    return Needs(
        stance, np.zeros(MAX_ENTITIES, NEED), grades, distances_m, changed, feeds, changed[:0].copy(), tree, areas
    )


example(Needs, lambda: new_needs(np.zeros(1, bool), np.zeros(1, NODE), new_areas(())))


@helper
def _is_offered(needs: Needs, row: Row) -> bool:
    if row["life"] != LIVE or row["barred"] or not needs.feeds[row["origin"]]:
        return False
    is_wanted = bool(needs.stance[0]["any_channel"])
    for place in range(len(needs.channels)):
        is_wanted |= needs.channels[place] == row["channel"]
    return is_wanted


@helper
def _by_range(needs: Needs, index: int, location: Vector, speed: float, now_ns: int) -> tuple[int, int]:
    stance, need, tree = needs.stance[0], needs.needs[index], needs.tree
    lead_m = speed * stance["look_ahead_s"]
    area_m = outside_m(needs.areas, location, lead_m + 10 * LEAST_EDGE_M)
    distance_m = min(zones.gap_m(tree, location, zones.CENTRE), area_m)
    needs.distances_m[index] = distance_m if len(tree) or len(needs.areas.areas) else np.inf
    edge_m = max(LEAST_EDGE_M, EDGE_SHARE * distance_m) if need["detail"] >= FAR else 0.0
    if area_m <= lead_m + edge_m:
        return NEAR, 0
    if zones.gap_m(tree, location, zones.FAR) <= lead_m + edge_m:
        rings = (zones.gap_m(tree, location, zones.NEAR) - lead_m) / max(LEAST_RING_M, RING_SHARE * distance_m)
        grade = wide(needs.grades[index])
        if grade < 0 or not grade / RING_GRADE - 1 < rings <= grade / RING_GRADE + 1:  # or it keeps its ring
            grade = max(0, min(FAR_GRADE, RING_GRADE * int(np.ceil(min(rings, 100.0)))))
        if grade == 0:
            return NEAR, 0
        if not stance["folds"]:
            return FAR, grade
    is_heard = now_ns < need["emits_until_ns"]
    if is_heard:
        horizon_m = radio_horizon_m(location) if stance["hears_to_horizon"] else 0.0
        is_heard = zones.gap_m(tree, location, zones.EMITTERS) <= lead_m + edge_m + horizon_m
    if is_heard or stance["is_blind"]:
        return FAR, FAR_GRADE
    return AGGREGATED if stance["aggregates"] else DROPPED, WITHHELD


@kernel
def judge(entities: Entities, needs: Needs, ruling: Ruling, rows: Ints, are_reports: bool, now_ns: int) -> None:
    """Decide these rows afresh, and list those that change."""
    stance = needs.stance[0]
    stance["changed"] = 0
    is_placed = stance["is_choosy"] or ruling.masks[0]["placed"] != 0
    for place in range(len(rows)):
        prefetch(needs.needs, rows[min(place + AHEAD, len(rows) - 1)])
        index = rows[place]
        row, motion, need = entities.rows[index], entities.motion[index], needs.needs[index]
        detail, grade, location = ABSENT, WITHHELD, (0.0, 0.0, 0.0)
        if row["life"] != LIVE:
            need["pinned_until_ns"] = need["emits_until_ns"] = 0
        if _is_offered(needs, row):
            if is_placed:
                location = location_now(entities, index, now_ns)
            if not permits(ruling, index, location, are_reports):
                detail = DENIED
            elif not stance["is_choosy"] or need["is_listed"] or now_ns < need["pinned_until_ns"]:
                detail, grade = NEAR, 0
            elif stance["is_waiting"]:
                detail = DROPPED
            else:
                detail, grade = _by_range(needs, index, location, length(vector(motion["velocity"])), now_ns)
            stance["withheld_bytes"] += row["size"] if are_reports and grade == WITHHELD else 0
        elif row["life"] == DEACTIVATED and need["detail"] >= FAR:
            grade = WITHHELD if permits(ruling, index, vector(motion["location"]), False) else FORBIDDEN
        is_reborn = are_reports and row["changes"] & BORN != 0
        if detail != need["detail"] or grade != needs.grades[index] or is_reborn:
            stance["counts"][need["detail"]] -= 1
            stance["counts"][detail] += 1
            need["detail"], needs.grades[index], needs.changed[stance["changed"]] = detail, grade, index
            stance["changed"] += 1


@kernel
def bar(
    entities: Entities, ruling: Ruling, origins: Annotated[Table, np.bool_], rows: Ints, are_reports: bool, now_ns: int
) -> None:
    """Apply inbound rules to the rows of some ports. The other ports take a barred row as absent."""
    for place in range(len(rows)):
        index = rows[place]
        row = entities.rows[index]
        if row["life"] == LIVE and origins[row["origin"]]:
            location = location_now(entities, index, now_ns)
            is_counted = are_reports and not entities.offstage[row["origin"]]  # or its datagram has been counted
            is_barred = not permits(ruling, index, location, is_counted)
            if is_barred != row["barred"]:
                row["barred"] = is_barred
                mark(entities, index, MOVED)

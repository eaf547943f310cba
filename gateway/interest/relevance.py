"""Relevance: the level of detail at which one peer needs each entity, kept up to date with the world."""

from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Row, Table, layout, wide
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.intrinsics import AHEAD, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.interest import zones
from gateway.interest.areas import Areas, new_areas, outside_m, tags_at
from gateway.interest.focus import MAX_FOCUSED
from gateway.interest.rule_masks import RuleMasks, permits
from gateway.interest.rules import Rules
from gateway.interest.settings import Subscription
from gateway.interest.subscription import SubscriptionReceiver
from gateway.interest.zones import NODE
from gateway.wire.mentions import Place
from gateway.world import query
from gateway.world.geodesy import radio_horizon_m
from gateway.world.rotation import Vector, length, vector
from gateway.world.table import BORN, DEACTIVATED, DESCRIBED, LIVE, MAX_ENTITIES, MOVED, Entities, location_now, mark
from gateway.world.world import World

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

REVIEW_NS = 200 * MILLISECOND
REVIEWS_A_ROUND, LEAST_REVIEWED = 10, 4000
LEAD_S = 3.0  # for an entity to be found, introduced and drawn, besides the round trip and a round of reviews
PINNED_NS = 60 * SECOND
EMITTING_NS = 30 * SECOND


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
    if row["life"] != LIVE or row["denied"] or not needs.feeds[row["origin"]]:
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
    viewer_m = zones.gap_m(tree, location, zones.CENTRE)
    distance_m = min(viewer_m, area_m)
    needs.distances_m[index] = distance_m if len(tree) or len(needs.areas.areas) else np.inf
    edge_m = max(LEAST_EDGE_M, EDGE_SHARE * distance_m) if need["detail"] >= FAR else 0.0
    if area_m <= lead_m + edge_m:
        return NEAR, 0
    may_be_seen = zones.least_gap_m(tree, viewer_m, zones.FAR) <= lead_m + edge_m  # which spares most rows a search
    if may_be_seen and zones.gap_m(tree, location, zones.FAR) <= lead_m + edge_m:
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
def judge(entities: Entities, needs: Needs, rule_masks: RuleMasks, rows: Ints, are_reports: bool, now_ns: int) -> None:
    """Decide these rows afresh, and list those that change."""
    stance = needs.stance[0]
    stance["changed"] = 0
    is_placed = stance["is_choosy"] or rule_masks.masks[0]["placed"] != 0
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
            if not permits(rule_masks, index, location, are_reports):
                detail = DENIED
            elif not stance["is_choosy"] or need["is_listed"] or now_ns < need["pinned_until_ns"]:
                detail, grade = NEAR, 0
            elif stance["is_waiting"]:
                detail = DROPPED
            else:
                detail, grade = _by_range(needs, index, location, length(vector(motion["velocity"])), now_ns)
            stance["withheld_bytes"] += row["size"] if are_reports and grade == WITHHELD else 0
        elif row["life"] == DEACTIVATED and need["detail"] >= FAR:
            grade = WITHHELD if permits(rule_masks, index, vector(motion["location"]), False) else FORBIDDEN
        is_reborn = are_reports and row["changes"] & BORN != 0
        if detail != need["detail"] or grade != needs.grades[index] or is_reborn:
            stance["counts"][need["detail"]] -= 1
            stance["counts"][detail] += 1
            need["detail"], needs.grades[index], needs.changed[stance["changed"]] = detail, grade, index
            stance["changed"] += 1


@kernel
def deny(
    entities: Entities,
    rule_masks: RuleMasks,
    origins: Annotated[Table, np.bool_],
    rows: Ints,
    are_reports: bool,
    now_ns: int,
) -> None:
    """Apply inbound rules to the rows of some ports. The other ports take a denied row as absent."""
    for place in range(len(rows)):
        index = rows[place]
        row = entities.rows[index]
        if row["life"] == LIVE and origins[row["origin"]]:
            location = location_now(entities, index, now_ns)
            is_counted = are_reports and not entities.hidden[row["origin"]]  # or its datagram has been counted
            is_denied = not permits(rule_masks, index, location, is_counted)
            if is_denied != row["denied"]:
                row["denied"] = is_denied
                mark(entities, index, MOVED)


class Relevance:
    """Keeps one peer's needs up to date with the world, with its statement, and with the load on its line."""

    def __init__(self, world: World, feeds: Table, rules: Rules, assumed: Subscription) -> None:
        self._world, self.rules, self.heard = world, rules, SubscriptionReceiver(assumed)
        self.needs = new_needs(feeds, zones.new_tree((), 0), new_areas(()))
        self._stance = self.needs.stance[0]
        self._bystanders = zones.new_tree((), 0)
        self._subscription: Subscription | None = None
        self._changed: list[Ints] = []
        self.focused: set[int] = set()  # rows
        self._cursor = self._review_ns = 0
        self._is_stale = self.has_new_zones = False

    @property
    def subscription(self) -> Subscription:
        return self.heard.subscription

    @property
    def deadline_ns(self) -> int:
        return min(self._round_ns, self.rules.deadline_ns)

    @property
    def _round_ns(self) -> int:
        is_watchful = self.subscription.is_choosy or (self.rules.rules and any(rule.areas for rule in self.rules.rules))
        return self._review_ns if is_watchful and self._world.live else NEVER

    @property
    def counts(self) -> list[int]:
        """Of rows, by level of detail."""
        counts: list[int] = self._stance["counts"].tolist()
        return counts

    @property
    def withheld_bytes(self) -> int:
        return int(self._stance["withheld_bytes"])

    def reconsider(self) -> None:
        """Something that bears on every row has changed."""
        self._is_stale = True

    def fold(self, folds: bool) -> None:
        self._stance["folds"] = folds and self.subscription.aggregates

    def update(self, now_ns: int, round_trip_ns: int) -> None:
        world = self._world
        if self._subscription is not self.heard.subscription:
            self._adopt(self.heard.subscription)
        if len(inherited := self.rules.notice(now_ns)):
            self._judge(now_ns, inherited, False)
        if world.has_changes and (self.subscription.listed or self.subscription.focus):
            self._list(world.changed_by(BORN | DESCRIBED))
        is_review = now_ns >= self._round_ns
        if is_review or self._is_stale or (self.has_new_zones and not world.live):  # shots need the zones too
            round_s = min(REVIEWS_A_ROUND, world.used / LEAST_REVIEWED + 1) * REVIEW_NS / SECOND
            self._stance["look_ahead_s"] = look_ahead_s = LEAD_S + round_s + round_trip_ns / SECOND
            if self.has_new_zones:
                bystanders = set(filter(zones.is_of_bystanders, self.heard.zones))
                self.needs = self.needs._replace(tree=zones.new_tree(self.heard.zones - bystanders, look_ahead_s))
                self._bystanders = zones.new_tree(bystanders, look_ahead_s)
                self.has_new_zones = False
        if world.has_changes_among(self.needs.feeds):
            self._judge(now_ns, world.changed, True)
        if self._is_stale:
            self._is_stale = False
            self._judge(now_ns, np.arange(world.used), False)
        elif is_review:
            self._review_ns, start = now_ns + REVIEW_NS, self._cursor if self._cursor < world.used else 0
            self._cursor = min(world.used, start + max(LEAST_REVIEWED, world.used // REVIEWS_A_ROUND + 1))
            self._judge(now_ns, np.arange(start, self._cursor), False)

    def take_changes(self) -> Ints | None:
        changed, self._changed = self._changed, []
        return np.unique(np.concatenate(changed)) if len(changed) > 1 else changed[0] if changed else None

    def pin(self, now_ns: int, index: int) -> None:
        """An entity has to do with one of the peer's own, so it goes in full from any range."""
        self._extend(now_ns, index, "pinned_until_ns", PINNED_NS)

    def radiates(self, now_ns: int, index: int) -> None:
        self._extend(now_ns, index, "emits_until_ns", EMITTING_NS)

    def is_pinned(self, now_ns: int, index: int) -> bool:
        return bool(now_ns < self.needs.needs[index]["pinned_until_ns"])

    def detail_of(self, index: int) -> int:
        return int(self.needs.needs[index]["detail"])

    def is_offered(self, index: int) -> bool:
        """Whether a row is from a port whose traffic may go to the peer, and so not one of the peer's own."""
        return bool(self.needs.feeds[self._world.entities.rows[index]["origin"]])

    def is_within(self, place: Place, kind: int) -> bool:
        """Whether a place is in an area, or within one of the ranges of a viewer."""
        return bool(zones.gap_at(self.needs.tree, *place, kind) <= 0 or tags_at(self.needs.areas, *place))

    def endangers(self, place: Place) -> bool:
        """Whether a burst there is close to an entity of the peer's that is no viewer."""
        return bool(zones.gap_at(self._bystanders, *place, zones.NEAR) <= 0)

    def _extend(self, now_ns: int, index: int, field: str, duration_ns: int) -> None:
        need = self.needs.needs[index]
        is_news, need[field] = need[field] <= now_ns, now_ns + duration_ns
        if is_news:
            self._judge(now_ns, np.array([index]), False)

    def _adopt(self, subscription: Subscription) -> None:
        self._subscription, self._is_stale, stance = subscription, True, self._stance
        stance["is_choosy"], stance["is_waiting"], stance["is_blind"] = (
            subscription.is_choosy,
            subscription.is_waiting,
            subscription.is_blind,
        )
        stance["aggregates"], stance["any_channel"] = subscription.aggregates, subscription.channels is None
        stance["hears_to_horizon"] = subscription.hears_to_horizon
        stance["folds"] &= subscription.aggregates
        self.needs = self.needs._replace(
            channels=np.array(subscription.channels or (), np.int64), areas=new_areas(subscription.areas)
        )
        self.needs.needs["is_listed"][: self._world.used] = False
        self.focused.clear()
        self._list(self._world.live_rows())

    def _list(self, rows: Ints) -> None:
        is_listed, listed, focus = self.needs.needs["is_listed"], self.subscription.listed, self.subscription.focus
        is_listed[rows] = query.fitting_any(self._world, rows, listed) if listed else False
        if focus:
            self.focused -= set(rows.tolist())
            self.focused -= {row for row in self.focused if self._world.entities.rows[row]["life"] != LIVE}
            found = rows[query.fitting_any(self._world, rows, focus)] if len(rows) else rows
            self.focused.update(found[: MAX_FOCUSED - len(self.focused)].tolist())
            is_listed[list(self.focused)] = True

    def _judge(self, now_ns: int, rows: Ints, are_reports: bool) -> None:
        judge(self._world.entities, self.needs, self.rules.rule_masks, rows, are_reports, now_ns)
        if changed := self._stance["changed"]:
            self._changed.append(self.needs.changed[:changed].copy())

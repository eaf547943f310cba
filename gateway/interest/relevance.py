"""Keeps one peer's needs up to date with the world, with its statement, and with the load on its line."""

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.interest import detail, zones
from gateway.interest.areas import new_areas, tags_at
from gateway.interest.rules import Rules
from gateway.interest.settings import Wish
from gateway.interest.statement import Hearer
from gateway.wire.mentions import Place
from gateway.world import query
from gateway.world.table import BORN, DESCRIBED
from gateway.world.world import World

REVIEW_NS = 200 * MILLISECOND
REVIEWS_A_ROUND, LEAST_REVIEWED = 10, 4000
LEAD_S = 3.0  # for an entity to be found, introduced and drawn, besides the round trip and a round of reviews
PINNED_NS = 60 * SECOND
EMITTING_NS = 30 * SECOND


class Relevance:
    def __init__(self, world: World, feeds: Table, rules: Rules, assumed: Wish) -> None:
        self._world, self.rules, self.heard = world, rules, Hearer(assumed)
        self.needs = detail.new_needs(feeds, zones.new_tree((), 0), new_areas(()))
        self._stance = self.needs.stance[0]
        self._bystanders = zones.new_tree((), 0)
        self._wish: Wish | None = None
        self._changed: list[Ints] = []
        self._cursor = self._review_ns = 0
        self._is_stale = self.has_new_zones = False

    @property
    def wish(self) -> Wish:
        return self.heard.wish

    @property
    def deadline_ns(self) -> int:
        return min(self._round_ns, self.rules.deadline_ns)

    @property
    def _round_ns(self) -> int:
        is_watchful = self.wish.is_choosy or any(rule.areas for rule in self.rules.rules)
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
        self._stance["folds"] = folds and self.wish.aggregates

    def update(self, now_ns: int, round_trip_ns: int) -> None:
        world = self._world
        if self._wish is not self.heard.wish:
            self._adopt(self.heard.wish)
        if len(heirs := self.rules.notice(now_ns)):
            self._judge(now_ns, heirs, False)
        if world.has_changes and self.wish.listed:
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
        if world.has_changes:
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

    def _adopt(self, wish: Wish) -> None:
        self._wish, self._is_stale, stance = wish, True, self._stance
        stance["is_choosy"], stance["is_waiting"], stance["is_blind"] = wish.is_choosy, wish.is_waiting, wish.is_blind
        stance["aggregates"], stance["any_channel"] = wish.aggregates, wish.channels is None
        stance["hears_to_horizon"] = wish.hears_to_horizon
        stance["folds"] &= wish.aggregates
        self.needs = self.needs._replace(channels=np.array(wish.channels or (), np.int64), areas=new_areas(wish.areas))
        self.needs.needs["is_listed"][: self._world.used] = False
        self._list(self._world.live_rows())

    def _list(self, rows: Ints) -> None:
        if self.wish.listed:
            self.needs.needs["is_listed"][rows] = query.fitting_any(self._world, rows, self.wish.listed)

    def _judge(self, now_ns: int, rows: Ints, are_reports: bool) -> None:
        detail.judge(self._world.entities, self.needs, self.rules.ruling, rows, are_reports, now_ns)
        if changed := self._stance["changed"]:
            self._changed.append(self.needs.changed[:changed].copy())

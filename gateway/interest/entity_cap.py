"""Keeps a LAN from being shown more entities than its simulators can hold."""

import math
from typing import Annotated

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.clock import NEVER, SECOND
from gateway.base.kernel import kernel
from gateway.interest import zones
from gateway.interest.areas import FAR_AWAY_M, Areas, new_areas, outside_m
from gateway.interest.local_interest import Grid, Viewers
from gateway.interest.relevance import PINNED_NS
from gateway.interest.settings import LIFE_FORM, ViewerRanges
from gateway.interest.zones import NODE
from gateway.wire import dis
from gateway.wire.mentions import mentions
from gateway.world import query
from gateway.world.messages import MessageKind
from gateway.world.table import BORN, ENDED, LIVE, MAX_ENTITIES, NONE, Entities, location_now
from gateway.world.world import World

REVIEW_NS = SECOND
VACATING_NS = SECOND // 50  # for those that leave to be off the LAN, before an event can bring on one that joins
INCUMBENCY = 0.8  # an entity that is shown counts as this much nearer, so that two do not keep changing places
_ANY_RANGES = dict.fromkeys(range(LIFE_FORM + 1), ViewerRanges(0, 0, 0))


@kernel
def measure(
    entities: Entities,
    tree: Annotated[Table, NODE],
    areas: Areas,
    rows: Ints,
    now_ns: int,
    distances_m: Annotated[Table, np.float64],
) -> None:
    for place in range(len(rows)):
        location = location_now(entities, rows[place], now_ns)
        distances_m[place] = min(zones.gap_m(tree, location, zones.CENTRE), outside_m(areas, location, FAR_AWAY_M))


class EntityCap:
    """The most relevant are those that shoot at the LAN's own entities, and then those nearest to its viewers."""

    def __init__(self, world: World, origin: int, channel: int, most: int, viewers: Viewers) -> None:
        self._world, self._origin, self._channel, self._most, self._viewers = world, origin, channel, most, viewers
        self._areas = new_areas(viewers.settings.subscription.areas)
        self._grid = Grid(world, _ANY_RANGES, most_churn=math.inf)
        self._is_admitted = np.zeros(MAX_ENTITIES, bool)
        self._pinned_until_ns = np.zeros(MAX_ENTITIES, np.int64)
        self._review_ns = self._joining_ns = self._count = 0
        self._joining: Ints | None = None

    @property
    def deadline_ns(self) -> int:
        if self._joining is not None:
            return self._joining_ns
        return self._review_ns if self._world.live else NEVER

    def admits(self, row: int) -> bool:
        return bool(self._is_admitted[row])

    def follow(self, viewers: Viewers) -> None:
        self._viewers, self._areas = viewers, new_areas(viewers.settings.subscription.areas)

    def choose(self, now_ns: int) -> tuple[Ints, Ints] | None:
        """The rows that must leave the LAN, and those that may now be shown."""
        self._pin_attackers(now_ns)
        if self._joining is not None:
            if now_ns < self._joining_ns:
                return None
            joining, self._joining = self._joining, None
            return joining[:0], joining
        if self._world.has_changes and self._count < self._most and len(self._world.changed_by(BORN | ENDED)):
            self._review_ns = min(self._review_ns, now_ns if self._world.used < 5000 else now_ns + REVIEW_NS // 4)
        if now_ns < self._review_ns:
            return None
        leaving, joining = self._review(now_ns)
        if len(leaving) and len(joining):
            self._joining, self._joining_ns = joining, now_ns + VACATING_NS
            return leaving, joining[:0]
        return leaving, joining

    def _review(self, now_ns: int) -> tuple[Ints, Ints]:
        self._review_ns = now_ns + REVIEW_NS
        rows = self._world.entities.rows[: self._world.used]
        is_here = (rows["life"] == LIVE) & (rows["channel"] == self._channel)
        is_own = rows["origin"] == self._origin
        chosen = np.flatnonzero(is_here & ~is_own & ~rows["denied"] & ~self._world.entities.hidden[rows["origin"]])
        if len(chosen) > self._most:
            remoteness = self._remoteness(now_ns, chosen, np.flatnonzero(is_here & is_own))
            chosen = chosen[np.argpartition(remoteness, self._most)[: self._most]]
        before = np.flatnonzero(self._is_admitted[: len(rows)])
        joining = chosen[~self._is_admitted[chosen]]
        self._is_admitted[before], self._count = False, len(chosen)
        self._is_admitted[chosen] = True
        return before[~self._is_admitted[before]], joining

    def _remoteness(self, now_ns: int, rows: Ints, own_rows: Ints) -> Table:
        tree = zones.new_tree(self._grid.zones(self._viewers.among(own_rows), now_ns), 0)
        distances_m: Table = np.zeros(len(rows))
        measure(self._world.entities, tree, self._areas, rows, now_ns, distances_m)
        distances_m[:] = (np.maximum(distances_m, 0) + 100) * np.where(self._is_admitted[rows], INCUMBENCY, 1)
        distances_m[self._pinned_until_ns[rows] > now_ns] /= 2 * FAR_AWAY_M
        if focus := self._viewers.focus.selector:
            distances_m[query.fitting_any(self._world, rows, focus)] = 0
        return distances_m

    def _pin_attackers(self, now_ns: int) -> None:
        for message in self._world.messages:
            if message.kind is not MessageKind.EVENT or message.data[dis.TYPE_AT] not in dis.SHOT_TYPES:
                continue
            named = mentions(message.data)
            if named.issuer and any(
                self._world.find(self._origin, self._channel, key) != NONE for key in named.targets
            ):
                index = self._world.find(message.origin, self._channel, named.issuer)
                if index != NONE:
                    self._pinned_until_ns[index] = now_ns + PINNED_NS
                    self._review_ns = self._review_ns if self._is_admitted[index] else now_ns

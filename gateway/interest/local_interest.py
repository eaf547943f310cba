"""This site's own interest: its subscription, and the zones around its viewers, which follow them as they move."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gateway.base.arrays import Ints, Table, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import kernel
from gateway.interest.focus import Focus
from gateway.interest.settings import LIFE_FORM, InterestSettings, ViewerRanges
from gateway.interest.subscription import MAX_MEMBERS, SIMULATOR_BYTES, StatedInterest
from gateway.interest.zones import ZONE
from gateway.wire import dis
from gateway.world import query
from gateway.world.geodesy import radio_horizon_m
from gateway.world.rotation import length, vector
from gateway.world.table import BORN, DESCRIBED, MAX_ENTITIES, Entities, location_now
from gateway.world.world import World

MAX_ZONES = 4096  # for each domain
MAX_CHURN = 16.0  # zones that a domain replaces in a second, which a thin line can carry
SMALLEST_CELL_M, LARGEST_CELL_M = 256, 2**24
CELLS_TO_NEAR = 8
GROUND_HORIZON_M = 23_000  # from a mast, since the height of the land around is not known
_AXIS_BITS, _DOMAINS = 17, LIFE_FORM + 1
_ON_THE_GROUND = 1, LIFE_FORM  # domains

VIEWER_WAIT_NS = 6 * SECOND  # for a viewer to be heard, before the site is taken to have none
LINGER_NS = 3 * SECOND  # so that a viewer on the edge of two cells does not fill the line with its zone
BURST_M = 1000.0  # within which a burst is heard by an entity that is no viewer
BYSTANDER_CHURN, BYSTANDER_ZONES = 1.0, 128


class Viewers:
    """Which of the site's entities count as viewers."""

    def __init__(self, world: World, settings: InterestSettings) -> None:
        self._world, self.settings = world, settings
        self.focus = Focus()
        self._is_named: Table | None = None
        if settings.viewers:
            self._is_named = np.zeros(MAX_ENTITIES, bool)
            self._name(world.live_rows())

    def notice(self) -> None:
        if self._is_named is not None and self._world.has_changes:
            self._name(self._world.changed_by(BORN | DESCRIBED))

    def among(self, rows: Ints) -> Ints:
        return rows if self._is_named is None else rows[self._is_named[rows]]

    def _name(self, rows: Ints) -> None:
        assert self._is_named is not None
        self._is_named[rows] = query.fitting_any(self._world, rows, self.settings.viewers)


@kernel
def find_cells(entities: Entities, rows: Ints, cells_m: Ints, now_ns: int, cells: Ints) -> None:
    """Each viewer's domain, class of speed and grid cell, in one integer."""
    for place in range(len(rows)):
        motion, at = entities.motion[rows[place]], wide(entities.rows[rows[place]]["start"]) + dis.ENTITY_TYPE_AT
        domain = wide(entities.arena[at + 1])
        domain = LIFE_FORM if entities.arena[at] == dis.LIFE_FORM_KIND else domain if domain < LIFE_FORM else 0
        speed, speed_class = length(vector(motion["velocity"])), 0
        while speed_class < 7 and 16 << 2 * speed_class < speed:
            speed_class += 1
        cell, location = domain << 3 | speed_class, location_now(entities, rows[place], now_ns)
        for axis in range(3):
            index = math.floor(location[axis] / cells_m[domain]) + (1 << _AXIS_BITS - 1)
            cell = cell << _AXIS_BITS | max(0, min((1 << _AXIS_BITS) - 1, index))
        cells[place] = cell


class Grid:
    """Gathers viewers into zones. A domain's cells grow while its zones are too many, or change too often to tell."""

    def __init__(
        self,
        world: World,
        ranges: Mapping[int, ViewerRanges],
        most_churn: float = MAX_CHURN,
        most_zones: int = MAX_ZONES,
    ) -> None:
        self._world, self._ranges, self._most_churn, self._most_zones = world, ranges, most_churn, most_zones
        self.is_grounded = True  # whether the latest viewers were all land vehicles or life forms
        nears_m = [ranges[domain].near_m if ranges else 0 for domain in range(_DOMAINS)]
        self._finest_m = self._cells_m = np.array([max(SMALLEST_CELL_M, round(m / CELLS_TO_NEAR)) for m in nears_m])

    def zones(self, rows: Ints, now_ns: int) -> list[bytes]:
        while (self._cells_m > self._finest_m).any():
            finer_m = np.maximum(self._cells_m // 2, self._finest_m)
            may_shrink = (self._taken(rows, finer_m, now_ns)[1] < 0.6) & (finer_m < self._cells_m)
            if not may_shrink.any():
                break
            self._cells_m = np.where(may_shrink, finer_m, self._cells_m)
        while True:
            cells, loads = self._taken(rows, self._cells_m, now_ns)
            must_grow = (loads > 1) & (self._cells_m < LARGEST_CELL_M)
            if not must_grow.any():
                self.is_grounded = bool(np.isin(cells >> 3 * _AXIS_BITS + 3, _ON_THE_GROUND).all())
                return [self._zone(cell) for cell in cells.tolist()]
            self._cells_m = np.where(must_grow, 2 * self._cells_m, self._cells_m)

    def _taken(self, rows: Ints, cells_m: Ints, now_ns: int) -> tuple[Ints, Table]:
        """The cells that hold a viewer, and each domain's load as a share of its limits."""
        cells = np.empty_like(rows)
        find_cells(self._world.entities, rows, cells_m, now_ns, cells)
        cells, first = np.unique(cells, return_index=True)
        domains = cells >> 3 * _AXIS_BITS + 3
        crossing_mps = np.abs(self._world.entities.motion["velocity"][rows[first]]).sum(axis=1)
        churn = np.bincount(domains, crossing_mps, _DOMAINS) / cells_m
        return cells, np.maximum(np.bincount(domains, minlength=_DOMAINS) / self._most_zones, churn / self._most_churn)

    def _zone(self, cell: int) -> bytes:
        domain, speed_class = divmod(cell >> 3 * _AXIS_BITS, 8)
        cell_m = int(self._cells_m[domain])
        indices = ((cell >> axis * _AXIS_BITS) % (1 << _AXIS_BITS) - (1 << _AXIS_BITS - 1) for axis in (2, 1, 0))
        x, y, z = (index * cell_m + cell_m // 2 for index in indices)
        near_m, far_m, emitters_m = self._ranges[domain]
        horizon_m = GROUND_HORIZON_M if domain in _ON_THE_GROUND else radio_horizon_m((x, y, z))
        ranges_m = near_m, far_m, emitters_m or horizon_m
        reaches_m = (round(each + cell_m * math.sqrt(3) / 2) if each else 0 for each in ranges_m)
        return ZONE.pack(x, y, z, *reaches_m, 16 << 2 * speed_class)


class LocalInterest:
    """The statement that one set of the site's entities gives rise to."""

    def __init__(self, world: World, viewers: Viewers, now_ns: int) -> None:
        self._world, self._viewers = world, viewers
        self._grid = Grid(world, viewers.settings.ranges)
        burst_ranges = dict.fromkeys(range(LIFE_FORM + 1), ViewerRanges(BURST_M, 0, 0))
        self._bystander_grid = Grid(world, burst_ranges, BYSTANDER_CHURN, BYSTANDER_ZONES)
        self._seen_ns: dict[bytes, int] = {}
        self._had_viewers_ns = now_ns

    def statement(self, now_ns: int, own_rows: Ints) -> StatedInterest:
        settings, subscription = self._viewers.settings, self._viewers.settings.subscription
        subscription = replace(subscription, focus=self._viewers.focus.selector)
        if not subscription.is_choosy:
            return StatedInterest(subscription)
        viewers = self._viewers.among(own_rows) if settings.ranges else own_rows[:0]
        if len(viewers):
            self._had_viewers_ns = now_ns
            self._seen_ns = {zone: seen_ns for zone, seen_ns in self._seen_ns.items() if now_ns - seen_ns < LINGER_NS}
            self._seen_ns |= dict.fromkeys(self._grid.zones(viewers, now_ns), now_ns)
        elif now_ns - self._had_viewers_ns >= VIEWER_WAIT_NS:
            self._seen_ns = {}
        if not (self._seen_ns or subscription.areas or subscription.listed):
            is_waiting = now_ns - self._had_viewers_ns < VIEWER_WAIT_NS
            subscription = replace(subscription, is_waiting=is_waiting, is_blind=not is_waiting)
        if self._grid.is_grounded:  # or a tank company would be sent every airborne radar in the theatre
            subscription = replace(subscription, hears_to_horizon=False)
        addresses = np.unique(self._world.entities.rows["key"][own_rows] >> 16)[:MAX_MEMBERS].tolist()
        bystanders = np.setdiff1d(own_rows, viewers, assume_unique=True)
        zones = [*self._seen_ns, *(self._bystander_grid.zones(bystanders, now_ns) if len(bystanders) else ())]
        return StatedInterest(
            subscription, frozenset(zones), frozenset(each.to_bytes(SIMULATOR_BYTES) for each in addresses)
        )

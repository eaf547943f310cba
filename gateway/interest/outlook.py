"""This site's own interest: its wish, and the zones around its viewers, which follow them as they move."""

from dataclasses import replace

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import SECOND
from gateway.interest.grid import Grid
from gateway.interest.settings import LIFE_FORM, Ranges
from gateway.interest.statement import MAX_MEMBERS, SIMULATOR_BYTES, Statement
from gateway.interest.viewers import Viewers
from gateway.world.world import World

PATIENCE_NS = 6 * SECOND  # for a viewer to be heard, before the site is taken to have none
LINGER_NS = 3 * SECOND  # so that a viewer on the edge of two cells does not fill the line with its zone
BURST_M = 1000.0  # within which a burst is heard by an entity that is no viewer
BYSTANDER_CHURN, BYSTANDER_ZONES = 1.0, 128


class Outlook:
    """The statement that one set of the site's entities gives rise to."""

    def __init__(self, world: World, viewers: Viewers, now_ns: int) -> None:
        self._world, self._viewers = world, viewers
        self._grid = Grid(world, viewers.settings.ranges)
        burst_ranges = dict.fromkeys(range(LIFE_FORM + 1), Ranges(BURST_M, 0, 0))
        self._bystander_grid = Grid(world, burst_ranges, BYSTANDER_CHURN, BYSTANDER_ZONES)
        self._seen_ns: dict[bytes, int] = {}
        self._had_viewers_ns = now_ns

    def statement(self, now_ns: int, own_rows: Ints) -> Statement:
        settings, wish = self._viewers.settings, self._viewers.settings.wish
        if not wish.is_choosy:
            return Statement(wish)
        viewers = self._viewers.among(own_rows) if settings.ranges else own_rows[:0]
        if len(viewers):
            self._had_viewers_ns = now_ns
            self._seen_ns = {zone: seen_ns for zone, seen_ns in self._seen_ns.items() if now_ns - seen_ns < LINGER_NS}
            self._seen_ns |= dict.fromkeys(self._grid.zones(viewers, now_ns), now_ns)
        elif now_ns - self._had_viewers_ns >= PATIENCE_NS:
            self._seen_ns = {}
        if not (self._seen_ns or wish.areas or wish.listed):
            is_waiting = now_ns - self._had_viewers_ns < PATIENCE_NS
            wish = replace(wish, is_waiting=is_waiting, is_blind=not is_waiting)
        if self._grid.is_grounded:  # or a tank company would be sent every airborne radar in the theatre
            wish = replace(wish, hears_to_horizon=False)
        addresses = np.unique(self._world.entities.rows["key"][own_rows] >> 16)[:MAX_MEMBERS].tolist()
        bystanders = np.setdiff1d(own_rows, viewers, assume_unique=True)
        zones = [*self._seen_ns, *(self._bystander_grid.zones(bystanders, now_ns) if len(bystanders) else ())]
        return Statement(wish, frozenset(zones), frozenset(each.to_bytes(SIMULATOR_BYTES) for each in addresses))

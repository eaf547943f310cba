"""Which of the site's entities count as viewers."""

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.interest.settings import InterestSettings
from gateway.world import query
from gateway.world.table import BORN, DESCRIBED, MAX_ENTITIES
from gateway.world.world import World


class Viewers:
    def __init__(self, world: World, settings: InterestSettings) -> None:
        self._world, self.settings = world, settings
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

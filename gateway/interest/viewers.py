"""Which of the site's entities count as viewers."""

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.interest.patterns import fits, fits_marking, id_of
from gateway.interest.settings import InterestSettings
from gateway.wire.mentions import marking_of
from gateway.world.table import BORN, DESCRIBED, MAX_ENTITIES
from gateway.world.world import World


class Viewers:
    def __init__(self, world: World, settings: InterestSettings) -> None:
        self._world, self.settings = world, settings
        self._is_named: Table | None = None
        if settings.viewer_ids or settings.viewer_markings:
            self._is_named = np.zeros(MAX_ENTITIES, bool)
            self._name(world.live_rows())

    def notice(self) -> None:
        if self._is_named is not None and self._world.has_changes:
            self._name(self._world.changed_by(BORN | DESCRIBED))

    def among(self, rows: Ints) -> Ints:
        return rows if self._is_named is None else rows[self._is_named[rows]]

    def _name(self, rows: Ints) -> None:
        assert self._is_named is not None
        for index, key in zip(rows.tolist(), self._world.entities.rows["key"][rows].tolist(), strict=True):
            is_marked = fits_marking(marking_of(self._world.descriptor(index)), self.settings.viewer_markings)
            self._is_named[index] = is_marked or fits(id_of(key), self.settings.viewer_ids)

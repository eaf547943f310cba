"""The order of battle: who each entity is, and which simulator runs it. Nothing here changes during the battle.

Entities form units of four. Each unit shares a sector with an opposing unit of the same kind and role.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.clock import MICROSECOND, SECOND
from gateway.lab.traffic.rotations import Floats
from gateway.lab.traffic.scenario import KINDS, MIXES, EntityKind, Gait, Scenario

FRAME_NS = SECOND // 15
FRAME_S = FRAME_NS / SECOND
UNIT = 4
SECTOR = 2 * UNIT
SIMULATOR = 5 * SECTOR

_SECTOR_SPACING_M = 700
_SEND_NS = 25 * MICROSECOND  # what one PDU takes to leave a simulator
_MAX_DRIFT = 50e-6


def _dealt(weights: list[float], count: int) -> NDArray[np.int64]:
    """Choices in proportion to their weights, evenly spread, so that even a small battle has its share of each."""
    places = (np.arange(count) + 0.5) / count
    return np.searchsorted(np.cumsum(weights) / sum(weights), places).astype(np.int64)


class Forces:
    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        self.scenario = scenario
        self.count = scenario.entities
        index = np.arange(self.count)
        self.unit = index // UNIT
        self.side = self.unit % 2
        self.ids = np.column_stack([np.full(self.count, scenario.site), 1 + index // SIMULATOR, 1 + index % SIMULATOR])
        self._assign_sectors(index // SECTOR, random)
        self._set_clocks(index // SIMULATOR, random)
        self.flies = self.column(lambda kind: kind.gait is Gait.FLIES)
        self.walks = self.column(lambda kind: kind.gait is Gait.WALKS)
        self.has_turret = self.column(lambda kind: kind.has_turret)
        # Each entity watches the one in its own place in the opposing unit, or itself where that unit is short.
        self.opponent = np.where(index ^ UNIT < self.count, index ^ UNIT, index)

    def _assign_sectors(self, sector: NDArray[np.int64], random: np.random.Generator) -> None:
        scenario, sectors = self.scenario, int(sector[-1]) + 1
        mix = MIXES[scenario.mix]
        self.kinds = [KINDS[name] for name in mix]
        self.kind = _dealt(list(mix.values()), sectors)[sector]
        role = np.arange(sectors) * (math.sqrt(5) - 1) / 2 % 1  # evenly spread within every kind
        self.is_parked = (role >= 1 - scenario.parked)[sector]
        self.in_action = (role < (1 - scenario.parked) * scenario.action)[sector]
        half_width_m = _SECTOR_SPACING_M * math.sqrt(sectors) / 2
        self.centre: Floats = random.uniform(-half_width_m, half_width_m, (sectors, 2))[sector]

    def _set_clocks(self, simulator: NDArray[np.int64], random: np.random.Generator) -> None:
        simulators = int(simulator[-1]) + 1
        self.phase_ns = random.integers(0, FRAME_NS - 2 * SIMULATOR * _SEND_NS, simulators)[simulator]
        self.send_ns = self.phase_ns + self.ids[:, 2] * _SEND_NS
        self._offset_s = random.uniform(0, 3600, simulators)[simulator] + self.scenario.clock_s % 3600
        self._pace = 1 + random.uniform(-_MAX_DRIFT, _MAX_DRIFT, simulators)[simulator]

    def column(self, read: Callable[[EntityKind], object]) -> NDArray[Any]:
        return np.asarray(np.array([read(kind) for kind in self.kinds])[self.kind])

    def stamps(self, who: Any, time_ns: Any) -> Any:
        """Relative timestamps, on the clocks of the simulators that run these entities."""
        hours = (time_ns / SECOND * self._pace[who] + self._offset_s[who]) / 3600
        return 2 * (np.int64(hours * 2**31) % 2**31)

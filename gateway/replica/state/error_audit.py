"""Measures the error of moving entities as the peer's LAN sees it, in hindsight.

A sample notes where some entities truly are. It is held against the frames that had by then crossed the line, once it
is known which of those arrived. So the figure counts rounding, thinning, waiting, time on the line and loss.
"""

from collections import deque
from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Table, layout, wide
from gateway.base.clock import NEVER
from gateway.base.kernel import kernel
from gateway.replica.coding.state import STATE, to_motion
from gateway.replica.state.shadow import Shadow
from gateway.world.dead_reckoning import reckoned
from gateway.world.rotation import distance, length, store, vector
from gateway.world.table import Entities, location_now

MOVING_MPS = 0.1
SAMPLE_ENTITIES, MOST_SCANNED = 256, 2048
KEPT_SAMPLES = 5  # the figure is their mean
MAX_WAITING = 32  # samples. When nothing is acknowledged, the peer is taken to have had nothing more

_SIGHTING = layout(("slot", "i8"), ("since", "i8"), ("location", "f8", 3))


class _ErrorSample(NamedTuple):
    time_ns: int
    crossed: int  # the number of the last frame that had left the line
    sightings: Table


@kernel
def sight(
    entities: Entities, shadow: Shadow, first: int, sightings: Annotated[Table, _SIGHTING], now_ns: int
) -> tuple[int, int]:
    """Note moving entities from a slot on. Returns how many, and the slot to go on from."""
    slots, count, number = wide(shadow.port[0]["slots"]), 0, first
    for _ in range(min(slots, MOST_SCANNED)):
        number = (number + 1) % slots
        slot = shadow.slots[number]
        if slot["active"] and length(vector(entities.motion[slot["row"]]["velocity"])) > MOVING_MPS:
            sightings[count]["slot"], sightings[count]["since"] = number, slot["since"]
            store(sightings[count]["location"], location_now(entities, wide(slot["row"]), now_ns))
            count += 1
            if count == len(sightings):
                break
    return count, number


@kernel
def total_error(
    shadow: Shadow, baselines: Annotated[Table, STATE], sightings: Annotated[Table, _SIGHTING], time_ns: int
) -> tuple[int, float]:
    """Of those that the peer was shown: how many, and the sum of their errors in metres."""
    count, total_m, seen = 0, 0.0, shadow.motion[0]
    for place in range(len(sightings)):
        sighting = sightings[place]
        number = sighting["slot"]
        if shadow.slots[number]["since"] == sighting["since"] and baselines[number]["number"] >= sighting["since"]:
            to_motion(seen, baselines[number], 0)
            location = reckoned(seen, (time_ns - wide(seen["time_ns"])) * 1e-9)[0]
            count, total_m = count + 1, total_m + distance(location, vector(sighting["location"]))
    return count, total_m


class Audit:
    def __init__(self, entities: Entities, shadow: Shadow) -> None:
        self._entities, self._shadow = entities, shadow
        self._waiting: deque[_ErrorSample] = deque()
        self._results: deque[tuple[int, float]] = deque(maxlen=KEPT_SAMPLES)
        self._slot = self._earlier = self._latest = self._left_ns = 0

    @property
    def mean_error_m(self) -> float:
        return sum(total_m for _, total_m in self._results) / max(1, sum(count for count, _ in self._results))

    def note_frame(self, number: int, left_ns: int) -> None:
        self._earlier, self._latest, self._left_ns = self._latest, number, left_ns

    def sample(self, now_ns: int, baselines: Table, is_settled: bool) -> None:
        sightings = np.empty(SAMPLE_ENTITIES, _SIGHTING)
        count, self._slot = sight(self._entities, self._shadow, self._slot, sightings, now_ns)
        self._waiting.append(
            _ErrorSample(now_ns, self._latest if now_ns >= self._left_ns else self._earlier, sightings[:count])
        )
        if is_settled or len(self._waiting) > MAX_WAITING:
            self.judge(NEVER if is_settled else self._waiting[0].crossed + 1, baselines)

    def judge(self, number: int, baselines: Table) -> None:
        """The baselines hold all that arrived before the frame with this number."""
        while self._waiting and self._waiting[0].crossed < number:
            sample = self._waiting.popleft()
            self._results.append(total_error(self._shadow, baselines, sample.sightings, sample.time_ns))

"""What the near gateway leaves out on purpose, for its rules and the far site's interest. None of that is a loss."""

from dataclasses import dataclass

import numpy as np

from gateway.base.arrays import Ints
from gateway.config.model import Lan
from gateway.interest import relevance
from gateway.interest.relevance import DETAILS
from gateway.lab.compare.picture import scrambled
from gateway.lab.compare.reports import Keys
from gateway.lab.compare.tallies import Floats, Mask
from gateway.site.query import Reach

MOST_MAPPED = 1000  # of each level, and of viewers
STILL_FULL = 0.99  # of the most entities that there have been


@dataclass(frozen=True, slots=True)
class Scene:
    """The near LAN's entities at one moment."""

    time_ns: int
    counts: dict[str, int]  # by level
    aggregates: int
    is_blind: bool
    locations: dict[str, Floats]  # of a sample of each level, and of "viewers"


class Survey:
    """Follows which entities cross. `scene` is the latest from before they left, as they may at the end."""

    def __init__(self, lan: Lan, is_mapped: bool) -> None:
        self._lan, self._is_mapped = lan, is_mapped
        self._most = 0
        self.scene: Scene | None = None

    def take_reach(self, reach: Reach, time_ns: int) -> tuple[Keys, Mask]:
        """Return the keys of the entities that are meant to cross, and which of them in full detail."""
        self._most = max(self._most, len(reach.keys))
        if len(reach.keys) >= STILL_FULL * self._most:
            self.scene = self._scene(reach, time_ns)
        is_wanted = reach.details >= relevance.FAR
        return self._as_on_lan(reach.keys[is_wanted]), reach.details[is_wanted] == relevance.NEAR

    def _scene(self, reach: Reach, time_ns: int) -> Scene:
        counts, locations = np.bincount(reach.details, minlength=relevance.NEAR + 1).tolist(), {}
        if self._is_mapped:
            for name, level in DETAILS.items():
                is_at_level = reach.details == level
                locations[name] = _sample(reach.locations[is_at_level], reach.rows[is_at_level])
            locations["viewers"] = _sample(reach.viewers, np.arange(len(reach.viewers)))
        by_level = {name: counts[level] for name, level in DETAILS.items()}
        return Scene(time_ns, by_level, reach.aggregates, reach.is_blind, locations)

    def _as_on_lan(self, keys: Keys) -> Keys:
        """With the LAN's renumbering undone."""
        mapped = keys.copy()
        for shift, mask, mapping in (48, 0xFF, self._lan.map_exercise), (32, 0xFFFF, self._lan.map_site):
            for here, elsewhere in mapping.items():
                mapped[keys >> shift & mask == elsewhere] += here - elsewhere << shift
        return mapped


def _sample(places: Floats, numbers: Ints) -> Floats:
    return (
        places if len(places) <= MOST_MAPPED else places[np.argpartition(scrambled(numbers), MOST_MAPPED)[:MOST_MAPPED]]
    )

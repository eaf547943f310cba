"""What the near gateway leaves out on purpose, for its rules and the far site's interest. None of that is a loss."""

from dataclasses import dataclass

import numpy as np

from gateway.base.arrays import Ints
from gateway.config.model import Lan
from gateway.interest import detail
from gateway.interest.zones import ZONE
from gateway.lab.compare.picture import scrambled
from gateway.lab.compare.reports import Keys
from gateway.lab.compare.tallies import Floats, Mask
from gateway.site.peer import DETAILS, Peer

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
    """Its scene is the latest with the exercise still whole, since a capture may end with everything leaving."""

    def __init__(self, lan: Lan, is_mapped: bool) -> None:
        self._lan, self._is_mapped = lan, is_mapped
        self._withheld: list[bytes] = []
        self._most = 0
        self.scene: Scene | None = None

    def listen(self, peer: Peer) -> None:
        """Again for each slice, since a peer has a new view whenever its link starts anew."""
        peer.rules.on_denied = peer.view.on_irrelevant = self._withheld.append

    def take_withheld(self) -> list[bytes]:
        withheld = self._withheld.copy()
        self._withheld.clear()
        return withheld

    def call_roll(self, peer: Peer, time_ns: int, local_ns: int) -> tuple[Keys, Mask]:
        """The entities that are meant to cross, and which of them in full detail."""
        world = peer.view.world
        rows = world.live_rows()
        rows = rows[~np.isin(world.entities.rows["origin"][rows], peer.arrivals.origins)]
        levels = peer.view.relevance.needs.needs["detail"][rows]
        if peer.is_exact:
            levels = np.where(np.isin(rows, peer.rules.permitted(rows, local_ns)), detail.NEAR, detail.DENIED)
        self._most = max(self._most, len(rows))
        if len(rows) >= STILL_FULL * self._most:
            self.scene = self._scene(peer, time_ns, rows, levels)
        is_wanted = levels >= detail.FAR
        return self._as_on_lan(world.entities.rows["key"][rows[is_wanted]]), levels[is_wanted] == detail.NEAR

    def _scene(self, peer: Peer, time_ns: int, rows: Ints, levels: Ints) -> Scene:
        counts, locations = np.bincount(levels, minlength=detail.NEAR + 1).tolist(), {}
        relevance, entities = peer.view.relevance, peer.view.world.entities
        if self._is_mapped:
            for name, level in DETAILS.items():
                locations[name] = entities.motion["location"][_sample(rows[levels == level])]
            centres = np.array([ZONE.unpack(zone)[:3] for zone in sorted(relevance.heard.zones)], float).reshape(-1, 3)
            locations["viewers"] = centres[_sample(np.arange(len(centres)))]
        by_level = {name: counts[level] for name, level in DETAILS.items()}
        return Scene(time_ns, by_level, peer.view.census.groups, relevance.wish.is_blind, locations)

    def _as_on_lan(self, keys: Keys) -> Keys:
        """With the LAN's renumbering undone."""
        mapped = keys.copy()
        for shift, mask, mapping in (48, 0xFF, self._lan.map_exercise), (32, 0xFFFF, self._lan.map_site):
            for here, elsewhere in mapping.items():
                mapped[keys >> shift & mask == elsewhere] += here - elsewhere << shift
        return mapped


def _sample(rows: Ints) -> Ints:
    return rows if len(rows) <= MOST_MAPPED else rows[np.argpartition(scrambled(rows), MOST_MAPPED)[:MOST_MAPPED]]

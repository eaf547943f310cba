"""What the LAN ports of all dialects share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from gateway.base.journal import Journal
from gateway.base.snapshot import LanSnapshot
from gateway.config.model import Lan
from gateway.lan.interface import LanInterface
from gateway.lan.settings import LanSettings
from gateway.translation.outcomes import Tally
from gateway.translation.remap import Remap
from gateway.translation.simnet.type_table import pack_type
from gateway.world.world import World


class DialectPort(LanInterface):
    """A DIS LAN port that counts its translations. Each dialect puts its own between this and the wire."""

    def __init__(self, world: World, origin: int, settings: LanSettings, journal: Journal) -> None:
        super().__init__(world, origin, settings, journal)
        self.tally = Tally()
        self._sent_datagrams = 0

    def collect(self, now_ns: int) -> None:
        """Put into the world what has been held back. It comes first in a pass, so that every port sees it."""

    def why_not_shown(self, key: int) -> str:
        """Why the dialect leaves out a live entity that the DIS port puts out, if it does."""
        return ""

    def snapshot(self) -> LanSnapshot:
        translations: Counter[str] = Counter()
        for (_, _, outcome), count in self.tally.items():
            translations[outcome.name.lower()] += count
        return replace(super().snapshot(), sent_datagrams=self._sent_datagrams, translations=dict(translations))


PortMaker = Callable[[World, int, LanSettings, Journal], DialectPort]


def remap_of(lan: Lan) -> Remap:
    """It leads from the LAN's ids and types to everybody else's."""
    types = {pack_type(here): pack_type(elsewhere) for here, elsewhere in lan.map_type.items()}
    return Remap(lan.map_exercise, lan.map_site, types).without_clashes()

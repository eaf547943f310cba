"""Lets an entity follow its new owner, and warns when two sites go on using one id."""

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.selector import id_text
from gateway.base.snapshot import Concern
from gateway.world import ownership
from gateway.world.world import World

REVIEW_NS = SECOND // 4
REMIND_NS = 300 * SECOND


class OwnershipMonitor:
    def __init__(self, world: World, journal: Journal) -> None:
        self._world, self._journal = world, journal
        self._claims = ownership.new_claims()
        self._names: dict[int, str] = {}
        self._told_ns: dict[tuple[str, str], int] = {}
        self._is_hub = False
        self.concerns: list[Concern] = []
        self.deadline_ns = NEVER

    def name_ports(self, heard: dict[int, str], told: dict[int, str], is_hub: bool) -> None:
        """The ports that hear every report of their entities, and those that a peer tells only of changes."""
        self._names, self._is_hub = heard | told, is_hub
        self._claims.roles[:] = ownership.IGNORED
        self._claims.roles[list(heard)], self._claims.roles[list(told)] = ownership.HEARD, ownership.TOLD

    def write(self, now_ns: int) -> None:
        """Call when every port has written, and before any reads."""
        world = self._world
        if world.has_changes and ownership.notice(world.entities, self._claims, self._is_hub, now_ns):
            self.deadline_ns = min(self.deadline_ns, now_ns + REVIEW_NS)
        if now_ns >= self.deadline_ns:
            self.deadline_ns = now_ns + REVIEW_NS if ownership.review(world.entities, self._claims, now_ns) else NEVER
            self._tell(now_ns)

    def _tell(self, now_ns: int) -> None:
        told_ns, self._told_ns, self.concerns = self._told_ns, {}, []
        for first, second, key, count in self._claims.clashes.tolist():
            pair = self._names.get(first, ""), self._names.get(second, "")
            if count and pair[0] != pair[1]:
                self.concerns.append(Concern("duplicate_entity", _words(*pair, key, count)))
                self._told_ns[pair] = told_ns.get(pair, -NEVER)
                if now_ns >= self._told_ns[pair] + REMIND_NS:
                    self._told_ns[pair] = now_ns
                    self._journal.warn(now_ns, self.concerns[-1].text, f"duplicates {pair}")


def _words(first: str, second: str, key: int, count: int) -> str:
    more = f", and {count - 1:,} more" if count > 1 else ""
    return (
        f"{first} and {second} both send entity {id_text(key)} of exercise {key >> 48}{more}. "
        "Give each site's simulators a site number of their own, or look for two gateways on one LAN."
    )

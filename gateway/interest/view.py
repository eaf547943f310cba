"""One peer process's view of this site: the entities, messages and aggregates that its interest and our rules allow."""

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.clock import NEVER
from gateway.base.outcomes import Fate
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.census import Census
from gateway.interest.lore import Lore
from gateway.interest.relevance import REVIEW_NS, Relevance
from gateway.interest.rules import Rules
from gateway.interest.settings import Wish
from gateway.interest.statement import Note
from gateway.interest.tidings import Tidings
from gateway.interest.watch import Watch
from gateway.world.messages import Kind, Message
from gateway.world.world import World


class View:
    def __init__(
        self, world: World, lore: Lore, units: OrderOfBattle, feeds: Table, rules: Rules, wish: Wish, now_ns: int
    ) -> None:
        """`feeds` is true for each port whose traffic may go to this peer, and `wish` holds until it states one."""
        self._world, self._feeds = world, feeds
        self.relevance = Relevance(world, feeds, rules, wish)
        self.census = Census(world, self.relevance, units, now_ns)
        self._tidings = Tidings(world, self.relevance, lore)
        self._watch = Watch(world.heartbeats)
        self._review_ns, self._is_stale = now_ns, True

    @property
    def deadline_ns(self) -> int:
        return min(self.relevance.deadline_ns, self.census.deadline_ns, self._watch_ns)

    def reconsider(self) -> None:
        """The rules or the feeds have changed."""
        self._is_stale = True
        self.relevance.reconsider()

    def take_note(self, note: int, body: bytes) -> None:
        self.relevance.heard.take(note, body)
        self.relevance.has_new_zones |= note in (Note.ADD_ZONES, Note.REMOVE_ZONES)
        self._is_stale |= note == Note.WISH

    def update(self, now_ns: int, round_trip_ns: int) -> None:
        self.relevance.update(now_ns, round_trip_ns)
        self._tidings.notice(now_ns)

    def messages(self, now_ns: int, withheld: list[tuple[Message, Fate]]) -> list[Message]:
        """Those of this pass that cross, and the heartbeats that start or stop. The rest are appended to `withheld`."""
        passed = []
        for message in self._world.messages:
            # A port that has just been closed feeds nobody, and its heartbeats must still be stopped.
            if message.kind is Kind.DATAGRAM or not (message.kind is Kind.SILENCE or self._is_fed(message)):
                continue
            fate = None if message.kind is Kind.SILENCE else self._bar(now_ns, message, True)
            if fate is not None:
                withheld.append((message, fate))
            if message.subject:
                passed.append(self._watch.see(now_ns, message, fate is None))
            elif fate is None:
                passed.append(message)
        if self._is_stale or now_ns >= self._watch_ns:
            passed += self._watch.review(now_ns, self._is_stale, self._passes)
            self._review_ns, self._is_stale = now_ns + REVIEW_NS, False
        return [message for message in passed if message is not None]

    def regraded(self, now_ns: int, coarseness: int, folds_far: bool) -> Ints | None:
        """The rows whose detail has changed in this pass."""
        rows = self.relevance.take_changes()
        self.census.update(now_ns, rows, coarseness, folds_far)
        return rows

    def show(self, now_ns: int, rows: list[int], is_shown: bool) -> list[tuple[int, bytes]]:
        return self.census.show(now_ns, np.array(rows, np.int64), is_shown)

    @property
    def _watch_ns(self) -> int:
        wish = self.relevance.wish
        is_filtering = wish.is_choosy or wish.bands is not None or not wish.intercom or bool(self.relevance.rules)
        return self._review_ns if is_filtering and self._world.heartbeats else NEVER

    def _passes(self, now_ns: int, report: Message) -> bool:
        return self._is_fed(report) and not self._bar(now_ns, report, False)

    def _is_fed(self, message: Message) -> bool:
        return bool(self._feeds[message.origin])

    def _bar(self, now_ns: int, message: Message, is_counted: bool) -> Fate | None:
        if not self.relevance.rules.permit(message.channel, message.data, is_counted, now_ns):
            return Fate.DENIED
        return None if self._tidings.matters(now_ns, message) else Fate.IRRELEVANT

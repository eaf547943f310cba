"""One peer process's view of this site: the entities, messages and aggregates that its interest and our rules allow."""

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.clock import NEVER
from gateway.base.outcomes import Fate
from gateway.interest.aggregation.membership import AggregateMembership
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.event_relevance import EventRelevance
from gateway.interest.heartbeat_filter import HeartbeatFilter
from gateway.interest.parties import TrafficHistory
from gateway.interest.relevance import REVIEW_NS, Relevance
from gateway.interest.rules import Rules
from gateway.interest.settings import Subscription
from gateway.interest.subscription import NoteKind
from gateway.world.messages import EXACT_KINDS, Message, MessageKind
from gateway.world.world import World


class OutboundFilter:
    """Decides in each pass which messages go to the peer, and which entities have changed their level of detail."""

    def __init__(
        self,
        world: World,
        history: TrafficHistory,
        units: OrderOfBattle,
        feeds: Table,
        rules: Rules,
        subscription: Subscription,
        now_ns: int,
    ) -> None:
        """`feeds` is true for each port whose traffic may go to the peer. `subscription` holds until it states one."""
        self._world, self._feeds = world, feeds
        self.relevance = Relevance(world, feeds, rules, subscription)
        self.membership = AggregateMembership(world, self.relevance, units, now_ns)
        self._event_relevance = EventRelevance(world, self.relevance, history)
        self._heartbeat_filter = HeartbeatFilter(world.heartbeats)
        self._review_ns, self._is_stale = now_ns, True

    @property
    def deadline_ns(self) -> int:
        return min(self.relevance.deadline_ns, self.membership.deadline_ns, self._heartbeat_filter_ns)

    def reconsider(self) -> None:
        """The rules or the feeds have changed."""
        self._is_stale = True
        self.relevance.reconsider()

    def take_note(self, note: int, body: bytes) -> None:
        self.relevance.heard.take(note, body)
        self.relevance.has_new_zones |= note in (NoteKind.ADD_ZONES, NoteKind.REMOVE_ZONES)
        self._is_stale |= note == NoteKind.SUBSCRIPTION

    def update(self, now_ns: int, round_trip_ns: int) -> None:
        self.relevance.update(now_ns, round_trip_ns)
        self._event_relevance.notice(now_ns)

    def messages(self, now_ns: int, withheld: list[tuple[Message, Fate]]) -> list[Message]:
        """Those of this pass that cross, and the heartbeats that start or stop. The rest are appended to `withheld`."""
        passed = []
        for message in self._world.messages:
            # A port that has just been closed feeds nobody, and its heartbeats must still be stopped.
            if message.kind in EXACT_KINDS or not (message.kind is MessageKind.SILENCE or self._is_fed(message)):
                continue
            fate = None if message.kind is MessageKind.SILENCE else self._why_withheld(now_ns, message, True)
            if fate is not None:
                withheld.append((message, fate))
            if message.subject:
                passed.append(self._heartbeat_filter.see(now_ns, message, fate is None))
            elif fate is None:
                passed.append(message)
        if self._is_stale or now_ns >= self._heartbeat_filter_ns:
            passed += self._heartbeat_filter.review(now_ns, self._is_stale, self._passes)
            self._review_ns, self._is_stale = now_ns + REVIEW_NS, False
        return [message for message in passed if message is not None]

    def regraded(self, now_ns: int, coarseness: int, folds_far: bool) -> Ints | None:
        """The rows whose detail has changed in this pass."""
        rows = self.relevance.take_changes()
        self.membership.update(now_ns, rows, coarseness, folds_far)
        return rows

    def show(self, now_ns: int, rows: list[int], is_shown: bool) -> list[tuple[int, bytes]]:
        return self.membership.show(now_ns, np.array(rows, np.int64), is_shown)

    @property
    def _heartbeat_filter_ns(self) -> int:
        subscription = self.relevance.subscription
        is_filtering = (
            subscription.is_choosy
            or subscription.bands is not None
            or not subscription.intercom
            or bool(self.relevance.rules)
        )
        return self._review_ns if is_filtering and self._world.heartbeats else NEVER

    def _passes(self, now_ns: int, report: Message) -> bool:
        return self._is_fed(report) and not self._why_withheld(now_ns, report, False)

    def _is_fed(self, message: Message) -> bool:
        return bool(self._feeds[message.origin])

    def _why_withheld(self, now_ns: int, message: Message, is_counted: bool) -> Fate | None:
        if not self.relevance.rules.permit(message.channel, message.data, is_counted, now_ns):
            return Fate.DENIED
        return None if self._event_relevance.matters(now_ns, message) else Fate.IRRELEVANT

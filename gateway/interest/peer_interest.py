"""All that decides what crosses between this site and one peer, and the notes in which the two ends agree on it."""

from collections import Counter

import numpy as np

from gateway.base.arrays import Table
from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.base.selector import id_text
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.aggregation.receiver import AggregateReceiver
from gateway.interest.aggregation.stand_ins import StandIns
from gateway.interest.inbound_filter import InboundFilter
from gateway.interest.outbound_filter import OutboundFilter
from gateway.interest.parties import TrafficHistory
from gateway.interest.rules import Rules
from gateway.interest.settings import RuleSettings, Subscription
from gateway.interest.subscription import NoteKind, SubscriptionSender
from gateway.world.table import MAX_PORTS, RELEASED, stir
from gateway.world.world import World

Notes = list[tuple[int, bytes]]  # channel and payload

MAX_FLAW_BYTES = 200


class PeerInterest:
    """The rules, interest and aggregates of one peer, for as long as it is configured.

    `outbound` and `subscription_sender` begin afresh with each of the peer's processes.
    """

    def __init__(
        self, world: World, history: TrafficHistory, units: OrderOfBattle, journal: Journal, name: str, now_ns: int
    ) -> None:
        self._world, self.history, self._units, self._journal, self._name = world, history, units, journal, name
        self.feeds = np.zeros(MAX_PORTS, bool)  # the ports whose entities and messages may go to the peer
        self.origins: list[int] = []  # the ports that speak for the peer
        self._is_theirs, self._is_ours = np.zeros(MAX_PORTS, bool), np.ones(MAX_PORTS, bool)
        self.origin, self.aggregates_origin = self.open_port(now_ns), self.open_port(now_ns)
        self.rules = Rules(world, history, ())  # outbound
        self.inbound = InboundFilter(world, self._is_theirs, Rules(world, history, ()))
        self.outbound = OutboundFilter(world, history, units, self.feeds, self.rules, Subscription(), now_ns)
        self.subscription_sender = SubscriptionSender()
        self.aggregates = AggregateReceiver(world, self.aggregates_origin, name, self._admits)
        self.our_flaw = self._told_flaw = self.their_flaw = ""  # why a side's exact datagrams are not all there were
        self.has_news = False  # what the peer wants has changed, which a hub passes on
        self._earlier_matches: Counter[str] = Counter()
        self._is_lost = False
        self._stand_ins: StandIns | None = None  # once they have been asked for

    @property
    def grades(self) -> Table:
        """For each row of the world, how many scales coarser than the finest it may go; or -1 if it is withheld.

        It is -2 as an entity ends in a state that must not be told.
        """
        return self.outbound.relevance.needs.grades

    @property
    def has_notes(self) -> bool:
        return (
            self.subscription_sender.has_notes
            or self.outbound.membership.has_summaries
            or self.our_flaw != self._told_flaw
        )

    @property
    def rule_matches(self) -> Counter[str]:
        matches = Counter(self._earlier_matches)
        matches.update(self.rules.matches)
        matches.update(self.inbound.rules.matches)
        return matches

    def wants_channel(self, channel: int) -> bool:
        channels = self.outbound.relevance.subscription.channels
        return channels is None or channel in channels

    def open_port(self, now_ns: int, is_hidden: bool = False) -> int:
        """A new port of the world that speaks for the peer, so that the inbound rules apply to it."""
        origin = self._world.open_port(now_ns, is_hidden, is_filtered=True)
        self.origins.append(origin)
        self._is_theirs[origin], self._is_ours[origin] = True, False
        return origin

    def set_rules(self, now_ns: int, outward: tuple[RuleSettings, ...], inward: tuple[RuleSettings, ...]) -> None:
        if (outward, inward) == (self.rules.rules, self.inbound.rules.rules):
            return
        names = {rule.name for rule in (*outward, *inward)}
        kept = {name: count for name, count in self.rule_matches.items() if name in names or name[0] == "("}
        self._earlier_matches = Counter(kept)
        self.rules = self.outbound.relevance.rules = Rules(self._world, self.history, outward, now_ns, self._is_theirs)
        self.inbound.change_rules(Rules(self._world, self.history, inward, now_ns, self._is_ours))
        self.outbound.reconsider()

    def restart(self, now_ns: int, subscription: Subscription) -> None:
        """A new process of the peer has said hello. `subscription` holds until it states one."""
        self.outbound = OutboundFilter(
            self._world, self.history, self._units, self.feeds, self.rules, subscription, now_ns
        )
        self.subscription_sender, self.has_news = SubscriptionSender(), True
        self._told_flaw = self.their_flaw = ""
        self.aggregates.end_all(now_ns)
        stand_ins = self.aggregates.stand_ins
        self.aggregates = AggregateReceiver(self._world, self.aggregates_origin, self._name, self._admits)
        self.aggregates.stand_ins = stand_ins

    def show_groups(self, now_ns: int, wanted: Subscription) -> None:
        """Show the peer's groups as this site's LANs want them: as aggregates, as stand-ins, or not at all."""
        if wanted.stand_ins and not self._stand_ins:
            self._stand_ins = StandIns(self._world, self.open_port(now_ns), self._name, self._journal)
        self.aggregates.show_by(now_ns, self._stand_ins if wanted.stand_ins else None)
        self.admit_messages()
        self._world.entities.hidden[self.aggregates_origin] = wanted.stand_ins or not wanted.aggregates

    def _admits(self, now_ns: int, channel: int, pdu: bytes) -> bool:
        return self.inbound.rules.permit(channel, pdu, False, now_ns)

    def close(self, now_ns: int, will_return: bool) -> None:
        """The entities of a peer that will return end without a word, since simulators wait longer than that takes."""
        self.aggregates.end_all(now_ns)
        self.admit_messages()
        for origin in self.origins:
            if will_return and origin != self.aggregates_origin:
                stir(self._world.entities, origin, RELEASED, now_ns)
            self._world.close_port(now_ns, origin)

    def release(self, now_ns: int) -> None:
        """Another host speaks for the peer's entities, so this one lets them go without a word."""
        for origin in self.origins:
            stir(self._world.entities, origin, RELEASED, now_ns)
            self._world.silence_port(now_ns, origin)

    def post_aggregates(self, now_ns: int, is_lost: bool) -> None:
        if is_lost != self._is_lost:
            self._is_lost = is_lost
            (self.aggregates.hold if is_lost else self.aggregates.carry_on)(now_ns)
        if self.aggregates.groups or now_ns >= self.aggregates.deadline_ns:
            self.aggregates.write(now_ns)

    def admit_messages(self) -> None:
        """Publish what the peer has sent, except what the inbound rules deny."""
        for origin in self.origins:
            if inbox := self._world.inbox(origin):
                for message in inbox:
                    if (admitted := self.inbound.admit(message)) is not None:
                        self._world.publish(admitted)
                inbox.clear()

    def warn_of_awaited_ids(self, now_ns: int, waiting_ns: int) -> None:
        for rules in self.rules, self.inbound.rules:
            if (key := rules.awaited_key) is not None:
                rules.awaited_key = None
                text = (
                    f"holding back PDUs that name {id_text(key)}, which a rule might deny, and which is no entity yet"
                )
                limit = f"Outbound rules stop waiting after {waiting_ns // SECOND} s of listening"
                self._journal.warn_of_peer(now_ns, self._name, f"{text}. {limit}", "unheard")

    def notes(self, now_ns: int, most_bytes: int) -> Notes:
        notes = []
        if self.our_flaw != self._told_flaw:
            self._told_flaw = self.our_flaw
            notes.append((0, bytes((NoteKind.INEXACT,)) + self.our_flaw.encode()[:MAX_FLAW_BYTES]))
        while most_bytes > 0 and self.subscription_sender.has_notes and (note := self.subscription_sender.next_note()):
            notes.append((0, note))
            most_bytes -= len(note) // 2
        return notes + (_as_notes(self.outbound.membership.summaries(now_ns, most_bytes)) if most_bytes > 0 else [])

    def show(self, now_ns: int, rows: list[int], is_shown: bool) -> Notes:
        """The peer is being told of these rows, or of their end. Returns the notes that must go with that."""
        return _as_notes(self.outbound.show(now_ns, rows, is_shown))

    def take_note(self, now_ns: int, time_ns: int, channel: int, note: bytes) -> None:
        """Raises ValueError for one that no gateway would send."""
        kind, body = sum(note[:1]), note[1:]
        if kind == NoteKind.SUMMARY:
            self.aggregates.take(now_ns, time_ns, channel, body)
        elif kind == NoteKind.INEXACT:
            self.their_flaw, self.has_news = body[:MAX_FLAW_BYTES].decode(errors="replace"), True
            if self.their_flaw:
                text = f"what it sends is not exact: {self.their_flaw}"
                self._journal.warn_of_peer(now_ns, self._name, text, "inexact")
        elif kind < NoteKind.SUMMARY:
            self.outbound.take_note(kind, body)
            self.has_news |= kind == NoteKind.SUBSCRIPTION


def _as_notes(summaries: list[tuple[int, bytes]]) -> Notes:
    return [(channel, bytes((NoteKind.SUMMARY,)) + summary) for channel, summary in summaries]

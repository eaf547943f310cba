"""One peer of the config: its port and link, with the interest layer on each side of them."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from gateway.base.arrays import Table
from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate
from gateway.base.selector import id_text
from gateway.base.snapshot import Concern, PeerSnapshot
from gateway.config import model
from gateway.interest import detail
from gateway.interest.rules import Rules
from gateway.interest.settings import Wish
from gateway.interest.statement import Note, Teller
from gateway.interest.view import View
from gateway.lan.habits import SLOWEST_HEARTBEAT_MS
from gateway.replica.lens import Notes
from gateway.replica.port import PeerPort
from gateway.site import settings
from gateway.site.arrivals import Arrivals
from gateway.site.commons import Commons
from gateway.site.exactness import Exactness
from gateway.site.greeting import Greeting, refusal
from gateway.world.messages import Kind, Message
from gateway.world.table import MAX_PORTS

AWAITED_NS = 30 * SECOND  # for how long a hub makes provision for a peer that has yet to say hello
SETTLING_NS = SLOWEST_HEARTBEAT_MS * MILLISECOND  # by when every entity has been heard
RESET_KEYS = {"spoke": "spoke", "fidelity": "fidelity", "tolerance": "tolerance_m", "angle_tolerance": "tolerance_deg"}
DETAILS = {
    "near": detail.NEAR,
    "far": detail.FAR,
    "aggregated": detail.AGGREGATED,
    "dropped": detail.DROPPED,
    "denied": detail.DENIED,
}


class Peer:
    def __init__(self, commons: Commons, config: model.Config, peer: model.Peer, now_ns: int) -> None:
        self._commons, self._world, self.config, self.name = commons, commons.world, peer, peer.name
        self.arrivals = Arrivals(commons, peer.name, now_ns)
        self.feeds = np.zeros(MAX_PORTS, bool)  # the ports whose entities and messages may go to it
        self.exact_sources = np.zeros(MAX_PORTS, bool)  # those whose traffic goes as whole datagrams
        self.rules = Rules(self._world, commons.lore, ())
        self._ours, self.theirs = settings.greeting(peer, config), Greeting.unpack(b"")
        self.view = self._new_view(Wish(is_choosy=False), now_ns)
        self.teller = Teller()
        self.refusal: str | None = None
        self.has_met = self.has_news = False  # news: what it wants has changed, which a hub passes on
        self.exactness = Exactness()
        self._matches: Counter[str] = Counter()  # of the rules before these
        self._awaited_ns = now_ns + AWAITED_NS
        self.met_ns = self._listening_ns = now_ns
        self._configure_rules(now_ns, config)
        connect = partial(commons.board.add, now_ns, settings.link_settings(peer))
        ours = settings.peer_settings(peer, config)
        self.port = PeerPort(self._world, self.arrivals.origin, ours, commons.journal, now_ns, self, self, connect)
        self.port.postpone_complete(now_ns + to_ns(settings.longest_timeout_s(config)))

    @property
    def is_exact(self) -> bool:
        return self.config.fidelity == "exact"

    @property
    def deadline_ns(self) -> int:
        return min(self.port.deadline_ns, self.view.deadline_ns, self.arrivals.deadline_ns)

    def is_awaited(self, now_ns: int) -> bool:
        return not self.has_met and now_ns < self._awaited_ns

    def reconfigure(self, now_ns: int, config: model.Config, peer: model.Peer) -> None:
        """For the changes that keep its queues. Those that the hello states, or coding uses, reset the streams."""
        changed = [key for key, name in RESET_KEYS.items() if getattr(peer, name) != getattr(self.config, name)]
        if settings.link_settings(peer) != settings.link_settings(self.config):
            self._commons.board.update(now_ns, settings.link_settings(peer))
        self.config, self._ours = peer, settings.greeting(peer, config)
        self._configure_rules(now_ns, config)
        self.port.configure(settings.peer_settings(peer, config))
        self.port.purge(lambda message: not self.rules.permit(message.channel, message.data, False, now_ns))
        if self.has_met and changed:
            self.port.link.reset(now_ns, f"{' and '.join(changed)} changed")
        elif self.has_met and refusal(self._ours, self.theirs) != self.refusal:
            self.port.link.reset(now_ns, "the shape of the network has changed")
        elif self.view.census.shows_a_denied_name:
            self.port.link.reset(now_ns, "a rule now denies the name of a unit that it is shown")

    def listen_afresh(self, since_ns: int) -> None:
        """A port that feeds this peer began at that time, and may have entities that are yet to be heard."""
        self._listening_ns = max(self._listening_ns, since_ns)
        self._settle_rules()

    def close(self, now_ns: int, will_return: bool) -> None:
        self.port.say_farewell(now_ns)
        self._commons.board.remove(now_ns, self.name)
        self.arrivals.close(now_ns, will_return)

    def carry(self, now_ns: int, origin: int, channel: int, batch: Batch) -> None:
        """A LAN's datagrams, untouched. Only exact fidelity wants them."""
        if self.is_exact:
            self._offer_datagrams(now_ns, [Message(origin, channel, Kind.DATAGRAM, *each) for each in batch])

    def write(self, now_ns: int) -> None:
        self.port.collect()
        self.port.write(now_ns)
        self.arrivals.write(now_ns, self.port.is_lost)

    def read(self, now_ns: int) -> None:
        view, port = self.view, self.port
        view.update(now_ns, port.link.round_trip_ns)
        messages = view.messages(now_ns, port.withhold)
        port.read(now_ns, view.regraded(now_ns, port.pressure), messages)
        if self.is_exact and self.arrivals.is_relayed:
            datagrams = [each for each in self._world.messages if each.kind is Kind.DATAGRAM]
            self._offer_datagrams(now_ns, [each for each in datagrams if self.exact_sources[each.origin]])

    def snapshot(self, now_ns: int) -> PeerSnapshot:
        snapshot, counts, census = self.port.snapshot(now_ns), self.view.relevance.counts, self.view.census
        details = {name: counts[level] for name, level in DETAILS.items()}
        saved_bytes = snapshot.saved_bytes["relevance"] + self.view.relevance.withheld_bytes
        return replace(
            snapshot,
            picture=replace(snapshot.picture, details=details, aggregates=census.groups, uncounted=census.uncounted),
            refused=snapshot.refused | self.arrivals.refused,
            saved_bytes=snapshot.saved_bytes | {"relevance": saved_bytes},
            rule_matches=dict(self._all_matches()),
        )

    def concerns(self) -> list[Concern]:
        concerns = [Concern("topology", f'peer "{self.name}" is refused: {self.refusal}')] if self.refusal else []
        if flaw := self.exactness.their_flaw:
            concerns.append(Concern("inexact", f'what peer "{self.name}" sends is not exact: {flaw}'))
        return concerns

    # As its port's doorman.

    def greeting(self) -> bytes:
        return self._ours.pack()

    def meet(self, now_ns: int, greeting: bytes) -> bool:
        self.theirs, self.has_met, self.has_news = Greeting.unpack(greeting), True, True
        self.met_ns = now_ns
        self._settle_rules()
        self.refusal = refusal(self._ours, self.theirs)
        self.port.count_withheld(self.view.relevance.withheld_bytes)
        self.view, self.teller = self._new_view(self.theirs.wish, now_ns), Teller()
        self.exactness.restart()
        self.arrivals.restart(now_ns)
        if self.refusal:
            self._warn(now_ns, f"refused, because traffic could loop: {self.refusal}", "topology")
        elif not all(map(self.wants_channel, self._ours.channels)):
            self._warn(now_ns, "it lacks a channel that this site has, so it is not sent that traffic", "channels")
        return self.refusal is None

    # As its port's lens.

    @property
    def grades(self) -> Table:
        return self.view.relevance.needs.grades

    @property
    def has_notes(self) -> bool:
        return self.teller.has_notes or self.view.census.has_summaries or self.exactness.has_notes

    def wants_channel(self, channel: int) -> bool:
        channels = self.view.relevance.wish.channels
        return channels is None or channel in channels

    def notes(self, now_ns: int, most_bytes: int) -> Notes:
        notes = self.exactness.notes()
        while most_bytes > 0 and self.teller.has_notes and (note := self.teller.next_note()):
            notes.append((0, note))
            most_bytes -= len(note) // 2
        return notes + (_as_notes(self.view.census.summaries(now_ns, most_bytes)) if most_bytes > 0 else [])

    def show(self, now_ns: int, rows: list[int], is_shown: bool) -> Notes:
        return _as_notes(self.view.show(now_ns, rows, is_shown))

    def take_note(self, now_ns: int, time_ns: int, channel: int, note: bytes) -> None:
        kind, body = sum(note[:1]), note[1:]
        if kind == Note.SUMMARY:
            self.arrivals.gallery.take(now_ns, time_ns, channel, body)
        elif kind == Note.INEXACT:
            self.exactness.take_note(body)
            self.has_news = True
            if flaw := self.exactness.their_flaw:
                self._warn(now_ns, f"what it sends is not exact: {flaw}", "inexact")
        elif kind < Note.SUMMARY:
            self.view.take_note(kind, body)
            self.has_news |= kind == Note.WISH

    def _new_view(self, wish: Wish, now_ns: int) -> View:
        commons = self._commons
        return View(self._world, commons.lore, commons.units, self.feeds, self.rules, wish, now_ns)

    def _configure_rules(self, now_ns: int, config: model.Config) -> None:
        outward, inward = (settings.rules(config, self.name, direction) for direction in ("out", "in"))
        gate, new_rules = self.arrivals.gate, partial(Rules, self._world, self._commons.lore)
        if (outward, inward) != (self.rules.rules, gate.rules.rules):
            names = {rule.name for rule in (*outward, *inward)}
            self._matches = Counter(
                {name: count for name, count in self._all_matches().items() if name in names or name[0] == "("}
            )
            self.rules = self.view.relevance.rules = new_rules(
                outward, now_ns, lambda origin: origin in self.arrivals.origins
            )
            gate.change_rules(new_rules(inward, now_ns, lambda origin: origin not in self.arrivals.origins))
            self.arrivals.is_named_by_rules = any(rule.is_about_entities for rule in outward)
            self.view.reconsider()
            self.rules.on_unheard = gate.rules.on_unheard = self._tell_held
        self._settle_rules()

    def _settle_rules(self) -> None:
        """A site with an interest is not told of every entity, so its inbound rules can never be sure of an id."""
        self.rules.settle(self._listening_ns + SETTLING_NS)
        self.arrivals.gate.rules.settle(NEVER if self._ours.is_choosy else self.met_ns + SETTLING_NS)

    def _tell_held(self, now_ns: int, key: int) -> None:
        text = f"holding back PDUs that name {id_text(key)}, which a rule might deny, and which is no entity yet"
        self._warn(
            now_ns, f"{text}. Outbound rules stop waiting after {SETTLING_NS // SECOND} s of listening", "unheard"
        )

    def _all_matches(self) -> Counter[str]:
        matches = Counter(self._matches)
        matches.update(self.rules.matches)
        matches.update(self.arrivals.gate.rules.matches)
        return matches

    def _offer_datagrams(self, now_ns: int, datagrams: list[Message]) -> None:
        permitted = []
        for datagram in datagrams:
            if self.rules.permit(datagram.channel, datagram.data, True, now_ns):
                permitted.append(datagram)
            else:
                self.port.withhold(datagram, Fate.DENIED)
        self.port.offer(now_ns, permitted)

    def _warn(self, now_ns: int, text: str, topic: str) -> None:
        self._commons.journal.warn(now_ns, f'peer "{self.name}": {text}', f"{self.name} {topic}")


def _as_notes(summaries: list[tuple[int, bytes]]) -> Notes:
    return [(channel, bytes((Note.SUMMARY,)) + summary) for channel, summary in summaries]

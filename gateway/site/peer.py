"""One peer of the config, as a `Port`: its link, its interest, and the replicator between them."""

from dataclasses import replace

from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.snapshot import Concern, PeerSnapshot
from gateway.base.timers import Timer, Timers
from gateway.config import model
from gateway.interest.peer_interest import PeerInterest
from gateway.interest.relevance import DETAILS
from gateway.lan.heartbeats import SLOWEST_HEARTBEAT_MS
from gateway.link.contract import PacketSettled, PassedOver, PeerRestarted
from gateway.replica.messages.handover import PeerKnowledge
from gateway.replica.replicator import HEARING_NS, Replicator
from gateway.site import settings
from gateway.site.exact_port import ExactPort
from gateway.site.hello import Greeting, refusal
from gateway.site.port import SiteContext

AWAITED_NS = 30 * SECOND  # a hub asks its other peers for everything for this long, while one has yet to say hello
SETTLING_NS = SLOWEST_HEARTBEAT_MS * MILLISECOND  # by when every entity has been heard
GREETING_NS = 250 * MILLISECOND  # by how much the greeting's last event may be out of date
RESET_KEYS = {"spoke": "spoke", "fidelity": "fidelity", "tolerance": "tolerance_m", "angle_tolerance": "tolerance_deg"}


class PeerPort:
    """It carries entities and messages. Whole datagrams, either way, are the work of its `exact` port."""

    def __init__(self, context: SiteContext, config: model.Config, peer: model.Peer, now_ns: int) -> None:
        world, journal = context.world, context.journal
        self._context, self.config, self.name = context, peer, peer.name
        self.link = context.endpoint.add(now_ns, *settings.path_settings(peer))
        self.interest = PeerInterest(world, context.history, context.units, journal, peer.name, now_ns)
        ours = settings.peer_settings(peer, config)
        self.replicator = Replicator(world, ours, journal, now_ns, self.interest, self.link, context.said)
        self.replicator.is_holding = context.endpoint.is_standby
        self._began_ns, self._greeted_ns, self._has_listened = now_ns, 0, False
        self.replicator.postpone_complete(now_ns + to_ns(settings.longest_timeout_s(config)))
        self.exact = ExactPort(context, peer.name, self.interest, self.replicator)
        self.theirs = Greeting.unpack(b"")
        self.refusal: str | None = None
        self.has_met = False
        self._owes_hello, self._awaited_until_ns = True, now_ns + AWAITED_NS
        self.met_ns = self._listening_ns = now_ns
        self._configure(now_ns, config)

    def ingress(self, now_ns: int) -> None:
        self.replicator.ingress(now_ns)
        self.interest.post_aggregates(now_ns, self.replicator.is_lost)
        self.interest.admit_messages()
        if abs(self.replicator.last_event_ns - self._greeted_ns) > GREETING_NS:
            self._greet()

    def expire(self, now_ns: int) -> None:
        self.interest.inbound.write(now_ns)

    def egress(self, now_ns: int) -> None:
        self.replicator.egress(now_ns)
        self.interest.warn_of_awaited_ids(now_ns, SETTLING_NS)

    def set_timers(self, timers: Timers) -> None:
        self.replicator.set_timers(timers)
        timers.set(Timer.RELEVANCE, self.interest.outbound.deadline_ns)
        timers.set(Timer.INBOUND_RULES, self.interest.inbound.deadline_ns)
        timers.set(Timer.PEER_AGGREGATES, self.interest.aggregates.deadline_ns)

    def concerns(self, now_ns: int) -> list[Concern]:
        texts = {
            "topology": self.refusal and f'peer "{self.name}" is refused: {self.refusal}',
            "two_hosts": self.link.rivalry(now_ns),
        }
        return [Concern(kind, text) for kind, text in texts.items() if text]

    def promote(self, now_ns: int, has_listened: bool) -> None:
        self._awaited_until_ns, self._has_listened = now_ns + AWAITED_NS, has_listened
        if self.replicator.is_holding:
            # This host may have met the peer before it stood by, but it has let go of the peer's entities since.
            self._owes_hello, self.met_ns = True, now_ns
            # The peer keeps its entities until this host has had time to hear them, whoever else says hello.
            self.replicator.postpone_complete(now_ns + HEARING_NS)
        self.replicator.is_holding = False
        self._greet()

    def stand_aside(self, now_ns: int) -> None:
        """Another host now serves this site, so let go of the peer's entities and only remember events."""
        self.replicator.stand_aside(now_ns)
        self.interest.release(now_ns)

    def take_link_events(self, now_ns: int) -> bool:
        """Returns whether there was anything but the fates of our packets."""
        has_news = False
        for event in self.link.events():
            has_news = has_news or not isinstance(event, PacketSettled)
            if isinstance(event, PeerRestarted):
                self._take_hello(now_ns, Greeting.unpack(event.greeting), event.offset_ns)
            elif isinstance(event, PassedOver):
                self.stand_aside(now_ns)
            else:
                self.replicator.take(now_ns, event)
        return has_news

    def is_awaited(self, now_ns: int) -> bool:
        """Whether a hub that has just started, or been promoted, should still expect this peer's hello."""
        return self._owes_hello and now_ns < self._awaited_until_ns

    def reconfigure(self, now_ns: int, config: model.Config, peer: model.Peer) -> None:
        """Apply a change that keeps the queues. A key in RESET_KEYS also resets the link's streams."""
        changed = [key for key, name in RESET_KEYS.items() if getattr(peer, name) != getattr(self.config, name)]
        if settings.path_settings(peer) != settings.path_settings(self.config):
            self._context.endpoint.update(now_ns, *settings.path_settings(peer))
        self.config = peer
        self._configure(now_ns, config)
        self.replicator.configure(settings.peer_settings(peer, config))
        self._purge(now_ns)
        if self.has_met and changed:
            self.link.reset(now_ns, f"{' and '.join(changed)} changed")
        elif self.has_met and refusal(self._ours, self.theirs) != self.refusal:
            self.link.reset(now_ns, "the shape of the network has changed")
        elif self.interest.outbound.membership.shows_a_denied_name:
            self.link.reset(now_ns, "a rule now denies the name of a unit that it is shown")

    def listen_afresh(self, since_ns: int) -> None:
        """A port that feeds this peer began at `since_ns`, so the rules must wait for its entities to be heard."""
        self._listening_ns = max(self._listening_ns, since_ns)
        self._settle_rules()

    def close(self, now_ns: int, will_return: bool) -> None:
        self.replicator.say_farewell(now_ns)
        self._context.endpoint.remove(now_ns, self.name)
        self.interest.close(now_ns, will_return)

    def snapshot(self, now_ns: int) -> PeerSnapshot:
        snapshot, outbound = self.replicator.snapshot(now_ns), self.interest.outbound
        details = {name: outbound.relevance.counts[level] for name, level in DETAILS.items()}
        membership = outbound.membership
        saved_bytes = snapshot.saved_bytes["relevance"] + outbound.relevance.withheld_bytes
        refused = {"denied": self.interest.inbound.denied, "channels": self.exact.unread}
        return replace(
            snapshot,
            picture=replace(
                snapshot.picture, details=details, aggregates=membership.groups, uncounted=membership.uncounted
            ),
            refused=snapshot.refused | {reason: count for reason, count in refused.items() if count},
            saved_bytes=snapshot.saved_bytes | {"relevance": saved_bytes},
            rule_matches=dict(self.interest.rule_matches),
        )

    def _configure(self, now_ns: int, config: model.Config) -> None:
        self._ours = settings.greeting(self.config, config)
        self._greet()
        self.exact.is_sending = self._ours.is_exact
        self.interest.set_rules(now_ns, *(settings.rules(config, self.name, way) for way in ("out", "in")))
        self._settle_rules()

    def _purge(self, now_ns: int) -> None:
        if rules := self.interest.rules:
            self.replicator.purge(lambda message: not rules.permit(message.channel, message.data, False, now_ns))

    def _greet(self) -> None:
        self._greeted_ns = self.replicator.last_event_ns
        listening_ms, last_event_ms = self._began_ns // MILLISECOND, self._greeted_ns // MILLISECOND
        ours = self._ours._replace(
            is_promoted=self._context.endpoint.is_promoted,
            has_listened=self._has_listened,
            listening_ms=listening_ms,
            last_event_ms=last_event_ms,
        )
        self.link.set_greeting(ours.pack())

    def _take_hello(self, now_ns: int, theirs: Greeting, offset_ns: int) -> None:
        listening_ns, last_event_ns = (
            each * MILLISECOND + offset_ns for each in (theirs.listening_ms, theirs.last_event_ms)
        )
        is_new = theirs.is_promoted and theirs.listening_ms != self.theirs.listening_ms
        known = PeerKnowledge(
            listening_ns,
            last_event_ns if theirs.last_event_ms else None,
            is_new and theirs.any_channel,
            is_new and theirs.has_listened,
        )
        self.theirs, self.has_met, self.met_ns, self._owes_hello = theirs, True, now_ns, False
        self.refusal = refusal(self._ours, theirs)
        self._settle_rules()
        self.replicator.count_withheld(self.interest.outbound.relevance.withheld_bytes)
        self.interest.restart(now_ns, theirs.subscription)
        self.replicator.restart(now_ns, self.refusal is not None, known)
        self._purge(now_ns)
        if self.refusal:
            text = f"refused, because traffic could loop: {self.refusal}"
            self._context.journal.warn_of_peer(now_ns, self.name, text, "topology")
        elif not all(map(self.interest.wants_channel, self._ours.channels)):
            text = "it lacks a channel that this site has, so it is not sent that traffic"
            self._context.journal.warn_of_peer(now_ns, self.name, text, "channels")

    def _settle_rules(self) -> None:
        """Tell the rules from when an unheard id is no entity. With an interest, inbound rules can never be sure."""
        self.interest.rules.settle(self._listening_ns + SETTLING_NS)
        self.interest.inbound.rules.settle(NEVER if self._ours.is_choosy else self.met_ns + SETTLING_NS)

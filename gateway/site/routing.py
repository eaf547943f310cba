"""What flows to each peer, and what each is asked for. A hub relays between two peers if either is its spoke."""

from dataclasses import replace

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import NEVER, SECOND
from gateway.base.snapshot import Concern
from gateway.interest.local_interest import LocalInterest, Viewers
from gateway.interest.settings import InterestSettings, Subscription
from gateway.interest.subscription import StatedInterest, united
from gateway.interest.zone_merger import ZoneMerger
from gateway.site.peer import PeerPort
from gateway.site.port import SiteContext
from gateway.wire import dis
from gateway.world import query

STATEMENT_NS = SECOND
WAITING_NS = SECOND // 4  # between statements, while the site has yet to hear a viewer
NO_VIEWERS = (
    "[interest] has no viewers and no areas, so every entity comes at far detail. Add an area, or start a viewer"
)
SETTLING_NS = 5 * SECOND  # for a peer that has just said hello to tell of its entities
ALL_DENIED = 'rules deny every viewer to peer "{}", so all its entities come at far detail. Add an area'


def relays(source: PeerPort, target: PeerPort) -> bool:
    return source is not target and (source.config.spoke or target.config.spoke)


class Routing:
    """Connects the ports to each peer, and tells each peer what to send. A reload makes a new one."""

    def __init__(
        self,
        context: SiteContext,
        name: str,
        interest: InterestSettings,
        lans: list[int],
        peers: list[PeerPort],
        now_ns: int,
    ) -> None:
        self._context, self._world, self._name, self._lans, self._peers = context, context.world, name, lans, peers
        self.viewers = Viewers(self._world, interest)
        self._local_interests = {
            name: LocalInterest(self._world, self.viewers, now_ns) for name in (None, *(peer.name for peer in peers))
        }
        self._restates_often = interest.subscription.is_choosy or any(
            peer.config.spoke or peer.exact.is_sending for peer in peers
        )
        self.own_statement = StatedInterest(interest.subscription)
        self._zone_merger = ZoneMerger()
        self._is_blind = False
        self._blinded: set[str] = set()  # the peers to which every viewer is denied
        self.deadline_ns = now_ns
        self._connect()
        for peer in peers:
            peer.interest.show_groups(now_ns, interest.subscription)

    def inherit(self, before: "Routing") -> None:
        """With the same interest, a reload must not make the site wait for its viewers again."""
        self.viewers.focus = before.viewers.focus
        self._zone_merger = before._zone_merger
        if before.viewers.settings == self.viewers.settings:
            self.viewers = before.viewers
            self._local_interests = {
                name: before._local_interests.get(name) or LocalInterest(self._world, self.viewers, self.deadline_ns)
                for name in self._local_interests
            }

    def concerns(self) -> list[Concern]:
        texts = [NO_VIEWERS] if self._is_blind else [ALL_DENIED.format(name) for name in sorted(self._blinded)]
        return [Concern("no_viewers", text) for text in texts] + self._unrelayed()

    def _unrelayed(self) -> list[Concern]:
        """Warn of two peers that have no peer but this site, and between which it does not relay."""
        leaves = [
            each for each in self._peers if each.has_met and not (each.theirs.has_other_peers or each.config.spoke)
        ]
        if len(leaves) < 2:
            return []
        names = " and ".join(f'"{each.name}"' for each in leaves[:2])
        text = f"peers {names} do not see each other. To relay between them, give each [[peer]] block spoke = true"
        is_idle = not self._lans and not any(each.config.spoke for each in self._peers)
        return [Concern("idle_hub" if is_idle else "unrelayed", text)]

    def update(self, now_ns: int) -> None:
        self.viewers.notice()
        for peer in self._peers:
            if peer.interest.has_news or peer.exact.has_new_origins:
                peer.interest.has_news = peer.exact.has_new_origins = False
                for target in (each for each in self._peers if relays(peer, each)):
                    target.listen_afresh(peer.met_ns)
                self.deadline_ns = now_ns
                self._connect()
        if now_ns >= self.deadline_ns:
            self._state_interest(now_ns)

    def _connect(self) -> None:
        """Tell each peer's port which other ports feed it."""
        for target in self._peers:
            sources = [peer for peer in self._peers if relays(peer, target)]
            origins = [source.interest.origin for source in sources]
            heard = [*self._lans, *(origin for source in sources for origin in source.exact.origins)]
            target.exact.sources[:] = False
            target.exact.sources[origins + heard] = target.exact.is_sending
            origins += [] if target.exact.is_sending else heard
            if target.interest.outbound.relevance.subscription.aggregates:
                origins += [source.interest.aggregates_origin for source in sources]
            if set(origins) != set(np.flatnonzero(target.interest.feeds).tolist()):
                target.interest.feeds[:] = False
                target.interest.feeds[origins] = True
                target.interest.outbound.reconsider()
            target.exact.is_relayed = bool(sources)

    def _state_interest(self, now_ns: int) -> None:
        """Ask each peer for what this site's LANs want, and for what the peers that it relays to want."""
        own_rows = self._own_rows()
        self.viewers.focus.expire(now_ns)
        own = self.own_statement = self._local_interests[None].statement(now_ns, own_rows)
        heard = {peer: peer.interest.outbound.relevance.heard.statement for peer in self._peers}
        for peer in self._peers:
            statements = [self._own_statement(now_ns, peer, own, own_rows)] if self._lans else []
            others = [other for other in self._peers if relays(peer, other)]
            passed = [_passed_on(heard[other], other, peer) for other in others if other.has_met and not other.refusal]
            statements += self._zone_merger.fit(peer.name, passed)
            if any(other.is_awaited(now_ns) for other in others):
                # After a restart, peers return one by one. What the first ones send must be there for the last.
                statements.append(StatedInterest(Subscription()))
                peer.replicator.postpone_complete(now_ns + SETTLING_NS)
            peer.interest.subscription_sender.state(
                united(statements) if statements else StatedInterest(Subscription(channels=()))
            )
            peer.interest.our_flaw = self._why_inexact(now_ns, peer)
        self._zone_merger.forget()
        if own.subscription.is_blind and not self._is_blind:
            self._context.journal.warn(now_ns, NO_VIEWERS, "no viewers")
        self._is_blind = own.subscription.is_blind
        next_ns = now_ns + (WAITING_NS if own.subscription.is_waiting else STATEMENT_NS)
        self.deadline_ns = min(next_ns if self._restates_often else NEVER, self.viewers.focus.deadline_ns)

    def _own_rows(self) -> Ints:
        if not self.viewers.settings.subscription.is_choosy:
            return np.zeros(0, np.int64)
        return query.live_rows_from(self._world, self._lans)

    def _own_statement(self, now_ns: int, peer: PeerPort, own: StatedInterest, own_rows: Ints) -> StatedInterest:
        """An entity that is denied to a peer is not announced to it as a viewer."""
        if not peer.interest.rules:
            return own
        statement = self._local_interests[peer.name].statement(now_ns, peer.interest.rules.permitted(own_rows, now_ns))
        if statement.subscription.is_blind and own.zones and peer.name not in self._blinded:
            self._context.journal.warn(now_ns, ALL_DENIED.format(peer.name), f"{peer.name} no viewers")
        (self._blinded.add if statement.subscription.is_blind and own.zones else self._blinded.discard)(peer.name)
        return statement

    def _why_inexact(self, now_ns: int, target: PeerPort) -> str:
        """Why the datagrams that an exact peer is sent are not all there were; or nothing, if they are."""
        has_shed = target.exact.has_shed(now_ns)
        if not target.exact.is_sending:
            return ""
        if has_shed:
            return f'site "{self._name}" has dropped datagrams'
        for source in self._peers:
            if relays(source, target) and source.has_met and not source.refusal:
                if not source.theirs.is_exact:
                    return f'site "{source.name}" sends standard fidelity to site "{self._name}"'
                if source.interest.their_flaw:
                    return source.interest.their_flaw
        return ""


def _passed_on(statement: StatedInterest, peer: PeerPort, target: PeerPort) -> StatedInterest:
    """What a hub asks of `target` on behalf of `peer`. In exact fidelity, or under rules, that is everything."""
    # Its zones would betray denied viewers. And the target's aggregates would count denied members, or be denied whole.
    rules = [each for side in (peer, target) for each in (side.interest.rules, side.interest.inbound.rules)]
    is_ruled = any(each.may_deny(dis.ENTITY_STATE_TYPE) or each.may_deny(dis.AGGREGATE_TYPE) for each in rules)
    wanted = statement.subscription
    if peer.exact.is_sending or is_ruled:
        return StatedInterest(Subscription(wanted.channels, focus=wanted.focus))
    # A summary crosses one link only. So for a peer with stand-ins, the hub must know every entity, and group them.
    return replace(statement, subscription=replace(wanted, is_blind=True)) if wanted.stand_ins else statement

"""What this site tells a peer that asks. It learns nothing of an entity that it is denied, not even that it exists."""

from dataclasses import replace

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.reports import Explanation, Finding, LineUse, Talker
from gateway.management.inquiries import MAX_KEYS
from gateway.management.messages import Question
from gateway.site.peer import PeerPort
from gateway.site.port_table import PortTable
from gateway.site.query import SiteQuery
from gateway.site.routing import relays
from gateway.wire import dis
from gateway.world import query
from gateway.world.world import World

MAX_TALKERS = 24  # named for each line. The rest are summed, by PDU type
_NO_ROWS = np.zeros(0, np.int64)


class Disclosure:
    """The `Informant` of the management plane's inquiries."""

    def __init__(self, world: World, ports: PortTable, site_query: SiteQuery) -> None:
        self._world, self._ports, self._query = world, ports, site_query

    def answer(self, now_ns: int, question: Question, asker: str | None) -> tuple[Finding, dict[str, Question]]:
        peers = self._ports.peers
        behind = [name for name, peer in peers.items() if asker is None or relays(peers[asker], peer)]
        if question.topic == "lines":
            return self.lines(now_ns, asker), dict.fromkeys(behind, question)
        matched = self._query.find(question.pattern) if question.pattern else _NO_ROWS
        listed = query.find_keys(self._world, question.keys) if question.keys else _NO_ROWS
        rows = np.concatenate([listed, matched[~np.isin(matched, listed)]])
        rows = rows if asker is None else self._known_to(now_ns, peers[asker], rows)
        found = self._query.explanations(now_ns, rows)
        # An entity that was named in full, and is here, need not be looked for anywhere else.
        is_named = asker is None and not {"*", "?", "-"} & set(question.pattern or "")
        is_search = question.pattern is not None and not (is_named and any(not each.has_ended for each in found))
        onward: dict[str, Question] = {}
        is_blank = not (question.pattern or "").strip("*?")
        for name, peer in peers.items():
            known = self._known_to(now_ns, peer, rows[: len(found)])
            keys = tuple(dict.fromkeys(query.keys_of(self._world, known).tolist()))[:MAX_KEYS]
            if name not in behind:  # a peer in a mesh may tell only this site of what this site sends it
                sent = [each.key for each in found if any(view.peer == name and view.is_sent for view in each.peers)]
                onward |= {name: question._replace(pattern=None, keys=tuple(sent))} if sent and name != asker else {}
            elif is_search:  # the pattern itself would betray an entity that it fits
                is_harmless = is_blank or len(self._known_to(now_ns, peer, matched)) == len(matched)
                onward[name] = question._replace(pattern=question.pattern if is_harmless else "", keys=keys)
            elif keys:
                onward[name] = question._replace(pattern=None, keys=keys)
        return Finding((), tuple(_as_told_to(asker, each) for each in found)), onward

    def disclose(self, now_ns: int, finding: Finding, source: str, asker: str) -> Finding:
        peers = self._ports.peers
        if source not in peers or asker not in peers:
            return Finding(finding.route)
        rules = peers[source].interest.inbound.rules, peers[asker].interest.rules
        entities = [each for each in finding.entities if peers[asker].interest.wants_channel(each.channel)]
        table = self._world.entities.rows
        rows = query.find_keys(self._world, [each.key for each in entities if 0 <= each.key < 2**56])
        held, allowed = (
            set(table[some][["channel", "key"]].tolist()) for some in (rows, self._known_to(now_ns, peers[asker], rows))
        )
        is_ruled = any(each.may_deny(dis.ENTITY_STATE_TYPE) for each in rules)  # then the hub is sent them all
        entities = [
            each for each in entities if (name := (each.channel, each.key)) in allowed or not (is_ruled or name in held)
        ]
        finding = finding._replace(entities=tuple(entities))
        return finding._replace(lines=(), invalid=()) if any(rules) else finding

    def lines(self, now_ns: int, asker: str | None = None) -> Finding:
        """Who fills this site's lines. Traffic betrays entities, so rules limit what a peer is told."""
        peers = self._ports.peers
        if asker is None:
            shown, is_open = list(peers.values()), True
        elif not self._ports.config.site.share_status:
            return Finding(())
        else:
            is_open = not peers[asker].interest.rules
            is_ruled = any(each.interest.inbound.rules for each in peers.values())
            shown = [
                each
                for each in peers.values()
                if each.name == asker or (is_open and not is_ruled and self._is_all_relayed(peers[asker]))
            ]
        invalid = [each for lan in self._ports.lans for each in lan.interface.invalid.listed(now_ns)] if is_open else []
        return Finding((), (), tuple(_line(now_ns, each, asker) for each in shown), tuple(invalid))

    def _is_all_relayed(self, asker: PeerPort) -> bool:
        """Whether no line of this site carries traffic that is kept apart from the asker."""
        peers = self._ports.peers.values()
        return not any(
            relays(one, two) and one is not asker and not relays(one, asker) for one in peers for two in peers
        )

    def _known_to(self, now_ns: int, peer: PeerPort, rows: Ints) -> Ints:
        """The rows that a peer may know of: its own, and those that this site relays to it and no rule denies."""
        if not len(rows):
            return rows
        table = self._world.entities.rows
        origins, is_allowed = table["origin"][rows], ~table["denied"][rows]
        if peer.interest.rules:
            is_allowed &= np.isin(rows, peer.interest.rules.permitted(rows, now_ns))
        sources = [
            origin for each in self._ports.peers.values() if relays(each, peer) for origin in each.interest.origins
        ]
        is_allowed &= np.isin(origins, [*sources, *(lan.origin for lan in self._ports.lans)])
        if (channels := peer.interest.outbound.relevance.subscription.channels) is not None:
            is_allowed &= np.isin(table["channel"][rows], channels)
        return np.compress(is_allowed | np.isin(origins, peer.interest.origins), rows)


def _as_told_to(asker: str | None, found: Explanation) -> Explanation:
    if asker is None:
        return found
    peers = tuple(replace(each, peer="") if each.peer == asker else each for each in found.peers)
    return replace(found, peers=peers, source="" if found.source == asker else found.source)


def _line(now_ns: int, peer: PeerPort, asker: str | None) -> LineUse:
    sent_bps, talkers = peer.replicator.ledger.usage.rates(now_ns, peer.link.sent_bytes)
    if asker is not None:
        rest: dict[int, float] = {}
        for each in talkers[MAX_TALKERS:]:
            rest[each.pdu_type] = rest.get(each.pdu_type, 0) + each.bps
        talkers[MAX_TALKERS:] = [Talker("", pdu_type, 0, bps) for pdu_type, bps in rest.items()]
    return LineUse("" if peer.name == asker else peer.name, round(peer.link.rate_bps), round(sent_bps), tuple(talkers))

"""Allow and deny rules, for one peer in one direction.

A deny outranks every allow. Where there are allow rules, only what one of them matches may cross. A rule may be
unable to say whether it matches, as for an entity that has yet to be heard; for a deny, that counts as a match.
"""

from collections import Counter

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.selector import any_of
from gateway.interest.heirs import Heirs
from gateway.interest.lore import Lore
from gateway.interest.matching import Matcher
from gateway.interest.parties import Parties
from gateway.interest.ruling import new_ruling, sift
from gateway.interest.settings import Rule
from gateway.wire import dis
from gateway.wire.mentions import Place, leads_attributes
from gateway.world.table import BORN, DESCRIBED, MAX_PORTS
from gateway.world.world import World

UNKNOWN = "(cannot be evaluated)"
NOT_ALLOWED = "(not allowed)"
_NO_ROWS, _NO_PORTS = np.zeros(0, np.int64), np.zeros(MAX_PORTS, bool)


class Rules:
    def __init__(
        self,
        world: World,
        lore: Lore,
        rules: tuple[Rule, ...],
        now_ns: int = 0,
        is_addressee: Table = _NO_PORTS,
    ) -> None:
        """`is_addressee` is as for `Parties`."""
        self._world, self._lore, self.rules = world, lore, rules
        self._parties = Parties(world, lore, is_addressee)
        self.is_about_entities = any(rule.is_about_entities for rule in rules)
        self._denies_entities = any(rule.denies and rule.is_about_entities for rule in rules)
        self.awaited_key: int | None = None  # an id for which a PDU was held back, until the operator is told
        self.ruling = new_ruling(rules)
        self._matcher = Matcher(rules, lore, self.ruling.areas)
        self._matches: Counter[str] = Counter()
        self._heirs = Heirs(world, self._parties, self._matcher, self.ruling.inherited)
        self._fit(now_ns, world.live_rows())

    def __bool__(self) -> bool:
        return bool(self.rules)

    @property
    def deadline_ns(self) -> int:
        return self._heirs.deadline_ns

    def settle(self, at_ns: int) -> None:
        """From then on, an id that has not been heard as an entity's is not one."""
        self._parties.settled_ns = at_ns

    def may_bar(self, pdu_type: int) -> bool:
        """False where the rules are only about other traffic."""
        denies = [rule for rule in self.rules if rule.denies and rule.reaches(pdu_type)]
        allows = [rule for rule in self.rules if not rule.denies]
        is_open = any(rule.reaches(pdu_type) and not (rule.is_about_entities or rule.exercises) for rule in allows)
        return bool(denies or (allows and not is_open))

    @property
    def matches(self) -> Counter[str]:
        """By rule, in PDUs."""
        counts = Counter(self._matches)
        counts.update(dict(zip((rule.name for rule in self.rules), self.ruling.matches.tolist(), strict=True)))
        counts.update({NOT_ALLOWED: int(self.ruling.masks["not_allowed"][0])} if self.ruling.masks["allows"][0] else {})
        return counts

    def notice(self, now_ns: int) -> Ints:
        """Take in this pass's changes to the world. Returns the other rows whose verdict may have changed."""
        if self.rules and self._world.has_changes:
            self._fit(now_ns, self._world.changed_by(BORN | DESCRIBED))
        for message in self._world.messages if self._denies_entities else ():
            self._heirs.hear(message.channel, message.data)
        return self._heirs.review(now_ns) if self._denies_entities else _NO_ROWS

    def _fit(self, now_ns: int, rows: Ints) -> None:
        """Match entities whose descriptors are new."""
        denies = int(self.ruling.masks["denies"][0])
        for index in rows.tolist() if self.rules else ():
            state = self._world.descriptor(index)
            fitted = self.ruling.fitted[index] = self._matcher.fitting(state) if state else 0
            if state and self._denies_entities:
                self._heirs.fit(now_ns, index, state, fitted & denies)
                if fitted & denies:  # its row is forgotten soon after it ends, and its id must stay denied
                    self._lore.hear(now_ns, int(self._world.entities.rows[index]["channel"]), state)

    def permitted(self, rows: Ints, now_ns: int) -> Ints:
        """It may be asked in the very pass that brings an entity, before anyone has called `notice`."""
        self._fit(now_ns, np.intersect1d(self._world.changed_by(BORN | DESCRIBED), rows, assume_unique=True))
        verdicts = np.zeros(len(rows), bool)
        sift(self._world.entities, self.ruling, rows, now_ns, verdicts)
        return np.compress(verdicts, rows)

    def reason(self, index: int, place: Place) -> str:
        """Why an entity is denied."""
        matched = int(self.ruling.fitted[index]) & (~int(self.ruling.masks["placed"][0]) | self._matcher.tags(place))
        matched |= int(self.ruling.inherited[index])
        names = [rule.name for bit, rule in enumerate(self.rules) if rule.denies and matched >> bit & 1]
        return f'denied by rule "{names[0]}"' if names else "matched by no allow rule"

    def permit(self, channel: int, payload: bytes, is_counted: bool = True, now_ns: int = 0) -> bool:
        """Whether every PDU of a message or a datagram may cross."""
        if not self.rules:
            return True
        is_permitted, lead = True, b""
        for pdu in dis.split(payload) or [payload]:
            is_framed = dis.is_framed(pdu)
            is_coupled = is_framed and pdu[dis.TYPE_AT] == dis.ATTRIBUTE_TYPE and bool(lead) and leads_attributes(lead)
            lead = lead if is_coupled else pdu if is_framed else b""
            if is_counted:  # or it is an old one, judged again
                self._lore.hear(now_ns, channel, pdu)
            names, may_cross = self._judge(channel, pdu, lead, now_ns)
            self._matches.update(names if is_counted else ())
            is_permitted &= may_cross
        return is_permitted

    def _judge(self, channel: int, pdu: bytes, lead: bytes, now_ns: int) -> tuple[list[str], bool]:
        """A coupled Attribute PDU speaks of whatever the PDU that leads it does, and is allowed with it."""
        cast = self._parties.of(now_ns, channel, lead) if lead and self.is_about_entities else None
        verdicts = [
            (rule, self._matcher.match(rule, 1 << bit, channel, pdu, cast) if lead else None)
            for bit, rule in enumerate(self.rules)
        ]
        names = [rule.name for rule, verdict in verdicts if verdict]
        denial = any_of([verdict for rule, verdict in verdicts if rule.denies])
        allowances = [verdict for rule, verdict in verdicts if not rule.denies]
        if denial is None and cast and now_ns < self._parties.settled_ns:
            for key in [each.key for each in cast.sender + cast.others if each.key and each.force is None][:1]:
                self.awaited_key = key
        if denial is not False:
            return names if denial else [*names, UNKNOWN], False
        if allowances and True not in allowances and (pdu is lead or not lead):
            return [NOT_ALLOWED], False
        return names, True

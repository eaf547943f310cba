"""Allow and deny rules, for one peer in one direction.

A deny outranks every allow. Where there are allow rules, only what one of them matches may cross. A rule may be
unable to say whether it matches, as for an entity that has yet to be heard; for a deny, that counts as a match.
"""

from collections import Counter

import numpy as np

from gateway.base.arrays import Ints, Table
from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.recent import Recent
from gateway.base.selector import Traits, all_of, any_of
from gateway.interest.areas import Areas, tags_at
from gateway.interest.parties import NOWHERE, NamedParties, Parties, TrafficHistory, party_of
from gateway.interest.rule_masks import new_rule_masks, sift
from gateway.interest.settings import RuleSettings, is_in_band
from gateway.wire import dis, mentions
from gateway.wire.mentions import MUNITION_AT, Place, leads_attributes
from gateway.world.geodesy import is_near_earth
from gateway.world.table import BORN, DESCRIBED, LIVE, MAX_PORTS, NONE
from gateway.world.world import World

FIRE_WAIT_NS = 500 * MILLISECOND
REVIEW_NS, REVIEWS_A_TURN = 200 * MILLISECOND, 200
MAX_SIMULATORS = 2**15

UNKNOWN = "(cannot be evaluated)"
NOT_ALLOWED = "(not allowed)"
_NO_ROWS, _NO_PORTS = np.zeros(0, np.int64), np.zeros(MAX_PORTS, bool)


class RuleMatcher:
    """Whether a rule matches a PDU or an entity. None means that it cannot be told."""

    def __init__(self, rules: tuple[RuleSettings, ...], history: TrafficHistory, areas: Areas) -> None:
        """Each area is tagged with the bit of its rule."""
        self._rules, self._history, self._areas = rules, history, areas

    def fitting(self, state: bytes) -> int:
        """The rules that match an entity wherever it is. A deny of what is coupled to its state takes it too."""
        pdus, party = dis.split(state), party_of(state)
        return sum(
            1 << bit
            for bit, rule in enumerate(self._rules)
            if rule.selector.matches_all(party)
            and any(self._fits_header(rule, 0, pdu) for pdu in (pdus if rule.denies else pdus[:1]))
        )

    def match(self, rule: RuleSettings, tag: int, channel: int, pdu: bytes, named: NamedParties | None) -> bool | None:
        """A deny looks at every entity that a PDU names. An allow looks only at the sender."""
        header = self._fits_header(rule, channel, pdu)
        if header is False or not rule.is_about_entities:
            return header
        if named is None:
            return None
        parties = named.sender + named.others if rule.denies else named.sender
        return all_of([header, any_of([self._fits_party(rule, tag, party) for party in parties])])

    def denies_any(self, exercise: int, parties: list[Traits]) -> int:
        """The deny rules that may hide the state of one of these."""
        return sum(
            1 << bit
            for bit, rule in enumerate(self._rules)
            if rule.denies and rule.is_about_entities and rule.reaches(dis.ENTITY_STATE_TYPE)
            if exercise in (rule.exercises or (exercise,))
            if any(self._fits_party(rule, 1 << bit, party) is not False for party in parties)
        )

    def _fits_party(self, rule: RuleSettings, tag: int, party: Traits) -> bool | None:
        return all_of([rule.selector.matches_all(party), self._fits_place(party.place, tag) if rule.areas else True])

    def _fits_header(self, rule: RuleSettings, channel: int, pdu: bytes) -> bool | None:
        fields = pdu[dis.EXERCISE_AT], pdu[dis.TYPE_AT], mentions.family_of(pdu)
        lists = rule.exercises, rule.pdu_types, rule.families
        if any(each and field not in each for field, each in zip(fields, lists, strict=True)):
            return False
        if not rule.bands:
            return True
        if pdu[dis.TYPE_AT] not in mentions.RADIO_TYPES:
            return False
        frequency_hz = self._history.frequency_hz(channel, pdu)
        return None if frequency_hz is None else is_in_band(frequency_hz, rule.bands)

    def _fits_place(self, place: Place | None, tag: int) -> bool | None:
        if place == NOWHERE:
            return False
        return self.tags(place) & tag != 0 if place is not None and is_near_earth(place) else None

    def tags(self, place: Place) -> int:
        return int(tags_at(self._areas, *place))


class InheritedDenies:
    """Entities that inherit a deny: a munition from whoever fired it, and one whose state names a denied entity.

    A munition's first state may come just before its Fire. So if its simulator has a denied entity, the munition
    waits for the Fire.
    """

    def __init__(self, world: World, parties: Parties, matcher: RuleMatcher, inherited: Ints) -> None:
        self._world, self._parties, self._matcher, self._inherited = world, parties, matcher, inherited
        self._rows: dict[int, None] = {}  # those that are munitions or name another, in the order of review
        self._denies: Recent[int, int] = Recent(MAX_SIMULATORS)  # by simulator: those that its entities have fitted
        self._fired: list[int] = []
        self._review_ns = 0

    @property
    def deadline_ns(self) -> int:
        return self._review_ns if self._rows else NEVER

    def fit(self, now_ns: int, index: int, state: bytes, denies: int) -> None:
        if denies and state[dis.ENTITY_TYPE_AT] not in dis.MUNITION_KINDS:
            simulator = dis.key_at(state) >> 16
            self._denies[simulator] = self._denies.get(simulator, 0) | denies
        self._weigh(now_ns, index, state)

    def hear(self, channel: int, pdu: bytes) -> None:
        if len(pdu) >= MUNITION_AT + 6 and pdu[dis.TYPE_AT] == dis.FIRE_TYPE:
            index = self._world.find_anywhere(channel, dis.key_at(pdu, MUNITION_AT))
            self._fired += [index] if index != NONE and index in self._rows and index not in self._fired else []

    def review(self, now_ns: int) -> Ints:
        """The rows whose inheritance has changed."""
        rows, self._fired = self._fired, []
        if now_ns >= self.deadline_ns:
            self._review_ns, rows = now_ns + REVIEW_NS, rows + list(self._rows)[:REVIEWS_A_TURN]
        before = self._inherited[rows]
        for index in rows:
            self._rows.pop(index, None)
            if self._world.entities.rows[index]["life"] == LIVE:
                self._weigh(now_ns, index, self._world.descriptor(index))
        return np.compress(before != self._inherited[rows], np.array(rows, np.int64))

    def _weigh(self, now_ns: int, index: int, state: bytes) -> None:
        row, is_munition = self._world.entities.rows[index], state[dis.ENTITY_TYPE_AT] in dis.MUNITION_KINDS
        relatives = self._parties.relatives(now_ns, int(row["channel"]), state)
        denies = self._matcher.denies_any(state[dis.EXERCISE_AT], relatives) if relatives else 0
        if is_munition and not relatives and now_ns - row["born_ns"] < FIRE_WAIT_NS:
            denies = self._denies.get(dis.key_at(state) >> 16, 0)
        self._inherited[index] = denies
        if relatives or is_munition:
            self._rows[index] = None


class Rules:
    """Judges PDUs, and keeps each entity's rule masks up to date."""

    def __init__(
        self,
        world: World,
        history: TrafficHistory,
        rules: tuple[RuleSettings, ...],
        now_ns: int = 0,
        is_addressee: Table = _NO_PORTS,
    ) -> None:
        """`is_addressee` is as for `Parties`."""
        self._world, self._history, self.rules = world, history, rules
        self._parties = Parties(world, history, is_addressee)
        self.is_about_entities = any(rule.is_about_entities for rule in rules)
        self._denies_entities = any(rule.denies and rule.is_about_entities for rule in rules)
        self.awaited_key: int | None = None  # an id for which a PDU was held back, until the operator is told
        self.rule_masks = new_rule_masks(rules)
        self._matcher = RuleMatcher(rules, history, self.rule_masks.areas)
        self._matches: Counter[str] = Counter()
        self._inherited = InheritedDenies(world, self._parties, self._matcher, self.rule_masks.inherited)
        self._fit(now_ns, world.live_rows())

    def __bool__(self) -> bool:
        return bool(self.rules)

    @property
    def deadline_ns(self) -> int:
        return self._inherited.deadline_ns

    def settle(self, at_ns: int) -> None:
        """From that time on, an id that has not been heard as an entity's is taken to be no entity."""
        self._parties.settled_ns = at_ns

    def may_deny(self, pdu_type: int) -> bool:
        """Whether any PDU of this type could be denied. False if the rules are only about other traffic."""
        denies = [rule for rule in self.rules if rule.denies and rule.reaches(pdu_type)]
        allows = [rule for rule in self.rules if not rule.denies]
        is_open = any(rule.reaches(pdu_type) and not (rule.is_about_entities or rule.exercises) for rule in allows)
        return bool(denies or (allows and not is_open))

    @property
    def matches(self) -> Counter[str]:
        """By rule, in PDUs."""
        counts = Counter(self._matches)
        counts.update(dict(zip((rule.name for rule in self.rules), self.rule_masks.matches.tolist(), strict=True)))
        counts.update(
            {NOT_ALLOWED: int(self.rule_masks.masks["not_allowed"][0])} if self.rule_masks.masks["allows"][0] else {}
        )
        return counts

    def notice(self, now_ns: int) -> Ints:
        """Take in this pass's changes to the world. Returns the other rows whose verdict may have changed."""
        if self.rules and self._world.has_changes:
            self._fit(now_ns, self._world.changed_by(BORN | DESCRIBED))
        for message in self._world.messages if self._denies_entities else ():
            self._inherited.hear(message.channel, message.data)
        return self._inherited.review(now_ns) if self._denies_entities else _NO_ROWS

    def _fit(self, now_ns: int, rows: Ints) -> None:
        """Match entities whose descriptors are new."""
        denies = int(self.rule_masks.masks["denies"][0])
        for index in rows.tolist() if self.rules else ():
            state = self._world.descriptor(index)
            fitted = self.rule_masks.fitted[index] = self._matcher.fitting(state) if state else 0
            if state and self._denies_entities:
                self._inherited.fit(now_ns, index, state, fitted & denies)
                if fitted & denies:  # its row is forgotten soon after it ends, and its id must stay denied
                    self._history.hear(now_ns, int(self._world.entities.rows[index]["channel"]), state)

    def permitted(self, rows: Ints, now_ns: int) -> Ints:
        """The rows that may cross. It is right even before `notice` has been called in this pass."""
        self._fit(now_ns, np.intersect1d(self._world.changed_by(BORN | DESCRIBED), rows, assume_unique=True))
        verdicts = np.zeros(len(rows), bool)
        sift(self._world.entities, self.rule_masks, rows, now_ns, verdicts)
        return np.compress(verdicts, rows)

    def reason(self, index: int, place: Place) -> str:
        """Why an entity is denied."""
        matched = int(self.rule_masks.fitted[index]) & (
            ~int(self.rule_masks.masks["placed"][0]) | self._matcher.tags(place)
        )
        matched |= int(self.rule_masks.inherited[index])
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
                self._history.hear(now_ns, channel, pdu)
            names, may_cross = self._judge(channel, pdu, lead, now_ns)
            self._matches.update(names if is_counted else ())
            is_permitted &= may_cross
        return is_permitted

    def _judge(self, channel: int, pdu: bytes, lead: bytes, now_ns: int) -> tuple[list[str], bool]:
        """A coupled Attribute PDU speaks of whatever the PDU that leads it does, and is allowed with it."""
        named = self._parties.of(now_ns, channel, lead) if lead and self.is_about_entities else None
        verdicts = [
            (rule, self._matcher.match(rule, 1 << bit, channel, pdu, named) if lead else None)
            for bit, rule in enumerate(self.rules)
        ]
        names = [rule.name for rule, verdict in verdicts if verdict]
        denial = any_of([verdict for rule, verdict in verdicts if rule.denies])
        allowances = [verdict for rule, verdict in verdicts if not rule.denies]
        if denial is None and named and now_ns < self._parties.settled_ns:
            for key in [each.key for each in named.sender + named.others if each.key and each.force is None][:1]:
                self.awaited_key = key
        if denial is not False:
            return names if denial else [*names, UNKNOWN], False
        if allowances and True not in allowances and (pdu is lead or not lead):
            return [NOT_ALLOWED], False
        return names, True

"""Allow and deny rules, for one peer in one direction.

A deny outranks every allow. Where there are allow rules, only what one of them matches may cross. A rule may be
unable to say whether it matches, as for an entity that has never been heard; for a deny, that counts as a match.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Table, layout, wide
from gateway.base.kernel import helper, kernel
from gateway.interest.areas import Areas, new_areas, tags_at, tags_of
from gateway.interest.parties import NOWHERE, Cast, Parties, Party
from gateway.interest.patterns import fits, fits_marking, id_of, is_in_band
from gateway.interest.radios import Radios
from gateway.interest.settings import Rule
from gateway.wire import dis, mentions
from gateway.wire.mentions import Place, leads_attributes
from gateway.world.geodesy import is_near_earth
from gateway.world.rotation import Vector
from gateway.world.table import BORN, DESCRIBED, MAX_ENTITIES, Entities, location_now
from gateway.world.world import World

UNKNOWN = "(cannot be evaluated)"
NOT_ALLOWED = "(not allowed)"
_AGGREGATE_FORCE_AT = 18

_MASKS = layout(("denies", "i8"), ("allows", "i8"), ("placed", "i8"), ("not_allowed", "i8"))


class Ruling(NamedTuple):
    """The rules as they bear on entities, for kernels."""

    masks: Table  # one row
    fitted: Ints  # for each row of the world, the rules that match it wherever it is
    areas: Areas
    matches: Ints


@helper
def permits(ruling: Ruling, index: int, location: Vector, is_counted: bool) -> bool:
    masks = ruling.masks[0]
    if masks["denies"] | masks["allows"] == 0:
        return True
    matched = wide(ruling.fitted[index])
    if matched & masks["placed"]:
        matched &= ~wide(masks["placed"]) | tags_of(ruling.areas, location)
    is_allowed = masks["allows"] == 0 or matched & masks["allows"] != 0
    if is_counted:
        masks["not_allowed"] += not is_allowed and matched == 0
        for rule in range(len(ruling.matches) if matched else 0):
            ruling.matches[rule] += matched >> rule & 1
    return bool(is_allowed and matched & masks["denies"] == 0)


@kernel
def sift(entities: Entities, ruling: Ruling, rows: Ints, now_ns: int, verdicts: Table) -> None:
    for place in range(len(rows)):
        verdicts[place] = permits(ruling, rows[place], location_now(entities, rows[place], now_ns), False)


def _all(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _any(verdicts: list[bool | None]) -> bool | None:
    return True if True in verdicts else None if None in verdicts else False


def _fits_aggregate(rule: Rule, pdu: bytes) -> bool | None:
    """Of what names no parties, only an Aggregate State tells anything about its entities: their force."""
    if pdu[dis.TYPE_AT] != dis.AGGREGATE_TYPE or len(pdu) <= _AGGREGATE_FORCE_AT or not rule.forces:
        return None
    if pdu[_AGGREGATE_FORCE_AT] not in rule.forces:
        return False
    return None if rule.simulators or rule.entity_types or rule.markings or rule.areas else True


class Rules:
    def __init__(
        self,
        world: World,
        radios: Radios,
        rules: tuple[Rule, ...],
        is_addressee: Callable[[int], bool] = lambda origin: False,
    ) -> None:
        """`is_addressee` is as for `Parties`."""
        self._world, self._radios, self.rules = world, radios, rules
        self._parties = Parties(world, is_addressee)
        self._needs_parties = any(rule.is_about_entities for rule in rules)
        self._has_areas = any(rule.areas for rule in rules)
        self.on_denied: Callable[[bytes], None] | None = None
        masks = np.zeros(1, _MASKS)
        for bit, rule in enumerate(rules):
            masks["denies" if rule.denies else "allows"] |= 1 << bit
            masks["placed"] |= bool(rule.areas) << bit
        placed = [(area, 1 << bit) for bit, rule in enumerate(rules) for area in rule.areas]
        areas = new_areas([area for area, _ in placed], [tag for _, tag in placed])
        self.ruling = Ruling(
            masks, np.zeros(MAX_ENTITIES if rules else 0, np.int64), areas, np.zeros(len(rules), np.int64)
        )
        self._matches: Counter[str] = Counter()
        self.fit(world.live_rows())

    def __bool__(self) -> bool:
        return bool(self.rules)

    @property
    def may_bar_entities(self) -> bool:
        """False where the rules are only about other traffic."""
        denies = [rule for rule in self.rules if rule.denies and rule.reaches_entity_state]
        allows = [rule for rule in self.rules if not rule.denies]
        is_open = any(rule.reaches_entity_state and not (rule.is_about_entities or rule.exercises) for rule in allows)
        return bool(denies or (allows and not is_open))

    @property
    def matches(self) -> Counter[str]:
        """By rule, in PDUs."""
        counts = Counter(self._matches)
        counts.update(dict(zip((rule.name for rule in self.rules), self.ruling.matches.tolist(), strict=True)))
        counts.update({NOT_ALLOWED: int(self.ruling.masks["not_allowed"][0])} if self.ruling.masks["allows"][0] else {})
        return counts

    def fit(self, rows: Ints) -> None:
        """Match entities whose descriptors are new."""
        for index in rows.tolist() if self.rules else ():
            state = self._world.descriptor(index)
            self.ruling.fitted[index] = self._fitting(state) if state else 0

    def _fitting(self, state: bytes) -> int:
        """A deny of what is coupled to an entity's state takes the entity with it."""
        pdus, party = dis.split(state), Party(dis.key_at(state), state, None)
        return sum(
            1 << bit
            for bit, rule in enumerate(self.rules)
            if self._fits_entity(rule, party)
            and any(self._fits_header(rule, 0, pdu) for pdu in (pdus if rule.denies else pdus[:1]))
        )

    def permitted(self, rows: Ints, now_ns: int) -> Ints:
        """It may be asked in the very pass that brings an entity, before anyone has called `fit`."""
        self.fit(np.intersect1d(self._world.changed_by(BORN | DESCRIBED), rows, assume_unique=True))
        verdicts = np.zeros(len(rows), bool)
        sift(self._world.entities, self.ruling, rows, now_ns, verdicts)
        return np.compress(verdicts, rows)

    def reason(self, index: int, place: Place) -> str:
        """Why an entity is denied."""
        matched = int(self.ruling.fitted[index]) & (~int(self.ruling.masks["placed"][0]) | self._tags(place))
        names = [rule.name for bit, rule in enumerate(self.rules) if rule.denies and matched >> bit & 1]
        return f'denied by rule "{names[0]}"' if names else "matched by no allow rule"

    def permit(self, channel: int, payload: bytes, is_counted: bool = True, now_ns: int | None = None) -> bool:
        """Whether every PDU of a message or a datagram may cross."""
        if not self.rules:
            return True
        is_permitted, lead = True, b""
        for pdu in dis.split(payload) or [payload]:
            is_framed = dis.is_framed(pdu)
            is_coupled = is_framed and pdu[dis.TYPE_AT] == dis.ATTRIBUTE_TYPE and bool(lead) and leads_attributes(lead)
            lead = lead if is_coupled else pdu if is_framed else b""
            if is_framed and pdu[dis.TYPE_AT] == dis.TRANSMITTER_TYPE:
                self._radios.frequency_hz(channel, pdu)  # for the Signals that follow it
            names, may_cross = self._judge(channel, pdu, lead, now_ns if self._has_areas else None)
            self._matches.update(names if is_counted else ())
            is_permitted &= may_cross
        if is_counted and not is_permitted and self.on_denied:
            self.on_denied(payload)
        return is_permitted

    def _judge(self, channel: int, pdu: bytes, lead: bytes, now_ns: int | None) -> tuple[list[str], bool]:
        """A coupled Attribute PDU speaks of whatever the PDU that leads it does, and is allowed with it."""
        cast = self._parties.of(channel, lead, now_ns) if lead and self._needs_parties else None
        verdicts = [
            (rule, self._match(rule, 1 << bit, channel, pdu, cast) if lead else None)
            for bit, rule in enumerate(self.rules)
        ]
        names = [rule.name for rule, verdict in verdicts if verdict]
        denial = _any([verdict for rule, verdict in verdicts if rule.denies])
        allowances = [verdict for rule, verdict in verdicts if not rule.denies]
        if denial is not False:
            return names if denial else [*names, UNKNOWN], False
        if allowances and True not in allowances and (pdu is lead or not lead):
            return [NOT_ALLOWED], False
        return names, True

    def _match(self, rule: Rule, tag: int, channel: int, pdu: bytes, cast: Cast | None) -> bool | None:
        """A deny looks at all whom a PDU names. An allow looks at its sender, who cannot borrow a target's leave."""
        header = self._fits_header(rule, channel, pdu)
        if header is False or not rule.is_about_entities:
            return header
        if cast is None:
            return _fits_aggregate(rule, pdu)
        verdicts = [
            _all(self._fits_entity(rule, party), self._fits_place(party.place, tag) if rule.areas else True)
            for party in (cast.sender + cast.others if rule.denies else cast.sender)
        ]
        return _all(header, _any(verdicts))

    def _fits_header(self, rule: Rule, channel: int, pdu: bytes) -> bool | None:
        fields = pdu[dis.EXERCISE_AT], pdu[dis.TYPE_AT], mentions.family_of(pdu)
        lists = rule.exercises, rule.pdu_types, rule.families
        if any(each and field not in each for field, each in zip(fields, lists, strict=True)):
            return False
        if not rule.bands:
            return True
        if pdu[dis.TYPE_AT] not in mentions.RADIO_TYPES:
            return False
        frequency_hz = self._radios.frequency_hz(channel, pdu)
        return None if frequency_hz is None else is_in_band(frequency_hz, rule.bands)

    @staticmethod
    def _fits_entity(rule: Rule, party: Party) -> bool | None:
        if rule.simulators and not fits(id_of(party.key), rule.simulators):
            return False
        if not (rule.entity_types or rule.forces or rule.markings):
            return True
        if not party.state:
            return None if party.state is None else False
        return (
            (not rule.entity_types or fits(mentions.type_of(party.state), rule.entity_types))
            and (not rule.forces or party.state[dis.FORCE_AT] in rule.forces)
            and (not rule.markings or fits_marking(mentions.marking_of(party.state), rule.markings))
        )

    def _fits_place(self, place: Place | None, tag: int) -> bool | None:
        if place == NOWHERE:
            return False
        return self._tags(place) & tag != 0 if place is not None and is_near_earth(place) else None

    def _tags(self, place: Place) -> int:
        return int(tags_at(self.ruling.areas, *place))

"""Allow and deny rules, for one peer in one direction.

A deny outranks every allow. Where there are allow rules, only what one of them matches may cross. A rule may be
unable to say whether it matches, as for an entity that has never been heard; for a deny, that counts as a match.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Table, layout, wide
from gateway.base.kernel import helper, kernel
from gateway.interest.areas import Areas, new_areas, tags_at, tags_of
from gateway.interest.patterns import fits, fits_marking, id_of, is_in_band
from gateway.interest.radios import Radios
from gateway.interest.settings import Rule
from gateway.wire import dis, mentions
from gateway.wire.mentions import Place
from gateway.world.geodesy import is_near_earth
from gateway.world.rotation import Vector
from gateway.world.table import MAX_ENTITIES, NONE, Entities, location_now
from gateway.world.world import World

UNKNOWN = "(cannot be evaluated)"
NOT_ALLOWED = "(not allowed)"
_AGGREGATE_FORCE_AT = 18
_NOWHERE = (0.0, 0.0, 0.0)  # the place of what has none, which is in no area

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


class _Party(NamedTuple):
    """An entity that a PDU speaks of. What is None is not known, and an empty state is that of no entity."""

    key: int
    state: bytes | None
    place: Place | None


def _all(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _any(verdicts: list[bool | None]) -> bool | None:
    return True if True in verdicts else None if None in verdicts else False


class Rules:
    def __init__(self, world: World, radios: Radios, rules: tuple[Rule, ...]) -> None:
        self._world, self._radios, self.rules = world, radios, rules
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
            pdus, party = dis.split(state), _Party(dis.key_at(state), state, None) if state else None
            self.ruling.fitted[index] = sum(
                1 << bit
                for bit, rule in enumerate(self.rules)
                if party and any(self._fits_header(rule, 0, pdu) for pdu in pdus) and self._fits_entity(rule, party)
            )

    def permitted(self, rows: Ints, now_ns: int) -> Ints:
        verdicts = np.zeros(len(rows), bool)
        sift(self._world.entities, self.ruling, rows, now_ns, verdicts)
        return np.compress(verdicts, rows)

    def reason(self, index: int, place: Place) -> str:
        """Why an entity is denied."""
        matched = int(self.ruling.fitted[index]) & (~int(self.ruling.masks["placed"][0]) | self._tags(place))
        names = [rule.name for bit, rule in enumerate(self.rules) if rule.denies and matched >> bit & 1]
        return f'denied by rule "{names[0]}"' if names else "matched by no allow rule"

    def permit(self, channel: int, payload: bytes, is_counted: bool = True) -> bool:
        """Whether every PDU of a message or a datagram may cross."""
        if not self.rules:
            return True
        is_permitted, lead = True, b""
        for pdu in dis.split(payload) or [payload]:
            is_coupled = bool(lead) and dis.is_framed(pdu) and pdu[dis.TYPE_AT] == dis.ATTRIBUTE_TYPE
            lead = lead if is_coupled else pdu if dis.is_framed(pdu) else b""
            names, may_cross = self._judge(channel, pdu, lead, is_coupled)
            self._matches.update(names if is_counted else ())
            is_permitted &= may_cross
        return is_permitted

    def _judge(self, channel: int, pdu: bytes, lead: bytes, is_coupled: bool) -> tuple[list[str], bool]:
        """A coupled Attribute PDU speaks of whatever the PDU that leads it does, and is allowed with it."""
        verdicts = [(rule, self._match(rule, 1 << bit, channel, pdu, lead)) for bit, rule in enumerate(self.rules)]
        names = [rule.name for rule, verdict in verdicts if verdict]
        denial = _any([verdict for rule, verdict in verdicts if rule.denies])
        allowances = [verdict for rule, verdict in verdicts if not rule.denies]
        if denial is not False:
            return names if denial else [*names, UNKNOWN], False
        if allowances and True not in allowances and not is_coupled:
            return [NOT_ALLOWED], False
        return names, True

    def _match(self, rule: Rule, tag: int, channel: int, pdu: bytes, lead: bytes) -> bool | None:
        if not lead:
            return None
        header = self._fits_header(rule, channel, pdu)
        is_about_entities = rule.simulators or rule.entity_types or rule.forces or rule.markings or rule.areas
        if header is False or not is_about_entities:
            return header
        pdu_type = lead[dis.TYPE_AT]
        has_force = pdu_type == dis.AGGREGATE_TYPE and len(lead) > _AGGREGATE_FORCE_AT
        if has_force and rule.forces and lead[_AGGREGATE_FORCE_AT] not in rule.forces:
            return False
        if pdu_type in mentions.GROUP_TYPES or not 0 < pdu_type <= mentions.LAST_STANDARD_TYPE:
            return None
        verdicts = [
            _all(self._fits_entity(rule, party), self._fits_place(party.place, tag) if rule.areas else True)
            for party in self._parties(channel, lead)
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
    def _fits_entity(rule: Rule, party: _Party) -> bool | None:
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
        if place == _NOWHERE:
            return False
        return self._tags(place) & tag != 0 if place is not None and is_near_earth(place) else None

    def _tags(self, place: Place) -> int:
        return int(tags_at(self.ruling.areas, *place))

    def _parties(self, channel: int, pdu: bytes) -> Iterator[_Party]:
        """A PDU's sender counts as a party even where it is no entity, and so does the place that it names."""
        named, place = mentions.mentions(pdu), mentions.location_of(pdu)
        if dis.is_entity_state(pdu):
            yield _Party(dis.key_at(pdu), pdu, place)
            return
        is_placed = place is not None and is_near_earth(place)
        if len(pdu) >= dis.ID_AT + 6 and named.issuer is None:
            yield _Party(dis.key_at(pdu), b"", place if is_placed else _NOWHERE)
        for key in (named.issuer, *named.targets, named.munition):
            if key is None:
                continue
            index = self._world.find_anywhere(channel, key)
            if index != NONE:
                yield _Party(key, self._world.descriptor(index), self._world.location(index))
            elif key == named.munition or pdu[dis.TYPE_AT] in mentions.MANAGEMENT_TYPES:
                yield _Party(key, b"", _NOWHERE)
            else:
                yield _Party(key, None, None)
            if key == named.issuer and is_placed:
                yield _Party(key, self._world.descriptor(index) if index != NONE else None, place)

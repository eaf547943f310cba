"""Whether a rule matches a PDU or an entity. None means that it cannot be told."""

from gateway.base.selector import Traits, all_of, any_of
from gateway.interest.areas import Areas, tags_at
from gateway.interest.lore import Lore
from gateway.interest.parties import NOWHERE, Cast, party_of
from gateway.interest.settings import Rule, is_in_band
from gateway.wire import dis, mentions
from gateway.wire.mentions import Place
from gateway.world.geodesy import is_near_earth


class Matcher:
    def __init__(self, rules: tuple[Rule, ...], lore: Lore, areas: Areas) -> None:
        """Each area is tagged with the bit of its rule."""
        self._rules, self._lore, self._areas = rules, lore, areas

    def fitting(self, state: bytes) -> int:
        """The rules that match an entity wherever it is. A deny of what is coupled to its state takes it too."""
        pdus, party = dis.split(state), party_of(state)
        return sum(
            1 << bit
            for bit, rule in enumerate(self._rules)
            if rule.selector.matches_all(party)
            and any(self._fits_header(rule, 0, pdu) for pdu in (pdus if rule.denies else pdus[:1]))
        )

    def match(self, rule: Rule, tag: int, channel: int, pdu: bytes, cast: Cast | None) -> bool | None:
        """A deny looks at all whom a PDU names. An allow looks at its sender, who cannot borrow a target's leave."""
        header = self._fits_header(rule, channel, pdu)
        if header is False or not rule.is_about_entities:
            return header
        if cast is None:
            return None
        parties = cast.sender + cast.others if rule.denies else cast.sender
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

    def _fits_party(self, rule: Rule, tag: int, party: Traits) -> bool | None:
        return all_of([rule.selector.matches_all(party), self._fits_place(party.place, tag) if rule.areas else True])

    def _fits_header(self, rule: Rule, channel: int, pdu: bytes) -> bool | None:
        fields = pdu[dis.EXERCISE_AT], pdu[dis.TYPE_AT], mentions.family_of(pdu)
        lists = rule.exercises, rule.pdu_types, rule.families
        if any(each and field not in each for field, each in zip(fields, lists, strict=True)):
            return False
        if not rule.bands:
            return True
        if pdu[dis.TYPE_AT] not in mentions.RADIO_TYPES:
            return False
        frequency_hz = self._lore.frequency_hz(channel, pdu)
        return None if frequency_hz is None else is_in_band(frequency_hz, rule.bands)

    def _fits_place(self, place: Place | None, tag: int) -> bool | None:
        if place == NOWHERE:
            return False
        return self.tags(place) & tag != 0 if place is not None and is_near_earth(place) else None

    def tags(self, place: Place) -> int:
        return int(tags_at(self._areas, *place))

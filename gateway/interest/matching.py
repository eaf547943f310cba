"""Whether a rule matches a PDU or an entity. None means that it cannot be told."""

from gateway.interest.areas import Areas, tags_at
from gateway.interest.parties import NOWHERE, Cast, Party
from gateway.interest.patterns import fits, fits_marking, id_of, is_in_band
from gateway.interest.radios import Radios
from gateway.interest.settings import Rule
from gateway.wire import dis, mentions
from gateway.wire.mentions import Place
from gateway.world.geodesy import is_near_earth

_AGGREGATE_FORCE_AT = 18


def all_of(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def any_of(verdicts: list[bool | None]) -> bool | None:
    return True if True in verdicts else None if None in verdicts else False


def _fits_aggregate(rule: Rule, pdu: bytes) -> bool | None:
    """Of what names no parties, only an Aggregate State tells anything about its entities: their force."""
    if pdu[dis.TYPE_AT] != dis.AGGREGATE_TYPE or len(pdu) <= _AGGREGATE_FORCE_AT or not rule.forces:
        return None
    if pdu[_AGGREGATE_FORCE_AT] not in rule.forces:
        return False
    return None if rule.simulators or rule.entity_types or rule.markings or rule.areas else True


class Matcher:
    def __init__(self, rules: tuple[Rule, ...], radios: Radios, areas: Areas) -> None:
        """Each area is tagged with the bit of its rule."""
        self._rules, self._radios, self._areas = rules, radios, areas

    def fitting(self, state: bytes) -> int:
        """The rules that match an entity wherever it is. A deny of what is coupled to its state takes it too."""
        pdus, party = dis.split(state), Party(dis.key_at(state), state, None)
        return sum(
            1 << bit
            for bit, rule in enumerate(self._rules)
            if self._fits_entity(rule, party)
            and any(self._fits_header(rule, 0, pdu) for pdu in (pdus if rule.denies else pdus[:1]))
        )

    def match(self, rule: Rule, tag: int, channel: int, pdu: bytes, cast: Cast | None) -> bool | None:
        """A deny looks at all whom a PDU names. An allow looks at its sender, who cannot borrow a target's leave."""
        header = self._fits_header(rule, channel, pdu)
        if header is False or not rule.is_about_entities:
            return header
        if cast is None:
            return _fits_aggregate(rule, pdu)
        verdicts = [
            all_of([self._fits_entity(rule, party), self._fits_place(party.place, tag) if rule.areas else True])
            for party in (cast.sender + cast.others if rule.denies else cast.sender)
        ]
        return all_of([header, any_of(verdicts)])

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
        return self.tags(place) & tag != 0 if place is not None and is_near_earth(place) else None

    def tags(self, place: Place) -> int:
        return int(tags_at(self._areas, *place))

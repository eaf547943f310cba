"""Which messages matter to one peer. Shots and emissions follow their entity or their place; the rest cross."""

from gateway.base.clock import SECOND
from gateway.base.recent import Recent
from gateway.interest import zones
from gateway.interest.parties import TrafficHistory
from gateway.interest.relevance import FAR, Relevance
from gateway.interest.settings import is_in_band
from gateway.interest.subscription import simulator_of
from gateway.wire import dis, emissions, mentions
from gateway.wire.mentions import Place
from gateway.world.dead_reckoning import MAX_DISTANCE_M
from gateway.world.geodesy import is_near_earth
from gateway.world.messages import Message
from gateway.world.rotation import dot, length, plus
from gateway.world.table import BORN, LIVE, NONE
from gateway.world.world import World

MAX_SHOTS = 2**14  # Fires remembered, so that their Detonations cross too
AWAITED_NS = 12 * SECOND
_FOLLOWERS = frozenset({*dis.SHOT_TYPES, dis.EMISSION_TYPE, dis.DESIGNATOR_TYPE, dis.IFF_TYPE})
_DEALINGS = frozenset({*range(5, 11), mentions.TRANSFER_TYPE, 36})  # logistics, ownership and IsPartOf


class EventRelevance:
    """Judges each message against the peer's subscription, and remembers the shots whose Fire has crossed."""

    def __init__(self, world: World, relevance: Relevance, history: TrafficHistory) -> None:
        self._world, self._relevance, self._history = world, relevance, history
        self._fired: Recent[bytes, int] = Recent(MAX_SHOTS)
        self._awaited: Recent[tuple[int, int], int] = Recent(MAX_SHOTS)  # when a shot named an entity not yet heard

    def notice(self, now_ns: int) -> None:
        """Pin the entities that a shot named before they were heard, as a Fire does its missile."""
        awaited = self._awaited
        while awaited and now_ns - awaited[oldest := next(iter(awaited))] > AWAITED_NS:
            del awaited[oldest]
        for index in self._world.changed_by(BORN).tolist() if awaited and self._world.has_changes else ():
            row = self._world.entities.rows[index]
            if awaited.pop((int(row["channel"]), int(row["key"])), None) is not None:
                self._relevance.pin(now_ns, index)

    def matters(self, now_ns: int, message: Message) -> bool:
        """As a side effect, an entity that engages one of the peer's own is pinned."""
        pdu, subscription = message.data, self._relevance.subscription
        if not dis.is_framed(pdu):
            return True
        pdu_type = pdu[dis.TYPE_AT]
        if self._world.stand_in_simulators and self._is_for_stand_ins(pdu):
            return False
        if subscription.pdu_types is not None and pdu_type not in subscription.pdu_types:
            return pdu.endswith(dis.ANNEX_TAG)
        if pdu_type in _FOLLOWERS and subscription.is_choosy:
            return self._follows(now_ns, message)
        if pdu_type in _DEALINGS and subscription.is_choosy:
            self._introduce_parties(now_ns, message)
        if pdu_type in mentions.RADIO_TYPES and (subscription.bands is not None or not subscription.intercom):
            frequency_hz = self._history.frequency_hz(message.channel, pdu)
            if frequency_hz is not None and mentions.is_intercom(frequency_hz):
                return subscription.intercom
            return frequency_hz is None or subscription.bands is None or is_in_band(frequency_hz, subscription.bands)
        return subscription.intercom or pdu_type not in mentions.INTERCOM_TYPES

    def _is_for_stand_ins(self, pdu: bytes) -> bool:
        """Whether all of a PDU's targets are stand-ins. An emission never counts, since real entities hear it too."""
        targets = () if pdu[dis.TYPE_AT] == dis.EMISSION_TYPE else mentions.mentions(pdu).targets
        made_up = self._world.stand_in_simulators.values()
        return bool(targets) and all(key >> 16 & 0xFFFF_FFFF in made_up for key in targets)

    def _introduce_parties(self, now_ns: int, message: Message) -> None:
        """The peer cannot take over, or deal with, an entity that it was never shown."""
        named, is_transfer = mentions.mentions(message.data), message.data[dis.TYPE_AT] == mentions.TRANSFER_TYPE
        if is_transfer or self._is_aimed(message, named.targets, []):
            for key in (named.issuer, *named.targets):
                self._pin(now_ns, message.channel, key, self._row(message, key))

    def _follows(self, now_ns: int, message: Message) -> bool:
        relevance, pdu, pdu_type = self._relevance, message.data, message.data[dis.TYPE_AT]
        named, places = mentions.mentions(pdu), _places(pdu)
        issuer, munition = (self._row(message, key) for key in (named.issuer, named.munition))
        if is_aimed := self._is_aimed(message, named.targets, places):
            self._pin(now_ns, message.channel, named.issuer, issuer)
            self._pin(now_ns, message.channel, named.munition, munition)
        if pdu_type == dis.EMISSION_TYPE and issuer != NONE and emissions.is_radiating(pdu):
            relevance.radiates(now_ns, issuer)
        struck = [self._row(message, key) for key in named.targets] if pdu_type in dis.SHOT_TYPES else []
        matters = (
            is_aimed
            or relevance.subscription.is_blind
            or (issuer == NONE and not places)  # nothing says where it is
            or any(index != NONE and relevance.detail_of(index) >= FAR for index in (issuer, munition, *struck))
            or any(relevance.is_within(place, zones.FAR) for place in places)
            or (pdu_type in dis.SHOT_TYPES and any(map(relevance.endangers, places)))
        )
        if pdu_type == dis.FIRE_TYPE and matters and (shot := mentions.shot_id(pdu)):
            self._fired[shot] = now_ns
        return matters or (pdu_type == dis.DETONATION_TYPE and mentions.shot_id(pdu) in self._fired)

    def _is_aimed(self, message: Message, targets: list[int], places: list[Place]) -> bool:
        """Whether a PDU is aimed at one of the peer's own entities; or, with no target, at the ground near them."""
        relevance = self._relevance
        if not targets:
            return bool(places) and relevance.is_within(places[-1], zones.NEAR)
        rows = (self._row(message, key) for key in targets if simulator_of(key) in relevance.heard.simulators)
        return any(index == NONE or not relevance.is_offered(index) for index in rows)

    def _pin(self, now_ns: int, channel: int, key: int | None, index: int) -> None:
        if index != NONE and self._world.entities.rows[index]["life"] == LIVE:
            self._relevance.pin(now_ns, index)
        elif key is not None:
            self._awaited[channel, key] = now_ns

    def _row(self, message: Message, key: int | None) -> int:
        return NONE if key is None else self._world.find_anywhere(message.channel, key)


def _places(pdu: bytes) -> list[Place]:
    """Where a PDU happens. For a Fire that gives its range, the last is where the round will land."""
    place = mentions.location_of(pdu)
    if place is None or not 0 < length(place) < MAX_DISTANCE_M:
        return []
    if pdu[dis.TYPE_AT] != dis.FIRE_TYPE or not is_near_earth(place) or not (aim := mentions.aim_of(pdu)):
        return [place]
    velocity, range_m = aim
    level = plus(velocity, place, -dot(velocity, place) / dot(place, place))
    if not (0 < range_m < 1e6 and 0 < length(level) < 1e6):
        return [place]
    landing = plus(place, level, range_m / length(level))
    return [place, plus((0.0, 0.0, 0.0), landing, length(place) / length(landing))]

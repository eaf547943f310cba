"""The entities, things and places that a PDU speaks of, as rules see them."""

from collections.abc import Iterator
from typing import NamedTuple

from gateway.base.arrays import Table
from gateway.base.clock import NEVER, SECOND
from gateway.base.recent import Recent
from gateway.base.selector import NO_FORCE, NO_MARKING, NO_TYPE, Traits
from gateway.interest.aggregation.labels import FIRST_SITE
from gateway.wire import aggregate, dis, dis_places, mentions, status
from gateway.wire.records import Role
from gateway.world.geodesy import is_near_earth
from gateway.world.query import traits_of
from gateway.world.table import LIVE, NONE, location_now
from gateway.world.world import World

MAX_RADIOS, MAX_THINGS, MAX_LAUNCHES = 2**17, 2**17, 2**16
KEPT_BYTES = dis.STATE_BYTES
SPENT_NS = 2 * SECOND  # after its Detonation, for which a munition may still report

EntityName = tuple[int, int]  # a channel and a key

NOWHERE = (0.0, 0.0, 0.0)  # the place of a thing that has none, which no rule can match


class Launch(NamedTuple):
    shooter: int
    spent_ns: int | None


class TrafficHistory:
    """What rules need to know that the entity table does not hold, learnt from the messages that pass.

    Each table forgets what it was told longest ago.
    """

    def __init__(self) -> None:
        # The start of the last PDU to give the force or the place of something that is not in the table.
        self.entities: Recent[EntityName, bytes] = Recent(MAX_THINGS)
        self.things: Recent[EntityName, bytes] = Recent(MAX_THINGS)
        self._launches: Recent[EntityName, Launch] = Recent(MAX_LAUNCHES)
        self._frequencies_hz: Recent[tuple[int, bytes], int] = Recent(MAX_RADIOS)

    def hear(self, now_ns: int, channel: int, pdu: bytes) -> None:
        if len(pdu) < dis.ID_AT + 20:
            return
        pdu_type, name = pdu[dis.TYPE_AT], (channel, dis.key_at(pdu))
        if pdu_type in (dis.FIRE_TYPE, dis.DETONATION_TYPE):
            if mentions.is_entity(munition := dis.key_at(pdu, mentions.MUNITION_AT)) and munition != name[1]:
                self._launches[channel, munition] = Launch(name[1], None if pdu_type == dis.FIRE_TYPE else now_ns)
        elif pdu_type == dis.ENTITY_STATE_TYPE and len(pdu) >= dis.STATE_BYTES:
            self.entities[name] = pdu[:KEPT_BYTES]
        elif pdu_type == dis.TRANSMITTER_TYPE:
            self._tune(channel, pdu)
            if self.things.get(name, pdu)[dis.TYPE_AT] == pdu_type:  # or it is an object's radio
                self.things[name] = pdu[:KEPT_BYTES]
        elif pdu_type in dis_places.FORCES:
            self.things[name] = pdu[:KEPT_BYTES]

    def shooter_of(self, now_ns: int, name: EntityName) -> int | None:
        launch = self._launches.get(name)
        return launch.shooter if launch and (launch.spent_ns is None or now_ns - launch.spent_ns < SPENT_NS) else None

    def frequency_hz(self, channel: int, pdu: bytes) -> int | None:
        """A Signal or a Receiver does not say, and goes by its radio's last Transmitter."""
        if pdu[dis.TYPE_AT] == dis.TRANSMITTER_TYPE:
            return mentions.frequency_of(pdu)
        return self._frequencies_hz.get((channel, status.transmitter_of(pdu)))

    def _tune(self, channel: int, transmitter: bytes) -> None:
        radio = channel, status.transmitter_of(transmitter)
        self._frequencies_hz.pop(radio, None)
        if (frequency_hz := mentions.frequency_of(transmitter)) is not None:
            self._frequencies_hz[radio] = frequency_hz


class NamedParties(NamedTuple):
    sender: list[Traits]  # where it is, and again at each place that the PDU names
    others: list[Traits]


def party_of(pdu: bytes) -> Traits:
    """What an Entity State, or a PDU about some other thing, says of its subject."""
    pdu_type, force, entity_type, marking = pdu[dis.TYPE_AT], mentions.force_of(pdu), NO_TYPE, NO_MARKING
    if pdu_type == dis.ENTITY_STATE_TYPE:
        return traits_of(pdu)._replace(place=mentions.location_of(pdu))
    if pdu_type == dis.AGGREGATE_TYPE:
        marking = aggregate.marking_of(pdu).decode("latin-1").strip()
    place = next(
        filter(is_near_earth, mentions.locations_of(pdu)), None if pdu_type in dis_places.LOCATIONS else NOWHERE
    )
    return Traits(dis.key_at(pdu), NO_FORCE if force is None else force, entity_type, marking, place)


class Parties:
    def __init__(self, world: World, history: TrafficHistory, is_addressee: Table) -> None:
        """`is_addressee` is true of the ports on the side to which traffic goes, whose entities are no news there."""
        self._world, self._history, self._is_addressee = world, history, is_addressee
        self.settled_ns = NEVER  # from when every entity has been heard, so that an unheard id is no entity's

    def of(self, now_ns: int, channel: int, pdu: bytes) -> NamedParties | None:
        """None where the PDU does not say."""
        if not mentions.names_its_parties(pdu):
            return None
        pdu_type, named = pdu[dis.TYPE_AT], mentions.mentions(pdu)
        is_management = pdu_type in mentions.MANAGEMENT_TYPES
        if pdu_type == dis.ENTITY_STATE_TYPE:
            return NamedParties([party_of(pdu)], self.relatives(now_ns, channel, pdu))
        if pdu_type in mentions.THING_TYPES:
            sender = self._thing(channel, pdu)
        elif named.issuer is None:
            sender = Traits(dis.key_at(pdu), NO_FORCE, NO_TYPE, NO_MARKING, NOWHERE)
        else:
            sender = self._entity(now_ns, channel, named.issuer, is_management)
        others = list(self._others(now_ns, channel, named.targets, is_management))
        others += self._others(now_ns, channel, [named.munition] if named.munition else [], True)
        others += self._shooter(now_ns, channel, named.issuer)
        others += _listed(pdu, sender)
        places = filter(is_near_earth, mentions.locations_of(pdu))
        return NamedParties([sender, *(sender._replace(place=place) for place in places)], others)

    def relatives(self, now_ns: int, channel: int, state: bytes) -> list[Traits]:
        """Whoever fired an entity, and those that its state names, such as what carries it."""
        named = mentions.mentions(state).targets if state[dis.PARTS_AT] else []
        return [*self._others(now_ns, channel, named, False), *self._shooter(now_ns, channel, dis.key_at(state))]

    def _shooter(self, now_ns: int, channel: int, munition: int | None) -> Iterator[Traits]:
        shooter = None if munition is None else self._history.shooter_of(now_ns, (channel, munition))
        return self._others(now_ns, channel, [shooter] if shooter and mentions.is_entity(shooter) else [], False)

    def _others(self, now_ns: int, channel: int, keys: list[int], may_be_no_entity: bool) -> Iterator[Traits]:
        for key in keys:
            index = self._world.find_anywhere(channel, key)
            if index == NONE or not self._is_addressee[self._world.entities.rows[index]["origin"]]:
                yield self._entity(now_ns, channel, key, may_be_no_entity)

    def _entity(self, now_ns: int, channel: int, key: int, may_be_no_entity: bool) -> Traits:
        world, name = self._world, (channel, key)
        if (index := world.find_anywhere(channel, key)) != NONE:
            is_live = world.entities.rows[index]["life"] == LIVE
            place = location_now(world.entities, index, now_ns) if is_live else world.location(index)
            return party_of(world.descriptor(index))._replace(place=place)
        if state := self._history.entities.get(name):
            return party_of(state)._replace(place=None)
        is_no_entity, thing = may_be_no_entity or now_ns >= self.settled_ns, self._history.things.get(name)
        if thing and (is_no_entity or thing[dis.TYPE_AT] != dis.TRANSMITTER_TYPE):
            return party_of(thing)
        return Traits(key, NO_FORCE, NO_TYPE, NO_MARKING, NOWHERE) if is_no_entity else Traits(key)

    def _thing(self, channel: int, pdu: bytes) -> Traits:
        """A minefield's other PDUs go by its state. Its mines are not given away before that has been heard."""
        if not mentions.MINEFIELD_STATE_TYPE < pdu[dis.TYPE_AT] < dis.ENVIRONMENTAL_PROCESS_TYPE:
            return party_of(pdu)
        if state := self._history.things.get((channel, dis.key_at(pdu))):
            return party_of(state)
        is_data = pdu[dis.TYPE_AT] == mentions.MINEFIELD_DATA_TYPE
        return party_of(pdu)._replace(force=None, place=None) if is_data else party_of(pdu)


def _listed(pdu: bytes, thing: Traits) -> list[Traits]:
    """The members or the mines that a thing gives only by type. Those of a gateway's aggregate might be anyone."""
    if pdu[dis.TYPE_AT] not in (dis.AGGREGATE_TYPE, mentions.MINEFIELD_STATE_TYPE, mentions.MINEFIELD_DATA_TYPE):
        return []
    is_ours = pdu[dis.TYPE_AT] == dis.AGGREGATE_TYPE and int.from_bytes(pdu[dis.ID_AT : dis.ID_AT + 2]) >= FIRST_SITE
    member = Traits(None, thing.force) if is_ours else thing._replace(marking=NO_MARKING)
    types = [at for at, role in dis_places.places(pdu) if role is Role.TYPE][pdu[dis.TYPE_AT] == dis.AGGREGATE_TYPE :]
    return [member._replace(entity_type=mentions.type_of(pdu, at)) for at in types]

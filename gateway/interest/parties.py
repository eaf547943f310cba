"""The entities and places that a PDU speaks of, as rules see them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gateway.wire import dis, mentions
from gateway.wire.mentions import Place
from gateway.world.geodesy import is_near_earth
from gateway.world.table import LIVE, NONE, location_now
from gateway.world.world import World

NOWHERE = (0.0, 0.0, 0.0)  # the place of what has none, which is in no area


class Party(NamedTuple):
    """What is None is not known, and an empty state is that of no entity."""

    key: int
    state: bytes | None
    place: Place | None


class Cast(NamedTuple):
    sender: list[Party]  # where it is, and again at the place that the PDU names
    others: list[Party]


class Parties:
    def __init__(self, world: World, is_addressee: Callable[[int], bool]) -> None:
        """`is_addressee` is true of the ports on the side to which traffic goes, whose entities are no news there."""
        self._world, self._is_addressee = world, is_addressee

    def of(self, channel: int, pdu: bytes, now_ns: int | None) -> Cast | None:
        """None where the PDU does not say. Given a time, entities are dead reckoned to it."""
        if not mentions.names_its_parties(pdu):
            return None
        key, place = dis.key_at(pdu), mentions.location_of(pdu)
        if dis.is_entity_state(pdu):
            return Cast([Party(key, pdu, place)], [])
        named, is_management = mentions.mentions(pdu), pdu[dis.TYPE_AT] in mentions.MANAGEMENT_TYPES
        index = self._world.find_anywhere(channel, key) if mentions.has_issuer(pdu) else NONE
        sender = [self._party(key, index, named.issuer is None or is_management, now_ns)]
        if place is not None and is_near_earth(place):
            sender.append(sender[0]._replace(place=place))
        return Cast(sender, list(self._others(channel, named, is_management, now_ns)))

    def _others(
        self, channel: int, named: mentions.Mentions, is_management: bool, now_ns: int | None
    ) -> Iterator[Party]:
        for key in [*named.targets, named.munition] if named.munition else named.targets:
            index = self._world.find_anywhere(channel, key)
            if index == NONE or not self._is_addressee(int(self._world.entities.rows[index]["origin"])):
                yield self._party(key, index, is_management or key not in named.targets, now_ns)

    def _party(self, key: int, index: int, may_be_no_entity: bool, now_ns: int | None) -> Party:
        world = self._world
        if index == NONE:
            return Party(key, b"", NOWHERE) if may_be_no_entity else Party(key, None, None)
        if now_ns is None or world.entities.rows[index]["life"] != LIVE:
            return Party(key, world.descriptor(index), world.location(index))
        return Party(key, world.descriptor(index), location_now(world.entities, index, now_ns))

"""What comes from one peer, between its port and the world: inbound rules, aggregates, and exact datagrams."""

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import NEVER
from gateway.interest.aggregation.gallery import Gallery
from gateway.interest.gate import Gate
from gateway.interest.rules import Rules
from gateway.lan.listening import Ear
from gateway.lan.settings import LanSettings
from gateway.site.commons import Commons
from gateway.world.messages import Kind, Message
from gateway.world.table import MAX_PORTS, RELEASED, stir

MAX_CHANNELS = 16  # of exact datagrams that are interpreted


class Arrivals:
    """Exact datagrams reach the LANs untouched. Rules and a hub's other peers need the entities in them, though, so
    they are also heard as if on a LAN of their own, which is offstage: no real LAN is shown what it takes in.
    """

    def __init__(self, commons: Commons, name: str, now_ns: int) -> None:
        self._commons, self._world, self._name, self._now_ns = commons, commons.world, name, now_ns
        self._origins = np.zeros(MAX_PORTS, bool)
        self.gate = Gate(self._world, self._origins, Rules(self._world, commons.lore, ()))
        self.origin, self.gallery_origin = self._open(False), self._open(False)
        self.gallery = Gallery(self._world, self.gallery_origin, name)
        self._ears: dict[int, tuple[int, Ear]] = {}
        self.is_relayed = self.has_new_origins = False
        self.is_named_by_rules = False  # outbound rules must know the peer's entities, to let shots at them cross
        self._is_held, self._unread = False, 0

    @property
    def refused(self) -> dict[str, int]:
        return {reason: count for reason, count in (("denied", self.gate.denied), ("channels", self._unread)) if count}

    @property
    def origins(self) -> list[int]:
        return [self.origin, self.gallery_origin, *self.interpreted_origins]

    @property
    def interpreted_origins(self) -> list[int]:
        return [origin for origin, _ in self._ears.values()]

    @property
    def deadline_ns(self) -> int:
        ears_ns = min([ear.deadline_ns for _, ear in self._ears.values()]) if self._ears else NEVER
        return min(self.gate.deadline_ns, self.gallery.deadline_ns, ears_ns)

    def write(self, now_ns: int, is_lost: bool) -> None:
        self._now_ns = now_ns
        if is_lost != self._is_held:
            self._is_held = is_lost
            (self.gallery.hold if is_lost else self.gallery.carry_on)(now_ns)
        if self.gallery.groups or now_ns >= self.gallery.deadline_ns:
            self.gallery.write(now_ns)
        for channel, (origin, ear) in self._ears.items():
            for message in self._world.messages:
                if message.kind is Kind.EVENT and message.channel == channel and message.origin != origin:
                    ear.obey(now_ns, message.time_ns, message.data)
            ear.expire(now_ns)
        self.gate.write(now_ns)

    def restart(self, now_ns: int) -> None:
        self.gallery.end_all(now_ns)
        self.gallery = Gallery(self._world, self.gallery_origin, self._name)

    def close(self, now_ns: int, will_return: bool) -> None:
        """The entities of a peer that will return end without a word, since simulators wait longer than that takes."""
        self.gallery.end_all(now_ns)
        for origin in self.origins:
            if will_return and origin != self.gallery_origin:
                stir(self._world.entities, origin, RELEASED, now_ns)
            self._world.close_port(now_ns, origin)

    def _open(self, is_offstage: bool) -> int:
        origin = self._world.open_port(self._now_ns, is_offstage, self._admit)
        self._origins[origin] = True
        return origin

    def _admit(self, message: Message) -> Message | None:
        if message.kind is Kind.DATAGRAM and (self.is_relayed or self.gate.rules or self.is_named_by_rules):
            self._interpret(message)
        return self.gate.admit(message)

    def _interpret(self, datagram: Message) -> None:
        if datagram.channel not in self._ears:
            if len(self._ears) >= MAX_CHANNELS:
                self._unread += 1
                return
            settings = LanSettings(f"{self._name} (peer)", datagram.channel)
            origin, self.has_new_origins = self._open(True), True
            self._ears[datagram.channel] = origin, Ear(self._world, origin, settings, self._commons.journal)
        self._ears[datagram.channel][1].hear(self._now_ns, Batch.of([datagram.data], datagram.time_ns))

"""What rules need to know that the entity table does not hold, learnt from the messages that pass.

Each table forgets what it was told longest ago.
"""

from typing import NamedTuple

from gateway.base.clock import SECOND
from gateway.base.recent import Recent
from gateway.wire import dis, dis_places, mentions, status

MAX_RADIOS, MAX_THINGS, MAX_LAUNCHES = 2**17, 2**17, 2**16
KEPT_BYTES = dis.STATE_BYTES
SPENT_NS = 2 * SECOND  # after its Detonation, for which a munition may still report

Name = tuple[int, int]  # a channel and a key


class Launch(NamedTuple):
    shooter: int
    spent_ns: int | None


class Lore:
    def __init__(self) -> None:
        # The start of the last PDU to give the force or the place of something that is not in the table.
        self.entities: Recent[Name, bytes] = Recent(MAX_THINGS)
        self.things: Recent[Name, bytes] = Recent(MAX_THINGS)
        self._launches: Recent[Name, Launch] = Recent(MAX_LAUNCHES)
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

    def shooter_of(self, now_ns: int, name: Name) -> int | None:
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

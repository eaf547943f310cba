"""All that is not entity state passes between ports as messages."""

import zlib
from dataclasses import dataclass
from enum import Enum, auto

from gateway.base.outcomes import Quality
from gateway.wire import dis, shots


class MessageKind(Enum):
    EVENT = auto()
    VOICE = auto()
    STATUS = auto()  # has a subject, and replaces the last report on it
    BULK = auto()
    DATAGRAM = auto()  # a whole datagram from a peer in exact fidelity
    RUN = auto()  # several such datagrams, each of one Entity State
    SILENCE = auto()  # no PDU: the subject's heartbeat has stopped


@dataclass(frozen=True, slots=True)
class Message:
    origin: int  # the number of the port that it came in on
    channel: int
    kind: MessageKind
    time_ns: int
    data: bytes  # a PDU, with any that are coupled to it
    subject: bytes = b""
    repeat_ns: int = 0  # a status report that is to be regenerated at this interval
    # For speech that a peer has recoded: its quality and the codec's bytes, which are None if those were lost.
    coded: tuple[Quality, bytes | None] | None = None
    # For an event that is sent again to a hub's new host, which must relay it and not repeat it on its own LANs.
    was_said_here: bool = False
    was_said_there: bool = False
    sizes: tuple[int, ...] = ()  # of the datagrams of a run, whose data is all of them

    @property
    def count(self) -> int:
        return len(self.sizes) or 1


EXACT_KINDS = MessageKind.DATAGRAM, MessageKind.RUN


def channel_id(name: str) -> int:
    """Channels are known by a hash of their name, so that sites need not agree on a list of them."""
    return zlib.crc32(name.encode())


def may_hold_shots(message: Message) -> bool:
    """A quick test, for a Fire or a Detonation, or a datagram that bundles several PDUs."""
    data = message.data
    if len(data) < shots.FIRE_BYTES:
        return False
    if message.kind is MessageKind.DATAGRAM:
        return data[dis.TYPE_AT] in shots.KINDS or data[dis.LENGTH_AT] << 8 | data[dis.LENGTH_AT + 1] != len(data)
    return data[dis.TYPE_AT] in shots.KINDS and message.kind is MessageKind.EVENT

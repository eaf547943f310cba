"""The stream on which two gateways talk of themselves, and the numbers by which they name the shots between them."""

from typing import NamedTuple

from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.outcomes import Fate
from gateway.link.contract import Packet
from gateway.link.link import Link
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.records import MANAGEMENT_STREAM, RecordKind, RecordWriter
from gateway.world.messages import Message

# Entity state would fill any line. So what has waited this long for a quiet moment takes a part of state's room.
PATIENCE_NS, OVERDUE_SHARE = 300 * MILLISECOND, 0.25
QUIET_NS = 150 * MILLISECOND  # longer than speech waits between two packets


class Passage(NamedTuple):
    """A message that may hold shots, as it enters or leaves a stream. Both ends see those of a stream in one order."""

    stream: int
    message: Message
    fate: Fate | None = None  # if it was dropped as it came


class ManagementStream:
    """The stream to one process of the peer. The site empties `inbox`, `sent` and `received` in each pass."""

    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link, self._writer = link, RecordWriter(link, MANAGEMENT_STREAM, ledger)
        self.inbox: list[bytes] = []
        self.sent: list[Passage] = []
        self.received: list[Passage] = []
        self._unsent = bytearray()  # kept from the link, which would ask for a packet at once
        self._written_ns = NEVER  # of the oldest of those bytes

    @property
    def is_open(self) -> bool:
        """False while earlier records wait for the line, or cannot reach the peer."""
        return self._link.up and self._writer.is_open and not self._unsent

    def write(self, now_ns: int, payload: bytes) -> int:
        """Returns the most that it adds to the line, with the headers of its packets and of their acknowledgements."""
        self._writer.add(RecordKind.MANAGEMENT, 0, payload)
        block, link = self._writer.compress(), self._link
        self._unsent += block
        self._written_ns = min(self._written_ns, now_ns)
        return len(block) + 2 * link.overhead_bytes * -(-len(block) // link.packet_bytes)

    def due_ns(self, busy_ns: int) -> int:
        """When it wants a packet of its own. `busy_ns` is when a packet last held the exercise's traffic."""
        if not (self._unsent and self._writer.is_open):
            return NEVER
        return min(max(self._written_ns, busy_ns + QUIET_NS), self._written_ns + PATIENCE_NS)

    def is_overdue(self, now_ns: int) -> bool:
        return now_ns - self._written_ns >= PATIENCE_NS

    def fill_if_overdue(self, now_ns: int, packet: Packet) -> None:
        if self.is_overdue(now_ns):
            self.fill(packet, round(packet.room * OVERDUE_SHARE))

    def fill(self, packet: Packet, most_bytes: int) -> None:
        if self._unsent and self._writer.is_open:
            count = max(0, most_bytes - self._writer.waiting)
            self._link.write(MANAGEMENT_STREAM, bytes(self._unsent[:count]))
            del self._unsent[:count]
            self._written_ns = self._written_ns if self._unsent else NEVER
        self._writer.send(packet, most_bytes)

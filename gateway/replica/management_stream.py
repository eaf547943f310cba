"""The stream on which two gateways talk of themselves, and the numbers by which they name the shots between them."""

from typing import NamedTuple

from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.outcomes import Fate, Traffic
from gateway.link.contract import Packet
from gateway.link.link import Link
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.records import MANAGEMENT_STREAM, RecordKind, RecordWriter
from gateway.world.messages import Message

# Entity state would fill any line. So what has waited this long for spare room takes a part of state's.
PATIENCE_NS, OVERDUE_SHARE = 300 * MILLISECOND, 0.25


class Passage(NamedTuple):
    """A message that may hold shots, as it enters or leaves a stream. Both ends see those of a stream in one order."""

    stream: int
    message: Message
    fate: Fate | None = None  # if it was dropped as it came


class ManagementStream:
    """It lasts as long as the peer's process. The site empties its three lists in each pass."""

    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link, self._writer = link, RecordWriter(link, MANAGEMENT_STREAM, ledger)
        self.inbox: list[bytes] = []
        self.sent: list[Passage] = []
        self.received: list[Passage] = []
        self._overdue_ns = NEVER

    @property
    def is_open(self) -> bool:
        """False while earlier records wait for the line, or cannot reach the peer."""
        return self._link.up and self._writer.is_open and not self._writer.waiting

    def write(self, now_ns: int, payload: bytes) -> int:
        """Returns the most that it adds to the line, with the headers of its packets and of their acknowledgements."""
        before, link = self._writer.written, self._link
        self._writer.add(RecordKind.MANAGEMENT, 0, payload)
        self._writer.flush(Traffic.CONTROL)
        self._overdue_ns = min(self._overdue_ns, now_ns + PATIENCE_NS)
        size_bytes = self._writer.written - before
        return size_bytes + 2 * link.overhead_bytes * -(-size_bytes // link.packet_bytes)

    def fill_if_overdue(self, now_ns: int, packet: Packet) -> None:
        if now_ns >= self._overdue_ns:
            self._writer.send(packet, round(packet.room * OVERDUE_SHARE))

    def fill(self, now_ns: int, packet: Packet, most_bytes: int) -> None:
        if self._writer.waiting:
            self._writer.send(packet, most_bytes)
            self._overdue_ns = min(self._overdue_ns, now_ns + PATIENCE_NS)
        if not self._writer.waiting:
            self._overdue_ns = NEVER

"""The packets of one path, which numbers and acknowledges its own, as in multipath QUIC."""

from collections.abc import Callable, Generator

from gateway.link import layout
from gateway.link.acks import AckTracker
from gateway.link.contract import TICK_NS, Arrival, LinkEvent
from gateway.link.exchange import Exchange
from gateway.link.path import Path
from gateway.link.sender import Sender

# From a packet's arrival, its time on the peer's clock and its size, to the offset and the lag of its `Arrival`.
Observe = Callable[[int, int, int], tuple[int, int]]


class PacketSpace:
    """It lasts as long as its exchange."""

    def __init__(self, now_ns: int, exchange: Exchange, path: Path, observe: Observe) -> None:
        self.ack_tracker = AckTracker()
        self.sender = Sender(now_ns, exchange, path, self.ack_tracker)
        self._exchange, self._path, self._observe = exchange, path, observe

    def take(self, now_ns: int, plaintext: bytes) -> Generator[LinkEvent, None, bool]:
        """Returns whether the packet is the newest so far. One that raises MalformedPacket has no effect."""
        exchange, ack_tracker, flags = self._exchange, self.ack_tracker, plaintext[0]
        number, tick, at = layout.read_header(plaintext, ack_tracker.newest, ack_tracker.newest_tick)
        if not ack_tracker.is_fresh(number):
            return False
        ack, lead = None, 0
        if flags & layout.HAS_ACK:
            ack, at = layout.read_ack(plaintext, at, self.sender.last_number)
        if at < len(plaintext) and plaintext[at] == layout.LINK_NUMBER:
            lead, at = layout.read_varint(plaintext, at + 1)
            if lead >= layout.MAX_COUNT:
                raise layout.MalformedPacket("the link's number is out of range")
        items = exchange.locate(layout.read_items(plaintext, at)) if at < len(plaintext) else []
        offset_ns, lag_ns = self._observe(now_ns, tick * TICK_NS, len(plaintext))
        if ack is not None:
            self.sender.take_ack(now_ns, ack, tick, bool(flags & layout.REFUSING))
            while exchange.settled:
                yield exchange.settled.popleft()
        may_wait = bool(items) and self._may_hold_answer(now_ns, items)
        accepted = not items or (
            yield from exchange.deliver(Arrival(now_ns, number + lead, tick, offset_ns, lag_ns), items)
        )
        if flags & layout.WANTS_ACK:
            ack_tracker.ask(now_ns, len(plaintext), may_wait and accepted and number == ack_tracker.newest + 1)
        ack_tracker.note(now_ns, number, tick, accepted)
        return number == ack_tracker.newest

    def _may_hold_answer(self, now_ns: int, items: list[layout.Item]) -> bool:
        """Nothing waits on a frame's acknowledgement. A chunk's must not come so late that the peer takes it for lost.

        That would cost a repeat, or, where the path is one of several and so has a name, a change of path.
        """
        for index, is_chunk, offset, _ in items:
            if is_chunk and (
                self._path.settings.path
                or offset != self._exchange.inflows[index].delivered
                or not self.ack_tracker.is_steady(now_ns)
            ):
                return False
        return True

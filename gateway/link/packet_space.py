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
        self._exchange, self._observe = exchange, observe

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
        accepted = not items or (
            yield from exchange.deliver(Arrival(now_ns, number + lead, tick, offset_ns, lag_ns), items)
        )
        if flags & layout.WANTS_ACK:
            is_in_turn = accepted and number == ack_tracker.newest + 1
            is_routine = is_in_turn and bool(items)
            if is_routine and now_ns < ack_tracker.lossy_until_ns:
                is_routine = not any(is_chunk for _, is_chunk, _, _ in items)
            ack_tracker.ask(now_ns, len(plaintext), is_routine)
        ack_tracker.note(now_ns, number, tick, accepted)
        return number == ack_tracker.newest

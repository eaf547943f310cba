"""All that two processes share: packet numbers, streams and acknowledgements. It outlives their sessions."""

from collections.abc import Generator

from gateway.link import layout
from gateway.link.acks import AckTracker
from gateway.link.contract import STREAMS, TICK_NS, Arrival, FrameReceived, LinkEvent, StreamReceived
from gateway.link.layout import Item
from gateway.link.path import Path
from gateway.link.peer_clock import PeerClock
from gateway.link.sender import Sender
from gateway.link.streams import Inflow


class Exchange:
    def __init__(self, now_ns: int, generation: int, path: Path, clock: PeerClock) -> None:
        self.ack_tracker = AckTracker()
        self.sender = Sender(now_ns, generation, path, self.ack_tracker)
        self.inflows = [Inflow() for _ in range(STREAMS)]
        self.is_over = False  # the link's user has reset the link, perhaps in the middle of a packet
        self._clock = clock

    def take(self, now_ns: int, plaintext: bytes) -> Generator[LinkEvent, None, bool]:
        """Returns whether the packet is the newest so far. One that raises `Malformed` has changed nothing."""
        ack_tracker, flags = self.ack_tracker, plaintext[0]
        number, tick, at = layout.read_header(plaintext, ack_tracker.newest, ack_tracker.newest_tick)
        if not ack_tracker.is_fresh(number):
            return False
        ack = None
        if flags & layout.HAS_ACK:
            ack, at = layout.read_ack(plaintext, at, self.sender.last_number)
        items = self._locate(layout.read_items(plaintext, at)) if at < len(plaintext) else None
        offset_ns = self._clock.observe(now_ns, tick * TICK_NS, len(plaintext))
        if ack is not None:
            self.sender.take_ack(now_ns, ack, tick, bool(flags & layout.REFUSING))
            while self.sender.loss_detector.settled:
                yield self.sender.loss_detector.settled.popleft()
        accepted = not items or (yield from self._deliver(Arrival(now_ns, number, tick, offset_ns), items))
        if flags & layout.WANTS_ACK:
            is_in_turn = accepted and number == ack_tracker.newest + 1
            ack_tracker.ask(now_ns, len(plaintext), is_in_turn and bool(items) and not _has_chunks(items or []))
        ack_tracker.note(now_ns, number, tick, accepted)
        return number == ack_tracker.newest

    def _locate(self, items: list[Item]) -> list[Item]:
        return [
            (index, span, self.inflows[index].locate(low_bits, span, len(data)) if span else 0, data)
            for index, span, low_bits, data in items
        ]

    def _deliver(self, arrival: Arrival, items: list[Item]) -> Generator[LinkEvent, None, bool]:
        accepted = True
        for index, is_chunk, offset, data in items:
            if self.is_over:
                break
            if not is_chunk:
                frame = FrameReceived(arrival, index, data)
                yield frame
                accepted &= not frame.is_refused
            elif (in_order := self.inflows[index].take(offset, data)) is None:
                accepted = False
            elif in_order:
                yield StreamReceived(arrival, index, in_order)
        return accepted


def _has_chunks(items: list[Item]) -> bool:
    return any(is_chunk for _, is_chunk, _, _ in items)

"""All that two processes share on every path: the streams, and the link's numbers. It outlives their sessions."""

from collections import deque
from collections.abc import Generator

from gateway.base.clock import NEVER
from gateway.link.contract import STREAMS, Arrival, FrameReceived, LinkEvent, PacketSettled, StreamReceived
from gateway.link.layout import Item
from gateway.link.streams import Inflow, Outflow


class Exchange:
    def __init__(self, generation: int) -> None:
        self.generation = generation
        self.outflows = [Outflow() for _ in range(STREAMS)]
        self.inflows = [Inflow() for _ in range(STREAMS)]
        self.settled: deque[PacketSettled] = deque()  # until the link's user is told
        self.last_number = 0  # of the packets on all paths together
        self.wanted_ns = NEVER  # when the link's user next wants a packet to fill
        self.streams_stirred = False  # false only if no stream has anything that could go
        self.is_over = False  # the link's user has reset the link, perhaps in the middle of a packet

    def due_ns(self) -> int:
        """When the link's user, or a stream, next has something to send."""
        if self.streams_stirred:
            for outflow in self.outflows:
                if outflow.acknowledged < outflow.written and outflow.is_ready():
                    return 0
            self.streams_stirred = False
        return self.wanted_ns

    def locate(self, items: list[Item]) -> list[Item]:
        return [
            (index, span, self.inflows[index].locate(low_bits, span, len(data)) if span else 0, data)
            for index, span, low_bits, data in items
        ]

    def deliver(self, arrival: Arrival, items: list[Item]) -> Generator[LinkEvent, None, bool]:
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

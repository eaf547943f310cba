"""What simulators will put on one simulated LAN."""

import heapq
from array import array
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from gateway.base.batch import SPAN, Batch
from gateway.base.clock import NEVER
from gateway.lab.clock import Clock

Datagram = tuple[int, bytes]  # when it was on the LAN, and its payload

MAX_BATCH = 1024  # datagrams that one read takes from a socket


class SimulatedLan:
    """Any number of sources, each in time order, merged as they are read."""

    def __init__(self) -> None:
        self._heads: list[tuple[int, int, bytes, Iterator[Datagram]]] = []
        self._order = count()
        self.next_ns = NEVER
        self.read_ns = -NEVER

    def add(self, datagrams: Iterable[Datagram]) -> None:
        source = iter(datagrams)
        if (first := next(source, None)) is not None:
            heapq.heappush(self._heads, (first[0], next(self._order), first[1], source))
            self.next_ns = self._heads[0][0]

    def take(self, now_ns: int, clock: Clock) -> Batch:
        """What has arrived, stamped by a clock. Most batches are tiny, and `Batch.of` would cost a third of a turn."""
        heads, data = self._heads, bytearray()
        spans: list[int] = []  # the fields of SPAN, for one datagram after another
        offset_ns, drifts = clock.offset_ns, bool(clock.drift_ppm)
        for _ in range(MAX_BATCH):
            if not heads or heads[0][0] > now_ns:
                break
            time_ns, order, payload, source = heads[0]
            spans += (len(data), len(payload), clock.local_ns(time_ns) if drifts else time_ns + offset_ns, 0)
            data += payload
            if (following := next(source, None)) is None:
                heapq.heappop(heads)
            else:
                heapq.heapreplace(heads, (following[0], order, following[1], source))
        self.next_ns = heads[0][0] if heads else NEVER
        return Batch(np.frombuffer(data, np.uint8), np.frombuffer(array("q", spans), SPAN))

"""Reads several sockets as one, in the order in which the kernel stamped their datagrams.

Nothing is handed on until every socket has been read up to its time. A socket's slots are lent until all of its
datagrams have been handed on, and only then is it read again. The socket that is furthest behind always empties.
"""

import socket
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import SPAN, Batch
from gateway.host.doorway import Doorway
from gateway.host.mmsg import Reader, new_slots


class Lane:
    def __init__(self, sock: socket.socket, reader: Reader, doorway: Doorway | None) -> None:
        self.descriptor, self.reader, self._doorway = sock.fileno(), reader, doorway
        self.held = np.zeros(0, SPAN)
        self.until_ns = 0  # all that had arrived by then is held, or has been handed on
        self.count = 0  # of all that it has read
        self.crowded_ns = 0  # when a read last left some behind

    def fill(self, ignored_sources: NDArray[np.int64]) -> int:
        """Returns how many datagrams were ignored."""
        reader = self.reader
        self.held = reader.read(self.descriptor, ignored_sources).spans
        self.count += len(self.held) + reader.ignored
        if self._doorway and len(self.held):
            self.held = self._doorway.admit(self.held, reader.interfaces_of(self.held))
        self.until_ns = reader.until_ns
        if reader.more:
            self.crowded_ns = reader.until_ns
        return reader.ignored


class Merger:
    """The first socket is the busy one."""

    def __init__(self, sockets: Sequence[socket.socket], doorway: Doorway | None = None) -> None:
        self._data = new_slots(len(sockets))
        self.lanes = [Lane(sock, Reader(self._data, place), doorway) for place, sock in enumerate(sockets)]
        self.ignored = 0  # how many the last read left out
        self.more = False  # whether it may have left some behind

    @property
    def is_holding(self) -> bool:
        return self.more and any(len(lane.held) for lane in self.lanes)

    def read(self, ignored_sources: NDArray[np.int64]) -> Batch:
        needs_merging, main, self.ignored = self.is_holding, self.lanes[0], 0
        for lane in self.lanes:
            if not len(lane.held):
                self.ignored += lane.fill(ignored_sources)
            needs_merging |= lane is not main and (len(lane.held) > 0 or lane.reader.more)
        if needs_merging:
            spans = self._merge()
            self.more = any(len(lane.held) or lane.reader.more for lane in self.lanes)
        else:
            spans, main.held, self.more = main.held, main.held[:0], main.reader.more
        return Batch(self._data, spans)

    def _merge(self) -> NDArray[np.void]:
        # Stamps from several processors may be out of step, but each socket's own order stands.
        places = [np.maximum.accumulate(lane.held["time_ns"]) for lane in self.lanes]
        until_ns = min(
            max(lane.until_ns, int(each[-1])) if len(each) else lane.until_ns
            for lane, each in zip(self.lanes, places, strict=True)
        )
        counts = [int(each.searchsorted(until_ns, "right")) for each in places]
        order = np.concatenate([each[:count] for each, count in zip(places, counts, strict=True)]).argsort(
            kind="stable"
        )
        # As plain words, which numpy copies many times faster than records.
        rows = [lane.held[:count].view(np.int64) for lane, count in zip(self.lanes, counts, strict=True)]
        for lane, count in zip(self.lanes, counts, strict=True):
            lane.held = lane.held[count:]
        merged: NDArray[np.void] = np.concatenate(rows).reshape(-1, SPAN.itemsize // 8)[order].reshape(-1).view(SPAN)
        return merged

"""One recording as the second reading has it: on the review's clock, a slice at a time, with its two pictures."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import NEVER, SECOND
from gateway.lab.compare.picture import drawn
from gateway.lab.compare.receiver import JudgedReceiver, as_states
from gateway.lab.compare.reports import Sorted, sort_out
from gateway.lab.review.clocks import Alignment
from gateway.lab.review.recordings import AsDis, Recording
from gateway.wire.formats import CapturedPacket

BATCH = 2000


class ReviewedSite:
    def __init__(self, recorded: Recording, alignment: Alignment) -> None:
        self.recording, self.alignment, self.name = recorded, alignment, recorded.name
        self.covered = [tuple(map(alignment.aligned, span)) for span in recorded.covered]
        self.outages = [
            (peer, alignment.aligned(from_ns), alignment.aligned(until_ns))
            for peer, spans in recorded.outages.items()
            for from_ns, until_ns in spans
        ]
        self.own = JudgedReceiver()  # its simulators' entities
        self.shown = JudgedReceiver()  # the entities that its gateway showed it
        self._readers, self._was_told = (AsDis(recorded), AsDis(recorded)), False
        self._packets = self._aligned_packets()
        self._ahead = next(self._packets, None)

    @property
    def next_ns(self) -> int:
        return NEVER if self._ahead is None else self._ahead.time_ns

    def covers(self, from_ns: int, until_ns: int) -> bool:
        return any(first_ns <= from_ns and until_ns <= last_ns for first_ns, last_ns in self.covered)

    def is_absent_peer(self, from_ns: int, until_ns: int) -> bool:
        """Whether an outage lasts for the whole recording while others are heard, so its peer took no part."""
        is_whole = from_ns <= self.covered[0][0] + SECOND and until_ns >= self.covered[-1][1] - 11 * SECOND
        return is_whole and self._was_told

    def take(self, until_ns: int, most: int) -> list[CapturedPacket]:
        packets: list[CapturedPacket] = []
        while self._ahead and self._ahead.time_ns < until_ns and len(packets) < most:
            packets.append(self._ahead)
            self._ahead = next(self._packets, None)
        return packets

    def hear(self, packets: list[CapturedPacket], is_said: bool) -> Sorted:
        traffic = sort_out(self._readers[is_said].read(packets))
        self._was_told |= is_said and bool(packets)
        if len((reports := traffic.reports).keys):
            rows = reports.first_bytes(np.ones(len(reports.keys), bool))
            (self.shown if is_said else self.own).hear(reports.keys, reports.times_ns, rows)
        return traffic

    def forget(self, before_ns: int) -> None:
        self.own.forget(before_ns)
        self.shown.forget(before_ns)

    def _aligned_packets(self) -> Iterator[CapturedPacket]:
        packets, latest_ns = self.recording.packets(lambda text: None), 0
        while batch := list(islice(packets, BATCH)):
            times_ns = np.array([each.time_ns for each in batch], np.int64)
            times_ns = np.maximum.accumulate(np.maximum(times_ns - self.alignment.offset_at(times_ns), latest_ns))
            yield from (each._replace(time_ns=time_ns) for each, time_ns in zip(batch, times_ns.tolist(), strict=True))
            latest_ns = int(times_ns[-1])


def places_in(viewer: JudgedReceiver, keys: Ints, times_ns: Ints) -> tuple[np.ndarray, np.ndarray]:
    """Where a receiver draws each entity at each time, or NaN; and how fast it goes."""
    rows, places, speeds = viewer.shown(keys, times_ns), np.full((len(keys), 3), np.nan), np.zeros(len(keys))
    if (is_drawn := rows >= 0).any():
        places[is_drawn] = drawn(viewer, rows[is_drawn], times_ns[is_drawn])[0]
        speeds[is_drawn] = np.linalg.norm(as_states(viewer.rows[rows[is_drawn]])["velocity"].astype(float), axis=1)
    return places, speeds

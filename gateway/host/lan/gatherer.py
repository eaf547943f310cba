"""Holds what a LAN has said until it could leave for a peer, so that the site works on it once, and not at each read.

It serves exact fidelity, where a LAN has no event socket, and so must be read often to see whether an event has come.
"""

from typing import Annotated

import numpy as np

from gateway.base.arrays import Bytes, Table, wide
from gateway.base.batch import SPAN, Batch
from gateway.base.kernel import kernel
from gateway.wire import dis
from gateway.wire.fields import copy

MOST_DATAGRAMS, MOST_BYTES = 4096, 2**20


@kernel
def gather(
    data: Bytes, spans: Annotated[Table, SPAN], kept: Bytes, kept_spans: Annotated[Table, SPAN], count: int
) -> bool:
    """Add a batch after the first `count` datagrams. False if it does not fit, or if any begins with an event."""
    filled = wide(kept_spans[count - 1]["start"] + kept_spans[count - 1]["size"]) if count else 0
    for place in range(len(spans)):
        start, size = wide(spans[place]["start"]), wide(spans[place]["size"])
        is_event = size >= dis.HEADER_BYTES and dis.IS_EVENT[data[start + dis.TYPE_AT]]
        if is_event or count + place == len(kept_spans) or filled + size > len(kept):
            return False
        copy(kept, filled, data, start, size)
        kept_spans[count + place] = spans[place]
        kept_spans[count + place]["start"] = filled
        filled += size
    return True


class Gatherer:
    def __init__(self) -> None:
        self._data, self._spans = np.zeros(MOST_BYTES, np.uint8), np.zeros(MOST_DATAGRAMS, SPAN)
        self.count = 0

    def add(self, batch: Batch) -> bool:
        """Takes all of the batch, or none of it if any of it may not wait."""
        is_taken = gather(batch.data, batch.spans, self._data, self._spans, self.count)
        self.count += len(batch) * is_taken
        return is_taken

    def take(self) -> Batch:
        count, self.count = self.count, 0
        return Batch(self._data, self._spans[:count])

"""In exact fidelity, neighbouring datagrams that each hold one Entity State travel as one message, to save work."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Annotated

import numpy as np

from gateway.base.arrays import Bytes, Table, wide
from gateway.base.batch import SPAN, Batch
from gateway.base.kernel import helper, kernel
from gateway.wire import dis
from gateway.wire.fields import copy, get_u16
from gateway.world.messages import Message, MessageKind

MOST_IN_A_RUN, MOST_RUN_BYTES, LARGEST_STATE_BYTES = 128, 32_768, 1024
LEAST_BATCH, LEAST_RATE_BPS = 8, 1e6  # on a slower line, a run would hold up the events behind it


@helper
def is_one_state(data: Bytes, start: int, size: int) -> bool:
    if not dis.STATE_BYTES <= size <= LARGEST_STATE_BYTES or size % dis.PART_BYTES:
        return False
    return wide(data[start + dis.TYPE_AT]) == dis.ENTITY_STATE_TYPE and get_u16(data, start + dis.LENGTH_AT) == size


@kernel
def gather_run(data: Bytes, spans: Annotated[Table, SPAN], first: int, run: Bytes) -> int:
    """Copy the Entity States from `first` on into `run`, and return the place of the first datagram that is left."""
    place, filled = first, 0
    while place < min(len(spans), first + MOST_IN_A_RUN):
        start, size = wide(spans[place]["start"]), wide(spans[place]["size"])
        if filled + size > len(run) or not is_one_state(data, start, size):
            break
        copy(run, filled, data, start, size)
        place, filled = place + 1, filled + size
    return place


def in_runs(origin: int, channel: int, batch: Batch) -> Iterator[Message]:
    """A run has the time of its first datagram."""
    run, sizes, first = np.empty(MOST_RUN_BYTES, np.uint8), tuple(batch.spans["size"].tolist()), 0
    while first < len(sizes):
        start, size, time_ns, _ = batch.spans[first].item()
        if some := sizes[first : gather_run(batch.data, batch.spans, first, run)]:
            yield Message(origin, channel, MessageKind.RUN, time_ns, run[: sum(some)].tobytes(), sizes=some)
        else:
            yield Message(origin, channel, MessageKind.DATAGRAM, time_ns, batch.data[start : start + size].tobytes())
        first += len(some) or 1


def one_by_one(message: Message) -> list[Message]:
    origin, channel, time_ns = message.origin, message.channel, message.time_ns
    parts = [message.data[start:end] for start, end in pairwise(accumulate(message.sizes, initial=0))]
    return [Message(origin, channel, MessageKind.DATAGRAM, time_ns, each) for each in parts] or [message]

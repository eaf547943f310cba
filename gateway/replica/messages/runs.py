"""In exact fidelity, neighbouring datagrams that each hold one Entity State travel as one message, to save work."""

from collections.abc import Iterator

import numpy as np

from gateway.base.batch import Batch
from gateway.base.varint import MalformedError
from gateway.wire import dis
from gateway.world.messages import Message, MessageKind

MOST_IN_A_RUN, LARGEST_STATE_BYTES = 48, 1024
LEAST_BATCH, LEAST_RATE_BPS = 8, 1e6  # on a slower line, a run would hold up the events behind it


def in_runs(origin: int, channel: int, batch: Batch) -> Iterator[Message]:
    """A run has the time of its first datagram."""
    starts, sizes, times_ns = batch.spans["start"], batch.spans["size"], batch.spans["time_ns"].tolist()
    heads = batch.data.take(starts[:, None] + [dis.TYPE_AT, dis.LENGTH_AT, dis.LENGTH_AT + 1], mode="clip")
    is_state = (heads[:, 0] == dis.ENTITY_STATE_TYPE) & (256 * heads[:, 1].astype(np.int64) + heads[:, 2] == sizes)
    is_state &= (sizes >= dis.STATE_BYTES) & (sizes <= LARGEST_STATE_BYTES) & (sizes % dis.PART_BYTES == 0)
    view, first = batch.data.data, 0
    payloads = [bytes(view[start:end]) for start, end in zip(starts.tolist(), (starts + sizes).tolist(), strict=True)]
    for other in [*np.flatnonzero(~is_state).tolist(), len(batch)]:
        for at in range(first, other, MOST_IN_A_RUN):
            parts = tuple(payloads[at : min(other, at + MOST_IN_A_RUN)])
            yield Message(origin, channel, MessageKind.RUN, times_ns[at], b"".join(parts), parts=parts)
        if other < len(batch):
            yield Message(origin, channel, MessageKind.DATAGRAM, times_ns[other], payloads[other])
        first = other + 1


def parts_of(run: bytes) -> tuple[bytes, ...]:
    parts, at = [], 0
    while at + dis.STATE_BYTES <= len(run) and run[at + dis.TYPE_AT] == dis.ENTITY_STATE_TYPE:
        end = at + max(dis.STATE_BYTES, run[at + dis.LENGTH_AT] << 8 | run[at + dis.LENGTH_AT + 1])
        parts.append(run[at:end])
        at = end
    if at != len(run) or not parts:
        raise MalformedError("a run is not of whole Entity States")
    return tuple(parts)


def one_by_one(message: Message) -> list[Message]:
    origin, channel, time_ns = message.origin, message.channel, message.time_ns
    return [Message(origin, channel, MessageKind.DATAGRAM, time_ns, each) for each in message.parts] or [message]

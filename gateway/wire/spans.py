"""The PDUs of a whole batch of datagrams, found without a Python object for each.

Both splitters step through all datagrams at once, so they loop once for each PDU of the fullest datagram.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import Batch
from gateway.wire import dis
from gateway.wire.simnet import association

# What does not frame runs to the end of its datagram, and is not `whole`.
FOUND = np.dtype([("start", "i8"), ("size", "i8"), ("time_ns", "i8"), ("datagram", "i8"), ("whole", "?")])

Array = NDArray[Any]


def gather(data: Array, starts: Array, size: int, limits: Array | None = None) -> Array:
    """Rows of `size` bytes from each start, which are zero past their limit and past the end of the data."""
    if not len(data):
        return np.zeros((len(starts), size), np.uint8)
    rows: Array = data.take(starts[:, None] + np.arange(size), mode="clip")
    rows[np.arange(size) >= (len(data) - starts if limits is None else limits)[:, None]] = 0
    return rows


def records(data: Array, starts: Array, dtype: np.dtype[Any], limits: Array | None = None) -> Array:
    return gather(data, starts, dtype.itemsize, limits).view(dtype)[:, 0]


def bytes_of(batch: Batch, found: Any) -> bytes:
    return batch.data[found["start"] : found["start"] + found["size"]].tobytes()


def compacted(batch: Batch) -> Batch:
    """A copy without gaps, since a socket's batch may be mostly gaps."""
    packed = Batch.of([payload for _, payload in batch])
    packed.spans["time_ns"], packed.spans["source"] = batch.spans["time_ns"], batch.spans["source"]
    return packed


def _in_order(batch: Batch, layers: list[tuple[Array, Array, Array, Array]]) -> Array:
    found = np.zeros(sum(len(layer[0]) for layer in layers), FOUND)
    for index, name in enumerate(("datagram", "start", "size", "whole") if layers else ()):
        found[name] = np.concatenate([layer[index] for layer in layers])
    found["time_ns"] = batch.spans["time_ns"][found["datagram"]]
    return found[np.argsort(found["datagram"], kind="stable")] if len(layers) > 1 else found


def split_dis(batch: Batch) -> Array:
    """As `dis.split`, but a length of zero means the rest of the datagram, as its senders intend."""
    which, at = np.arange(len(batch)), batch.spans["start"]
    left, layers = batch.spans["size"], []
    while len(which):
        declared = records(batch.data, at, dis.HEADER, left)["length"].astype(np.int64)
        size = np.where(declared == 0, left, declared)
        whole = (size >= dis.HEADER_BYTES) & (size <= left)
        size = np.where(whole, size, left)
        layers.append((which, at, size, whole))
        padding = np.minimum(-size % 8, left - size)
        step = size + np.where(gather(batch.data, at + size, 7, padding).any(axis=1), 0, padding)
        more = step < left
        which, at, left = which[more], (at + step)[more], (left - step)[more]
    return _in_order(batch, layers)


def split_simnet(batch: Batch) -> Array:
    """The APDUs, as `association.split` finds them."""
    which, at = np.arange(len(batch)), batch.spans["start"]
    left = batch.spans["size"]
    layers: list[tuple[Array, Array, Array, Array]] = []
    while len(which):
        header = gather(batch.data, at, association.HEADER.itemsize, left)
        header_bytes = association.HEADER_BYTES[header[:, 0]]
        size = header_bytes + association.UNIT_BYTES * header[:, 1].astype(np.int64)
        whole = (header_bytes > 0) & (size <= left)
        size = np.where(whole, size, left)
        filler = (header_bytes > 0) & (header[:, 0] & 15 == association.Service.PADDING)
        if layers:
            filler |= ~header.any(axis=1)
        layers.append((which[~filler], at[~filler], size[~filler], whole[~filler]))
        more = ~filler & (size < left)
        which, at, left = which[more], (at + size)[more], (left - size)[more]
    return _in_order(batch, layers)

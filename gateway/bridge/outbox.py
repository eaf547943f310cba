"""PDUs on their way out, made one by one or as arrays, and put back into the order of their causes."""

import numpy as np

from gateway.base.batch import SPAN, Batch
from gateway.wire.spans import Array


class Outbox:
    """PDUs leave by time, then by `order` (the place of their cause in its batch), then as they were added."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, Array, Array, Array]] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, time_ns: int, order: int, pdu: bytes) -> None:
        self._parts.append((np.array([time_ns]), np.array([order]), np.array([len(pdu)]), np.frombuffer(pdu, np.uint8)))

    def add_rows(self, times_ns: Array, orders: Array, rows: Array, sizes: Array) -> None:
        """The first `sizes` bytes of each record."""
        table = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), rows.dtype.itemsize)
        self._parts.append((times_ns, orders, sizes, table[np.arange(table.shape[1]) < sizes[:, None]]))

    def take(self) -> Batch:
        """One PDU in each span, with no gaps."""
        if not self._parts:
            return Batch.of([])
        times_ns, orders, sizes, data = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        self._parts = []
        ranked = np.lexsort((orders, times_ns))
        spans = np.zeros(len(ranked), SPAN)
        spans["size"], spans["time_ns"] = sizes[ranked], times_ns[ranked]
        spans["start"] = np.cumsum(spans["size"]) - spans["size"]
        moves = (np.cumsum(sizes) - sizes)[ranked] - spans["start"]
        return Batch(data[np.arange(len(data)) + np.repeat(moves, spans["size"])] if moves.any() else data, spans)

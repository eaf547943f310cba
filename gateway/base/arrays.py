"""Names for the arrays that kernels take, and growth for tables."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int64]
Table: TypeAlias = NDArray[Any]  # a structured array
Row: TypeAlias = Any  # one element of a Table, which a kernel changes in place


def layout(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """The aligned, native-endian dtype of a table."""
    return np.dtype(list(fields), align=True)


def grown(table: Table, size: int) -> Table:
    """The table itself if it has that many rows, or else a copy that is at least twice as long, padded with zeros."""
    if size <= len(table):
        return table
    larger = np.zeros(max(size, 2 * len(table)), table.dtype)
    larger[: len(table)] = table
    return larger


def as_array(data: bytes) -> Bytes:
    """A writable copy. A kernel would be compiled a second time for a read-only view."""
    return np.frombuffer(bytearray(data), np.uint8)

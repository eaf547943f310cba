"""Names for the arrays that kernels take."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int64]
Table: TypeAlias = NDArray[Any]  # a structured array
Row: TypeAlias = Any  # one element of a Table, which a kernel changes in place

# Kernels widen every field before arithmetic, or compiled and interpreted results would differ.
wide = cast(Callable[[Any], int], np.int64)
real = cast(Callable[[Any], float], np.float64)


def layout(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """The aligned, native-endian dtype of a table."""
    return np.dtype(list(fields), align=True)


def fields_of(table: Table) -> Any:
    """The first row, with its fields as attributes. Python reads these many times faster than a numpy row's."""
    return _structure(table.dtype).from_buffer(table)


@cache
def _structure(dtype: np.dtype[Any]) -> Any:
    return np.ctypeslib.as_ctypes_type(dtype)


def as_array(data: bytes) -> Bytes:
    """A writable copy. A kernel would be compiled a second time for a read-only view."""
    return np.frombuffer(bytearray(data), np.uint8)

"""Calls a kernel that takes named tuples of tables without numba's search for its signature.

The search reads the name and type of every table at every call, which was 5% of a busy gateway's work. A tuple comes
from the same function as its `example`, so only the loose arrays need a look. The tests check the tuples too.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

Arrays = list[tuple[int, np.dtype[Any], int]]  # among a kernel's arguments: the place, dtype and dimensions of each

is_open = True  # if not, every call goes through numba, which records the types that it meets


def with_shortcut(dispatcher: Any, arrays: Arrays, compile_entry: Callable[[Any], Any]) -> Any:
    """A loose array of an unexpected kind takes numba's way, and is compiled for."""
    entry: Any = None

    @wraps(dispatcher.py_func)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        for place, dtype, dimensions in arrays:
            array = arguments[place]
            if array.dtype is not dtype or array.ndim != dimensions or not array.flags.carray:
                return dispatcher(*arguments)
        if not is_open:
            return dispatcher(*arguments)
        entry = entry or compile_entry(dispatcher)
        return entry(*arguments)

    call.dispatcher = dispatcher  # type: ignore[attr-defined]
    return call

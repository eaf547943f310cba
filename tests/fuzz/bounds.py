"""Makes compiled kernels refuse every index that is out of bounds. Call `enforce` before numba is imported."""

import os
import sys


def enforce(cache):
    """numba counts a negative index from the end before it checks it. No kernel means that, so it is taken out.

    The kernels' own hash cannot know of this change, so they need a cache of their own.
    """
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "LONGHAUL_CACHE": str(cache)}
    from numba import types
    from numba.np import arrayobj

    def as_given(context, builder, index_type, index, size):
        return context.cast(builder, index, index_type, types.intp if index_type.signed else types.uintp)

    arrayobj.fix_integer_index = as_given
    from gateway.base import kernel

    kernel.LEAST_SHARED = sys.maxsize  # a second compiling process would not have that change
    _prove()


def _prove():
    """Through a helper, and with the options of every kernel, which do without numba's run time."""
    import numpy as np

    from gateway.base.arrays import Bytes
    from gateway.base.kernel import kernel
    from gateway.wire.fields import get_u16, put_u16

    @kernel
    def move(data: Bytes, to: int, start: int):
        put_u16(data, to, get_u16(data, start))

    data = np.zeros(16, np.uint8)[4:12]
    move(data, 6, 0)
    for to, start in (0, 7), (7, 0), (0, -2), (-2, 0):
        try:
            move(data, to, start)
        except IndexError:
            continue
        raise SystemExit(f"This numba lets a kernel copy from index {start} to {to} of 8. Mend {__file__}.")

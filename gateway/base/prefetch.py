"""Lets a kernel ask for a row some turns before it needs it.

With many entities, a row has left the processor's cache by its next report. Waiting for rows one at a time then costs
more than the work on them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from gateway.base.arrays import Table

AHEAD = 6  # turns of a loop, which is about as long as memory takes
LINE_BYTES = 64
_READ, _KEEP_CLOSE, _DATA = 0, 3, 1


def prefetch(table: Table, index: int) -> None:
    """Only a hint, so the index need not be in range."""


def _hint(_: Any, table: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        word, number, pointer = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()
        row_bytes = context.get_abi_sizeof(context.get_data_type(table.dtype))
        first = builder.ptrtoint(context.make_array(table)(context, builder, arguments[0]).data, word)
        row = builder.add(first, builder.mul(arguments[1], word(row_bytes)))
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        )
        last = row_bytes - 1 if LINE_BYTES % row_bytes or row_bytes > 16 else 0  # rows are aligned to 16 bytes at most
        for offset in sorted({*range(0, last, LINE_BYTES), last}):
            address = builder.inttoptr(builder.add(row, word(offset)), pointer)
            builder.call(hint, [address, number(_READ), number(_KEEP_CLOSE), number(_DATA)])
        return context.get_dummy_value()

    return types.void(table, types.int64), generate


_HINT = intrinsic(_hint)
overload(prefetch, jit_options={"forceinline": True, "_nrt": False})(
    lambda table, index: lambda table, index: _HINT(table, index)
)

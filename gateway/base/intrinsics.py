"""What the processor does in a few instructions, and numba cannot say."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from gateway.base.arrays import Table, wide
from gateway.base.kernel import Function, helper

unsigned = cast(Callable[[Any], int], np.uint64)  # as an index, it spares the test for a negative one


def _compiled_as(result: Any, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        arguments = [types.Any] * function.__code__.co_argcount
        typer = (lambda: result, lambda a: result)[len(arguments)]
        type_callable(function)(lambda _: typer)
        lower_builtin(function, *arguments)(emit)
        return function

    return register


def _emit_bit_length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[0], signature.args[0], types.int64)
    return builder.sub(value.type(64), builder.ctlz(value, cgutils.false_bit))


def _emit_out_of_line(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.function.attributes.discard("alwaysinline")
    builder.function.attributes.add("noinline")
    return context.get_dummy_value()


@_compiled_as(types.none, _emit_out_of_line)
def keep_out_of_line() -> None:
    """The helper that says this is not inlined. Many copies of a long one crowd the cache, and are slow to compile."""


@_compiled_as(types.int64, _emit_bit_length)
def bit_length(value: int) -> int:
    """Of a value that is not negative."""
    return int(value).bit_length()


@helper
def floor_divided(value: int, divisor: int) -> int:
    """`//` for a positive divisor, with no branch on the value's sign."""
    sign = value >> 63
    return wide(unsigned(value ^ sign) // unsigned(divisor)) ^ sign


# Lets a kernel ask for a row some turns before it needs it.
#
# With many entities, a row has left the processor's cache by its next report. Waiting for rows one at a time then costs
# more than the work on them.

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

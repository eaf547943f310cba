"""What the processor does in a few instructions and numba cannot say. Each also works as plain Python."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from gateway.base.arrays import wide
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

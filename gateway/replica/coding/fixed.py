"""Vectors and rotations in integers. Division and shifts round down, and no product passes 63 bits."""

from typing import Any

from gateway.base.arrays import wide
from gateway.base.kernel import helper
from gateway.base.machine import floor_divided

Triple = tuple[int, int, int]
Rotation = tuple[int, int, int, int]  # a unit quaternion, in units of 2**-30
Matrix = tuple[Triple, Triple, Triple]

BITS = 30
ONE = 1 << BITS
NOTHING: Triple = (0, 0, 0)


@helper
def triple(field: Any) -> Triple:
    return wide(field[0]), wide(field[1]), wide(field[2])


@helper
def rotation(field: Any) -> Rotation:
    return wide(field[0]), wide(field[1]), wide(field[2]), wide(field[3])


@helper
def clamp(value: int, limit: int) -> int:
    return max(-limit, min(limit, value))


@helper
def clamped(a: Triple, limit: int) -> Triple:
    return clamp(a[0], limit), clamp(a[1], limit), clamp(a[2], limit)


@helper
def added(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def less(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def times(a: Triple, numerator: int, denominator: int) -> Triple:
    x, y, z = a[0] * numerator, a[1] * numerator, a[2] * numerator
    return floor_divided(x, denominator), floor_divided(y, denominator), floor_divided(z, denominator)


@helper
def largest(a: Triple) -> int:
    return max(abs(a[0]), abs(a[1]), abs(a[2]))


@helper
def _rounded(product: int) -> int:
    return product + ONE // 2 >> BITS


@helper
def compose(a: Rotation, b: Rotation) -> Rotation:
    """The quaternion product, brought back to unit length by one Newton step."""
    w = _rounded(a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3])
    x = _rounded(a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2])
    y = _rounded(a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1])
    z = _rounded(a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0])
    scale = 3 * ONE - _rounded(w * w + x * x + y * y + z * z) >> 1
    return _rounded(w * scale), _rounded(x * scale), _rounded(y * scale), _rounded(z * scale)


@helper
def from_rodrigues(p: Triple) -> Rotation:
    """Modified Rodrigues parameters are the axis times tan(angle / 4). They need no square root and no sine."""
    square = _rounded(p[0] * p[0] + p[1] * p[1] + p[2] * p[2])
    x, y, z = times(p, 2 * ONE, ONE + square)
    return floor_divided((ONE - square) * ONE, ONE + square), x, y, z


@helper
def rodrigues_between(a: Rotation, b: Rotation) -> Triple:
    """The shorter turn from a to b, about a's body axes."""
    w, x, y, z = compose((a[0], -a[1], -a[2], -a[3]), b)
    return times((x, y, z), ONE if w >= 0 else -ONE, ONE + abs(w))


@helper
def matrix(q: Rotation) -> Matrix:
    w, x, y, z = q
    return (
        (ONE - _rounded(2 * (y * y + z * z)), _rounded(2 * (x * y - w * z)), _rounded(2 * (x * z + w * y))),
        (_rounded(2 * (x * y + w * z)), ONE - _rounded(2 * (x * x + z * z)), _rounded(2 * (y * z - w * x))),
        (_rounded(2 * (x * z - w * y)), _rounded(2 * (y * z + w * x)), ONE - _rounded(2 * (x * x + y * y))),
    )


@helper
def _dot(a: Triple, b: Triple) -> int:
    return _rounded(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


@helper
def to_world(m: Matrix, v: Triple) -> Triple:
    return _dot(m[0], v), _dot(m[1], v), _dot(m[2], v)


@helper
def to_body(m: Matrix, v: Triple) -> Triple:
    a, b, c = m
    return _dot((a[0], b[0], c[0]), v), _dot((a[1], b[1], c[1]), v), _dot((a[2], b[2], c[2]), v)

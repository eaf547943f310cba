"""Vectors and unit quaternions as plain tuples. An attitude (w, x, y, z) turns body axes into world axes."""

import math
from typing import Any

from gateway.base.arrays import real
from gateway.base.kernel import helper

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

ZERO: Vector = (0.0, 0.0, 0.0)


@helper
def vector(field: Any) -> Vector:
    return real(field[0]), real(field[1]), real(field[2])


@helper
def quaternion(field: Any) -> Quaternion:
    return real(field[0]), real(field[1]), real(field[2]), real(field[3])


@helper
def store(field: Any, values: Any) -> None:
    for index in range(len(values)):
        field[index] = values[index]


@helper
def plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@helper
def scaled(a: Vector, times: float) -> Vector:
    return a[0] * times, a[1] * times, a[2] * times


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@helper
def distance(a: Vector, b: Vector) -> float:
    return length(plus(a, b, -1.0))


@helper
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """The attitude a, turned by b about its own body axes."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@helper
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@helper
def rotated(q: Quaternion, v: Vector) -> Vector:
    axis = q[1], q[2], q[3]
    return plus(v, cross(axis, plus(cross(axis, v), v, q[0])), 2.0)


@helper
def turn(spin: Vector, seconds: float) -> Quaternion:
    """The rotation made in a time at a steady angular velocity."""
    rate = length(spin)
    if rate == 0:
        return 1.0, 0.0, 0.0, 0.0
    scale = math.sin(rate * seconds / 2) / rate
    return math.cos(rate * seconds / 2), spin[0] * scale, spin[1] * scale, spin[2] * scale


@helper
def angle_between(a: Quaternion, b: Quaternion) -> float:
    return 2 * math.asin(min(1.0, chord_between(a, b) / 2))


@helper
def chord_between(a: Quaternion, b: Quaternion) -> float:
    """Within 0.5% of the angle up to 20 degrees, and it needs no arcsine."""
    _, x, y, z = product(inverse(a), b)
    return 2 * length((x, y, z))


@helper
def from_euler(angles: Vector) -> Quaternion:
    """From psi, theta and phi: turns about z, then y, then x."""
    cz, cy, cx = math.cos(angles[0] / 2), math.cos(angles[1] / 2), math.cos(angles[2] / 2)
    sz, sy, sx = math.sin(angles[0] / 2), math.sin(angles[1] / 2), math.sin(angles[2] / 2)
    return (
        cz * cy * cx + sz * sy * sx,
        cz * cy * sx - sz * sy * cx,
        cz * sy * cx + sz * cy * sx,
        sz * cy * cx - cz * sy * sx,
    )


@helper
def to_euler(q: Quaternion) -> Vector:
    """Half-angle sums keep the attitude exact when the nose points along z, where an arcsine would not."""
    a, b, c, d = q[0] + q[2], q[3] - q[1], q[0] - q[2], q[3] + q[1]
    half_sum, half_difference = math.atan2(d, c), math.atan2(b, a)
    theta = 2 * math.atan2(math.sqrt(a * a + b * b), math.sqrt(c * c + d * d)) - math.pi / 2
    return wrapped(half_sum + half_difference), theta, wrapped(half_sum - half_difference)


@helper
def wrapped(angle: float) -> float:
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)

"""Big-endian fields at an offset, for kernels, which refuse big-endian dtypes. Callers check the bounds."""

import numpy as np

from gateway.base.arrays import Bytes, real, wide
from gateway.base.kernel import helper

Triple = tuple[float, float, float]

# An unsigned index spares the test for a negative one. The compiler then joins bytes into words, and vectorises loops.
_1, _2, _3 = np.uint64(1), np.uint64(2), np.uint64(3)


@helper
def get_u16(data: Bytes, at: int) -> int:
    start = np.uint64(at)
    return wide(data[start]) << 8 | wide(data[start + _1])


@helper
def get_u32(data: Bytes, at: int) -> int:
    start = np.uint64(at)
    return wide(data[start]) << 24 | wide(data[start + _1]) << 16 | wide(data[start + _2]) << 8 | wide(data[start + _3])


@helper
def get_f32(data: Bytes, at: int) -> float:
    return real(np.uint32(get_u32(data, at)).view(np.float32))


@helper
def get_f64(data: Bytes, at: int) -> float:
    return real(np.int64(get_u32(data, at) << 32 | get_u32(data, at + 4)).view(np.float64))


@helper
def get_3f32(data: Bytes, at: int) -> Triple:
    return get_f32(data, at), get_f32(data, at + 4), get_f32(data, at + 8)


@helper
def get_3f64(data: Bytes, at: int) -> Triple:
    return get_f64(data, at), get_f64(data, at + 8), get_f64(data, at + 16)


@helper
def put_u16(data: Bytes, at: int, value: int) -> None:
    start = np.uint64(at)
    data[start], data[start + _1] = value >> 8 & 0xFF, value & 0xFF


@helper
def put_u32(data: Bytes, at: int, value: int) -> None:
    start = np.uint64(at)
    data[start], data[start + _1] = value >> 24 & 0xFF, value >> 16 & 0xFF
    data[start + _2], data[start + _3] = value >> 8 & 0xFF, value & 0xFF


@helper
def put_f32(data: Bytes, at: int, value: float) -> None:
    put_u32(data, at, wide(np.float32(value).view(np.uint32)))


@helper
def put_3f32(data: Bytes, at: int, values: Triple) -> None:
    for axis in range(3):
        put_f32(data, at + 4 * axis, values[axis])


@helper
def put_3f64(data: Bytes, at: int, values: Triple) -> None:
    for axis in range(3):
        bits = wide(np.float64(values[axis]).view(np.int64))
        put_u32(data, at + 8 * axis, bits >> 32)
        put_u32(data, at + 8 * axis + 4, bits)


@helper
def copy(target: Bytes, to: int, source: Bytes, start: int, size: int) -> None:
    for index in range(size):
        target[np.uint64(to + index)] = source[np.uint64(start + index)]


@helper
def fill(target: Bytes, start: int, size: int, value: int) -> None:
    for index in range(size):
        target[np.uint64(start + index)] = value


@helper
def is_filled(data: Bytes, start: int, size: int, value: int) -> bool:
    differences = 0
    for index in range(size):
        differences |= wide(data[np.uint64(start + index)]) ^ value
    return differences == 0

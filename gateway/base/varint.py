"""Integers in seven-bit groups, lowest first, and the error for bytes from a peer that do not parse."""

MAX_BYTES = 9
_SMALL = [bytes((value,)) for value in range(0x80)]


class MalformedError(ValueError):
    """The peer sent something that no gateway would."""


class IncompleteError(MalformedError):
    """The bytes end too soon."""


def pack(value: int) -> bytes:
    if 0 <= value < 0x80:
        return _SMALL[value]
    packed = bytearray()
    while value > 0x7F:
        packed.append(value & 0x7F | 0x80)
        value >>= 7
    packed.append(value)
    return bytes(packed)


def pack_signed(value: int) -> bytes:
    return pack(2 * value if value >= 0 else -2 * value - 1)


def unpack(data: bytes | bytearray, at: int) -> tuple[int, int]:
    """A value, and the offset after it."""
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for group in range(MAX_BYTES):
        if at + group >= len(data):
            raise IncompleteError("a number is cut short")
        value |= (data[at + group] & 0x7F) << 7 * group
        if data[at + group] < 0x80:
            return value, at + group + 1
    raise MalformedError("a number is too long")


def unpack_signed(data: bytes | bytearray, at: int) -> tuple[int, int]:
    value, at = unpack(data, at)
    return (value >> 1) ^ -(value & 1), at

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
    if 0x80 <= value < 0x4000:
        return (value << 1 & 0x7F00 | value & 0x7F | 0x80).to_bytes(2, "little")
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
    try:  # nearly all have one byte or two
        if (low := data[at]) < 0x80:
            return low, at + 1
        if (high := data[at + 1]) < 0x80:
            return high << 7 | low & 0x7F, at + 2
    except IndexError:
        pass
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

"""DIS timestamps: 31 bits of ticks into the hour, above one bit that says whether the hour is UTC's."""

from gateway.base.kernel import helper

HOUR_TICKS = 2**31
HOUR_NS = 3600 * 10**9
SECOND_TICKS = HOUR_TICKS // 3600
_COMMON = 2**13  # divides both, and keeps the product below within 64 bits


@helper
def to_ticks(time_ns: int) -> int:
    """A time or a duration in ticks, modulo the hour, to within one tick."""
    return time_ns % HOUR_NS * (HOUR_TICKS // _COMMON) // (HOUR_NS // _COMMON)


@helper
def ticks_apart(later: int, earlier: int) -> int:
    """The difference of two tick counts, taking the shorter way round the hour."""
    return (later - earlier + HOUR_TICKS // 2) % HOUR_TICKS - HOUR_TICKS // 2


@helper
def stamp_after(stamp: int, elapsed_ns: int) -> int:
    return (stamp + 2 * to_ticks(elapsed_ns)) % (2 * HOUR_TICKS)

"""Time is an integer count of nanoseconds, on a clock that never steps and may start anywhere from zero up."""

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
SLACK_NS = 45 * MILLISECOND  # a chore may wait this long for other work to bring a pass, and so spare a wake
NEVER = 2**63 - 1


def to_ns(seconds: float) -> int:
    return round(seconds * SECOND)

"""A capture's times, made never to run backwards."""

from gateway.base.clock import SECOND
from gateway.wire.capture.files import MAX_TIME_NS, Tell

_MAX_DISORDER_NS = SECOND


class SteadyClock:
    """A small step back is disorder among interfaces, and time stands still for it.

    A large one is a clock that was set, or two files joined. All that follows is moved, so that it keeps its pace.
    Such moves add up, and time stands still for good where pcap ends, well short of what 64 bits hold.
    """

    def __init__(self) -> None:
        self._latest_ns = self._shift_ns = self._steps = 0

    def steady(self, time_ns: int) -> int:
        ahead_ns = time_ns + self._shift_ns - self._latest_ns
        if ahead_ns < 0:
            self._steps += 1
            self._shift_ns -= ahead_ns if ahead_ns < -_MAX_DISORDER_NS else 0
            return self._latest_ns
        if ahead_ns >= self._shift_ns:  # the clock is back where it was, so the step was a few stray stamps
            self._shift_ns = 0
        time_ns += self._shift_ns
        self._latest_ns = time_ns if time_ns < MAX_TIME_NS else MAX_TIME_NS - 1
        return self._latest_ns

    def report(self, name: str, warn: Tell) -> None:
        if self._steps:
            warn(f"{name}: time steps backwards at {self._steps:,} of its packets. They are taken in the file's order.")

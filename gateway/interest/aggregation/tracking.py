"""Position history-based dead reckoning (Singhal's thesis, chapter 3).

Only timed positions are sent. Both ends fit a parabola to the last three, or a line to the last two after a sharp
turn, so the sender knows what the receiver believes. The thesis's convergence step is for displays, and is left to
the simulators that draw an aggregate.
"""

from typing import NamedTuple

from gateway.base.clock import SECOND
from gateway.base.kernel import helper
from gateway.world.rotation import ZERO, Vector, dot, plus, scaled

CURVE_S = 20.0  # a parabola runs away when no update comes, so after this long the track goes straight on


class Fix(NamedTuple):
    time_ns: int
    position: Vector


@helper
def extrapolated(position: Vector, velocity: Vector, acceleration: Vector, seconds: float) -> Vector:
    curved_s = min(seconds, CURVE_S)
    return plus(plus(position, velocity, seconds), acceleration, curved_s * (seconds - curved_s / 2))


class Track:
    """The path through the latest fixes, whose times must rise."""

    __slots__ = ("acceleration", "fixes", "position", "time_ns", "velocity")

    def __init__(self, *fixes: Fix) -> None:
        self.fixes = fixes[-3:]
        self.time_ns, self.position = fixes[-1]
        self.velocity = _slope(*fixes[-2:]) if len(fixes) > 1 else ZERO
        self.acceleration = ZERO
        if len(fixes) > 2:
            first, middle, last = self.fixes
            earlier = _slope(first, middle)
            if dot(earlier, self.velocity) > 0:  # the angle of embrace is over 90 degrees
                span_s = (last.time_ns - first.time_ns) / SECOND
                self.acceleration = scaled(plus(self.velocity, earlier, -1.0), 2 / span_s)
                self.velocity = plus(self.velocity, self.acceleration, (last.time_ns - middle.time_ns) / SECOND / 2)

    def position_at(self, time_ns: int) -> Vector:
        return extrapolated(self.position, self.velocity, self.acceleration, (time_ns - self.time_ns) / SECOND)

    def velocity_at(self, time_ns: int) -> Vector:
        return plus(self.velocity, self.acceleration, min((time_ns - self.time_ns) / SECOND, CURVE_S))


def _slope(earlier: Fix, later: Fix) -> Vector:
    return scaled(plus(later.position, earlier.position, -1.0), SECOND / (later.time_ns - earlier.time_ns))

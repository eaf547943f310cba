"""A simulated host's monotonic clock, which is neither set nor paced quite like the true one."""

import math
from dataclasses import dataclass

from gateway.base.clock import NEVER


@dataclass(slots=True)
class Clock:
    offset_ns: int = 0
    drift_ppm: float = 0.0

    def local_ns(self, true_ns: int) -> int:
        return true_ns + self.offset_ns + (int(true_ns * self.drift_ppm / 1e6) if self.drift_ppm else 0)

    def true_ns(self, local_ns: int) -> int:
        """A true time at which the clock has just reached that reading."""
        if local_ns >= NEVER:
            return NEVER
        if not self.drift_ppm:
            return local_ns - self.offset_ns
        return math.ceil((local_ns - self.offset_ns) / (1 + self.drift_ppm / 1e6)) + 2

"""The steps follow the line: they widen while updates are left waiting, and narrow while the line has room."""

import math

from gateway.base.clock import SECOND
from gateway.replica.coding.frames import Scales
from gateway.replica.coding.state import SCALES, is_thrifty
from gateway.replica.picture.tolerance import METRES, RADIANS, scale_within

ANGLE_LEAD, THRIFTY_ANGLE_LEAD = 2, 3  # scales, which pair 10 cm with about half a degree
RISE, FALL = 3.0, 12.0  # scales a second, for a backlog of one `PATIENCE_S` and for an empty line
PATIENCE_S = 0.02
LEAST_SPARE = 0.03
# A part-filled packet costs as many headers as a full one. So at thrifty scales, where the least of the updates
# lose little by waiting, a packet's worth is kept in hand, and the steps are slower to widen. Both are in packets.
RESERVE, THRIFTY_PATIENCE = 1.0, 4.0


class Pressure:
    def __init__(self, tolerance_m: float, tolerance_deg: float, now_ns: int) -> None:
        self._finest = scale_within(tolerance_m, METRES), scale_within(math.radians(tolerance_deg), RADIANS)
        self._base = max(0, min(self._finest[0], self._finest[1] - ANGLE_LEAD))
        self._most = SCALES - 1 - ANGLE_LEAD - self._base
        self._value = 0.0
        self._updated_ns = now_ns
        self._was_behind = False
        self.level = 0  # how many scales above the finest
        self.scales = self._scales()

    @property
    def is_at_most(self) -> bool:
        return self._value >= self._most

    def elapsed_s(self, now_ns: int) -> float:
        return (now_ns - self._updated_ns) / SECOND

    def update(self, now_ns: int, backlog_s: float, spare: float, packet_s: float) -> None:
        """`backlog_s` is the line time that waiting updates need, and `spare` the share of the line left unused."""
        elapsed_s, self._updated_ns = min(0.25, self.elapsed_s(now_ns)), now_ns
        # The first packet of a bundle leaves the others waiting, but they did not wait through the pause before it.
        idle_s = 0.0 if self._was_behind else elapsed_s * max(0.0, min(1.0, spare))
        self._was_behind, patience_s = backlog_s > 0, PATIENCE_S
        if is_thrifty(self.scales.location, self.scales.fine):
            backlog_s, patience_s = backlog_s - RESERVE * packet_s, max(PATIENCE_S, THRIFTY_PATIENCE * packet_s)
        if backlog_s > 0:
            self._value += (elapsed_s - idle_s) * RISE * min(5.0, math.log2(1 + backlog_s / patience_s)) - idle_s * FALL
        else:
            self._value -= elapsed_s * FALL * max(LEAST_SPARE, min(1.0, spare))
        self._value = max(0.0, min(self._most, self._value))
        if int(self._value) != self.level:
            self.level = int(self._value)
            self.scales = self._scales()

    def _scales(self) -> Scales:
        scale, fine = self._base + self.level, self.level == 0
        angle_scale = min(SCALES - 1, scale + (THRIFTY_ANGLE_LEAD if is_thrifty(scale, fine) else ANGLE_LEAD))
        return Scales(max(self._finest[0], scale), max(self._finest[1], angle_scale), fine)

"""How far a peer's aggregates give way to the pressure on its line."""

from gateway.base.clock import SECOND

# In scales above the finest: from where cells coarsen, coarsen again, and take in the far level.
PRESSURES = (12, 18, 24)
RISE_NS, FIRST_FALL_NS, LONGEST_FALL_NS = 3 * SECOND, 20 * SECOND, 640 * SECOND


class Strain:
    """Coarsening relieves the very pressure that called for it, so each relapse doubles the wait before easing."""

    def __init__(self, now_ns: int) -> None:
        self.level = 0
        self._calm_ns = self._pressed_ns = self._eased_ns = now_ns
        self._fall_ns = FIRST_FALL_NS // 2

    def observe(self, now_ns: int, pressure: int) -> None:
        if self.level == len(PRESSURES) or pressure < PRESSURES[self.level]:
            self._calm_ns = now_ns
        if self.level == 0 or pressure >= PRESSURES[self.level - 1] - 6:
            self._pressed_ns = now_ns
        if now_ns - self._calm_ns > RISE_NS:
            is_relapse = now_ns - self._eased_ns < 2 * self._fall_ns
            self._fall_ns = min(LONGEST_FALL_NS, max(FIRST_FALL_NS, self._fall_ns * (2 if is_relapse else 1)))
            self.level, self._calm_ns, self._eased_ns = self.level + 1, now_ns, -LONGEST_FALL_NS
        elif now_ns - self._pressed_ns > self._fall_ns:
            self.level, self._pressed_ns, self._eased_ns = self.level - 1, now_ns, now_ns

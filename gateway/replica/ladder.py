"""Names how hard one peer's line is pressed, and says so when that changes.

A level is left only once the evidence for leaving it has held for a while, and then for the nearest level that was
seen in that while. Each relapse doubles the wait before the next fall, so a load on the edge of a level does not flap.
"""

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Level

THINNED_FROM_M = 0.5  # half of the simulators' own threshold, from where their reports begin to be left out
RISE_AFTER_NS, FALL_AFTER_NS, SLOWEST_FALL_NS = SECOND, 5 * SECOND, 40 * SECOND
RELAPSE_NS = 60 * SECOND  # a return to a level within this time of leaving it


class Ladder:
    def __init__(self, peer: str, journal: Journal, now_ns: int) -> None:
        self._peer, self._journal = peer, journal
        self.level = self._towards = Level.CLEAR
        self._cause, self._change_ns, self._fall_after_ns = "", NEVER, FALL_AFTER_NS
        self._left_ns = dict.fromkeys(Level, -NEVER)
        self._spent_ns, self._since_ns = dict.fromkeys(Level, 0), now_ns

    def seconds(self, now_ns: int) -> dict[Level, float]:
        """The time spent at each level."""
        running_ns = max(0, now_ns - self._since_ns)
        return {level: (spent + running_ns * (level == self.level)) / SECOND for level, spent in self._spent_ns.items()}

    def observe(self, now_ns: int, seen: Level, cause: str) -> None:
        if seen == self.level:
            self._towards = seen
            return
        is_rising = seen > self.level
        if seen == Level.SHEDDING:
            self._towards, self._change_ns = seen, now_ns
        elif self._towards == self.level or is_rising != (self._towards > self.level):
            self._towards, self._change_ns = seen, now_ns + (RISE_AFTER_NS if is_rising else self._fall_after_ns)
        if abs(seen - self.level) <= abs(self._towards - self.level):
            self._towards, self._cause = seen, cause
        if now_ns >= self._change_ns:
            self._change(now_ns, self._towards)

    def _change(self, now_ns: int, level: Level) -> None:
        is_rising = level > self.level
        change = f"{level.name.lower()}, from {self.level.name.lower()}"
        text = f'peer "{self._peer}": overload level is now {change}: {self._cause}'
        if is_rising and level > Level.COARSE:
            self._journal.warn(now_ns, text, kind=f"{self._peer} {change}")
        else:
            self._journal.info(now_ns, text)
        if not is_rising:
            self._left_ns[self.level] = now_ns
        elif now_ns - self._left_ns[level] < RELAPSE_NS:
            self._fall_after_ns = min(SLOWEST_FALL_NS, 2 * self._fall_after_ns)
        elif now_ns - max(self._left_ns.values()) >= RELAPSE_NS:
            self._fall_after_ns = FALL_AFTER_NS
        self._spent_ns[self.level] += now_ns - self._since_ns
        self.level, self._since_ns = level, now_ns

"""Names how hard one peer's line is pressed, and says so when that changes."""

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Level

THINNED_FROM_M = 0.5  # half of the simulators' own threshold, from where their reports begin to be left out
RISE_AFTER_NS, FALL_AFTER_NS = SECOND, 5 * SECOND


class Ladder:
    """A level is taken only once the evidence for leaving the last has held for a while."""

    def __init__(self, peer: str, journal: Journal, now_ns: int) -> None:
        self._peer, self._journal = peer, journal
        self.level = self._towards = Level.CLEAR
        self.deadline_ns = NEVER
        self._spent_ns, self._since_ns = dict.fromkeys(Level, 0), now_ns

    def seconds(self, now_ns: int) -> dict[Level, float]:
        """The time spent at each level."""
        running_ns = max(0, now_ns - self._since_ns)
        return {level: (spent + running_ns * (level == self.level)) / SECOND for level, spent in self._spent_ns.items()}

    def observe(self, now_ns: int, seen: Level, cause: str) -> None:
        if seen == self.level:
            self._towards, self.deadline_ns = seen, NEVER
            return
        is_rising = seen > self.level
        if self._towards == self.level or is_rising != (self._towards > self.level):
            delay_ns = 0 if seen == Level.SHEDDING else RISE_AFTER_NS if is_rising else FALL_AFTER_NS
            self.deadline_ns = now_ns + delay_ns
        self._towards = seen
        if now_ns >= self.deadline_ns:
            change = f"{seen.name.lower()}, from {self.level.name.lower()}"
            text = f'peer "{self._peer}": overload level is now {change}: {cause}'
            (self._journal.warn if is_rising and seen > Level.COARSE else self._journal.info)(now_ns, text)
            self._spent_ns[self.level] += now_ns - self._since_ns
            self.level, self.deadline_ns, self._since_ns = seen, NEVER, now_ns

"""What gives way when a peer's line is short, and in what order.

1. `QuantiserControl` widens the steps and thresholds of entity state, until it fits what the line has left for it.
2. `grade_of` spares the entities that rank high or are in a fight, at the cost of those that rank low.
3. `StateFloor` keeps state a least share of the line, however much more urgent traffic there is.
4. `AggregateBackoff` coarsens the aggregates, and at last folds the far level into them.
5. Messages wait, and are dropped at the limits of their queues, which are in `messages/`.

`OverloadLevel` names for the operator how far this has gone.
"""

import math

import numpy as np

from gateway.base.arrays import Ints, Row
from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.kernel import helper
from gateway.base.outcomes import Level
from gateway.base.selector import Selector
from gateway.replica.coding.codec import Scales
from gateway.replica.coding.state import SCALES, by_thrift, is_rate_distortion, thrift_of
from gateway.replica.settings import HIGH, LOW, NORMAL, EntityRank
from gateway.replica.state.suppression import METRES, RADIANS, scale_within
from gateway.world import query
from gateway.world.world import World

ANGLE_LEAD, RATE_DISTORTION_ANGLE_LEAD = 2, 3  # scales, which pair 10 cm with about half a degree
# Scales a second, for a backlog of one `BACKLOG_UNIT_S` and for an empty line. `outbound.py` explains the figures.
RISE = 3.0  # Halved: 3.2 and 12.6 cm, 100 and 131 ms. Doubled: 3.8 and 13.3 cm, 124 and 133 ms.
FALL = 12.0  # Halved: 3.8 and 14.5 cm. Doubled: 3.3 and 12.7 cm.
BACKLOG_UNIT_S = 0.02  # Halved: 3.5 and 13.5 cm. Doubled: 3.5 and 12.6 cm.
LEAST_SPARE = 0.03
# A part-filled packet costs as many headers as a full one. So in rate-distortion mode, where the least of the updates
# lose little by waiting, a packet's worth is kept in hand, and the steps are slower to widen. Both are in packets.
RESERVE = 1.0, 0.4  # at the least and the most thrift.
RATE_DISTORTION_UNIT = 4.0  # Halved: 3.6 and 13.8 cm. Doubled: 3.5 and 13.3 cm.


class QuantiserControl:
    """The steps follow the line: they widen while updates are left waiting, and narrow while the line has room."""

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
        self._was_behind, unit_s = backlog_s > 0, BACKLOG_UNIT_S
        if thrift := thrift_of(self.scales.location, self.scales.fine):
            backlog_s -= by_thrift(thrift, *RESERVE) * packet_s
            unit_s = max(BACKLOG_UNIT_S, RATE_DISTORTION_UNIT * packet_s)
        if backlog_s > 0:
            self._value += (elapsed_s - idle_s) * RISE * min(5.0, math.log2(1 + backlog_s / unit_s)) - idle_s * FALL
        else:
            self._value -= elapsed_s * FALL * max(LEAST_SPARE, min(1.0, spare))
        self._value = max(0.0, min(self._most, self._value))
        if int(self._value) != self.level:
            self.level = int(self._value)
            self.scales = self._scales()

    def _scales(self) -> Scales:
        scale, fine = self._base + self.level, self.level == 0
        angle_scale = min(
            SCALES - 1, scale + (RATE_DISTORTION_ANGLE_LEAD if is_rate_distortion(scale, fine) else ANGLE_LEAD)
        )
        return Scales(max(self._finest[0], scale), max(self._finest[1], angle_scale), fine)


MUNITIONS = EntityRank(HIGH, Selector(entity_types=((2,),)))


def ranks_of(world: World, rows: Ints, priorities: tuple[EntityRank, ...]) -> Ints:
    """The first priority that matches decides. Munitions rank high unless one says otherwise."""
    priorities = (*priorities, MUNITIONS)
    ranks = np.array([*(each.rank for each in priorities), NORMAL], np.int64)
    return ranks[query.first_fits(world, rows, [each.selector for each in priorities])]


@helper
def grade_of(slot: Row, pressure: int, now_ns: int) -> int:
    """How many scales coarser than the frame's an entity goes. Four scales double its steps and its threshold."""
    if slot["rank"] == HIGH or now_ns < slot["engaged_until_ns"]:
        return -8 if pressure >= 16 else -3 if pressure >= 4 else 0
    if slot["rank"] == LOW:
        return 8 if pressure >= 4 else 4 if pressure >= 1 else 0
    return 0


FLOOR, RAISED_FLOOR = 0.05, 0.2
STARVED_NS = 6 * SECOND  # longer than a few radios usually talk over one another
CROWDED = 0.75  # the share that the more urgent classes must take for state to count as starved
LEAST_BYTES = 64  # less than this is not worth a frame's header
MOST_CREDIT_BYTES = 2048
WINDOW_NS = SECOND // 2


class StateFloor:
    """The part of the line that entity state keeps, however much more urgent traffic there is."""

    def __init__(self) -> None:
        self.share = FLOOR
        self.spare = 0.0  # the part of its floor that state lately left unused, so that its steps may narrow
        self._credit_bytes = 0.0
        self._window_ns = self._fed_ns = self._crowded_ns = self._urgent_bytes = self._state_bytes = 0

    @property
    def owed_bytes(self) -> int:
        return int(self._credit_bytes) if self._credit_bytes >= LEAST_BYTES else 0

    def account(self, urgent_bytes: int, state_bytes: int, is_waiting: bool) -> None:
        """After a packet, given what it held, and whether state is still waiting."""
        credit_bytes = self._credit_bytes + urgent_bytes * self.share / (1 - self.share) - state_bytes
        self._credit_bytes = max(-LEAST_BYTES, min(MOST_CREDIT_BYTES if is_waiting else LEAST_BYTES, credit_bytes))
        self._urgent_bytes += urgent_bytes
        self._state_bytes += state_bytes

    def review(self, now_ns: int, payload_bps: float, is_pressed: bool) -> None:
        """State is pressed if it waits, or has widened its steps so as not to."""
        if now_ns - self._window_ns < WINDOW_NS:
            return
        sent_bytes = self._urgent_bytes + self._state_bytes
        is_full = 8 * sent_bytes * SECOND / (now_ns - self._window_ns) > CROWDED * payload_bps
        if is_full and self._urgent_bytes > CROWDED * sent_bytes:
            self._crowded_ns = now_ns
            self.spare = max(0.0, 1 - self._state_bytes / (self.share * sent_bytes))
        else:
            self._fed_ns, self.spare = now_ns, 0.0
        self._window_ns, self._urgent_bytes, self._state_bytes = now_ns, 0, 0
        if now_ns - self._fed_ns > STARVED_NS and is_pressed:
            self.share = RAISED_FLOOR
        elif now_ns - self._crowded_ns > STARVED_NS:
            self.share = FLOOR


# In scales above the finest: from where cells coarsen, coarsen again, and take in the far level.
PRESSURES = (12, 18, 24)
RISE_NS, FIRST_FALL_NS, LONGEST_FALL_NS = 3 * SECOND, 20 * SECOND, 640 * SECOND


class AggregateBackoff:
    """How far a peer's aggregates give way to the pressure on its line.

    Coarsening relieves the very pressure that called for it, so each relapse doubles the wait before easing.
    """

    def __init__(self, now_ns: int) -> None:
        self.level = 0
        self._calm_ns = self._pressed_ns = self._eased_ns = now_ns
        self._fall_ns = FIRST_FALL_NS // 2

    @property
    def coarseness(self) -> int:
        return min(self.level, len(PRESSURES) - 1)

    @property
    def folds_far(self) -> bool:
        return self.level == len(PRESSURES)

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


THINNED_FROM_M = 0.5  # half of the simulators' own threshold, from where their reports begin to be left out
RISE_AFTER_NS, FALL_AFTER_NS, SLOWEST_FALL_NS = SECOND, 5 * SECOND, 40 * SECOND
RELAPSE_NS = 60 * SECOND  # a return to a level within this time of leaving it


def level_of(
    pressure: QuantiserControl | None, threshold_m: float, rate_bps: float, has_backlog: bool
) -> tuple[Level, str]:
    """While nothing is being dropped: the level that the line is at just now, and why."""
    if pressure is None or pressure.level == 0:
        return (Level.COARSE, "messages wait for the line") if has_backlog else (Level.CLEAR, "the line has room")
    if pressure.is_at_most:
        return Level.SHEDDING, "entity state does not fit at any tolerance"
    cause = f"entity state fits {rate_bps / 1e3:,.0f} kbit/s at a tolerance of {threshold_m:.2f} m"
    return Level.THINNED if threshold_m >= THINNED_FROM_M else Level.COARSE, cause


class OverloadLevel:
    """Names how hard one peer's line is pressed, and says so when that changes.

    A level is left only once the evidence for leaving it has held for a while, and then for the nearest level that was
    seen in that while. Each relapse doubles the wait before the next fall, so that no level flaps.
    """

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

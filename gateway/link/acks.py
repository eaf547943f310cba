"""The receiver's record of which packets came, and the acknowledgements that report it."""

from collections import deque

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link import layout
from gateway.link.contract import TICK_NS
from gateway.link.layout import REORDER_PACKETS
from gateway.link.streams import RangeSet

REPORTS = 6  # each packet is reported in this many acknowledgements, so that losing some of them costs nothing
MAX_RUNS = 32
THINNED_GAP_NS, LONGEST_HOLD_NS = 50 * MILLISECOND, 85 * MILLISECOND
HEAVY_BYTES, HEAVY_NS = 1000, 200 * MILLISECOND  # a packet of this size shows a heavy flow, for this long
STEADY_NS, LOSSY_NS = SECOND, 30 * SECOND  # a flow is steady once heavy for this long, and without a gap for that
_SEEN_MASK = (1 << REORDER_PACKETS) - 1


class AckTracker:
    def __init__(self) -> None:
        self.newest = 0
        self.newest_tick = 0
        self.wanted_ns = NEVER  # when the acknowledgement that the peer has asked for is due
        self.has_news = False
        self._newest_ns = self._reported_ns = self._heavy_until_ns = self._steady_ns = 0
        self._seen = 0  # bit n: the packet n before the newest came, accepted or not
        self._accepted = RangeSet()
        self._floors = deque([1], REPORTS)  # for each recent acknowledgement, the lowest number that was news in it
        self._refused = 0

    def is_fresh(self, number: int) -> bool:
        age = self.newest - number
        return age < 0 or (age < REORDER_PACKETS and not self._seen >> age & 1)

    def is_steady(self, now_ns: int) -> bool:
        return self._steady_ns <= now_ns < self._heavy_until_ns

    def note(self, now_ns: int, number: int, tick: int, accepted: bool) -> None:
        age = self.newest - number
        if age != -1:
            self._steady_ns = now_ns + LOSSY_NS
        if age < 0:
            self._seen = (self._seen << -age | 1) & _SEEN_MASK if -age < REORDER_PACKETS else 1
            self.newest, self.newest_tick, self._newest_ns = number, tick, now_ns
        else:
            self._seen |= 1 << age
            self._floors[-1] = min(self._floors[-1], number)
        if accepted:
            self._accepted.add(number, number + 1)
            if len(self._accepted.edges) > 2 * MAX_RUNS:
                del self._accepted.edges[:2]
        else:
            self._refused = max(self._refused, number)
        self.has_news = True

    def ask(self, now_ns: int, size_bytes: int, is_routine: bool) -> None:
        """A routine packet came in its turn, and its acknowledgement may wait.

        In a heavy flow those are thinned, since each would cost both ends a wake. A later packet usually ends the wait.
        """
        if size_bytes >= HEAVY_BYTES:
            if now_ns >= self._heavy_until_ns:
                self._steady_ns = max(self._steady_ns, now_ns + STEADY_NS)
            self._heavy_until_ns = now_ns + HEAVY_NS
        may_wait = is_routine and now_ns < min(self._heavy_until_ns, self._reported_ns + THINNED_GAP_NS)
        self.wanted_ns = min(self.wanted_ns, self._reported_ns + LONGEST_HOLD_NS if may_wait else now_ns)

    def report(self, now_ns: int) -> tuple[int, bytes]:
        """The header flags and the bytes of an acknowledgement. Call `reported` if it is sent."""
        # Starting one early shows a gap at the very floor as a gap.
        floor = max(1, min(self._floors) - 1)
        edges = self._accepted.edges
        if edges and edges[0] < floor:
            self._accepted.remove(0, floor)
        flags = layout.HAS_ACK | layout.REFUSING if self._refused >= floor else layout.HAS_ACK
        delay_ticks = max(0, now_ns // TICK_NS - self._newest_ns // TICK_NS)
        return flags, layout.ack_bytes(self.newest, delay_ticks, edges)

    def reported(self, now_ns: int) -> None:
        if self.has_news:
            self._floors.append(self.newest + 1)
        self.wanted_ns, self.has_news, self._reported_ns = NEVER, False, now_ns

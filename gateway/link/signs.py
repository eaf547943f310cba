"""The signs of a bottleneck in the latest rounds: a queue, and loss beyond the line's usual. Neither is proof."""

from collections import deque
from math import exp

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.rounds import Round, Rounds, growth_ns, loss_exceeds, loss_share, packets

QUEUE_NS = 10 * MILLISECOND  # beyond jitter and wander, what counts as a queue
GROWTH_NS = 8 * MILLISECOND
MOST_WANDER_NS, WANDER_MEMORY_NS = 100 * MILLISECOND, 120 * SECOND
MAX_QUEUED_ROUNDS = 64

RANDOM_LOSS = 0.1  # up to this share is never taken for congestion
RARE_LOSS = 0.01  # the least that is taken to be usual
BLOCK_PACKETS = 25
HEAVY_BLOCKS = 3  # a short outage spoils one block, or two
LOSS_DEVIATIONS = 5.5


class QueueSigns:
    def __init__(self, rounds: Rounds) -> None:
        self.queued: list[Round] = []  # the latest rounds, for as long as each has shown a queue
        self.wander_ns = 0.0  # delay that has turned out not to be ours, which raises the threshold as in GCC
        self._rounds = rounds

    @property
    def margin_ns(self) -> float:
        return GROWTH_NS + self._rounds.jitter_ns

    @property
    def is_growing(self) -> bool:
        """A longer route or a clock step shows as delay that jumps and then stays flat. A hiccup's falls again."""
        queued, margin_ns = self.queued, self.margin_ns
        return len(queued) > 2 and growth_ns(queued) > margin_ns and growth_ns(queued[:-1]) > margin_ns / 2

    def add(self, latest: Round) -> None:
        self.wander_ns *= exp(-latest.sending_ns / WANDER_MEMORY_NS)
        if latest.queue_ns > QUEUE_NS + 1.5 * self._rounds.jitter_ns + self.wander_ns:
            self.queued.append(latest)
            del self.queued[1:-MAX_QUEUED_ROUNDS]
        else:
            self.queued = []

    def accept(self, has_misled: bool) -> None:
        """The delay is the path's own."""
        if self.queued:
            delay_ns = min(each.queue_ns for each in self.queued[-3:])
            self._rounds.raise_floor(delay_ns)
            if has_misled:
                self.wander_ns = min(MOST_WANDER_NS, self.wander_ns + min(delay_ns / 2, 2 * QUEUE_NS))
        self.queued = []


class LossSigns:
    def __init__(self) -> None:
        self.usual = 0.0
        self.blocks: deque[list[Round]] = deque(maxlen=HEAVY_BLOCKS)
        self._block: list[Round] = []

    @property
    def recent(self) -> list[Round]:
        return [each for block in self.blocks for each in block]

    @property
    def is_heavy(self) -> bool:
        """As from a policer, which drops without delaying."""
        usual = max(self.usual, RANDOM_LOSS)
        is_lasting = len(self.blocks) == HEAVY_BLOCKS and all(loss_share(each) > usual + 0.05 for each in self.blocks)
        return is_lasting and loss_exceeds(self.recent, usual, LOSS_DEVIATIONS)

    def add(self, latest: Round) -> bool:
        """Returns whether that completes a block."""
        self._block.append(latest)
        if packets(self._block) < BLOCK_PACKETS:
            return False
        self.blocks.append(self._block)
        self._block = []
        return True

    def clear(self) -> None:
        self.blocks.clear()
        self._block = []

    def learn(self) -> None:
        loss = max(0.0, loss_share(self.blocks[-1]))  # a packet may be found a block after it was lost
        self.usual += (min(loss, self.usual + RANDOM_LOSS) - self.usual) / 8

    def overflows(self, rounds: list[Round]) -> bool:
        usual = max(self.usual, RANDOM_LOSS)
        return loss_share(rounds) > usual + 0.05 and loss_exceeds(rounds, usual, 3)

    def is_unusual(self, rounds: list[Round], deviations: float) -> bool:
        return packets(rounds) >= BLOCK_PACKETS and loss_exceeds(rounds, max(self.usual, RARE_LOSS), deviations)

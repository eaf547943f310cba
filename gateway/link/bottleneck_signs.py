"""Turns acknowledgements into rounds, and reads the signs of a bottleneck in them.

A round is a short span, with its queueing delay, its delivery and its loss. The signs are a queue, and loss beyond
the line's usual. Neither is proof.
"""

from collections import deque
from dataclasses import dataclass
from math import exp, sqrt

from gateway.base.clock import MILLISECOND, SECOND

ROUND_NS = 200 * MILLISECOND
ROUND_SAMPLES = 4  # a round's queue is the least of its samples, which sees through jitter and hiccups
FLOOR_CREEP = 250e-6  # the clocks may drift apart this fast

QUEUE_NS = 10 * MILLISECOND  # beyond jitter and wander, what counts as a queue
GROWTH_NS = 8 * MILLISECOND
MOST_WANDER_NS, WANDER_MEMORY_NS = 100 * MILLISECOND, 120 * SECOND
MAX_QUEUED_ROUNDS = 64

RANDOM_LOSS = 0.1  # up to this share is never taken for congestion
RARE_LOSS = 0.01  # the least that is taken to be usual
BLOCK_PACKETS = 25
HEAVY_BLOCKS = 3  # a short outage spoils one block, or two
LOSS_DEVIATIONS = 5.5


@dataclass(slots=True)
class Round:
    first_sent_ns: int = 0
    sending_ns: int = 0  # how long its packets took to send
    arriving_ns: int = 0  # and to arrive
    queue_ns: float = float("inf")
    samples: int = 0
    sent_bytes: int = 0
    delivered: int = 0
    delivered_bytes: int = 0
    lost: int = 0


class Rounds:
    """Delay is one-way, from our clock to the peer's, so a queue on the way back does not show in it."""

    def __init__(self) -> None:
        self.open = Round()
        self.jitter_ns = 0.0
        self._floor_ns: float | None = None
        self._origin_ns = self._previous_ns = 0
        self._start: tuple[int, int] | None = None

    def interrupt(self) -> None:
        self.open, self._start = Round(), None

    def forget_floor(self) -> None:
        self._floor_ns = None

    def raise_floor(self, by_ns: float) -> None:
        if self._floor_ns is not None:
            self._floor_ns += by_ns

    def add_fate(self, size_bytes: int, lost: bool) -> None:
        if lost:
            self.open.lost += 1
        else:
            self.open.delivered += 1
            self.open.delivered_bytes += size_bytes

    def add_delay(self, sent_ns: int, peer_ns: int, size_bytes: int, rate_bps: float) -> Round | None:
        """The round that this sample completes, if any."""
        if self._floor_ns is None:
            self._floor_ns, self._origin_ns, self._previous_ns = 0.0, peer_ns - sent_ns, 0
        delay_ns = peer_ns - sent_ns - self._origin_ns
        self._floor_ns = min(self._floor_ns, delay_ns)
        net_ns = delay_ns - int(8 * SECOND * size_bytes / rate_bps)
        # Only falls count, and only small ones, so that a growing queue is not taken for jitter.
        fall_ns = min(max(0, self._previous_ns - net_ns), 4 * self.jitter_ns + 5 * MILLISECOND)
        self.jitter_ns += (2 * fall_ns - self.jitter_ns) / 32
        self._previous_ns = net_ns
        if self._start is None or peer_ns < self._start[1]:
            self.open, self._start = Round(), (sent_ns, peer_ns)
            return None
        current = self.open
        current.samples += 1
        current.queue_ns = min(current.queue_ns, net_ns - self._floor_ns)
        if current.samples < ROUND_SAMPLES or min(peer_ns - self._start[1], 4 * (sent_ns - self._start[0])) < ROUND_NS:
            return None
        current.first_sent_ns = self._start[0]
        current.sending_ns, current.arriving_ns = sent_ns - self._start[0], peer_ns - self._start[1]
        self._floor_ns += FLOOR_CREEP * current.sending_ns
        self.open, self._start = Round(), (sent_ns, peer_ns)
        return current


def sending_bps(rounds: list[Round]) -> float:
    return 8 * SECOND * sum(each.sent_bytes for each in rounds) / sum(each.sending_ns for each in rounds)


def delivery_bps(rounds: list[Round]) -> float:
    return 8 * SECOND * sum(each.delivered_bytes for each in rounds) / sum(each.arriving_ns for each in rounds)


def passage_bps(rounds: list[Round]) -> float:
    """Delivery, had nothing been lost."""
    return 8 * SECOND * sum(each.sent_bytes for each in rounds) / sum(each.arriving_ns for each in rounds)


def loss_share(rounds: list[Round]) -> float:
    return sum(each.lost for each in rounds) / max(1, packets(rounds))


def packets(rounds: list[Round]) -> int:
    return sum(each.delivered + each.lost for each in rounds)


def loss_exceeds(rounds: list[Round], share: float, deviations: float) -> bool:
    """Whether chance can hardly explain the losses, if each packet is lost with that probability."""
    deviation = sqrt(packets(rounds) * max(0, share * (1 - share)))
    return sum(each.lost for each in rounds) > packets(rounds) * share + deviations * deviation


def growth_ns(rounds: list[Round]) -> float:
    return rounds[-1].queue_ns - rounds[0].queue_ns


def span_ns(rounds: list[Round]) -> int:
    return sum(each.sending_ns for each in rounds)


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
        """Take the queue for the path's own delay. If it `has_misled` us, a later queue must be longer to count."""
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

"""Finds a bottleneck that is slower than the configured rate, keeps its queue short, and climbs back when it clears.

Only two things lower the rate: a queue that grows or overflows, and loss that is heavy and lasts. Either cut is a
trial. If the delay or the loss does not answer to it, then it was not of our making, and the rate is put back.
"""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from math import exp, sqrt

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.rounds import Round, Rounds, delivery_bps, loss_share, passage_bps, sending_bps

LEAST_RATE_BPS = 4800.0
QUEUE_NS = 10 * MILLISECOND  # beyond jitter, what counts as a queue
LIGHT_QUEUE_NS = 100 * MILLISECOND  # the same, for a sender that uses under half of its rate
STEADY_NS = 4 * SECOND  # or how long such a sender's shorter queue must have grown
GROWTH_NS = 8 * MILLISECOND
FLAT_BUSY_NS, FLAT_IDLE_NS = 2 * SECOND, 6 * SECOND  # how long a queue may stand without growing
DRAIN_NS = SECOND  # the time in which a cut aims to empty the queue
LEAST_CUT, MAX_CUT = 0.08, 0.6
MAX_QUEUED_ROUNDS = 64

CRUISE = 0.97  # of the capacity that was measured
CRUISE_NS = 1500 * MILLISECOND
FIRST_CLIMB, MAX_CLIMB, UNTESTED_CLIMB = 0.012, 0.6, 0.1  # per second
CLIMB_DOUBLING_NS = 1200 * MILLISECOND

RANDOM_LOSS = 0.1  # up to this share is never taken for congestion
RARE_LOSS = 0.01  # the least that is taken to be usual
BLOCK_PACKETS = 25
HEAVY_BLOCKS = 3  # a short outage spoils one block, or two
LOSS_DEVIATIONS = 5.5


@dataclass(slots=True)
class Trial:
    """A cut, and what to go back to if it does no good."""

    began_ns: int
    rate_bps: float
    capacity_bps: float
    loss: float = 0.0


class RateEstimate:
    def __init__(self, ceiling_bps: float) -> None:
        self.rate_bps = self._capacity_bps = self._ceiling_bps = ceiling_bps
        self._rounds = Rounds()
        self._queued: list[Round] = []  # the latest rounds, for as long as each has shown a queue
        self._block: list[Round] = []
        self._blocks: deque[list[Round]] = deque(maxlen=HEAVY_BLOCKS)
        self._drain: Trial | None = None
        self._loss_trial: Trial | None = None
        self._usual_loss = 0.0
        self._calm_ns = 0

    def interrupt(self) -> None:
        """An outage says nothing about the rate."""
        self._rounds.interrupt()
        self._queued, self._block = [], []
        self._blocks.clear()

    def forget_clock(self) -> None:
        self.interrupt()
        self._rounds.forget_floor()

    def add_passed(self, size_bytes: int) -> None:
        """Packets that the peer has now reached, whatever their fate."""
        self._rounds.open.sent_bytes += size_bytes

    def add_fate(self, size_bytes: int, lost: bool) -> None:
        current = self._rounds.open
        if lost:
            current.lost += 1
        else:
            current.delivered += 1
            current.delivered_bytes += size_bytes

    def add_found(self, size_bytes: int) -> None:
        self._rounds.open.lost -= 1
        self.add_fate(size_bytes, lost=False)

    def add_delay(self, now_ns: int, sent_ns: int, peer_ns: int, size_bytes: int) -> bool:
        """Returns whether the rate has changed."""
        latest = self._rounds.add_delay(sent_ns, peer_ns, size_bytes, max(self.rate_bps, self._capacity_bps))
        if latest is None:
            return False
        before_bps = self.rate_bps
        if latest.queue_ns > QUEUE_NS + 1.5 * self._rounds.jitter_ns:
            self._queued.append(latest)
            del self._queued[1:-MAX_QUEUED_ROUNDS]
            self._answer_queue(now_ns)
        else:
            self._answer_calm(latest)
        self._weigh_loss(now_ns, latest)
        self.rate_bps = min(max(self.rate_bps, LEAST_RATE_BPS), self._ceiling_bps)
        return self.rate_bps != before_bps

    def _answer_calm(self, latest: Round) -> None:
        if self._drain is not None and self._has_vanished(latest):
            self._undo(self._drain)
        elif self._drain is not None:
            self._drain = None
            self._cruise()
        elif self.rate_bps < self._ceiling_bps and self._loss_trial is None:
            span_ns = min(latest.sending_ns, SECOND)
            self._calm_ns = min(self._calm_ns + span_ns, 60 * SECOND)
            if self._calm_ns > CRUISE_NS:
                climb = FIRST_CLIMB * 2 ** ((self._calm_ns - CRUISE_NS) / CLIMB_DOUBLING_NS)
                is_tested = sending_bps([latest]) > self.rate_bps / 2
                self.rate_bps *= exp(min(climb, MAX_CLIMB if is_tested else UNTESTED_CLIMB) * span_ns / SECOND)
        self._queued = []

    def _has_vanished(self, latest: Round) -> bool:
        """A line drains its queue only by what we leave of it. A host that was short of time catches up at once."""
        if not self._queued:
            return False
        rounds = [self._queued[-1], latest]
        used = sending_bps(rounds) * (1 - loss_share(rounds)) / self._capacity_bps
        return -_change_ns(rounds) > _span_ns(rounds) * max(0.0, 1 - used) + LIGHT_QUEUE_NS / 2

    def _undo(self, drain: Trial) -> None:
        self.rate_bps, self._capacity_bps, self._drain = drain.rate_bps, drain.capacity_bps, None

    def _cruise(self) -> None:
        self.rate_bps, self._calm_ns = CRUISE * self._capacity_bps, 0

    def _answer_queue(self, now_ns: int) -> None:
        queued = self._queued
        if self._drain is None:
            if not self._is_ours():
                if _span_ns(queued) > FLAT_IDLE_NS:
                    self._accept_delay()
                return
            self._drain = Trial(now_ns, self.rate_bps, self._capacity_bps)
            self._capacity_bps = self._measure() if len(queued) > 1 else self._guess()
        elif self._is_unmoved(self._drain):
            self._undo(self._drain)
            self._accept_delay()
            return
        elif len(queued) > 2 and (abs(_change_ns(queued[-4:])) > self._margin_ns() or self._overflows(queued[-3:])):
            self._capacity_bps = self._measure()
        self.rate_bps = self._capacity_bps * (1 - min(max(queued[-1].queue_ns / DRAIN_NS, LEAST_CUT), MAX_CUT))

    def _is_ours(self) -> bool:
        """A longer route or a clock step shows as delay that jumps and then stays flat. A hiccup's falls again."""
        queued = self._queued
        is_busy = sending_bps(queued[-3:]) > 0.8 * self.rate_bps
        if is_busy and self.rate_bps < self._ceiling_bps:
            return True
        if len(queued) < 3 or delivery_bps(queued[1:]) < LEAST_RATE_BPS / 2:
            return False
        is_light = sending_bps(queued[-3:]) < self.rate_bps / 2
        is_growing = _change_ns(queued) > self._margin_ns() and _change_ns(queued[:-1]) > self._margin_ns() / 2
        if is_growing and (not is_light or self._is_proven()):
            return True
        is_spilling = all(each.lost > 0 for each in queued[-3:]) and self._overflows(queued[1:])
        # A shallow buffer is full before its queue is seen to grow.
        has_new_loss = _exceeds(queued, max(self._usual_loss, RARE_LOSS), 3)
        if (is_spilling or has_new_loss) and _packets(queued) >= BLOCK_PACKETS:
            return True
        return is_busy and _span_ns(queued) > FLAT_BUSY_NS

    def _is_proven(self) -> bool:
        """A light sender's cut would be deep, so it waits. A real queue grows long, or grows steadily, or overflows."""
        queued = self._queued
        if _is_rising(queued[-3:]) and queued[-1].queue_ns > LIGHT_QUEUE_NS:
            return True
        if _span_ns(queued) > STEADY_NS and _is_rising(queued[:: max(1, len(queued) // 6)]):
            return True
        return _exceeds(queued, max(self._usual_loss, RARE_LOSS), 2)

    def _is_unmoved(self, drain: Trial) -> bool:
        since = [each for each in self._queued if each.first_sent_ns >= drain.began_ns][-5:]
        return len(since) == 5 and abs(_change_ns(since)) < self._margin_ns() and not self._overflows(since)

    def _accept_delay(self) -> None:
        self._rounds.raise_floor(min(each.queue_ns for each in self._queued[-3:]))
        self._queued = []

    def _margin_ns(self) -> float:
        return GROWTH_NS + self._rounds.jitter_ns

    def _overflows(self, rounds: list[Round]) -> bool:
        usual = max(self._usual_loss, RANDOM_LOSS)
        return loss_share(rounds) > usual + 0.05 and _exceeds(rounds, usual, 3)

    def _guess(self) -> float:
        """The capacity, when a queue has only just appeared: the last one measured, unless we have climbed far."""
        return max(min(self._capacity_bps, self.rate_bps), 0.9 * self.rate_bps)

    def _measure(self) -> float:
        """While a queue stands, the line delivers all that it can. The first round may hold the start of it."""
        rounds = self._queued[1:][-4:]
        # Packets that were lost at random used the line. Those that overflowed did not.
        is_full = self._overflows(rounds)
        capacity_bps = delivery_bps(rounds) / (1 - self._usual_loss) if is_full else passage_bps(rounds)
        return min(max(capacity_bps, LEAST_RATE_BPS), self._ceiling_bps)

    def _weigh_loss(self, now_ns: int, latest: Round) -> None:
        """Look for a policer or a shallow buffer, which drops without delaying."""
        if self._drain is not None or (self._loss_trial and latest.first_sent_ns < self._loss_trial.began_ns):
            self._block = []
            self._blocks.clear()
            return
        self._block.append(latest)
        if _packets(self._block) < BLOCK_PACKETS:
            return
        block, self._block = self._block, []
        self._blocks.append(block)
        recent = [each for block in self._blocks for each in block]
        if self._loss_trial is not None:
            self._judge_loss_trial(self._loss_trial, recent)
        elif self._is_heavy(recent):
            self._loss_trial = Trial(now_ns, self.rate_bps, self._capacity_bps, loss_share(recent))
            self._cut_to_delivery(recent)
        elif self._has_overshot(block):
            self._cut_to_delivery(block)
        elif not self._queued and (self.rate_bps <= self._capacity_bps or self.rate_bps == self._ceiling_bps):
            loss = max(0.0, loss_share(block))  # a packet may be found a block after it was lost
            self._usual_loss += (min(loss, self._usual_loss + RANDOM_LOSS) - self._usual_loss) / 8

    def _is_heavy(self, recent: list[Round]) -> bool:
        usual = max(self._usual_loss, RANDOM_LOSS)
        is_lasting = len(self._blocks) == HEAVY_BLOCKS and all(loss_share(each) > usual + 0.05 for each in self._blocks)
        return is_lasting and _exceeds(recent, usual, LOSS_DEVIATIONS)

    def _has_overshot(self, block: list[Round]) -> bool:
        """Just above a known bottleneck, less evidence will do."""
        is_probing = self._capacity_bps < self.rate_bps < min(2 * self._capacity_bps, self._ceiling_bps)
        return is_probing and loss_share(block) > 0.08 and _exceeds(block, max(self._usual_loss, RARE_LOSS), 3.5)

    def _cut_to_delivery(self, rounds: list[Round]) -> None:
        self._capacity_bps = max(LEAST_RATE_BPS, min(delivery_bps(rounds), self.rate_bps))
        self._cruise()
        self._blocks.clear()

    def _judge_loss_trial(self, trial: Trial, recent: list[Round]) -> None:
        if loss_share(recent) < trial.loss / 2:
            self._loss_trial = None
        elif len(self._blocks) == HEAVY_BLOCKS:
            self.rate_bps, self._capacity_bps, self._loss_trial = trial.rate_bps, trial.capacity_bps, None
            self._usual_loss = loss_share(recent)


def _change_ns(rounds: list[Round]) -> float:
    return rounds[-1].queue_ns - rounds[0].queue_ns


def _span_ns(rounds: list[Round]) -> int:
    return sum(each.sending_ns for each in rounds)


def _is_rising(rounds: list[Round]) -> bool:
    return all(earlier.queue_ns < later.queue_ns for earlier, later in pairwise(rounds))


def _packets(rounds: list[Round]) -> int:
    return sum(each.delivered + each.lost for each in rounds)


def _exceeds(rounds: list[Round], share: float, deviations: float) -> bool:
    """Whether chance can hardly explain the losses, if each packet is lost with that probability."""
    packets = _packets(rounds)
    deviation = sqrt(packets * max(0, share * (1 - share)))
    return sum(each.lost for each in rounds) > packets * share + deviations * deviation

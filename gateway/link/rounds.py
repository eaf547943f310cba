"""Turns acknowledgements into rounds: short spans, each with its queueing delay, its delivery and its loss."""

from dataclasses import dataclass
from math import sqrt

from gateway.base.clock import MILLISECOND, SECOND

ROUND_NS = 200 * MILLISECOND
ROUND_SAMPLES = 4  # a round's queue is the least of its samples, which sees through jitter and hiccups
FLOOR_CREEP = 250e-6  # the clocks may drift apart this fast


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

"""Finds a bottleneck that is slower than the configured rate, keeps its queue short, and climbs back when it clears.

Delay and loss are ours only if they answer to what we send, so a sign of either starts an experiment.

- With room under the ceiling, the experiment is to send more. What a light sender happens to deliver is no measure of
  the line (BBR's application-limited samples), so padding doubles it for a moment (GCC's probes).
- Without room, it is to send less. If the queue does not drain (Copa's test), or the loss stays, the cut is undone.

| State | Leaves for | When |
|---|---|---|
| STEADY | VERIFYING | A sign appears, and there is room to probe |
| STEADY | DRAINING, EASING | A queue or heavy loss appears, and there is no room or no doubt |
| STEADY | SEARCHING | The rate is lowered, and the traffic is too light to test it, or it has fallen far |
| VERIFYING | STEADY, DRAINING | The line delivers more, or twice does not |
| SEARCHING | STEADY | The probe is over. The rate rises to what it delivered |
| DRAINING, EASING | STEADY | The cut has helped and stands, or has not and is undone |
"""

from enum import Enum, auto
from math import exp
from typing import Protocol

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.bottleneck_signs import (
    HEAVY_BLOCKS,
    LossSigns,
    QueueSigns,
    Round,
    Rounds,
    delivery_bps,
    growth_ns,
    loss_share,
    passage_bps,
    sending_bps,
    span_ns,
)

LEAST_SPAN_NS = 80 * MILLISECOND  # and so about the queue that a probe at twice a line's rate leaves
LEAST_PACKET_BYTES = 100
JITTERS = 6  # in its span, so that jitter cannot decide it

LEAST_RATE_BPS = 4800.0
BUSY, LIGHT = 0.8, 0.5  # shares of the rate that the traffic uses
FLAT_BUSY_NS, FLAT_IDLE_NS = 2 * SECOND, 6 * SECOND  # how long a queue may stand without growing
PLAIN_OVERLOAD = 1.5  # sent over delivered, round after round, which no wandering delay can mimic

PROBE_GAIN, LEAST_GAIN = 2.0, 1.25  # what a probe sends over what came before, and the least that is worth trying
TELLING_SHARE = 0.4  # of what a probe adds, which must be delivered to show that the line has room
PROBE_PACKETS, LOSSY_PROBE_PACKETS = 8, 32
FIRST_SEARCH_NS, LONGEST_SEARCH_NS = SECOND, 16 * SECOND
LONGEST_PROBE_NS = 20 * SECOND
LONG_QUEUE_NS = 300 * MILLISECOND

DRAIN_NS = SECOND  # the time in which a cut aims to empty the queue
LEAST_CUT, TELLING_CUT, MAX_CUT = 0.08, 0.25, 0.6
FAST_GROWTH = 0.15  # seconds of queue a second
VANISHING_NS = 50 * MILLISECOND

RETEST_BELOW = 0.7  # a capacity that falls so far may only be what a flow such as TCP has left us
CRUISE = 0.97  # of the capacity that was measured
CRUISE_NS = 1500 * MILLISECOND
FIRST_CLIMB, MAX_CLIMB = 0.012, 0.6  # per second
CLIMB_DOUBLING_NS = 1200 * MILLISECOND


class RateProbe:
    """A moment in which padding tops the traffic up to some rate, to see whether the line delivers it."""

    def __init__(self, rate_bps: float, packets: int, jitter_ns: float) -> None:
        self.rate_bps = rate_bps
        self._span_ns = max(LEAST_SPAN_NS, JITTERS * jitter_ns, 8 * SECOND * packets * LEAST_PACKET_BYTES / rate_bps)
        self.packet_bytes = int(rate_bps * self._span_ns / (8 * SECOND * packets))
        self.due_ns = 0  # when padding is next wanted
        self._began_ns = self._ended_ns = NEVER
        self._sent_bytes = 0
        self._samples: list[tuple[int, int, int]] = []  # the first and the latest

    @property
    def is_sending(self) -> bool:
        return self.due_ns != NEVER

    def note_sent(self, now_ns: int, size_bytes: int) -> None:
        """Any packet, padding or not."""
        if self.is_sending:
            self._began_ns, self._sent_bytes = min(self._began_ns, now_ns), self._sent_bytes + size_bytes
            self.due_ns = self._began_ns + int(8 * SECOND * self._sent_bytes / self.rate_bps)
            if now_ns - self._began_ns >= self._span_ns:
                self._ended_ns, self.due_ns = now_ns, NEVER

    def note_arrival(self, sent_ns: int, peer_ns: int, delivered_bytes: int) -> bool:
        """`delivered_bytes` counts all that has ever been acknowledged. Returns whether the probe is over."""
        if self._began_ns <= sent_ns <= self._ended_ns:
            self._samples[1:] = [(sent_ns, peer_ns, delivered_bytes)]
        return sent_ns >= self._ended_ns

    @property
    def delivery_bps(self) -> float | None:
        """None if too little of it was acknowledged to tell."""
        if len(self._samples) < 2:
            return None
        sending_ns, arriving_ns, size_bytes = (last - first for first, last in zip(*self._samples, strict=True))
        return 8 * SECOND * size_bytes / max(sending_ns, arriving_ns) if 2 * sending_ns >= self._span_ns else None


class RateController(Protocol):
    """What a link asks of whatever chooses its rate."""

    rate_bps: float
    probe: RateProbe | None  # which the link is to send, and to measure

    @property
    def line_bps(self) -> float:
        """The best guess at how fast the line sends a packet."""

    def on_round(self, now_ns: int, latest: Round) -> None: ...

    def on_probe(self, now_ns: int, probe: RateProbe) -> None:
        """The probe's last packet has been acknowledged, or overtaken."""

    def on_outage(self) -> None:
        """Forget the evidence in hand, since an outage says nothing about the rate."""


class FixedRate:
    """For `adapt = false`."""

    def __init__(self, rate_bps: float) -> None:
        self.rate_bps = self.line_bps = rate_bps
        self.probe: RateProbe | None = None

    def on_round(self, now_ns: int, latest: Round) -> None:
        pass

    def on_probe(self, now_ns: int, probe: RateProbe) -> None:
        pass

    def on_outage(self) -> None:
        pass


class State(Enum):
    STEADY = auto()
    VERIFYING = auto()
    SEARCHING = auto()
    DRAINING = auto()
    EASING = auto()


class RateEstimate:
    """The rate controller of a link with `adapt`. It never goes above the configured rate."""

    def __init__(self, ceiling_bps: float, rounds: Rounds) -> None:
        self.rate_bps = self._capacity_bps = self._ceiling_bps = ceiling_bps
        self.probe: RateProbe | None = None
        self.state = State.STEADY
        self._rounds, self._queue, self._loss = rounds, QueueSigns(rounds), LossSigns()
        self._before = ceiling_bps, ceiling_bps  # the rate and capacity to go back to, if a cut does no good
        self._tested_bps = ceiling_bps  # the capacity at which a search last found no more
        self._suspects: list[Round] = []  # the rounds that started the experiment
        self._since: list[Round] = []  # those sent since its latest step
        self._step_ns = self._calm_ns = self._search_ns = self._refusals = 0
        self._search_gap_ns, self._cut = FIRST_SEARCH_NS, 0.0

    @property
    def line_bps(self) -> float:
        return max(self.rate_bps, self._capacity_bps)

    def on_outage(self) -> None:
        self._queue.queued, self._since = [], []
        self._loss.clear()
        if self.probe is not None:
            self._enter(0, State.STEADY)

    def on_round(self, now_ns: int, latest: Round) -> None:
        earlier = self._queue.queued[-1:]
        self._queue.add(latest)
        if latest.first_sent_ns >= self._step_ns:
            self._since = [*self._since[-7:], latest]
        if self.state is State.STEADY:
            self._watch(now_ns, latest)
        elif self.state is State.DRAINING and self._queue.queued:
            self._judge_queue(now_ns)
        elif self.state is State.DRAINING:
            self._end_trial(now_ns, has_helped=not self._has_vanished([*earlier, latest]))
        elif self.state is State.EASING and self._since and self._loss.add(latest):
            self._judge_loss(now_ns)
        elif self.probe is not None and now_ns - self._step_ns > LONGEST_PROBE_NS:
            self._enter(now_ns, State.STEADY)
        self.rate_bps = min(max(self.rate_bps, LEAST_RATE_BPS), self._ceiling_bps)

    def on_probe(self, now_ns: int, probe: RateProbe) -> None:
        found_bps, state = probe.delivery_bps, self.state
        self._enter(now_ns, State.STEADY)
        if found_bps is not None and state is State.VERIFYING:
            self._judge_probe(now_ns, found_bps, probe.rate_bps)
        elif found_bps is not None:
            self._judge_search(now_ns, found_bps / (1 - min(self._loss.usual, 0.5)), probe.rate_bps)
        self.rate_bps = min(max(self.rate_bps, LEAST_RATE_BPS), self._ceiling_bps)

    def _enter(self, now_ns: int, state: State, probe: RateProbe | None = None) -> None:
        self.state, self.probe, self._step_ns, self._since = state, probe, now_ns, []
        self._loss.clear()

    # STEADY

    def _watch(self, now_ns: int, latest: Round) -> None:
        queued, has_block = self._queue.queued, self._loss.add(latest)
        if (
            queued
            and self._capacity_bps < self.rate_bps < self._ceiling_bps
            and sending_bps(queued[-3:]) > BUSY * self.rate_bps
        ):
            is_new = len(queued) == 1  # it is most likely the bottleneck that we know, unless we have climbed far
            known_bps = max(self._capacity_bps, 0.9 * self.rate_bps)
            self._begin_drain(now_ns, known_bps if is_new else self._measure(queued[1:][-4:]))
        elif self._is_queue_suspect():
            self._suspect(now_ns, queued[1:][-4:])
        elif has_block and self._loss.is_heavy:
            self._suspect(now_ns, self._loss.recent)
        elif has_block and self._has_overshot(self._loss.blocks[-1]):
            self._cruise(now_ns, min(delivery_bps(self._loss.blocks[-1]), self.rate_bps))
        elif queued:
            if span_ns(queued) > FLAT_IDLE_NS:
                self._queue.accept(has_misled=False)
        else:
            if has_block and not self._capacity_bps < self.rate_bps < self._ceiling_bps:
                self._loss.learn()
            if self.rate_bps < self._ceiling_bps:
                self._climb(now_ns, latest)

    def _is_queue_suspect(self) -> bool:
        queued = self._queue.queued
        if len(queued) < 3 or delivery_bps(queued[1:]) < LEAST_RATE_BPS / 2:
            return False
        is_standing = sending_bps(queued[-3:]) > BUSY * self.rate_bps and span_ns(queued) > FLAT_BUSY_NS
        # A shallow buffer is full, and loses packets, before its queue is seen to grow.
        return self._queue.is_growing or is_standing or self._loss.is_unusual(queued, 3)

    def _has_overshot(self, block: list[Round]) -> bool:
        """Just above a known bottleneck, less evidence will do."""
        is_climbing = self._capacity_bps < self.rate_bps < min(2 * self._capacity_bps, self._ceiling_bps)
        is_busy = sending_bps(block) > BUSY * self.rate_bps
        return is_climbing and is_busy and loss_share(block) > 0.08 and self._loss.is_unusual(block, 3.5)

    def _climb(self, now_ns: int, latest: Round) -> None:
        is_untested = self._capacity_bps < RETEST_BELOW * self._tested_bps and now_ns >= self._search_ns
        if sending_bps([latest]) > LIGHT * self.rate_bps and not is_untested:
            sending_ns = min(latest.sending_ns, SECOND)
            self._calm_ns = min(self._calm_ns + sending_ns, 60 * SECOND)
            if self._calm_ns > CRUISE_NS:
                climb = FIRST_CLIMB * 2 ** ((self._calm_ns - CRUISE_NS) / CLIMB_DOUBLING_NS)
                self.rate_bps *= exp(min(climb, MAX_CLIMB) * sending_ns / SECOND)
        elif now_ns >= self._search_ns:
            self._start_probe(now_ns, State.SEARCHING, self.rate_bps, PROBE_PACKETS)

    def _suspect(self, now_ns: int, rounds: list[Round]) -> None:
        self._suspects, self._refusals = rounds, 0
        is_plain = all(sending_bps([each]) > PLAIN_OVERLOAD * passage_bps([each]) for each in rounds)
        has_just_searched = self._tested_bps == self._capacity_bps < self._ceiling_bps and now_ns < self._search_ns
        is_plain |= has_just_searched and bool(self._queue.queued)  # the queue is that of our own probe
        if not is_plain and LEAST_GAIN * sending_bps(rounds) < self._ceiling_bps:
            self._verify(now_ns)
        elif self._queue.queued:
            self._begin_drain(now_ns, self._measure(rounds))
        else:
            self._ease(now_ns, delivery_bps(rounds))

    # VERIFYING and SEARCHING

    def _start_probe(self, now_ns: int, state: State, from_bps: float, packets: int) -> None:
        self._enter(
            now_ns, state, RateProbe(min(self._ceiling_bps, PROBE_GAIN * from_bps), packets, self._rounds.jitter_ns)
        )

    def _verify(self, now_ns: int) -> None:
        packets = LOSSY_PROBE_PACKETS if loss_share(self._suspects) else PROBE_PACKETS
        self._start_probe(now_ns, State.VERIFYING, sending_bps(self._suspects), packets)

    def _judge_probe(self, now_ns: int, found_bps: float, probe_bps: float) -> None:
        """It takes two refusals that agree, since a step in delay or a burst of loss can spoil one probe.

        Behind a long queue one will do, since another would add to that queue for a whole round trip.
        """
        is_pressing = any(each.queue_ns > LONG_QUEUE_NS for each in self._queue.queued[-1:]) and self._queue.is_growing
        before_bps = delivery_bps(self._suspects)
        if found_bps > before_bps * (1 + TELLING_SHARE * (probe_bps / sending_bps(self._suspects) - 1)):
            self.rate_bps = max(self.rate_bps, found_bps)
            self._capacity_bps = max(self._capacity_bps, found_bps)
            self._queue.accept(has_misled=True)
        elif (self._refusals == 0 and not is_pressing) or found_bps < 0.7 * before_bps:
            self._refusals += 1
            if self._refusals < 3:
                self._verify(now_ns)
        elif self._queue.queued:
            self._queue.wander_ns = 0.0
            self._begin_drain(now_ns, max(found_bps, before_bps) / (1 - min(self._loss.usual, 0.5)))
        else:
            self._ease(now_ns, max(found_bps, before_bps))

    def _judge_search(self, now_ns: int, found_bps: float, probe_bps: float) -> None:
        if found_bps > 0.85 * probe_bps:
            self.rate_bps = self._capacity_bps = probe_bps
            self._tested_bps = self._ceiling_bps
            self._search_ns, self._search_gap_ns = now_ns, FIRST_SEARCH_NS
        else:
            self._tested_bps = self._capacity_bps
            self._search_gap_ns = min(2 * self._search_gap_ns, LONGEST_SEARCH_NS)
            self._cruise(now_ns, found_bps if found_bps > 1.15 * self._capacity_bps else self._capacity_bps)

    # DRAINING and EASING

    def _begin_drain(self, now_ns: int, capacity_bps: float) -> None:
        self._before = self.rate_bps, self._capacity_bps
        self._drain(now_ns, capacity_bps, LEAST_CUT)

    def _drain(self, now_ns: int, capacity_bps: float, least_cut: float) -> None:
        self._enter(now_ns, State.DRAINING)
        self._capacity_bps = min(max(capacity_bps, LEAST_RATE_BPS), self._ceiling_bps)
        self._cut = min(max(self._queue.queued[-1].queue_ns / DRAIN_NS, least_cut), MAX_CUT)
        self.rate_bps = self._capacity_bps * (1 - self._cut)

    def _judge_queue(self, now_ns: int) -> None:
        since, margin_ns = self._since[-5:], self._queue.margin_ns
        if len(since) < 2:
            return
        grown_ns, elapsed_ns = growth_ns(since), span_ns(since[1:])
        expected_ns = elapsed_ns * max(self._cut, 1 - sending_bps(since) / self._capacity_bps)
        if grown_ns < -max(expected_ns / 3, margin_ns):
            self._capacity_bps = min(max(self._capacity_bps, self._measure(since)), self._ceiling_bps)
            self._cut = min(self._cut, max(since[-1].queue_ns / DRAIN_NS, LEAST_CUT))
            self.rate_bps = self._capacity_bps * (1 - self._cut)
        elif grown_ns > margin_ns + FAST_GROWTH * elapsed_ns or self._loss.overflows(since):
            self._drain(now_ns, min(self._measure(since), self._capacity_bps), LEAST_CUT)
        elif len(since) > 2 and (expected_ns > 3 * margin_ns or len(since) == 5):
            if self._cut < TELLING_CUT:
                self._drain(now_ns, min(self._measure(since) / (1 - self._cut), self._capacity_bps), TELLING_CUT)
            else:
                self._end_trial(now_ns, has_helped=False)

    def _has_vanished(self, rounds: list[Round]) -> bool:
        """A line drains its queue only by what we leave of it. A host that was short of time catches up at once."""
        used = sending_bps(rounds) * (1 - loss_share(rounds)) / self._capacity_bps
        return -growth_ns(rounds) > span_ns(rounds) * max(0.0, 1 - used) + VANISHING_NS

    def _measure(self, rounds: list[Round]) -> float:
        """While a queue stands, the line delivers all that it can. Packets lost at random used it too."""
        if self._loss.overflows(rounds):
            return delivery_bps(rounds) / (1 - min(self._loss.usual, 0.5))
        return passage_bps(rounds)

    def _ease(self, now_ns: int, capacity_bps: float) -> None:
        self._before = self.rate_bps, self._capacity_bps
        self._cruise(now_ns, min(capacity_bps, self.rate_bps))
        self._enter(now_ns, State.EASING)

    def _judge_loss(self, now_ns: int) -> None:
        loss = loss_share(self._loss.recent)
        if loss < loss_share(self._suspects) / 2:
            self._end_trial(now_ns, has_helped=True)
        elif len(self._loss.blocks) == HEAVY_BLOCKS:
            self._loss.usual = loss
            self._end_trial(now_ns, has_helped=False)

    def _end_trial(self, now_ns: int, has_helped: bool) -> None:
        self._enter(now_ns, State.STEADY)
        if has_helped:
            self._cruise(now_ns, self._capacity_bps)
        else:
            self.rate_bps, self._capacity_bps = self._before
            self._queue.accept(has_misled=True)

    def _cruise(self, now_ns: int, capacity_bps: float) -> None:
        self._capacity_bps = max(LEAST_RATE_BPS, capacity_bps)
        self.rate_bps, self._calm_ns = CRUISE * self._capacity_bps, 0
        self._search_ns = now_ns + self._search_gap_ns
        self._loss.clear()

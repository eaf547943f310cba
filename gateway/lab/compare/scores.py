"""From single measurements to the figures of a whole run, and their course over time."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway.base.clock import SECOND
from gateway.lab.compare.picture import Samples
from gateway.lab.compare.tallies import Distribution, Floats, Mask, Series, Spread, Times

MAX_AWAITED = 200_000  # past this, the oldest message is taken as lost

Messages = Sequence[tuple[int, bytes]]

Spans = Sequence[tuple[int, int]]  # from and to, in nanoseconds

FULL = 0.99  # the share of entities that a full picture shows
LEAST_TREND_BINS, GROWTH, LEAST_GROWTH_S = 9, 1.25, 0.5
START_S = 20  # the most of a run that is put down to its start
STAYS_FULL_S = 5  # one heartbeat, by which every entity has been heard at home


@dataclass(frozen=True, slots=True)
class Matches:
    sent_ns: Times  # of each message that is new
    delivered_ns: Times  # when each message that has now arrived was sent
    latencies_s: Floats
    withheld_ns: Times  # when each message was sent that has now been left out on purpose


class MessageMatcher:
    """Pairs each message that the far LAN received with its sending, by content.

    Of several identical messages, the one that was sent first is taken to arrive first.
    """

    def __init__(self) -> None:
        self._awaited: OrderedDict[int, int] = OrderedDict()  # the hash of a payload, and when it was sent
        self._repeats: dict[int, deque[int]] = {}  # later sendings of a payload that is awaited
        self._repeated = 0

    def match(self, sent: Messages, received: Messages, withheld: Messages = ()) -> Matches:
        awaited, repeats = self._awaited, self._repeats
        for time_ns, payload in sent:
            if (key := hash(payload)) in awaited:
                repeats.setdefault(key, deque()).append(time_ns)
                self._repeated += 1
            else:
                awaited[key] = time_ns
        withheld_ns = np.array([self._withdraw(*each) for each in withheld], np.int64)
        delivered_ns, arrivals_ns = [], []
        for time_ns, payload in received:
            if (sent_ns := awaited.pop(key := hash(payload), None)) is not None:
                delivered_ns.append(sent_ns)
                arrivals_ns.append(time_ns)
                if key in repeats:
                    self._await_repeat(key)
        while len(awaited) + self._repeated > MAX_AWAITED:
            if (key := awaited.popitem(last=False)[0]) in repeats:
                self._await_repeat(key)
        delivered = np.array(delivered_ns, np.int64)
        latencies_s = (np.array(arrivals_ns, np.int64) - delivered).clip(0, None) / SECOND
        return Matches(np.array([time_ns for time_ns, _ in sent], np.int64), delivered, latencies_s, withheld_ns)

    def _withdraw(self, time_ns: int, payload: bytes) -> int:
        """Returns when it was sent. One that the gateway translated or renumbered is not found, but still counts."""
        sent_ns = self._awaited.pop(key := hash(payload), time_ns)
        if key in self._repeats:
            self._await_repeat(key)
        return sent_ns

    def _await_repeat(self, key: int) -> None:
        self._awaited[key] = self._repeats[key].popleft()
        self._repeated -= 1
        if not self._repeats[key]:
            del self._repeats[key]


@dataclass(frozen=True, slots=True)
class Delivery:
    sent: int
    delivered: int
    latency_s: Spread | None  # beyond the path's delay

    @property
    def lost(self) -> int:
        """While traffic flows, this includes what is on its way."""
        return self.sent - self.delivered


@dataclass(frozen=True, slots=True)
class PictureFidelity:
    """The far picture. All but `missing` leave out its filling at the start."""

    filled_after_s: float | None
    missing: float  # the share of entities that the far LAN did not show
    missing_later: float
    moving_error_m: Spread | None
    still_error_m: Spread | None
    angle_error_deg: Spread | None  # of moving entities
    far_error_m: Spread | None  # of moving entities at far detail, which the others leave out


def _outside(times_ns: Times, spans: Spans) -> Mask:
    outside = np.ones(len(times_ns), bool)
    for from_ns, to_ns in spans:
        outside &= (times_ns < from_ns) | (times_ns >= to_ns)
    return outside


class DeliveryScore:
    """Of the messages that were sent outside some spans of time."""

    def __init__(self, ignored: Spans = ()) -> None:
        self._ignored = ignored
        self._sent = self._delivered = 0
        self._latency_s = Distribution()

    def add(self, matches: Matches) -> None:
        latencies_s = matches.latencies_s[_outside(matches.delivered_ns, self._ignored)]
        self._sent += int(_outside(matches.sent_ns, self._ignored).sum())
        self._sent -= int(_outside(matches.withheld_ns, self._ignored).sum())
        self._delivered += len(latencies_s)
        self._latency_s.add(latencies_s)

    def result(self) -> Delivery:
        return Delivery(max(self._sent, self._delivered), self._delivered, self._latency_s.spread())


class _Errors:
    def __init__(self) -> None:
        self.looked = self.missing = 0.0
        self.moving_m, self.still_m, self.angle_deg = Distribution(), Distribution(), Distribution()
        self.far_m = Distribution()

    def add(self, samples: Samples, chosen: Mask) -> None:
        self.looked += samples.weight * int(chosen.sum())
        self.missing += samples.weight * int((chosen & samples.missing).sum())
        self.far_m.add(samples.error_m[chosen & ~samples.missing & samples.far & samples.moving], samples.weight)
        shown = chosen & ~samples.missing & ~samples.far
        self.moving_m.add(samples.error_m[shown & samples.moving], samples.weight)
        self.still_m.add(samples.error_m[shown & ~samples.moving], samples.weight)
        self.angle_deg.add(samples.error_deg[shown & samples.moving], samples.weight)


class PictureScore:
    """A capture begins with every entity at once, which a thin line needs a while to introduce.

    That while is a figure of its own. Its first seconds are kept out of the errors, which would depend on the
    capture's length otherwise.
    """

    def __init__(self, ignored: Spans = ()) -> None:
        self._ignored = ignored
        self._whole, self._since_full = _Errors(), _Errors()
        self._first_s: int | None = None
        self._full_from_s = self._last_s = 0
        self._settled = False

    def add(self, samples: Samples) -> None:
        chosen, seconds = _outside(samples.times_ns, self._ignored), samples.times_ns // SECOND
        if not chosen.any():
            return
        if self._first_s is None:
            self._first_s = self._full_from_s = samples.first_report_ns // SECOND
        self._last_s, latest_s = int(seconds[chosen].max()), self._first_s + START_S
        if not self._settled:
            self._watch_filling(seconds[chosen], samples.missing[chosen], latest_s)
        self._whole.add(samples, chosen)
        self._since_full.add(samples, chosen & (seconds >= min(self._full_from_s, latest_s)))

    def _watch_filling(self, seconds: Times, missing: Mask, latest_s: int) -> None:
        for second in np.unique(seconds).tolist():
            if missing[seconds == second].mean() > 1 - FULL:
                self._full_from_s = second + 1
                if second < latest_s:
                    self._since_full = _Errors()
            elif second + 1 >= self._full_from_s + STAYS_FULL_S:
                self._settled = True
                return

    def result(self) -> PictureFidelity | None:
        if self._first_s is None:
            return None
        whole, errors = self._whole, self._since_full if self._since_full.looked else self._whole
        filled_after_s = float(self._full_from_s - self._first_s) if self._full_from_s <= self._last_s else None
        spreads = errors.moving_m.spread(), errors.still_m.spread(), errors.angle_deg.spread(), errors.far_m.spread()
        return PictureFidelity(filled_after_s, whole.missing / whole.looked, errors.missing / errors.looked, *spreads)


class DeliveryHistory:
    """By the time of sending."""

    def __init__(self) -> None:
        self.sent, self.latency_s = Series(), Series()

    def add(self, matches: Matches) -> None:
        self.sent.add(matches.sent_ns, np.ones(len(matches.sent_ns)))
        self.sent.add(matches.withheld_ns, np.ones(len(matches.withheld_ns)), -1)
        self.latency_s.add(matches.delivered_ns, matches.latencies_s)

    def is_growing(self, end_ns: int) -> bool:
        """Whether each third of the run's messages waited clearly longer than the third before."""
        means_s = self.latency_s.bins(end_ns).means[:, 0]
        means_s = means_s[~np.isnan(means_s)]
        if len(means_s) < LEAST_TREND_BINS:
            return False
        first_s, middle_s, last_s = (float(each.mean()) for each in np.array_split(means_s, 3))
        return middle_s > GROWTH * first_s and last_s > max(GROWTH * middle_s, first_s + LEAST_GROWTH_S)


class PictureHistory:
    def __init__(self) -> None:
        self.missing, self.moving_error_m = Series(), Series()

    def add(self, samples: Samples) -> None:
        moving = samples.moving & ~samples.missing & ~samples.far
        self.missing.add(samples.times_ns, samples.missing, samples.weight)
        self.moving_error_m.add(samples.times_ns[moving], samples.error_m[moving], samples.weight)

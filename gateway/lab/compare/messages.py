"""Pairs each message that the far LAN received with its sending, by content."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway.base.clock import SECOND
from gateway.lab.compare.tallies import Floats, Times

MAX_AWAITED = 200_000  # past this, the oldest message is taken as lost

Messages = Sequence[tuple[int, bytes]]


@dataclass(frozen=True, slots=True)
class Matches:
    sent_ns: Times  # of each message that is new
    delivered_ns: Times  # when each message that has now arrived was sent
    latencies_s: Floats
    withheld_ns: Times  # when each message was sent that has now been left out on purpose


class Matcher:
    """Of several identical messages, the one that was sent first is taken to arrive first."""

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

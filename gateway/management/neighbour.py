"""One peer, as the management plane talks to it: within a share of the line, and with a limit on what it may say."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum

from gateway.base.allowance import Allowance
from gateway.link.link import Link
from gateway.management import messages
from gateway.management.messages import Record
from gateway.replica.management_stream import ManagementStream


class Purpose(Enum):
    """A share of the line, and for how many seconds it may be saved up. Together they stay under 2%."""

    REPORTS = 0.009, 2
    RECEIPTS = 0.006, 5
    QUESTIONS = 0.004, 600  # an operator asks seldom, and then waits for the answer


# Before compression. A peer is allowed twice what this site would send, and the rest is dropped unread.
MOST_BYTES_A_SECOND, MOST_BURST_BYTES = 32_000, 250_000
RECORD_BYTES = 1000  # charged for each record besides its size


class Neighbour:
    """It lasts as long as one process of the peer, or until that has said hello."""

    def __init__(
        self, now_ns: int, name: str, is_spoke: bool, link: Link, stream: ManagementStream | None, refused: Counter[str]
    ) -> None:
        self.name, self.is_spoke, self.link, self.stream, self.refused = name, is_spoke, link, stream, refused
        rate = link.rate_bps / 8
        self._budgets = {
            each: Allowance(now_ns, rate * each.value[0], rate * each.value[0] * each.value[1]) for each in Purpose
        }
        self._sending = Allowance(now_ns, MOST_BYTES_A_SECOND, MOST_BURST_BYTES)
        self._hearing = Allowance(now_ns, 2 * MOST_BYTES_A_SECOND, 2 * MOST_BURST_BYTES)

    @property
    def is_up(self) -> bool:
        return self.stream is not None and self.link.up

    def relays_to(self, other: "Neighbour") -> bool:
        """Management follows the traffic, so it tells of no site that the exercise keeps apart."""
        return self is not other and (self.is_spoke or other.is_spoke)

    def is_sound(self, route: tuple[str, ...], detours: int = 0) -> bool:
        """Whether it could speak for a site at the end of that route from itself. A spoke has none behind it."""
        return len(route) < (1 if self.is_spoke else messages.MAX_HOPS + detours) and all(route)

    def bytes_a_second(self, budget: Purpose) -> float:
        return min(self.link.rate_bps / 8 * budget.value[0], MOST_BYTES_A_SECOND)

    def may_send(self, now_ns: int, budget: Purpose) -> bool:
        """Whether it has credit, and all that was sent before has left."""
        return self.stream is not None and self.stream.is_open and self.has_credit(now_ns, budget)

    def has_credit(self, now_ns: int, budget: Purpose) -> bool:
        allowance = self._budgets[budget]
        allowance.per_s = self.bytes_a_second(budget)
        allowance.most = allowance.per_s * budget.value[1]
        return self.is_up and allowance.is_open(now_ns) and self._sending.is_open(now_ns)

    def send(self, now_ns: int, budget: Purpose, record: Record) -> int:
        """Returns what it costs the line, in bytes."""
        assert self.stream is not None
        payload = messages.pack(record)
        size_bytes = self.stream.write(now_ns, payload)
        self._budgets[budget].spend(size_bytes)
        self._sending.spend(len(payload) + RECORD_BYTES)
        return size_bytes

    def records(self, now_ns: int) -> Iterator[Record]:
        assert self.stream is not None
        inbox, self.stream.inbox = self.stream.inbox, []
        for payload in inbox:
            if not self._hearing.take(now_ns, len(payload) + RECORD_BYTES):
                self.refused["management_limit"] += 1
                continue
            try:
                record = messages.unpack(payload)
            except ValueError:
                self.refused["malformed"] += 1
            else:
                yield record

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
    """What a record is for. Each purpose has its own share of the line, and together they stay under 2%."""

    REPORTS = 0.009, 2
    RECEIPTS = 0.006, 5
    QUESTIONS = 0.004, 600  # an operator asks seldom, and then waits for the answer

    def __init__(self, share: float, saved_s: float) -> None:
        self.share, self.saved_s = share, saved_s  # an unused share is saved up for this long


# Before compression. A peer is allowed twice what this site would send, and the rest is dropped unread.
MOST_BYTES_A_SECOND, MOST_BURST_BYTES = 32_000, 250_000
RECORD_COST_BYTES = 1000  # charged for each record besides its size


class Neighbour:
    """One process of a peer. A new one is made when the peer first says hello, and whenever it restarts."""

    def __init__(
        self, now_ns: int, name: str, is_spoke: bool, link: Link, stream: ManagementStream | None, refused: Counter[str]
    ) -> None:
        self.name, self.is_spoke, self.link, self.stream, self.refused = name, is_spoke, link, stream, refused
        rates = {each: link.rate_bps / 8 * each.share for each in Purpose}
        self._budgets = {each: Allowance(now_ns, rate, rate * each.saved_s) for each, rate in rates.items()}
        self._sending = Allowance(now_ns, MOST_BYTES_A_SECOND, MOST_BURST_BYTES)
        self._hearing = Allowance(now_ns, 2 * MOST_BYTES_A_SECOND, 2 * MOST_BURST_BYTES)

    @property
    def is_up(self) -> bool:
        return self.stream is not None and self.link.up

    def relays_to(self, other: "Neighbour") -> bool:
        """Whether this site passes records between the two. They go only where the exercise's traffic goes."""
        return self is not other and (self.is_spoke or other.is_spoke)

    def may_speak_for(self, route: tuple[str, ...], detours: int = 0) -> bool:
        """Whether a site could lie at the end of that route, which begins at this peer. None lies behind a spoke."""
        return len(route) < (1 if self.is_spoke else messages.MAX_HOPS + detours) and all(route)

    def bytes_a_second(self, purpose: Purpose) -> float:
        return min(self.link.rate_bps / 8 * purpose.share, MOST_BYTES_A_SECOND)

    @property
    def is_clear(self) -> bool:
        """Whether all earlier records have left, so that new ones would not queue."""
        return self.stream is not None and self.stream.is_open

    def has_credit(self, now_ns: int, purpose: Purpose) -> bool:
        allowance = self._budgets[purpose]
        allowance.per_s = self.bytes_a_second(purpose)
        allowance.most = allowance.per_s * purpose.saved_s
        return self.is_up and allowance.is_open(now_ns) and self._sending.is_open(now_ns)

    def send(self, now_ns: int, purpose: Purpose, record: Record) -> int:
        """Send a record, and return what it costs the line, in bytes."""
        assert self.stream is not None
        payload = messages.pack(record)
        size_bytes = self.stream.write(now_ns, payload)
        self._budgets[purpose].spend(size_bytes)
        self._sending.spend(len(payload) + RECORD_COST_BYTES)
        return size_bytes

    def records(self, now_ns: int) -> Iterator[Record]:
        """The records that have come. Those over the limit, or malformed, are counted and left out."""
        assert self.stream is not None
        inbox, self.stream.inbox = self.stream.inbox, []
        for payload in inbox:
            if not self._hearing.take(now_ns, len(payload) + RECORD_COST_BYTES):
                self.refused["management_limit"] += 1
                continue
            try:
                record = messages.unpack(payload)
            except ValueError:
                self.refused["malformed"] += 1
            else:
                yield record

"""What a running gateway needs of a LAN's sockets, and the accounting that every kind of them shares."""

import select
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Self

from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.interfaces import Interface, InterfaceWatch, listed, read_interfaces
from gateway.host.socket_stats import LATELY_NS
from gateway.observe.counters import LanCounters, Unsent

RETRY_S = 0.001  # how soon to offer a backlog again


class LanSockets(ABC):
    """Once it is open, nothing here raises, and only `wait` and `drain` block. `str` describes one for the log."""

    _carries = "datagrams"

    def __init__(self, lan: Lan, journal: Journal) -> None:
        self.counters, self._journal = LanCounters(lan.name), journal
        self._lately_ns = 0  # until when the last drop is recent

    @property
    @abstractmethod
    def more(self) -> bool:
        """Whether the last `receive` may have left datagrams behind."""

    @property
    @abstractmethod
    def source(self) -> int:
        """Where our own datagrams come from, as a span has it."""

    @property
    @abstractmethod
    def destination(self) -> int:
        """The LAN's address, as a span would have it."""

    @property
    def event_descriptors(self) -> Sequence[int]:
        """Those that become readable when an event comes, and not for state. There are none unless it is protected."""
        return ()

    @property
    def room(self) -> int:
        """How many datagrams may safely wait unread."""
        return 0

    @abstractmethod
    def fileno(self) -> int:
        """Of the receiving socket. It changes when the interface is made anew."""

    @abstractmethod
    def receive(self) -> Batch:
        """What has arrived, less our own echo, with times by `time.monotonic_ns`. It is lent until the next call."""

    @abstractmethod
    def discard(self) -> None:
        """Forget what piled up while nobody was reading."""

    @abstractmethod
    def send(self, batch: Batch) -> None: ...

    @abstractmethod
    def flush(self) -> bool:
        """Offer the backlog to the kernel again, and say whether all of it has gone."""

    @abstractmethod
    def refresh(self) -> None:
        """Follow the interface and the routes, and count the kernel's drops. Call about once a second."""

    @abstractmethod
    def protect(self, pdu_types: Collection[int]) -> None:
        """Give those types a buffer of their own. With none, one socket takes everything, in a certain order."""

    @abstractmethod
    def suits(self, lan: Lan) -> bool:
        """Whether those settings listen where this does, so that `retune` can take them."""

    @abstractmethod
    def retune(self, lan: Lan) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, timeout_s: float) -> bool:
        poll = select.poll()
        poll.register(self, select.POLLIN)
        return bool(poll.poll(max(timeout_s, 0) * 1000))

    def drain(self, timeout_s: float) -> bool:
        """Flush until the backlog has gone, or the time is up."""
        until_s = time.monotonic() + timeout_s
        while not (gone := self.flush()) and time.monotonic() < until_s:
            time.sleep(RETRY_S)
        return gone

    @property
    def _what(self) -> str:
        return f'LAN "{self.counters.name}"'

    def _find(self, watch: InterfaceWatch) -> Interface:
        if (interface := watch.current()) is None:
            known = listed(read_interfaces().values())
            raise UserError(f'{self._what}: this host has no interface "{watch.name}". It has: {known}.')
        return interface

    def _lose(self, reason: Unsent, count: int, why: str) -> None:
        self.counters.unsent[reason] += count
        if count:
            text = f"{self._what}: could not send {count} {self._carries}: {why}"
            self._journal.warn(time.monotonic_ns(), text, f"{self._what} unsent")

    def _note_drops(self, drops: int) -> None:
        now_ns = time.monotonic_ns()
        if drops:
            self._lately_ns = now_ns + LATELY_NS
            self.counters.kernel_drops += drops
            text = f"the kernel dropped {drops} {self._carries}, because this process did not read them in time"
            self._journal.warn(now_ns, f"{self._what}: {text}", f"{self._what} drops")
        self.counters.dropped_lately = now_ns < self._lately_ns

    def _report(self, trouble: str | None) -> None:
        if trouble is not None and self.counters.up:
            self._journal.warn(time.monotonic_ns(), f"{self._what} is down: {trouble}. It is used again once mended.")
        elif trouble is None and not self.counters.up:
            self._journal.info(time.monotonic_ns(), f"{self._what} is up again: {self}")
        self.counters.up = trouble is None

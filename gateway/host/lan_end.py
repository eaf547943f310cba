"""What a running gateway needs of a LAN's sockets, and the choice of their kind."""

from collections.abc import Collection
from typing import Protocol

from gateway.base.batch import Batch
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.ethernet import open_lan_socket
from gateway.observe.counters import LanCounters


class LanEnd(Protocol):
    """Nothing here blocks or raises. `LanSocket` says what each does, and `str` describes one for the log."""

    counters: LanCounters

    @property
    def more(self) -> bool: ...

    @property
    def source(self) -> int: ...

    @property
    def destination(self) -> int: ...

    def fileno(self) -> int: ...

    def receive(self) -> Batch: ...

    def discard(self) -> None: ...

    def send(self, batch: Batch) -> None: ...

    def flush(self) -> bool: ...

    def refresh(self) -> None: ...

    def protect(self, pdu_types: Collection[int]) -> None: ...

    def suits(self, lan: Lan) -> bool: ...

    def retune(self, lan: Lan) -> None: ...

    def close(self) -> None: ...


def open_lan_end(lan: Lan, journal: Journal) -> LanEnd:
    """Raises UserError."""
    return open_lan_socket(lan, journal, twins=True)

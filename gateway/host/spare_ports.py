"""WAN sockets on ports that the kernel picks, for dialling a peer that cannot be reached from the usual port."""

import select
import time

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.host.wan import WanSocket
from gateway.link.cipher import Address

IDLE_NS = 10 * SECOND  # a session sends every second, and a peer gets a new port every 12 s at most

Name = tuple[Address, int]  # the peer's address, and the link's number for the port


class SparePorts:
    def __init__(self, poll: "select.poll") -> None:
        self.by_descriptor: dict[int, WanSocket] = {}
        self._poll = poll
        self._sockets: dict[Name, tuple[WanSocket, int]] = {}  # each with when it last sent

    def socket(self, usual: WanSocket, name: Name) -> WanSocket:
        """If none can be opened, the usual one serves."""
        if name in self._sockets:
            spare = self._sockets[name][0]
        else:
            try:
                spare = WanSocket((usual.local[0], 0), Journal(lambda note: None))
            except UserError:
                return usual
            spare.counters, self.by_descriptor[spare.fileno()] = usual.counters, spare
            self._poll.register(spare, select.POLLIN)
        self._sockets[name] = spare, time.monotonic_ns()
        return spare

    def close_idle(self, now_ns: int) -> None:
        for name in [name for name, (_, sent_ns) in self._sockets.items() if now_ns - sent_ns > IDLE_NS]:
            spare = self._sockets.pop(name)[0]
            self._poll.unregister(spare)
            del self.by_descriptor[spare.fileno()]
            spare.close()

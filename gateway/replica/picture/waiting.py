"""A peer's descriptors for which the world had no room. The peer sends each only once, so they are kept."""

from collections import OrderedDict
from collections.abc import Callable

from gateway.base.clock import NEVER, SECOND

MAX_BYTES = 64 * 2**20
RETRY_NS = 2 * SECOND  # also time for a peer that returns to say which of them have ended
TRIES_A_PASS = 1000


class Waiting:
    def __init__(self) -> None:
        self._descriptors: OrderedDict[int, tuple[int, bytes]] = OrderedDict()  # by slot, each with its channel
        self._bytes = 0
        self.retry_ns = NEVER

    def __len__(self) -> int:
        return len(self._descriptors)

    def add(self, now_ns: int, slot: int, channel: int, descriptor: bytes) -> None:
        if self._bytes + len(descriptor) <= MAX_BYTES:
            self._descriptors[slot] = channel, descriptor
            self._bytes += len(descriptor)
            self.wake(now_ns)

    def remove(self, slot: int) -> None:
        self._bytes -= len(self._descriptors.pop(slot, (0, b""))[1])

    def rest(self) -> None:
        """An entity of a lost peer must not come to life."""
        self.retry_ns = NEVER

    def wake(self, now_ns: int) -> None:
        self.retry_ns = min(self.retry_ns, now_ns + RETRY_NS)

    def retry(self, now_ns: int, describe: Callable[[int, int, int, bytes], bool]) -> None:
        if now_ns < self.retry_ns:
            return
        for _ in range(min(TRIES_A_PASS, len(self._descriptors))):
            slot = next(iter(self._descriptors))
            if not describe(now_ns, slot, *self._descriptors[slot]):
                self._descriptors.move_to_end(slot)  # a smaller one may fit
                self.retry_ns = now_ns + RETRY_NS
                return
            self.remove(slot)
        self.retry_ns = now_ns if self._descriptors else NEVER

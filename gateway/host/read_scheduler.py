"""When each LAN is next to be read. Waking costs as much as a hundred PDUs, so a busy LAN is read in batches.

A LAN is in one of three states:
- Watched: it was empty, and is read as soon as anything comes.
- Resting: it has just been read, and is read again after a short interval.
- Coalescing: it rests for longer, until an event comes or the site wakes in the second half of that time.
"""

import select
from collections.abc import Sequence

from gateway.base.clock import NEVER


class ReadScheduler:
    def __init__(self, poll: select.poll, lans: int) -> None:
        self._poll = poll
        self._until_ns = dict.fromkeys(range(lans), 0)  # by index, for those that are not watched
        self._watched: dict[int, int] = {}  # descriptor to index
        self._coalescing: dict[int, tuple[int, Sequence[int]]] = {}  # index to its rest's end, and its events' sockets

    @property
    def next_ns(self) -> int:
        return min(self._until_ns.values(), default=NEVER)

    def due(self, now_ns: int) -> list[int]:
        return [index for index, until_ns in self._until_ns.items() if until_ns <= now_ns]

    def watch(self, index: int, descriptor: int) -> None:
        self._rouse(index)
        del self._until_ns[index]
        self._watched[descriptor] = index
        self._poll.register(descriptor, select.POLLIN)

    def rest(self, index: int, until_ns: int) -> None:
        self._rouse(index)
        self._until_ns[index] = until_ns

    def coalesce(self, index: int, rest_until_ns: int, until_ns: int, event_descriptors: Sequence[int]) -> None:
        self.rest(index, until_ns)
        self._coalescing[index] = rest_until_ns, event_descriptors
        for descriptor in event_descriptors:
            self._poll.register(descriptor, select.POLLIN)

    def notice(self, descriptor: int) -> None:
        """A descriptor is readable, which may be none of ours."""
        if descriptor in self._watched:
            self._poll.unregister(descriptor)
            self._until_ns[self._watched.pop(descriptor)] = 0
        for index in [index for index, (_, events) in self._coalescing.items() if descriptor in events]:
            self._rouse(index)

    def freshen(self, now_ns: int) -> None:
        """The site may be about to send, and should have the newest state to choose from."""
        for index, (rest_until_ns, _) in list(self._coalescing.items()):
            if 2 * now_ns >= rest_until_ns + self._until_ns[index]:
                self._rouse(index)

    def let_go(self) -> None:
        """Hold no descriptor, since they may be about to change."""
        for descriptor in list(self._watched):
            self.notice(descriptor)
        for index in list(self._coalescing):
            self._rouse(index)

    def _rouse(self, index: int) -> None:
        if index in self._coalescing:
            self._until_ns[index], event_descriptors = self._coalescing.pop(index)
            for descriptor in event_descriptors:
                self._poll.unregister(descriptor)

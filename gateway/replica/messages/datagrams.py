"""Whole datagrams that wait for a peer in exact fidelity.

Those that hold only entity state are dropped first, since later state makes up for them: at the queue's age limit,
where the others last for twice as long.
"""

from collections import deque
from collections.abc import Callable

from gateway.base.clock import NEVER, to_ns
from gateway.base.outcomes import Fate
from gateway.replica.messages.fifo import Fifo
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.runs import one_by_one
from gateway.replica.settings import PeerSettings
from gateway.wire import dis
from gateway.world.messages import Message

_STATE_TYPES = frozenset({dis.ENTITY_STATE_TYPE, dis.UPDATE_TYPE, dis.ATTRIBUTE_TYPE})


def _is_only_state(payload: bytes) -> bool:
    pdus = dis.split(payload)
    is_state = all(dis.is_framed(pdu) and pdu[dis.TYPE_AT] in _STATE_TYPES for pdu in pdus)
    return bool(pdus) and is_state and pdus[0][dis.TYPE_AT] != dis.ATTRIBUTE_TYPE


class DatagramQueue:
    def __init__(self, settings: PeerSettings, ledger: Ledger) -> None:
        self.settings, self._ledger = settings, ledger
        self._lanes = Fifo(), Fifo()  # entity state, and the others
        self._serials: tuple[deque[int], deque[int]] = deque(), deque()
        self._serial = self._count = self._event_serial = 0

    def __len__(self) -> int:
        return self._count

    @property
    def _ages_ns(self) -> tuple[int, int]:
        return to_ns(self.settings.queue_age_s), to_ns(self.settings.event_expiry_s)

    @property
    def has_event(self) -> bool:
        others = self._serials[1]
        return bool(others) and others[0] <= self._event_serial

    @property
    def bytes(self) -> int:
        return self._lanes[0].bytes + self._lanes[1].bytes

    @property
    def deadline_ns(self) -> int:
        ends = (lane.head.time_ns + age_ns for lane, age_ns in zip(self._lanes, self._ages_ns, strict=True) if lane)
        return min(ends, default=NEVER)

    def waited_ns(self, now_ns: int) -> int:
        return max(lane.waited_ns(now_ns) for lane in self._lanes)

    def offer(self, now_ns: int, datagram: Message) -> None:
        which = 0 if datagram.sizes or _is_only_state(datagram.data) else 1
        self._serial, self._count = self._serial + 1, self._count + datagram.count
        self._event_serial = self._serial if which and dis.is_event(datagram.data) else self._event_serial
        self._lanes[which].append(datagram)
        self._serials[which].append(self._serial)
        while self.bytes > self.settings.queue_bytes:
            oldest = self._pop(0 if self._lanes[0] else 1)
            self._ledger.stop([oldest], Fate.QUEUE_FULL)
            reason = "of the oldest datagrams, because their queue is full"
            self._ledger.drop(now_ns, Fate.QUEUE_FULL, reason, oldest.count)

    def take(self) -> Message | None:
        states, others = self._serials
        if not (states or others):
            return None
        return self._pop(0 if states and (not others or states[0] < others[0]) else 1)

    def purge(self, is_doomed: Callable[[Message], bool]) -> int:
        before = len(self)
        for lane, serials in zip(self._lanes, self._serials, strict=True):
            for _ in range(len(lane)):
                serial = serials.popleft()
                for datagram in one_by_one(lane.pop()):
                    if is_doomed(datagram):
                        self._ledger.stop([datagram], Fate.DENIED)
                        self._count -= 1
                    else:
                        lane.append(datagram)
                        serials.append(serial)
        return before - len(self)

    def expire(self, now_ns: int) -> None:
        for which, what in enumerate(("datagrams of entity state", "other datagrams")):
            lane, age_ns, expired = self._lanes[which], self._ages_ns[which], 0
            while lane and now_ns - lane.head.time_ns >= age_ns:
                expired += lane.head.count
                self._ledger.stop([self._pop(which)], Fate.EXPIRED)
            if expired:
                reason = f"{what} that waited over {age_ns / 1e9:g} s, so the far side's copy is not exact"
                self._ledger.drop(now_ns, Fate.EXPIRED, reason, expired)

    def _pop(self, which: int) -> Message:
        self._serials[which].popleft()
        self._count -= self._lanes[which].head.count
        return self._lanes[which].pop()

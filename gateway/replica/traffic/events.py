"""Events that wait for a peer.

They leave in the order that they came, with one exception. A simulator that goes on sending more events than the whole
line could carry is moved to a lane of its own, behind the others, so that their shots are not held up. It stays there
until its events have drained, which keeps its own order. A burst, such as a volley, is no flood however large it is.
"""

from collections import Counter
from dataclasses import dataclass

from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate
from gateway.replica.settings import PeerSettings
from gateway.replica.traffic.lane import Lane
from gateway.replica.traffic.ledger import Ledger
from gateway.wire import dis
from gateway.wire.mentions import named_keys
from gateway.world.messages import Message

FLOOD_SECONDS = 2  # in a row, in each of which a simulator sent more than the line carries
BACKLOG_S = 0.25  # events that compress well may pass the rate and still hold nobody up
MAX_SIMULATORS = 2**16


def is_shot(message: Message) -> bool:
    return len(message.data) > dis.TYPE_AT and message.data[dis.TYPE_AT] in dis.SHOT_TYPES


def _simulator(message: Message) -> bytes:
    return message.data[dis.ID_AT : dis.ID_AT + 4]


@dataclass(slots=True)
class _Volume:
    since_ns: int
    size_bytes: int = 0
    flooded_seconds: int = 0


class Events:
    def __init__(self, settings: PeerSettings, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._expiry_ns = to_ns(settings.shot_expiry_s)
        self._too_late = f"shots that waited over {settings.shot_expiry_s:g} s, since a late hit is an unfair one"
        self.prompt, self.slow = Lane(), Lane()
        self.named: Counter[int] = Counter()  # the entities that waiting events name
        self._slowed: Counter[bytes] = Counter()
        self._volumes: dict[bytes, _Volume] = {}
        self.deadline_ns = NEVER

    def __len__(self) -> int:
        return len(self.prompt) + len(self.slow)

    def waited_ns(self, now_ns: int) -> int:
        return max(self.prompt.waited_ns(now_ns), self.slow.waited_ns(now_ns))

    def offer(self, now_ns: int, event: Message, rate_bps: float) -> None:
        simulator = _simulator(event)
        if self._floods(now_ns, simulator, len(event.data), rate_bps) and simulator not in self._slowed:
            self._set_aside(now_ns, simulator)
        if simulator in self._slowed:
            self._slowed[simulator] += 1
            self.slow.append(event)
        else:
            self.prompt.append(event)
        self.named.update(named_keys(event.data))
        if is_shot(event):
            self.deadline_ns = min(self.deadline_ns, event.time_ns + self._expiry_ns)
        while self.prompt.bytes + self.slow.bytes > self._settings.queue_bytes:
            self._pop(self.slow or self.prompt)
            self._ledger.drop(now_ns, Fate.QUEUE_FULL, "of the oldest events, because their queue is full")

    def take(self, now_ns: int, lane: Lane) -> Message | None:
        while lane:
            event = self._pop(lane)
            if not self._is_expired(event, now_ns):
                return event
            self._ledger.drop(now_ns, Fate.EXPIRED, self._too_late)
        return None

    def expire(self, now_ns: int) -> None:
        if now_ns < self.deadline_ns:
            return
        for lane in (self.prompt, self.slow):
            expired = lane.remove(lambda event: self._is_expired(event, now_ns))
            for event in expired:
                self._forget(event, lane)
            self._ledger.drop(now_ns, Fate.EXPIRED, self._too_late, len(expired))
        self.deadline_ns = now_ns + SECOND if len(self) else NEVER

    def _is_expired(self, event: Message, now_ns: int) -> bool:
        return now_ns - event.time_ns >= self._expiry_ns and is_shot(event)

    def _floods(self, now_ns: int, simulator: bytes, size: int, rate_bps: float) -> bool:
        if len(self._volumes) >= MAX_SIMULATORS:
            self._volumes.clear()
        volume = self._volumes.get(simulator) or _Volume(now_ns)
        if now_ns - volume.since_ns >= SECOND:
            was_over = 8 * volume.size_bytes * SECOND > rate_bps * (now_ns - volume.since_ns)
            volume = _Volume(now_ns, 0, volume.flooded_seconds + 1 if was_over else 0)
        volume.size_bytes += size
        self._volumes[simulator] = volume
        return volume.flooded_seconds >= FLOOD_SECONDS and 8 * self.prompt.bytes > rate_bps * BACKLOG_S

    def _set_aside(self, now_ns: int, simulator: bytes) -> None:
        waiting = self.prompt.remove(lambda event: _simulator(event) == simulator)
        self._slowed[simulator] = len(waiting)
        for event in waiting:
            self.slow.append(event)
        name = dis.simulator_name(int.from_bytes(simulator))
        text = f"simulator {name} sends more events than the line can carry, so its own wait behind the others'"
        self._ledger.warn(now_ns, text, f"floods {name}")

    def _pop(self, lane: Lane) -> Message:
        event = lane.pop()
        self._forget(event, lane)
        return event

    def _forget(self, event: Message, lane: Lane) -> None:
        for key in named_keys(event.data):
            self.named[key] -= 1
            if not self.named[key]:
                del self.named[key]
        if lane is self.slow:
            self._slowed[_simulator(event)] -= 1
            if not self._slowed[_simulator(event)]:
                del self._slowed[_simulator(event)]

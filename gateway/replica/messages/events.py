"""Events that wait for a peer.

They share one lane, and so keep their common order, for as long as it is short. When it grows long, its heaviest
simulator is moved to a lane of its own, and stays there until that has drained. Such lanes take equal turns, after the
common one. So each simulator keeps its own order, and a light sender never waits long behind a heavy one.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable

from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate
from gateway.base.recent import Key
from gateway.replica.messages.fifo import Fifo, weight
from gateway.replica.messages.ledger import Ledger
from gateway.replica.settings import PeerSettings
from gateway.wire import dis
from gateway.wire.mentions import named_keys
from gateway.world.messages import Message

LONG_S, LEAST_LONG_BYTES = 0.2, 4096  # of the line's time, beyond which the common lane is long
SHOT_SHRINKAGE = 4  # shots compress at least this well, so a volley is not taken for a transfer
TURN_BYTES = 1500
TELL_AFTER_NS = 2 * SECOND


def is_shot(message: Message) -> bool:
    return len(message.data) > dis.TYPE_AT and message.data[dis.TYPE_AT] in dis.SHOT_TYPES


def expiry_s(settings: PeerSettings, event: Message) -> float:
    return settings.shot_expiry_s if is_shot(event) else settings.event_expiry_s


def _simulator(event: Message) -> bytes:
    """A live entity's id has one byte each for its site and application."""
    is_live = event.data[dis.TYPE_AT] in (dis.LIVE_FIRE_TYPE, dis.LIVE_DETONATION_TYPE)
    address = event.data[dis.ID_AT : dis.ID_AT + (2 if is_live else 4)]
    return b"".join(each.to_bytes(2) for each in address) if is_live else address


def _load(event: Message) -> int:
    return len(event.data) // SHOT_SHRINKAGE if is_shot(event) else len(event.data)


class EventQueue:
    """Keeps each simulator's events in order, and stops one simulator's flood from delaying another's shots."""

    def __init__(self, settings: PeerSettings, ledger: Ledger) -> None:
        self.settings, self._ledger = settings, ledger
        self.common = Fifo()
        self.named: Counter[int] = Counter()  # the entities that waiting events name
        self._loads: Counter[bytes] = Counter()  # of each simulator in the common lane
        self._own: OrderedDict[bytes, Fifo] = OrderedDict()  # the first has its turn
        self._owed_bytes: Counter[bytes] = Counter()  # taken beyond a simulator's turns so far
        self._load = self._bytes = self._count = 0
        self.deadline_ns = NEVER

    def __len__(self) -> int:
        return self._count

    @property
    def has_heavy(self) -> bool:
        return bool(self._own)

    def waited_ns(self, now_ns: int) -> int:
        return max(lane.waited_ns(now_ns) for lane in (self.common, *self._own.values()))

    def offer(self, now_ns: int, event: Message, rate_bps: float) -> None:
        simulator = _simulator(event)
        self._account(event, 1)
        self.deadline_ns = min(self.deadline_ns, event.time_ns + to_ns(expiry_s(self.settings, event)))
        if simulator in self._own:
            self._own[simulator].append(event)
            self._tell_if_behind(now_ns, simulator)
        else:
            self.common.append(event)
            self._account_common(event, 1)
            if self._load > max(LEAST_LONG_BYTES, LONG_S * rate_bps / 8):
                self._set_aside(self._loads.most_common(1)[0][0])
        while self._bytes > self.settings.queue_bytes:
            oldest = self._pop(max(self._own, key=lambda each: self._own[each].bytes, default=None))
            self._ledger.stop([oldest], Fate.QUEUE_FULL)
            self._ledger.drop(now_ns, Fate.QUEUE_FULL, "of the oldest events, because their queue is full")

    def take(self, now_ns: int, is_heavy: bool) -> Message | None:
        """From the common lane, or from the heavy simulator whose turn it is."""
        while self._own if is_heavy else self.common:
            event = self._pop(self._next_turn() if is_heavy else None)
            if not self._is_expired(event, now_ns):
                return event
            self._count_expired(now_ns, [event])
        return None

    def expire(self, now_ns: int) -> None:
        if now_ns >= self.deadline_ns:
            self._count_expired(now_ns, self._remove(lambda event: self._is_expired(event, now_ns)))
            self.deadline_ns = now_ns + SECOND if self else NEVER

    def purge(self, is_doomed: Callable[[Message], bool]) -> int:
        self._ledger.stop(denied := self._remove(is_doomed), Fate.DENIED)
        return len(denied)

    def withdraw(self) -> list[Message]:
        return self._remove(lambda event: True)

    def _remove(self, is_doomed: Callable[[Message], bool]) -> list[Message]:
        removed = self.common.remove(is_doomed)
        for event in removed:
            self._account_common(event, -1)
        for simulator, lane in list(self._own.items()):
            removed += lane.remove(is_doomed)
            self._close_if_empty(simulator)
        for event in removed:
            self._account(event, -1)
        return removed

    def _is_expired(self, event: Message, now_ns: int) -> bool:
        return now_ns - event.time_ns >= to_ns(expiry_s(self.settings, event))

    def _count_expired(self, now_ns: int, events: list[Message]) -> None:
        shots, settings = sum(map(is_shot, events)), self.settings
        unfair = f"shots that waited over {settings.shot_expiry_s:g} s, since a late hit is an unfair one"
        stale = f"events that waited over {settings.event_expiry_s:g} s, since the exercise has moved on"
        self._ledger.stop(events, Fate.EXPIRED)
        self._ledger.drop(now_ns, Fate.EXPIRED, unfair, shots)
        self._ledger.drop(now_ns, Fate.EXPIRED, stale, len(events) - shots)

    def _set_aside(self, simulator: bytes) -> None:
        self._own[simulator] = Fifo()
        for event in self.common.remove(lambda event: _simulator(event) == simulator):
            self._account_common(event, -1)
            self._own[simulator].append(event)

    def _tell_if_behind(self, now_ns: int, simulator: bytes) -> None:
        if self._own[simulator].waited_ns(now_ns) > TELL_AFTER_NS > self.common.waited_ns(now_ns):
            name = dis.simulator_name(int.from_bytes(simulator))
            text = f"simulator {name} sends more events than the line can carry, so its own wait behind the others'"
            self._ledger.warn(now_ns, text, f"floods {name}")

    def _next_turn(self) -> bytes:
        """Deficit round robin (Shreedhar and Varghese, 1995), with the deficit paid after the turn."""
        while self._owed_bytes[simulator := next(iter(self._own))] > 0:
            self._owed_bytes[simulator] -= TURN_BYTES
            self._own.move_to_end(simulator)
        self._owed_bytes[simulator] += _load(self._own[simulator].head)
        return simulator

    def _pop(self, simulator: bytes | None) -> Message:
        if simulator is None:
            event = self.common.pop()
            self._account_common(event, -1)
        else:
            event = self._own[simulator].pop()
            self._close_if_empty(simulator)
        self._account(event, -1)
        return event

    def _close_if_empty(self, simulator: bytes) -> None:
        if not self._own[simulator]:
            del self._own[simulator], self._owed_bytes[simulator]

    def _account_common(self, event: Message, sign: int) -> None:
        self._load += sign * _load(event)
        _add(self._loads, _simulator(event), sign * _load(event))

    def _account(self, event: Message, sign: int) -> None:
        self._count += sign
        self._bytes += sign * weight(event)
        for key in named_keys(event.data):
            _add(self.named, key, sign)


def _add(counts: Counter[Key], key: Key, amount: int) -> None:
    counts[key] += amount
    if not counts[key]:
        del counts[key]

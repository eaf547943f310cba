"""Events cross once, even when a standby takes over.

The sender repeats those that are in doubt, and the receiver drops any that it has had.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from gateway.base.clock import NEVER, SECOND
from gateway.base.recent import Recent
from gateway.wire import dis
from gateway.world.messages import Message, MessageKind

MAX_EVENTS = 65_536  # in each of the tables here
SAME_WITHIN_NS = SECOND  # two hosts' times for one event differ by less than this
DISORDER_NS = 2 * SECOND  # by how much one simulator's events may have been behind another's
LAGGING_NS = 10 * SECOND  # for how long one late event is taken to show that more are behind it
HELD_NS = 60 * SECOND
RELAYED_NS = 3 * SECOND  # for how long a hub may have held an event that it has acknowledged


def holds_event(message: Message) -> bool:
    return message.kind is MessageKind.EVENT or (message.kind is MessageKind.DATAGRAM and dis.is_event(message.data))


def _digest(channel: int, event: bytes) -> int:
    """The stamp is left out, since each host's translation makes its own."""
    return hash((channel, event[: dis.STAMP_AT], event[dis.LENGTH_AT :]))


class EventMemory:
    """When each recent event was last seen."""

    def __init__(self) -> None:
        self._times_ns: Recent[int, int] = Recent(MAX_EVENTS)

    def note(self, channel: int, time_ns: int, event: bytes) -> None:
        self._times_ns[_digest(channel, event)] = time_ns

    def has(self, event: Message) -> bool:
        if not self._times_ns:
            return False
        seen_ns = self._times_ns.get(_digest(event.channel, event.data), -NEVER)
        return seen_ns >= event.time_ns - SAME_WITHIN_NS

    def absorb(self, other: "EventMemory") -> None:
        for digest, time_ns in other._times_ns.items():
            self._times_ns[digest] = time_ns
        other._times_ns.clear()


class EventProgress:
    """The time up to which all of a peer's events have probably come. A heavy sender's may be far behind the rest."""

    def __init__(self) -> None:
        self._latest_ns, self._lagging_ns, self._lagged_ns = 0, NEVER, -NEVER

    @property
    def time_ns(self) -> int:
        return min(self._latest_ns, self._lagging_ns)

    def note(self, now_ns: int, event_ns: int) -> None:
        self._latest_ns = max(self._latest_ns, event_ns)
        if now_ns - self._lagged_ns > LAGGING_NS:
            self._lagging_ns = NEVER
        if now_ns - event_ns > DISORDER_NS // 4 and event_ns <= self._lagging_ns:
            self._lagging_ns, self._lagged_ns = event_ns, now_ns


class PeerKnowledge(NamedTuple):
    """What a new process of the peer knows, as its greeting says. The times are on our clock."""

    listening_ns: int
    last_event_ns: int | None
    is_new_hub: bool = False  # the host before it may not have relayed all that it acknowledged
    has_listened: bool = False  # it recognises the events that the host before it put on the LANs


class EventHistory:
    """The events that may have to be sent to a peer once more, or for the first time by this host."""

    def __init__(self) -> None:
        self._held: deque[Message] = deque(maxlen=MAX_EVENTS)  # heard while another host served this site
        self._delivered: deque[tuple[int, Message]] = deque(maxlen=MAX_EVENTS)  # each with when that was known

    def hold(self, messages: Iterable[Message]) -> None:
        """Remember the events that a standby hears, in case it is promoted."""
        held = self._held
        held.extend(filter(holds_event, messages))
        while held and held[0].time_ns < held[-1].time_ns - HELD_NS:
            held.popleft()

    def note_delivered(self, heard_ns: int, events: Iterable[Message]) -> None:
        """Remember acknowledged events for a few seconds. `heard_ns` is when the peer was last heard."""
        self._delivered.extend((heard_ns, each) for each in events)
        while self._delivered and self._delivered[0][0] < heard_ns - RELAYED_NS:
            self._delivered.popleft()

    def take(self, known: PeerKnowledge, in_doubt: list[Message], is_stale: Callable[[Message], bool]) -> list[Message]:
        """The events to send to a new process of the peer: those that it may lack, and would recognise as repeats.

        An event that is too old is left out, unless the peer surely lacks it. Then it is sent, so that its expiry is
        counted.
        """
        events = [
            each for _, each in self._delivered if (known.is_new_hub or known.has_listened) and not is_stale(each)
        ]
        events = [replace(each, was_said_there=not known.has_listened) for each in events]
        since_ns = max(known.listening_ns, (known.last_event_ns or -NEVER) - DISORDER_NS)
        lacked_ns = NEVER if known.last_event_ns is None else known.last_event_ns + SAME_WITHIN_NS // 2
        held = [each for each in self._held if each.time_ns >= since_ns]
        self._held.clear()
        self._delivered.clear()
        return events + [each for each in in_doubt + held if each.time_ns > lacked_ns or not is_stale(each)]

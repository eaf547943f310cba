"""Events cross once although a host changes. The sender repeats those that are in doubt, and the receiver drops any
that it has had.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from gateway.base.clock import NEVER, SECOND
from gateway.base.recent import Recent
from gateway.wire import dis
from gateway.world.messages import Message, MessageKind

MAX_EVENTS = 65_536  # in each of the tables here
SAME_WITHIN_NS = SECOND  # two hosts' times for one event differ by less than this
DISORDER_NS = 2 * SECOND  # by how much one simulator's events may have been behind another's
HELD_NS = 60 * SECOND
RELAYED_NS = 3 * SECOND  # for how long a hub may have held an event that it has acknowledged


def is_event(message: Message) -> bool:
    return message.kind is MessageKind.EVENT or (message.kind is MessageKind.DATAGRAM and dis.is_event(message.data))


class EventMemory:
    """When events were last seen. Stamps are left out, since each host's translation makes its own."""

    def __init__(self) -> None:
        self._times_ns: Recent[int, int] = Recent(MAX_EVENTS)

    def note(self, channel: int, time_ns: int, event: bytes) -> None:
        self._times_ns[hash((channel, event[:4], event[8:]))] = time_ns

    def has(self, event: Message) -> bool:
        if not self._times_ns:
            return False
        seen_ns = self._times_ns.get(hash((event.channel, event.data[:4], event.data[8:])), -NEVER)
        return seen_ns >= event.time_ns - SAME_WITHIN_NS

    def absorb(self, other: "EventMemory") -> None:
        for digest, time_ns in other._times_ns.items():
            self._times_ns[digest] = time_ns
        other._times_ns.clear()


class Knowledge(NamedTuple):
    """What a new process of the peer knows, as its greeting says. The times are on our clock."""

    listening_ns: int = NEVER
    last_event_ns: int = NEVER
    is_new_hub: bool = False


class EventHistory:
    """The events that may have to be sent to a peer once more, or for the first time by this host."""

    def __init__(self) -> None:
        self._held: deque[Message] = deque(maxlen=MAX_EVENTS)  # heard while another host served this site
        self._delivered: deque[Message] = deque(maxlen=MAX_EVENTS)

    def hold(self, messages: Iterable[Message]) -> None:
        _extend(self._held, filter(is_event, messages), HELD_NS)

    def note_delivered(self, events: Iterable[Message]) -> None:
        _extend(self._delivered, events, RELAYED_NS)

    def take(self, known: Knowledge) -> list[Message]:
        """Those that the peer's new process may lack, and would know if it had."""
        since_ns = max(known.listening_ns, known.last_event_ns - DISORDER_NS)
        events = [replace(each, was_said_there=True) for each in self._delivered if known.is_new_hub]
        events += [each for each in self._held if each.time_ns >= since_ns]
        self._held.clear()
        self._delivered.clear()
        return events


def _extend(events: deque[Message], more: Iterable[Message], span_ns: int) -> None:
    events.extend(more)
    while events and events[0].time_ns < events[-1].time_ns - span_ns:
        events.popleft()

"""Reads the events that may halt or end a LAN's own entities, and applies each at the time that it names."""

import heapq

from gateway.base.clock import NEVER, SECOND
from gateway.lan.hearing import Hearing
from gateway.lan.lifetimes import PAUSE, REMOVE, RESUME, SPEND, command
from gateway.wire import dis, dis_messages
from gateway.wire.mentions import MUNITION_AT
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from gateway.world.table import Entities

RELIABLE = 40  # is added to a management PDU's type, for its reliable form
STARTS, STOPS, REMOVES = ((each, each + RELIABLE) for each in (dis.START_TYPE, dis.STOP_TYPE, dis.REMOVE_TYPE))
# A Start and a Remove begin as a Stop does.
ADDRESSEE_AT, HOUR_AT, PAST_HOUR_AT, REASON_AT = dis_messages.offsets(dis.STOP_TYPE, "addressee hour past_hour reason")
TERMINATION = 2
MAX_WAITING = 2**16  # orders for later. Any more are applied at once
UNKNOWN_DELAY_NS = 300 * SECOND  # how far ahead a time may be, if it cannot be read


def _delay_ns(event: bytes) -> int | None:
    """From a Start's or a Stop's own stamp to the time that it names; or None if the two are on different clocks."""
    named, stamp = int.from_bytes(event[PAST_HOUR_AT:REASON_AT]), dis.stamp_of(event)
    if not any(event[HOUR_AT:REASON_AT]):
        return 0
    if named & 1 != stamp & 1 or not stamp:
        return None
    return max(0, ticks_apart(named >> 1, stamp >> 1)) * SECOND // SECOND_TICKS


class Orders:
    def __init__(self, entities: Entities, hearing: Hearing) -> None:
        self._entities, self._hearing = entities, hearing
        self._waiting: list[tuple[int, int, int]] = []  # when, the addressee and the order

    @property
    def deadline_ns(self) -> int:
        return self._waiting[0][0] if self._waiting else NEVER

    def hear(self, now_ns: int, sent_ns: int, event: bytes) -> None:
        pdu_type = event[dis.TYPE_AT]
        if event[0] not in dis.VERSIONS or len(event) < HOUR_AT + 4:
            return
        if pdu_type == dis.DETONATION_TYPE and any(event[MUNITION_AT : MUNITION_AT + 6]):
            self._apply(now_ns, dis.key_at(event, MUNITION_AT), SPEND)
        elif pdu_type in REMOVES and dis.key_at(event, ADDRESSEE_AT) & 0xFFFF > 0:
            self._apply(now_ns, dis.key_at(event, ADDRESSEE_AT), REMOVE)
        elif pdu_type in STARTS + STOPS and len(event) > REASON_AT:
            self._start_or_stop(now_ns, sent_ns, event)

    def expire(self, now_ns: int) -> None:
        while now_ns >= self.deadline_ns:
            self._apply(now_ns, *heapq.heappop(self._waiting)[1:])

    def _start_or_stop(self, now_ns: int, sent_ns: int, event: bytes) -> None:
        """A Stop for later also counts now, since some simulators do not read the time."""
        addressee, delay_ns = dis.key_at(event, ADDRESSEE_AT), _delay_ns(event)
        order = RESUME if event[dis.TYPE_AT] in STARTS else REMOVE if event[REASON_AT] == TERMINATION else PAUSE
        is_for_later = sent_ns + (delay_ns or 0) > now_ns and len(self._waiting) < MAX_WAITING
        if is_for_later:
            heapq.heappush(self._waiting, (sent_ns + (delay_ns or 0), addressee, order))
        if order != RESUME or not is_for_later:
            self._apply(now_ns, addressee, order, UNKNOWN_DELAY_NS if delay_ns is None else 0)

    def _apply(self, now_ns: int, addressee: int, order: int, within_ns: int = 0) -> None:
        command(self._entities, self._hearing, addressee, order, now_ns, within_ns)

"""The outward half of a LAN port: other ports' entities and messages become datagrams.

In each pass, the entities that an event names go before it, and endings go after it.
"""

from collections import deque
from dataclasses import replace

from gateway.base.arrays import Ints, fields_of
from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, SECOND, SLACK_NS
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, ShotFate
from gateway.lan import entity_output
from gateway.lan.settings import LanSettings
from gateway.lan.status_reports import StatusRegenerator
from gateway.wire import dis
from gateway.wire.mentions import named_keys
from gateway.world.messages import EXACT_KINDS, Message, MessageKind, may_hold_shots
from gateway.world.world import World

BURST_NS = 4 * MILLISECOND
LEAST_RATE = 16_000  # a burst of 64, which is a quarter of what Linux's default buffer holds
MOST_RATE = 1_000_000
RATE_PER_ENTITY = 3
EXACT_HEADROOM, EXACT_SPAN_NS = 3, 100 * MILLISECOND  # over the rate at which they were heard, in spans of this length
BOOST_AFTER_NS = 400 * MILLISECOND

SCAN_NS = 50 * MILLISECOND
MAX_QUEUE_BYTES = 64 * 2**20
ENTRY_BYTES = 200  # what a waiting message costs besides its data


class OutputPacer:
    """Spreads a LAN's output, so that a burst does not overrun a simulator's receive buffer.

    With no set limit, the rate follows the entities and the exact datagrams, and doubles while a backlog lasts.
    """

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._rate = float(limit or LEAST_RATE)
        self._boost = 1.0
        self._tokens = 0.0
        self._filled_ns = self._calm_ns = self._boosted_ns = -SECOND
        self._exact_rate, self._exact_count, self._exact_since_ns = 0.0, 0, -SECOND

    def note_exact(self, heard_ns: int, count: int) -> None:
        """The time is that at the source, so a backlog that comes all at once is not taken for a faster LAN."""
        if abs(span_ns := heard_ns - self._exact_since_ns) >= EXACT_SPAN_NS:
            rate = self._exact_count * SECOND / abs(span_ns)
            self._exact_rate, self._exact_count, self._exact_since_ns = rate, 0, heard_ns
        self._exact_count += count

    def ready_ns(self, waiting: int) -> int:
        """When that many datagrams are allowed, or most of a burst, which leaves room for a late wake."""
        wanted = max(1.0, min(waiting, 0.75 * self._burst))
        return self._filled_ns + 1 + round(max(0.0, wanted - self._tokens) / self._rate * SECOND)

    @property
    def _burst(self) -> float:
        return max(2.0, self._rate * BURST_NS / SECOND)

    def allowance(self, now_ns: int, entities: int) -> int:
        if self._limit is None:
            usual = LEAST_RATE + RATE_PER_ENTITY * entities + EXACT_HEADROOM * self._exact_rate
            self._rate = min(MOST_RATE, self._boost * usual)
        self._tokens = min(self._burst, self._tokens + (now_ns - self._filled_ns) * self._rate / SECOND)
        self._filled_ns = now_ns
        return int(self._tokens)

    def spend(self, now_ns: int, datagrams: int, was_behind: bool) -> None:
        self._tokens -= datagrams
        if not was_behind:
            self._calm_ns = now_ns
            if now_ns - self._boosted_ns > 10 * SECOND:
                self._boost, self._boosted_ns = max(1.0, self._boost / 2), now_ns
        elif now_ns - max(self._calm_ns, self._boosted_ns) > BOOST_AFTER_NS:
            self._boost, self._boosted_ns = min(64.0, 2 * self._boost), now_ns


class LanSender:
    """Queues messages and changed entities, and lets them out at a pace that simulators can take."""

    def __init__(self, world: World, origin: int, settings: LanSettings, journal: Journal) -> None:
        self._world, self._name, self._journal = world, settings.name, journal
        self._tables = entity_output.new_tables(origin, settings)
        self._port = fields_of(self._tables.port)
        self._repeater = StatusRegenerator(world)
        self._pacer = OutputPacer(settings.output_limit)
        self._messages: deque[Message] = deque()
        self._queue_bytes = self._events_queued = self.waiting = 0
        self._scan_ns = NEVER
        self._is_behind = self._rounds_up = False
        self.fates = dict.fromkeys(Fate, 0)
        self.offered = self.datagrams = 0
        self.lost: list[tuple[bytes, ShotFate]] = []  # what may hold shots that were dropped, until the site takes it

    @property
    def unsaid(self) -> list[Message]:
        return list(self._messages)

    @property
    def is_idle(self) -> bool:
        return not self._is_behind

    @property
    def deadline_ns(self) -> int:
        if self._is_behind:
            return self._pacer.ready_ns(
                self._port.tail - self._port.head + self.waiting or entity_output.MOST_DATAGRAMS
            )
        return min(self._scan_ns + SLACK_NS, NEVER, self._repeater.deadline_ns)

    def offer(self, now_ns: int, message: Message) -> None:
        if message.kind is MessageKind.SILENCE:
            return
        self.offered += message.count
        if message.kind in EXACT_KINDS:
            self._pacer.note_exact(message.time_ns, message.count)
        if message.repeat_ns:
            self._repeater.start(now_ns, message)
        if self._queue_bytes > MAX_QUEUE_BYTES:
            self.fates[Fate.QUEUE_FULL] += message.count
            if may_hold_shots(message):
                self.lost.append((message.data, ShotFate.LAN_FULL))
            text = f'LAN "{self._name}": messages come faster than they may be put out, and are being dropped'
            self._journal.warn(now_ns, text, f"{self._name} output")
            return
        self._messages.append(message)
        self.waiting += message.count
        self._queue_bytes += len(message.data) + ENTRY_BYTES
        self._events_queued += message.kind is MessageKind.EVENT

    def admit(self, leaving: Ints, joining: Ints) -> None:
        entity_output.admit(self._tables, leaving, False)
        entity_output.admit(self._tables, joining, True)

    def speak(self, now_ns: int) -> list[Batch]:
        entities, port = self._world.entities, self._port
        if self._world.has_changes_beyond(port.origin):
            entity_output.queue_changes(entities, self._tables)
        if now_ns >= self._scan_ns:
            self._scan_ns = max(now_ns + SCAN_NS, int(entity_output.queue_heartbeats(entities, self._tables, now_ns)))
        has_states = port.head < port.tail
        if not (has_states or self._messages or now_ns >= self._repeater.due_ns):
            self._is_behind = False
            return []
        allowance = self._pacer.allowance(now_ns, self._world.live)
        port.count = port.filled = 0
        # Neither messages nor states can take the whole allowance from the other, even when it is one datagram.
        self._rounds_up ^= allowance > 0
        most = (allowance + self._rounds_up) // 2 if has_states else allowance
        messages = self._take_messages(now_ns, most, has_states)
        named, said = port.count, len(messages) if messages else 0
        if has_states:
            entity_output.show_queued(entities, self._tables, now_ns, allowance - said, not self._events_queued)
            self._scan_ns = min(self._scan_ns, now_ns + (1 if port.glide_ns else 10) * SCAN_NS)
        data, spans = self._tables.data, self._tables.spans[: port.count]
        batches = [Batch(data, spans[:named])] if named else []
        if messages:
            batches.append(messages)
        if len(spans) > named:
            batches.append(Batch(data, spans[named:]))
        self.datagrams += len(spans) + said
        self._pacer.spend(now_ns, len(spans) + said, self._is_behind)
        self._is_behind = bool(self._messages or port.head < port.tail or now_ns >= self._repeater.due_ns)
        return batches

    def _take_messages(self, now_ns: int, most: int, has_states: bool) -> Batch | None:
        """Each has the time at which it was heard at its source."""
        payloads, sizes, times_ns = list[bytes](), list[int](), list[int]()
        while self._messages and len(sizes) < most:
            message = self._take_message(most - len(sizes))
            if message.kind is MessageKind.EVENT:
                self._events_queued -= 1
                for key in named_keys(message.data) if has_states else ():
                    entity_output.show_named(self._world.entities, self._tables, message.origin, key, now_ns)
            age_ns = now_ns - message.time_ns
            is_old_heartbeat = 0 < message.repeat_ns < age_ns
            payloads.append(dis.stamped_later(message.data, age_ns) if is_old_heartbeat else message.data)
            sizes += message.sizes or (len(message.data),)
            times_ns += [message.time_ns] * message.count
        self.fates[Fate.DELIVERED] += len(sizes)
        self.waiting -= len(sizes)
        for repeat in self._repeater.due(now_ns, most - len(sizes)):
            payloads.append(repeat)
            sizes.append(len(repeat))
            times_ns.append(now_ns)
        return Batch.cut(b"".join(payloads), sizes, times_ns) if sizes else None

    def _take_message(self, most: int) -> Message:
        """The first, or the first `most` datagrams of it, if it is a longer run."""
        message = self._messages[0]
        if message.count <= most:
            self._queue_bytes -= len(message.data) + ENTRY_BYTES
            return self._messages.popleft()
        size = sum(message.sizes[:most])
        self._messages[0] = replace(message, data=message.data[size:], sizes=message.sizes[most:])
        self._queue_bytes -= size
        return replace(message, data=message.data[:size], sizes=message.sizes[:most])

"""Status reports and bulk that wait for a peer, in order.

Once the line is a second long, a report is replaced, in its place, by a newer one on the same subject. Reports
that bear on each other, such as a radar's on and off, then move up so as to stay in order. The last
word on a subject that the peer regenerates is never dropped outright, since it would then go on for ever.
"""

from collections import OrderedDict
from collections.abc import Callable, Container
from dataclasses import replace

from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.outcomes import Fate
from gateway.replica.messages.fifo import weight
from gateway.replica.messages.ledger import Ledger
from gateway.replica.settings import PeerSettings
from gateway.wire import status
from gateway.world.messages import Message, MessageKind

REPLACE_AFTER_NS = SECOND
FORGET_NS = 120 * SECOND  # by when the peer has forgotten a keyed radio too
TOO_MANY = "bulk PDUs, because their queue is full"


def _silenced(report: Message) -> Message:
    return replace(report, kind=MessageKind.SILENCE, data=b"", repeat_ns=0)


def _owner(report: Message) -> tuple[int, bytes]:
    return report.channel, status.owner_of(report.subject)


class ReportQueue:
    """A newer report on a subject replaces the one that waits."""

    def __init__(self, settings: PeerSettings, ledger: Ledger, repeated: Container[tuple[int, bytes]] = ()) -> None:
        """`repeated` has the channel and subject of each heartbeat that the peer regenerates."""
        self._repeated, self._forget_ns = repeated, 0
        self.settings, self._ledger = settings, ledger
        self._line: OrderedDict[int, tuple[int, Message]] = OrderedDict()  # by serial: since when, and what
        self._latest: dict[tuple[int, bytes], int] = {}
        self._siblings: dict[tuple[int, bytes], set[int]] = {}  # the serials of each channel and owner
        self._pinned: set[int] = set()
        self._serial = self.bytes = self.waiting = 0  # a silence is no PDU, and is not counted as waiting
        self.deadline_ns = NEVER

    def __len__(self) -> int:
        return len(self._line)

    @property
    def _age_ns(self) -> int:
        return to_ns(self.settings.queue_age_s)

    def waited_ns(self, now_ns: int) -> int:
        return now_ns - next(iter(self._line.values()))[0] if self._line else 0

    def offer(self, now_ns: int, message: Message) -> None:
        is_full = self.bytes + weight(message) > self.settings.queue_bytes
        serial = self._latest.get((message.channel, message.subject))
        if serial is not None and (is_full or self._may_replace(now_ns, serial)):
            self._replace(now_ns, serial, message)
            return
        if is_full and message.kind is not MessageKind.SILENCE:
            self._ledger.stop([message], Fate.QUEUE_FULL)
            self._ledger.drop(now_ns, Fate.QUEUE_FULL, TOO_MANY)
            return
        self._serial += 1
        self._put(self._serial, now_ns, message)
        self.deadline_ns = min(self.deadline_ns, now_ns + self._age_ns)

    def pin(self, channel: int, subject: bytes) -> None:
        """What is offered next depends on the subject's waiting report, so a later one must not take its place."""
        if (serial := self._latest.get((channel, subject))) is not None:
            self._pinned.add(serial)

    def take(self, now_ns: int) -> Message | None:
        while self._line:
            serial = next(iter(self._line))
            is_replaceable = self._may_replace(now_ns, serial)
            message = self._remove(serial)
            if not (is_replaceable and (message.channel, message.subject) in self._latest):
                return message
            self._ledger.fates[Fate.SUPERSEDED] += message.kind is not MessageKind.SILENCE
        return None

    def withdraw(self, channel: int, subject: bytes) -> list[Message]:
        """Take a subject's reports out of line."""
        if (channel, subject) not in self._latest:
            return []
        serials = [
            serial for serial, (_, each) in self._line.items() if (each.channel, each.subject) == (channel, subject)
        ]
        return [self._remove(serial) for serial in serials]

    def purge(self, is_doomed: Callable[[Message], bool]) -> int:
        doomed = [serial for serial, (_, each) in self._line.items() if each.data and is_doomed(each)]
        for serial in doomed:
            self._drop(serial, Fate.DENIED)
        return len(doomed)

    def _drop(self, serial: int, fate: Fate) -> None:
        since_ns, message = self._line[serial]
        self._ledger.stop([message], fate)
        if self._latest.get((message.channel, message.subject)) == serial:
            self._put(serial, since_ns, _silenced(message))
        else:
            self._remove(serial)

    def expire(self, now_ns: int) -> None:
        if now_ns < self.deadline_ns:
            return
        if now_ns >= self._forget_ns:
            self._forget_gone(now_ns)
        expired = 0
        for serial, (since_ns, message) in list(self._line.items()):
            if now_ns - since_ns < self._age_ns:
                break
            if message.kind is MessageKind.SILENCE or message.repeat_ns or now_ns - message.time_ns < self._age_ns:
                continue
            expired += 1
            self._drop(serial, Fate.EXPIRED)
        self._ledger.drop(now_ns, Fate.EXPIRED, f"bulk PDUs that waited over {self.settings.queue_age_s:g} s", expired)
        self.deadline_ns = now_ns + SECOND if self.waiting else self._forget_ns if self._line else NEVER

    def _forget_gone(self, now_ns: int) -> None:
        """Subjects that came and went while the peer was away, or their silences would pile up without limit."""
        self._forget_ns, before_ns = now_ns + FORGET_NS // 4, now_ns - max(FORGET_NS, self._age_ns)
        lasts = ((key, self._line[serial][1]) for key, serial in self._latest.items() if key not in self._repeated)
        gone = {key for key, last in lasts if last.kind is MessageKind.SILENCE and last.time_ns < before_ns}
        for serial in [serial for serial, (_, each) in self._line.items() if (each.channel, each.subject) in gone]:
            self._ledger.fates[Fate.SUPERSEDED] += self._remove(serial).kind is not MessageKind.SILENCE

    def _may_replace(self, now_ns: int, serial: int) -> bool:
        is_silence = self._line[serial][1].kind is MessageKind.SILENCE
        return is_silence or (serial not in self._pinned and self.waited_ns(now_ns) > REPLACE_AFTER_NS)

    def _replace(self, now_ns: int, serial: int, message: Message) -> None:
        _, before = self._line[serial]
        self._ledger.fates[Fate.SUPERSEDED] += before.kind is not MessageKind.SILENCE
        growth = weight(message) - weight(before)
        if growth > 0 and self.bytes + growth > self.settings.queue_bytes:
            self._ledger.drop(now_ns, Fate.QUEUE_FULL, TOO_MANY)
            message = _silenced(message)
        for later in sorted(each for each in self._siblings[_owner(message)] if each > serial):
            self._put(serial, self._line[serial][0], self._line[later][1])
            serial = later
        self._put(serial, self._line[serial][0], message)
        self.deadline_ns = min(self.deadline_ns, now_ns + self._age_ns)

    def _put(self, serial: int, since_ns: int, message: Message) -> None:
        if serial in self._line:
            self._count(self._line[serial][1], -1)
        self._line[serial] = since_ns, message
        self._count(message, 1)
        if message.subject:
            self._latest[message.channel, message.subject] = serial
            self._siblings.setdefault(_owner(message), set()).add(serial)

    def _remove(self, serial: int) -> Message:
        _, message = self._line.pop(serial)
        self._count(message, -1)
        self._pinned.discard(serial)
        if message.subject:
            self._siblings[_owner(message)].remove(serial)
            if not self._siblings[_owner(message)]:
                del self._siblings[_owner(message)]
        if self._latest.get((message.channel, message.subject)) == serial:
            del self._latest[message.channel, message.subject]
        return message

    def _count(self, message: Message, sign: int) -> None:
        self.bytes += sign * weight(message)
        self.waiting += sign * (message.kind is not MessageKind.SILENCE)

"""Status reports that repeat unchanged stay at home, and are regenerated on the other LANs.

The listener knows when each repeat is due. A repeat comes a little after the report that it stands for, so that if
that report is not heard, word of it gets there first.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.base.clock import MILLISECOND, NEVER, SECOND, SLACK_NS
from gateway.wire import dis, status
from gateway.world.messages import Message, MessageKind
from gateway.world.table import ENDED
from gateway.world.world import World

MAX_SUBJECTS = 2**17  # reports on further subjects are simply forwarded
MAX_CONTENT_BYTES = 64 * 2**20
MAX_SIBLINGS = 32  # subjects of one owner, such as the sets of beams in an entity's Emissions
SHORTEST_NS, LONGEST_NS = 200 * MILLISECOND, 75 * SECOND
SLACK, MOST_SLACK_NS = 0.25, 2 * SECOND  # how far a heartbeat may stray from its time: a share of its interval
WARNING_NS = 250 * MILLISECOND  # for word of a missing report to cross, over and above the path's delay
LONGEST_RUN_NS = 600 * SECOND  # after which a report crosses again, since two gateways' clocks drift apart
LATENESS = 50  # the next heartbeat may wait for its interval over this, and those behind it with it


def _slack_ns(interval_ns: int) -> int:
    return min(MOST_SLACK_NS, round(SLACK * interval_ns))


def _next_repeat_ns(report: Message, after_ns: int) -> int:
    first_ns = report.time_ns + report.repeat_ns + _slack_ns(report.repeat_ns) + WARNING_NS
    return first_ns if first_ns > after_ns else after_ns + (first_ns - after_ns) % report.repeat_ns


@dataclass(slots=True)
class _Rhythm:
    content: bytes
    heard_ns: int
    gap_ns: int = 0
    stamp: int = 0  # of the last report that stayed at home
    posted_ns: int = 0
    beats: int = 0  # since it was last posted
    repeat_ns: int = 0  # or 0 while it is not regenerated

    @property
    def due_ns(self) -> int:
        return self.posted_ns + (self.beats + 1) * self.repeat_ns

    @property
    def overdue_ns(self) -> int:
        return self.due_ns + _slack_ns(self.repeat_ns) + MILLISECOND if self.repeat_ns else self.heard_ns + LONGEST_NS

    def owes_a_repeat(self, now_ns: int) -> bool:
        """Whether a report stayed at home, and other LANs may have yet to hear what stands for it."""
        return self.beats > 0 and now_ns < self.due_ns - self.repeat_ns + _slack_ns(self.repeat_ns) + 2 * WARNING_NS

    def is_on_time(self, now_ns: int) -> bool:
        is_fresh = self.repeat_ns and now_ns - self.posted_ns < LONGEST_RUN_NS
        return bool(is_fresh and abs(now_ns - self.due_ns) <= _slack_ns(self.repeat_ns))

    def interval_ns(self, now_ns: int) -> int:
        """The mean of its latest gaps, in whole milliseconds as a peer is told it; or 0 if this one is irregular."""
        gap_ns = now_ns - self.heard_ns
        if not (SHORTEST_NS <= gap_ns <= LONGEST_NS and abs(gap_ns - self.gap_ns) <= SLACK * self.gap_ns):
            return 0
        mean_ns = (now_ns - self.posted_ns + self.gap_ns) / (self.beats + 2)
        return round(mean_ns / MILLISECOND) * MILLISECOND


class StatusSuppressor:
    """Finds the regular heartbeats on one LAN. The third like report, evenly spaced, is the last to be posted."""

    def __init__(self, world: World, origin: int, channel: int) -> None:
        self._world, self._origin, self._channel = world, origin, channel
        self._owners: dict[bytes, dict[bytes, _Rhythm]] = {}
        self._repeating: dict[int, dict[bytes, _Rhythm]] = {}  # by entity
        self._checks: list[tuple[int, bytes]] = []  # when to look whether a subject has fallen silent
        self._check_ns: dict[bytes, int] = {}
        self._content_bytes = 0

    @property
    def deadline_ns(self) -> int:
        return self._checks[0][0] + SLACK_NS if self._checks else NEVER

    def hear(self, now_ns: int, subject: bytes, report: bytes) -> bool:
        """Post a report, unless it is only a heartbeat. Returns whether it was posted."""
        rhythms = self._owners.get(status.owner_of(subject), {})
        content, rhythm = dis.restamped(report, 0), rhythms.get(subject)
        if rhythm is not None and rhythm.content != content:
            rhythm = None
        if rhythm is not None and rhythm.is_on_time(now_ns):
            rhythm.heard_ns, rhythm.beats, rhythm.stamp = now_ns, rhythm.beats + 1, dis.stamp_of(report)
            return False
        repeat_ns = rhythm.interval_ns(now_ns) if rhythm else 0
        for other, each in rhythms.items():
            if each.repeat_ns and (other == subject or not repeat_ns or status.overlap(subject, other)):
                if other != subject and each.owes_a_repeat(now_ns):
                    kept = dis.restamped(each.content, each.stamp)
                    self._world.post(
                        Message(self._origin, self._channel, MessageKind.STATUS, each.heard_ns, kept, other)
                    )
                self._stop(now_ns, other, each)
        if rhythm is None:
            self._start(now_ns, subject, content, rhythms)
        else:
            rhythm.gap_ns, rhythm.repeat_ns = repeat_ns or now_ns - rhythm.heard_ns, repeat_ns
            rhythm.heard_ns, rhythm.posted_ns, rhythm.beats = now_ns, now_ns, 0
            if repeat_ns:
                self._repeating.setdefault(status.entity_of(subject), {})[subject] = rhythm
            self._check(subject, rhythm)
        self._world.post(Message(self._origin, self._channel, MessageKind.STATUS, now_ns, report, subject, repeat_ns))
        return True

    def expire(self, now_ns: int) -> None:
        """A little late, since a report may be waiting unread on a busy LAN."""
        if self._repeating and self._world.has_endings:
            self._end_with_entities(now_ns)
        while now_ns >= self.deadline_ns:
            check_ns, subject = heapq.heappop(self._checks)
            if self._check_ns.get(subject) != check_ns:
                continue
            del self._check_ns[subject]
            owner = status.owner_of(subject)
            rhythm = self._owners[owner][subject]
            if now_ns >= rhythm.overdue_ns:
                if not rhythm.repeat_ns:
                    self._content_bytes -= len(self._owners[owner].pop(subject).content)
                    if not self._owners[owner]:
                        del self._owners[owner]
                    continue
                self._stop(now_ns, subject, rhythm)
            self._check(subject, rhythm)

    def _end_with_entities(self, now_ns: int) -> None:
        """A radio that does outlive its entity is taken up again at its next report."""
        rows = self._world.entities.rows[self._world.changed_by(ENDED)]
        for key in rows["key"][rows["channel"] == self._channel].tolist():
            for subject, rhythm in list(self._repeating.get(key, {}).items()):
                self._stop(now_ns, subject, rhythm)

    def _start(self, now_ns: int, subject: bytes, content: bytes, rhythms: dict[bytes, _Rhythm]) -> None:
        before = rhythms.get(subject)
        is_full = len(self._check_ns) >= MAX_SUBJECTS or len(rhythms) >= MAX_SIBLINGS
        if before is None and (is_full or self._content_bytes > MAX_CONTENT_BYTES):
            return
        if self._content_bytes > MAX_CONTENT_BYTES:
            content = b""
        self._content_bytes += len(content) - (len(before.content) if before else 0)
        rhythms[subject] = _Rhythm(content, now_ns)
        self._owners[status.owner_of(subject)] = rhythms
        self._check(subject, rhythms[subject])

    def _stop(self, now_ns: int, subject: bytes, rhythm: _Rhythm) -> None:
        rhythm.repeat_ns, entity = 0, status.entity_of(subject)
        del self._repeating[entity][subject]
        if not self._repeating[entity]:
            del self._repeating[entity]
        self._world.silence(now_ns, self._origin, self._channel, subject)

    def _check(self, subject: bytes, rhythm: _Rhythm) -> None:
        if rhythm.overdue_ns < self._check_ns.get(subject, NEVER):
            self._check_ns[subject] = rhythm.overdue_ns
            heapq.heappush(self._checks, (rhythm.overdue_ns, subject))


class StatusRegenerator:
    """Regenerates other ports' heartbeats on one LAN, each at its source's interval and on its source's clock."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._due: list[tuple[int, int, Message]] = []
        self._serial = 0

    @property
    def due_ns(self) -> int:
        return self._due[0][0] if self._due else NEVER

    @property
    def deadline_ns(self) -> int:
        """The next may wait a little for a pass that happens anyway."""
        return self._due[0][0] + min(SLACK_NS, self._due[0][2].repeat_ns // LATENESS) if self._due else NEVER

    def start(self, now_ns: int, report: Message) -> None:
        self._serial += 1
        heapq.heappush(self._due, (_next_repeat_ns(report, now_ns), self._serial, report))
        if len(self._due) > 2 * len(self._world.heartbeats) + 1024:
            self._due = sorted(entry for entry in self._due if self._is_current(entry[2]))

    def due(self, now_ns: int, most: int) -> Iterator[bytes]:
        while most > 0 and self._due and self._due[0][0] <= now_ns:
            _, serial, report = heapq.heappop(self._due)
            if self._is_current(report):
                most -= 1
                next_ns = _next_repeat_ns(report, now_ns + report.repeat_ns // 2)
                heapq.heappush(self._due, (next_ns, serial, report))
                yield dis.stamped_later(report.data, now_ns - report.time_ns)

    def _is_current(self, report: Message) -> bool:
        return self._world.heartbeats.get((report.origin, report.channel, report.subject)) is report

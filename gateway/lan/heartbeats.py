"""Status reports that repeat unchanged stay at home, and are regenerated on the other LANs."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.base.clock import MILLISECOND, NEVER, SECOND, SLACK_NS
from gateway.wire import dis, status
from gateway.world.messages import Kind, Message
from gateway.world.world import World

MAX_SUBJECTS = 2**17  # reports on further subjects are simply forwarded
MAX_CONTENT_BYTES = 64 * 2**20
MAX_BEAM_SETS = 32  # subjects of one entity's Emissions
SHORTEST_NS, LONGEST_NS = 200 * MILLISECOND, 75 * SECOND
SLACK = 0.25  # how far a regular heartbeat may stray, as a share of its interval
LATENESS = 50  # the next heartbeat may wait for its interval over this, and those behind it with it


@dataclass(slots=True)
class _Rhythm:
    content: bytes
    heard_ns: int
    gap_ns: int = 0
    repeating: bool = False


class Listener:
    """Finds the regular heartbeats on one LAN. The third like report, evenly spaced, is the last to be posted."""

    def __init__(self, world: World, origin: int, channel: int) -> None:
        self._world, self._origin, self._channel = world, origin, channel
        self._owners: dict[bytes, dict[bytes, _Rhythm]] = {}
        self._checks: list[tuple[int, bytes]] = []  # when to look whether a subject has fallen silent
        self._check_ns: dict[bytes, int] = {}
        self._content_bytes = 0

    @property
    def deadline_ns(self) -> int:
        return self._checks[0][0] + SLACK_NS if self._checks else NEVER

    def hear(self, now_ns: int, subject: bytes, report: bytes) -> bool:
        """Post a report, unless it is only a heartbeat. Returns whether it was posted."""
        rhythms = self._owners.get(status.owner_of(subject), {})
        content, rhythm, repeat_ns = dis.restamped(report, 0), rhythms.get(subject), 0
        if rhythm is None or rhythm.content != content:
            self._start(now_ns, subject, content, rhythms)
        else:
            gap_ns, rhythm.heard_ns = now_ns - rhythm.heard_ns, now_ns
            is_regular = SHORTEST_NS <= gap_ns <= LONGEST_NS and abs(gap_ns - rhythm.gap_ns) <= SLACK * rhythm.gap_ns
            if is_regular and rhythm.repeating:
                return False
            self._stop(now_ns, subject, rhythm)
            if is_regular:
                gap_ns = repeat_ns = (gap_ns + rhythm.gap_ns) // 2
            rhythm.gap_ns, rhythm.repeating = gap_ns, is_regular
            self._check(subject, rhythm)
        self._world.post(Message(self._origin, self._channel, Kind.STATUS, now_ns, report, subject, repeat_ns))
        return True

    def expire(self, now_ns: int) -> None:
        """A little late, since a report may be waiting unread on a busy LAN."""
        while now_ns >= self.deadline_ns:
            check_ns, subject = heapq.heappop(self._checks)
            if self._check_ns.get(subject) != check_ns:
                continue
            del self._check_ns[subject]
            owner = status.owner_of(subject)
            rhythm = self._owners[owner][subject]
            if now_ns >= self._overdue_ns(rhythm):
                if not rhythm.repeating:
                    self._content_bytes -= len(self._owners[owner].pop(subject).content)
                    if not self._owners[owner]:
                        del self._owners[owner]
                    continue
                self._stop(now_ns, subject, rhythm)
            self._check(subject, rhythm)

    def _start(self, now_ns: int, subject: bytes, content: bytes, rhythms: dict[bytes, _Rhythm]) -> None:
        for each, rhythm in rhythms.items():
            self._stop(now_ns, each, rhythm)
        before = rhythms.get(subject)
        is_full = len(self._check_ns) >= MAX_SUBJECTS or len(rhythms) >= MAX_BEAM_SETS
        if before is None and (is_full or self._content_bytes > MAX_CONTENT_BYTES):
            return
        if self._content_bytes > MAX_CONTENT_BYTES:
            content = b""
        self._content_bytes += len(content) - (len(before.content) if before else 0)
        rhythms[subject] = _Rhythm(content, now_ns)
        self._owners[status.owner_of(subject)] = rhythms
        self._check(subject, rhythms[subject])

    def _stop(self, now_ns: int, subject: bytes, rhythm: _Rhythm) -> None:
        if rhythm.repeating:
            rhythm.repeating = False
            self._world.silence(now_ns, self._origin, self._channel, subject)

    @staticmethod
    def _overdue_ns(rhythm: _Rhythm) -> int:
        return rhythm.heard_ns + (round((1 + SLACK) * rhythm.gap_ns) + MILLISECOND if rhythm.repeating else LONGEST_NS)

    def _check(self, subject: bytes, rhythm: _Rhythm) -> None:
        overdue_ns = self._overdue_ns(rhythm)
        if overdue_ns < self._check_ns.get(subject, NEVER):
            self._check_ns[subject] = overdue_ns
            heapq.heappush(self._checks, (overdue_ns, subject))


class Repeater:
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
        heapq.heappush(self._due, (now_ns + report.repeat_ns, self._serial, report))
        if len(self._due) > 2 * len(self._world.heartbeats) + 1024:
            self._due = sorted(entry for entry in self._due if self._is_current(entry[2]))

    def due(self, now_ns: int, most: int) -> Iterator[bytes]:
        while most > 0 and self._due and self._due[0][0] <= now_ns:
            due_ns, serial, report = heapq.heappop(self._due)
            if self._is_current(report):
                most -= 1
                next_ns = max(due_ns + report.repeat_ns, now_ns + report.repeat_ns // 2)
                heapq.heappush(self._due, (next_ns, serial, report))
                yield dis.stamped_later(report.data, now_ns - report.time_ns)

    def _is_current(self, report: Message) -> bool:
        return self._world.heartbeats.get((report.origin, report.channel, report.subject)) is report

"""A peer's status reports that last: those that we repeat for it, and those of radios that are on the air.

They are wound down when the peer is lost, and taken up again when it returns.
"""

from dataclasses import replace

from gateway.base.clock import SECOND
from gateway.wire import dis, status
from gateway.world.messages import Message
from gateway.world.world import World

MAX_SUBJECTS = 2**17
MAX_SUBJECT_BYTES = 64 * 2**20
KEYED_NS = 80 * SECOND  # longer than any heartbeat: a radio that was on the air, and has said no more, has gone


class RemoteHeartbeats:
    def __init__(self, world: World, origin: int) -> None:
        self._world, self._origin = world, origin
        self._reports: dict[tuple[int, bytes], Message] = {}  # by channel and subject
        self._interrupted: dict[tuple[int, bytes], Message] = {}  # those that we have unkeyed or silenced
        self._bytes = self._sweep_ns = 0

    @property
    def has_room(self) -> bool:
        return len(self._reports) < MAX_SUBJECTS and self._bytes < MAX_SUBJECT_BYTES

    def keep(self, report: Message) -> None:
        """Note a report, if it is one that lasts. Its subject must have been forgotten first."""
        if self.has_room and (report.repeat_ns or status.is_keyed(report.data)):
            self._reports[report.channel, report.subject] = report
            self._bytes += len(report.data)

    def forget(self, channel: int, subject: bytes) -> None:
        self._interrupted.pop((channel, subject), None)
        if report := self._reports.pop((channel, subject), None):
            self._bytes -= len(report.data)

    def forget_gone(self, now_ns: int) -> None:
        if now_ns < self._sweep_ns:
            return
        self._sweep_ns = now_ns + KEYED_NS // 4
        for key, report in list(self._reports.items()):
            if not report.repeat_ns and now_ns - report.time_ns > KEYED_NS:
                self.forget(*key)

    def interrupt(self, now_ns: int) -> None:
        """Stop every repeat. A radio that was left on the air would block its net, so it is unkeyed."""
        for report in self._reports.values():
            if status.is_keyed(report.data):
                self._repost(now_ns, replace(report, data=status.unkeyed(report.data), repeat_ns=0))
            else:
                self._world.silence(now_ns, self._origin, report.channel, report.subject)
        self._interrupted.update(self._reports)

    def resume(self, now_ns: int) -> None:
        """The peer has had time to say otherwise, and goes on believing that we show what it told us."""
        for report in self._interrupted.values():
            self._repost(now_ns, report)
        self._interrupted = {}

    def _repost(self, now_ns: int, report: Message) -> None:
        """A heartbeat keeps its phase, by which the peer knows when each repeat is due."""
        age_ns = now_ns - report.time_ns
        time_ns = now_ns - (age_ns % report.repeat_ns if report.repeat_ns else 0)
        self._world.post(
            replace(report, time_ns=time_ns, data=dis.stamped_later(report.data, time_ns - report.time_ns))
        )

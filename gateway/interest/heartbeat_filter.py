"""A heartbeat is posted once and then regenerated, so a filter must look at it again when things change."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from gateway.world.messages import Message, MessageKind

Key = tuple[int, int, bytes]  # origin, channel and subject

LEAST_REVIEWED, REVIEWS_A_ROUND = 50, 25


def key_of(message: Message) -> Key:
    return message.origin, message.channel, message.subject


class HeartbeatFilter:
    def __init__(self, heartbeats: Mapping[Key, Message]) -> None:
        self._heartbeats = heartbeats
        self._passed: set[Key] = set()
        self._round: list[Key] = []

    def see(self, now_ns: int, report: Message, passes: bool) -> Message | None:
        """What to send on for a report that has been judged: itself, a silence in its place, or nothing."""
        key = key_of(report)
        was_repeating = key in self._passed
        (self._passed.add if passes and report.repeat_ns else self._passed.discard)(key)
        if passes and report.kind is not MessageKind.SILENCE:
            return report
        return (
            replace(report, kind=MessageKind.SILENCE, time_ns=now_ns, data=b"", repeat_ns=0) if was_repeating else None
        )

    def review(self, now_ns: int, everything: bool, judge: Callable[[int, Message], bool]) -> list[Message]:
        """Judge the next few heartbeats again. Returns those that now start, and silences for those that stop."""
        if everything or not self._round:
            self._round = list(self._heartbeats)
        count = len(self._round) if everything else max(LEAST_REVIEWED, len(self._heartbeats) // REVIEWS_A_ROUND)
        keys, self._round, changes = self._round[:count], self._round[count:], []
        for key in keys:
            report = self._heartbeats.get(key)
            if report is not None and (passes := judge(now_ns, report)) != (key in self._passed):
                changes.append(self.see(now_ns, report, passes))
        return [change for change in changes if change is not None]

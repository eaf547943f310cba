"""Chooses which of a link's paths carry data.

The quickest that works always does, and those that are nearly as quick take what it has no room for. A longer path
joins them only when the link's user would rather have its traffic late than go on without that room. A backup joins
while no other path can be relied on. The prior art is multipath TCP's lowest-delay scheduler, and its BLEST variant.
"""

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.path import Path
from gateway.link.subflow import Subflow

PROMPT_NS = 40 * MILLISECOND  # a path that is no longer than the quickest by this is as good
COMPARED_BYTES = 200  # paths are compared by when a packet of this size would arrive
STEADY_NS = 10 * SECOND  # for which a path that failed must work again, before the backup is left
BACKUP_AFTER_PROBES = 2  # so one lost packet costs nothing on a metered line


def _delay_ns(path: Path) -> int:
    return path.round_trip.least_ns // 2 + path.time_ns(COMPARED_BYTES)


class Scheduler:
    def __init__(self, subflows: list[Subflow]) -> None:
        self.patience_ns = 0
        self._subflows = subflows
        self._lead: Subflow | None = None
        self._doubted: set[Subflow] = set()  # whose packets in flight have been handed over
        self._failed_ns: dict[Subflow, int] = {}

    @property
    def lead(self) -> Subflow:
        """The quickest in use."""
        return self._lead or self._subflows[0]

    def forget(self) -> None:
        """The paths have changed."""
        self._lead, self._doubted, self._failed_ns = None, set(), {}
        for path in (each.path for each in self._subflows):
            path.is_in_use, path.lag_ns, path.quicker = True, 0, None

    def review(self, now_ns: int) -> None:
        if len(self._subflows) < 2:
            return
        working = [each for each in self._subflows if each.is_flowing()]
        self._failed_ns |= {each: now_ns for each in self._subflows if each.last_address and each not in working}
        if any(self._is_reliable(now_ns, each) for each in working):
            working = [each for each in working if not each.path.settings.is_backup]
        sound = [each for each in working if not each.sender.watchdog.probes]
        self._doubted.difference_update(sound)
        for each in set(working) - set(sound) - self._doubted if sound else ():
            self._doubted.add(each)
            each.sender.hand_over(now_ns)
        delays_ns = {each: _delay_ns(each.path) for each in sound or working or [self.lead]}
        self._lead = lead = min(delays_ns, key=delays_ns.__getitem__)
        for each in self._subflows:
            path, lag_ns = each.path, delays_ns.get(each, NEVER) - delays_ns[lead]
            path.is_in_use, path.lag_ns = lag_ns <= max(PROMPT_NS, self.patience_ns), lag_ns * (lag_ns > PROMPT_NS)
            path.quicker, path.scheduled_ns = None if each is lead else lead.path, now_ns

    def _is_reliable(self, now_ns: int, subflow: Subflow) -> bool:
        is_steady = now_ns - self._failed_ns.get(subflow, -NEVER) >= STEADY_NS
        return (
            is_steady and not subflow.path.settings.is_backup and subflow.sender.watchdog.probes < BACKUP_AFTER_PROBES
        )

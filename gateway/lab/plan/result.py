"""What came of one playing of the captures."""

from dataclasses import dataclass

from gateway.lab.compare.comparer import Comparer, Comparison
from gateway.lab.plan.meter import Meter
from gateway.lab.plan.survey import Scene


@dataclass(frozen=True, slots=True)
class TrialResult:
    rate_bps: float
    capture_s: float  # without the silence that was skipped
    skipped_s: float
    drain_s: float  # how long the queues took to empty after the last packet
    drained: bool
    datagrams: int
    pdus: int
    relay_bytes: int  # what a plain UDP relay would send
    wan_bytes: int
    wan_datagrams: int
    return_bytes: int
    overflowed: int  # WAN datagrams that found the line's buffer full
    dropped: dict[str, int]
    whole: Comparison
    calm: Comparison  # the same, leaving out outages and the recovery from them
    meter: Meter
    comparer: Comparer
    scene: Scene | None  # if anything is filtered
    back: "TrialResult | None" = None  # the other direction, if the far LAN's traffic is known

    @property
    def run_s(self) -> float:
        return self.capture_s + self.drain_s

    @property
    def mean_bps(self) -> float:
        return 8 * self.wan_bytes / max(self.run_s, 1)

    @property
    def relay_bps(self) -> float:
        return 8 * self.relay_bytes / max(self.capture_s, 1)

    @property
    def dropped_on_purpose(self) -> int:
        """PDUs that never used the line, and so flatter the saving."""
        return sum(self.dropped[reason] for reason in ("expired", "queue_full", "shed", "flood"))

    @property
    def saving(self) -> float:
        return self.relay_bytes / max(self.wan_bytes, 1)

"""A line that several peers share."""

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.pacer import Pacer
from gateway.link.packet_builder import Filling
from gateway.link.transmitter import Outgoing, Transmitter

REVIEW_NS = 250 * MILLISECOND


def fair_share_bps(total_bps: float, others_bps: list[float]) -> float:
    """What a peer could have if it wanted everything, while the others go on using what they do."""
    claimants = len(others_bps) + 1
    for used_bps in sorted(others_bps):
        if used_bps >= total_bps / claimants:
            break
        total_bps -= used_bps
        claimants -= 1
    return total_bps / claimants


class Uplink:
    """Caps the sum of what is sent to all peers. Each busy peer gets the same, and may use what others leave."""

    def __init__(self, rate_bps: float) -> None:
        self.pacer = Pacer(rate_bps)
        self.rate_bps = rate_bps
        self._turn_bytes = 0
        self._reviewed_ns = 0
        self._use: dict[Transmitter, tuple[int, float]] = {}  # bytes sent at the last review, and the recent rate

    def add(self, now_ns: int, transmitter: Transmitter) -> None:
        self._use[transmitter], self._reviewed_ns = (transmitter.path.sent_bytes, 0.0), now_ns
        transmitter.turn_bytes = self._turn_bytes
        transmitter.path.uplink_pacer = self.pacer
        transmitter.path.set_share(self.rate_bps)

    def send(self, now_ns: int, outgoing: list[Outgoing]) -> Filling[None]:
        """The peer that has had least goes next. Time spent idle earns it nothing."""
        if now_ns >= self._reviewed_ns + REVIEW_NS:
            self._review(now_ns)
        ready: list[Transmitter] = []  # not made afresh for each packet, whose cost would then grow with the peers
        while now_ns >= self.pacer.free_ns:
            ready = ready or [each for each in self._use if each.is_ready(now_ns)]
            if not ready:
                return
            transmitter = min(ready, key=lambda each: each.turn_bytes)
            before_bytes = transmitter.path.sent_bytes
            if not transmitter.is_ready(now_ns):
                ready.remove(transmitter)
            elif (datagram := (yield from transmitter.send(now_ns))) is not None:
                size_bytes = transmitter.path.sent_bytes - before_bytes
                self._turn_bytes = max(self._turn_bytes, transmitter.turn_bytes)
                transmitter.turn_bytes = self._turn_bytes + size_bytes
                self.pacer.charge(now_ns, size_bytes)
                outgoing.append(datagram)

    def _review(self, now_ns: int) -> None:
        span_ns, self._reviewed_ns = now_ns - self._reviewed_ns, now_ns
        for transmitter, (sent_bytes, used_bps) in self._use.items():
            latest_bps = 8 * SECOND * (transmitter.path.sent_bytes - sent_bytes) / span_ns
            self._use[transmitter] = transmitter.path.sent_bytes, (used_bps + latest_bps) / 2
        for transmitter in self._use:
            others_bps = [used_bps for other, (_, used_bps) in self._use.items() if other is not transmitter]
            transmitter.path.set_share(fair_share_bps(self.rate_bps, others_bps))

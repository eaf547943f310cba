"""What a link asks of whatever chooses its rate."""

from typing import Protocol

from gateway.link.probe import Probe
from gateway.link.rounds import Round


class RateController(Protocol):
    rate_bps: float
    probe: Probe | None  # which the link is to send, and to measure

    @property
    def line_bps(self) -> float:
        """The best guess at how fast the line sends a packet."""

    def on_round(self, now_ns: int, latest: Round) -> None: ...

    def on_probe(self, now_ns: int, probe: Probe) -> None:
        """The probe's last packet has been acknowledged, or overtaken."""

    def on_outage(self) -> None:
        """Forget the evidence in hand, since an outage says nothing about the rate."""


class FixedRate:
    """For `adapt = false`."""

    def __init__(self, rate_bps: float) -> None:
        self.rate_bps = self.line_bps = rate_bps
        self.probe: Probe | None = None

    def on_round(self, now_ns: int, latest: Round) -> None:
        pass

    def on_probe(self, now_ns: int, probe: Probe) -> None:
        pass

    def on_outage(self) -> None:
        pass

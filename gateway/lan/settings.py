"""What a LAN port is told."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gateway.base.selector import Pattern


@dataclass(frozen=True, slots=True)
class LanSettings:
    name: str
    channel: int
    deactivates: bool = True  # says that an entity has ended, rather than just falling silent
    timeout_s: float = 12.0
    timeouts_s: Mapping[tuple[int, int], float] = field(default_factory=dict)  # by site and application
    has_fixed_heartbeat: bool = False  # as in SIMNET, where 12 s of silence always means an ending
    forward_reckoning: bool = False
    flood_limit: int = 10_000_000  # PDUs a second from one simulator
    output_limit: int | None = None  # datagrams a second; None follows the load
    trackers: tuple[Pattern, ...] = ()  # the simulators whose motion is derived from their positions
    smooth_s: float = 0.0

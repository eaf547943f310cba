"""What a LAN port is told."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class LanSettings:
    name: str
    channel: int
    deactivates: bool  # says that an entity has ended, rather than just falling silent
    timeout_s: float
    timeouts_s: Mapping[tuple[int, int], float]  # by site and application
    forward_reckoning: bool
    flood_limit: int  # PDUs a second from one simulator
    output_limit: int | None  # datagrams a second; None follows the load

"""The one type that a site's pass is written over. A LAN, a peer and a peer's exact datagrams are each a port."""

from dataclasses import dataclass, field
from typing import Protocol

from gateway.base.journal import Journal
from gateway.base.snapshot import Concern
from gateway.base.timers import Timers
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.parties import TrafficHistory
from gateway.link.endpoint import Endpoint
from gateway.replica.messages.handover import EventMemory
from gateway.world.world import World


class Port(Protocol):
    """Ingress is from the wire into the world, and egress from the world towards the wire."""

    def ingress(self, now_ns: int) -> None:
        """Put into the world whatever has been received and is not there yet."""

    def expire(self, now_ns: int) -> None:
        """Read this pass's events, and end or hide this port's entities as those, the time or a rule require."""

    def egress(self, now_ns: int) -> None:
        """Read the world's changes and messages, and queue what this port is to send. The world does not change."""

    def set_timers(self, timers: Timers) -> None:
        """Say when it next needs a pass, and why."""

    def concerns(self, now_ns: int) -> list[Concern]:
        """What the operator should mend."""


@dataclass(slots=True)
class SiteContext:
    """What all of a site's ports share."""

    world: World
    journal: Journal
    endpoint: Endpoint
    history: TrafficHistory
    units: OrderOfBattle
    said: EventMemory = field(default_factory=EventMemory)  # on its LANs, by another host of this site

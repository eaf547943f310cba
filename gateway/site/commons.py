"""What all of a site's peers share."""

from dataclasses import dataclass

from gateway.base.journal import Journal
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.lore import Lore
from gateway.link.switchboard import Switchboard
from gateway.world.world import World


@dataclass(slots=True)
class Commons:
    world: World
    journal: Journal
    board: Switchboard
    lore: Lore
    units: OrderOfBattle

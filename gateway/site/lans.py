"""A LAN of the config becomes a port of the world."""

from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.lan.port import LanPort
from gateway.lan.settings import LanSettings
from gateway.world.messages import channel_id
from gateway.world.world import World


def new_lan_port(world: World, origin: int, lan: Lan, journal: Journal) -> LanPort:
    return LanPort(world, origin, lan_settings(lan), journal)


def lan_settings(lan: Lan) -> LanSettings:
    return LanSettings(
        name=lan.name,
        channel=channel_id(lan.channel),
        deactivates=lan.ending == "deactivate",
        timeout_s=lan.timeout_s,
        timeouts_s=lan.timeouts_s,
        forward_reckoning=lan.forward_reckoning,
        flood_limit=lan.flood_limit,
        output_limit=lan.output_limit,
    )

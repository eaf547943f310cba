"""A LAN of the config becomes a port of the world."""

from dataclasses import replace

from gateway.base.journal import Journal
from gateway.bridge.remap import Remap
from gateway.bridge.terrain import Placement, Projection, Terrain
from gateway.bridge.type_table import TypeTable, pack_type
from gateway.config.model import Lan
from gateway.lan.settings import LanSettings
from gateway.lan.simnet.dis_port import DialectPort, DisPort
from gateway.lan.simnet.port import SimnetPort
from gateway.wire.simnet import ethernet
from gateway.world.messages import channel_id
from gateway.world.world import World

__all__ = ["DialectPort", "ethernet", "lan_settings", "new_lan_port", "terrain_of"]


def new_lan_port(world: World, origin: int, lan: Lan, journal: Journal) -> DialectPort:
    settings, remap = lan_settings(lan), _remap_of(lan)
    if lan.protocol == "simnet":
        return SimnetPort(world, origin, settings, journal, terrain_of(lan), TypeTable(lan.types), remap)
    return DisPort(world, origin, settings, journal, lan.dis_version, remap)


def terrain_of(lan: Lan) -> Terrain:
    assert lan.origin is not None
    placement = Placement(*lan.origin, Projection(lan.projection))
    return Terrain(replace(placement, extent_m=lan.extent) if lan.extent else placement)


def _remap_of(lan: Lan) -> Remap:
    types = {pack_type(here): pack_type(elsewhere) for here, elsewhere in lan.map_type.items()}
    return Remap(lan.map_exercise, lan.map_site, types).without_clashes()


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

"""A LAN of the config becomes a port of the world."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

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

__all__ = ["DialectPort", "PortMaker", "ethernet", "lan_settings", "port_maker", "terrain_of"]

PortMaker = Callable[[World, int, LanSettings, Journal], DialectPort]


def port_maker(lan: Lan) -> PortMaker:
    """All that can fail, such as reading a file of types, is done here and not by the maker."""
    if lan.protocol == "simnet":
        return partial(SimnetPort, terrain=terrain_of(lan), types=TypeTable(lan.types), remap=_remap_of(lan))
    return partial(DisPort, version=lan.dis_version, remap=_remap_of(lan))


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

"""DIS, in any version from 4 to 7, and perhaps with ids and types of its own."""

from importlib import import_module

from gateway.translation.dialect import Dialect

DIALECT = Dialect(
    name="dis",
    title="DIS",
    keys=("dis_version", "ending"),
    is_dis=True,
    port_maker=lambda lan: import_module(f"{__name__}.port").port_maker(lan),
)

"""SIMNET, as BBN report 7627 gives it. Section numbers in this folder are that report's."""

from importlib import import_module

from gateway.translation.dialect import Dialect

DIALECT = Dialect(
    name="simnet",
    title="SIMNET",
    keys=("framing", "origin", "projection", "extent", "types"),
    is_dis=False,
    port_maker=lambda lan: import_module(f"{__name__}.port").port_maker(lan),
    has_flat_terrain=True,
    has_ethernet_framing=True,
    used_pdu_types=lambda: tuple(map(int, import_module(f"{__name__}.port").USED_TYPES)),
    to_dis=lambda lan: import_module(f"{__name__}.port").to_dis(lan),
)

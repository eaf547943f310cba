"""How `record`, `replay` and `generate` are told which LAN to use. There is no default, so nothing is sent unasked."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.base.errors import UserError
from gateway.cli.errors import read_flag
from gateway.config import dialect_keys
from gateway.translation.registry import DIALECTS

if TYPE_CHECKING:
    from gateway.config.model import Lan


ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Stand in for a simulator on this gateway's LAN.")
]
LanOption = Annotated[str | None, typer.Option("--lan", metavar="NAME", help="Which LAN, if the config has several.")]
InterfaceOption = Annotated[str | None, typer.Option("--interface", metavar="NAME", help="Use this interface.")]
LanPortOption = Annotated[
    int | None, typer.Option("--lan-port", metavar="PORT", help="The UDP port on the interface.  [default: 3000]")
]
MulticastOption = Annotated[
    str | None, typer.Option("--multicast", metavar="GROUP", help="Use this group on the interface, not broadcast.")
]
ToOption = Annotated[str | None, typer.Option("--to", metavar="HOST:PORT", help="Send to this one IPv4 address.")]
ProtocolOption = Annotated[
    str | None, typer.Option("--protocol", metavar="NAME", help="dis or simnet.  [default: the config's, or dis]")
]
FramingOption = Annotated[
    str | None,
    typer.Option("--framing", metavar="NAME", help="How SIMNET is framed: ethernet, snap or udp.  [default: ethernet]"),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")]


def refuse_existing(file: Path, overwrite: bool) -> None:
    """A recording cannot be made again, and FILE is easily taken to mean the config."""
    if not overwrite and file.is_file() and file.stat().st_size:
        raise UserError(f"{file} already exists. Choose another name, or add --overwrite.")


def read_dialect(protocol: str | None, framing: str | None) -> dict[str, Any]:
    """As the keys of a [[lan]]."""

    keys = {"protocol": read_flag("--protocol", dialect_keys.read_protocol, "dis" if protocol is None else protocol)}
    if framing is not None:
        if not DIALECTS[keys["protocol"]].has_ethernet_framing:
            raise UserError("--framing applies only to SIMNET. Add --protocol simnet, or leave --framing out.")
        keys["framing"] = read_flag("--framing", dialect_keys.read_framing, framing)
    return keys


@dataclass(frozen=True, slots=True)
class LanChoice:
    config: Path | None
    name: str | None
    interface: str | None
    port: int | None
    multicast: str | None
    address: str | None
    sending: bool
    protocol: str | None = None
    framing: str | None = None

    @property
    def is_given(self) -> bool:
        flags = (self.config, self.name, self.interface, self.port, self.multicast, self.address)
        return any(each is not None for each in flags)

    def lan(self) -> "Lan":
        from gateway.config import addresses, values
        from gateway.config.model import Lan

        flag = "--to" if self.sending else "--listen"
        if sum(each is not None for each in (self.config, self.interface, self.address)) != 1:
            raise UserError(f"Name the LAN in exactly one way: --interface eth1, {flag} HOST:PORT, or --config FILE.")
        if self.interface is None and (self.port is not None or self.multicast is not None):
            raise UserError("--lan-port and --multicast go only with --interface. Use that, or leave them out.")
        if self.config is None and self.name is not None:
            raise UserError("--lan chooses among the LANs of a config. Use --config FILE, or leave --lan out.")
        if self.config is not None:
            if self.protocol is not None or self.framing is not None:
                raise UserError("The config gives the LAN's protocol and framing. Leave out --protocol and --framing.")
            return self._from_config(self.config)
        dialect = read_dialect(self.protocol, self.framing)
        if self.address is not None:
            if dialect.get("framing", "udp") != "udp":
                raise UserError(
                    f"Raw Ethernet needs --interface, and {flag} is for UDP. Use that, or leave --framing out."
                )
            if self.sending:
                (address,) = read_flag(flag, addresses.lan_destinations, self.address)
            else:
                address = read_flag(flag, addresses.lan_address, self.address)
            return Lan.model_construct(name=str(address), listen=address, send_to=(address,), **dialect)
        settings: dict[str, Any] = {"interface": read_flag("--interface", addresses.interface, self.interface)}
        if self.port is not None:
            settings["port"] = read_flag("--lan-port", values.whole(1, 65535), self.port)
        if self.multicast is not None:
            settings["multicast"] = read_flag("--multicast", addresses.multicast_group, self.multicast)
        lan = Lan.model_construct(name=settings["interface"], **settings, **dialect)
        if lan.is_raw and len(settings) > 1:
            raise UserError("--lan-port and --multicast have no meaning in raw Ethernet. Add --framing udp.")
        return lan

    def _from_config(self, path: Path) -> "Lan":
        from gateway.config.load import load

        lans = load(path).lans
        if not lans:
            raise UserError(f"{path} has no [[lan]]. Add one, or name the LAN with --interface.")
        matches = [lan for lan in lans if self.name in (None, lan.name)]
        if len(matches) != 1:
            raise UserError(f"{path}: choose a LAN with --lan. It has: {', '.join(lan.name for lan in lans)}.")
        (lan,) = matches
        if lan.listen is None:
            return lan
        # A simulator sends to where the gateway listens, and listens where the gateway sends.
        gateway = lan.listen._replace(host="127.0.0.1") if lan.listen.host == "0.0.0.0" else lan.listen
        address = gateway if self.sending else lan.send_to[0]
        return lan.model_copy(update={"listen": address, "send_to": (address,)})

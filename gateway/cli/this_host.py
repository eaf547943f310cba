"""What `init` and `check` can learn from this host's network settings, without sending anything."""

import socket
from collections.abc import Collection, Mapping

from gateway.base.errors import UserError
from gateway.config.addresses import Endpoint, numeric
from gateway.config.errors import Location
from gateway.config.load import ConfigFile
from gateway.config.model import Config
from gateway.host.interfaces import Interface, default_route_indexes, listed, read_interfaces

MADE_BY_SOFTWARE = ("docker", "br-", "veth", "virbr", "lxc", "lxd", "cni", "podman", "tun", "wg", "tailscale")


def no_such_interface(name: str, interfaces: Mapping[str, Interface]) -> str:
    return f'this host has no interface "{name}". Choose from: {listed(interfaces.values())}.'


def pick_lan(interfaces: Mapping[str, Interface], default_routes: Collection[int]) -> Interface | None:
    """The only network that simulators could be on. Of two, it is the one that does not lead to the WAN."""
    networks = _networks(interfaces)
    likely = [each for each in networks if each.index not in default_routes] or networks
    if len(likely) > 1:
        raise UserError(
            f"This host is on several networks: {listed(networks)}. "
            f"Say which has the simulators, as in --interface {likely[0].name}."
        )
    return likely[0] if likely else None


def guess_address(
    listen: Endpoint, interfaces: Mapping[str, Interface], default_routes: Collection[int]
) -> Endpoint | None:
    """Where another site would reach a tunnel that listens on every address."""
    outward = [each for each in interfaces.values() if each.index in default_routes and each.address]
    addresses = [each.address for each in outward[:1] or _networks(interfaces)]
    return Endpoint(addresses[0], listen.port) if len(addresses) == 1 and addresses[0] else None


def address_for_peers(listen: Endpoint) -> tuple[Endpoint | None, bool]:
    """The address for this site's [[peer]] block, and whether it is a guess."""
    address = numeric(listen.host)
    if address is None or not address.is_unspecified:
        return listen, False
    return guess_address(listen, read_interfaces(), default_route_indexes()), True


def refuse_what_is_missing(file: ConfigFile, config: Config) -> dict[str, Interface]:
    """Stop at an interface or an address that this host does not have. Returns the interfaces that it has."""
    interfaces = read_interfaces()
    listeners: dict[Location, Endpoint] = {("site",): config.site.listen, ("metrics",): config.metrics.listen}
    for index, lan in enumerate(config.lans):
        if lan.interface and lan.interface not in interfaces:
            raise file.error(("lan", index, "interface"), no_such_interface(lan.interface, interfaces))
        if lan.listen:
            listeners["lan", index] = lan.listen
    for table, listen in listeners.items():
        if lacks_address(listen):
            raise file.error((*table, "listen"), f"listen = {not_ours(listen)}")
    return interfaces


def not_ours(listen: Endpoint) -> str:
    return (
        f'"{listen}" is not an address of this host. Write "0.0.0.0:{listen.port}" for every address, '
        f"or choose from: {listed(each for each in read_interfaces().values() if each.address)}."
    )


def lacks_address(listen: Endpoint) -> bool:
    """Whether a numeric address is not this host's. The trial takes a spare port, so a running gateway is no bother."""
    if numeric(listen.host) is None:
        return False
    try:
        family, kind, _, _, address = socket.getaddrinfo(listen.host, 0, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as trial:
            trial.bind(address)
    except (OSError, UnicodeError):
        return True
    return False


def _networks(interfaces: Mapping[str, Interface]) -> list[Interface]:
    usable = [each for each in interfaces.values() if each.up and each.address and each.name != "lo"]
    return [each for each in usable if not each.name.startswith(MADE_BY_SOFTWARE)]

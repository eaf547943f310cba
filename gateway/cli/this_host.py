"""What `init` and `check` can learn from this host's network settings, without sending anything."""

import socket
from collections.abc import Collection, Iterator, Mapping

from gateway.base.errors import UserError
from gateway.config.addresses import HostPort, numeric
from gateway.config.errors import Location
from gateway.config.load import ConfigFile
from gateway.config.model import Config
from gateway.host.interfaces import (
    Interface,
    default_route_indexes,
    listed,
    own_addresses,
    read_interfaces,
    route_towards,
)

MADE_BY_SOFTWARE = (
    "docker",
    "br-",
    "veth",
    "virbr",
    "lxc",
    "lxd",
    "cni",
    "podman",
    "tun",
    "wg",
    "tailscale",
    "sit",
    "gre",
    "erspan",
    "ip6",
    "ip_vti",
    "ifb",
    "dummy",
    "teql",
)


def no_such_interface(name: str, interfaces: Mapping[str, Interface]) -> str:
    return f'this host has no interface "{name}". Choose from: {listed(interfaces.values())}.'


def pick_lan(interfaces: Mapping[str, Interface], tunnel_indexes: Collection[int]) -> Interface | None:
    """The only network that simulators could be on. Routes are no guide, since either side may have the default one."""
    cards = _cards(interfaces)
    in_use = [each for each in cards if each.address or each.awaits_carrier]
    likely = [each for each in in_use if each.index not in tunnel_indexes]
    if len(in_use) == 1:  # a card that is down may be the LAN's, and not yet set up
        likely = [each for each in cards if each in in_use or not each.up]
    elif not likely:
        likely = in_use
    if len(likely) > 1:
        example = next(each for each in likely if each.index not in tunnel_indexes or each is likely[-1])
        raise UserError(
            f"This host is on several networks: {listed(cards)}. "
            f"Say which has the simulators, as in --interface {example.name}."
        )
    return likely[0] if likely and (likely[0].address or len(in_use) > 1) else None


def wan_warnings(config: Config, interfaces: Mapping[str, Interface]) -> Iterator[str]:
    """For each LAN that is on the tunnel's own interface, while the host has another."""
    roles = {own_addresses().get(config.site.listen.host): "holds the tunnel's address"}
    for peer, path in config.paths:
        if path.interface in interfaces:
            roles.setdefault(interfaces[path.interface or ""].index, f'leads to peer "{peer.name}"')
        elif path.address and (address := numeric(path.address.host)) and address.version == 4:
            roles.setdefault(route_towards(path.address.host)[0], f'leads to peer "{peer.name}"')
    cards = _cards(interfaces)
    others = [each for each in cards if each.index not in roles and (each.address or not each.up)]
    for lan in config.lans if others else ():
        for card in cards:
            if card.name == lan.interface and card.index in roles:
                yield (
                    f'LAN "{lan.name}" is on {card.name}, which {roles[card.index]}. If that is the WAN, the exercise '
                    f"would be sent there in clear. The simulators may be on: {listed(others)}."
                )


def guess_address(
    listen: HostPort, interfaces: Mapping[str, Interface], default_routes: Collection[int]
) -> HostPort | None:
    """Where another site would reach a tunnel that listens on every address."""
    outward = [each for each in interfaces.values() if each.index in default_routes and each.address]
    addresses = [each.address for each in outward[:1] or _networks(interfaces)]
    return HostPort(addresses[0], listen.port) if len(addresses) == 1 and addresses[0] else None


def address_for_peers(listen: HostPort) -> tuple[HostPort | None, bool]:
    """The address for this site's [[peer]] block, and whether it is a guess."""
    address = numeric(listen.host)
    if address is None or not address.is_unspecified:
        return listen, False
    return guess_address(listen, read_interfaces(), default_route_indexes()), True


def refuse_what_is_missing(file: ConfigFile, config: Config) -> dict[str, Interface]:
    """Stop at an interface or an address that this host does not have. Returns the interfaces that it has."""
    interfaces = read_interfaces()
    listeners: dict[Location, HostPort | None] = {
        ("site", "listen"): config.site.listen,
        ("site", "listen_tcp"): config.site.listen_tcp,
        ("metrics", "listen"): config.metrics.listen,
    }
    for index, lan in enumerate(config.lans):
        if lan.interface and lan.interface not in interfaces:
            raise file.error(("lan", index, "interface"), no_such_interface(lan.interface, interfaces))
        listeners["lan", index, "listen"] = lan.listen
    for key, listen in listeners.items():
        if listen and lacks_address(listen):
            raise file.error(key, f"{key[-1]} = {not_ours(listen)}")
    return interfaces


def not_ours(listen: HostPort) -> str:
    return (
        f'"{listen}" is not an address of this host. Write "0.0.0.0:{listen.port}" for every address, '
        f"or choose from: {listed(each for each in read_interfaces().values() if each.address)}."
    )


def lacks_address(listen: HostPort) -> bool:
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


def _cards(interfaces: Mapping[str, Interface]) -> list[Interface]:
    return [each for each in interfaces.values() if each.name != "lo" and not each.name.startswith(MADE_BY_SOFTWARE)]


def _networks(interfaces: Mapping[str, Interface]) -> list[Interface]:
    return [each for each in _cards(interfaces) if each.up and each.address]

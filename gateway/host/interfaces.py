"""The host's network interfaces, from netlink."""

import errno
import ipaddress
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gateway.config.addresses import EVERYONE

_IFF_UP, _IFF_RUNNING = 0x1, 0x40
_RTMGRP_LINK, _RTMGRP_IPV4_IFADDR = 0x1, 0x10


@dataclass(frozen=True, slots=True)
class Interface:
    name: str
    index: int
    up: bool
    mtu: int
    address: str | None  # the first IPv4 one
    broadcast: str


def read_interfaces() -> dict[str, Interface]:
    from pyroute2 import IPRoute  # slow to import, and a unicast LAN does not need it

    with IPRoute() as netlink:
        links = list(netlink.get_links())
        addresses = {each["index"]: each for each in reversed(list(netlink.get_addr(family=socket.AF_INET)))}
    return {link.get("ifname"): _interface(link, addresses.get(link["index"])) for link in links}


def _interface(link: Any, address: Any) -> Interface:
    up = link["flags"] & (_IFF_UP | _IFF_RUNNING) == _IFF_UP | _IFF_RUNNING
    host, broadcast = None, EVERYONE
    if address is not None:
        host = address.get("local") or address.get("address")
        network = ipaddress.IPv4Network((host, address["prefixlen"]), strict=False)
        broadcast = address.get("broadcast") or (str(network.broadcast_address) if network.prefixlen < 31 else EVERYONE)
    return Interface(link.get("ifname"), link["index"], up, link.get("mtu"), host, broadcast)


def default_route_indexes() -> set[int]:
    from pyroute2 import IPRoute

    with IPRoute() as netlink:
        return {route.get("oif") for route in netlink.get_default_routes(family=socket.AF_INET)}


def listed(interfaces: Iterable[Interface]) -> str:
    """With their addresses, for a message."""
    return ", ".join(f"{each.name} ({each.address or 'no IPv4 address'})" for each in interfaces)


class InterfaceWatch:
    """One interface by name. Reading netlink takes milliseconds, so it waits until the kernel tells of a change."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._news = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.NETLINK_ROUTE)
        self._news.bind((0, _RTMGRP_LINK | _RTMGRP_IPV4_IFADDR))
        self._stale = True
        self._interface: Interface | None = None

    def current(self) -> Interface | None:
        self._take_news()
        if self._stale:
            self._interface = read_interfaces().get(self.name)
            self._stale = False
        return self._interface

    def _take_news(self) -> None:
        try:
            while True:
                self._news.recv(1)
                self._stale = True
        except OSError as error:
            self._stale |= error.errno != errno.EAGAIN  # so much news that some was lost

    def close(self) -> None:
        self._news.close()

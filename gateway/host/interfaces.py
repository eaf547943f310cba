"""The host's network interfaces, from netlink."""

import errno
import ipaddress
import os
import socket
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from gateway.config.addresses import EVERYONE
from gateway.host import netlink

_IFF_UP, _IFF_RUNNING = 0x1, 0x40
_RTMGRP_LINK, _RTMGRP_IPV4_IFADDR = 0x1, 0x10
_IFLA_IFNAME, _IFLA_MTU = 3, 4
_IFA_ADDRESS, _IFA_LOCAL, _IFA_BROADCAST = 1, 2, 4
_RTA_OIF, _RTA_GATEWAY, _RT_TABLE_MAIN = 4, 5, 254


@dataclass(frozen=True, slots=True)
class Interface:
    name: str
    index: int
    up: bool
    mtu: int
    address: str | None  # the first IPv4 one
    broadcast: str
    awaits_carrier: bool = False
    other_broadcasts: tuple[str, ...] = ()  # of its further subnets


def read_interfaces() -> dict[str, Interface]:
    addresses: dict[int, list[tuple[str, str]]] = {}
    for (prefix_bits, index), attributes in netlink.dump(netlink.ADDRESSES):
        addresses.setdefault(index, []).append(_address(prefix_bits, attributes))
    interfaces = {}
    for (index, flags), attributes in netlink.dump(netlink.LINKS):
        name, mtu = os.fsdecode(attributes[_IFLA_IFNAME].rstrip(b"\0")), _number(attributes[_IFLA_MTU])
        up = flags & (_IFF_UP | _IFF_RUNNING) == _IFF_UP | _IFF_RUNNING
        address, broadcast = addresses[index][0] if index in addresses else (None, EVERYONE)
        others = tuple(each for _, each in addresses.get(index, [])[1:])
        interfaces[name] = Interface(name, index, up, mtu, address, broadcast, bool(flags & _IFF_UP) and not up, others)
    return interfaces


def _address(prefix_bits: int, attributes: dict[int, bytes]) -> tuple[str, str]:
    """The host's own, and the broadcast address."""
    host = socket.inet_ntoa(attributes.get(_IFA_LOCAL) or attributes[_IFA_ADDRESS])
    if _IFA_BROADCAST in attributes:
        return host, socket.inet_ntoa(attributes[_IFA_BROADCAST])
    network = ipaddress.IPv4Network((host, prefix_bits), strict=False)
    return host, str(network.broadcast_address) if prefix_bits < 31 else EVERYONE


def _number(attribute: bytes) -> int:
    return int.from_bytes(attribute, sys.byteorder)


def default_route_indexes() -> set[int]:
    return {
        _number(attributes[_RTA_OIF])
        for (prefix_bits, table), attributes in netlink.dump(netlink.ROUTES)
        if prefix_bits == 0 and table == _RT_TABLE_MAIN and _RTA_OIF in attributes
    }


def own_addresses() -> dict[str, int]:
    """Every IPv4 address of this host, and the index of its interface."""
    return {_address(bits, attributes)[0]: index for (bits, index), attributes in netlink.dump(netlink.ADDRESSES)}


def route_towards(host: str) -> tuple[int | None, bool]:
    """The interface by which a numeric IPv4 address is reached, if any; and whether that is by way of a router."""
    route = netlink.route_to(host)
    return _number(route[_RTA_OIF]) if _RTA_OIF in route else None, _RTA_GATEWAY in route


def listed(interfaces: Iterable[Interface]) -> str:
    """With their addresses, for a message."""
    return ", ".join(f"{each.name} ({each.address or 'no IPv4 address'})" for each in interfaces)


class InterfaceWatch:
    """One interface by name. It is read again only when the kernel tells of a change."""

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

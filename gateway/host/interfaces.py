"""The host's network interfaces, from netlink. pyroute2 is slow to import, so that waits until it is needed."""

import errno
import ipaddress
import os
import select
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gateway.config.addresses import EVERYONE

_IFF_UP, _IFF_RUNNING = 0x1, 0x40
_MAIN_TABLE = 254
_ATTEMPTS = 20  # at a list that the kernel changes while it is being read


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


def _ask(question: Callable[[Any], Iterable[Any]]) -> list[Any]:
    """The kernel's answer to one request. Raises OSError."""
    from pyroute2 import IPRoute, NetlinkDumpInterrupted, NetlinkError

    try:
        for _ in range(_ATTEMPTS):
            with IPRoute() as netlink, suppress(NetlinkDumpInterrupted):
                return list(question(netlink))
    except NetlinkError as error:
        raise OSError(error.code, os.strerror(error.code)) from error
    raise OSError(errno.EAGAIN, "the host's interfaces keep changing")


def _addresses() -> list[Any]:
    return _ask(lambda netlink: netlink.get_addr(family=socket.AF_INET))


def read_interfaces() -> dict[str, Interface]:
    addresses: dict[int, list[tuple[str, str]]] = {}
    for each in _addresses():
        addresses.setdefault(each["index"], []).append(_address(each))
    links = _ask(lambda netlink: netlink.get_links())
    return {link.get("ifname"): _interface(link, addresses.get(link["index"], [])) for link in links}


def _interface(link: Any, addresses: list[tuple[str, str]]) -> Interface:
    up = link["flags"] & (_IFF_UP | _IFF_RUNNING) == _IFF_UP | _IFF_RUNNING
    address, broadcast = addresses[0] if addresses else (None, EVERYONE)
    awaits_carrier, others = bool(link["flags"] & _IFF_UP) and not up, tuple(each for _, each in addresses[1:])
    return Interface(link.get("ifname"), link["index"], up, link.get("mtu"), address, broadcast, awaits_carrier, others)


def _address(message: Any) -> tuple[str, str]:
    """The host's own, and the broadcast address."""
    host, prefix_bits = message.get("local") or message.get("address"), message["prefixlen"]
    network = ipaddress.IPv4Network((host, prefix_bits), strict=False)
    return host, message.get("broadcast") or (str(network.broadcast_address) if prefix_bits < 31 else EVERYONE)


def default_route_indexes() -> set[int]:
    routes = _ask(lambda netlink: netlink.get_routes(family=socket.AF_INET, table=_MAIN_TABLE))
    return {route.get("oif") for route in routes if route["dst_len"] == 0} - {None}


def own_addresses() -> dict[str, int]:
    """Every IPv4 address of this host, and the index of its interface."""
    return {_address(each)[0]: each["index"] for each in _addresses()}


def route_towards(host: str) -> tuple[int | None, bool]:
    """The interface by which a numeric IPv4 address is reached, if any; and whether that is by way of a router."""
    try:
        (route,) = _ask(lambda netlink: netlink.route("get", dst=host))
    except OSError:
        return None, False
    return route.get("oif"), route.get("gateway") is not None


def listed(interfaces: Iterable[Interface]) -> str:
    """With their addresses, for a message."""
    return ", ".join(f"{each.name} ({each.address or 'no IPv4 address'})" for each in interfaces)


class NetworkChanges:
    """Tells when the kernel has announced a change of link, address, route or rule. Reading them takes milliseconds."""

    def __init__(self) -> None:
        self._subscribe()

    def _subscribe(self) -> None:
        from pyroute2 import IPRoute
        from pyroute2.netlink.rtnl import RTMGRP_IPV4_IFADDR, RTMGRP_IPV4_ROUTE, RTMGRP_IPV4_RULE, RTMGRP_LINK

        subscription, poll = IPRoute(), select.poll()
        subscription.bind(groups=RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV4_RULE)
        poll.register(subscription.fileno(), select.POLLIN)
        self._subscription, self._poll = subscription, poll

    def take(self) -> bool:
        """Whether there has been any since the last call. What they were does not matter, so they go unread."""
        if not self._poll.poll(0):
            return False
        old = self._subscription
        self._subscribe()
        old.close()
        return True

    def close(self) -> None:
        self._subscription.close()


class InterfaceWatch:
    """One interface by name. It is read again only when the kernel tells of a change."""

    def __init__(self, name: str) -> None:
        self.name, self._changes = name, NetworkChanges()
        self._is_stale = True
        self._interface: Interface | None = None

    def current(self) -> Interface | None:
        self._is_stale |= self._changes.take()
        if self._is_stale:
            self._interface = read_interfaces().get(self.name)
            self._is_stale = False
        return self._interface

    def close(self) -> None:
        self._changes.close()

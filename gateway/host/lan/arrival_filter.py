"""Keeps a LAN that listens on every address from taking what arrives on the host's other networks, such as the WAN."""

import socket
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gateway.host.interfaces import NetworkChanges, own_addresses, read_interfaces, route_towards
from gateway.host.mmsg import source_number

LOOPBACK_INDEX = 1


class ArrivalFilter:
    """`refuse` is told how many datagrams were left out, and where the first came from."""

    def __init__(self, refuse: Callable[[int, str], None]) -> None:
        self._refuse = refuse
        self._indexes = {LOOPBACK_INDEX}
        self._neighbours: set[str] = set()  # the destinations that have been reached without a router
        self.trouble: str | None = None
        self._own_hosts: list[int] = []
        self._names: dict[int, str] = {}
        self._changes, self._destinations = NetworkChanges(), list[str]()
        self._is_stale = True

    def close(self) -> None:
        self._changes.close()

    def follow_routes(self, destinations: list[str]) -> None:
        self._is_stale |= self._changes.take() or destinations != self._destinations
        if self._is_stale:
            self._read_routes(destinations)
            self._destinations, self._is_stale = destinations, False

    def _read_routes(self, destinations: list[str]) -> None:
        routes = {host: route_towards(host) for host in destinations}
        self._neighbours = {
            host for host, (index, is_far) in routes.items() if (index and not is_far) or host in self._neighbours
        }
        strayed = sorted(host for host in self._neighbours if routes[host][1])
        self.trouble = f"{strayed[0]} has left its own network, and its route may now be the WAN's" if strayed else None
        self._indexes = {
            LOOPBACK_INDEX,
            *(index for host, (index, _) in routes.items() if index and host not in strayed),
        }
        self._own_hosts = [source_number(host, 0) >> 16 for host in own_addresses()]
        self._names = {each.index: name for name, each in read_interfaces().items()}

    def admit(self, spans: NDArray[np.void], indexes: NDArray[np.int32]) -> NDArray[np.void]:
        """The spans that came in on the LAN's interfaces, or from this host itself.

        What a host sends to an address of its own is said to arrive on that address's interface, whichever that is.
        """
        if self._indexes.issuperset(indexes.tolist()):
            return spans
        kept = np.isin(indexes, list(self._indexes)) | np.isin(spans["source"] >> 16, self._own_hosts)
        if not kept.all():
            first = int(kept.argmin())
            host = socket.inet_ntoa((int(spans["source"][first]) >> 16).to_bytes(4))
            self._refuse(int((~kept).sum()), f"{host} on {self._names.get(int(indexes[first]), 'a new interface')}")
        return spans[kept]

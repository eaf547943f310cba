"""A LAN's sockets for events, in whose buffers events are safe when a flood of state overflows the main one.

Whatever else uses the port, each datagram is taken by exactly one of our sockets:
- Every socket gets a copy of a broadcast or a multicast, so filters part those. Each event socket is bound to one
  such address, and never sees a unicast. The main socket refuses only what an event socket is there to take.
- One socket gets a unicast, so those are steered. Steering names sockets by their order of binding, which is known only
  if ours was the first on the port.
"""

import socket
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from gateway.host.interfaces import read_interfaces
from gateway.host.lan import bpf
from gateway.host.lan.bpf import DROP, KEEP
from gateway.host.socket_stats import DropCounter

EVERYWHERE = "0.0.0.0"
MAX_OWN_ADDRESSES = 64
_MAIN, _TWIN = 0, 1

Opener = Callable[[str], socket.socket]


class EventSockets(Protocol):
    sockets: list[socket.socket]

    def divert(self, types: Collection[int]) -> None:
        """Send datagrams with those PDU types to the event sockets. Raises OSError if the kernel will not."""

    def drops(self, main_drops: int, read: int, was_crowded: bool) -> int:
        """The datagrams newly lost, given the main socket's new drops and the count read from the event sockets.

        The event sockets have been emptied since the drops were counted. `was_crowded` is whether one had a long queue.
        """


class FilteredEventSockets:
    def __init__(self, main: socket.socket, hosts: Sequence[str], open_event_socket: Opener) -> None:
        self.sockets: list[socket.socket] = []
        self._main, self._hosts, self._surplus = main, hosts, 0
        try:
            for host in hosts:
                self.sockets.append(open_event_socket(host))
        except OSError:
            for sock in self.sockets:
                sock.close()
            raise

    def divert(self, types: Collection[int]) -> None:
        """One side lets go before the other takes hold, since an event must never be heard twice."""
        if types:
            bpf.set_filter(self._main, bpf.unless_sent_to(self._hosts, KEEP) + bpf.filter_by_type(types, DROP, KEEP))
        for sock in self.sockets:
            bpf.set_filter(sock, bpf.filter_by_type(types, KEEP, DROP) if types else bpf.always(DROP))
        if not types:
            bpf.set_filter(self._main, bpf.always(KEEP))

    def drops(self, main_drops: int, read: int, was_crowded: bool) -> int:
        """The kernel counts what a filter refuses as dropped too. Those that an event socket then gave us were not."""
        self._surplus += main_drops - read
        lost = max(self._surplus, 0)
        self._surplus -= lost
        return lost


class SteeredEventSocket:
    def __init__(self, main: socket.socket, host: str, open_event_socket: Opener) -> None:
        self._main, self._is_everywhere = main, host == EVERYWHERE
        # A socket on every address also hears broadcasts, which must stay with the main one.
        self._hosts = _own_addresses() if self._is_everywhere else [host]
        self.sockets = [open_event_socket(host)]
        try:
            bpf.set_steering(main, bpf.always(_MAIN))
        except OSError:
            self.sockets[0].close()  # or it would be given a share of the datagrams
            raise
        self._drops = DropCounter(self.sockets[0])

    def divert(self, types: Collection[int]) -> None:
        steering = bpf.always(_MAIN)
        if types:
            bpf.set_filter(self.sockets[0], bpf.unless_sent_to(self._hosts, DROP) + bpf.always(KEEP))
            steering = bpf.unless_sent_to(self._hosts, _MAIN) + bpf.steer_by_type(types, _TWIN, _MAIN)
        bpf.set_steering(self._main, steering)

    def drops(self, main_drops: int, read: int, was_crowded: bool) -> int:
        """The event socket counts refused broadcasts as drops, so its count is believed only after a long queue."""
        event_socket_drops = self._drops.take()
        return main_drops + (event_socket_drops if was_crowded or not self._is_everywhere else 0)


def _own_addresses() -> list[str]:
    return [each.address for each in read_interfaces().values() if each.address][:MAX_OWN_ADDRESSES]

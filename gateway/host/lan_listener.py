"""The hearing half of a LAN: its main socket and any twins, as if they were one."""

import contextlib
import select
import socket
import time
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import Batch
from gateway.base.journal import Journal
from gateway.config.addresses import EVERYONE
from gateway.host import bpf, sharers
from gateway.host.doorway import Doorway
from gateway.host.interfaces import Interface
from gateway.host.lan_receiver import is_broadcast, is_group, open_receiver, open_twin
from gateway.host.merge import Merger
from gateway.host.stamps import DropCounter
from gateway.host.twins import FilteredTwins, SteeredTwin, Twins
from gateway.link.cipher import Address

_WAITING_BYTES = 4096  # the kernel charges 1 to 2 kB for a datagram, and the rest is for bursts


class LanListener:
    """Raises OSError if the main socket cannot be opened. It does without twins that cannot."""

    def __init__(
        self,
        what: str,
        local: Address,
        interface: Interface | None,
        journal: Journal,
        twins: bool,
        doorway: Doorway | None,
    ) -> None:
        self._what, self._interface, self._journal = what, interface, journal
        self._is_unicast = is_unicast = interface is None and not is_group(local[0]) and not is_broadcast(local[0])
        self._is_on_broadcast = interface is not None and not is_group(local[0])
        # A socket on every address would take the unicast of a simulator on this host, and others cannot.
        self._yields = self._is_on_broadcast and sharers.competes(*local, only_everywhere=True)
        hosts = [local[0]]
        if interface and self._yields:
            hosts = list(dict.fromkeys([*_broadcasts(interface), *interface.other_broadcasts]))
            journal.info(
                time.monotonic_ns(), f"{what}: another program listens on port {local[1]}, and keeps its unicast."
            )
        self._main, is_first = open_receiver(what, (hosts[0], local[1]), interface, is_unicast, journal)
        self._others = [open_receiver(what, (each, local[1]), interface, False, journal)[0] for each in hosts[1:]]
        self.local: Address = local[0], self._main.getsockname()[1]
        self.room = self._main.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // _WAITING_BYTES
        self._follows_broadcast = (twins or self._yields) and self._is_on_broadcast
        self._twins: Twins | None = None
        if twins and (is_first or not is_unicast):
            try:
                self._twins = self._open_twins(is_unicast)
            except OSError as error:
                self._warn(error)
        self._sockets = [self._main, *(self._twins.sockets if self._twins else ()), *self._others]
        self.event_descriptors: list[int] = []
        self._merger = Merger(self._sockets, doorway)
        self._drops, self._other_drops = DropCounter(self._main), [DropCounter(each) for each in self._others]
        self._unsettled = self._counted_ns = self._settled_ns = self._read_from_twins = 0
        self._any = _readable_with_any(self._sockets) if len(self._sockets) > 1 else None

    def _open_twins(self, is_unicast: bool) -> Twins:
        (host, port), interface = self.local, self._interface

        def open_on(address: str) -> socket.socket:
            return open_twin((address, port), interface)

        if is_unicast:
            return SteeredTwin(self._main, host, open_on)
        if interface is None or is_group(host):
            return FilteredTwins(self._main, [host], open_on)
        return FilteredTwins(self._main, _broadcasts(interface)[: 1 if self._yields else None], open_on)

    def fits(self, interface: Interface) -> bool:
        """False once the interface has a broadcast address that no socket is bound to, or the port's users change."""
        assert self._interface is not None
        known = self._interface
        has_moved = interface.up and interface.broadcast not in (EVERYONE, known.up and known.broadcast)
        must_yield = self._is_on_broadcast and sharers.competes(*self.local, only_everywhere=True)
        has_moved |= self._yields and interface.other_broadcasts != known.other_broadcasts
        return must_yield == self._yields and not (self._follows_broadcast and has_moved)

    @property
    def is_contested(self) -> bool:
        """Whether another program may be taking this LAN's unicast, or losing its own."""
        return self._is_unicast and sharers.competes(*self.local, only_everywhere=False)

    def stop_up(self) -> None:
        """Take no more, and keep what is waiting to be read."""
        for sock in self._sockets:
            bpf.set_filter(sock, bpf.always(bpf.DROP))

    def protect(self, pdu_types: Collection[int]) -> None:
        self.event_descriptors = []
        if self._twins is not None:
            try:
                self._twins.divert(pdu_types)
                self.event_descriptors = [sock.fileno() for sock in self._sockets[1:]] if pdu_types else []
            except OSError as error:
                self._warn(error)
                with contextlib.suppress(OSError):
                    self._twins.divert(())

    def _warn(self, error: OSError) -> None:
        text = f"{self._what}: events have no buffer of their own ({error.strerror}), so an overflow may drop some."
        self._journal.warn(time.monotonic_ns(), text)

    def fileno(self) -> int:
        return (self._any or self._main).fileno()

    @property
    def more(self) -> bool:
        return self._merger.more

    @property
    def is_holding(self) -> bool:
        """Whether there are datagrams to `read` that the descriptor does not show."""
        return self._merger.is_holding

    @property
    def ignored(self) -> int:
        return self._merger.ignored

    def read(self, ignored_sources: NDArray[np.int64]) -> Batch:
        return self._merger.read(ignored_sources)

    def discard(self) -> None:
        began_ns, nobody = time.monotonic_ns(), np.zeros(0, np.int64)
        self.read(nobody)
        while self.more and min(lane.until_ns for lane in self._merger.lanes) < began_ns:
            self.read(nobody)
        self.take_drops()

    def take_drops(self) -> int:
        """The datagrams that the kernel had no room for. With twins, they may be told a call late."""
        lost = sum(each.take() for each in self._other_drops)
        if self._twins is None:
            return lost + self._drops.take()
        lost += self._settle(self._twins) if self._counted_ns else 0
        if not self._counted_ns:
            self._unsettled, self._counted_ns = self._drops.take(), time.monotonic_ns()
            lost += self._settle(self._twins)
        return lost

    def _settle(self, twins: Twins) -> int:
        """A count of drops can be judged only once the twins have given up all that they held when it was taken."""
        lanes = self._merger.lanes[1 : 1 + len(twins.sockets)]
        if any(lane.until_ns < self._counted_ns for lane in lanes) and not _are_empty(twins.sockets):
            return 0
        read, was_crowded = sum(lane.count for lane in lanes), any(each.crowded_ns > self._settled_ns for each in lanes)
        lost = twins.drops(self._unsettled, read - self._read_from_twins, was_crowded)
        self._read_from_twins, self._settled_ns, self._counted_ns = read, max(each.crowded_ns for each in lanes), 0
        return lost

    def close(self) -> None:
        for each in (*self._sockets, self._any):
            if each is not None:
                each.close()


def _broadcasts(interface: Interface) -> list[str]:
    return list(dict.fromkeys([interface.broadcast if interface.up else EVERYONE, EVERYONE]))


def _readable_with_any(sockets: list[socket.socket]) -> select.epoll:
    watch = select.epoll()
    for sock in sockets:
        watch.register(sock, select.EPOLLIN)
    return watch


def _are_empty(sockets: list[socket.socket]) -> bool:
    poll = select.poll()
    for sock in sockets:
        poll.register(sock, select.POLLIN)
    return not poll.poll(0)

"""The hearing half of a LAN: its main socket and any event sockets, as if they were one."""

import contextlib
import select
import socket
import time
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Table
from gateway.base.batch import SPAN, Batch
from gateway.base.journal import Journal
from gateway.base.kernel import compile_now
from gateway.config.addresses import EVERYONE
from gateway.host.interfaces import Interface
from gateway.host.lan import bpf, receive_sockets
from gateway.host.lan.arrival_filter import ArrivalFilter
from gateway.host.lan.event_sockets import EventSockets, FilteredEventSockets, SteeredEventSocket
from gateway.host.lan.merging import latest_ns, merge
from gateway.host.lan.receive_sockets import is_broadcast, is_group, open_event_socket, open_receiver
from gateway.host.mmsg import BatchReader, new_slots
from gateway.host.socket_stats import DropCounter
from gateway.link.cipher import Address

_WAITING_BYTES = 4096  # the kernel charges 1 to 2 kB for a datagram, and the rest is for bursts


class MergedSocket:
    """One socket of a `Merger`, with what has been read from it and not yet handed on."""

    def __init__(self, sock: socket.socket, reader: BatchReader, arrival_filter: ArrivalFilter | None) -> None:
        self.descriptor, self.reader, self._arrival_filter = sock.fileno(), reader, arrival_filter
        self.held = np.zeros(0, SPAN)
        self.until_ns = 0  # all that had arrived by then is held, or has been handed on
        self.count = 0  # of all that it has read
        self.crowded_ns = 0  # when a read last left some behind

    def fill(self, ignored_sources: NDArray[np.int64]) -> int:
        """Returns how many datagrams were ignored."""
        reader = self.reader
        self.held = reader.read(self.descriptor, ignored_sources).spans
        self.count += len(self.held) + reader.ignored
        if self._arrival_filter and len(self.held):
            self.held = self._arrival_filter.admit(self.held, reader.interfaces_of(self.held))
        self.until_ns = reader.until_ns
        if reader.more:
            self.crowded_ns = reader.until_ns
        return reader.ignored


class Merger:
    """Reads several sockets as one, in the order in which the kernel stamped their datagrams.

    Nothing is handed on until every socket has been read up to its time. A socket's slots are lent until all of its
    datagrams have been handed on, and only then is it read again. The socket that is furthest behind always empties.
    The first socket is the busy one.
    """

    def __init__(self, sockets: Sequence[socket.socket], arrival_filter: ArrivalFilter | None = None) -> None:
        self._data = new_slots(len(sockets))
        self.lanes = [
            MergedSocket(sock, BatchReader(self._data, place), arrival_filter) for place, sock in enumerate(sockets)
        ]
        self.ignored = 0  # how many the last read left out
        self.more = False  # whether it may have left some behind
        for each in (latest_ns, merge) if len(sockets) > 1 else ():
            compile_now(each)  # and not in mid-stream

    @property
    def is_holding(self) -> bool:
        return self.more and any(len(lane.held) for lane in self.lanes)

    def read(self, ignored_sources: NDArray[np.int64]) -> Batch:
        needs_merging, main, self.ignored = self.is_holding, self.lanes[0], 0
        for lane in self.lanes:
            if not len(lane.held):
                self.ignored += lane.fill(ignored_sources)
            needs_merging |= lane is not main and (len(lane.held) > 0 or lane.reader.more)
        if needs_merging:
            spans = self._merge()
            self.more = any(len(lane.held) or lane.reader.more for lane in self.lanes)
        else:
            spans, main.held, self.more = main.held, main.held[:0], main.reader.more
        return Batch(self._data, spans)

    def _merge(self) -> Table:
        until_ns = min(latest_ns(lane.held, lane.until_ns) for lane in self.lanes)
        merged = self.lanes[0].held[:0]
        for lane in self.lanes:
            if len(lane.held):
                spans = np.empty(len(merged) + len(lane.held), SPAN)
                count = merge(merged, lane.held, until_ns, spans)
                merged, lane.held = spans[: len(merged) + count], lane.held[count:]
        return merged


class LanListener:
    """Raises OSError if the main socket cannot be opened. It does without event sockets that cannot."""

    def __init__(
        self,
        what: str,
        local: Address,
        interface: Interface | None,
        journal: Journal,
        event_sockets: bool,
        arrival_filter: ArrivalFilter | None,
    ) -> None:
        self._what, self._interface, self._journal = what, interface, journal
        self._is_unicast = is_unicast = interface is None and not is_group(local[0]) and not is_broadcast(local[0])
        self._is_on_broadcast = interface is not None and not is_group(local[0])
        # A socket on every address would take the unicast of a simulator on this host, and others cannot.
        self._yields = self._is_on_broadcast and receive_sockets.competes(*local, only_everywhere=True)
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
        self._follows_broadcast = (event_sockets or self._yields) and self._is_on_broadcast
        self._event_sockets: EventSockets | None = None
        if event_sockets and (is_first or not is_unicast):
            try:
                self._event_sockets = self._open_event_sockets(is_unicast)
            except OSError as error:
                self._warn(error)
        self._sockets = [self._main, *(self._event_sockets.sockets if self._event_sockets else ()), *self._others]
        self.event_descriptors: list[int] = []
        self._merger = Merger(self._sockets, arrival_filter)
        self._drops, self._other_drops = DropCounter(self._main), [DropCounter(each) for each in self._others]
        self._unsettled = self._counted_ns = self._settled_ns = self._read_from_event_sockets = 0
        self._any = _readable_with_any(self._sockets) if len(self._sockets) > 1 else None

    def _open_event_sockets(self, is_unicast: bool) -> EventSockets:
        (host, port), interface = self.local, self._interface

        def open_on(address: str) -> socket.socket:
            return open_event_socket((address, port), interface)

        if is_unicast:
            return SteeredEventSocket(self._main, host, open_on)
        if interface is None or is_group(host):
            return FilteredEventSockets(self._main, [host], open_on)
        return FilteredEventSockets(self._main, _broadcasts(interface)[: 1 if self._yields else None], open_on)

    def fits(self, interface: Interface) -> bool:
        """False once the interface has a broadcast address that no socket is bound to, or the port's users change."""
        assert self._interface is not None
        known = self._interface
        has_moved = interface.up and interface.broadcast not in (EVERYONE, known.up and known.broadcast)
        must_yield = self._is_on_broadcast and receive_sockets.competes(*self.local, only_everywhere=True)
        has_moved |= self._yields and interface.other_broadcasts != known.other_broadcasts
        return must_yield == self._yields and not (self._follows_broadcast and has_moved)

    @property
    def is_contested(self) -> bool:
        """Whether another program may be taking this LAN's unicast, or losing its own."""
        return self._is_unicast and receive_sockets.competes(*self.local, only_everywhere=False)

    def stop_taking(self) -> None:
        """Take no more, and keep what is waiting to be read."""
        for sock in self._sockets:
            bpf.set_filter(sock, bpf.always(bpf.DROP))

    def protect(self, pdu_types: Collection[int]) -> None:
        self.event_descriptors = []
        if self._event_sockets is not None:
            try:
                self._event_sockets.divert(pdu_types)
                self.event_descriptors = [sock.fileno() for sock in self._sockets[1:]] if pdu_types else []
            except OSError as error:
                self._warn(error)
                with contextlib.suppress(OSError):
                    self._event_sockets.divert(())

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
        """The datagrams that the kernel had no room for. With event sockets, they may be told a call late."""
        lost = sum(each.take() for each in self._other_drops)
        if self._event_sockets is None:
            return lost + self._drops.take()
        lost += self._settle(self._event_sockets) if self._counted_ns else 0
        if not self._counted_ns:
            self._unsettled, self._counted_ns = self._drops.take(), time.monotonic_ns()
            lost += self._settle(self._event_sockets)
        return lost

    def _settle(self, event_sockets: EventSockets) -> int:
        """The drops in the last count, or 0 until the event sockets have given up all that they then held."""
        lanes = self._merger.lanes[1 : 1 + len(event_sockets.sockets)]
        if any(lane.until_ns < self._counted_ns for lane in lanes) and not _are_empty(event_sockets.sockets):
            return 0
        read, was_crowded = sum(lane.count for lane in lanes), any(each.crowded_ns > self._settled_ns for each in lanes)
        lost = event_sockets.drops(self._unsettled, read - self._read_from_event_sockets, was_crowded)
        self._read_from_event_sockets, self._settled_ns, self._counted_ns = (
            read,
            max(each.crowded_ns for each in lanes),
            0,
        )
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

"""One LAN's sockets: broadcast, multicast or unicast, over IPv4."""

import socket
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from gateway.base.batch import Batch
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.binding import look_up, refusal, spelled
from gateway.host.interfaces import Interface, InterfaceWatch
from gateway.host.lan.arrival_filter import ArrivalFilter
from gateway.host.lan.listener import LanListener
from gateway.host.lan.send_queue import SendQueue
from gateway.host.lan.sockets import LanSockets
from gateway.host.mmsg import source_number
from gateway.link.cipher import Address

_LISTENING_KEYS = ("interface", "port", "multicast", "listen")


class UdpLanSocket(LanSockets):
    """Raises UserError if the LAN cannot be opened. Once open, it outlives anything that happens to the interface.

    With `event_sockets`, it is ready to `protect` events.
    """

    def __init__(
        self,
        lan: Lan,
        journal: Journal,
        hear: bool = True,
        speak: bool = True,
        event_sockets: bool = False,
        own_port: int = 0,
    ) -> None:
        super().__init__(lan, journal)
        self._lan, self._hears, self._has_event_sockets = lan, hear, event_sockets
        self._own_port = own_port
        self._receiver: LanListener | None = None
        self._retiring: LanListener | None = None  # replaced, and read until it is empty
        self._arrival_filter: ArrivalFilter | None = None
        self._protected: Collection[int] = ()
        self._senders: list[SendQueue] = []
        self._watch = InterfaceWatch(lan.interface) if lan.interface else None
        try:
            self._open(speak)
        except BaseException:
            self.close()
            raise

    def _open(self, speak: bool) -> None:
        lan = self._lan
        self._interface = self._find(self._watch) if self._watch else None
        self._local = self._numeric(lan.listen) if lan.listen else (lan.multicast or "0.0.0.0", lan.port)
        self._send_to = [self._numeric(each) for each in lan.send_to]
        if speak and self._send_to and self._local[0] == "0.0.0.0":
            self._arrival_filter = ArrivalFilter(self._refuse)
        self._follow_routes()
        try:
            self._listen()
        except OSError as error:
            raise refusal(self._what, "listen" if lan.listen else "port", self._local, error) from error
        self._senders = [SendQueue(each, self._lose) for each in self.destinations] if speak else []
        self.counters.up = True
        self._report(self._open_senders(afresh=True))

    def _numeric(self, endpoint: Address) -> Address:
        host, port = look_up(self._what, *endpoint, socket.AF_INET)[1]
        return host, port

    @property
    def local(self) -> Address:
        return self._receiver.local if self._receiver else self._local

    @property
    def destinations(self) -> tuple[Address, ...]:
        lan = self._lan
        if self._interface is None:
            return tuple(self._send_to)
        return ((lan.multicast or self._interface.broadcast, lan.port),)

    def _listen(self) -> None:
        if not self._hears:
            return
        receiver = LanListener(
            self._what, self._local, self._interface, self._journal, self._has_event_sockets, self._arrival_filter
        )
        if self._receiver is not None:
            self._count_drops()
            self._receiver.stop_taking()
        if self._retiring is not None:
            self._retiring.close()
        self._retiring, self._receiver = self._receiver, receiver
        receiver.protect(self._protected)

    def _follow_routes(self) -> None:
        if self._arrival_filter:
            self._arrival_filter.follow_routes([host for host, _ in self._send_to])

    def _refuse(self, count: int, first: str) -> None:
        self.counters.foreign += count
        text = f"{self._what}: refused {count} datagrams from {first}, which leads to no address in send_to."
        self._journal.warn(time.monotonic_ns(), text, f"{self._what} foreign")

    def protect(self, pdu_types: Collection[int]) -> None:
        if self._receiver is not None and pdu_types != self._protected:
            self._receiver.protect(pdu_types)
        self._protected = pdu_types

    def suits(self, lan: Lan) -> bool:
        ours = self._lan
        return all(getattr(lan, key) == getattr(ours, key) for key in ("protocol", "is_raw", *_LISTENING_KEYS))

    def retune(self, lan: Lan) -> None:
        before, self._lan = self._lan, lan
        self.counters.name = lan.name
        if (before.send_to, before.ttl) != (lan.send_to, lan.ttl):
            self._send_to = [(each.host, each.port) for each in lan.send_to]
            kept = {sender.destination: sender for sender in self._senders if lan.send_to}
            senders = [kept.get(each) or SendQueue(each, self._lose) for each in self._send_to] or self._senders
            for sender in set(self._senders) - set(senders):
                sender.close()
            self._senders = senders
            self._follow_routes()
            self._report(self._open_senders(afresh=before.ttl != lan.ttl))

    @property
    def destination(self) -> int:
        host, port = self.destinations[0] if self._interface else self._local
        return source_number(host, port)

    @property
    def source(self) -> int:
        return self._senders[0].source if self._senders else 0

    @property
    def event_descriptors(self) -> Sequence[int]:
        return self._receiver.event_descriptors if self._receiver else ()

    @property
    def room(self) -> int:
        return self._receiver.room if self._receiver else 0

    def fileno(self) -> int:
        assert self._receiver is not None
        return self._receiver.fileno()

    def wait(self, timeout_s: float) -> bool:
        is_holding = self._retiring is not None or (self._receiver is not None and self._receiver.is_holding)
        return is_holding or super().wait(timeout_s)

    @property
    def more(self) -> bool:
        return self._retiring is not None or (self._receiver is not None and self._receiver.more)

    def receive(self) -> Batch:
        assert self._receiver is not None
        if self._retiring is not None:
            if len(batch := self._retiring.read(SendQueue.own_sources)) or self._retiring.more:
                return batch
            self._retiring.close()
            self._retiring = None
        batch = self._receiver.read(SendQueue.own_sources)
        self.counters.echoes += self._receiver.ignored
        return batch

    def discard(self) -> None:
        if self._receiver is not None:
            self._receiver.discard()

    def send(self, batch: Batch) -> None:
        for sender in self._senders:
            sender.send(batch)

    def flush(self) -> bool:
        gone = True
        for sender in self._senders:
            if sender.backlog:
                sender.flush()
                gone &= not sender.backlog
        return gone

    def refresh(self) -> None:
        self._count_drops()
        known = self._interface
        try:
            self._follow_routes()
            self.counters.is_contested = self._receiver is not None and self._receiver.is_contested
            interface = self._watch.current() if self._watch else None
            if self._watch and interface is None:
                self._interface = known and replace(known, index=0, up=False)  # so that any successor differs
                self._report(f"interface {self._lan.interface} has gone")
                return
            self._interface = interface
            is_new = interface and known and interface.index != known.index
            if is_new or (interface and self._receiver and not self._receiver.fits(interface)):
                self._listen()
        except Exception as error:  # netlink has errors of its own; whichever it was, the next call tries again
            self._interface = known
            self._report(f"cannot reopen interface {self._lan.interface}: {error}")
            return
        self._report(self._open_senders(afresh=interface != known))

    def _open_senders(self, afresh: bool) -> str | None:
        """Returns what is wrong, if anything."""
        trouble = _trouble_with(self._interface) or (self._arrival_filter.trouble if self._arrival_filter else None)
        if trouble is not None:
            for sender in self._senders:
                sender.shut()
            return trouble
        for sender, destination in zip(self._senders, self.destinations, strict=False):
            try:
                if afresh or not sender.working:
                    sender.open(destination, self._interface, self._lan.ttl, self._own_port)
            except OSError as error:
                trouble = f"cannot reach {spelled(*destination)}: {error.strerror}"
        return trouble

    def _count_drops(self) -> None:
        self._note_drops(self._receiver.take_drops() if self._receiver else 0)

    def __str__(self) -> str:
        device = f" on {self._lan.interface}" if self._lan.interface else ""
        sent_to = ", ".join(spelled(*each) for each in self.destinations) or "nobody"
        return f"hearing {spelled(*self.local)}{device}, sending to {sent_to}"

    def close(self) -> None:
        if self._arrival_filter:
            self._arrival_filter.close()
        for each in (*self._senders, self._receiver, self._retiring, self._watch):
            if each is not None:
                each.close()


def _trouble_with(interface: Interface | None) -> str | None:
    if interface is not None and not interface.up:
        return f"interface {interface.name} is down, or has no carrier"
    if interface is not None and interface.address is None:
        return f"interface {interface.name} has no IPv4 address"
    return None

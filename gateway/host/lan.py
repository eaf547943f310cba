"""One LAN's sockets: broadcast, multicast or unicast, over IPv4. Only `wait` and `drain` block."""

import select
import socket
import time
from collections.abc import Collection
from dataclasses import replace
from typing import Self

from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.binding import look_up, refusal, spelled
from gateway.host.interfaces import Interface, InterfaceWatch, choices
from gateway.host.lan_listener import LanListener
from gateway.host.lan_sender import LanSender
from gateway.host.mmsg import source_number
from gateway.host.stamps import LATELY_NS
from gateway.link.cipher import Address
from gateway.observe.counters import LanCounters, Unsent

RETRY_S = 0.001  # how soon to offer a backlog again
_LISTENING_KEYS = ("interface", "port", "multicast", "listen")


class LanSocket:
    """Raises UserError if the LAN cannot be opened. Once open, it outlives anything that happens to the interface.

    With `twins`, it is ready to `protect` events.
    """

    def __init__(self, lan: Lan, journal: Journal, hear: bool = True, speak: bool = True, twins: bool = False) -> None:
        self.counters = LanCounters(lan.name)
        self._lan, self._journal, self._what = lan, journal, f'LAN "{lan.name}"'
        self._hears, self._has_twins = hear, twins
        self._receiver: LanListener | None = None
        self._protected: Collection[int] = ()
        self._lately_ns = 0  # until when the last drop is recent
        self._senders: list[LanSender] = []
        self._watch = InterfaceWatch(lan.interface) if lan.interface else None
        try:
            self._open(speak)
        except BaseException:
            self.close()
            raise

    def _open(self, speak: bool) -> None:
        lan = self._lan
        self._interface = self._watch.current() if self._watch else None
        if self._watch and self._interface is None:
            raise UserError(f'{self._what}: this host has no interface "{lan.interface}". It has: {choices()}.')
        self._local = self._numeric(lan.listen) if lan.listen else (lan.multicast or "0.0.0.0", lan.port)
        self._send_to = [self._numeric(each) for each in lan.send_to]
        try:
            self._listen()
        except OSError as error:
            raise refusal(self._what, "listen" if lan.listen else "port", self._local, error) from error
        self._senders = [LanSender(each, self._lose) for each in self.destinations] if speak else []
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
        receiver = LanListener(self._what, self._local, self._interface, self._journal, self._has_twins)
        if self._receiver is not None:
            self._count_drops()
            self._receiver.close()
        self._receiver = receiver
        receiver.protect(self._protected)

    def protect(self, pdu_types: Collection[int]) -> None:
        """Give those types a buffer of their own. With none, one socket takes everything, in a certain order."""
        if self._receiver is not None and pdu_types != self._protected:
            self._receiver.protect(pdu_types)
        self._protected = pdu_types

    def suits(self, lan: Lan) -> bool:
        """Whether those settings listen where this does, so that `retune` can take them."""
        ours = self._lan
        return all(getattr(lan, key) == getattr(ours, key) for key in ("protocol", "is_raw", *_LISTENING_KEYS))

    def retune(self, lan: Lan) -> None:
        before, self._lan = self._lan, lan
        self.counters.name, self._what = lan.name, f'LAN "{lan.name}"'
        if (before.send_to, before.ttl) != (lan.send_to, lan.ttl):
            self._send_to = [(each.host, each.port) for each in lan.send_to]
            kept = {sender.destination: sender for sender in self._senders if lan.send_to}
            senders = [kept.get(each) or LanSender(each, self._lose) for each in self._send_to] or self._senders
            for sender in set(self._senders) - set(senders):
                sender.close()
            self._senders = senders
            self._report(self._open_senders(afresh=before.ttl != lan.ttl))

    @property
    def destination(self) -> int:
        """The LAN's address, as a span would have it."""
        host, port = self.destinations[0] if self._interface else self._local
        return source_number(host, port)

    @property
    def source(self) -> int:
        """Where our own datagrams come from, as a span has it."""
        return self._senders[0].source if self._senders else 0

    def fileno(self) -> int:
        """Of the receiving socket. It changes when the interface is made anew."""
        assert self._receiver is not None
        return self._receiver.fileno()

    def wait(self, timeout_s: float) -> bool:
        poll = select.poll()
        poll.register(self, select.POLLIN)
        return (self._receiver is not None and self._receiver.is_holding) or bool(poll.poll(max(timeout_s, 0) * 1000))

    @property
    def more(self) -> bool:
        """Whether the last `receive` may have left datagrams behind."""
        return self._receiver is not None and self._receiver.more

    def receive(self) -> Batch:
        """What has arrived, less our own echo, with times by `time.monotonic_ns`. It is lent until the next call."""
        assert self._receiver is not None
        batch = self._receiver.read(LanSender.own_sources)
        self.counters.echoes += self._receiver.ignored
        return batch

    def discard(self) -> None:
        """Forget what piled up while nobody was reading."""
        if self._receiver is not None:
            self._receiver.discard()

    def send(self, batch: Batch) -> None:
        for sender in self._senders:
            sender.send(batch)

    def flush(self) -> bool:
        """Offer the backlog to the kernel again, and say whether all of it has gone."""
        gone = True
        for sender in self._senders:
            if sender.backlog:
                sender.flush()
                gone &= not sender.backlog
        return gone

    def drain(self, timeout_s: float) -> bool:
        """Flush until the backlog has gone, or the time is up."""
        until_s = time.monotonic() + timeout_s
        while not (gone := self.flush()) and time.monotonic() < until_s:
            time.sleep(RETRY_S)
        return gone

    def _lose(self, reason: Unsent, count: int, why: str) -> None:
        self.counters.unsent[reason] += count
        if count:
            text = f"{self._what}: could not send {count} datagrams: {why}"
            self._journal.warn(time.monotonic_ns(), text, f"{self._what} unsent")

    def refresh(self) -> None:
        """Follow the interface and the routes, and count the kernel's drops. Call about once a second."""
        self._count_drops()
        known = self._interface
        try:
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
        trouble = _trouble_with(self._interface)
        if trouble is not None:
            for sender in self._senders:
                sender.shut()
            return trouble
        for sender, destination in zip(self._senders, self.destinations, strict=False):
            try:
                if afresh or not sender.working:
                    sender.open(destination, self._interface, self._lan.ttl)
            except OSError as error:
                trouble = f"cannot reach {spelled(*destination)}: {error.strerror}"
        return trouble

    def _report(self, trouble: str | None) -> None:
        if trouble is not None and self.counters.up:
            self._journal.warn(time.monotonic_ns(), f"{self._what} is down: {trouble}. It is used again once mended.")
        elif trouble is None and not self.counters.up:
            self._journal.info(time.monotonic_ns(), f"{self._what} is up again: {self}")
        self.counters.up = trouble is None

    def _count_drops(self) -> None:
        if self._receiver is not None and (drops := self._receiver.take_drops()):
            self._lately_ns = time.monotonic_ns() + LATELY_NS
            self.counters.kernel_drops += drops
            text = f"{self._what}: the kernel dropped {drops} datagrams, because this process did not read them in time"
            self._journal.warn(time.monotonic_ns(), text, f"{self._what} drops")
        self.counters.dropped_lately = time.monotonic_ns() < self._lately_ns

    def __str__(self) -> str:
        device = f" on {self._lan.interface}" if self._lan.interface else ""
        sent_to = ", ".join(spelled(*each) for each in self.destinations) or "nobody"
        return f"hearing {spelled(*self.local)}{device}, sending to {sent_to}"

    def close(self) -> None:
        for each in (*self._senders, self._receiver, self._watch):
            if each is not None:
                each.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _trouble_with(interface: Interface | None) -> str | None:
    if interface is not None and not interface.up:
        return f"interface {interface.name} is down, or has no carrier"
    if interface is not None and interface.address is None:
        return f"interface {interface.name} has no IPv4 address"
    return None

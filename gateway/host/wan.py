"""The UDP socket that all peers share, and spare ones for dialling. No error of the network stops them."""

import contextlib
import errno
import os
import select
import socket
import struct
import time
from collections.abc import Iterator
from typing import Any

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.lines import PeerPath
from gateway.host.binding import look_up, refusal, spelled
from gateway.host.socket_stats import (
    IP_PKTINFO,
    LATELY_NS,
    SO_TIMESTAMPNS,
    TIMESPEC,
    ArrivalClock,
    DropCounter,
    prepare_receiver,
    tell_if_capped,
)
from gateway.link.cipher import Address, by_way
from gateway.observe.counters import Unsent, WanCounters

BUFFER_BYTES = 4 << 20
MAX_READS = 256  # in one turn, so that a flood cannot starve the LANs
MAX_CALLERS = 1024  # whose dialled address is remembered
MAX_SPARE_PORTS = 512  # two for each path
IDLE_NS = 10 * SECOND  # before a spare port is closed. A session sends every second

_IP_MTU_DISCOVER, _IP_RECVERR, _IPV6_RECVERR = 10, 11, 25
_FROM_ICMP = (2, 3)  # the origins in a sock_extended_err
_MAPPED = "::ffff:"
_ERROR = struct.Struct("IB")
_CONTROL_BYTES = 256

Control = tuple[int, int, bytes]
# The far address and the `source` of an `Outgoing`. That is 0 for a TCP connection that we accepted.
Conversation = tuple[Address, int]


class WanSocket:
    """Listening on "::" serves both IPv6 and IPv4. Either way, an IPv4 peer has a plain IPv4 address."""

    def __init__(self, listen: Address, journal: Journal, way: str = "") -> None:
        self.way = way  # as in an `Address`
        self.counters = WanCounters()
        self.journal = journal
        self._clock = ArrivalClock()
        self._dialled: dict[Address, Control] = {}
        family, local = look_up("[site]", *listen)
        try:
            self._socket = _bound(family, local, journal)
        except OSError as error:
            raise refusal("[site]", "listen", local, error) from error
        self._is_ipv6 = family == socket.AF_INET6
        self.family = socket.AF_UNSPEC if local[0] == "::" else family  # of the peers that it can reach
        self.local: Address = self._socket.getsockname()[:2]
        self._drops = DropCounter(self._socket)
        self._lately_ns = 0  # until when the last drop is recent

    def fileno(self) -> int:
        return self._socket.fileno()

    def receive(self) -> Iterator[tuple[int, bytes, Address]]:
        """The arrival time, payload and sender of each datagram that is waiting, up to MAX_READS."""
        messages = []
        for _ in range(MAX_READS):
            try:
                messages.append(self._socket.recvmsg(65_535, _CONTROL_BYTES))
            except BlockingIOError:
                break
            except OSError:
                self.take_errors()
        lead_ns, now_ns = self._clock.lead_ns(emptied=len(messages) < MAX_READS), time.monotonic_ns()
        for payload, controls, _, sender in messages:
            address, arrived_ns = plain(sender), now_ns
            for control in controls:
                if control[:2] != (socket.SOL_SOCKET, SO_TIMESTAMPNS):
                    self._remember(address, control)
                elif lead_ns is not None:
                    seconds, nanoseconds = TIMESPEC.unpack(control[2])
                    arrived_ns = min(seconds * SECOND + nanoseconds - lead_ns, now_ns)
            yield arrived_ns, payload, by_way(address, self.way) if self.way else address

    def _remember(self, caller: Address, control: Control) -> None:
        """A host with several addresses must answer from the one that was dialled, or the caller will not know it."""
        level, kind, info = control
        if len(self._dialled) >= MAX_CALLERS and caller not in self._dialled:
            del self._dialled[next(iter(self._dialled))]
        # The interface index is cleared, because the way back is for the routing table to choose.
        self._dialled[caller] = level, kind, info[:16] + bytes(4) if self._is_ipv6 else bytes(4) + info[4:]

    def send(self, payload: bytes, address: Address, dscp: int = 0) -> None:
        controls = [_marking(dscp, ":" in address[0])] if dscp else []
        source = self._dialled.get(address)
        try:
            try:
                self._socket.sendmsg([payload], [*controls, source] if source else controls, 0, self._target(address))
            except OSError as error:
                # An ICMP error about any earlier datagram fails the next call. So does a source that we no longer have.
                if error.errno in (errno.EAGAIN, errno.ENOBUFS):
                    raise
                if not self.take_errors():
                    self._dialled.pop(address, None)
                    source = None
                self._socket.sendmsg([payload], [*controls, source] if source else controls, 0, self._target(address))
        except OSError as error:
            self.counters.unsent[Unsent.of(error)] += 1
            self.warn(f"cannot send to {spelled(*address)}: {error.strerror}", f"send {Unsent.of(error).name}")

    def _target(self, address: Address) -> Any:
        return _as_ipv6(address) if self._is_ipv6 else address

    def take_errors(self) -> int:
        """Empty the queue of errors that the network reported, and say how many there were."""
        before = self.counters.icmp_errors
        for _ in range(MAX_READS):
            try:
                _, controls, _, target = self._socket.recvmsg(0, _CONTROL_BYTES, socket.MSG_ERRQUEUE)
            except OSError:
                break
            for level, kind, report in controls:
                if (level, kind) in ((socket.IPPROTO_IP, _IP_RECVERR), (socket.IPPROTO_IPV6, _IPV6_RECVERR)):
                    self._count_error(report, target)
        self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # one that found no room in the queue
        return self.counters.icmp_errors - before

    def _count_error(self, report: bytes, target: Any) -> None:
        number, origin = _ERROR.unpack_from(report)
        if origin in _FROM_ICMP and target:
            self.counters.icmp_errors += 1
            meanings = {
                errno.ECONNREFUSED: "nothing listens on that port, or a firewall rejects it",
                errno.EMSGSIZE: "our datagrams are too big for the path, so the link will send smaller ones",
            }
            meaning = meanings.get(number) or os.strerror(number).lower()
            self.warn(f"the network answers for {spelled(*plain(target))}: {meaning}", "icmp")

    def refresh(self) -> None:
        if drops := self._drops.take():
            self.counters.kernel_drops += drops
            self.warn(f"the kernel dropped {drops} datagrams, because this process did not read them in time", "drops")
            self._lately_ns = time.monotonic_ns() + LATELY_NS
        self.counters.dropped_lately = time.monotonic_ns() < self._lately_ns

    def discard(self) -> None:
        """Forget what piled up while nobody was reading."""
        began_ns = time.monotonic_ns()
        while len(stale := list(self.receive())) == MAX_READS and stale[-1][0] < began_ns:
            pass
        self._drops.take()

    def warn(self, text: str, topic: str) -> None:
        self.journal.warn(time.monotonic_ns(), f"WAN: {text}", f"WAN {topic}")

    def keep_to(self, interface: str) -> None:
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())

    def close(self) -> None:
        self._socket.close()


def _bound(family: int, local: Any, journal: Journal) -> socket.socket:
    with contextlib.ExitStack() as on_error:
        sock = on_error.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        prepare_receiver(sock, BUFFER_BYTES)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
        sock.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
        sock.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, 0)  # a narrow hop may fragment, which beats a black hole
        if family == socket.AF_INET6:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            sock.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVERR, 1)
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, local[0] == "::")
        else:
            sock.setsockopt(socket.IPPROTO_IP, IP_PKTINFO, local[0] == "0.0.0.0")
        sock.bind(local)
        on_error.pop_all()
    tell_if_capped(sock, BUFFER_BYTES, "WAN", journal)
    return sock


def _marking(dscp: int, ipv6: bool) -> Control:
    level, kind = (socket.IPPROTO_IPV6, socket.IPV6_TCLASS) if ipv6 else (socket.IPPROTO_IP, socket.IP_TOS)
    return level, kind, struct.pack("i", dscp << 2)


def bind_to_path(sock: socket.socket, path: PeerPath) -> None:
    if path.interface:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, path.interface.encode())
    if path.source:
        sock.bind((path.source, 0))


def plain(address: Any) -> Address:
    """A socket address as the link knows it."""
    host, port = address[:2]
    if host.startswith(_MAPPED) and "." in host:
        return host.removeprefix(_MAPPED), port
    if len(address) == 4 and address[3]:  # link-local, so it has meaning only with its interface
        with contextlib.suppress(OSError):
            return f"{host}%{socket.if_indextoname(address[3])}", port
    return host, port


def _as_ipv6(address: Address) -> Any:
    host, port = address
    if "%" in host:
        return socket.getaddrinfo(host, port, socket.AF_INET6, flags=socket.AI_NUMERICHOST)[0][4]
    return address if ":" in host else (_MAPPED + host, port)


class SparePorts:
    """Sockets on ports that the kernel picks: for a path with its own interface or source, or where the usual fails."""

    def __init__(self, poll: "select.poll") -> None:
        self.by_descriptor: dict[int, WanSocket] = {}
        self._poll = poll
        self._sockets: dict[Conversation, tuple[WanSocket, int]] = {}  # each with when it last sent

    def socket(self, usual: WanSocket, name: Conversation, path: PeerPath | None, is_peer: bool) -> WanSocket | None:
        """If none can be opened, the usual one serves, unless the path must keep to its own line.

        None is opened for a caller that has proved no key, or each forged address would cost a descriptor.
        """
        if name not in self._sockets and not is_peer:
            usual.counters.unsent[Unsent.UNREACHABLE] += 1
            return None
        spare = self._sockets[name][0] if name in self._sockets else self._open(usual, name[0][0], path)
        if spare is None:
            return None if path else usual
        self._sockets[name] = spare, time.monotonic_ns()
        if len(self._sockets) > MAX_SPARE_PORTS:
            self._close(min(self._sockets, key=lambda each: self._sockets[each][1]))
        return spare

    def _open(self, usual: WanSocket, host: str, path: PeerPath | None) -> WanSocket | None:
        local = (path.source or ("::" if ":" in host else "0.0.0.0")) if path else usual.local[0]
        try:
            with contextlib.ExitStack() as on_error:
                spare = WanSocket((local, 0), Journal(lambda note: None), host.partition("/")[2])
                on_error.callback(spare.close)
                if path and path.interface:
                    spare.keep_to(path.interface)
                on_error.pop_all()
        except (UserError, OSError) as error:
            if path:
                usual.counters.unsent[Unsent.UNREACHABLE] += 1
                why = error.strerror if isinstance(error, OSError) else "this host does not have that address"
                usual.warn(f'cannot use {path.interface or local} for path "{path.name}": {why}', "path")
            return None
        spare.counters, self.by_descriptor[spare.fileno()] = usual.counters, spare
        self._poll.register(spare, select.POLLIN)
        return spare

    def close_idle(self, now_ns: int) -> None:
        for name in [name for name, (_, sent_ns) in self._sockets.items() if now_ns - sent_ns > IDLE_NS]:
            self._close(name)

    def _close(self, name: Conversation) -> None:
        spare = self._sockets.pop(name)[0]
        self._poll.unregister(spare)
        del self.by_descriptor[spare.fileno()]
        spare.close()

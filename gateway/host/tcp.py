"""Datagrams over TCP, for networks that pass nothing else. Each goes after two bytes that give its length.

A datagram for which the connection has no room is dropped, as a full line would drop it. The link then slows down and
sends newer state, where a queue in the kernel would deliver old state late.
"""

import errno
import fcntl
import os
import select
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.config.lines import PeerPath
from gateway.host.binding import listen_on_tcp, look_up
from gateway.host.wan import Conversation, bind_to_path, plain
from gateway.link.cipher import TCP, Address, by_way, spell
from gateway.observe.counters import Unsent, WanCounters

MAX_DATAGRAM_BYTES = 9000
MAX_UNSENT_BYTES = 2500  # in the kernel, besides what is in flight
MAX_CALLERS, MAX_FROM_A_HOST = 64, 8  # that have yet to prove a key. The oldest makes way
MAX_PROVEN = 512
MUTE_NS, UNPROVEN_NS, IDLE_NS = 3 * SECOND, 30 * SECOND, 15 * SECOND
RECONNECT_NS = SECOND // 2
READ_BYTES = 1 << 17  # in one turn
_UNSENT_QUEUE = 0x894B  # SIOCOUTQNSD


def open_listener(listen: Address) -> socket.socket:
    listener = listen_on_tcp("[site]", "listen_tcp", listen)
    listener.setblocking(False)
    return listener


def framed(datagram: bytes) -> bytes:
    """A datagram as it goes on a connection."""
    return len(datagram).to_bytes(2) + datagram


def unframed(buffer: bytearray) -> Iterator[bytes]:
    """Take the whole datagrams out of a buffer. Raises ValueError for what no gateway sends."""
    while len(buffer) >= 2:
        if not 0 < (size := int.from_bytes(buffer[:2])) <= MAX_DATAGRAM_BYTES:
            raise ValueError("it does not speak Longhaul's protocol")
        if len(buffer) < 2 + size:
            return
        yield bytes(buffer[2 : 2 + size])
        del buffer[: 2 + size]


@dataclass(eq=False, slots=True)
class _TcpConnection:
    sock: socket.socket
    name: Conversation
    opened_ns: int
    is_proven: bool
    heard_ns: int = 0
    received: bytearray = field(default_factory=bytearray)
    unsent: bytes = b""  # what came before the connection was made, or the rest of a datagram

    @property
    def expiry_ns(self) -> int:
        if self.is_proven:
            return max(self.opened_ns, self.heard_ns) + IDLE_NS
        return self.opened_ns + (UNPROVEN_NS if self.heard_ns else MUTE_NS)


class TcpWays:
    """All of a gateway's TCP connections. No error of the network stops it."""

    def __init__(self, poll: "select.poll", counters: WanCounters, journal: Journal) -> None:
        self._poll, self._counters, self._journal = poll, counters, journal
        self._listener: socket.socket | None = None
        self._listener_descriptor = -1
        self._streams: dict[int, _TcpConnection] = {}  # by descriptor, the oldest first
        self._named: dict[Conversation, _TcpConnection] = {}
        self._dialled_ns: dict[Conversation, int] = {}

    def listen_on(self, listener: socket.socket | None) -> None:
        if self._listener:
            self._poll.unregister(self._listener_descriptor)
        self._listener, self._listener_descriptor = listener, listener.fileno() if listener else -1
        if listener:
            self._poll.register(listener, select.POLLIN)

    def owns(self, descriptor: int) -> bool:
        return descriptor == self._listener_descriptor or descriptor in self._streams

    def receive(self, descriptor: int, event: int) -> list[tuple[bytes, Address]]:
        if self._listener and descriptor == self._listener_descriptor:
            self._accept(self._listener)
            return []
        stream, datagrams = self._streams[descriptor], []
        try:
            if event & select.POLLOUT:
                self._write(stream, b"")
            if event & ~select.POLLOUT:
                if not (data := stream.sock.recv(READ_BYTES)):
                    self._close(stream)
                stream.received += data
                for datagram in unframed(stream.received):
                    stream.heard_ns = time.monotonic_ns()
                    datagrams.append((datagram, stream.name[0]))
        except BlockingIOError:
            pass
        except OSError as error:
            self._fail(stream, error, stream.name[0])
        except ValueError as error:
            self._refuse(stream, str(error))
        return datagrams

    def send(self, datagram: bytes, name: Conversation, path: PeerPath | None, is_peer: bool, dscp: int) -> None:
        """Send on the connection with that name. If there is none, and a path is given, dial it."""
        stream = self._named.get(name if path else (name[0], 0))
        try:
            if stream is None and path:
                stream = self._dial(name, path)
            if stream is None or len(stream.unsent) + _unsent_bytes(stream.sock) > MAX_UNSENT_BYTES:
                self._counters.unsent[Unsent.NO_ROOM if stream else Unsent.UNREACHABLE] += 1
                return
            if is_peer and not stream.is_proven:
                self._prove(stream, dscp)
            self._write(stream, framed(datagram))
        except OSError as error:
            self._counters.unsent[Unsent.of(error)] += 1
            self._fail(stream, error, name[0])

    def expire(self, now_ns: int) -> None:
        self._dialled_ns = {name: at_ns for name, at_ns in self._dialled_ns.items() if now_ns - at_ns < RECONNECT_NS}
        for stream in [each for each in self._streams.values() if now_ns >= each.expiry_ns]:
            if stream.is_proven or stream.name[1]:
                self._close(stream)
            else:
                self._refuse(stream, "it did not prove a key in time")

    def close(self) -> None:
        for stream in list(self._streams.values()):
            self._close(stream)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(MAX_CALLERS):
            try:
                sock, sender = listener.accept()
            except OSError:
                return
            address = by_way(plain(sender), TCP)
            callers = [each for each in self._streams.values() if not (each.is_proven or each.name[1])]
            alike = [each for each in callers if each.name[0][0] == address[0]]
            if len(alike) >= MAX_FROM_A_HOST or len(callers) >= MAX_CALLERS:
                crowds = Counter(each.name[0][0] for each in callers)
                self._refuse(
                    min(callers, key=lambda each: (-crowds[each.name[0][0]], each.heard_ns > 0)),
                    "too many call at once",
                )
            self._add(sock, (address, 0))

    def _dial(self, name: Conversation, path: PeerPath) -> _TcpConnection | None:
        now_ns, ((host, port), _) = time.monotonic_ns(), name
        if now_ns - self._dialled_ns.get(name, -RECONNECT_NS) < RECONNECT_NS:
            return None
        self._dialled_ns[name] = now_ns
        family, remote = look_up("[[peer.path]]", host.partition("/")[0], port)
        stream = self._add(socket.socket(family), name)
        try:
            bind_to_path(stream.sock, path)
            if (number := stream.sock.connect_ex(remote)) not in (0, errno.EINPROGRESS):
                raise OSError(number, os.strerror(number))
        except OSError:
            self._close(stream)
            raise
        return stream

    def _add(self, sock: socket.socket, name: Conversation) -> _TcpConnection:
        if name in self._named:
            self._close(self._named[name])
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = self._streams[sock.fileno()] = self._named[name] = _TcpConnection(
            sock, name, time.monotonic_ns(), False
        )
        self._poll.register(sock, select.POLLIN)
        return stream

    def _prove(self, stream: _TcpConnection, dscp: int) -> None:
        if len(proven := [each for each in self._streams.values() if each.is_proven]) >= MAX_PROVEN:
            self._close(min(proven, key=lambda each: each.heard_ns))
        stream.is_proven = True
        stream.sock.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, dscp << 2)
        if stream.sock.family == socket.AF_INET6:
            stream.sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, dscp << 2)

    def _write(self, stream: _TcpConnection, data: bytes) -> None:
        was_waiting, data = bool(stream.unsent), stream.unsent + data
        try:
            stream.unsent = data[stream.sock.send(data, socket.MSG_NOSIGNAL) :]
        except BlockingIOError:
            stream.unsent = data
        if bool(stream.unsent) != was_waiting:
            self._poll.modify(stream.sock, select.POLLIN | select.POLLOUT * bool(stream.unsent))

    def _fail(self, stream: _TcpConnection | None, error: OSError, address: Address) -> None:
        if stream is None or stream.is_proven:
            self._journal.warn(time.monotonic_ns(), f"WAN: cannot reach {spell(address)}: {error.strerror}", "WAN TCP")
        if stream:
            self._close(stream)

    def _refuse(self, stream: _TcpConnection, why: str) -> None:
        self._counters.tcp_refused += 1
        self._journal.warn(time.monotonic_ns(), f"Closed a caller at {spell(stream.name[0])}: {why}.", "TCP caller")
        self._close(stream)

    def _close(self, stream: _TcpConnection) -> None:
        if self._streams.pop(stream.sock.fileno(), None):
            self._poll.unregister(stream.sock)
            del self._named[stream.name]
            stream.sock.close()


def _unsent_bytes(sock: socket.socket) -> int:
    return int.from_bytes(fcntl.ioctl(sock, _UNSENT_QUEUE, bytes(4)), sys.byteorder)

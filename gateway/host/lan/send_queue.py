"""Sending to one address on a LAN, in order. What the kernel has no room for waits here, and each loss is counted."""

import errno
import socket
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import GROUPING_FROM, IP_UDP_BYTES, Batch
from gateway.base.clock import SECOND
from gateway.host.binding import udp_on
from gateway.host.interfaces import Interface
from gateway.host.mmsg import UDP_SEGMENT, BatchWriter, source_number
from gateway.link.cipher import Address
from gateway.observe.counters import Unsent

MAX_BACKLOG_BYTES = 16 << 20
MAX_BACKLOG_NS = 5 * SECOND
_IP_MTU = 14
NO_ROOM_ERRORS = (errno.EAGAIN, errno.ENOBUFS, errno.ENOMEM, errno.EINTR)
_NO_GROUPING = (errno.EINVAL, errno.EIO, errno.EMSGSIZE, errno.EOPNOTSUPP)


class SendQueue:
    """An echo is known by its source address and port, from which no other program sends."""

    # Of the whole process, since one LAN may overhear another's sender.
    own_sources: ClassVar[NDArray[np.int64]] = np.zeros(0, np.int64)

    def __init__(self, destination: Address, lose: Callable[[Unsent, int, str], None]) -> None:
        self.destination = destination
        self.backlog: deque[tuple[int, Batch]] = deque()
        self._backlog_bytes = 0
        self._lose = lose
        self._writer = BatchWriter(*destination)
        self._socket: socket.socket | None = None
        self._sources: list[int] = []
        self._segment_bytes = 0
        self._failed = False

    @property
    def working(self) -> bool:
        return self._socket is not None and not self._failed

    @property
    def source(self) -> int:
        return self._sources[-1] if self._sources else 0

    def open(self, destination: Address, interface: Interface | None, ttl: int, port: int = 0) -> None:
        """Take a new socket on the present route. Raises OSError if there is none."""
        self.shut()
        with _socket_on(interface, ttl) as probe:
            probe.connect(destination)  # sends nothing; a connected socket would fail on every ICMP error
            source, mtu = probe.getsockname()[0], probe.getsockopt(socket.IPPROTO_IP, _IP_MTU)
        sock = _socket_on(interface, ttl)
        try:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, port > 0)
            sock.bind((interface.address if interface else source, port))
        except OSError as error:
            sock.close()
            if port and error.errno == errno.EADDRINUSE:  # the LAN matters more than a standby's view of it
                return self.open(destination, interface, ttl)
            raise
        self.destination, self._writer, self._socket = destination, BatchWriter(*destination), sock
        self._segment_bytes, self._failed = mtu - IP_UDP_BYTES if _can_group(sock) else 0, False
        # Echoes from the socket before this one may still be waiting.
        self._own([*self._sources[-1:], source_number(*sock.getsockname())])
        return None

    def _own(self, sources: list[int]) -> None:
        everyones = Counter(SendQueue.own_sources.tolist()) - Counter(self._sources) + Counter(sources)
        SendQueue.own_sources, self._sources = np.array(list(everyones.elements()), np.int64), sources

    def shut(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def close(self) -> None:
        self.shut()
        self.flush()
        self._own([])

    def send(self, batch: Batch) -> None:
        self.flush()
        done = 0 if self.backlog else self._write(batch)
        if done == len(batch):
            return
        rest = _copied(Batch(batch.data, batch.spans[done:]))
        if self._backlog_bytes + _weight(rest) > MAX_BACKLOG_BYTES:
            self._lose(Unsent.NO_ROOM, len(rest), "the interface is slower than the traffic")
        else:
            self.backlog.append((time.monotonic_ns(), rest))
            self._backlog_bytes += _weight(rest)

    def flush(self) -> None:
        while self.backlog:
            since_ns, batch = self.backlog.popleft()
            self._backlog_bytes -= _weight(batch)
            if time.monotonic_ns() - since_ns > MAX_BACKLOG_NS:
                self._lose(Unsent.NO_ROOM, len(batch), "the interface is slower than the traffic")
            elif (done := self._write(batch)) < len(batch):
                rest = Batch(batch.data, batch.spans[done:])
                self.backlog.appendleft((since_ns, rest))
                self._backlog_bytes += _weight(rest)
                return

    def _write(self, batch: Batch) -> int:
        """How many datagrams were sent, or counted as lost."""
        done, count = 0, len(batch)
        if self._socket is None:
            self._lose(Unsent.UNREACHABLE, count, "the network is down")
            return count
        segment_bytes = self._segment_bytes if count >= GROUPING_FROM else 0
        while done < count:
            try:
                done += self._writer.write(self._socket.fileno(), batch, done, segment_bytes)
            except OSError as error:
                if error.errno in NO_ROOM_ERRORS:
                    break
                if segment_bytes and error.errno in _NO_GROUPING:
                    segment_bytes = self._segment_bytes = 0
                    continue
                lost = 1 if error.errno == errno.EMSGSIZE else count - done
                self._failed |= error.errno != errno.EMSGSIZE
                self._lose(Unsent.of(error), lost, str(error.strerror))
                done += lost
        return done


def _socket_on(interface: Interface | None, ttl: int) -> socket.socket:
    # The send buffer stays small. A large one would overflow the interface's queue, which drops without a word.
    with udp_on(interface) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, ttl)
    return sock


def _can_group(sock: socket.socket) -> bool:
    """A kernel without GSO would ignore the request, and send each group as one datagram."""
    try:
        sock.getsockopt(socket.IPPROTO_UDP, UDP_SEGMENT)
    except OSError:
        return False
    return True


def _copied(batch: Batch) -> Batch:
    spans = batch.spans.copy()
    sizes = spans["size"]
    spans["start"] = np.cumsum(sizes) - sizes
    places = np.repeat(batch.spans["start"] - spans["start"], sizes) + np.arange(sizes.sum())
    return Batch(batch.data[places], spans)


def _weight(batch: Batch) -> int:
    return batch.data.nbytes + batch.spans.nbytes

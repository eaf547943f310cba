"""An emulated line between two UDP ports on loopback, in real time."""

import heapq
import itertools
import select
import socket
import threading
import time

from gateway.base.batch import IP_UDP_BYTES, MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.line import Line, LineSettings
from gateway.link.cipher import Address

_NAP_NS = 50 * MILLISECOND


class EmulatedLine:
    """Both gateways take `address` for their peer's. It has a thread, so that drawing the table does not hold it up."""

    def __init__(self, settings: LineSettings, seed: int) -> None:
        self.outward_bytes = 0  # all that the near gateway sent, with IP and UDP headers
        self.lines = [Line(settings, 2 * seed + way, time.monotonic_ns()) for way in range(2)]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._socket.bind(("127.0.0.1", 0))
        self.address: Address = self._socket.getsockname()
        self._flying: list[tuple[int, int, bytes, Address]] = []  # bounded by the lines' buffers and delay
        self._order = itertools.count()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def join(self, near: Address, far: Address) -> None:
        self._thread = threading.Thread(target=self._run, args=([near, far],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()
        self._socket.close()

    def _run(self, ends: list[Address]) -> None:
        flying = self._flying
        while not self._closing.is_set():
            wait_ns = min(flying[0][0] - time.monotonic_ns(), _NAP_NS) if flying else _NAP_NS
            if select.select([self._socket], [], [], max(wait_ns, 0) / SECOND)[0]:
                self._take(ends)
            while flying and flying[0][0] <= time.monotonic_ns():
                self._socket.sendto(*heapq.heappop(flying)[2:])

    def _take(self, ends: list[Address]) -> None:
        datagram, source = self._socket.recvfrom(MAX_DATAGRAM_BYTES)
        if source not in ends:
            return
        way, ip_bytes = ends.index(source), IP_UDP_BYTES + len(datagram)
        self.outward_bytes += 0 if way else ip_bytes
        for arrival_ns in self.lines[way].carry(time.monotonic_ns(), ip_bytes):
            heapq.heappush(self._flying, (arrival_ns, next(self._order), datagram, ends[1 - way]))

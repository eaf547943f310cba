"""What the kernel knows of a receiving socket: when datagrams arrived, and how many it had no room for."""

import socket
import struct
import time

from gateway.base.clock import MICROSECOND, MILLISECOND, SECOND
from gateway.base.journal import Journal

LATELY_NS = 60 * SECOND  # for how long a drop is a warning
SO_RCVBUFFORCE, SO_TIMESTAMPNS, SO_MEMINFO = 33, 35, 55
IP_PKTINFO = 8
TIMESPEC = struct.Struct("ll")
_MEMINFO = struct.Struct("8II")  # the last is the count of drops


class ArrivalClock:
    """The kernel stamps arrivals by the wall clock, which can step. The engine's clock cannot."""

    def __init__(self) -> None:
        self._lead_ns = _wall_lead_ns()
        self._stepped = False

    def lead_ns(self, emptied: bool) -> int | None:
        """What to take from the stamps just read. None from a step until the socket has been emptied after it."""
        lead_ns = _wall_lead_ns()
        stepped = self._stepped or abs(lead_ns - self._lead_ns) > MILLISECOND
        self._lead_ns, self._stepped = lead_ns, stepped and not emptied
        return None if stepped else lead_ns


def _wall_lead_ns() -> int:
    for _ in range(3):  # being descheduled between the readings would look like a step
        before_ns, wall_ns, after_ns = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
        if after_ns - before_ns < 50 * MICROSECOND:
            break
    return wall_ns - after_ns


def prepare_receiver(sock: socket.socket, buffer_bytes: int) -> None:
    """Ask for arrival times and a large buffer."""
    sock.setblocking(False)
    sock.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    try:
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, buffer_bytes)
    except PermissionError:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)


def tell_if_capped(sock: socket.socket, buffer_bytes: int, what: str, journal: Journal) -> None:
    """For a socket that is bound, so that the error about a busy port stands alone."""
    granted = sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux doubles it, for its own bookkeeping
    if granted < buffer_bytes:
        text = (
            f"{what}: the kernel caps receive buffers at {granted // 1024} kB, so a burst may be dropped. "
            f"To lift that: sysctl -w net.core.rmem_max={buffer_bytes}"
        )
        journal.warn(time.monotonic_ns(), text, "receive buffer")


class DropCounter:
    """Reads the count that SO_RXQ_OVFL reports, without waiting for a later datagram to carry it."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._seen = 0

    def take(self) -> int:
        """The drops since the last call."""
        try:
            total: int = _MEMINFO.unpack(self._socket.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, _MEMINFO.size))[-1]
        except (OSError, struct.error):  # some sandboxes do not keep the count
            return 0
        fresh, self._seen = (total - self._seen) % 2**32, total
        return fresh

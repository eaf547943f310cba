"""Opening the sockets that hear a LAN, on a port that other programs may share."""

import errno
import socket
import struct
import time

from gateway.base.journal import Journal
from gateway.config.addresses import EVERYONE
from gateway.host import bpf, sharers
from gateway.host.binding import udp_on
from gateway.host.interfaces import Interface
from gateway.host.stamps import prepare_receiver, tell_if_capped
from gateway.link.cipher import Address

BUFFER_BYTES = 32 << 20  # over half a second at 100,000 PDU/s, since the kernel charges about 1 kB for each
_IP_PKTINFO, _IP_MULTICAST_ALL = 8, 49


def open_receiver(
    what: str, local: Address, interface: Interface | None, unicast: bool, journal: Journal
) -> tuple[socket.socket, bool]:
    """The socket, and whether it is known to be the first on its port.

    Binding to a group's address keeps out broadcasts, and binding to a device keeps out other networks.
    """
    with udp_on(interface) as sock:
        _prepare(sock, local, interface)
        is_first = unicast and _bind_alone(sock, local)
        _share(sock)
        if not is_first:
            sock.bind(local)
        _join(sock, local[0], interface)
    tell_if_capped(sock, BUFFER_BYTES, what, journal)
    if unicast and not is_first:
        text = f"{what}: another program also listens on port {local[1]}. A unicast datagram reaches only one of you."
        journal.warn(time.monotonic_ns(), text)
    return sock, is_first


def open_twin(local: Address, interface: Interface | None) -> socket.socket:
    """A further socket on the port, which takes nothing until its filter is changed."""
    with udp_on(interface) as sock:
        _prepare(sock, local, interface)
        bpf.set_filter(sock, bpf.always(bpf.DROP))
        _share(sock)
        sock.bind(local)
        _join(sock, local[0], interface)
    return sock


def is_group(host: str) -> bool:
    return socket.inet_aton(host)[0] >> 4 == 0xE


def is_broadcast(host: str) -> bool:
    """By the routing table, which refuses such an address to a socket that has not asked for it. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as trial:
        return host == EVERYONE or trial.connect_ex((host, 9)) == errno.EACCES


def _prepare(sock: socket.socket, local: Address, interface: Interface | None) -> None:
    sharers.OURS.add(sock)
    sock.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, interface is None and local[0] == "0.0.0.0")
    prepare_receiver(sock, BUFFER_BYTES)
    sock.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)  # or we would hear groups that other programs joined


def _join(sock: socket.socket, host: str, interface: Interface | None) -> None:
    if is_group(host):
        request = struct.pack("4s4si", socket.inet_aton(host), bytes(4), interface.index if interface else 0)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)


def _share(sock: socket.socket) -> None:
    """Simulators ask for one or the other, and sharing needs both programs to have the same one."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)


def _bind_alone(sock: socket.socket, local: Address) -> bool:
    try:
        sock.bind(local)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True

"""Opening the socket that hears a LAN, on a port that other programs may share."""

import errno
import socket
import struct
import time

from gateway.base.journal import Journal
from gateway.host.interfaces import Interface
from gateway.host.stamps import prepare_receiver
from gateway.link.cipher import Address

BUFFER_BYTES = 32 << 20  # over half a second at 100,000 PDU/s, since the kernel charges about 1 kB for each
_IP_MULTICAST_ALL = 49


def is_group(host: str) -> bool:
    return socket.inet_aton(host)[0] >> 4 == 0xE


def open_receiver(
    what: str, local: Address, interface: Interface | None, unicast: bool, journal: Journal
) -> socket.socket:
    """Binding to a group's address keeps out broadcasts, and binding to a device keeps out other networks."""
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        prepare_receiver(sock, BUFFER_BYTES, what, journal)
        sock.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)  # or we would hear groups that other programs joined
        if interface is not None:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.name.encode())
        if unicast:
            _bind_unicast(sock, what, local, journal)
        else:
            _share(sock)
            sock.bind(local)
        if is_group(local[0]):
            request = struct.pack("4s4si", socket.inet_aton(local[0]), bytes(4), interface.index if interface else 0)
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
    except OSError:
        sock.close()
        raise
    return sock


def _share(sock: socket.socket) -> None:
    """Simulators ask for one or the other, and sharing needs both programs to have the same one."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)


def _bind_unicast(sock: socket.socket, what: str, local: Address, journal: Journal) -> None:
    """Try to be alone first, only to learn whether there is company to warn of."""
    try:
        sock.bind(local)
        _share(sock)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        _share(sock)
        sock.bind(local)
        text = f"{what}: another program also listens on port {local[1]}. A unicast datagram reaches only one of you."
        journal.warn(time.monotonic_ns(), text)

"""Opening the sockets that hear a LAN, on a port that other programs may share."""

import errno
import ipaddress
import os
import socket
import struct
import sys
import time
from pathlib import Path
from weakref import WeakSet

from gateway.base.journal import Journal
from gateway.config.addresses import EVERYONE
from gateway.host.binding import udp_on
from gateway.host.interfaces import Interface
from gateway.host.lan import bpf
from gateway.host.socket_stats import IP_PKTINFO, prepare_receiver, tell_if_capped
from gateway.link.cipher import Address

OURS: WeakSet[socket.socket] = WeakSet()  # those that hear a LAN

BUFFER_BYTES = 32 << 20  # over half a second at 100,000 PDU/s, since the kernel charges about 1 kB for each
_IP_MULTICAST_ALL = 49


def competes(host: str, port: int, only_everywhere: bool) -> bool:
    """Whether another program listens on that address, and so competes for its unicast, which only one socket gets.

    With `only_everywhere`, it counts only if it listens on every address.
    """
    ours = {os.fstat(sock.fileno()).st_ino for sock in OURS if sock.fileno() >= 0}
    tables = Path("/proc/thread-self/net").glob("udp*")
    rows = (line.split() for table in tables if "lite" not in table.name for line in table.read_text().splitlines()[1:])
    for _, local, remote, *rest in rows:
        if local.endswith(f":{port:04X}") and remote.endswith(":0000") and int(rest[6]) not in ours:
            theirs = _address(local.partition(":")[0])
            is_unicast = theirs.version == 4 and not theirs.is_multicast
            if theirs.is_unspecified or (not only_everywhere and is_unicast and host in (str(theirs), "0.0.0.0")):
                return True
    return False


def _address(digits: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The kernel prints each 32 bits as a number."""
    words = (int(digits[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(digits), 8))
    address = ipaddress.ip_address(b"".join(words))
    return getattr(address, "ipv4_mapped", None) or address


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


def open_event_socket(local: Address, interface: Interface | None) -> socket.socket:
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
    OURS.add(sock)
    sock.setsockopt(socket.IPPROTO_IP, IP_PKTINFO, interface is None and local[0] == "0.0.0.0")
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

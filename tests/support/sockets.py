"""Plain UDP sockets that stand in for simulators."""

import itertools
import os
import socket
import time

from tests.support import needs

_SO_RCVBUFFORCE = 33
_PORTS = itertools.count(os.getpid() * 1009)


def udp(host: str = "127.0.0.1", port: int = 0, shared: bool = False, group: str | None = None) -> socket.socket:
    """`group` is "GROUP@ADDRESS": a multicast group to join, and the address of the interface to use."""
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, shared)
    try:
        sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 16 << 20)
    except PermissionError:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 20)
    sock.bind((host, port))
    if group:
        joined, interface = map(socket.inet_aton, group.split("@"))
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, joined + interface)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface)
    return sock


def take(sock: socket.socket, count: int, within_s: float = 30) -> list[bytes]:
    """The next `count` datagrams, or as many as come in time."""
    payloads: list[bytes] = []
    until_s = time.monotonic() + within_s
    while len(payloads) < count:
        sock.settimeout(max(until_s - time.monotonic(), 0.001))
        try:
            payloads.append(sock.recv(65_535))
        except TimeoutError:
            break
    return payloads


def waiting(sock: socket.socket, for_s: float = 0.1) -> list[bytes]:
    """All that comes in a short while."""
    return take(sock, 1_000_000, for_s)


def free_port() -> int:
    """Free for UDP and TCP. It is below the range that the kernel hands out, so it stays free until it is used."""
    while True:
        port = 10_000 + next(_PORTS) % 20_000
        try:
            with udp(port=port), socket.create_server(("127.0.0.1", port)):
                return port
        except OSError:
            continue


def need_large_buffers() -> None:
    """For a test that leaves thousands of datagrams unread."""
    with udp() as sock:
        if sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) < 4 << 20:
            needs.lacking("receive buffers of 2 MB need root, or a larger net.core.rmem_max")

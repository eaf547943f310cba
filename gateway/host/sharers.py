"""The other sockets of this host that compete with ours for a UDP port's unicast, which only one of them can get."""

import ipaddress
import os
import socket
import sys
from pathlib import Path
from weakref import WeakSet

OURS: WeakSet[socket.socket] = WeakSet()  # those that hear a LAN


def competes(host: str, port: int, only_everywhere: bool) -> bool:
    """Whether another socket listens on that address. With `only_everywhere`, it must listen on all of them."""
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

"""The kernel's tables of links, addresses and routes. Importing pyroute2 would nearly double the time of `check`."""

import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

_HEADER, _ATTRIBUTE = struct.Struct("IHH8x"), struct.Struct("HH")  # each begins with its size and its type
_REQUEST, _DUMP_REQUEST, _ERROR, _DONE = 1, 0x301, 2, 3
_MOST_BYTES = 65_536


class Table(NamedTuple):
    request: int
    family: int
    fields: struct.Struct


LINKS = Table(18, socket.AF_UNSPEC, struct.Struct("4xiI4x"))  # index, flags
ADDRESSES = Table(22, socket.AF_INET, struct.Struct("xB2xi"))  # prefix length, index
ROUTES = Table(26, socket.AF_INET, struct.Struct("xB2xB7x"))  # prefix length, routing table


def route_to(host: str) -> dict[int, bytes]:
    """The attributes of the route that a numeric IPv4 address would take, or none if there is no route."""
    request = (
        bytes([socket.AF_INET, 32]).ljust(ROUTES.fields.size, b"\0") + _ATTRIBUTE.pack(8, 1) + socket.inet_aton(host)
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as sock:
        sock.send(_HEADER.pack(_HEADER.size + len(request), ROUTES.request, _REQUEST) + request)
        kind, body = next(_parts(sock.recv(_MOST_BYTES), _HEADER))
    return {} if kind == _ERROR else dict(_parts(body[ROUTES.fields.size :], _ATTRIBUTE))


def dump(table: Table) -> Iterator[tuple[tuple[int, ...], dict[int, bytes]]]:
    """Each row's fields, and its attributes by type."""
    request = bytes([table.family]).ljust(table.fields.size, b"\0")
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as sock:
        sock.send(_HEADER.pack(_HEADER.size + len(request), table.request, _DUMP_REQUEST) + request)
        while True:
            for kind, body in _parts(sock.recv(_MOST_BYTES), _HEADER):
                if kind in (_ERROR, _DONE):
                    if error := -struct.unpack_from("i", body)[0]:
                        raise OSError(error, os.strerror(error))
                    return
                yield table.fields.unpack_from(body), dict(_parts(body[table.fields.size :], _ATTRIBUTE))


def _parts(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + header.size <= len(data):
        size, kind, *_ = header.unpack_from(data, at)
        yield kind, data[at + header.size : at + size]
        at += (max(size, header.size) + 3) & ~3

"""Classic BPF programs that tell datagrams with an event from the rest. Attaching one needs no privilege.

A load beyond the end of a packet makes a program return 0, which drops it. So every load follows a check of the length.
"""

import ctypes
import socket
import struct
from collections.abc import Collection, Iterator, Sequence

from gateway.wire import dis

Instruction = tuple[int, int, int, int]  # operation, jump if true, jump if false, constant

KEEP, DROP = 0xFFFFFFFF, 0
MAX_BUNDLED = 10  # PDUs looked at in one datagram: as many Entity States as an Ethernet frame holds

_SO_ATTACH_FILTER, _SO_ATTACH_REUSEPORT_CBPF = 26, 51
_LOAD_WORD, _LOAD_HALF_AT_X, _LOAD_BYTE_AT_X, _LOAD_LENGTH, _SET_X, _COPY_TO_X = 0x20, 0x48, 0x50, 0x80, 0x01, 0x07
_ADD_X, _SUBTRACT_X, _IF_EQUAL, _IF_ABOVE, _IF_AT_LEAST, _IF_ABOVE_X, _RETURN = 0x0C, 0x1C, 0x15, 0x25, 0x35, 0x2D, 0x06
_DESTINATION_AT = 2**32 - 0x100000 + 16  # SKF_NET_OFF, and the place in an IPv4 header
_UDP_BYTES = 8


def always(verdict: int) -> list[Instruction]:
    return [(_RETURN, 0, 0, verdict)]


def unless_sent_to(hosts: Sequence[str], verdict: int) -> list[Instruction]:
    """The start of a program: it gives that verdict on datagrams to any other address, and goes on for the rest."""
    numbers = [int.from_bytes(socket.inet_aton(host)) for host in hosts]
    tests = [(_IF_EQUAL, len(numbers) - place, 0, number) for place, number in enumerate(numbers)]
    return [(_LOAD_WORD, 0, 0, _DESTINATION_AT), *tests, *always(verdict)]


def filter_by_type(types: Collection[int], found: int, otherwise: int) -> list[Instruction]:
    return _search(_UDP_BYTES, types, found, otherwise)


def steer_by_type(types: Collection[int], found: int, otherwise: int) -> list[Instruction]:
    """A steering program sees no UDP header. Its verdict is a socket's place in the order of binding."""
    return _search(0, types, found, otherwise)


def _search(first_at: int, types: Collection[int], found: int, otherwise: int) -> list[Instruction]:
    """There are no loops in BPF, so the step from one PDU to the next is repeated. X is where the PDU starts."""
    step = [
        (_LOAD_LENGTH, 0, 0, 0),
        (_IF_ABOVE_X, 0, 2, 0),
        (_SUBTRACT_X, 0, 0, 0),
        (_IF_AT_LEAST, 1, 0, dis.HEADER_BYTES),
        *always(otherwise),
        (_LOAD_BYTE_AT_X, 0, 0, dis.TYPE_AT),
    ]
    for least, most in _runs(types):
        step += [(_IF_AT_LEAST, 0, 2, least), (_IF_ABOVE, 1, 0, most), *always(found)]
    step += [(_LOAD_HALF_AT_X, 0, 0, dis.LENGTH_AT), (_ADD_X, 0, 0, 0), (_COPY_TO_X, 0, 0, 0)]
    return [(_SET_X, 0, 0, first_at), *step * MAX_BUNDLED, *always(otherwise)]


def _runs(types: Collection[int]) -> Iterator[tuple[int, int]]:
    firsts = sorted(each for each in types if each - 1 not in types)
    return zip(firsts, sorted(each for each in types if each + 1 not in types), strict=True)


def set_filter(sock: socket.socket, program: Sequence[Instruction]) -> None:
    _attach(sock, _SO_ATTACH_FILTER, program)


def set_steering(sock: socket.socket, program: Sequence[Instruction]) -> None:
    """For every socket that shares this one's address."""
    _attach(sock, _SO_ATTACH_REUSEPORT_CBPF, program)


def _attach(sock: socket.socket, option: int, program: Sequence[Instruction]) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    sock.setsockopt(socket.SOL_SOCKET, option, struct.pack("HP", len(program), ctypes.addressof(code)))

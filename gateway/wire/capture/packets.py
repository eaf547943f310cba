"""From link-layer frames to UDP datagrams. Checksums are ignored, because offloading leaves them wrong in captures."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import SECOND
from gateway.wire.capture.files import LOGGED, Frame
from gateway.wire.vlan import untagged

MAX_PENDING = 256  # datagrams that are being put together from fragments
MAX_PIECES = 256
MAX_BYTES = 65_535
# Identifiers come round again, and a piece left from long ago must not be joined to a new datagram.
MAX_AGE_NS = 30 * SECOND

ETHERNET = 1
IPV4 = 0x0800
IPV6 = 0x86DD
UDP = 17
NO_SOURCE = "0.0.0.0", 0

# Link types are the numbers in files, which for raw IP and loopback differ from the DLT_ values of any one system.
_TYPE_AND_PAYLOAD_AT = {ETHERNET: (12, 14), 113: (14, 16), 276: (0, 20)}  # Ethernet, Linux cooked v1 and v2
_IP_AT = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0}  # two kinds of loopback, and five of raw IP
_IPV6_OPTIONS = (0, 43, 60)
_IPV6_FRAGMENT = 44

# Ether type with IP version, IP length, fragment bits, protocol, addresses with ports, and UDP length.
_PLAIN = struct.Struct(">12x3sxH2xHxB2x12sH2x")
_IPV4 = struct.Struct(">BxH2sHxB2x8s")
_IPV6 = struct.Struct(">4xHBx32s")


@dataclass(slots=True)
class _Pending:
    first_ns: int
    pieces: dict[int, bytes] = field(default_factory=dict)
    held_bytes: int = 0
    total_bytes: int | None = None

    def accepts(self, time_ns: int, offset: int, piece: bytes) -> bool:
        return (
            abs(time_ns - self.first_ns) <= MAX_AGE_NS
            and self.pieces.get(offset, piece) == piece
            and len(self.pieces) < MAX_PIECES
            and self.held_bytes <= MAX_BYTES
        )

    def whole(self) -> bytes | None:
        if self.total_bytes is None or self.held_bytes < self.total_bytes:
            return None
        joined = bytearray()
        for offset, piece in sorted(self.pieces.items()):
            if offset > len(joined):
                return None
            joined += piece[len(joined) - offset :]
        return bytes(joined[: self.total_bytes])


class Reassembler:
    """Fragmented IP datagrams, put together again in bounded memory.

    Pieces may come in any order, repeated or overlapping. The oldest unfinished datagram makes way for a new one.
    """

    def __init__(self) -> None:
        self._pending: dict[bytes, _Pending] = {}
        self._abandoned = 0

    @property
    def incomplete(self) -> int:
        return self._abandoned + len(self._pending)

    def add(self, time_ns: int, key: bytes, offset: int, more: bool, piece: bytes) -> bytes | None:
        """The whole IP payload, if this piece completes it. `key` is the two addresses and the identifier."""
        if key in self._pending and not self._pending[key].accepts(time_ns, offset, piece):
            self._abandon(key)
        if key not in self._pending:
            if len(self._pending) >= MAX_PENDING:
                self._abandon(next(iter(self._pending)))
            self._pending[key] = _Pending(time_ns)
        pending = self._pending[key]
        if offset not in pending.pieces:
            pending.pieces[offset] = piece
            pending.held_bytes += len(piece)
        if not more:
            pending.total_bytes = offset + len(piece)
        whole = pending.whole()
        if whole is not None:
            del self._pending[key]
        return whole

    def _abandon(self, key: bytes) -> None:
        del self._pending[key]
        self._abandoned += 1


class Captured(NamedTuple):
    time_ns: int
    payload: bytes
    source: tuple[str, int]
    destination: tuple[str, int]


def link_payload(link_type: int, frame: bytes) -> tuple[int, bytes] | None:
    """The ether type (or IEEE 802.3 length) and what follows it and any VLAN tags. None for an unknown link type."""
    if link_type in _IP_AT:
        packet = frame[_IP_AT[link_type] :]
        return (IPV6 if packet and packet[0] >> 4 == 6 else IPV4), packet
    if link_type not in _TYPE_AND_PAYLOAD_AT:
        return None
    return untagged(frame, *_TYPE_AND_PAYLOAD_AT[link_type])


@lru_cache(maxsize=4096)
def _host(address: bytes) -> str:
    return str(ip_address(address))


@lru_cache(maxsize=4096)
def _endpoints(flow: bytes) -> tuple[tuple[str, int], tuple[str, int]]:
    """`flow` is two addresses and then two ports, as they stand in a packet."""
    size = (len(flow) - 4) // 2
    source_port, destination_port = struct.unpack(">HH", flow[-4:])
    source, destination = _host(flow[:size]), _host(flow[size:-4])
    return (source, source_port), (destination, destination_port)


class Unpacker:
    """Finds the whole UDP datagrams among frames, and counts what might have been one."""

    def __init__(self) -> None:
        self.fragments = Reassembler()
        self.cut_short: Counter[int] = Counter()  # by destination port
        self.unknown_links: Counter[int] = Counter()

    def datagrams(self, frames: Iterable[Frame]) -> Iterator[Captured]:
        unpack, start, new = _PLAIN.unpack_from, _PLAIN.size, tuple.__new__
        for time_ns, link_type, frame in frames:
            # Nearly every frame is plain Ethernet, IPv4 and UDP, and this path is a third of the cost of the other.
            if link_type == ETHERNET and len(frame) >= start:
                kind, ip_bytes, fragment, protocol, flow, udp_bytes = unpack(frame)
                if (
                    kind == b"\x08\x00\x45"
                    and protocol == UDP
                    and not fragment & 0x3FFF
                    and 28 <= udp_bytes + 20 == ip_bytes <= len(frame) - 14
                ):
                    source, destination = _endpoints(flow)
                    yield new(Captured, (time_ns, frame[start : 14 + ip_bytes], source, destination))
                    continue
            if datagram := self._any_frame(time_ns, link_type, frame):
                yield datagram

    def _any_frame(self, time_ns: int, link_type: int, frame: bytes) -> Captured | None:
        if link_type == LOGGED:
            return Captured(time_ns, frame, NO_SOURCE, ("255.255.255.255", 3000))
        found = link_payload(link_type, frame)
        if found is None:
            self.unknown_links[link_type] += 1
            return None
        ether_type, packet = found
        if ether_type == IPV4 and len(packet) >= _IPV4.size:
            return self._ipv4(time_ns, packet)
        if ether_type == IPV6 and len(packet) >= _IPV6.size:
            return self._ipv6(time_ns, packet)
        return None

    def _ipv4(self, time_ns: int, packet: bytes) -> Captured | None:
        first, size, identifier, fragment, protocol, addresses = _IPV4.unpack_from(packet)
        if protocol != UDP or not 0x45 <= first <= 0x4F:
            return None
        body = packet[4 * (first & 15) : size or None]  # segmentation offload leaves the length at zero
        if fragment & 0x3FFF and size <= len(packet):
            offset, more = 8 * (fragment & 0x1FFF), bool(fragment & 0x2000)
            body = self.fragments.add(time_ns, addresses + identifier, offset, more, body) or b""
        elif fragment & 0x1FFF:
            return None
        return self._udp(time_ns, addresses, body)

    def _ipv6(self, time_ns: int, packet: bytes) -> Captured | None:
        size, protocol, addresses = _IPV6.unpack_from(packet)
        body = packet[_IPV6.size :][: size or None]
        while protocol in _IPV6_OPTIONS and len(body) >= 8:
            protocol, body = body[0], body[8 + 8 * body[1] :]
        if protocol == _IPV6_FRAGMENT and len(body) >= 8 and body[0] == UDP:
            protocol, fragment, key, body = UDP, int.from_bytes(body[2:4]), addresses + body[4:8], body[8:]
            if _IPV6.size + size <= len(packet):
                body = self.fragments.add(time_ns, key, fragment & ~7, bool(fragment & 1), body) or b""
            elif fragment & ~7:
                return None
        return self._udp(time_ns, addresses, body) if protocol == UDP else None

    def _udp(self, time_ns: int, addresses: bytes, body: bytes) -> Captured | None:
        if len(body) < 8:
            return None
        source, destination = _endpoints(addresses + body[:4])
        size = int.from_bytes(body[4:6]) or len(body)
        if size > len(body):
            self.cut_short[destination[1]] += 1
            return None
        return Captured(time_ns, body[8:size], source, destination) if 0 <= size - 8 <= MAX_DATAGRAM_BYTES else None

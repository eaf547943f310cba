"""Packets and files built with dpkt and by hand, so that the reader is not judged by our own writer."""

import socket
import struct
from pathlib import Path

import dpkt

from gateway.wire.capture import Captured, read_datagrams

START_NS = 1_700_000_000 * 10**9


def pdu(number: int = 0, size: int = 144) -> bytes:
    body = bytes((number + at) % 251 for at in range(size - 12))
    return struct.pack(">BBBBIHH", 7, 1, 1, 1, number, size, 0) + body


def udp(payload: bytes, port: int = 3000, source_port: int = 40000) -> bytes:
    return bytes(dpkt.udp.UDP(sport=source_port, dport=port, ulen=8 + len(payload), data=payload))


def ipv4(body: bytes, protocol: int = 17, **fields) -> bytes:
    return bytes(dpkt.ip.IP(src=bytes([10, 0, 0, 1]), dst=bytes([10, 0, 0, 255]), p=protocol, data=body, **fields))


def ipv6(body: bytes, protocol: int = 17) -> bytes:
    source, group = (socket.inet_pton(socket.AF_INET6, host) for host in ("fd00::1", "ff05::7"))
    return bytes(dpkt.ip6.IP6(src=source, dst=group, nxt=protocol, plen=len(body), data=body))


def ethernet(packet: bytes, tags: bytes = b"") -> bytes:
    return b"\xff" * 6 + b"\x02" * 6 + tags + (b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00") + packet


def frame(payload: bytes, port: int = 3000, source_port: int = 40000) -> bytes:
    return ethernet(ipv4(udp(payload, port, source_port)))


def fragments(body: bytes, version: int = 4, identifier: int = 7, size: int = 1400) -> list[bytes]:
    pieces = [(at, int(at + size < len(body)), body[at : at + size]) for at in range(0, len(body), size)]
    if version == 4:
        return [ethernet(ipv4(piece, id=identifier, mf=more, offset=at // 8)) for at, more, piece in pieces]
    return [ethernet(ipv6(struct.pack(">BxHI", 17, at | more, identifier) + piece, 44)) for at, more, piece in pieces]


def pcap(frames: list[bytes], link_type: int = 1, order: str = "<", nano: bool = False, times_ns=None) -> bytes:
    data = [struct.pack(order + "IHHiIII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, 0, 262144, link_type)]
    for index, each in enumerate(frames):
        seconds, fraction = divmod(times_ns[index] if times_ns else START_NS + index * 10**6, 10**9)
        data += [struct.pack(order + "IIII", seconds, fraction // (1 if nano else 1000), len(each), len(each)), each]
    return b"".join(data)


def block(order: str, kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order: str) -> bytes:
    return block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))


def interface(order: str, link_type: int, resolution: int = 6, offset_s: int = 0) -> bytes:
    return block(order, 1, struct.pack(order + "HxxIHHB3xHHq4x", link_type, 0, 9, 1, resolution, 14, 8, offset_s))


def packet(order: str, index: int, ticks: int, data: bytes) -> bytes:
    return block(order, 6, struct.pack(order + "5I", index, *divmod(ticks, 2**32), len(data), len(data)) + data)


def read(folder: Path, data: bytes, **options) -> tuple[list[Captured], str]:
    """What the reader makes of a file, and its warnings."""
    (folder / "in.pcap").write_bytes(data)
    warnings: list[str] = []
    return list(read_datagrams(folder / "in.pcap", warn=warnings.append, **options)), "\n".join(warnings)


def payloads(folder: Path, data: bytes, **options) -> list[bytes]:
    return [each.payload for each in read(folder, data, **options)[0]]

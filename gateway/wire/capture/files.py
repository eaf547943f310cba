"""The frames of a pcap or pcapng file, or of another logger's, gzipped or not.

dpkt parses the file, section and interface headers. Its readers are not used: they give every pcapng packet the first
interface's link type and clock, round times through a float, trust any length, and make an object for each packet.
"""

import gzip
import io
import logging
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import dpkt
from dpkt import pcap, pcapng

from gateway.base.clock import MICROSECOND, SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Tell, printable
from gateway.wire.capture import loggers
from gateway.wire.capture.loggers import MAX_TIME_NS

AnyPath: TypeAlias = str | os.PathLike[str]
Frame: TypeAlias = tuple[int, int, bytes]  # time_ns, link type, the bytes captured

MAX_RECORD_BYTES = 16 << 20
MAX_INTERFACES = 4096
LOGGED = -1  # the link type of a payload that has no headers

_GZIP_MAGIC = b"\x1f\x8b"
_SECTION_MAGIC = b"\n\r\r\n"
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_CUT_OFF = "is cut off"
_DAMAGED = "is damaged"


def log_warning(text: str) -> None:
    logging.getLogger("longhaul").warning("%s", text)


def name_of(path: AnyPath) -> str:
    return printable(os.fspath(path))


class _Broken(Exception):
    """Nothing more can be read. The argument says why, in words that follow the file's name."""


class _Gunzip(io.RawIOBase):
    """Ends quietly where the compressed data breaks off, so that all that came before is still read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._source = gzip.GzipFile(fileobj=file)
        self.fault: str | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self.fault else self._source.readinto1(buffer)
        except EOFError:
            self.fault = _CUT_OFF
        except (zlib.error, gzip.BadGzipFile):
            self.fault = _DAMAGED
        return 0


class _Rewound(io.RawIOBase):
    """A file from its start again, although it may be a pipe."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def file_frames(path: AnyPath, warn: Tell = log_warning) -> Iterator[Frame]:
    """Every whole frame, in the file's order and with the file's times."""
    name = name_of(path)
    try:
        with io.BufferedReader(io.FileIO(path), 1 << 18) as file:
            gunzip = _Gunzip(file) if file.peek(2).startswith(_GZIP_MAGIC) else None
            try:
                yield from _frames(io.BufferedReader(gunzip, 1 << 18) if gunzip else file, name, warn)
                if gunzip and gunzip.fault:
                    raise _Broken(gunzip.fault)
            except _Broken as broken:
                warn(f"{name} {broken}. Using the whole packets before that point.")
    except OSError as error:
        raise UserError(f"{name}: cannot read the capture: {error.strerror}. Check the path and its rights.") from None


def _frames(file: IO[bytes], name: str, warn: Tell) -> Iterator[Frame]:
    magic = file.read(4)
    if magic == _SECTION_MAGIC:
        return _pcapng_frames(file)
    if int.from_bytes(magic) in pcap.MAGIC_TO_PKT_HDR:
        return _pcap_frames(file, magic)
    head = magic + file.read(loggers.SNIFFED_BYTES)
    if read := loggers.reader_for(head):
        logged = read(io.BufferedReader(_Rewound(head, file)), lambda text: warn(f"{name} {text}"))
        return ((time_ns, LOGGED, payload) for time_ns, payload in logged)
    if not magic:
        raise UserError(f"{name} is empty. Give a pcap or pcapng file, such as `longhaul record` or Wireshark writes.")
    raise UserError(
        f"{name} is not a pcap or pcapng capture, or a log of opendis7, KDIS or Disco, plain or gzipped. "
        "If Wireshark opens it, convert it with `editcap -F pcapng IN OUT`."
    )


def _exactly(file: IO[bytes], size: int) -> bytes:
    data = file.read(size)
    if len(data) < size:
        raise _Broken(_CUT_OFF)
    return data


def _pcap_frames(file: IO[bytes], magic: bytes) -> Iterator[Frame]:
    order, header_type = (">", pcap.FileHdr) if magic[0] == 0xA1 else ("<", pcap.LEFileHdr)
    header = header_type(magic + _exactly(file, header_type.__hdr_len__ - len(magic)))
    link_type = header.linktype & 0xFFFF  # the upper bits say whether frames end in a check sequence
    unit_ns = 1 if header.magic == pcap.TCPDUMP_MAGIC_NANO else MICROSECOND
    record_bytes = pcap.MAGIC_TO_PKT_HDR[int.from_bytes(magic)].__hdr_len__
    read, unpack = file.read, struct.Struct(order + "III").unpack_from
    while record := read(record_bytes):
        if len(record) < record_bytes:
            raise _Broken(_CUT_OFF)
        seconds, fraction, size = unpack(record)
        if size > MAX_RECORD_BYTES:
            raise _Broken(_DAMAGED)
        frame = read(size)
        if len(frame) < size:
            raise _Broken(_CUT_OFF)
        yield seconds * SECOND + fraction * unit_ns, link_type, frame


@dataclass(frozen=True, slots=True)
class _Interface:
    link_type: int
    ticks_per_s: int
    offset_ns: int


def _interface(order: str, kind: int, body: bytes) -> _Interface:
    block_type = pcapng.InterfaceDescriptionBlockLE if order == "<" else pcapng.InterfaceDescriptionBlock
    block = block_type(struct.pack(order + "II", kind, len(body) + 8) + body)
    options = {option.code: option.data for option in block.opts}
    (resolution,) = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, [6])
    (offset_s,) = struct.unpack(order + "q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return _Interface(block.linktype, (2 if resolution & 0x80 else 10) ** (resolution & 0x7F), offset_s * SECOND)


def _blocks(file: IO[bytes]) -> Iterator[tuple[str, int, bytes]]:
    """The byte order, type and body of each block. A body ends with the second copy of the block's length."""
    order = "<"
    head = _SECTION_MAGIC + file.read(4)
    while head:
        if len(head) < 8:
            raise _Broken(_CUT_OFF)
        mark = b""
        if head.startswith(_SECTION_MAGIC):
            mark = _exactly(file, 4)
            if mark not in _BYTE_ORDERS:
                raise _Broken(_DAMAGED)
            order = _BYTE_ORDERS[mark]
        kind, size = struct.unpack(order + "II", head)
        if not 12 <= size <= MAX_RECORD_BYTES:
            raise _Broken(_DAMAGED)
        body = _exactly(file, size - 8 - len(mark))
        if not body.endswith(head[4:]):
            raise _Broken(_DAMAGED)
        yield order, kind, body
        head = file.read(8)


def _pcapng_frames(file: IO[bytes]) -> Iterator[Frame]:
    timed = {pcapng.PCAPNG_BT_EPB: "IIII", pcapng.PCAPNG_BT_PB: "HxxIII"}  # interface, time (two halves), size
    interfaces: list[_Interface] = []
    time_ns = 0
    try:
        for order, kind, body in _blocks(file):
            if kind in timed:
                index, high, low, size = struct.unpack_from(order + timed[kind], body)
                interface = interfaces[index]
                time_ns = (high << 32 | low) * SECOND // interface.ticks_per_s + interface.offset_ns
                if size > len(body) - 24 or not 0 <= time_ns < MAX_TIME_NS:
                    raise _Broken(_DAMAGED)
                yield time_ns, interface.link_type, body[20 : 20 + size]
            elif kind == pcapng.PCAPNG_BT_SPB:  # has no time of its own
                (size,) = struct.unpack_from(order + "I", body)
                yield time_ns, interfaces[0].link_type, body[4:-4][:size]
            elif kind == pcapng.PCAPNG_BT_IDB and len(interfaces) < MAX_INTERFACES:
                interfaces.append(_interface(order, kind, body))
            elif kind == pcapng.PCAPNG_BT_SHB:
                interfaces = []
    except (dpkt.Error, struct.error, IndexError, ValueError):
        raise _Broken(_DAMAGED) from None

"""The simulation traffic of a capture, in whichever dialects it holds, and the way back into a capture.

A UDP port takes the dialect of the last datagram that was surely in one, so damaged ones are counted with the rest.
"""

from collections.abc import Iterator
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gateway.base.errors import UserError
from gateway.base.journal import Tell
from gateway.wire import dis1991
from gateway.wire.capture import Captured, CaptureWriter, link_payload, read_frames
from gateway.wire.capture.datagrams import USUAL_PORT, SteadyClock, is_surely_dis
from gateway.wire.capture.files import Frame, name_of
from gateway.wire.capture.folders import heard_frames
from gateway.wire.capture.packets import Unpacker
from gateway.wire.capture.writer import DESTINATION, SOURCE
from gateway.wire.recording import is_said
from gateway.wire.simnet import association, ethernet, pdus
from gateway.wire.simnet.ethernet import Framing

MAX_SNIFFED_FRAMES = 20_000
_LINUX_COOKED_LLC = 4  # stands where the length of an 802.3 frame would
_LINUX_COOKED = (113, 276)


class WireFormat(StrEnum):
    SIMNET = "simnet"
    DRAFT = "dis1991"
    DIS = "dis"


class CapturedPacket(NamedTuple):
    time_ns: int
    dialect: WireFormat
    payload: bytes  # without Ethernet, IP or UDP headers
    source: tuple[str, int] = SOURCE
    destination: tuple[str, int] = DESTINATION
    is_said: bool = False  # by the gateway whose recording it is in


def sure_dialect(payload: bytes) -> WireFormat | None:
    """The dialect of a UDP payload whose lengths and kinds add up."""
    if not payload:
        return None
    if association.HEADER_BYTES[payload[0]]:
        apdus, _ = association.split(payload)
        known = any(
            apdu.data[:1] == bytes([pdus.VERSION]) and pdus.name(apdu.protocol, apdu.data) != "unknown"
            for apdu in apdus
        )
        return WireFormat.SIMNET if known else None
    if payload[0] > dis1991.MOST_VERSION:
        return WireFormat.DIS if is_surely_dis(payload) else None
    return WireFormat.DRAFT if dis1991.is_sure(payload) else None


def _likely_dialect(payload: bytes, is_named: bool) -> WireFormat | None:
    """A guess from the version alone, before anything sure has come. Only the user's word makes junk count as DIS."""
    if payload[:1] in (b"\4", b"\5", b"\6", b"\7"):
        return WireFormat.DIS
    if not is_named or not payload:
        return None
    if association.HEADER_BYTES[payload[0]]:
        return WireFormat.SIMNET
    return WireFormat.DRAFT if payload[0] <= dis1991.MOST_VERSION else WireFormat.DIS


class PacketFinder:
    """Finds the simulation traffic in frames, one at a time."""

    def __init__(self, port: int | None) -> None:
        self.unpacker, self._port, self._ports = Unpacker(), port, dict[int, WireFormat]()

    def find(self, frame: Frame) -> CapturedPacket | None:
        packet = _udp_packet(self.unpacker, frame, self._port, self._ports) or _raw_packet(*frame)
        return packet._replace(is_said=True) if packet and is_said(frame[2]) else packet


def read_packets(path: Path, port: int | None, warn: Tell, with_said: bool = False) -> Iterator[CapturedPacket]:
    """In order of time. There is at least one, or else a UserError."""
    finder, clock, name = PacketFinder(port), SteadyClock(), name_of(path)
    frames = taken = 0
    for frame in (read_frames if with_said else heard_frames)(path, warn):
        frames += 1
        if packet := finder.find(frame):
            taken += 1
            yield packet._replace(time_ns=clock.steady(packet.time_ns))
    if cut := finder.unpacker.cut_short.total() + finder.unpacker.fragments.incomplete:
        warn(f"{name}: UDP datagrams left out because only part of them was captured: {cut:,}.")
    clock.report(name, warn)
    if not taken:
        remedy = "Leave out --port, or name another." if port else "If it is in UDP, name its port with --port."
        raise UserError(f"{name}: found no SIMNET or DIS among its {frames:,} packets. {remedy}")


def can_be_read_twice(path: Path) -> bool:
    return path.is_file() or path.is_dir()


def holds_simnet(path: Path, port: int | None) -> bool:
    """Whether SIMNET comes before any DIS, early in a capture. A pipe cannot be read twice, so it is taken as DIS."""
    if not can_be_read_twice(path):
        return False
    finder = PacketFinder(port)
    for frame in islice(read_frames(path, lambda text: None), MAX_SNIFFED_FRAMES):
        packet = finder.find(frame)
        dialect = sure_dialect(packet.payload) if packet else None
        if dialect in (WireFormat.SIMNET, WireFormat.DIS):
            return dialect is WireFormat.SIMNET
    return False


def read_simnet(path: Path, port: int | None, warn: Tell) -> Iterator[Captured]:
    """As `capture.read_datagrams`, for SIMNET in frames or in UDP."""
    name, taken, others = name_of(path), 0, 0
    for time_ns, dialect, payload, source, destination, _ in read_packets(path, port, warn):
        if dialect is WireFormat.SIMNET:
            taken += 1
            yield Captured(time_ns, payload, source, destination)
        else:
            others += 1
    if not taken:
        raise UserError(f"{name}: found no SIMNET, only DIS. Convert it first, with `longhaul translate --to simnet`.")
    if others:
        warn(f"{name}: took its SIMNET, and left out {others:,} datagrams of DIS.")


def _raw_packet(time_ns: int, link_type: int, frame: bytes) -> CapturedPacket | None:
    type_or_length, payload = link_payload(link_type, frame) or (0, b"")
    if link_type in _LINUX_COOKED and type_or_length == _LINUX_COOKED_LLC:
        type_or_length = len(payload)
    datagram = ethernet.unwrap_payload(type_or_length, payload)
    return None if datagram is None else CapturedPacket(time_ns, WireFormat.SIMNET, datagram)


def _udp_packet(
    unpacker: Unpacker, frame: tuple[int, int, bytes], port: int | None, ports: dict[int, WireFormat]
) -> CapturedPacket | None:
    for time_ns, payload, source, destination in unpacker.datagrams([frame]):
        if port not in (None, destination[1]):
            return None
        if sure := sure_dialect(payload):
            ports[destination[1]] = sure
        dialect = ports.get(destination[1])
        if dialect is None and destination[1] == (port or USUAL_PORT):
            dialect = _likely_dialect(payload, is_named=port is not None)
        if dialect:
            return CapturedPacket(time_ns, dialect, payload, source, destination)
    return None


def write_packet(writer: CaptureWriter, packet: CapturedPacket, framing: Framing) -> None:
    """SIMNET frames come from a locally administered address that holds their first originator's site and host."""
    if packet.dialect is WireFormat.SIMNET and framing is not Framing.UDP:
        writer.write_frame(packet.time_ns, ethernet.wrap(packet.payload, b"\2\0" + packet.payload[4:8], framing))
    else:
        writer.write(packet.time_ns, packet.payload, packet.source, packet.destination)

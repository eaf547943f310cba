"""Checks of this host: its key, ports, interfaces and buffers. They send nothing."""

import errno
import os
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path
from shutil import disk_usage

from gateway.base.errors import UserError
from gateway.cli import this_host
from gateway.cli.checks.diagnosis import Diagnosis, Grade
from gateway.config.addresses import EVERYONE, HostPort
from gateway.config.model import Config, Lan
from gateway.host import binding, keys
from gateway.host.interfaces import Interface
from gateway.host.lan.receive_sockets import BUFFER_BYTES, is_broadcast

BUFFER_CAP = Path("/proc/sys/net/core/rmem_max")


def key(config: Config, identity: keys.Identity, running_as: str | None) -> Iterator[Diagnosis]:
    exposure = keys.exposure(config.site.key)
    yield Diagnosis(Grade.WARNING, exposure) if exposure else Diagnosis(Grade.OK, f"{config.site.key} is private.")
    if running_as not in (None, identity.fingerprint):
        yield Diagnosis(Grade.WARNING, f"The running gateway has another key, {running_as}. Run `longhaul reload`.")


def buffers() -> Iterator[Diagnosis]:
    """The cap is read, and not tried, because root is exempt from it and the gateway's user is not."""
    try:
        cap_bytes = int(BUFFER_CAP.read_text())
    except (OSError, ValueError):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
            cap_bytes = trial.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2
    if cap_bytes >= BUFFER_BYTES:
        yield Diagnosis(Grade.OK, f"Receive buffers may be {cap_bytes >> 20} MiB.")
    else:
        remedy = f"Run: sysctl -w net.core.rmem_max={BUFFER_BYTES}"
        yield Diagnosis(
            Grade.WARNING, f"Receive buffers are capped at {cap_bytes >> 10} kB, so a burst may be dropped. {remedy}"
        )


def port(table: str, listen: HostPort, protocol: str, setting: str = "listen") -> tuple[Diagnosis, bool]:
    """Whether a gateway could listen there, and whether the port is in use."""
    try:
        family, local = binding.look_up(table, *listen)
    except UserError as error:
        return Diagnosis(Grade.FAULT, str(error)), False
    try:
        with socket.socket(family, socket.SOCK_STREAM if protocol == "TCP" else socket.SOCK_DGRAM) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, protocol == "TCP")
            trial.bind(local)
    except OSError as error:
        refusal = binding.refusal(table, setting, local, error, protocol)
        return Diagnosis(Grade.FAULT, str(refusal)), error.errno == errno.EADDRINUSE
    return Diagnosis(Grade.OK, f"{protocol} {listen} is free."), False


def lan(settings: Lan, interfaces: Mapping[str, Interface]) -> Iterator[Diagnosis]:
    for grade, text in (*_attachment(settings, interfaces), *_wants(settings)):
        yield Diagnosis(grade, f'LAN "{settings.name}": {text}')


def _wants(settings: Lan) -> Iterator[tuple[Grade, str]]:
    if settings.is_raw and not _may_use_raw_sockets():
        yield Grade.WARNING, "raw Ethernet needs CAP_NET_RAW, which this user lacks. The gateway's user must have it."
    if settings.record is not None:
        nearest = next(each for each in (settings.record, *settings.record.absolute().parents) if os.path.exists(each))
        wanted_mb, free_mb = settings.record_files * settings.record_file_bytes / 1e6, disk_usage(nearest).free / 1e6
        if free_mb < wanted_mb:
            yield Grade.WARNING, f"recording may take {wanted_mb:,.0f} MB, and {nearest} has {free_mb:,.0f} MB free."


def _attachment(settings: Lan, interfaces: Mapping[str, Interface]) -> Iterator[tuple[Grade, str]]:
    if settings.listen is not None:
        if this_host.lacks_address(settings.listen):
            yield Grade.FAULT, this_host.not_ours(settings.listen)
        else:
            yield Grade.OK, f"{settings.listen} is this host's."
        yield from ((Grade.FAULT, f"there is no route to {each}.") for each in settings.send_to if not _has_route(each))
    elif (interface := interfaces.get(settings.interface or "")) is None:
        yield Grade.FAULT, this_host.no_such_interface(settings.interface or "", interfaces)
    elif not interface.up:
        yield Grade.FAULT, f"{interface.name} is down, or has no carrier. Check the cable, and `ip link`."
    elif interface.address is None and not settings.is_raw:
        yield Grade.FAULT, f"{interface.name} has no IPv4 address. Give it one on the simulators' subnet."
    else:
        yield (
            Grade.OK,
            f"{interface.name} is up, as {interface.address or 'raw Ethernet'}, with an MTU of {interface.mtu}.",
        )


def lan_port(settings: Lan) -> Iterator[Diagnosis]:
    """Whether a gateway could have the LAN's port. The trial takes no datagram from a program that has it now."""
    if settings.is_raw:
        return
    local = settings.listen or HostPort(settings.multicast or EVERYONE, settings.port)
    is_shared = settings.listen is None or is_broadcast(local.host)
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as trial:
            for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
                trial.setsockopt(socket.SOL_SOCKET, option, is_shared)
            if settings.interface:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, settings.interface.encode())
            trial.bind(local)
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):  # a missing interface or address has its own diagnosis
            refusal = binding.refusal(f'LAN "{settings.name}"', "listen" if settings.listen else "port", local, error)
            yield Diagnosis(Grade.FAULT, str(refusal))


def _may_use_raw_sockets() -> bool:
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
    except OSError:
        return False
    return True


def _has_route(destination: HostPort) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        return trial.connect_ex(destination) == 0

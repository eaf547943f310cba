"""What the host counts, beside the engine's own snapshot. Counts run from the start of the process."""

import errno
from dataclasses import dataclass, field
from enum import IntEnum

from gateway.base.snapshot import Histogram

LAG_BOUNDS_S = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)


class Unsent(IntEnum):
    """Why the kernel did not take a datagram. A member's name in lower case is its metric label."""

    UNREACHABLE = 0  # the interface is down, or there is no route
    NO_ROOM = 1  # the interface is slower than the traffic
    TOO_BIG = 2
    FORBIDDEN = 3  # by this host's firewall
    OTHER = 4

    @staticmethod
    def of(error: OSError) -> "Unsent":
        return _REASONS.get(error.errno or 0, Unsent.OTHER)


_REASONS = {
    **dict.fromkeys(
        (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH, errno.ENODEV, errno.ENXIO, errno.EADDRNOTAVAIL),
        Unsent.UNREACHABLE,
    ),
    **dict.fromkeys((errno.EAGAIN, errno.ENOBUFS, errno.ENOMEM), Unsent.NO_ROOM),
    **dict.fromkeys((errno.EPERM, errno.EACCES), Unsent.FORBIDDEN),
    errno.EMSGSIZE: Unsent.TOO_BIG,
}


@dataclass(slots=True)
class LanCounters:
    name: str
    up: bool = False
    echoes: int = 0
    foreign: int = 0  # datagrams from another of the host's networks
    is_contested: bool = False  # another program listens for unicast on its port
    kernel_drops: int = 0
    unsent: dict[Unsent, int] = field(default_factory=lambda: dict.fromkeys(Unsent, 0))
    dropped_lately: bool = False  # by the kernel, in the last minute
    recording: bool | None = None  # None: not asked for. False: asked for, and failing
    recorded: int = 0  # datagrams
    unrecorded: int = 0


@dataclass(slots=True)
class WanCounters:
    kernel_drops: int = 0
    icmp_errors: int = 0
    tcp_refused: int = 0  # callers that were closed before they proved a key
    unsent: dict[Unsent, int] = field(default_factory=lambda: dict.fromkeys(Unsent, 0))
    dropped_lately: bool = False  # by the kernel, in the last minute


@dataclass(slots=True)
class Reloads:
    applied: int = 0
    failed: int = 0
    error: str | None = None  # why the last reload failed, if it did


@dataclass(frozen=True, slots=True)
class InterfaceCounters:
    """The kernel's own counts, for all of an interface's traffic. They run from when the interface was made."""

    name: str
    received_bytes: int = 0
    sent_bytes: int = 0
    received_packets: int = 0
    sent_packets: int = 0
    receive_errors: int = 0
    send_errors: int = 0
    receive_drops: int = 0
    send_drops: int = 0
    qdisc_drops: int = 0
    qdisc_overlimits: int = 0
    qdisc_backlog_bytes: int = 0


@dataclass(frozen=True, slots=True)
class HostCounters:
    lans: tuple[LanCounters, ...]
    wan: WanCounters
    lag: Histogram  # how long after its deadline the engine ran, within LAG_BOUNDS_S
    reloads: Reloads = field(default_factory=Reloads)
    interfaces: tuple[InterfaceCounters, ...] = ()  # those of the LANs, and those that lead to peers

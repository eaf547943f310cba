"""The DIS datagrams of a capture, on a clock that never runs backwards, with an account of what was left out."""

from collections import Counter
from collections.abc import Callable, Iterator

from gateway.base.errors import UserError
from gateway.wire.capture.clock import SteadyClock
from gateway.wire.capture.files import AnyPath, Tell, log_warning, name_of, read_frames
from gateway.wire.capture.packets import Captured, Unpacker
from gateway.wire.capture.ports import PortChooser, is_surely_dis

_MAX_PORTS_LISTED = 8


def read_datagrams(
    path: AnyPath,
    port: int | None = None,
    warn: Tell = log_warning,
    note: Tell = lambda text: None,
    is_sure: Callable[[bytes], bool] = is_surely_dis,
) -> Iterator[Captured]:
    """Every whole datagram to a port that carries DIS, or to `port`. There is at least one, or else a UserError.

    `note` is told of each port as it is chosen. `is_sure` recognises a payload that proves its port, in any dialect.
    """
    name = name_of(path)
    unpacker, clock = Unpacker(), SteadyClock()
    chooser = PortChooser(port, is_sure, lambda chosen: note(f"{name}: reading UDP port {chosen}."))
    datagram = None
    for datagram in chooser.select(unpacker.datagrams(read_frames(path, warn))):
        time_ns = clock.steady(datagram[0])
        yield datagram if time_ns == datagram[0] else datagram._replace(time_ns=time_ns)
    if datagram is None:
        raise UserError(" ".join([f"{name}: {_why_nothing(port, chooser, unpacker)}", *_losses(unpacker, set())]))
    for text in _losses(unpacker, chooser.chosen):
        warn(f"{name}: {text}")
    if chooser.left_out and port is None:
        warn(
            f"{name}: took UDP port {', '.join(map(str, sorted(chooser.chosen)[:_MAX_PORTS_LISTED]))} as DIS, and left "
            f"out the datagrams to port {_listing(chooser.left_out)}. Use --port to choose for yourself."
        )
    clock.report(name, warn)


def _listing(ports: Counter[int]) -> str:
    listed = ", ".join(f"{port} ({count:,})" for port, count in ports.most_common(_MAX_PORTS_LISTED))
    return listed + (f" and {len(ports) - _MAX_PORTS_LISTED:,} more" if len(ports) > _MAX_PORTS_LISTED else "")


def _why_nothing(port: int | None, chooser: PortChooser, unpacker: Unpacker) -> str:
    if not chooser.left_out:
        remedy = "" if unpacker.cut_short else " Record on the interface that the simulators use."
        return f"there is no whole UDP datagram in this capture.{remedy}"
    problem = "found no DIS" if port is None else f"nothing was sent to UDP port {port}"
    return f"{problem}. It has datagrams to UDP port {_listing(chooser.left_out)}. Name the right one with --port."


def _losses(unpacker: Unpacker, ports: set[int]) -> Iterator[str]:
    if cut := sum(count for port, count in unpacker.cut_short.items() if port in ports or not ports):
        yield f"Datagrams left out because only their start was captured: {cut:,}. Capture with `-s 0`."
    if incomplete := unpacker.fragments.incomplete:
        yield (
            f"Datagrams left out because fragments are missing: {incomplete:,}. "
            "A capture filter on a port drops fragments, so filter on `udp` alone."
        )
    if unpacker.unknown_links:
        yield (
            f"Packets of link type {_listing(unpacker.unknown_links)} were left out. "
            "Capture as Ethernet, Linux cooked, loopback or raw IP."
        )

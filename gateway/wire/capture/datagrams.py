"""The DIS datagrams of a capture, on a clock that never runs backwards, with an account of what was left out."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Tell
from gateway.wire import dis
from gateway.wire.capture.files import AnyPath, log_warning, name_of
from gateway.wire.capture.folders import heard_frames
from gateway.wire.capture.loggers import MAX_TIME_NS
from gateway.wire.capture.packets import Captured, Unpacker

_MAX_DISORDER_NS = SECOND

USUAL_PORT = 3000
LOOK_AHEAD = 2048  # datagrams that wait, in order, for an earlier one's port to prove itself

_LAST_FAMILY = 13
_LEAST_LIKENESSES = 3
# One DNS query in 64 begins exactly like an Entity State PDU whose length field is zero.
_NAME_SERVICE_PORTS = frozenset({53, 137, 5353, 5355})

_MAX_PORTS_LISTED = 8


class SteadyClock:
    """A capture's times, made never to run backwards.

    A small step back is disorder among interfaces, and time stands still for it.

    A large one is a clock that was set, or two files joined. All that follows is moved, so that it keeps its pace.
    Such moves add up, and time stands still for good where pcap ends, well short of what 64 bits hold.
    """

    def __init__(self) -> None:
        self._latest_ns = self._shift_ns = self._steps = 0

    def steady(self, time_ns: int) -> int:
        ahead_ns = time_ns + self._shift_ns - self._latest_ns
        if ahead_ns < 0:
            self._steps += 1
            self._shift_ns -= ahead_ns if ahead_ns < -_MAX_DISORDER_NS else 0
            return self._latest_ns
        if ahead_ns >= self._shift_ns:  # the clock is back where it was, so the step was a few stray stamps
            self._shift_ns = 0
        time_ns += self._shift_ns
        self._latest_ns = time_ns if time_ns < MAX_TIME_NS else MAX_TIME_NS - 1
        return self._latest_ns

    def report(self, name: str, warn: Tell) -> None:
        if self._steps:
            warn(f"{name}: time steps backwards at {self._steps:,} of its packets. They are taken in the file's order.")


def _has_standard_header(payload: bytes) -> bool:
    return (
        len(payload) >= dis.HEADER_BYTES
        and 1 <= payload[0] <= 7
        and 1 <= payload[2] <= dis.LAST_STANDARD_TYPE
        and payload[3] <= _LAST_FAMILY
    )


def is_surely_dis(payload: bytes) -> bool:
    """A standard PDU that fills the datagram, or is followed by another. Random bytes pass about once in 10^7."""
    length = int.from_bytes(payload[8:10])
    if not _has_standard_header(payload) or length < dis.HEADER_BYTES:
        return False
    return any(
        end == len(payload) or (payload[end : end + 2] == payload[:2] and _has_standard_header(payload[end:]))
        for end in (length, length + -length % 8)
    )


def _is_like_dis(datagram: Captured) -> bool:
    payload = datagram.payload
    if len(payload) < dis.HEADER_BYTES or not 4 <= payload[0] <= 7:
        return False
    if datagram.source[1] in _NAME_SERVICE_PORTS or datagram.destination[1] in _NAME_SERVICE_PORTS:
        return False
    return _has_standard_header(payload) or int.from_bytes(payload[8:10]) == len(payload)


class PortChooser:
    """Passes on the datagrams to one given port, or to every port that turns out to carry DIS.

    The choice is made for a destination port, never for a datagram, so that malformed and private PDUs come through
    with the rest. One PDU whose length adds up settles it. Failing that, most of a port's datagrams must begin like
    DIS.
    """

    def __init__(self, port: int | None, is_sure: Callable[[bytes], bool], on_choice: Callable[[int], object]) -> None:
        self.chosen: set[int] = set() if port is None else {port}
        self.left_out: Counter[int] = Counter()
        self._is_searching = port is None
        self._is_sure = is_sure
        self._on_choice = on_choice
        self._seen: Counter[int] = Counter()
        self._likenesses: Counter[int] = Counter()

    def select(self, datagrams: Iterable[Captured]) -> Iterator[Captured]:
        chosen = self.chosen
        waiting: deque[Captured] = deque()
        for datagram in datagrams:
            if datagram[3][1] not in chosen:
                self._weigh(datagram)
            elif not waiting:
                yield datagram
                continue
            waiting.append(datagram)
            while waiting and (waiting[0][3][1] in chosen or len(waiting) > LOOK_AHEAD):
                if self._admits(first := waiting.popleft()):
                    yield first
        yield from filter(self._admits, waiting)

    def _weigh(self, datagram: Captured) -> None:
        if not self._is_searching:
            return
        port = datagram.destination[1]
        self._seen[port] += 1
        self._likenesses[port] += _is_like_dis(datagram)
        likenesses = self._likenesses[port]
        if port == USUAL_PORT:
            is_likely = likenesses > 0
        else:
            is_likely = likenesses >= _LEAST_LIKENESSES and 2 * likenesses > self._seen[port]
        if is_likely or self._is_sure(datagram.payload):
            self.chosen.add(port)
            self._on_choice(port)

    def _admits(self, datagram: Captured) -> bool:
        port = datagram.destination[1]
        if port not in self.chosen:
            self.left_out[port] += 1
        return port in self.chosen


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
    for datagram in chooser.select(unpacker.datagrams(heard_frames(path, warn))):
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

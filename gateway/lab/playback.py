"""Standing in for a simulator on a real LAN: playing datagrams at their times, and recording what is heard."""

import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, SECOND
from gateway.host.lan.ethernet import EthernetSocket
from gateway.host.lan.udp import UdpLanSocket
from gateway.wire.capture import CaptureWriter

Sockets = UdpLanSocket | EthernetSocket

_MAX_BATCH = 256
_NAP_NS = 100 * MILLISECOND  # how soon a request to stop is noticed
_DRAIN_S = 5.0


@dataclass(slots=True)
class PlaybackCounts:
    datagrams: int = 0
    payload_bytes: int = 0
    elapsed_ns: int = 0
    worst_lag_ns: int = 0

    def add(self, payload: bytes) -> None:
        self.datagrams += 1
        self.payload_bytes += len(payload)

    def __str__(self) -> str:
        plural = "" if self.datagrams == 1 else "s"
        return f"{self.datagrams:,} datagram{plural} ({self.payload_bytes:,} bytes) in {self.elapsed_ns / SECOND:.1f} s"


@dataclass(slots=True)
class Stop:
    requested: bool = False


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Turn Ctrl-C, SIGTERM and a hang-up into a request, so that work ends between datagrams and files are whole.

    Work that is stuck, such as on a silent pipe, is interrupted by another signal a second or more later.
    """
    stop, asked_s = Stop(), 0.0

    def request(*_: object) -> None:
        nonlocal asked_s
        if not stop.requested:
            stop.requested, asked_s = True, time.monotonic()
        elif time.monotonic() > asked_s + 1:
            raise KeyboardInterrupt

    wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # Under nohup, a hang-up is ignored on purpose.
    numbers = [each for each in wanted if (each, signal.getsignal(each)) != (signal.SIGHUP, signal.SIG_IGN)]
    before = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Session:
    """The clock of one run, and the tasks that fall due each second."""

    def __init__(self, lan: Sockets, each_second: Callable[[PlaybackCounts], object]) -> None:
        self.tally = PlaybackCounts()
        self.start_ns = time.monotonic_ns()
        self._lan, self._each_second = lan, each_second
        self._chores_ns = SECOND

    def tick(self) -> int:
        elapsed_ns = self.tally.elapsed_ns = time.monotonic_ns() - self.start_ns
        if elapsed_ns >= self._chores_ns:
            self._chores_ns = elapsed_ns + SECOND
            self._lan.refresh()
            self._each_second(self.tally)
        return elapsed_ns


def play(
    lan: Sockets, traffic: Iterable[tuple[int, bytes]], stop: Stop, show: Callable[[PlaybackCounts], object]
) -> PlaybackCounts:
    """Send each payload at its time, counted from now. One that is already late goes at once, and none is skipped."""
    session = _Session(lan, show)
    tally = session.tally
    due: list[bytes] = []

    def flush() -> None:
        if due:
            lan.send(Batch.of(due))
            lan.drain(_DRAIN_S)
            due.clear()

    for time_ns, payload in traffic:
        if len(due) >= _MAX_BATCH or time_ns > session.tick():
            flush()
            while not stop.requested and (wait_ns := time_ns - session.tick()) > 0:
                time.sleep(min(wait_ns, _NAP_NS) / SECOND)
        if stop.requested:
            break
        tally.worst_lag_ns = max(tally.worst_lag_ns, tally.elapsed_ns - time_ns)
        tally.add(payload)
        due.append(payload)
    flush()
    session.tick()
    return tally


def record(
    lan: Sockets, writer: CaptureWriter, limit_ns: int, stop: Stop, show: Callable[[PlaybackCounts], object]
) -> PlaybackCounts:
    """Write what arrives, with the kernel's arrival times. The file is brought up to date every second."""

    def each_second(tally: PlaybackCounts) -> None:
        writer.flush()
        show(tally)

    session = _Session(lan, each_second)
    epoch_ns = time.time_ns() - time.monotonic_ns()
    while True:
        left_ns = 0 if stop.requested else limit_ns - session.tick()
        lan.wait(min(left_ns, _NAP_NS) / SECOND)
        written = _write_arrivals(lan, writer, epoch_ns)
        for _, payload in written:
            session.tally.add(payload)
        # What had arrived by the end is still taken, however busy the LAN remains.
        is_behind = lan.more and written and written[-1][0] < session.start_ns + session.tally.elapsed_ns
        if left_ns <= 0 and not is_behind:
            lan.refresh()
            return session.tally


def _write_arrivals(lan: Sockets, writer: CaptureWriter, epoch_ns: int) -> list[tuple[int, bytes]]:
    """Raw frames are kept whole, with their own addresses and framing."""
    if isinstance(lan, EthernetSocket):
        frames = lan.receive_frames()
        for time_ns, frame in frames:
            writer.write_frame(time_ns + epoch_ns, frame)
        return frames
    batch = lan.receive()
    datagrams, destination = list(batch), lan.destinations[0]
    for (time_ns, payload), source in zip(datagrams, batch.spans["source"].tolist(), strict=True):
        sender = socket.inet_ntoa((source >> 16).to_bytes(4)), source & 0xFFFF
        writer.write(time_ns + epoch_ns, payload, sender, destination)
    return datagrams

"""Traffic whose true positions are known, and a comparer that has been given it."""

from collections.abc import Iterable, Sequence
from typing import Any

from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.compare.comparer import Comparer
from tests.support import pdus

Datagrams = list[tuple[int, bytes]]

DELAY_NS = 50 * MILLISECOND
SPEED_MPS = 10.0


def state(number: int, time_s: float = 0, aside_m: float = 0, speed_mps: float = SPEED_MPS, **fields: Any) -> bytes:
    """A vehicle that drives east along the equator, where it is at that time."""
    return pdus.tank(number, time_s, speed_mps, aside_m, **fields)


def drive(numbers: Sequence[int], seconds: int, **options: Any) -> Datagrams:
    """A report from each vehicle every second."""
    return [(second * SECOND, state(number, second, **options)) for second in range(seconds) for number in numbers]


def message(pdu_type: int, number: int, size: int = 96) -> bytes:
    return bytes([7, 1, pdu_type, 2]) + (2 * number).to_bytes(4) + size.to_bytes(2) + bytes(size - 10)


def later(datagrams: Iterable[tuple[int, bytes]], by_ms: float = 0) -> Datagrams:
    """As the far LAN hears them: after the path's delay, and a while more."""
    return [(time_ns + DELAY_NS + round(by_ms * MILLISECOND), payload) for time_ns, payload in datagrams]


def compared(sent: Datagrams, received: Datagrams, **options: Any) -> Comparer:
    comparer = Comparer(DELAY_NS, **options)
    seconds: dict[int, tuple[Datagrams, Datagrams]] = {}
    for side, datagrams in enumerate((sent, received)):
        for datagram in sorted(datagrams, key=lambda each: each[0]):
            seconds.setdefault(datagram[0] // SECOND, ([], []))[side].append(datagram)
    for second in range(max(seconds) + 1):
        near, far = seconds.get(second, ([], []))
        comparer.sent(near)
        comparer.received(far)
        comparer.advance((second + 1) * SECOND)
    return comparer

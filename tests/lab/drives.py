"""Traffic whose true positions are known, and a comparer that has been given it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.compare.comparer import Comparer
from gateway.wire import dis

Datagrams = list[tuple[int, bytes]]

DELAY_NS = 50 * MILLISECOND
EQUATOR_M = 6_378_137.0
SPEED_MPS = 10.0


def state(number: int, time_s: float = 0, aside_m: float = 0, speed_mps: float = SPEED_MPS, **fields: Any) -> bytes:
    """A vehicle that drives east along the equator, where it is at that time."""
    pdu = np.zeros(1, dis.ENTITY_STATE)
    location = EQUATOR_M, speed_mps * time_s, 10 * (number % 1000) + aside_m
    usual = {
        "version": 7,
        "exercise": 1,
        "pdu_type": 1,
        "family": 1,
        "length": pdu.itemsize,
        "algorithm": 2,
        "force": 1,
    }
    usual |= {"id": (1, 1 + number // 60_000, number % 60_000), "timestamp": int(time_s % 3600 * 2**31 / 3600) << 1}
    for name, value in (usual | {"location": location, "velocity": (0, speed_mps, 0)} | fields).items():
        pdu[name] = value
    return pdu.tobytes()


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

"""Finds the Signal that each one on the far LAN stands for, since recoding changes its audio and rounds its stamp."""

from collections import deque

from gateway.base.recent import Recent
from gateway.lab.simulated_lan import Datagram
from gateway.wire import dis, stamps, status

STAMP_TICKS = 5 * stamps.SECOND_TICKS // 1000  # the most by which the two stamps differ
MAX_AWAITED, MAX_ALIKE = 2**16, 1024


class Originals:
    def __init__(self) -> None:
        self._sent: Recent[tuple[bytes, int], deque[bytes]] = Recent(MAX_AWAITED)  # by header, and by stamp roughly

    def note(self, sent: list[Datagram]) -> None:
        for _, signal in sent:
            if status.is_voice(signal):
                key = status.unstamped_header(signal), _ticks(signal) // STAMP_TICKS
                self._sent[key] = alike = self._sent.get(key) or deque(maxlen=MAX_ALIKE)
                alike.append(signal)

    def restore(self, received: list[Datagram]) -> list[Datagram]:
        return [
            (time_ns, self._original(signal) if status.is_voice(signal) else signal) for time_ns, signal in received
        ]

    def _original(self, signal: bytes) -> bytes:
        header, ticks = status.unstamped_header(signal), _ticks(signal)
        near = [alike for step in (-1, 0, 1) if (alike := self._sent.get((header, ticks // STAMP_TICKS + step)))]
        for alike in near:
            if signal in alike:
                alike.remove(signal)
                return signal
        nearest = min(near, key=lambda alike: abs(_ticks(alike[0]) - ticks), default=None)
        return nearest.popleft() if nearest and abs(_ticks(nearest[0]) - ticks) <= STAMP_TICKS else signal


def _ticks(signal: bytes) -> int:
    return dis.stamp_of(signal) >> 1

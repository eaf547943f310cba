"""The demo from start to end: set up, play the battle in real time, wait for the last shots, and sum up."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.base.collector import keep_pauses_short
from gateway.base.kernel import compile_now
from gateway.lab.compare.reports import find_pdus
from gateway.lab.demo.display import Display, Programme
from gateway.lab.demo.gauges import GaugeReading, Gauges
from gateway.lab.demo.rig import Rig, Stopped, set_up
from gateway.lab.playback import Stop, stop_on_signals
from gateway.lab.traffic import battle
from gateway.world.dead_reckoning import reckon_all

_TURN_S = 0.002
_MAX_BATCH = 500
_MAX_LINGER_NS = 8 * SECOND


def run(programme: Programme) -> bool:
    """Returns whether it ran to its end."""
    display = Display(programme)
    display.introduce()
    with stop_on_signals() as stop:
        try:
            with set_up(programme.line, programme.seed, stop, display.say) as rig:
                compile_now(find_pdus)
                compile_now(reckon_all)
                keep_pauses_short()  # a pause in the battle would show up as the gateways' error
                stage = _Stage(programme, rig, stop)
                with display.live() as update:
                    reading = stage.play(update)
                reading = stage.linger(reading)
                display.sum_up(reading, stage.troubles())
        except Stopped:
            display.say("Stopped before the battle began.")
    return not stop.requested


class _Stage:
    """The simulators of the near LAN, and a listener on the far one."""

    def __init__(self, programme: Programme, rig: Rig, stop: Stop) -> None:
        self._rig, self._stop = rig, stop
        self._end_ns = to_ns(programme.seconds)
        self._gauges = Gauges(to_ns(programme.line.delay_s))
        self._traffic: Iterator[tuple[int, bytes]] = battle(
            programme.entities, programme.seconds, programme.seed, nets=programme.nets, speech=programme.speech
        )
        self._next = next(self._traffic, None)
        self._worst_lag_ns = 0
        self._setup_bytes = rig.line.outward_bytes
        self._start_ns = time.monotonic_ns()

    def play(self, update: Callable[[GaugeReading], object]) -> GaugeReading:
        reading_ns = SECOND
        while not self._stop.requested and self._now_ns() < self._end_ns:
            if not self._send_due():
                time.sleep(_TURN_S)
            self._listen()
            if reading_ns <= self._now_ns() < self._end_ns:
                update(self._read())
                reading_ns = (self._now_ns() // SECOND + 1) * SECOND
        self._send_due()
        return self._read()

    def linger(self, last: GaugeReading) -> GaugeReading:
        """Shots that are on their way still count. The other figures stay as they were when the battle ended."""
        latest, give_up_ns = last, self._now_ns() + (SECOND if self._stop.requested else _MAX_LINGER_NS)
        while (latest.shots.lost or latest.speech.lost) and self._now_ns() < give_up_ns:
            self._rig.far_lan.wait(0.05)
            latest = self._read()
        return replace(last, shots=latest.shots, speech=latest.speech)

    def troubles(self) -> Iterator[str]:
        """What went wrong in the demo's own measuring, for which the gateways should not be blamed."""
        self._rig.far_lan.refresh()
        if self._worst_lag_ns > 250 * MILLISECOND:
            lag_s = self._worst_lag_ns / SECOND
            yield f"This machine was too busy to keep time, and played the battle up to {lag_s:.1f} s late."
        if drops := self._rig.far_lan.counters.kernel_drops:
            yield f"The demo's listener missed {drops:,} datagrams on the far LAN."

    def _now_ns(self) -> int:
        return time.monotonic_ns() - self._start_ns

    def _send_due(self) -> bool:
        """Returns whether more is due already."""
        now_ns, due = self._now_ns(), list[bytes]()
        while self._next and self._next[0] <= now_ns and len(due) < _MAX_BATCH:
            self._worst_lag_ns = max(self._worst_lag_ns, now_ns - self._next[0])
            due.append(self._next[1])
            self._next = next(self._traffic, None)
        if due:
            self._gauges.sent(self._now_ns(), due)
            self._rig.near_lan.send(Batch.of(due))
        return len(due) == _MAX_BATCH

    def _listen(self) -> None:
        lan = self._rig.far_lan
        while lan.wait(0):
            self._gauges.received([(time_ns - self._start_ns, payload) for time_ns, payload in lan.receive()])
            if not lan.more:
                return

    def _read(self) -> GaugeReading:
        for each in self._rig.gateways:
            each.require_running()
        now_ns = self._now_ns()
        self._listen()
        return self._gauges.read(now_ns, self._rig.line.outward_bytes - self._setup_bytes)

"""Plays a battle through a carrier in real time, and compares the two LANs afterwards."""

import gc
import time
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gateway.base.batch import IP_UDP_BYTES, Batch
from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.host.lan.udp import UdpLanSocket
from gateway.lab.compare.comparer import Comparer, Comparison
from gateway.lab.demo.rig import loopback_lan
from gateway.lab.plan import words
from tests.bench.carriers import Carrier
from tests.bench.processes import cpu_s, peak_bytes
from tests.bench.tables import Row
from tests.bench.traffic import Battle

TICK_NS = MILLISECOND
MAX_BURST = 1024
MAX_LATE_NS = 2 * SECOND  # after which the rest is not played
LINGER_NS = SECOND // 2
MAX_ERROR_M, MAX_MISSING = 0.25, 0.002  # of a faithful picture


@dataclass(frozen=True)
class Run:
    """Of the time after the warm-up."""

    pdus_a_second: float
    cores: list[float]  # the share of a core that each process used
    peak_bytes: int  # of the largest process
    line_bytes_a_pdu: float
    comparison: Comparison

    @property
    def cpu_s_a_pdu(self) -> float:
        return sum(self.cores) / self.pdus_a_second

    @property
    def core_shares(self) -> str:
        return ", ".join(f"{share:.0%}" for share in self.cores)

    @property
    def is_faithful(self) -> bool:
        picture = self.comparison.picture
        if self.comparison.events.lost or not picture or not picture.moving_error_m:
            return False
        return picture.missing_later <= MAX_MISSING and picture.moving_error_m.mean <= MAX_ERROR_M

    @property
    def quality(self) -> Row:
        events, picture = self.comparison.events, self.comparison.picture
        latency_s, error_m = events.latency_s, picture and picture.moving_error_m
        return {
            "Event latency: median, 99%": ", ".join(map(words.duration, (latency_s.p50, latency_s.p99)))
            if latency_s
            else "none arrived",
            "Events lost": f"{events.lost:,} of {events.sent:,}",
            "Mean error": words.distance(error_m.mean) if error_m else "no picture",
            "Missing": f"{picture.missing_later:.1%}" if picture else "all",
        }


class _Simulators:
    """Both LANs. While the battle runs they make no Python object for a PDU, so that they leave the cores free."""

    def __init__(self, battle: Battle, near: UdpLanSocket, far: UdpLanSocket) -> None:
        self._near, self._far = near, far
        self.warm_ns, self.end_ns = to_ns(battle.warm_up_s), to_ns(battle.warm_up_s + battle.measured_s)
        self._due_ns = battle.datagrams.spans["time_ns"].copy()
        self._sent = Batch(battle.datagrams.data, battle.datagrams.spans.copy())  # gets the real times of sending
        self._heard: list[Batch] = []
        self.played = 0
        self._start_ns = time.monotonic_ns()

    @property
    def now_ns(self) -> int:
        return time.monotonic_ns() - self._start_ns

    def play(self, until_ns: int) -> None:
        last = int(self._due_ns.searchsorted(until_ns))
        while (now_ns := self.now_ns) < until_ns + (MAX_LATE_NS if self.played < last else 0):
            due = min(int(self._due_ns.searchsorted(now_ns)), last)
            if len(spans := self._sent.spans[self.played : min(due, self.played + MAX_BURST)]):
                spans["time_ns"] = now_ns
                self._near.send(Batch(self._sent.data, spans))
                self.played += len(spans)
            self._listen()
            if self.played >= due and not self._far.more:
                time.sleep(max(now_ns + TICK_NS - self.now_ns, 0) / SECOND)

    def _listen(self) -> None:
        if len(batch := self._far.receive()):
            spans, width = batch.spans.copy(), int(batch.spans["size"].max())
            rows = sliding_window_view(batch.data, width)[spans["start"]]
            spans["start"] = width * np.arange(len(spans))
            spans["time_ns"] -= self._start_ns
            self._heard.append(Batch(rows.ravel(), spans))

    def relay_bytes(self) -> int:
        return int(self._sent.spans["size"][: self.played].sum()) + IP_UDP_BYTES * self.played

    def compare(self) -> Comparison:
        comparer, heard = Comparer(0, excused=[(0, self.warm_ns)]), self._heard[::-1]
        sent = self._sent.spans[: self.played]
        ends_ns = [*range(SECOND, self.end_ns, SECOND), self.end_ns]
        for end_ns, spans in zip(ends_ns, np.split(sent, sent["time_ns"].searchsorted(ends_ns[:-1])), strict=True):
            comparer.sent(Batch(self._sent.data, spans))
            while heard and (heard[-1].spans["time_ns"][0] < end_ns or end_ns == self.end_ns):
                comparer.received(heard.pop())
            comparer.advance(end_ns)
        return comparer.result(excusing=True)


def run(battle: Battle, carrier: Carrier) -> Run:
    gc.disable()  # a collection would pause the simulators
    try:
        with loopback_lan(carrier.near_port, hear=False) as near, loopback_lan(carrier.far_port, hear=True) as far:
            return _measure(_Simulators(battle, near, far), carrier)
    finally:
        gc.enable()


def _measure(simulators: _Simulators, carrier: Carrier) -> Run:
    line_bytes = carrier.line_bytes or simulators.relay_bytes
    simulators.play(simulators.warm_ns * 9 // 10)  # asking a gateway for its counters costs CPU, so it is done early
    early_pdus, early_bytes = simulators.played, line_bytes()
    simulators.play(simulators.warm_ns)
    from_ns, warm_pdus, warm_s = simulators.now_ns, simulators.played, np.array([*map(cpu_s, carrier.pids)])
    simulators.play(simulators.end_ns)
    used_s, elapsed_s = [*map(cpu_s, carrier.pids)] - warm_s, (simulators.now_ns - from_ns) / SECOND
    pdus = simulators.played
    simulators.play(simulators.now_ns + 20 * MILLISECOND)  # for the last PDUs, and too short for heartbeats to matter
    line_bytes_a_pdu = (line_bytes() - early_bytes) / (pdus - early_pdus)
    simulators.play(simulators.now_ns + LINGER_NS)
    peak = max(map(peak_bytes, carrier.pids))
    return Run((pdus - warm_pdus) / elapsed_s, list(used_s / elapsed_s), peak, line_bytes_a_pdu, simulators.compare())

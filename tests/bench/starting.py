"""An idle gateway's CPU, and the time to start.

Idle is two linked gateways, each with a silent LAN, over 10 s; the figure is the busier one's. The times are each the
median of five runs, with the kernels already compiled. A gateway is ready when its log says so.
"""

import time
from collections.abc import Callable
from statistics import median

from gateway.lab.plan import words
from tests.bench import carriers
from tests.bench.processes import cpu_s, longhaul
from tests.bench.tables import Row
from tests.support.gateways import Gateway

RUNS = 5
SETTLING_S, IDLE_S = 2, 10


def measure(scale: float) -> list[Row]:
    with carriers.sites() as (near, _):
        near.write_config()
        times = {
            "`run`, until ready": (_median(lambda: _start(near)), "3 s"),
            "`--help`": (_median(lambda: _answer("--help")), "0.5 s"),
            "`check`": (_median(lambda: _answer("check", near.config)), "0.5 s"),
        }
    return [
        {"What": "Idle", "Time": "", "CPU": f"{_idle_share():.2%} of a core", "Limit": "1%"},
        *(
            {"What": what, "Time": words.duration(wall_s), "CPU": words.duration(used_s), "Limit": limit}
            for what, ((wall_s, used_s), limit) in times.items()
        ),
    ]


def _idle_share() -> float:
    with carriers.longhaul() as carrier:
        time.sleep(SETTLING_S)
        before_s = [cpu_s(pid) for pid in carrier.pids]
        time.sleep(IDLE_S)
        return max(cpu_s(pid) - then_s for pid, then_s in zip(carrier.pids, before_s, strict=True)) / IDLE_S


def _median(run: Callable[[], tuple[float, float]]) -> tuple[float, ...]:
    return tuple(map(median, zip(*(run() for _ in range(RUNS)), strict=True)))


def _start(gateway: Gateway) -> tuple[float, float]:
    began_s = time.monotonic()
    gateway.start()
    gateway.wait_until_ready()
    taken_s = time.monotonic() - began_s, cpu_s(gateway.process.pid)
    gateway.stop()
    return taken_s


def _answer(*arguments: object) -> tuple[float, float]:
    finished = longhaul(*arguments)
    return finished.wall_s, finished.cpu_s

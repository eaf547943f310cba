"""The speed and memory of `plan`.

It plans a battle of 1,000 vehicles at 56 kbit/s, and start-up is included. It should run at ten times real time, and a
capture ten times as long should take at most twice the memory. The last two runs write every output.
"""

import tempfile
from pathlib import Path

from gateway.lab.plan import words
from tests.bench import traffic
from tests.bench.processes import longhaul
from tests.bench.tables import Row, megabytes, note

ENTITIES = 1000
RUNS = (120, False), (60, True), (600, True)  # the capture's seconds, and whether to write every output


def measure(scale: float) -> list[Row]:
    longhaul("plan", traffic.capture(4, 1), "--rate=56kbit")  # it has kernels of its own to compile
    return [_plan(round(scale * seconds, 1), writes) for seconds, writes in RUNS]


def _plan(seconds: float, writes: bool) -> Row:
    capture = traffic.capture(ENTITIES, seconds)
    note(f"{seconds:g} s of battle")
    with tempfile.TemporaryDirectory() as folder:
        outputs = ["--write", Path(folder, "far.pcap"), "--html", Path(folder, "plan.html")] if writes else []
        run = longhaul("plan", capture, "--rate=56kbit", "--json", *outputs)
    return {
        "Capture": f"{seconds:g} s, {megabytes(capture.stat().st_size)}",
        "Outputs": "`--json --write --html`" if writes else "`--json`",
        "Time": words.duration(run.wall_s),
        "CPU": words.duration(run.cpu_s),
        "Times real time": f"{seconds / run.wall_s:.1f}",
        "Peak memory": megabytes(run.peak_bytes),
    }

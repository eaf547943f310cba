"""The speed and memory of `plan`.

It plans a battle of 1,000 vehicles at 56 kbit/s, and start-up is included. It should run at ten times real time, and a
capture ten times as long should take at most twice the memory. The last two runs write every output, and
have a far site with an interest and 100 vehicles of its own.
"""

import tempfile
from pathlib import Path

from gateway.lab.plan import words
from tests.bench import traffic
from tests.bench.processes import longhaul
from tests.bench.tables import Row, megabytes, note

ENTITIES, FAR_ENTITIES = 1000, 100
RUNS = (120, False), (60, True), (600, True)  # the capture's seconds, and whether with every input and output
INTEREST = '[interest]\nnear = "5km"\nfar = "15km"\n'


def measure(scale: float) -> list[Row]:
    longhaul("plan", traffic.capture(4, 1), "--rate=56kbit")  # it has kernels of its own to compile
    return [_plan(round(scale * seconds, 1), is_full) for seconds, is_full in RUNS]


def _plan(seconds: float, is_full: bool) -> Row:
    capture = traffic.capture(ENTITIES, seconds)
    note(f"{seconds:g} s of battle")
    with tempfile.TemporaryDirectory() as folder:
        options = {"--write": Path(folder, "far.pcap")}
        if is_full:
            (far_config := Path(folder, "far.toml")).write_text(INTEREST)
            far_capture = traffic.capture(FAR_ENTITIES, seconds, site=2)
            options |= {"--html": Path(folder, "plan.html"), "--far-capture": far_capture, "--far-config": far_config}
        run = longhaul(
            "plan", capture, "--rate=56kbit", "--json", *(f"{flag}={path}" for flag, path in options.items())
        )
    return {
        "Capture": f"{seconds:g} s, {megabytes(capture.stat().st_size)}",
        "Options": f"`{' '.join(options)}`",
        "Time": words.duration(run.wall_s),
        "CPU": words.duration(run.cpu_s),
        "Times real time": f"{seconds / run.wall_s:.1f}",
        "Peak memory": megabytes(run.peak_bytes),
    }

"""Longhaul beside socat and two zstd relays, at about 20,000 PDU/s.

The same battle goes through each pair of relays in turn, on loopback, for 5 s of warming up and 8 s of measuring. CPU
is that of both ends, and memory that of the larger. Bytes count IP and UDP headers. The zstd relays use level 3, and
the stream is flushed every 4 ms. They are written in Python, so C would take less CPU. Only Longhaul encrypts and
recovers from loss. Its `rate` is 100 Mbit/s.
"""

from functools import partial

from gateway.lab.plan import words
from tests.bench import carriers, live, traffic
from tests.bench.tables import Row, megabytes, microseconds, note

PDUS_A_SECOND = 20_000
CARRIERS = {
    "socat": carriers.socat,
    "zstd, each datagram": partial(carriers.zstd, "each"),
    "zstd, one stream": partial(carriers.zstd, "stream"),
    "Longhaul, exact": partial(carriers.longhaul, rate="100Mbit", fidelity="exact"),
    "Longhaul, standard": partial(carriers.longhaul, rate="100Mbit"),
}


def measure(scale: float) -> list[Row]:
    battle, runs = traffic.theatre(scale).at(scale * PDUS_A_SECOND), {}
    for name, start in CARRIERS.items():
        note(f"{name}: {battle.entities:,} entities")
        with start() as carrier:
            runs[name] = live.run(battle, carrier)
    return [
        {
            "Relay": name,
            "PDU/s": f"{run.pdus_a_second:,.0f}",
            "On the line": words.rate(8 * run.line_bytes_a_pdu * run.pdus_a_second),
            "Bytes a PDU": f"{run.line_bytes_a_pdu:.1f}",
            "CPU a PDU": microseconds(run.cpu_s_a_pdu),
            "Times socat's": f"{run.cpu_s_a_pdu / runs['socat'].cpu_s_a_pdu:.2f}",
            "Peak memory": megabytes(run.peak_bytes),
            **run.quality,
        }
        for name, run in runs.items()
    ]

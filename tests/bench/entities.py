"""CPU for each PDU at 10,000 and at 100,000 entities.

Two gateways with a `rate` of 10 Mbit/s carry two sizes of the same battle, on loopback, for 5 s of warming up and 8 s
of measuring. CPU is that of both, and memory that of the larger. The larger battle should cost at most 1.5 times as
much for each PDU.
"""

from tests.bench import carriers, live, traffic
from tests.bench.tables import Row, megabytes, microseconds, note


def measure(scale: float) -> list[Row]:
    theatre, runs = traffic.theatre(scale), []
    for battle in theatre.of(theatre.entities / 10), theatre:
        note(f"{battle.entities:,} entities")
        with carriers.longhaul(rate="10Mbit") as carrier:
            runs.append(live.run(battle, carrier))
    return [
        {
            "Entities": f"{run.comparison.entities:,}",
            "PDU/s": f"{run.pdus_a_second:,.0f}",
            "Of a core: sender, receiver": run.core_shares,
            "CPU a PDU": microseconds(run.cpu_s_a_pdu),
            "Times the first": f"{run.cpu_s_a_pdu / runs[0].cpu_s_a_pdu:.2f}",
            "Peak memory": megabytes(run.peak_bytes),
            **run.quality,
        }
        for run in runs
    ]

"""The most PDU/s that a gateway carries on one core.

Up to 100,000 tanks, all in action, cross between two gateways with a `rate` of 100 Mbit/s, for 5 s of warming up and 8
s of measuring. Each gateway is held to one core. On a machine with two, the receiver shares its core with the
simulators of both LANs, so the figure is a lower bound. A load is carried if it was played on time, the kernel dropped
none of it, no event was lost, at most 0.2% of the entities were missing, and the mean error was at most 0.25 m. Each
run halves the range that is left.
"""

import os

from tests.bench import carriers, live, traffic
from tests.bench.processes import hold_to_core
from tests.bench.tables import Row, note

RUNS = 4
ON_TIME = 0.98  # of the battle's own rate


def measure(scale: float) -> list[Row]:
    melee, rows = traffic.melee(scale), {}
    carried, too_many, entities = 0.0, None, melee.entities / 2
    for _ in range(RUNS):
        is_carried, rows[entities] = _try(melee.of(entities))
        carried, too_many = (entities, too_many) if is_carried else (carried, entities)
        if carried == melee.entities:
            break
        entities = melee.entities if too_many is None else (carried + too_many) / 2
    return [row for _, row in sorted(rows.items())]


def _try(battle: traffic.Battle) -> tuple[bool, Row]:
    note(f"{battle.pdus_a_second:,.0f} PDU/s")
    cores = sorted(os.sched_getaffinity(0))
    with carriers.longhaul(rate="100Mbit") as carrier:
        for place, pid in enumerate([*carrier.pids, os.getpid()]):
            hold_to_core(pid, cores[min(place, len(cores) - 1)])
        try:
            run = live.run(battle, carrier)
        finally:
            os.sched_setaffinity(0, cores)
        dropped = carriers.metric(carrier.gateways[0], "lan_kernel_dropped_datagrams_total")
    is_on_time = run.pdus_a_second >= ON_TIME * battle.pdus_a_second
    is_carried = is_on_time and dropped == 0 and run.is_faithful
    return is_carried, {
        "PDU/s": f"{run.pdus_a_second:,.0f}",
        "Entities": f"{battle.entities:,}",
        "Carried": "yes" if is_carried else "no" if is_on_time else "played late",
        "Of a core: sender, receiver": run.core_shares,
        "Dropped unread": f"{dropped:,.0f}",
        **run.quality,
    }

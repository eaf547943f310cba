"""Up to 200 sites behind hubs, in simulated time: what a hub costs, and whether everything arrives.

Each site has 100 entities, an interest and a radio net. The battle runs for 7 s of warming up and 5 s of measuring.
CPU is the thread's time in a hub's engine, without sockets or DTLS. Memory is the peak of the first hub, replayed in a
process of its own. Where a hub has one core, its turn takes as much simulated time as it took CPU, so it can fall
behind. docs/scale.md has the whole method. This part takes about a quarter of an hour, and 9 GB.
"""

import gc
import multiprocessing
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gateway.base.clock import SECOND
from gateway.lab.plan import words
from gateway.lab.simulated_lan import Datagram
from gateway.site.site import prepare
from gateway.wire.capture import read_datagrams
from tests.bench import traffic
from tests.bench.hosts import Host, replay
from tests.bench.tables import Row, megabytes, note
from tests.support.theatre import Tally, Theatre

ENTITIES_A_SITE, WARM_UP_S, MEASURED_S, DRAIN_S = 100, 7, 5, 1
# Sites, hubs, and whether each hub has only one core.
RUNS = (20, 8, False), (64, 8, False), (200, 8, False), (25, 1, True), (64, 1, True)


def measure(scale: float) -> list[Row]:
    prepare()
    rows = []
    for sites, hubs, has_one_core in RUNS:
        sites = max(2, round(scale * sites))
        note(f"{sites} sites")
        with tempfile.TemporaryDirectory() as folder:
            gc.disable()  # or one hub would be charged for a walk through every site's objects
            try:
                rows.append(run(Path(folder), sites, min(hubs, sites), has_one_core))
            finally:
                gc.enable()
                gc.collect()
    return rows


def run(folder: Path, sites: int, hubs: int, has_one_core: bool) -> Row:
    theatre = Theatre(folder, sites, hubs)
    with (folder / "trace").open("wb") as trace:
        hosts = [Host(hub.node, has_one_core, trace if hub is theatre.hubs[0] else None) for hub in theatre.hubs]
        for place in theatre.places:
            Host(place.node)
        theatre.begin()
        theatre.fight(ENTITIES_A_SITE, WARM_UP_S + MEASURED_S, _battle)
        theatre.run(WARM_UP_S)
        from_ns, before_bytes = theatre.simulation.now_ns, _sent_bytes(theatre)
        theatre.run(MEASURED_S)
        lines = _lines(theatre, _sent_bytes(theatre) - before_bytes)
        theatre.run(DRAIN_S)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        alone = pool.apply(replay, (folder / "hub0.toml", theatre.hubs[0].node.clock, folder / "trace"))
    assert alone.checksum == hosts[0].checksum, "the replayed hub sent something else"
    turns_s = [_measured_s(host.turns, from_ns) for host in hosts]
    return {
        "Sites": str(sites),
        "Hubs": f"{hubs}, with one core" if has_one_core else str(hubs),
        "Entities at a hub": _span([hub.snapshot().entities for hub in theatre.hubs], "{:,}"),
        "Each hub, of a core": ", ".join(f"{each.sum() / MEASURED_S:.0%}" for each in turns_s),
        "The first, alone": f"{_measured_s(alone.turns, from_ns).sum() / MEASURED_S:.0%}",
        "A turn: median, longest": _milliseconds(np.concatenate(turns_s), 50, 100),
        "Peak memory": megabytes(alone.peak_bytes),
        **lines,
        **_outcome("Events", theatre.audit_events(WARM_UP_S)),
        **_outcome("Signals", theatre.audit_speech(WARM_UP_S)),
        **_outcome("Entities", theatre.audit_entities()),
    }


def _battle(entities: int, seconds: int, **options: object) -> Iterator[Datagram]:
    return ((each.time_ns, each.payload) for each in read_datagrams(traffic.capture(entities, seconds, **options)))


def _measured_s(turns: list[tuple[int, int]], from_ns: int) -> np.ndarray:
    return np.array([cpu_ns for time_ns, cpu_ns in turns if 0 <= time_ns - from_ns < MEASURED_S * SECOND]) / SECOND


def _sent_bytes(theatre: Theatre) -> Counter[tuple[str, str]]:
    return Counter({ends: route.sent_bytes for ends, route in theatre.routes.items()})


def _lines(theatre: Theatre, sent_bytes: Counter[tuple[str, str]]) -> Row:
    """The sums at each hub, and the most on any one spoke's line."""
    hubs = [hub.node.config.site.name for hub in theatre.hubs]
    to_spokes, from_spokes, to_hubs = (Counter(dict.fromkeys(hubs, 0.0)) for _ in range(3))
    busiest_kbps = 0.0
    for (sender, receiver), size_bytes in sent_bytes.items():
        rate_kbps = 8 * size_bytes / MEASURED_S / 1000
        if sender in hubs and receiver in hubs:
            to_hubs[sender] += rate_kbps
            continue
        busiest_kbps = max(busiest_kbps, rate_kbps)
        if sender in hubs:
            to_spokes[sender] += rate_kbps
        else:
            from_spokes[receiver] += rate_kbps
    sums = {"To its spokes": to_spokes, "From its spokes": from_spokes, "To other hubs": to_hubs}
    row = {heading: f"{_span(list(each.values()), '{:,.0f}')} kbit/s" for heading, each in sums.items()}
    return row | {"The busiest spoke's line": words.rate(1000 * busiest_kbps)}


def _outcome(name: str, tally: Tally) -> Row:
    row = {f"{name}: wanted, missing, surplus": f"{tally.wanted:,}; {tally.missing:,}; {tally.surplus:,}"}
    if name != "Entities":
        row[f"{name} take: median, 99%"] = _milliseconds(np.array(tally.delays_s), 50, 99)
    return row


def _span(values: list[float], form: str) -> str:
    return " to ".join(dict.fromkeys(map(form.format, (min(values), max(values)))))


def _milliseconds(times_s: np.ndarray, *percentiles: float) -> str:
    return (
        ", ".join(f"{1000 * each:.0f}" for each in np.percentile(times_s, percentiles)) + " ms" if len(times_s) else ""
    )

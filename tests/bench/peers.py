"""The sending gateway's CPU with 1 to 16 peers.

One gateway sends a battle to every peer, each at a `rate` of 1,544 kbit/s, for 5 s of warming up and 8 s of measuring.
What a further peer adds is a share of the sender's whole CPU with one peer, and should be at most half. All peers are
real gateways on the same cores, so the larger battle has fewer. The first is judged, and the others run at a lower
priority. The fewest updates show whether any was served less.
"""

from tests.bench import carriers, live, traffic
from tests.bench.tables import Row, megabytes, note

COUNTS = {2000: (1, 4, 16), 10_000: (1, 4, 8)}  # of peers, by entities
UPDATES = "peer_entity_updates_total"


def measure(scale: float) -> list[Row]:
    theatre = traffic.theatre(scale)
    return [row for entities, counts in COUNTS.items() for row in _serve(theatre.of(scale * entities), counts)]


def _serve(battle: traffic.Battle, counts: tuple[int, ...]) -> list[Row]:
    runs, least_updates = {}, {}
    for count in counts:
        note(f"{count} at the far end")
        with carriers.longhaul(count, rate="1544kbit") as carrier:
            runs[count] = live.run(battle, carrier)
            near, *others = carrier.gateways
            least_updates[count] = min(carriers.metric(near, UPDATES, peer=each.name) for each in others)
    first = runs[1].cores[0]
    return [
        {
            "Entities": f"{battle.entities:,}",
            "Peers": str(count),
            "Sender, of a core": f"{run.cores[0]:.1%}",
            "Each further peer adds": f"{(run.cores[0] / first - 1) / (count - 1):.0%}" if count > 1 else "",
            "All receivers, of a core": f"{sum(run.cores[1:]):.0%}",
            "Peak memory": megabytes(run.peak_bytes),
            "Fewest updates to a peer": f"{least_updates[count]:,.0f}",
            **run.quality,
        }
        for count, run in runs.items()
    ]

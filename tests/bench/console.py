"""What an open console costs its gateway, and how quickly its map is drawn.

A battle with most vehicles parked crosses 100 Mbit/s three times without a console and three times with one, in turn.
The console is at the sending site, and is asked for scenes as a browser asks. The figures are medians. The map is then
dragged in headless Chromium, at 1440 by 850 pixels and with no graphics card, while every entity is in sight.
"""

import statistics
import sys
from contextlib import ExitStack

from gateway.lab.plan import words
from tests.bench import carriers, live, traffic
from tests.bench.processes import spawn
from tests.bench.tables import Row, note
from tests.support.browsing import console_of, open_page

FOLLOW = """
import sys, urllib.request
opener, version = urllib.request.build_opener(urllib.request.ProxyHandler({})), ""
while True:
    version = opener.open(f"{sys.argv[1]}scene?after={version}").read().partition(b'"version": "')[2][:8].decode()
"""
ENTITIES, ROUNDS = (20_000,), 3  # at 100,000, two gateways and their simulators leave no core for a console
DRAG = """async () => {
  const {map} = await import("./console.js"), times = [];
  map.fit();
  for (let frame = 0; frame < 90; frame++) {
    map.camera.pan(frame % 30 < 15 ? 4 : -4, 0);
    times.push(await new Promise(requestAnimationFrame));
  }
  return [map.entities.count, 1000 * (times.length - 1) / (times.at(-1) - times[0])];
}"""


def _run(battle: traffic.Battle, is_watched: bool, is_dragged: bool) -> tuple[live.Run, list[float]]:
    with carriers.longhaul(rate="100Mbit") as carrier, ExitStack() as stack:
        address = console_of(stack, carrier.gateways[0].config)
        if is_watched:
            spawn(stack, "nice", "-n", "19", sys.executable, "-c", FOLLOW, address)
        run = live.run(battle, carrier)
        if not is_dragged:
            return run, []
        page = open_page(stack, address)
        page.get_by_text(" entities").wait_for()
        return run, page.evaluate(DRAG)


def measure(scale: float) -> list[Row]:
    rows = []
    for entities in ENTITIES:
        battle, runs, drawn = traffic.theatre(scale).of(scale * entities), {False: [], True: []}, []
        note(f"console: {battle.entities:,} entities")
        for turn in range(2 * ROUNDS):
            run, drawn = _run(battle, turn % 2 == 1, turn == 2 * ROUNDS - 1)
            runs[turn % 2 == 1].append(run)
        cores = [statistics.median(run.cores[0] for run in each) for each in runs.values()]
        latencies_s = [statistics.median(run.comparison.events.latency_s.p99 for run in each) for each in runs.values()]
        rows.append(
            {
                "Entities": f"{battle.entities:,}",
                "Gateway's core: closed, open": ", ".join(f"{each:.1%}" for each in cores),
                "99% of shots: closed, open": ", ".join(map(words.duration, latencies_s)),
                "Entities drawn": f"{drawn[0]:,}",
                "Frames a second": f"{drawn[1]:.0f}",
            }
        )
    return rows

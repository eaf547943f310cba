"""The most vehicles on 56 kbit/s and on a T1, at a mean added error of 0.25 m.

Each row is `longhaul generate FILE --entities N --seconds S`, and then `longhaul plan FILE --rate RATE`. That is
simulated time, so it does not depend on the machine. A battle is carried if its picture fills, no event is lost, at
most 0.2% of the vehicles are missing, and the mean error of those that move is at most 0.25 m. The search ends when it
has a size that is carried and the next one up is not.
"""

import json
from dataclasses import dataclass

from gateway.lab.plan import words
from tests.bench import traffic
from tests.bench.live import MAX_ERROR_M, MAX_MISSING
from tests.bench.processes import longhaul
from tests.bench.tables import Row, note

MAX_RUNS = 12
GROWTH = 3  # near the ceiling, the error grows about as the count to this power


@dataclass(frozen=True)
class Search:
    rate_bps: float
    seconds: int
    first: int  # a guess, which only shortens the search
    step: int


SEARCHES = Search(56_000, 120, 2500, 100), Search(1_544_000, 40, 80_000, 5000)


def measure(scale: float) -> list[Row]:
    return [row for search in SEARCHES for row in _ceiling(search, scale)]


def _ceiling(search: Search, scale: float) -> list[Row]:
    """Sizes are counted in steps. A smaller scale thins the line too."""
    rate_bps, step = max(scale * search.rate_bps, 9600), max(round(scale * search.step), 20)
    rows, carried, too_many, size = {}, 0, None, search.first // search.step
    while too_many != carried + 1 and len(rows) < MAX_RUNS:
        is_carried, error_m, rows[size] = _try(size * step, search.seconds, rate_bps)
        carried, too_many = (size, too_many) if is_carried else (carried, size)
        guess = int(size * min(max((MAX_ERROR_M / error_m) ** (1 / GROWTH), 0.5), 2))
        if not is_carried and error_m <= MAX_ERROR_M:  # it failed for another reason, so the error is no guide
            guess = (carried + size) // 2
        size = max(carried + 1, guess if too_many is None else min(guess, too_many - 1))
    return [rows[size] for size in (carried, too_many) if size in rows]


def _try(vehicles: int, seconds: int, rate_bps: float) -> tuple[bool, float, Row]:
    plan = json.loads(
        longhaul("plan", traffic.capture(vehicles, seconds), f"--rate={rate_bps:.0f}bit", "--json").output
    )
    picture, events = plan["picture"], plan["events"]
    error_m, filled_s = picture["moving_error_m"], picture["filled_after_s"]
    is_whole = filled_s is not None and not events["lost"] and picture["missing_later"] <= MAX_MISSING
    is_carried = is_whole and error_m["mean"] <= MAX_ERROR_M
    row = {
        "Line": words.line_rate(rate_bps),
        "Vehicles": f"{vehicles:,}",
        "Seconds": str(seconds),
        "Carried": "yes" if is_carried else "no",
        "A plain relay needs": words.rate(plan["capture"]["relay_bps"]),
        "Picture full after": "never" if filled_s is None else words.duration(filled_s),
        "Error: mean, 99%": f"{words.distance(error_m['mean'])}, {words.distance(error_m['p99'])}",
        "99% of events within": words.duration(events["latency_s"]["p99"]) if events["latency_s"] else "",
        "Events lost": f"{events['lost']:,} of {events['sent']:,}",
    }
    note(" | ".join(row.values()))
    return is_carried, error_m["mean"], row

"""A day's exercise between two real engines, in simulated time."""

import argparse
import gc
import os
import random
import sys
import time
from collections import Counter
from functools import partial
from itertools import cycle

from gateway.base.clock import SECOND, to_ns
from gateway.base.outcomes import Traffic
from gateway.interest import event_relevance, parties
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.link.contract import TICK_NS
from gateway.link.layout import NEAR_SPAN, NUMBER_SPAN, TICK_SPAN
from gateway.replica.messages import events, playout, queues
from gateway.replica.messages.voice_frames import TALK_IDS
from gateway.site.site import prepare
from tests.endurance.coarse_timers import coalesce
from tests.endurance.force import Force
from tests.endurance.judge import BULK, EVENT, SHOT, Judge
from tests.endurance.memory import PAGING_IN_MB, heap_mb, items_held, resident_mb
from tests.endurance.reloads import ABSENT_PEER, INTEREST, Tables, variants
from tests.endurance.verdict import Verdict
from tests.support.exercise import TwoSites, dial, site_config

HOUR_S = 3600
RATE_BPS = 56_000
RESTARTS_UNTIL_S = HOUR_S  # the link then lasts, so that its counters wrap


def shrink_tables() -> None:
    """These forget only when they are full. At their real sizes they would still be filling at the end."""
    parties.MAX_RADIOS = event_relevance.MAX_SHOTS = queues.MAX_RADIOS = playout.MAX_TALKS = 256
    events.MAX_SIMULATORS = 16


def config_of(tables: Tables):
    rest = {name: table for name, table in tables.items() if name not in ("peer", "lan")}
    return site_config(tables["site"]["name"], tables["peer"], tables["lan"], **rest)


class Day:
    def __init__(self, seed: int, coalesce_s: float) -> None:
        rate, absent = {"rate": f"{RATE_BPS}bit"}, {**ABSENT_PEER, "queue_size": "100kB"}
        self.tables = (
            {"site": {"name": "near"}, "lan": [{}], "peer": [{"name": "far", **dial(1), **rate}, absent]},
            {"site": {"name": "far"}, "lan": [{}], "peer": [{"name": "near", **rate}], "interest": INTEREST},
        )
        # In the second hour, one clock passes 2**32 ticks; and the other, after 13 months, a lap of 2**32 ms.
        clocks = Clock(2**32 * TICK_NS - 5000 * SECOND), Clock(8 * 2**32 * 10**6 - 6000 * SECOND, drift_ppm=60)
        line = LineSettings(RATE_BPS, 0.05, jitter_s=0.01, duplication=0.002)
        self.exercise = exercise = TwoSites(seed, [config_of(each) for each in self.tables], clocks, line)
        self.places, self.dice = (exercise.near, exercise.far), random.Random(seed)
        self.verdict = Verdict(lambda: exercise.now_ns / SECOND)
        self.forces = Force(1, 12, seed), Force(2, 2, seed, every_s=60)
        self.judges = [
            Judge(partial(self._complain, name), 5 + coalesce_s, 0.01 + coalesce_s) for name in ("outward", "back")
        ]
        self._variants = [cycle(variants(tables, {})) for tables in self.tables]
        self._remote_heartbeats_from = (
            0,
            0,
        )  # datagrams and stream bytes that were sent before the link's last restart
        for place, judge in zip(self.places, reversed(self.judges), strict=True):
            place.node.on_lan, place.node.on_note = partial(self._hear, judge), lambda note: None
            if coalesce_s:
                coalesce(place.node, to_ns(coalesce_s))
        exercise.begin(connected=False)
        self._upset(0, 0, (SHOT,))

    def run(self, from_s: int, until_s: int) -> None:
        for time_s in range(from_s, until_s):
            self._trouble(time_s)
            for place, force, judge in zip(self.places, self.forces, self.judges, strict=True):
                if time_s % 10 == 4:
                    judge.audit(time_s)
                sent = force.second(time_s)
                place.play((0, pdu) for pdu in sent)
                for pdu in sent:
                    judge.sent(time_s, pdu)
            self.exercise.run(1)

    def check_counts(self) -> None:
        require = self.verdict.require
        for place, route in zip(self.places, (self.exercise.outward, self.exercise.back), strict=True):
            snapshot = place.snapshot()
            for port in *snapshot.lans, *snapshot.peers:
                require(port.offered == sum(port.fates.values()) + port.waiting, f"{port.name}: fates do not add up")
            require(snapshot.lans[0].heard_pdus == sum(snapshot.lans[0].intake.values()), "outcomes do not add up")
            peer = snapshot.peers[0]
            refused = set(peer.refused) - {"late_voice", "late_state", "expired_shot"}
            require(not refused and not peer.link.malformed, f"{snapshot.site} has refused {peer.refused}")
            require(not route.line.overflowed, f"{snapshot.site} has overfilled the line")
            require(not snapshot.concerns, f"{snapshot.site} has {snapshot.concerns}")

    def laps(self) -> dict[str, float]:
        datagrams, stream_bytes = (
            now - then for now, then in zip(self._sent(), self._remote_heartbeats_from, strict=True)
        )
        lasted_ns = self.exercise.now_ns - RESTARTS_UNTIL_S * SECOND
        return {
            "packet numbers": datagrams / NUMBER_SPAN,
            "ticks": lasted_ns / TICK_NS / TICK_SPAN,
            "short stream offsets": stream_bytes / NEAR_SPAN,
            "talk ids": self.forces[0].transmissions / TALK_IDS,
            "DIS stamps": lasted_ns / SECOND / HOUR_S,
        }

    def _sent(self) -> tuple[int, int]:
        peer = self.exercise.near.peer()
        return peer.link.sent_datagrams, peer.sent_bytes[Traffic.EVENT]

    def _complain(self, way: str, text: str) -> None:
        self.verdict.complain(f"{way}: {text}")

    def _hear(self, judge: Judge, _time_ns: int, lan: int, payloads: list[bytes]) -> None:
        for pdu in payloads if lan == 0 else ():
            judge.heard(self.exercise.now_ns / SECOND, pdu)

    def _trouble(self, time_s: int) -> None:
        dice, exercise = self.dice, self.exercise
        if time_s % 300 == 100:
            exercise.change_line(loss=dice.choice([0, 0.01, 0.01, 0.05]))
        if time_s % 300 in (137, 257):
            side = time_s // 300 % 2
            self.places[side].node.reload(
                config_of(next(self._variants[side]) if time_s % 300 == 137 else self.tables[side])
            )
        if time_s % 1200 == 500:
            exercise.change_line(outages=())
            exercise.after(dice.random(), partial(exercise.cut, seconds := dice.choice([1, 3, 8, 20, 50, 90, 200])))
            self._upset(time_s, seconds + 1, (SHOT, BULK) if seconds > 10 else ())
        if time_s % (2 * HOUR_S) == 2100:
            self.forces[0].surge(time_s, vehicles=1000, seconds=20)
            self._upset(time_s, 40)
        if time_s % 1200 == 1000 and time_s < RESTARTS_UNTIL_S:
            side = time_s // 1200 % 2
            self.places[side].restart(after_s=dice.choice([0, 3]))
            self.judges[1 - side].forget_manners()
            self._upset(time_s, 5, (SHOT, EVENT, BULK))
        if time_s == RESTARTS_UNTIL_S:
            self._remote_heartbeats_from = self._sent()

    def _upset(self, time_s: int, seconds: float, may_lose: tuple[str, ...] = ()) -> None:
        for judge in self.judges:
            judge.upset(time_s, seconds, may_lose)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--doze", type=float, default=2.5, help="seconds by which timers may be late; 0 costs far more")
    options = parser.parse_args()
    prepare()
    shrink_tables()
    day, residents, heaps, objects, halfway = Day(options.seed, options.coalesce), [], [], [], Counter()
    print("hour  CPU s  resident MB  Python objects  items in the engines  vehicles so far")
    for hour in range(options.hours):
        day.run(hour * HOUR_S, (hour + 1) * HOUR_S)
        day.check_counts()
        gc.collect()
        residents.append(resident_mb(os.getpid()))
        heaps.append(heap_mb(os.getpid()))
        objects.append(sys.getallocatedblocks())
        held = items_held([place.node.site for place in day.places])
        halfway = held if hour <= options.hours // 2 else halfway
        born = sum(force.born for force in day.forces)
        print(
            f"{hour + 1:4} {time.process_time():6.0f} {residents[-1]:12.1f} {objects[-1]:15,} "
            f"{held.total():21,} {born:16,}",
            flush=True,
        )
    for way, judge in zip(("outward", "back"), day.judges, strict=True):
        print(f"{way}: {judge.summary}")
    for what, laps in day.laps().items():
        print(f"{what}: {laps:.1f} laps")
        day.verdict.require(laps > 1 or options.hours < 24, f"{what} never wrapped")
    print("grew most in the second half:", dict((held - halfway).most_common(6)))
    day.verdict.require_flat("resident MB", residents, PAGING_IN_MB)
    day.verdict.require_flat("heap MB", heaps, 3)
    day.verdict.require_flat("Python objects", objects, 2000)
    day.verdict.exit()


if __name__ == "__main__":
    main()

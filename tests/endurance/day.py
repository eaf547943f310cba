"""A day's exercise between real engines, in simulated time."""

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
from gateway.link.contract import TICK_NS
from gateway.link.layout import NEAR_SPAN, NUMBER_SPAN, TICK_SPAN
from gateway.management import shot_ledger
from gateway.replica.messages import events, handover, playout, queues, talks
from gateway.replica.messages.voice_frames import TALK_IDS
from gateway.site.site import prepare
from tests.endurance.coarse_timers import coalesce
from tests.endurance.force import Force
from tests.endurance.hosts import FAR, LINES, NEAR, Hosts, first_tables
from tests.endurance.judge import BULK, EVENT, SHOT, Judge
from tests.endurance.memory import PAGING_IN_MB, heap_mb, items_held, resident_mb
from tests.endurance.nets import TALK_S, Nets
from tests.endurance.reloads import variants
from tests.endurance.verdict import Verdict
from tests.endurance.watchers import SimulatedWatcher

HOUR_S = 3600
# Hosts are replaced only in a day's first hour and its last. Between them one link lasts, so that its counters wrap.
LASTS_FROM_S, LASTS_UNTIL_S = HOUR_S, 23 * HOUR_S
TALKING_AT_S = 49  # of every five minutes, so that outages, cuts and takeovers begin in mid-sentence
THIN_TALKERS = 5  # while a path is cut. 32 kbit/s holds seven with nothing else, and would rightly refuse an eighth


def shrink_tables() -> None:
    """These forget only when they are full. At their real sizes they would still be filling at the end."""
    parties.MAX_RADIOS = event_relevance.MAX_SHOTS = queues.MAX_RADIOS = playout.MAX_TALKS = talks.MAX_TALKS = 256
    shot_ledger.MAX_SHOTS = handover.MAX_EVENTS = parties.MAX_THINGS = parties.MAX_LAUNCHES = 256
    events.MAX_SIMULATORS = 16


class Day:
    def __init__(self, seed: int, coalesce_s: float) -> None:
        self.hosts = hosts = Hosts(seed, self._hear)
        self.dice, self.verdict = random.Random(seed), Verdict(self._now_s)
        self.forces = Force(1, 12, seed), Force(2, 2, seed, every_s=60)
        self.nets = Nets(1, talkers=(1, 3, 1, 8, 2)), Nets(2, talkers=(1, 0, 2))
        self.judges = [
            Judge(partial(self._complain, name), 5 + coalesce_s, 0.01 + coalesce_s) for name in ("outward", "back")
        ]
        self.watcher = SimulatedWatcher(self.verdict.complain, lambda: self.judges[NEAR].is_calm(self._now_s()))
        self.laps: dict[str, float] = {}  # that each counter made while the link lasted
        self._first_laps: dict[str, float] = {}
        self._variants = [cycle(variants(tables, {})) for tables in first_tables()]
        self._talking_until_s = self._thin_until_s = 0
        for place in hosts.places if coalesce_s else ():
            coalesce(place.node, to_ns(coalesce_s), lambda: self._now_s() > self._talking_until_s)
        hosts.begin(connected=False)
        self._upset(0, 0, (SHOT,))

    def run(self, from_s: int, until_s: int) -> None:
        for time_s in range(from_s, until_s):
            self._trouble(time_s)
            self._watch(time_s)
            for side, (force, judge) in enumerate(zip(self.forces, self.judges, strict=True)):
                if time_s % 10 == 4:
                    judge.audit(time_s)
                sent = [(time_s, pdu) for pdu in force.second(time_s)]
                if time_s % 300 == TALKING_AT_S:
                    sent += self.nets[side].conversation(time_s, 8 if time_s > self._thin_until_s else THIN_TALKERS)
                    self._talking_until_s = time_s + TALK_S + 2
                self.hosts.play(side, [(to_ns(at_s - time_s), pdu) for at_s, pdu in sent])
                for at_s, pdu in sent:
                    judge.sent(at_s, pdu)
            self.hosts.run(1)

    def check_counts(self) -> None:
        require, hosts = self.verdict.require, self.hosts
        for snapshot in (place.snapshot() for place in hosts.places):
            for port in *snapshot.lans, *snapshot.peers:
                require(port.offered == sum(port.fates.values()) + port.waiting, f"{port.name}: fates do not add up")
            require(snapshot.lans[0].heard_pdus == sum(snapshot.lans[0].intake.values()), "outcomes do not add up")
            require(not snapshot.concerns, f"{snapshot.site} has {snapshot.concerns}")
        for place in hosts.near, hosts.far:
            peer = place.peer()
            refused = set(peer.refused) - {"late_voice", "late_state", "expired_shot", "repeat"}
            require(not refused and not peer.link.malformed, f"{peer.refused} from {peer.name} were refused")
        for name, routes in hosts.routes.items():
            require(not any(route.line.overflowed for route in routes), f"the {name} line was overfilled")

    def _laps_so_far(self) -> dict[str, float]:
        peer = self.hosts.near.peer()
        return {
            "packet numbers": peer.link.paths["main"].sent_datagrams / NUMBER_SPAN,
            "ticks": self.hosts.now_ns / TICK_NS / TICK_SPAN,
            "short stream offsets": peer.sent_bytes[Traffic.EVENT] / NEAR_SPAN,
            "talk ids": (self.forces[NEAR].transmissions + self.nets[NEAR].transmissions) / TALK_IDS,
            "DIS stamps": self._now_s() / HOUR_S,
        }

    def _now_s(self) -> float:
        return self.hosts.now_ns / SECOND

    def _complain(self, way: str, text: str) -> None:
        self.verdict.complain(f"{way}: {text}")

    def _hear(self, side: int, pdu: bytes) -> None:
        self.judges[1 - side].heard(self._now_s(), pdu)

    def _watch(self, time_s: int) -> None:
        """A page asks for a scene every 2 s. This asks less often, of each site and view in turn."""
        hosts = self.hosts
        if time_s % 20 == 15:
            views = (hosts.far, ""), (hosts.near, "far"), (hosts.near, ""), (hosts.far, "near")
            place, peer = views[time_s // 20 % len(views)]
            self.watcher.look(place, peer)
        if time_s % 150 == 80:
            self.watcher.ask(hosts.far)
        elif time_s % 150 == 87:
            self.watcher.read_answer()

    def _trouble(self, time_s: int) -> None:
        dice, hosts = self.dice, self.hosts
        if time_s % 300 == 10:
            hosts.set_loss(loss := dice.choice([0, 0, 0.01, 0.05]))
            for judge in self.judges if loss else ():
                judge.line_loses(time_s, 300)
        if time_s % 300 in (27, 147):
            side = time_s // 300 % 2
            hosts.reload(side, next(self._variants[side]) if time_s % 300 == 27 else first_tables()[side])
        if time_s % 1200 == 350:
            hosts.cut(LINES, dice.random(), seconds := dice.choice([1, 3, 8, 20, 50, 90, 200]))
            for judge in self.judges:
                judge.outage(time_s, seconds)
        if time_s % 1200 == 650:
            hosts.cut(
                [dice.choice(["main", "main", "second"])], dice.random(), seconds := dice.choice([2, 20, 150, 350])
            )
            self._thin_until_s = time_s + seconds
            for judge in self.judges:
                judge.path_is_cut(time_s)
        if time_s % (2 * HOUR_S) == 1950:
            self.forces[NEAR].surge(time_s, vehicles=1000, seconds=20)
            self._upset(time_s, 40)
        if not LASTS_FROM_S <= time_s % (24 * HOUR_S) < LASTS_UNTIL_S:
            self._replace_hosts(time_s)
        if time_s == LASTS_FROM_S:
            self._first_laps = self._laps_so_far()
        elif time_s == LASTS_UNTIL_S:
            self.laps = {what: laps - self._first_laps[what] for what, laps in self._laps_so_far().items()}

    def _replace_hosts(self, time_s: int) -> None:
        turn = time_s // 1200
        if time_s % 1200 == 50:
            self.hosts.fail_over(is_planned=turn % 3 == 1, gap_s=self.dice.uniform(1.1, 3))
            self.judges[FAR].forget_manners(time_s)
            self._upset(time_s, 5, (BULK,))
        elif time_s % 1200 == 850:
            self.hosts.restart(turn % 2, after_s=self.dice.choice([0, 3]))
            self.judges[turn % 2].forget_heartbeats(time_s + 3)
            self.judges[1 - turn % 2].forget_manners(time_s)
            self._upset(time_s, 5, (SHOT, EVENT, BULK))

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
    gc.freeze()
    day, residents, heaps, objects, halfway = Day(options.seed, options.doze), [], [], [], Counter()
    print("hour  CPU s  resident MB  Python objects  items in the engines  vehicles so far")
    for hour in range(options.hours):
        day.run(hour * HOUR_S, (hour + 1) * HOUR_S)
        day.check_counts()
        gc.collect()
        residents.append(resident_mb(os.getpid()))
        heaps.append(heap_mb(os.getpid()))
        objects.append(sys.getallocatedblocks())
        held = items_held([place.node.site for place in day.hosts.places])
        halfway = held if hour <= options.hours // 2 else halfway
        born = sum(force.born for force in day.forces)
        print(
            f"{hour + 1:4} {time.process_time():6.0f} {residents[-1]:12.1f} {objects[-1]:15,} "
            f"{held.total():21,} {born:16,}",
            flush=True,
        )
    for way, judge in zip(("outward", "back"), day.judges, strict=True):
        print(f"{way}: {judge.summary}")
        judge.require_both_kinds_of_speech()
    print(f"the console: {day.watcher.summary}")
    for what, laps in day.laps.items():
        print(f"{what}: {laps:.1f} laps")
        day.verdict.require(laps > 1, f"{what} never wrapped")
    print("grew most in the second half:", dict((held - halfway).most_common(6)))
    day.verdict.require_flat("resident MB", residents, PAGING_IN_MB * 1.5)  # of three gateways
    day.verdict.require_flat("heap MB", heaps, 3)
    day.verdict.require_flat("Python objects", objects, 2000)
    day.verdict.exit()


if __name__ == "__main__":
    main()

"""A short exercise that a seed makes up: a line, mixed traffic both ways, and a few faults. It is run and recorded."""

import random
from dataclasses import dataclass, field
from functools import partial

from gateway.base.clock import SECOND, to_ns
from gateway.base.snapshot import Snapshot
from gateway.lab.clock import Clock
from gateway.lab.simulation import Route
from tests.support import pdus
from tests.support.exercise import Place, two_sites
from tests.support.loads import LINK_16, Load, chat, merged, noise, speech, unknown, weaver

STEP_S = 0.5  # traffic comes in clumps, since each turn of a gateway costs the test time
FAULTS_S, TRAFFIC_S = 5, 8  # faults begin within the first, and messages are sent for the second
PARKED, CRUISER, WEAVER, COUPLED, DOOMED, VANISHING = range(1, 7)
SPEED_MPS = 20
STRANGER = "198.18.9.9", 7400


@dataclass
class Side:
    """One site, with all that it was given and all that it sent towards the other."""

    number: int  # its site number in DIS
    place: Place
    route: Route
    is_exact: bool
    sent: Load = field(default_factory=list)
    wan: Load = field(default_factory=list)
    lives: list[Snapshot] = field(default_factory=list)  # each process's last
    downtimes_s: list[tuple[float, float]] = field(default_factory=list)
    steps_s: list[float] = field(default_factory=list)

    def play(self, load: Load, now_ns: int) -> None:
        self.sent += [(now_ns + time_ns, payload) for time_ns, payload in load]
        self.place.play(load)

    def state(self, number: int, time_s: float, ending_s: float) -> bytes | None:
        entity, marking = (self.number, 1, number), b"unit %d" % number
        if number == WEAVER:
            state = weaver(number, time_s, marking=marking)
            return state[:12] + pdus.packed_id(entity) + state[18:]
        if number == COUPLED:
            state = pdus.tank(entity, time_s, marking=marking, status=pdus.COUPLED)
            return pdus.bundle(state, pdus.attribute(entity, time_s=time_s))
        if time_s > ending_s and (number == VANISHING or (number == DOOMED and time_s - STEP_S > ending_s)):
            return None
        appearance = pdus.DEACTIVATED * (number == DOOMED and time_s > ending_s)
        speed_mps = SPEED_MPS * (number != PARKED)
        return pdus.tank(entity, time_s, speed_mps, marking=marking, appearance=appearance, version=4 + number % 4)


class Schedule:
    def __init__(self, seed: int) -> None:
        self.dice = dice = random.Random(seed)
        self.rate_bps, self.mtu = dice.choice([9_600, 19_200, 56_000, 256_000]), dice.choice([400, 576, 1228, 1228])
        self.delay_s, self.loss = dice.choice([0.005, 0.05, 0.3]), dice.choice([0, 0, 0.02, 0.1])
        self.shot_expiry_s, self.ending_s = dice.choice([3, 15]), dice.uniform(1, FAULTS_S)
        fidelities = [dice.choice(["standard", "standard", "exact"]) for _ in range(2)]
        shared = {"mtu": self.mtu, "shot_expiry": f"{self.shot_expiry_s}s", "adapt": dice.random() < 0.8}
        self.exercise = exercise = two_sites(
            *(f"{self.rate_bps}bit", f"{self.delay_s}s", dice.choice(["0ms", "0ms", "40ms"]), "0%", seed),
            peer={**shared, "queue_age": "120s"},
            near_peer={"fidelity": fidelities[0]},
            far_peer={"fidelity": fidelities[1]},
            near_lan={"timeout": "4s", "timeouts": {"1:1": "4s"}},
            far_lan={"timeout": "4s", "timeouts": {"2:1": "4s"}},
            line={"duplication": dice.choice([0, 0, 0.05])},
            far_clock=Clock(dice.randrange(10**15), dice.uniform(-100, 100)),
        )
        self.sides = (
            Side(1, exercise.near, exercise.outward, fidelities[0] == "exact"),
            Side(2, exercise.far, exercise.back, fidelities[1] == "exact"),
        )
        self.faults: list[str] = []
        self.last_words_s = self.end_s = 0.0
        self._calm_s, self._is_over = 0.0, False

    @property
    def now_s(self) -> float:
        return self.exercise.now_ns / SECOND

    def run(self) -> "Schedule":
        exercise, dice = self.exercise, self.dice
        exercise.change_line(loss=self.loss)
        for side in self.sides:
            side.route.drops = partial(self._record, side)
            side.play(self._messages(side), 0)
            self._report(side, 0)
        for _ in range(dice.randint(1, 4)):
            fault = dice.choice([self._lose, self._cut, self._slow, self._step, self._restart, self._replay])
            at_s = dice.uniform(0, FAULTS_S)
            exercise.after(at_s, partial(fault, dice.choice(self.sides)))
            self.faults.append(f"{fault.__name__[1:]} at {at_s:.1f} s")
        exercise.run(TRAFFIC_S)
        exercise.run(max(0.0, self._calm_s - TRAFFIC_S))
        self._recover()
        for side in self.sides:
            side.lives.append(side.place.snapshot())
        self.end_s = self.now_s
        return self

    def _recover(self) -> None:
        """The line is clean again. Once each site has heard from the other's present process, each has a last word."""
        exercise = self.exercise
        exercise.change_line(loss=0.0, rate_bps=self.rate_bps)
        exercise.run_until(exercise.simulation.links_are_up, within_s=60)
        self._drain()
        self.last_words_s = self.now_s
        for side in self.sides:
            side.play([(0, chat((side.number, 1, 1), -1)), (0, unknown(-side.number, 30))], exercise.now_ns)
        exercise.run(STEP_S)
        self._drain()
        deaths_s = [until_s for side in self.sides for _, until_s in side.downtimes_s]
        exercise.run(max(0.0, max([self.ending_s + 6, *(each + 14 for each in deaths_s)]) - self.now_s))
        self._is_over = True
        exercise.run(STEP_S)
        self._drain()

    def _drain(self) -> None:
        """Until all that has been offered so far has met its fate."""
        offered = [side.place.peer().offered for side in self.sides]

        def is_drained() -> bool:
            peers = zip((side.place.peer() for side in self.sides), offered, strict=True)
            return all(sum(peer.fates.values()) >= count and not peer.picture.unsent for peer, count in peers)

        assert self.exercise.simulation.run_until(is_drained, 60 * SECOND, SECOND // 7), "the queues never drained"

    def _report(self, side: Side, step: int) -> None:
        if self._is_over:
            return
        numbers = [number for number in range(1, 7) if step % 4 == 0 or (number in (WEAVER, DOOMED))]
        states = [side.state(number, step * STEP_S, self.ending_s) for number in numbers]
        emissions = [pdus.emission((side.number, 1, PARKED), time_s=step * STEP_S)] * (step % 2 == 0)
        side.play([(0, each) for each in states + emissions if each], self.exercise.now_ns)
        self.exercise.after(STEP_S, partial(self._report, side, step + 1))

    def _messages(self, side: Side) -> Load:
        dice, load = self.dice, []
        for serial in range(1000 * side.number, 1000 * side.number + 24):
            sender = side.number, dice.choice([1, 1, 2]), dice.choice([PARKED, CRUISER, DOOMED])
            choices = [
                pdus.fire(sender, (3 - side.number, 1, CRUISER), serial),
                pdus.detonation(sender, (side.number, 1, DOOMED), serial),
                chat(sender, serial, dice.choice([8, 8, 8, 600])),
                unknown(serial, dice.choice([20, 20, 100, 1500])),
                pdus.signal(sender, noise(20, serial), radio=2, **LINK_16),
                b"\xff" + noise(10, serial),
            ]
            load.append((to_ns(STEP_S * dice.randrange(round(TRAFFIC_S / STEP_S))), dice.choice(choices)))
        said = speech(100 + side.number, 1, dice.choice([20, 400]), 0.125) if dice.random() < 0.5 else []
        said_ns = to_ns(STEP_S * dice.randrange(10))
        return merged(sorted(load, key=lambda each: each[0]), [(said_ns + time_ns, each) for time_ns, each in said])

    def _record(self, side: Side, _now_ns: int, datagram: bytes) -> bool:
        side.wan.append((self.exercise.now_ns, datagram))
        return False

    def _for_a_while(self, seconds: float, usual: dict[str, float], **settings: float) -> None:
        self.exercise.change_line(**settings)
        self.exercise.after(seconds, partial(self.exercise.change_line, **usual))
        self._calm_s = max(self._calm_s, self.now_s + seconds)

    def _lose(self, _: Side) -> None:
        self._for_a_while(self.dice.uniform(0.2, 3), {"loss": self.loss}, loss=self.dice.uniform(0.3, 0.8))

    def _slow(self, _: Side) -> None:
        rate_bps = max(4_800, self.rate_bps / self.dice.choice([2, 5, 20]))
        self._for_a_while(self.dice.uniform(1, 5), {"rate_bps": self.rate_bps}, rate_bps=rate_bps)

    def _cut(self, side: Side) -> None:
        """In both directions, or only in one."""
        seconds = self.dice.choice([0.3, 1, 2, 4, 7])
        until_ns, self._calm_s = self.exercise.now_ns + to_ns(seconds), max(self._calm_s, self.now_s + seconds)
        if self.dice.random() < 0.7:
            self.exercise.cut(seconds)
        else:
            drops = side.route.drops
            side.route.drops = lambda now_ns, datagram: drops(now_ns, datagram) or self.exercise.now_ns < until_ns

    def _step(self, side: Side) -> None:
        side.steps_s.append(self.now_s)
        side.place.step_clock(self.dice.choice([0.05, 1, 10, 100]))

    def _restart(self, side: Side) -> None:
        if side.place.node.site is not None:
            seconds = self.dice.choice([0, 0.3, 2])
            side.lives.append(side.place.snapshot())
            side.downtimes_s.append((self.now_s, self.now_s + seconds))
            side.place.restart(after_s=seconds)

    def _replay(self, side: Side) -> None:
        """The path repeats old datagrams, and some come from another address."""
        now_ns = self.exercise.simulation.now_ns
        old = [datagram for time_ns, datagram in side.wan if time_ns < self.exercise.now_ns - SECOND // 2]
        for datagram in self.dice.sample(old, min(8, len(old))):
            side.route.to.arrive(now_ns, datagram, self.dice.choice([side.place.node.address, STRANGER]))

"""Random simulators, each with its own habits. They move in a plane, whose points are complex numbers."""

import cmath
import math
import random
import struct
from dataclasses import dataclass, field

from tests.support import pdus

FRAME_S = 0.2
MISSILE = (2, 1, 225, 1, 2, 0, 0)
FLASH = 1 << 12


def swept(spin, time_s):
    """How far a unit velocity goes while it turns steadily."""
    return (cmath.exp(1j * spin * time_s) - 1) / (1j * spin) if spin else time_s


@dataclass
class Body:
    place: complex
    heading: float
    speed: float = 0.0
    spin: float = 0.0
    turret: float = 0.0
    turret_rate: float = 0.0

    @property
    def velocity(self):
        return cmath.rect(self.speed, self.heading)

    def step(self, time_s):
        self.place += self.velocity * swept(self.spin, time_s)
        self.heading += self.spin * time_s
        self.turret = math.remainder(self.turret + self.turret_rate * time_s, math.tau)


@dataclass
class Simulator:
    """`sent` is what it puts on its LAN, and `truth` is where its vehicle is at each frame that it runs."""

    number: int
    seed: int
    sent: list = field(default_factory=list)
    truth: list = field(default_factory=list)

    def __post_init__(self):
        rng = self.rng = random.Random(self.seed)
        self.vehicle, self.missile = (3, self.number, 1), (3, self.number, 2)
        self.pace = rng.choice([1, 1, 1, 1, 0.5, 0.9, 4])
        self.stamps = rng.choice(["own", "own", "wall", "zero"])
        self.moving_beat_s, self.still_beat_s = rng.choice([(5, 5), (5, 5), (1, 1), (5, 20), (5, 60), (20, 20)])
        self.algorithm = rng.choice([1, 2, 2, 3, 4, 5, 7, 8])
        self.has_world_velocity = self.algorithm < 6 or rng.random() < 0.3  # whatever the algorithm says
        self.overstatement = rng.choice([1, 1, 1, 1.1])  # of its speed, by a flight model that lags
        self.top_speed = rng.choice([0, 10, 10, 250])
        self.parts, self.gives_rates = rng.choice([0, 1, 1, 20]), rng.random() < 0.5
        self.has_lengths, self.origin = rng.random() < 0.8, rng.choice([pdus.EQUATOR_M, pdus.EQUATOR_M, 0])
        self.on_stop = rng.choice(["falls silent", "reports frozen", "ignores"])
        self.has_status, self.status_beat_s = rng.random() < 0.5, rng.choice([2, 5, 10])
        self.body = Body(complex(rng.uniform(-5e3, 5e3), rng.uniform(-5e3, 5e3)), rng.uniform(-3, 3))
        self.appearance, self.squawk, self.beams, self.epoch_s = 0, 0o1200, (1,), 100
        self.reported_s = self.status_s = -math.inf
        self.expected = None

    def timeout_s(self, state):
        """What this exercise's receivers have agreed on."""
        is_moving = any(state.velocity) and state.algorithm > 1 and not state.appearance & pdus.FROZEN
        return max(12, 2.4 * (self.moving_beat_s if is_moving else self.still_beat_s))

    def run(self, seconds):
        rng = self.rng
        stop_s = rng.choice([math.inf, rng.uniform(15, seconds)])
        start_s, quit_s = stop_s + rng.uniform(5, 40), rng.choice([math.inf, rng.uniform(5, seconds)])
        back_s, says_goodbye = quit_s + rng.choice([math.inf, rng.uniform(2, 30)]), rng.random() < 0.5
        if stop_s < seconds:
            self._command(pdus.stop, stop_s - rng.choice([0, 12]), stop_s)
            self._command(pdus.start, start_s, start_s)
        time_s = rng.uniform(0, 3)
        while (time_s := time_s + FRAME_S) < seconds:
            is_stopped = stop_s <= time_s < start_s and self.on_stop != "ignores"
            if quit_s <= time_s < back_s:
                if says_goodbye and time_s < quit_s + FRAME_S:
                    self._report(time_s, pdus.DEACTIVATED)
                self.epoch_s, self.expected = -time_s * self.pace + 1, None
            elif not is_stopped:
                self._frame(time_s)
            elif self.on_stop == "reports frozen" and (self.expected or self._is_due(time_s, self.still_beat_s)):
                self._report(time_s, pdus.FROZEN)
                self.expected = None
        self.sent = sorted((each for each in self.sent if each[0] < seconds), key=lambda each: each[0])
        return self

    def _is_due(self, time_s, beat_s):
        return time_s - self.reported_s >= beat_s - 1e-6

    def _frame(self, time_s):
        rng, body = self.rng, self.body
        body.step(FRAME_S * self.pace)
        self.truth.append((time_s, body.place))
        has_news = self.expected is None or self._has_drifted(FRAME_S * self.pace)
        if rng.random() < FRAME_S / 20:
            body.speed, has_news = rng.choice([0, 1, rng.uniform(0.5, 1)]) * self.top_speed, True
            body.spin = rng.choice([0, 0, rng.uniform(-0.1, 0.1)]) if body.speed else 0
            body.turret_rate = rng.choice([0, rng.uniform(-0.5, 0.5)]) if self.parts else 0
        if has_news or self._is_due(time_s, self.moving_beat_s if body.speed else self.still_beat_s):
            self._report(time_s)
        elif rng.random() < FRAME_S / 30:
            self._report(time_s, FLASH)
            self._report(time_s + 1 / 60, ahead_s=self.pace / 60)
            self.reported_s, self.expected = time_s, self._reading()
        if rng.random() < FRAME_S / 60 and not any(each[0] > time_s - 15 and each[1][2] == 3 for each in self.sent):
            self._shoot(time_s)
        if self.has_status:
            self._tell_status(time_s)

    def _reading(self):
        """What it takes receivers to draw from its latest report."""
        body, is_curved = self.body, self.algorithm in (4, 5, 7, 8)
        speed, rate = body.speed * (self.algorithm > 1), body.turret_rate * self.gives_rates
        return Body(body.place, body.heading, speed, body.spin * is_curved, body.turret, rate)

    def _has_drifted(self, step_s):
        expected, body = self.expected, self.body
        expected.step(step_s)
        turned = max(abs(expected.heading - body.heading), abs(math.remainder(expected.turret - body.turret, math.tau)))
        return abs(expected.place - body.place) > 1 or turned > math.radians(3)

    def _report(self, time_s, bits=0, ahead_s=0):
        body = Body(**vars(self.body))
        body.step(ahead_s)
        velocity = (body.velocity if self.has_world_velocity else body.speed) * self.overstatement
        acceleration = 1j * body.spin * velocity if self.algorithm in (4, 5) else 0j
        records = [pdus.joint(0.5, 4429 + 32 * each) for each in range(1, self.parts)]
        records += [pdus.joint(body.turret)] * bool(self.parts)
        records += [pdus.joint(body.turret_rate, pdus.TURRET_AZIMUTH + 1)] * bool(self.parts and self.gives_rates)
        motion = {"acceleration": (acceleration.real, acceleration.imag, 0), "spin": (0, 0, body.spin)}
        fields = {"euler": (math.remainder(body.heading, math.tau), 0, 0), "algorithm": self.algorithm, **motion}
        self._send_state(time_s, self.vehicle, body.place, velocity, appearance=bits, records=records, **fields)
        self.reported_s, self.expected = time_s, self._reading()

    def _shoot(self, time_s):
        flight_s, place = self.rng.uniform(1, 8), self.body.place
        self._send(time_s, pdus.fire(self.vehicle, number=round(time_s), munition=self.missile))
        for step in range(int(2 * flight_s)):
            flown = place + 600 * step / 2 * self.pace
            self._send_state(time_s + 0.01 + step / 2, self.missile, flown, 600, entity_type=MISSILE)
        self._send(time_s + flight_s, pdus.detonation(self.vehicle, number=round(time_s), munition=self.missile))

    def _tell_status(self, time_s):
        rng, is_changed = self.rng, self.rng.random() < FRAME_S / 25
        if is_changed:
            self.squawk, self.beams = rng.choice([0o1200, 0o7700]), rng.choice([(), (1,), (1, 2)])
        if is_changed or time_s - self.status_s >= self.status_beat_s - rng.uniform(0, 0.25):
            self.status_s, iff = time_s, pdus.iff(self.vehicle, self.squawk, stamp=self._stamp(time_s))
            self._send(time_s, iff[:41] + bytes([is_changed]) + iff[42:])
            self._send(time_s, pdus.emission(self.vehicle, self.beams, stamp=self._stamp(time_s)))

    def _command(self, build, time_s, named_s):
        pdu = build((*self.vehicle[:2], 0xFFFF), stamp=pdus.stamp_at(time_s, absolute=True))
        self.sent.append((time_s, pdu[:24] + struct.pack(">II", 1, pdus.stamp_at(named_s, absolute=True)) + pdu[32:]))

    def _stamp(self, time_s):
        clock_s = {"own": self.epoch_s + time_s * self.pace, "wall": 100 + time_s, "zero": 0}[self.stamps]
        return pdus.stamp_at(clock_s)

    def _send_state(self, time_s, entity, place, velocity, **fields):
        location, velocity = (self.origin + place.real, place.imag, 0), (velocity.real, velocity.imag, 0)
        self._send(time_s, pdus.entity_state(entity, 0, location, velocity, stamp=self._stamp(time_s), **fields))

    def _send(self, time_s, pdu):
        self.sent.append((time_s, pdu if self.has_lengths else pdu[:8] + bytes(2) + pdu[10:]))

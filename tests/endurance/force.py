"""One site's simulators, for as long as they are asked. Every vehicle has a new id, and every fiftieth a new simulator.

Places are metres east and north of 0 N, 0 E, where each site's headquarters stands.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from tests.support import pdus
from tests.support.aggregates import unit_report
from tests.support.loads import LINK_16, UNKNOWN_TYPE
from tests.support.pdus import Id, Vector

HEARTBEAT_S = 5
DISTANT_M = 40_000
FIRST_SHOT = 65_000  # so that event numbers wrap early
SAMPLES_A_SECOND = 80  # so that a thin line admits the transmission


@dataclass
class Vehicle:
    id: Id
    last_s: float
    place: list[float]
    velocity: list[float]
    turns_every_s: float  # or infinity
    has_radio: bool = False
    says_farewell: bool = True
    reported_s: int = -HEARTBEAT_S
    turret: float = 0.0

    @property
    def location(self) -> Vector:
        return pdus.EQUATOR_M, *self.place

    def state(self, time_s: float, appearance: int = 0) -> bytes:
        looks = {"marking": b"%d-%d" % self.id[1:], "records": [pdus.joint(self.turret)], "appearance": appearance}
        return pdus.entity_state(self.id, time_s, self.location, (0, *self.velocity), **looks)


def headquarters(site: int) -> Id:
    return site, 1, 1


class Force:
    def __init__(self, site: int, size: int, seed: int, every_s: int = 10) -> None:
        """Every so often it shoots, comments and speaks."""
        self.site, self.size, self._every_s = site, size, every_s
        self.born = self.transmissions = 0
        self._dice = random.Random(f"{seed} {site}")
        self._headquarters = Vehicle(headquarters(site), math.inf, [0, 0], [0, 0], math.inf, has_radio=True)
        self._vehicles = [self._headquarters]
        self._serials, self._shots = count(), count(FIRST_SHOT)
        self._speaker: Vehicle | None = None
        self._talks_until_s = 0

    def second(self, time_s: int) -> list[bytes]:
        """What the simulators send. Call it for each second in turn."""
        while len(self._vehicles) < self.size:
            self._vehicles.append(self._recruit(time_s))
        if time_s % 18_000 == 17_999:  # its baseline is hours old by then
            self._headquarters.place[1] += 3
        sent = [payload for vehicle in self._vehicles for payload in self._drive(vehicle, time_s)]
        self._vehicles = [vehicle for vehicle in self._vehicles if time_s < vehicle.last_s]
        return [*sent, *self._messages(time_s), *self._speech(time_s)]

    def surge(self, time_s: int, vehicles: int, seconds: int) -> None:
        for _ in range(vehicles):
            self._vehicles.append(vehicle := self._recruit(time_s))
            vehicle.last_s, vehicle.turns_every_s, vehicle.has_radio = time_s + seconds, 1, False

    def _recruit(self, time_s: int) -> Vehicle:
        dice, self.born = self._dice, self.born + 1
        entity = self.site, 2 + self.born // 50, 1 + self.born % 65_000
        place = [dice.uniform(-1000, 1000), dice.uniform(-1000, 1000)]
        vehicle = Vehicle(entity, time_s + dice.randint(2, 240), place, [0, 0], dice.choice([10, 20, math.inf]))
        vehicle.says_farewell = dice.random() < 0.7
        role = dice.choice(["near"] * 5 + ["distant"] * 4 + ["passing"])
        vehicle.has_radio = role == "near"
        if role == "distant":
            place[0] += DISTANT_M
        elif role == "passing":
            place[0], vehicle.velocity, vehicle.turns_every_s = 25_000, [-250, 0], math.inf
        return vehicle

    def _drive(self, vehicle: Vehicle, time_s: int) -> Iterator[bytes]:
        vehicle.place = [at + speed for at, speed in zip(vehicle.place, vehicle.velocity, strict=True)]
        if time_s >= vehicle.last_s:
            yield from [vehicle.state(time_s, pdus.DEACTIVATED)] * vehicle.says_farewell
            return
        turns = vehicle.turns_every_s < math.inf and time_s % vehicle.turns_every_s == 0
        if turns:
            vehicle.velocity = [self._dice.uniform(-6, 6), self._dice.uniform(-6, 6)]
        if turns or (vehicle is self._headquarters and time_s % 60 == 0):
            vehicle.turret = self._dice.uniform(-3, 3)
        if turns or time_s % HEARTBEAT_S == 0 or time_s - vehicle.reported_s > HEARTBEAT_S:
            vehicle.reported_s = time_s
            yield vehicle.state(time_s)
        if vehicle.has_radio and time_s % HEARTBEAT_S == 0:
            yield pdus.transmitter(vehicle.id, keyed=vehicle is self._speaker, time_s=time_s)
            yield pdus.emission(vehicle.id, time_s=time_s)

    def _messages(self, time_s: int) -> Iterator[bytes]:
        if time_s % self._every_s:
            return
        dice, shooter = self._dice, self._dice.choice(self._with_radios()).id
        yield pdus.comment(shooter, self._unique(dice.choice([8, 8, 500])), time_s=time_s)
        shot, target = next(self._shots), headquarters(3 - self.site)
        yield from (build(shooter, target, shot, time_s=time_s) for build in (pdus.fire, pdus.detonation))
        if time_s % 20 == 0:
            yield pdus.pdu(UNKNOWN_TYPE, 0, self._unique(dice.choice([20, 600])))
            yield pdus.signal(shooter, self._unique(20), radio=2, **LINK_16)
        if time_s % 30 == 0:
            unit, members = (self.site, 1, 2 + time_s // 300 % 65_000), [each.id for each in self._vehicles[1:5]]
            yield unit_report(unit, b"company %d" % unit[2], members, time_s=time_s)

    def _speech(self, time_s: int) -> Iterator[bytes]:
        """At one every ten seconds, talk ids wrap in a day. One an hour outlasts a lap of sequence numbers."""
        if self._speaker is None and time_s % self._every_s == 0:
            is_long = time_s % 3600 == 1200
            self._speaker = self._headquarters if is_long else self._dice.choice(self._with_radios())
            self._talks_until_s, self.transmissions = time_s + 4 * is_long, self.transmissions + 1
            yield pdus.transmitter(self._speaker.id, keyed=True, time_s=time_s)
        if (speaker := self._speaker) is None:
            return
        for _ in range(3 if self._talks_until_s == time_s else 70):
            signal = pdus.signal(speaker.id, self._unique(8), time_s=time_s)
            yield signal[:24] + SAMPLES_A_SECOND.to_bytes(4) + signal[28:]
        if time_s >= self._talks_until_s:
            self._speaker = None
            if speaker.last_s > time_s + 10:  # or it is cut off while on the air
                yield pdus.transmitter(speaker.id, time_s=time_s)
            else:
                speaker.has_radio = False

    def _with_radios(self) -> list[Vehicle]:
        return [vehicle for vehicle in self._vehicles if vehicle.has_radio]

    def _unique(self, size: int) -> bytes:
        return next(self._serials).to_bytes(4) + self._dice.randbytes(size - 4)

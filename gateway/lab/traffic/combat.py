"""Shots: a Fire, a Detonation after the time of flight, and damage that the target's next report shows."""

import heapq
from collections import Counter
from typing import NamedTuple

import numpy as np

from gateway.base.clock import SECOND, to_ns
from gateway.lab.traffic import pdus
from gateway.lab.traffic.forces import FRAME_NS, FRAME_S, Forces
from gateway.lab.traffic.ground import Ground
from gateway.lab.traffic.motion import DESTROYED, Motion
from gateway.lab.traffic.reports import JOINING_FRAMES
from gateway.lab.traffic.scenario import Weapon
from gateway.wire import dis
from gateway.wire.dis_messages import Result
from gateway.wire.records import Fields

_HIT_CHANCE = 0.4
_MISS_M = 12
_CONTACT_FUSE = 1000
_REPAIR_FRAMES = 120 * SECOND // FRAME_NS  # so that a battle of any length keeps its pace


class _Shot(NamedTuple):
    lands_frame: int
    shooter: int
    number: int
    weapon: Weapon
    velocity: tuple[float, ...]


class Combat:
    def __init__(self, forces: Forces, ground: Ground, motion: Motion, random: np.random.Generator) -> None:
        self._forces, self._ground, self._motion, self._random = forces, ground, motion, random
        has_enemy = forces.opponent != np.arange(forces.count)
        chance = forces.column(lambda kind: FRAME_S / kind.weapon.pause_s if kind.weapon else 0.0)
        self._chance = chance * (forces.in_action & has_enemy & forces.scenario.fire)
        self._flying: list[_Shot] = []
        self._fired: Counter[int] = Counter()  # by application
        self._hit_frame = np.zeros(forces.count, np.int64)

    def step(self, frame: int) -> list[pdus.Timed]:
        if frame < JOINING_FRAMES:
            return []
        damage = self._motion.damage
        damage[frame - self._hit_frame == _REPAIR_FRAMES] = 0
        shooters = np.flatnonzero((self._random.random(len(damage)) < self._chance) & (damage < DESTROYED))
        events = [self._fire(frame, shooter) for shooter in shooters.tolist()]
        while self._flying and self._flying[0].lands_frame <= frame:
            events.append(self._detonate(frame, heapq.heappop(self._flying)))
        return events

    def _fire(self, frame: int, shooter: int) -> pdus.Timed:
        forces, position = self._forces, self._motion.position
        weapon = forces.kinds[forces.kind[shooter]].weapon
        assert weapon is not None
        target, muzzle = forces.opponent[shooter], position[shooter] - (0, 0, 1.5)
        range_m = float(np.linalg.norm(position[target] - muzzle))
        velocity = self._ground.directions(position[target] - muzzle) * weapon.speed_mps / range_m
        application = int(forces.ids[shooter, 1])
        self._fired[application] = self._fired[application] % 65_535 + 1
        lands_frame = frame + 1 + to_ns(range_m / weapon.speed_mps) // FRAME_NS
        shot = _Shot(lands_frame, shooter, self._fired[application], weapon, tuple(velocity))
        heapq.heappush(self._flying, shot)
        fields = {"location": tuple(self._ground.locations(muzzle)), "range": range_m}
        return self._event(frame, shot, dis.FIRE_TYPE, fields)

    def _detonate(self, frame: int, shot: _Shot) -> pdus.Timed:
        motion, random, target = self._motion, self._random, self._forces.opponent[shot.shooter]
        if random.random() < _HIT_CHANCE:
            result, on_body = Result.ENTITY_IMPACT, random.uniform((-1, -0.5, -1.5), (1, 0.5, -0.5))
            point = motion.position[target] + motion.attitude[target] @ on_body
            # A hit on an aircraft is harmless here, because nothing models its fall.
            if random.random() < shot.weapon.lethality and not self._forces.flies[target]:
                motion.damage[target] = min(DESTROYED, motion.damage[target] + random.integers(1, 3))
                self._hit_frame[target] = frame
        else:
            result, on_body = Result.GROUND_IMPACT, np.zeros(3)
            place = motion.position[target, :2] + random.normal(0, _MISS_M, (1, 2))
            point = np.append(place, self._ground.surface(place)[0])
        fields = {"location": tuple(self._ground.locations(point)), "impact": tuple(on_body), "result": result}
        return self._event(frame, shot, dis.DETONATION_TYPE, fields)

    def _event(self, frame: int, shot: _Shot, pdu_type: int, fields: Fields) -> pdus.Timed:
        forces, shooter = self._forces, shot.shooter
        common = {
            "target": tuple(forces.ids[forces.opponent[shooter]]),
            "event": (*forces.ids[shooter, :2], shot.number),
            "velocity": shot.velocity,
            "munition": tuple(map(int, shot.weapon.munitions[forces.side[shooter]].split("."))),
            "warhead": shot.weapon.warhead,
            "fuze": _CONTACT_FUSE,
            "quantity": 1,
        }
        return pdus.build(forces, shooter, frame * FRAME_NS + int(forces.send_ns[shooter]), pdu_type, common | fields)

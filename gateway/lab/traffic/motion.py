"""How the entities really move. Units are given waypoints and a pace, and each driver or pilot steers for its place."""

import math

import numpy as np

from gateway.lab.traffic.forces import FRAME_S, UNIT, Forces
from gateway.lab.traffic.ground import Ground
from gateway.lab.traffic.rotations import Floats, attitudes_of, small_turns, wrapped

GRAVITY_MPS2 = 9.81
IMMOBILE = 2  # the damage at which an entity stops
DESTROYED = 3

_WEDGE = np.array([[0, 0], [-1, -1], [-1, 1], [-2, 2]])
_LEG_S = 70  # how far a unit roams from its post, in seconds at its full speed
_MAX_POST_M = 900  # half the distance between opposing units
_TRAVERSE_RPS = math.radians(35)


class Motion:
    """Columns with a row for each entity, in the frame of the ground. `step` moves them on by one simulator frame."""

    def __init__(self, forces: Forces, ground: Ground, random: np.random.Generator) -> None:
        self._forces, self._ground, self._random = forces, ground, random
        count = forces.count
        self._top_mps = forces.column(lambda kind: float(kind.speed_mps))
        self._push_mps = forces.column(lambda kind: kind.acceleration_mps2 * FRAME_S)
        self._most_turn = forces.column(lambda kind: math.radians(kind.turn_dps))
        self._height_m = forces.column(lambda kind: kind.height_m)
        self.airborne = np.flatnonzero(forces.flies & ~forces.is_parked)
        self.damage = np.zeros(count, np.int64)
        self.speed_mps, self._yaw_rate, self._wander = np.zeros((3, count))
        self.turret, self._sight, self._pace, self._order_s = np.zeros((4, count))
        self.gun: Floats = np.zeros(count)
        self.velocity: Floats = np.zeros((count, 3))
        self.acceleration, self.spin = np.zeros((2, count, 3))
        self._waypoint = np.zeros((count, 2))
        self._deploy()
        for _ in range(3):  # until velocity and acceleration follow from the motion
            self.step()

    def _deploy(self) -> None:
        forces, random = self._forces, self._random
        spacing_m = np.clip(4 * self._top_mps, 0, 300)[:, None]
        self._post = forces.centre + _WEDGE[np.arange(forces.count) % UNIT] * spacing_m
        self._post[:, 1] += (2 * forces.side - 1) * np.minimum(_MAX_POST_M, 80 * self._top_mps)
        places = self._post + random.normal(0, 0.15, (forces.count, 2)) * spacing_m
        self.position: Floats = np.column_stack([places, self._ground.surface(places)[0]])
        self.position[self.airborne, 2] -= self._height_m[self.airborne]
        self._give_orders()
        self._order_s *= random.random(forces.count)[forces.unit * UNIT]
        self._yaw = wrapped(_bearings(self._waypoint - places) + random.normal(0, 0.1, forces.count))
        self.speed_mps = self._pace * self._top_mps
        self.attitude = attitudes_of(self._yaw, np.zeros(forces.count), np.zeros(forces.count))

    def step(self) -> None:
        self._order_s -= FRAME_S
        self._give_orders()
        self._steer()
        self._travel()
        self._lay_guns()

    def _give_orders(self) -> None:
        due = np.flatnonzero(self._order_s <= 0)
        if not len(due):
            return
        forces = self._forces
        units, member_of = np.unique(forces.unit[due], return_inverse=True)
        north, east, pace, halt, lasting = self._random.random((5, len(units)))[:, member_of]
        in_action = forces.in_action[due]
        reach_m = self._top_mps[due] * _LEG_S
        self._waypoint[due] = self._post[due] + np.column_stack([2 * north - 1, 2 * east - 1]) * reach_m[:, None]
        halts = forces.is_parked[due] | (halt < 0.15) & ~forces.flies[due]
        self._pace[due] = np.where(halts, 0, np.where(in_action, 0.6 + 0.4 * pace, 0.45 + 0.4 * pace))
        self._order_s[due] = np.where(in_action, 10 + 20 * lasting, 20 + 40 * lasting)

    def _steer(self) -> None:
        forces = self._forces
        unsteadiness = np.where(forces.in_action, 0.15, 0.04)
        self._wander += -self._wander * FRAME_S / 3 + unsteadiness * self._random.normal(0, 0.2, forces.count)
        off_course = wrapped(_bearings(self._waypoint - self.position[:, :2]) + self._wander - self._yaw)
        is_able = forces.flies | (self.damage < IMMOBILE)
        wanted_rate = np.clip(0.6 * off_course, -self._most_turn, self._most_turn) * np.minimum(1, self.speed_mps)
        self._yaw_rate += (wanted_rate - self._yaw_rate) * FRAME_S / np.where(forces.flies, 2.0, 0.4)
        self._yaw = wrapped(self._yaw + self._yaw_rate * FRAME_S)
        # Climbing and turning both cost speed.
        ease = 1 + 2 * self.attitude[:, 2, 0] - 0.25 * np.abs(self._yaw_rate) / self._most_turn
        wanted_mps = self._pace * self._top_mps * np.where(forces.flies, 1, ease) * is_able
        change_mps = np.clip((wanted_mps - self.speed_mps) * FRAME_S, -2 * self._push_mps, self._push_mps)
        self.speed_mps = np.where((wanted_mps == 0) & (self.speed_mps < 0.2), 0, self.speed_mps + change_mps)
        self._yaw_rate[self.speed_mps == 0] = 0

    def _travel(self) -> None:
        north, east = np.cos(self._yaw), np.sin(self._yaw)
        level = np.column_stack([north, east]) * self.speed_mps[:, None]
        places = self.position[:, :2] + (self.velocity[:, :2] + level) * (FRAME_S / 2)
        down_m, slope = self._ground.surface(places)
        fall = slope[:, 0] * north + slope[:, 1] * east
        sink_mps = fall * self.speed_mps
        leans = ~self._forces.walks
        pitch, roll = -np.arctan(fall) * leans, np.arctan(slope[:, 1] * north - slope[:, 0] * east) * leans
        if len(air := self.airborne):
            down_m[air], sink_mps[air] = self._hold_height(places[air])
            pitch[air] = -np.arctan(sink_mps[air] / self.speed_mps[air])
            roll[air] = np.arctan(self.speed_mps[air] * self._yaw_rate[air] / GRAVITY_MPS2)
        velocity, attitude = np.column_stack([level, sink_mps]), attitudes_of(self._yaw, pitch, roll)
        if len(air):
            self.acceleration[air] = (velocity[air] - self.velocity[air]) / FRAME_S
            self.spin[air] = small_turns(self.attitude[air], attitude[air]) / FRAME_S
        self.position, self.velocity, self.attitude = np.column_stack([places, down_m]), velocity, attitude

    def _hold_height(self, places: Floats) -> tuple[Floats, Floats]:
        air = self.airborne
        down_m, sink_mps = self.position[air, 2], self.velocity[air, 2]
        too_high_m = self._ground.hills(places) - self._height_m[air] - down_m
        change_mps = (0.1 * too_high_m - 0.6 * sink_mps) * FRAME_S
        return down_m + (sink_mps + change_mps / 2) * FRAME_S, sink_mps + change_mps

    def _lay_guns(self) -> None:
        """In action a gunner searches about the enemy, with the gun stabilised. On the march it sweeps an arc ahead."""
        forces = self._forces
        shifts = np.flatnonzero(self._random.random(forces.count) < FRAME_S / np.where(forces.in_action, 7, 40))
        self._sight[shifts] = self._random.normal(0, 0.25, len(shifts))
        enemy = wrapped(_bearings(self.position[forces.opponent] - self.position) - self._yaw)
        is_manned = forces.has_turret & ~forces.is_parked & (self.damage < DESTROYED)
        swing = np.clip(
            2 * wrapped(self._sight + enemy * forces.in_action - self.turret), -_TRAVERSE_RPS, _TRAVERSE_RPS
        )
        self.turret = wrapped(self.turret + swing * FRAME_S * is_manned)
        droop = self.attitude[:, 2, 0] * np.cos(self.turret) + self.attitude[:, 2, 1] * np.sin(self.turret)
        self.gun = np.where(is_manned & forces.in_action, np.clip(droop + 0.01, -0.17, 0.35), self.gun)


def _bearings(vectors: Floats) -> Floats:
    bearings: Floats = np.arctan2(vectors[:, 1], vectors[:, 0])
    return bearings

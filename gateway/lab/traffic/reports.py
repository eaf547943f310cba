"""Entity State PDUs, sent when a simulator's own dead reckoning of an entity has become too wrong or too old."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.clock import SECOND
from gateway.lab.traffic.forces import FRAME_NS, FRAME_S, UNIT, Forces
from gateway.lab.traffic.ground import Ground
from gateway.lab.traffic.motion import DESTROYED, IMMOBILE, Motion
from gateway.lab.traffic.pdus import Timed, packed_type
from gateway.lab.traffic.rotations import are_apart, euler_angles, turned, wrapped
from gateway.wire import dis
from gateway.wire.dis_messages import GUN_ELEVATION, TURRET_AZIMUTH

THRESHOLD_M = 1.0
THRESHOLD = math.radians(3)
HEARTBEAT_FRAMES = 5 * SECOND // FRAME_NS
JOINING_FRAMES = SECOND // FRAME_NS  # every entity has been heard by then

_FIXED_WORLD, _ROTATING_WORLD = 2, 4  # the dead-reckoning algorithms FPW and RVW
_STANDING, _PRONE = 1, 5  # walking and running are the two postures after standing
_MOBILITY_KILL, _SMOKE, _DUST, _FLAMING, _POWER_PLANT = (1 << bit for bit in (1, 5, 7, 15, 22))

_PDU = np.dtype([("state", dis.ENTITY_STATE), ("parts", dis.PART, 2)])


def _templates(forces: Forces) -> NDArray[Any]:
    """A PDU for each entity, with all that never changes. One without a turret is sent without the two parts."""
    pdus = np.zeros(forces.count, _PDU)
    state, parts = pdus["state"], pdus["parts"]
    state["version"], state["exercise"] = forces.scenario.version, forces.scenario.exercise
    state["pdu_type"], state["family"] = dis.ENTITY_STATE_TYPE, 1
    state["parts"] = 2 * forces.has_turret
    state["length"] = dis.STATE_BYTES + 2 * dis.PART_BYTES * forces.has_turret
    state["id"], state["force"] = forces.ids, 1 + forces.side
    types = forces.column(lambda kind: [list(packed_type(each)) for each in kind.types])
    state["type"] = state["alt_type"] = types[np.arange(forces.count), forces.side]
    state["algorithm"] = np.where(forces.flies, _ROTATING_WORLD, _FIXED_WORLD)
    state["charset"] = 1
    state["marking"] = [f"{'BR'[at // UNIT % 2]}{at // UNIT // 2 + 1}-{at % UNIT + 1}" for at in range(forces.count)]
    parts["kind"], parts["attached_to"] = (TURRET_AZIMUTH, GUN_ELEVATION), (0, 1)
    return pdus


class StateEmitter:
    def __init__(self, forces: Forces, ground: Ground, motion: Motion, random: np.random.Generator) -> None:
        self._forces, self._ground, self._motion = forces, ground, motion
        count = forces.count
        self._pdus = _templates(forces)
        self._first_frame = random.integers(0, JOINING_FRAMES, count)
        self._heartbeat_frame = self._first_frame.copy()
        # The first heartbeat comes early, or else all that are parked would beat within one second in every five.
        self._heartbeat_frames = random.integers(JOINING_FRAMES, HEARTBEAT_FRAMES + 1, count)
        self._sent_frame, self._looks = np.zeros((2, count), np.int64)
        self._position, self._velocity, self._acceleration, self._spin = np.zeros((4, count, 3))
        self._attitude = np.zeros((count, 3, 3))
        self._parts = np.zeros((count, 2))

    def step(self, frame: int) -> list[Timed]:
        looks = self._appearances()
        parts = np.column_stack([self._motion.turret, self._motion.gun])
        is_due = self._has_strayed(frame) | (looks != self._looks) | (frame >= self._heartbeat_frame)
        is_due |= np.abs(wrapped(parts - self._parts)).max(axis=1) > THRESHOLD
        due = np.flatnonzero(is_due & (frame >= self._first_frame))
        if not len(due):
            return []
        self._pdus["parts"]["change"][due] += parts[due] != self._parts[due]
        self._looks[due], self._parts[due] = looks[due], parts[due]
        self._remember(due, frame)
        return self._encode(due, frame * FRAME_NS)

    def _appearances(self) -> NDArray[np.int64]:
        forces, damage = self._forces, self._motion.damage
        is_wreck, speed_mps = damage == DESTROYED, self._motion.speed_mps
        posture = np.where(damage >= IMMOBILE, _PRONE, _STANDING + (speed_mps > 0) + (speed_mps > 1.8))
        platform = np.where(is_wreck, _SMOKE | _FLAMING, _POWER_PLANT * ~forces.is_parked)
        platform |= _MOBILITY_KILL * (damage >= IMMOBILE) | _DUST * ((speed_mps > 0) & ~forces.flies)
        return np.asarray(np.where(forces.walks, posture << 16, platform) | damage << 3)

    def _has_strayed(self, frame: int) -> NDArray[np.bool_]:
        motion = self._motion
        age_s = ((frame - self._sent_frame) * FRAME_S)[:, None]
        error = self._position + (self._velocity + self._acceleration * (age_s / 2)) * age_s - motion.position
        has_turned = are_apart(self._attitude, motion.attitude, THRESHOLD)
        if len(air := motion.airborne):
            reckoned = turned(self._attitude[air], self._spin[air] * age_s[air])
            has_turned[air] = are_apart(reckoned, motion.attitude[air], THRESHOLD)
        has_moved: NDArray[np.bool_] = np.einsum("ni,ni->n", error, error) > THRESHOLD_M**2
        return has_turned | has_moved

    def _remember(self, due: NDArray[np.intp], frame: int) -> None:
        motion = self._motion
        self._sent_frame[due], self._heartbeat_frame[due] = frame, frame + self._heartbeat_frames[due]
        self._heartbeat_frames[due] = HEARTBEAT_FRAMES
        self._position[due], self._velocity[due] = motion.position[due], motion.velocity[due]
        self._acceleration[due], self._spin[due] = motion.acceleration[due], motion.spin[due]
        self._attitude[due] = motion.attitude[due]

    def _encode(self, due: NDArray[np.intp], frame_ns: int) -> list[Timed]:
        forces, ground, pdus = self._forces, self._ground, self._pdus[due]
        state = pdus["state"]
        state["timestamp"] = forces.stamps(due, frame_ns + forces.phase_ns[due])
        state["location"] = ground.locations(self._position[due])
        state["velocity"] = ground.directions(self._velocity[due])
        state["acceleration"], state["spin"] = ground.directions(self._acceleration[due]), self._spin[due]
        state["euler"] = euler_angles(ground.axes @ self._attitude[due])
        state["appearance"], pdus["parts"]["value"] = self._looks[due], self._parts[due]
        data, starts = pdus.tobytes(), range(0, pdus.nbytes, _PDU.itemsize)
        rows = zip((frame_ns + forces.send_ns[due]).tolist(), starts, state["length"].tolist(), strict=True)
        return [(time_ns, data[start : start + size]) for time_ns, start, size in rows]

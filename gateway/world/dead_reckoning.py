"""An entity's motion in common units, and the nine dead-reckoning algorithms of DIS.

Reckoning twice in a row gives what reckoning once over both times gives. So a state that we have advanced is drawn
by every receiver on the same track as the report that it came from.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Row, Table, layout, real, wide
from gateway.base.kernel import helper, kernel
from gateway.wire import dis
from gateway.world.rotation import (
    ZERO,
    Quaternion,
    Vector,
    cross,
    from_euler,
    length,
    plus,
    product,
    quaternion,
    rotated,
    scaled,
    store,
    turn,
    vector,
    wrapped,
)

JOINTS = 32  # moving parts beyond these cross exactly, in the descriptor
STRAIGHT = 2  # the algorithm with a steady velocity and a fixed attitude
LAST_ALGORITHM = 9
MAX_SPEED = 20_000.0  # and the largest acceleration, and the largest value of a moving part
MAX_SPIN = 200.0
MAX_DISTANCE_M = 9e7  # from the origin, which may be the Earth's centre or a flat world's own

MOTION = layout(
    ("time_ns", "i8"),  # when the state held, on this gateway's clock
    ("location", "f8", 3),
    ("velocity", "f4", 3),
    ("attitude", "f4", 4),
    ("acceleration", "f4", 3),
    ("spin", "f4", 3),
    ("stamp", "u4"),  # the same moment, as a DIS timestamp on its simulator's clock
    ("appearance", "u4"),
    ("algorithm", "u1"),
    ("joint_count", "u1"),
    ("flags", "u1"),
    ("has_rates", "?"),  # some joint is the rate of another
    ("joints", "f4", JOINTS),
    ("rate_of", "i1", JOINTS),  # the joint that holds each one's rate, plus one; negated if this one is an angle
)

UNTIMED = 1  # its simulator does not keep to the wall clock, so neither state nor stamp is advanced
PAUSED = 2  # held where it was at a Stop/Freeze, or when its site was lost
NO_HEARTBEAT = 4  # what it does between reports is in doubt, so LANs hear its reports and nothing else
NO_NEWS = 8  # this state only withdraws the heartbeat, and is not itself shown
NOT_ADVANCED = UNTIMED | PAUSED


@helper
def uses_acceleration(algorithm: int) -> bool:
    return algorithm == 4 or algorithm == 5 or algorithm >= 8


@helper
def turns(algorithm: int) -> bool:
    return algorithm == 3 or algorithm == 4 or algorithm == 7 or algorithm == 8


@helper
def in_body_axes(algorithm: int) -> bool:
    return algorithm >= 6


@helper
def is_reckoned(algorithm: int, flags: int, appearance: int) -> bool:
    return 2 <= algorithm <= LAST_ALGORITHM and flags & NOT_ADVANCED == 0 and appearance & dis.FROZEN == 0


@helper
def moves(motion: Row) -> bool:
    return is_reckoned(wide(motion["algorithm"]), wide(motion["flags"]), wide(motion["appearance"]))


@helper
def has_turning_parts(motion: Row) -> bool:
    if motion["has_rates"] and motion["appearance"] & dis.FROZEN == 0:
        for joint in range(wide(motion["joint_count"])):
            if motion["rate_of"][joint] and motion["joints"][abs(wide(motion["rate_of"][joint])) - 1] != 0:
                return True
    return False


@helper
def is_curved(motion: Row) -> bool:
    """Whether its algorithm uses an acceleration or a spin that it has."""
    algorithm = wide(motion["algorithm"])
    spins = (turns(algorithm) or in_body_axes(algorithm)) and vector(motion["spin"]) != ZERO
    return spins or (uses_acceleration(algorithm) and vector(motion["acceleration"]) != ZERO)


@helper
def is_at_rest(motion: Row) -> bool:
    """Whether receivers draw it the same however old the state is."""
    is_driven = is_reckoned(wide(motion["algorithm"]), 0, wide(motion["appearance"]))
    return not ((is_driven and (vector(motion["velocity"]) != ZERO or is_curved(motion))) or has_turning_parts(motion))


@helper
def _joint_after(motion: Row, joint: int, rate_of: int, seconds: float) -> float:
    value = real(motion["joints"][joint])
    if rate_of == 0 or motion["flags"] & NOT_ADVANCED or motion["appearance"] & dis.FROZEN:
        return value
    change = real(motion["joints"][abs(rate_of) - 1]) * seconds
    has_come_round = rate_of < 0 and change != 0 and not -math.pi <= value + change <= 2 * math.pi
    return wrapped(value + change) if has_come_round else value + change


@helper
def joint_apart(one: Row, other: Row, joint: int, one_s: float, other_s: float) -> float:
    """By how much a joint differs, some time after each state. The first state says which joints are rates."""
    rate_of = wide(one["rate_of"][joint]) if one["has_rates"] else 0
    apart = _joint_after(one, joint, rate_of, one_s) - _joint_after(other, joint, rate_of, other_s)
    return abs(wrapped(apart) if rate_of < 0 else apart)


@helper
def joints_apart(one: Row, other: Row, one_s: float, other_s: float) -> float:
    most = 0.0
    for joint in range(wide(one["joint_count"])):
        most = max(most, joint_apart(one, other, joint, one_s, other_s))
    return most


@helper
def _swept(spin: Vector, v: Vector, plain: float, across: float, inward: float) -> Vector:
    sideways = cross(spin, v)
    return plus(plus(scaled(v, plain), sideways, across), cross(spin, sideways), inward)


@helper
def _path_in_body_axes(velocity: Vector, acceleration: Vector, spin: Vector, t: float) -> Vector:
    """The integral of velocity plus acceleration times time, both fixed in a body that turns steadily."""
    rate = length(spin)
    angle = rate * t
    if abs(angle) < 1e-2:  # the closed forms divide by the rate, and cancel badly near zero
        a, b, c, d = t**2 / 2, t**3 / 6, t**3 / 3, t**4 / 8
    else:
        sin, cos = math.sin(angle), math.cos(angle)
        a, b = (1 - cos) / rate**2, (angle - sin) / rate**3
        c, d = (sin - angle * cos) / rate**3, (angle**2 / 2 + 1 - cos - angle * sin) / rate**4
    return plus(_swept(spin, velocity, t, a, b), _swept(spin, acceleration, t**2 / 2, c, d), 1.0)


@helper
def reckoned(motion: Row, seconds: float) -> tuple[Vector, Quaternion]:
    """Where a receiver draws an entity some time after its state."""
    location, attitude = vector(motion["location"]), quaternion(motion["attitude"])
    if not moves(motion):
        return location, attitude
    algorithm, velocity, spin = wide(motion["algorithm"]), vector(motion["velocity"]), vector(motion["spin"])
    acceleration = vector(motion["acceleration"]) if uses_acceleration(algorithm) else ZERO
    if in_body_axes(algorithm):
        location = plus(location, rotated(attitude, _path_in_body_axes(velocity, acceleration, spin, seconds)), 1.0)
    else:
        location = plus(plus(location, velocity, seconds), acceleration, seconds * seconds / 2)
    return location, product(attitude, turn(spin, seconds)) if turns(algorithm) else attitude


@helper
def advance(motion: Row, to_ns: int) -> None:
    """Move a state along its track. Its stamp is the caller's business."""
    seconds = (to_ns - wide(motion["time_ns"])) * 1e-9
    motion["time_ns"] = to_ns
    for joint in range(wide(motion["joint_count"]) if motion["has_rates"] else 0):
        motion["joints"][joint] = _joint_after(motion, joint, wide(motion["rate_of"][joint]), seconds)
    if not moves(motion):
        return
    location, attitude = reckoned(motion, seconds)
    store(motion["location"], location)
    store(motion["attitude"], attitude)
    algorithm = wide(motion["algorithm"])
    if uses_acceleration(algorithm):
        store(motion["velocity"], plus(vector(motion["velocity"]), vector(motion["acceleration"]), seconds))
    if in_body_axes(algorithm) and not turns(algorithm):  # the track bends, though the body keeps its attitude
        bend = turn(vector(motion["spin"]), seconds)
        store(motion["velocity"], rotated(bend, vector(motion["velocity"])))
        store(motion["acceleration"], rotated(bend, vector(motion["acceleration"])))


@helper
def halt(motion: Row) -> None:
    store(motion["velocity"], ZERO)
    store(motion["acceleration"], ZERO)
    store(motion["spin"], ZERO)
    for joint in range(wide(motion["joint_count"]) if motion["has_rates"] else 0):
        if motion["rate_of"][joint]:
            motion["joints"][abs(wide(motion["rate_of"][joint])) - 1] = 0


@kernel
def reckon_all(
    motions: Annotated[Table, MOTION],
    seconds: Annotated[Table, np.float64],
    locations: Annotated[Table, np.float64, 2],
    attitudes: Annotated[Table, np.float64, 2],
) -> None:
    for index in range(len(motions)):
        motion = motions[index]
        store(motion["attitude"], from_euler(vector(motion["attitude"])))
        location, attitude = reckoned(motion, seconds[index])
        store(locations[index], location)
        store(attitudes[index], attitude)


def reckon_states(states: Table, elapsed_s: NDArray[Any] | float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Locations and attitudes, for an array of Entity State PDUs and the time since each."""
    motions = np.zeros(len(states), MOTION)
    for name in ("location", "velocity", "acceleration", "spin", "appearance", "algorithm"):
        motions[name] = states[name]
    motions["attitude"][:, :3] = states["euler"]
    locations, attitudes = np.zeros((len(states), 3)), np.zeros((len(states), 4))
    reckon_all(motions, np.zeros(len(states)) + elapsed_s, locations, attitudes)
    return locations, attitudes

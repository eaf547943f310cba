"""Entity State PDUs as rows of one size, with only the moving parts that SIMNET knows."""

import numpy as np

from gateway.translation.simnet import axes
from gateway.wire import dis
from gateway.wire.dis_messages import GUN_ELEVATION, TURRET_AZIMUTH
from gateway.wire.spans import Array, records
from gateway.wire.stamps import SECOND_TICKS
from gateway.world.dead_reckoning import MAX_SPEED, MAX_SPIN, reckon_states

STATIC, FIRST_ORDER = 1, 2  # dead-reckoning algorithms
MAX_LOCATION_M = 1e12

# The first 144 bytes are a PDU when `parts` is 0, and the first 176 when it is 2: the turret, then the gun.
STATE = np.dtype([*dis.ENTITY_STATE.descr, ("part", dis.PART, 2), ("part_rates", "f4", 2)])

_ALGORITHMS = np.arange(256)
_ACCELERATES = np.isin(_ALGORITHMS, (4, 5, 8, 9))
_SPINS = np.isin(_ALGORITHMS, (3, 4, 6, 7, 8, 9))
_IN_BODY_AXES = np.isin(_ALGORITHMS, (6, 7, 8, 9))
_STEP_S = 1e-3


def sizes(states: Array) -> Array:
    return dis.STATE_BYTES + dis.PART_BYTES * states["parts"].astype(np.int64)


def keys(exercises: Array, ids: Array) -> Array:
    """As `dis.entity_key`."""
    site, application, entity = ids.astype(np.int64).T
    result: Array = exercises.astype(np.int64) << 48 | site << 32 | application << 16 | entity
    return result


def read_states(data: Array, starts: Array) -> Array:
    """From Entity State PDUs whose lengths have been checked."""
    states = records(data, starts, STATE, np.full(len(starts), dis.STATE_BYTES))
    counts = states["parts"].astype(np.int64)
    states["parts"] = 0
    read_parts(states, data, starts + dis.STATE_BYTES, counts)
    return states


def find_parts(starts: Array, counts: Array) -> tuple[Array, Array]:
    """For every record in these lists of variable parameters: which list it is in, and where it starts."""
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, starts[owners] + dis.PART_BYTES * (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners])


def read_parts(states: Array, data: Array, starts: Array, counts: Array) -> None:
    """Take the turret and gun from each state's variable parameters. Those that are not there stay as they are."""
    owners, places = find_parts(starts, counts)
    parts = records(data, places, dis.PART)
    with np.errstate(invalid="ignore"):
        usable = (parts["record"] == dis.ARTICULATED) & (np.abs(parts["value"]) <= MAX_SPEED)
    for joint, kind in enumerate((TURRET_AZIMUTH, GUN_ELEVATION)):
        angle, rate = usable & (parts["kind"] == kind), usable & (parts["kind"] == kind + 1)
        states["part"]["value"][owners[angle], joint] = parts["value"][angle]
        states["part_rates"][owners[rate], joint] = parts["value"][rate]
        states["parts"][owners[angle]] = 2


def settle(states: Array) -> Array:
    """Zero the rates that no receiver would use, and say which states then hold only sensible numbers."""
    algorithm = states["algorithm"]
    halted = (algorithm == STATIC) | (states["appearance"] & dis.FROZEN != 0)
    states["velocity"][halted] = 0
    states["acceleration"][halted | ~_ACCELERATES[algorithm]] = 0
    states["spin"][halted | ~_SPINS[algorithm]] = 0
    states["part_rates"][states["appearance"] & dis.FROZEN != 0] = 0
    limits = {
        "velocity": MAX_SPEED,
        "acceleration": MAX_SPEED,
        "spin": MAX_SPIN,
        "euler": 1e3,
        "location": MAX_LOCATION_M,
    }
    with np.errstate(invalid="ignore"):
        sensible: Array = np.all([(np.abs(states[name]) <= most).all(axis=1) for name, most in limits.items()], axis=0)
    return sensible


def coast(states: Array, elapsed_ns: Array) -> None:
    """Move states and their stamps on by a few milliseconds, for which velocity alone will do."""
    algorithm = states["algorithm"]
    moves = (algorithm >= FIRST_ORDER) & ~_IN_BODY_AXES[algorithm] & (states["appearance"] & dis.FROZEN == 0)
    elapsed_s = moves * elapsed_ns * 1e-9
    with np.errstate(invalid="ignore"):
        states["location"] += states["velocity"] * elapsed_s[:, None]
    states["timestamp"] = (states["timestamp"] + 2 * np.rint(elapsed_s * SECOND_TICKS).astype(np.int64)) % 2**32


def world_velocity(states: Array, rotations: Array) -> Array:
    velocity = states["velocity"].astype(float)
    return np.where(_IN_BODY_AXES[states["algorithm"], None], axes.turned(rotations, velocity), velocity)


def curvature(states: Array) -> tuple[Array, Array]:
    """For settled states, bounds on what velocity alone misses: an acceleration, and a turn rate of hull or parts."""
    speed, acceleration, spin = (np.linalg.norm(states[name], axis=1) for name in ("velocity", "acceleration", "spin"))
    bend = acceleration + _IN_BODY_AXES[states["algorithm"]] * spin * speed
    return bend, np.maximum(spin, np.abs(states["part_rates"]).max(axis=1, initial=0))


def reckoned(states: Array, elapsed_s: Array) -> Array:
    """Settled states as a DIS receiver draws them later, with velocity in world axes. Do not reckon them again."""
    later = states.copy()
    later["velocity"] = velocity = world_velocity(states, axes.from_euler(states["euler"]))
    later["location"] += velocity * elapsed_s[:, None]
    later["part"]["value"] += states["part_rates"] * elapsed_s[:, None]
    later["algorithm"] = FIRST_ORDER
    curved = states["acceleration"].any(axis=1) | states["spin"].any(axis=1)
    if curved.any():
        locations, attitudes = reckon_states(states[curved], elapsed_s[curved])
        later["velocity"][curved] = (
            reckon_states(states[curved], elapsed_s[curved] + _STEP_S)[0] - locations
        ) / _STEP_S
        later["location"][curved] = locations
        later["euler"][curved] = axes.to_euler(axes.from_quaternions(attitudes))
    return later

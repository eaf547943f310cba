"""Many attitudes at once. An attitude is a matrix whose columns are the body's axes: forward, right and down."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


def wrapped(angles: Floats) -> Floats:
    return (angles + math.pi) % (2 * math.pi) - math.pi


def attitudes_of(yaw: Floats, pitch: Floats, roll: Floats) -> Floats:
    cy, sy, cp, sp, cr, sr = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch), np.cos(roll), np.sin(roll)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.array(rows).transpose(2, 0, 1)


def euler_angles(attitudes: Floats) -> Floats:
    psi = np.arctan2(attitudes[:, 1, 0], attitudes[:, 0, 0])
    theta = np.arcsin(np.clip(-attitudes[:, 2, 0], -1, 1))
    return np.column_stack([psi, theta, np.arctan2(attitudes[:, 2, 1], attitudes[:, 2, 2])])


def small_turns(before: Floats, after: Floats) -> Floats:
    """The turn from one attitude to a nearby one, as a vector in body axes."""
    change = before.transpose(0, 2, 1) @ after
    turns: Floats = (change - change.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / 2
    return turns


def turned(attitudes: Floats, turns: Floats) -> Floats:
    """Rodrigues' formula, written with sinc so that a turn of zero needs no special case."""
    cross = np.zeros_like(attitudes)
    cross[:, [2, 0, 1], [1, 2, 0]] = turns
    cross -= cross.transpose(0, 2, 1).copy()
    half_turns = np.linalg.norm(turns, axis=1)[:, None, None] / math.pi
    change = np.eye(3) + np.sinc(half_turns) * cross + np.sinc(half_turns / 2) ** 2 / 2 * cross @ cross
    result: Floats = attitudes @ change
    return result


def are_apart(one: Floats, other: Floats, angle: float) -> NDArray[np.bool_]:
    apart: NDArray[np.bool_] = np.einsum("nij,nij->n", one, other) < 1 + 2 * math.cos(angle)
    return apart

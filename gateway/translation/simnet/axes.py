"""Batches of rotation matrices. Their columns are a body's axes, so they turn body vectors into world ones."""

import math

import numpy as np

from gateway.wire.simnet.elements import FULL_TURN_BAM
from gateway.wire.spans import Array

# SIMNET's body axes are right, front and up, and those of DIS are front, right and down. This is its own inverse.
SWAP_BODY_AXES = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
MAX_SKEW = 0.02  # simulators update their matrices step by step in 32 bits, so they drift a little


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def turned(matrices: Array, vectors: Array) -> Array:
    result: Array = (matrices @ vectors[..., None])[..., 0]
    return result


def from_euler(angles: Array) -> Array:
    (cz, cy, cx), (sz, sy, sx) = np.cos(angles.T, dtype=float), np.sin(angles.T, dtype=float)
    rows = [
        cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx,
        sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx,
        -sy, cy * sx, cy * cx,
    ]  # fmt: skip
    matrices: Array = np.stack(rows, -1).reshape(*angles.shape[:-1], 3, 3)
    return matrices


def to_euler(matrices: Array) -> Array:
    """Phi is found from psi, so the attitude stays exact where the nose points along z and psi is arbitrary."""
    (xx, _, xz), (yx, yy, yz), (zx, _, _) = np.moveaxis(matrices, (-2, -1), (0, 1))
    psi = np.arctan2(yx, xx)
    sin, cos = np.sin(psi), np.cos(psi)
    phi = np.arctan2(sin * xz - cos * yz, cos * yy - sin * matrices[..., 0, 1])
    return np.stack([psi, np.arctan2(-zx, np.hypot(xx, yx)), phi], -1)


def from_quaternions(attitudes: Array) -> Array:
    w, x, y, z = attitudes.T
    rows = [
        0.5 - y * y - z * z, x * y - z * w, x * z + y * w,
        x * y + z * w, 0.5 - x * x - z * z, y * z - x * w,
        x * z - y * w, y * z + x * w, 0.5 - x * x - y * y,
    ]  # fmt: skip
    matrices: Array = 2 * np.stack(rows, -1).reshape(-1, 3, 3)
    return matrices


def are_rotations(matrices: Array) -> Array:
    """A mirror image is not one."""
    with np.errstate(all="ignore"):
        skew = np.abs(transposed(matrices) @ matrices - np.eye(3)).max(axis=(1, 2), initial=0)
        good: Array = (skew <= MAX_SKEW) & (np.linalg.det(matrices) > 0)
    return good


def straightened(matrices: Array) -> Array:
    """The true rotations nearest to those that have drifted."""
    for _ in range(2):
        matrices = matrices @ (1.5 * np.eye(3) - 0.5 * transposed(matrices) @ matrices)
    return matrices


def to_radians(bams: Array) -> Array:
    """From minus to plus a half turn."""
    return bams.astype(np.uint32).view(np.int32) * (math.tau / FULL_TURN_BAM)


def to_bams(radians: Array) -> Array:
    bams: Array = np.rint(radians.astype(float) / math.tau % 1 * FULL_TURN_BAM).astype(np.int64) % FULL_TURN_BAM
    return bams

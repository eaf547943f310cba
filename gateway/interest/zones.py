"""Where a site's viewers are, and how far they see.

Viewers that share a grid cell become one zone, whose ranges allow for the size of the cell. Zones sit in a tree of
bounding spheres, so the cost of a query grows with the logarithm of their number.
"""

import struct
from collections.abc import Collection
from typing import Annotated

import numpy as np

from gateway.base.arrays import Table, layout, real
from gateway.base.kernel import helper, kernel
from gateway.interest.areas import FAR_AWAY_M
from gateway.world.rotation import Vector, distance, length, plus, store, vector

# Geocentric centre, then near, far and emitter ranges, in metres; then the most speed of its viewers, in m/s.
ZONE = struct.Struct(">3i4I")
NEAR, FAR, EMITTERS, CENTRE = range(4)  # what a query measures from
ACCURACY = 0.98  # the true gap is at least this share of the one that a query finds

NODE = layout(("centre", "f8", 3), ("radius_m", "f8"), ("reach_m", "f8", 4))


def is_of_bystanders(zone: bytes) -> bool:
    """A zone with no far range holds no viewer, but only entities that a burst within its near range might harm."""
    return not ZONE.unpack(zone)[4]


def new_tree(zones: Collection[bytes], look_ahead_s: float) -> Table:
    """A complete binary tree, with its root at 1 and a zone in each leaf. The last zone fills the spare leaves."""
    if not zones:
        return np.zeros(0, NODE)
    fields = np.array([ZONE.unpack(zone) for zone in sorted(zones)], np.float64)
    leaves = 1 << (len(fields) - 1).bit_length()
    fields = fields[np.minimum(np.arange(leaves), len(fields) - 1)]
    groups = 1
    while groups < leaves:  # sort each group along its longest side, so that its halves lie apart
        parts = fields.reshape(groups, -1, fields.shape[1])
        sides = np.ptp(parts[:, :, :3], axis=1).argmax(axis=1)
        order = parts[np.arange(groups), :, sides].argsort(axis=1, kind="stable")
        fields, groups = np.take_along_axis(parts, order[:, :, None], axis=1).reshape(leaves, -1), 2 * groups
    tree = np.zeros(2 * leaves, NODE)
    tree["centre"][leaves:] = fields[:, :3]
    tree["reach_m"][leaves:, :CENTRE] = fields[:, 3:6] + fields[:, 6:] * look_ahead_s
    _bound(tree)
    return tree


@kernel
def _bound(tree: Annotated[Table, NODE]) -> None:
    for index in range(len(tree) // 2 - 1, 0, -1):
        node, left, right = tree[index], tree[2 * index], tree[2 * index + 1]
        if left["radius_m"] < right["radius_m"]:
            left, right = right, left
        way = plus(vector(right["centre"]), vector(left["centre"]), -1.0)
        growth_m = max(0.0, (length(way) + real(right["radius_m"]) - real(left["radius_m"])) / 2)
        store(node["centre"], plus(vector(left["centre"]), way, growth_m / max(1e-9, length(way))))
        node["radius_m"] = left["radius_m"] + growth_m
        for kind in range(CENTRE):
            node["reach_m"][kind] = max(left["reach_m"][kind], right["reach_m"][kind])


@helper
def _node_gap_m(tree: Table, index: int, location: Vector, kind: int) -> float:
    node = tree[index]
    return distance(location, vector(node["centre"])) - real(node["radius_m"]) - real(node["reach_m"][kind])


@helper
def gap_m(tree: Table, location: Vector, kind: int) -> float:
    """How far a place is outside the nearest zone's range, to within 2% or so; or 0 or less if it is inside any."""
    best_m, index, depth = FAR_AWAY_M, 1 if len(tree) else 0, 0
    untried = 0  # a bit for each level at which the further branch is yet to be seen
    while index and best_m > 0:
        least_m = _node_gap_m(tree, index, location, kind)
        if 2 * index >= len(tree):
            best_m = min(best_m, least_m)
        elif least_m < ACCURACY * best_m:
            left_m, right_m = (
                _node_gap_m(tree, 2 * index, location, kind),
                _node_gap_m(tree, 2 * index + 1, location, kind),
            )
            index, depth = 2 * index + (1 if right_m < left_m else 0), depth + 1
            untried |= 1 << depth
            continue
        while depth and not untried >> depth & 1:
            index, depth = index >> 1, depth - 1
        untried &= ~(1 << depth)
        index = index ^ 1 if depth else 0
    return best_m


@helper
def least_gap_m(tree: Table, centre_gap_m: float, kind: int) -> float:
    """A lower bound on `gap_m`, for a place whose gap from the nearest CENTRE is known."""
    return ACCURACY * centre_gap_m - real(tree[1]["reach_m"][kind]) if len(tree) else FAR_AWAY_M


@kernel
def gap_at(tree: Annotated[Table, NODE], x: float, y: float, z: float, kind: int) -> float:
    return gap_m(tree, (x, y, z), kind)

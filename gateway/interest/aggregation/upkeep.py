"""Splits, merges and frees nodes, each only once the need has lasted; and says which summaries are due."""

import math

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Row, real, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import helper, kernel
from gateway.interest.aggregation.tree import CROWD, SPLIT_NODES, Tree, is_leaf, level_for, remove

SPLIT_AFTER_NS = 2 * SECOND
MERGE_AFTER_NS = 6 * SECOND
FREE_AFTER_NS = 20 * SECOND
HYSTERESIS = 1.3  # cells merge only this much further away than they split
REST_NS = SECOND  # between two summaries of a group, unless an entity appears or vanishes with one


@helper
def _sum_upwards(tree: Tree, now_ns: int) -> None:
    used = wide(tree.forest[0]["used"])
    for number in range(1, used + 1):
        tree.nodes[number]["below"], tree.nodes[number]["nearest_below_m"] = 0, math.inf
    for number in range(1, used + 1):
        group, above = tree.nodes[number], number
        while above and group["count"]:
            node = tree.nodes[above]
            node["below"] += group["count"]
            node["nearest_below_m"], node["needed_ns"] = min(node["nearest_below_m"], group["nearest_m"]), now_ns
            above = wide(node["parent"])


@helper
def _wants_resizing(tree: Tree, node: Row) -> bool:
    forest, nearest_m = tree.forest[0], real(node["nearest_below_m"])
    coarseness = wide(forest["coarseness"])
    if not node["below"]:
        return False
    if node["split"]:
        closer_m = nearest_m / HYSTERESIS
        return bool(node["below"] < CROWD // 2 and node["level"] <= level_for(closer_m, coarseness))
    is_too_large = node["level"] > level_for(nearest_m, coarseness)
    return bool(is_too_large and forest["nodes"] < SPLIT_NODES and is_leaf(tree, node))


@helper
def _resize(tree: Tree, node: Row, now_ns: int) -> None:
    if not _wants_resizing(tree, node):
        node["resize_ns"] = 0
        return
    if not node["resize_ns"]:
        node["resize_ns"] = now_ns + 1
    # Nothing is gained by deferring the split of a group that the peer has never heard of.
    patience_ns = MERGE_AFTER_NS if node["split"] else SPLIT_AFTER_NS if node["told"] else 0
    if now_ns + 1 - wide(node["resize_ns"]) >= patience_ns:
        node["split"], node["resize_ns"] = not node["split"], 0


@kernel
def tend(tree: Tree, now_ns: int) -> None:
    _sum_upwards(tree, now_ns)
    for number in range(tree.forest[0]["used"], 0, -1):
        node = tree.nodes[number]
        if not node["level"]:
            continue
        _resize(tree, node, now_ns)
        is_unused = not (node["count"] or node["children"] or node["told"])
        if is_unused and now_ns - wide(node["needed_ns"]) > FREE_AFTER_NS:
            remove(tree, number)


@kernel
def rank(tree: Tree, urgencies: NDArray[np.float32], now_ns: int) -> None:
    """By node: above zero if a summary is due. Each miscounted member weighs as much as one tolerance of error."""
    rest_ns = REST_NS * (1 + min(4, wide(tree.forest[0]["coarseness"])))
    for number in range(1, tree.forest[0]["used"] + 1):
        node = tree.nodes[number]
        error = real(node["error"]) if node["error"] >= 1 else 0.0
        wrong = error + wide(node["recounts"]) + wide(node["strays"]) / 4
        urgencies[number] = 0.0
        if not wrong or not (node["count"] or node["told"]):
            node["wrong_ns"] = 0
            continue
        if not node["wrong_ns"]:
            node["wrong_ns"] = now_ns + 1
        if not node["told"] or now_ns - wide(node["told_ns"]) >= rest_ns:
            urgencies[number] = wrong * (1 + (now_ns - wide(node["wrong_ns"])) / SECOND)

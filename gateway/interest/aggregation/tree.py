"""One peer's groups: an octree over geocentric space for each organisation, and its upkeep.

The leaves hold the members. A node of level n is a cube of 2**n metres and one unit. Its parent has twice the side,
and the same or a larger unit. Geocentric cubes have no poles and no date line. Every member is in the list of
exactly one node. That need not be the leaf where it now belongs, because it moves only at a moment when the peer can
be told of both groups.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Ints, Row, Table, layout, real, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import example, helper, kernel
from gateway.interest.aggregation.summary import MAX_GROUPS
from gateway.interest.aggregation.units import Units, superior
from gateway.world.rotation import Vector
from gateway.world.table import MAX_ENTITIES

TOP_LEVEL = 22
FINEST_LEVEL = 10  # by distance. A crowd is split further
LAST_LEVEL = 6
EXTENT_M = 2.0**26  # beyond geostationary orbit; anything further out is taken to be here
SIDE_PER_DISTANCE = 0.6  # at most
UNVIEWED_M = 200e3  # the distance that is assumed when the peer has no viewers
UNIT_LEVEL = 13  # cells up to this level hold the smallest units, and every two levels more go one echelon up
FORCE_LEVEL = 18  # from this level on, units are not told apart
CROWD = 4096  # members of one group, which bounds the time that a survey takes
SPLIT_NODES = MAX_GROUPS * 3 // 4  # when the table holds this many, no more cells are split

NODE = layout(
    ("organisation", "i8"),
    ("cell", "i8", 3),
    ("channel", "u4"),
    ("unit", "i4"),
    ("level", "i4"),  # 0 while the node is free
    ("parent", "i4"),  # node 0 is never used, and stands for none
    ("next", "i4"),  # in its hash chain or in the free list
    ("children", "i4"),
    ("first", "i4"),  # member, plus one
    ("count", "i4"),
    ("split", "?"),
    ("resize_ns", "i8"),  # since when it has wanted to split or merge, plus one
    ("needed_ns", "i8"),  # when it last had members
    ("below", "i4"),  # members, with those of its descendants
    ("nearest_below_m", "f4"),
    # What the last survey found.
    ("surveyed_ns", "i8"),
    ("nearest_m", "f4"),
    ("strays", "i4"),  # members that belong elsewhere
    ("error", "f4"),  # of the peer's belief; one or more calls for a summary
    # What the peer believes.
    ("told", "?"),
    ("recounts", "i4"),  # members that have come, gone or changed type since
    ("regrouped", "?"),  # the same, since the last fix: so the centre has jumped, not moved
    ("told_ns", "i8"),
    ("wrong_ns", "i8"),  # since when a summary has been due, plus one
    ("fix_ns", "i8"),
    ("track", "f8", 9),  # position, velocity and acceleration
    ("spread_m", "f8", 3),  # radius, mean and deviation
)
MEMBER = layout(
    ("type", "i8"),
    ("node", "i4"),
    ("left", "i4"),  # the node that it last left
    ("next", "i4"),  # plus one, as is `previous`
    ("previous", "i4"),
    ("joined", "?"),  # with no node, it waits for room in the table
)
SIGHTING = layout(("position", "f8", 3), ("velocity", "f8", 3))
FOREST = layout(
    ("used", "i8"),
    ("free", "i8"),
    ("nodes", "i8"),
    ("groups", "i8"),  # nodes that have members
    ("members", "i8"),
    ("homeless", "i8"),
    ("coarseness", "i8"),
    ("cursor", "i8"),
    # The group that was surveyed last.
    ("centre", "f8", 3),
    ("velocity", "f8", 3),
    ("mean_m", "f8"),
    ("deviation_m", "f8"),
    ("top_speed", "f8"),
)

SPLIT_AFTER_NS = 2 * SECOND
MERGE_AFTER_NS = 6 * SECOND
FREE_AFTER_NS = 20 * SECOND
HYSTERESIS = 1.3  # cells merge only this much further away than they split
REST_NS = SECOND  # between two summaries of a group, unless an entity appears or vanishes with one


class Tree(NamedTuple):
    nodes: Table
    chains: Ints
    members: Table  # by row of the world
    sightings: Table  # of the group that was surveyed last
    types: Ints  # likewise
    forest: Table


def new_tree() -> Tree:
    return Tree(
        np.zeros(MAX_GROUPS + 1, NODE),
        np.zeros(2 * MAX_GROUPS, np.int64),
        np.zeros(MAX_ENTITIES, MEMBER),
        np.zeros(MAX_ENTITIES, SIGHTING),
        np.zeros(MAX_ENTITIES, np.int64),
        np.zeros(1, FOREST),
    )


example(Tree, new_tree)


@helper
def level_for(distance_m: float, coarseness: int) -> int:
    side_m = SIDE_PER_DISTANCE * (distance_m if distance_m < 4 * EXTENT_M else UNVIEWED_M)
    return min(TOP_LEVEL, int(math.log2(max(side_m, 2.0**FINEST_LEVEL))) + coarseness)


@helper
def unit_at(units: Units, unit: int, level: int, now_ns: int) -> int:
    if not unit or level >= FORCE_LEVEL:
        return 0
    return superior(units, unit, max(0, (level - UNIT_LEVEL + 1) // 2), now_ns)


@helper
def chain_of(tree: Tree, node: Row) -> int:
    cell = node["cell"]
    place = wide(cell[0]) * 73_856_093 + wide(cell[1]) * 19_349_663 + wide(cell[2]) * 83_492_791
    who = wide(node["organisation"]) % 1_000_003 * 7919 + wide(node["unit"]) * 40_503 + wide(node["channel"])
    return (place + who + wide(node["level"]) * 2_654_435_761) % (len(tree.chains) - 15)


@helper
def _is_same(a: Row, b: Row) -> bool:
    return bool(
        a["cell"][0] == b["cell"][0]
        and a["cell"][1] == b["cell"][1]
        and a["cell"][2] == b["cell"][2]
        and a["level"] == b["level"]
        and a["parent"] == b["parent"]
        and a["unit"] == b["unit"]
        and a["organisation"] == b["organisation"]
        and a["channel"] == b["channel"]
    )


@helper
def _find(tree: Tree, wanted: Row) -> int:
    number = wide(tree.chains[chain_of(tree, wanted)])
    while number and not _is_same(tree.nodes[number], wanted):
        number = wide(tree.nodes[number]["next"])
    return number


@helper
def _add(tree: Tree, wanted: Row, now_ns: int) -> int:
    forest, chain = tree.forest[0], chain_of(tree, wanted)
    number = wide(forest["free"])
    if number:
        forest["free"] = tree.nodes[number]["next"]
    elif forest["used"] < len(tree.nodes) - 1:
        forest["used"] += 1
        number = wide(forest["used"])
    else:
        return 0
    tree.nodes[number] = wanted
    node = tree.nodes[number]
    node["next"], node["needed_ns"] = tree.chains[chain], now_ns
    tree.chains[chain] = number
    forest["nodes"] += 1
    if node["parent"]:
        tree.nodes[node["parent"]]["children"] += 1
    return number


@helper
def remove(tree: Tree, number: int) -> None:
    node, forest = tree.nodes[number], tree.forest[0]
    chain = chain_of(tree, node)
    before = wide(tree.chains[chain])
    if before == number:
        tree.chains[chain] = node["next"]
    else:
        while tree.nodes[before]["next"] != number:
            before = wide(tree.nodes[before]["next"])
        tree.nodes[before]["next"] = node["next"]
    if node["parent"]:
        tree.nodes[node["parent"]]["children"] -= 1
    node["level"], node["next"] = 0, forest["free"]
    forest["free"] = number
    forest["nodes"] -= 1


@helper
def leaf_for(
    tree: Tree, units: Units, who: tuple[int, int, int], position: Vector, distance_m: float, now_ns: int
) -> int:
    """The group for a channel, organisation and unit at a position, made if need be; or 0 if the table is full."""
    forest, wanted = tree.forest[0], tree.nodes[0]  # the unused node serves as the pattern of the one sought
    wanted["channel"], wanted["organisation"], wanted["nearest_m"] = who[0], who[1], distance_m
    fitting, number = level_for(distance_m, wide(forest["coarseness"])), 0
    for level in range(TOP_LEVEL, LAST_LEVEL - 1, -1):
        wanted["level"], wanted["parent"], wanted["unit"] = level, number, unit_at(units, who[2], level, now_ns)
        for axis in range(3):
            wanted["cell"][axis] = math.floor(position[axis]) >> level
        may_split = level > LAST_LEVEL and forest["nodes"] < SPLIT_NODES
        wanted["split"] = may_split and level > fitting
        number = _find(tree, wanted) or _add(tree, wanted, now_ns)
        node = tree.nodes[number]
        if number and may_split and node["count"] >= CROWD:
            node["split"] = True
        if not number or not node["split"]:
            break
    return number


@helper
def is_leaf(tree: Tree, node: Row) -> bool:
    """False for a node that has been split, and for those under one that has merged."""
    parent = wide(node["parent"])
    while parent and tree.nodes[parent]["split"]:
        parent = wide(tree.nodes[parent]["parent"])
    return not parent and not node["split"]


@helper
def cells_outside(node: Row, position: Vector) -> float:
    """How far a position is outside a node's cell, in sides. Negative inside."""
    side_m, furthest = float(1 << wide(node["level"])), 0.0
    for axis in range(3):
        furthest = max(furthest, abs(position[axis] / side_m - wide(node["cell"][axis]) - 0.5))
    return furthest - 0.5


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
    wait_ns = MERGE_AFTER_NS if node["split"] else SPLIT_AFTER_NS if node["told"] else 0
    if now_ns + 1 - wide(node["resize_ns"]) >= wait_ns:
        node["split"], node["resize_ns"] = not node["split"], 0


@kernel
def tend(tree: Tree, now_ns: int) -> None:
    """Split, merge and free nodes, each only once the need has lasted."""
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

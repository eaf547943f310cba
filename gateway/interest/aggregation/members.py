"""What a row of the world is to a group, and how rows join, leave and change groups."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Ints, Row, real, wide
from gateway.base.kernel import helper, kernel
from gateway.interest.aggregation.tree import EXTENT_M, Tree, cells_outside, is_leaf, leaf_for, unit_at
from gateway.interest.aggregation.units import Units, unit_of
from gateway.wire import dis
from gateway.wire.fields import get_u32
from gateway.world.dead_reckoning import moves, reckoned
from gateway.world.rotation import ZERO, Vector, plus
from gateway.world.table import Entities

Distances: TypeAlias = NDArray[np.float32]


@helper
def type_of(entities: Entities, index: int) -> int:
    at = wide(entities.rows[index]["start"]) + dis.ENTITY_TYPE_AT
    return get_u32(entities.arena, at) << 32 | get_u32(entities.arena, at + 4)


@helper
def organisation_of(entities: Entities, index: int) -> int:
    """A byte each for exercise, force, kind, domain and whether it is a wreck.

    Vehicles and people go together. Other kinds are apart: a munition's domain, for one, is that of its target.
    """
    row, arena = entities.rows[index], entities.arena
    start = wide(row["start"])
    kind, domain = wide(arena[start + dis.ENTITY_TYPE_AT]), wide(arena[start + dis.ENTITY_TYPE_AT + 1])
    if kind in (dis.PLATFORM_KIND, dis.LIFE_FORM_KIND):
        kind = 0
    wrecked = 1 if wide(entities.motion[index]["appearance"]) & dis.DESTROYED == dis.DESTROYED else 0
    return wide(row["key"]) >> 48 << 32 | wide(arena[start + dis.FORCE_AT]) << 24 | kind << 16 | domain << 8 | wrecked


@helper
def _bounded(value: float) -> float:
    return value if abs(value) < EXTENT_M else EXTENT_M if value > 0 else -EXTENT_M


@helper
def _position(motion: Row, seconds: float) -> Vector:
    x, y, z = reckoned(motion, seconds)[0]
    return _bounded(x), _bounded(y), _bounded(z)


@helper
def whereabouts(entities: Entities, index: int, now_ns: int) -> tuple[Vector, Vector]:
    """Position and velocity, both geocentric whatever the entity's algorithm."""
    motion, hold_ns = entities.motion[index], wide(entities.rows[index]["hold_ns"])
    seconds = (min(now_ns, hold_ns) - wide(motion["time_ns"])) * 1e-9
    position = _position(motion, seconds)
    if now_ns >= hold_ns or not moves(motion):
        return position, ZERO
    return position, plus(_position(motion, seconds + 1), position, -1.0)


@helper
def distance_of(distances: Distances, index: int) -> float:
    distance_m = real(distances[index]) if index < len(distances) else np.inf
    return distance_m if distance_m >= 0 else np.inf


@helper
def is_of(entities: Entities, units: Units, node: Row, index: int, now_ns: int) -> bool:
    """Whether a row has a node's organisation and unit."""
    unit = unit_at(units, unit_of(units, entities, index, now_ns), wide(node["level"]), now_ns)
    return bool(node["organisation"] == organisation_of(entities, index) and node["unit"] == unit)


@helper
def _home(entities: Entities, tree: Tree, units: Units, distances: Any, index: int, now_ns: int) -> int:
    channel, unit = wide(entities.rows[index]["channel"]), unit_of(units, entities, index, now_ns)
    who, position = (channel, organisation_of(entities, index), unit), whereabouts(entities, index, now_ns)[0]
    return leaf_for(tree, units, who, position, distance_of(distances, index), now_ns)


@helper
def _recount(tree: Tree, node: Row, change: int) -> None:
    before = wide(node["count"])
    node["count"], node["regrouped"] = before + change, True
    node["recounts"] = min(wide(node["recounts"]) + 1, 2**30)
    tree.forest[0]["members"] += change
    if not before or not node["count"]:
        tree.forest[0]["groups"] += change


@helper
def _link(tree: Tree, index: int, number: int) -> None:
    member, node = tree.members[index], tree.nodes[number]
    member["node"], member["next"], member["previous"] = number, node["first"], 0
    if node["first"]:
        tree.members[node["first"] - 1]["previous"] = index + 1
    node["first"] = index + 1
    _recount(tree, node, 1)


@helper
def _unlink(tree: Tree, index: int) -> None:
    member = tree.members[index]
    node = tree.nodes[member["node"]]
    if member["previous"]:
        tree.members[member["previous"] - 1]["next"] = member["next"]
    else:
        node["first"] = member["next"]
    if member["next"]:
        tree.members[member["next"] - 1]["previous"] = member["previous"]
    member["node"] = 0
    _recount(tree, node, -1)


@kernel
def join(entities: Entities, tree: Tree, units: Units, distances: Distances, rows: Ints, now_ns: int) -> None:
    for index in rows:
        member = tree.members[index]
        if member["node"]:
            continue
        number = _home(entities, tree, units, distances, index, now_ns)
        tree.forest[0]["homeless"] += (0 if number else 1) - (1 if member["joined"] else 0)
        member["joined"], member["type"] = True, type_of(entities, index)
        if number:
            _link(tree, index, number)


@kernel
def leave(tree: Tree, rows: Ints) -> None:
    for index in rows:
        member = tree.members[index]
        if member["node"]:
            member["left"] = member["node"]
            _unlink(tree, index)
        elif member["joined"]:
            tree.forest[0]["homeless"] -= 1
        member["joined"] = False


@kernel
def rehome(
    entities: Entities, tree: Tree, units: Units, distances: Distances, number: int, hosts: Ints, now_ns: int
) -> int:
    """Move out the members that belong elsewhere, to as many groups as `hosts` can list. Returns how many it lists."""
    node, listed = tree.nodes[number], 0
    stays_open, following = is_leaf(tree, node), wide(node["first"])
    while following:
        index = following - 1
        following = wide(tree.members[index]["next"])
        is_inside = stays_open and cells_outside(node, whereabouts(entities, index, now_ns)[0]) < 0
        if is_inside and is_of(entities, units, node, index, now_ns):
            continue
        host, place = _home(entities, tree, units, distances, index, now_ns), 0
        while place < listed and hosts[place] != host:
            place += 1
        if host and host != number and place < len(hosts):
            hosts[place], listed = host, max(listed, place + 1)
            _unlink(tree, index)
            _link(tree, index, host)
    return listed

"""Measures a group, and how wrong the peer's summary of it is."""

import math

from gateway.base.arrays import Row, real, wide
from gateway.base.clock import MILLISECOND
from gateway.base.kernel import helper, kernel
from gateway.interest.aggregation.members import Distances, distance_of, is_of, type_of, whereabouts
from gateway.interest.aggregation.summary import extrapolated
from gateway.interest.aggregation.tree import Tree, cells_outside, is_leaf
from gateway.interest.aggregation.units import Units
from gateway.world.rotation import ZERO, Vector, distance, length, plus, scaled, store, vector
from gateway.world.table import Entities

STEPS_LEVELS = 10  # a cell's side is two to this power of the steps in which positions are sent
TOLERANCE = 1 / 32  # of a cell's side
STRAY_SIDES = 1 / 8  # how far outside its cell a member may go, so that one on the border does not flit
WARNING_S = 4.0  # a summary is due this long before a member would leave its sphere
LASTING_S = 15.0  # a new sphere holds the members for this long, if they keep their courses
SWERVE_S = 2.0  # and has room besides for this much of the fastest one's travel
RESURVEY_NS = 350 * MILLISECOND


@helper
def tolerance_m(level: int) -> float:
    return TOLERANCE * (1 << level)


@helper
def _believed(node: Row, now_ns: int, later_s: float) -> Vector:
    track, seconds = node["track"], (now_ns - wide(node["fix_ns"])) * 1e-9 + later_s
    return extrapolated(vector(track[0:3]), vector(track[3:6]), vector(track[6:9]), seconds)


@helper
def _reach(tree: Tree, count: int, centre: Vector, later_centre: Vector, later_s: float) -> float:
    """The radius that holds the sighted members, both now and later."""
    reach_m = 0.0
    for place in range(count):
        position, velocity = vector(tree.sightings[place]["position"]), vector(tree.sightings[place]["velocity"])
        reach_m = max(reach_m, distance(position, centre), distance(plus(position, velocity, later_s), later_centre))
    return reach_m


@helper
def _lasting_radius(tree: Tree, node: Row, centre: Vector, later_centre: Vector) -> float:
    top_speed = real(tree.forest[0]["top_speed"])
    # Slow members get room for a minute's travel, which costs little and spares many summaries.
    room_m = SWERVE_S * top_speed + min(60 * top_speed, tolerance_m(wide(node["level"])) / 2)
    return _reach(tree, wide(node["count"]), centre, later_centre, LASTING_S) + room_m + 1.0


@helper
def _sight(entities: Entities, tree: Tree, units: Units, distances: Distances, node: Row, now_ns: int) -> None:
    stays_open, following, count = is_leaf(tree, node), wide(node["first"]), wide(node["count"])
    centre, drift, top_speed, nearest_m, strays = ZERO, ZERO, 0.0, math.inf, 0
    for place in range(count):
        index = following - 1
        member, entity_type = tree.members[index], type_of(entities, index)
        following = wide(member["next"])
        if member["type"] != entity_type:
            member["type"], node["recounts"] = entity_type, max(1, wide(node["recounts"]))
        position, velocity = whereabouts(entities, index, now_ns)
        store(tree.sightings[place]["position"], position)
        store(tree.sightings[place]["velocity"], velocity)
        tree.types[place] = entity_type
        centre, drift = plus(centre, position, 1.0), plus(drift, velocity, 1.0)
        top_speed, nearest_m = max(top_speed, length(velocity)), min(nearest_m, distance_of(distances, index))
        is_inside = stays_open and cells_outside(node, position) < STRAY_SIDES
        strays += 0 if is_inside and is_of(entities, units, node, index, now_ns) else 1
    found = tree.forest[0]
    store(found["centre"], scaled(centre, 1 / count))
    store(found["velocity"], scaled(drift, 1 / count))
    found["top_speed"], node["nearest_m"], node["strays"] = top_speed, nearest_m, strays


@helper
def _measure_spread(tree: Tree, count: int) -> None:
    found, total_m, squares = tree.forest[0], 0.0, 0.0
    for place in range(count):
        distance_m = distance(vector(tree.sightings[place]["position"]), vector(found["centre"]))
        total_m, squares = total_m + distance_m, squares + distance_m**2
    found["mean_m"] = total_m / count
    found["deviation_m"] = math.sqrt(max(0.0, squares / count - (total_m / count) ** 2))


@helper
def _error(tree: Tree, node: Row, now_ns: int) -> float:
    found, believed = tree.forest[0], _believed(node, now_ns, 0.0)
    centre, (radius_m, mean_m, deviation_m) = vector(found["centre"]), vector(node["spread_m"])
    allowed_m = tolerance_m(wide(node["level"])) + radius_m / 32
    fitting_m = _lasting_radius(tree, node, centre, plus(centre, vector(found["velocity"]), LASTING_S))
    spread_error_m = max(abs(found["mean_m"] - mean_m), abs(found["deviation_m"] - deviation_m))
    error = max(distance(centre, believed), spread_error_m / 2, (radius_m - fitting_m) / 4) / allowed_m
    escape_m = _reach(tree, wide(node["count"]), believed, _believed(node, now_ns, WARNING_S), WARNING_S) - radius_m
    if escape_m > 0:
        error = max(error, 2 + escape_m / allowed_m)
    has_stopped = found["top_speed"] == 0 and length(vector(node["track"][3:6])) > 0
    return min(100.0, max(error, 1.0) if has_stopped else error)


@helper
def _survey(entities: Entities, tree: Tree, units: Units, distances: Distances, node: Row, now_ns: int) -> None:
    node["surveyed_ns"], node["strays"], node["error"] = now_ns, 0, 0.0
    if node["count"]:
        _sight(entities, tree, units, distances, node, now_ns)
        _measure_spread(tree, wide(node["count"]))
        node["error"] = _error(tree, node, now_ns) if node["told"] else 1.0


@kernel
def survey(entities: Entities, tree: Tree, units: Units, distances: Distances, number: int, now_ns: int) -> None:
    _survey(entities, tree, units, distances, tree.nodes[number], now_ns)


@kernel
def patrol(entities: Entities, tree: Tree, units: Units, distances: Distances, most: int, now_ns: int) -> None:
    """Survey groups in turn, until about `most` members have been seen."""
    forest = tree.forest[0]
    for _ in range(forest["used"]):
        if most <= 0:
            break
        forest["cursor"] = forest["cursor"] % forest["used"] + 1
        node = tree.nodes[forest["cursor"]]
        if node["count"] and now_ns - wide(node["surveyed_ns"]) >= RESURVEY_NS:
            _survey(entities, tree, units, distances, node, now_ns)
            most -= wide(node["count"]) + 2


@kernel
def enclose(tree: Tree, number: int, now_ns: int) -> float:
    """The radius to send for the group that was surveyed last, about the track that the peer is to believe."""
    node = tree.nodes[number]
    return _lasting_radius(tree, node, _believed(node, now_ns, 0.0), _believed(node, now_ns, LASTING_S))

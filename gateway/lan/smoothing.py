"""Convergence (Strawman 3.4.3; thesis 3.3.2): an entity glides to a corrected position, and does not jump.

It is reported where its viewers now draw it, with the velocity that takes it to its true track by the glide's end.
"""

from gateway.base.arrays import Row, layout, wide
from gateway.base.clock import SECOND
from gateway.base.intrinsics import keep_out_of_line
from gateway.base.kernel import helper
from gateway.wire import dis
from gateway.world.dead_reckoning import STRAIGHT, UNTIMED, advance, in_body_axes, moves
from gateway.world.rotation import (
    ZERO,
    Vector,
    distance,
    inverse,
    length,
    plus,
    quaternion,
    rotated,
    scaled,
    store,
    vector,
)

UNSEEN_M = 0.25  # a smaller correction is made at once
TELEPORT_M = 10.0  # beyond this, and beyond what a change of course explains, a jump was meant
WEAVING_S, LONGEST_DRIFT_S = 5.0, 60.0
FORGOTTEN_NS = 12 * SECOND  # viewers have timed an entity out by then

GLIDE = layout(("key", "i8"), ("until_ns", "i8"), ("news_ns", "i8"))  # the last is the time of its latest true state


@helper
def _world_velocity(motion: Row) -> Vector:
    velocity = vector(motion["velocity"]) if moves(motion) else ZERO
    return rotated(quaternion(motion["attitude"]), velocity) if in_body_axes(wide(motion["algorithm"])) else velocity


@helper
def converge(glide: Row, drawn: Row, motion: Row, key: int, news_ns: int, now_ns: int, glide_ns: int) -> None:
    """`drawn` is what the LAN was last told, and `motion` what it will be. `until_ns` is left 0 if that is true."""
    keep_out_of_line()
    is_in_view = glide["key"] == key and now_ns - drawn["time_ns"] < FORGOTTEN_NS
    is_held = (wide(drawn["appearance"]) & dis.DEACTIVATED) | wide(motion["appearance"]) & (
        dis.DEACTIVATED | dis.FROZEN
    )
    until_ns, glide["until_ns"] = wide(glide["until_ns"]), 0
    if is_in_view and not is_held and motion["flags"] & UNTIMED == 0:
        advance(drawn, now_ns)
        offset = plus(vector(motion["location"]), vector(drawn["location"]), -1.0)
        is_news = news_ns != glide["news_ns"]
        drift_m = _most_drift_m(drawn, motion, (now_ns - wide(glide["news_ns"])) / SECOND)
        left_m = length(_world_velocity(drawn)) * (abs(until_ns - now_ns) / SECOND) if until_ns else 0.0
        if length(offset) > UNSEEN_M and (not is_news or length(offset) < drift_m + left_m):
            glide["until_ns"] = max(until_ns, now_ns + glide_ns // 2) if until_ns else now_ns + glide_ns
            store(motion["location"], vector(drawn["location"]))
            _add_velocity(motion, scaled(offset, SECOND / (wide(glide["until_ns"]) - now_ns)))
    glide["key"], glide["news_ns"] = key, news_ns


@helper
def _most_drift_m(drawn: Row, motion: Row, since_s: float) -> float:
    old, new = _world_velocity(drawn), _world_velocity(motion)
    weaving_m = max(length(old), length(new)) * min(since_s, WEAVING_S)
    return TELEPORT_M + weaving_m + distance(old, new) * min(since_s, LONGEST_DRIFT_S)


@helper
def _add_velocity(motion: Row, velocity: Vector) -> None:
    if wide(motion["algorithm"]) < STRAIGHT:
        motion["algorithm"] = STRAIGHT
        store(motion["velocity"], ZERO)
    if in_body_axes(wide(motion["algorithm"])):
        velocity = rotated(inverse(quaternion(motion["attitude"])), velocity)
    store(motion["velocity"], plus(vector(motion["velocity"]), velocity, 1.0))

"""An entity's motion in the integers that both ends hold, and the steps in which it is quantised.

Vectors and rotations are in integers too. Division and shifts round down, and no product passes 63 bits.
"""

import math
from typing import Any

import numpy as np

from gateway.base.arrays import Row, layout, real, wide
from gateway.base.intrinsics import floor_divided
from gateway.base.kernel import helper
from gateway.link.contract import TICK_NS
from gateway.wire.stamps import HOUR_TICKS, to_ticks
from gateway.world.dead_reckoning import JOINTS, UNTIMED
from gateway.world.rotation import dot, vector

Triple = tuple[int, int, int]
Rotation = tuple[int, int, int, int]  # a unit quaternion, in units of 2**-30
Matrix = tuple[Triple, Triple, Triple]

BITS = 30
ONE = 1 << BITS
NOTHING: Triple = (0, 0, 0)

PER_METRE = 4096  # and per metre a second, and per metre a second squared
PER_RADIAN = 65536  # and per radian a second, and per unit of a moving part
PER_SECOND = 1_000_000_000 // TICK_NS

# Each scale's step, in those units: four scales to the octave, from a millimetre or 0.0035 degrees.
SCALES = 64
STEPS = np.array([(16, 19, 23, 27)[scale % 4] << scale // 4 >> 2 for scale in range(SCALES)])
WIDEST_ANGLE_SCALE = 46
# From this step of 9 cm, a short line costs more error than delay does, and bits are worth more work.
RATE_DISTORTION_SCALE = 26
# Between steps of 19 and 30 cm, the sender comes to send updates sooner and to round them harder. That keeps 4,000
# vehicles on 56 kbit/s within 24 cm, but at finer steps it would raise the error of aircraft from 18 cm to 28.
# From there on hulls are out by degrees, so moving parts go in steps of twice the size, which are no worse than that.
THRIFTIEST_SCALE = 33
_THRIFT = 1 + np.interp(np.arange(SCALES), (30, THRIFTIEST_SCALE), (0, 1))

# The bits of `form`.
ALGORITHM_MASK, JOINTS_SHIFT, JOINTS_MASK, FLAGS_SHIFT, FLAGS_MASK = 0xF, 4, 0x3F, 10, 0xF
ABSOLUTE, HAS_VELOCITY, HAS_ACCELERATION, HAS_SPIN = (1 << bit for bit in range(14, 18))
FORM_BITS = 18

# Where each field's last residual is kept.
TURN, VELOCITY, LOCATION, ACCELERATION, SPIN, FIRST_JOINT = 0, 3, 6, 9, 12, 15
JOINT_FIELDS = 3  # later joints share the contexts of the third

STATE = layout(
    ("number", "i8"),  # of the packet that carried it; 0 if there is no state
    ("tick", "i8"),
    ("location", "i8", 3),
    ("attitude", "i4", 4),
    ("velocity", "i4", 3),
    ("acceleration", "i4", 3),
    ("spin", "i4", 3),
    ("clock", "i4"),  # its stamp less the sender's clock, in DIS ticks
    ("appearance", "u4"),
    ("form", "u4"),
    ("grade", "i1"),  # added to the frame's scales
    ("last", "i1", FIRST_JOINT + JOINTS),  # the signed bit length of each field's last residual
    # Its history, which only frames with learning keep up. A surprise is how far a field was from dead reckoning.
    ("usual", "u1", FIRST_JOINT + JOINT_FIELDS),  # a running mean of the size of each field's residuals
    ("span", "i4"),  # the ticks over which the last surprises built up
    ("surprise", "i4", FIRST_JOINT),
    ("trend", "i4", FIRST_JOINT),  # the surprise before the last, for each second
    ("drift", "i4", FIRST_JOINT),  # the sum of the surprises, which fades
    ("follows", "u1", JOINTS),  # the turn of the hull that each moving part last made up for
    ("joints", "i4", JOINTS),
)


@helper
def triple(field: Any) -> Triple:
    return wide(field[0]), wide(field[1]), wide(field[2])


@helper
def rotation(field: Any) -> Rotation:
    return wide(field[0]), wide(field[1]), wide(field[2]), wide(field[3])


@helper
def clamp(value: int, limit: int) -> int:
    return max(-limit, min(limit, value))


@helper
def clamped(a: Triple, limit: int) -> Triple:
    return clamp(a[0], limit), clamp(a[1], limit), clamp(a[2], limit)


@helper
def added(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def less(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def times(a: Triple, numerator: int, denominator: int) -> Triple:
    x, y, z = a[0] * numerator, a[1] * numerator, a[2] * numerator
    return floor_divided(x, denominator), floor_divided(y, denominator), floor_divided(z, denominator)


@helper
def largest(a: Triple) -> int:
    return max(abs(a[0]), abs(a[1]), abs(a[2]))


@helper
def _rounded(product: int) -> int:
    return product + ONE // 2 >> BITS


@helper
def compose(a: Rotation, b: Rotation) -> Rotation:
    """The quaternion product, brought back to unit length by one Newton step."""
    w = _rounded(a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3])
    x = _rounded(a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2])
    y = _rounded(a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1])
    z = _rounded(a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0])
    scale = 3 * ONE - _rounded(w * w + x * x + y * y + z * z) >> 1
    return _rounded(w * scale), _rounded(x * scale), _rounded(y * scale), _rounded(z * scale)


@helper
def from_rodrigues(p: Triple) -> Rotation:
    """Modified Rodrigues parameters are the axis times tan(angle / 4). They need no square root and no sine."""
    square = _rounded(p[0] * p[0] + p[1] * p[1] + p[2] * p[2])
    x, y, z = times(p, 2 * ONE, ONE + square)
    return floor_divided((ONE - square) * ONE, ONE + square), x, y, z


@helper
def rodrigues_between(a: Rotation, b: Rotation) -> Triple:
    """The shorter turn from a to b, about a's body axes."""
    w, x, y, z = compose((a[0], -a[1], -a[2], -a[3]), b)
    return times((x, y, z), ONE if w >= 0 else -ONE, ONE + abs(w))


@helper
def matrix(q: Rotation) -> Matrix:
    w, x, y, z = q
    return (
        (ONE - _rounded(2 * (y * y + z * z)), _rounded(2 * (x * y - w * z)), _rounded(2 * (x * z + w * y))),
        (_rounded(2 * (x * y + w * z)), ONE - _rounded(2 * (x * x + z * z)), _rounded(2 * (y * z - w * x))),
        (_rounded(2 * (x * z - w * y)), _rounded(2 * (y * z + w * x)), ONE - _rounded(2 * (x * x + y * y))),
    )


@helper
def _dot(a: Triple, b: Triple) -> int:
    return _rounded(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


@helper
def to_world(m: Matrix, v: Triple) -> Triple:
    return _dot(m[0], v), _dot(m[1], v), _dot(m[2], v)


@helper
def to_body(m: Matrix, v: Triple) -> Triple:
    a, b, c = m
    return _dot((a[0], b[0], c[0]), v), _dot((a[1], b[1], c[1]), v), _dot((a[2], b[2], c[2]), v)


@helper
def is_rate_distortion(scale: int, fine: bool) -> bool:
    """Whether the sender aims at the least mean error for its bits, rather than at each report."""
    return scale >= RATE_DISTORTION_SCALE and not fine


@helper
def thrift_of(scale: int, fine: bool) -> float:
    """0 outside rate-distortion mode; and in it, from 1 up to 2 at the coarsest scales."""
    return real(_THRIFT[scale]) if is_rate_distortion(scale, fine) else 0.0


@helper
def by_thrift(thrift: float, least: float, most: float) -> float:
    return least + (thrift - 1) * (most - least)


@helper
def _round_into(target: Row, source: Row, scale: float) -> None:
    for index in range(len(source)):
        target[index] = math.floor(max(-32_000.0, min(32_000.0, real(source[index]))) * scale + 0.5)


@helper
def _scale_into(target: Row, source: Row, scale: float) -> None:
    for index in range(len(source)):
        target[index] = real(source[index]) * (1 / scale)


@helper
def _is_felt(rate: Row, per_unit: int) -> bool:
    return dot(vector(rate), vector(rate)) * per_unit * per_unit >= 1


@helper
def _form_of(motion: Row) -> int:
    form = wide(motion["algorithm"]) | wide(motion["joint_count"]) << JOINTS_SHIFT
    form |= wide(motion["flags"]) << FLAGS_SHIFT | ABSOLUTE * (wide(motion["stamp"]) & 1)
    form |= HAS_VELOCITY if _is_felt(motion["velocity"], PER_METRE) else 0
    form |= HAS_ACCELERATION if _is_felt(motion["acceleration"], PER_METRE) else 0
    return form | (HAS_SPIN if _is_felt(motion["spin"], PER_RADIAN) else 0)


@helper
def clock_of(motion: Row, now_ns: int) -> int:
    """An untimed stamp stands still while the sender's clock runs on."""
    time_ns = now_ns if motion["flags"] & UNTIMED else wide(motion["time_ns"])
    return ((wide(motion["stamp"]) >> 1) - to_ticks(time_ns)) % HOUR_TICKS


@helper
def from_motion(state: Row, motion: Row) -> None:
    """All but the clock, which must be read before the motion is advanced."""
    for axis in range(3):
        state["location"][axis] = math.floor(max(-1e8, min(1e8, real(motion["location"][axis]))) * PER_METRE + 0.5)
    _round_into(state["attitude"], motion["attitude"], real(ONE))
    _round_into(state["velocity"], motion["velocity"], real(PER_METRE))
    _round_into(state["acceleration"], motion["acceleration"], real(PER_METRE))
    _round_into(state["spin"], motion["spin"], real(PER_RADIAN))
    _round_into(state["joints"], motion["joints"][: motion["joint_count"]], real(PER_RADIAN))
    state["appearance"], state["form"] = motion["appearance"], _form_of(motion)


@helper
def to_motion(motion: Row, state: Row, offset_ns: int) -> None:
    form, time_ns = wide(state["form"]), wide(state["tick"]) * TICK_NS
    _scale_into(motion["location"], state["location"], real(PER_METRE))
    _scale_into(motion["attitude"], state["attitude"], real(ONE))
    _scale_into(motion["velocity"], state["velocity"], real(PER_METRE))
    _scale_into(motion["acceleration"], state["acceleration"], real(PER_METRE))
    _scale_into(motion["spin"], state["spin"], real(PER_RADIAN))
    _scale_into(motion["joints"], state["joints"][: joints_in(form)], real(PER_RADIAN))
    motion["time_ns"], motion["appearance"] = time_ns + offset_ns, state["appearance"]
    motion["stamp"] = (wide(state["clock"]) + to_ticks(time_ns)) % HOUR_TICKS << 1 | (1 if form & ABSOLUTE else 0)
    motion["algorithm"], motion["flags"] = form & ALGORITHM_MASK, form >> FLAGS_SHIFT & FLAGS_MASK
    motion["joint_count"] = joints_in(form)


@helper
def joints_in(form: int) -> int:
    return min(JOINTS, form >> JOINTS_SHIFT & JOINTS_MASK)


@helper
def _mixed(checksum: int, values: Row) -> int:
    for index in range(len(values)):
        checksum = (checksum * 69_069 + wide(values[index])) & 0xFFFFFFFF
    return checksum


@helper
def checked(checksum: int, slot: int, state: Row) -> int:
    """A running checksum of decoded values."""
    checksum = _mixed(checksum, (slot, wide(state["form"]), wide(state["appearance"]), wide(state["clock"])))
    checksum = _mixed(_mixed(checksum, state["location"]), state["attitude"])
    checksum = _mixed(_mixed(checksum, state["velocity"]), state["acceleration"])
    return _mixed(_mixed(checksum, state["spin"]), state["joints"][: joints_in(wide(state["form"]))])

"""SIMNET's minefields and breached lanes (report 7.3.3), as Minefield State and Linear Object State.

SIMNET gives each as a polygon on the map, and leaves its height to the terrain, which the gateway lacks.
"""

import math
import zlib

import numpy as np

from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet.context import BridgeContext
from gateway.translation.simnet.type_table import unpack_type
from gateway.wire.dis_messages import PduType
from gateway.wire.records import Fields
from gateway.wire.simnet import object_types
from gateway.wire.spans import Array
from gateway.world.geodesy import level_attitude
from gateway.world.rotation import Quaternion, Vector, from_euler, inverse, product, rotated, to_euler, vector

_ANTI_TANK_MINE = 1  # the third field of a mine's object type
_MIXED, _ANTI_PERSONNEL, _ANTI_TANK, _NO_ACTIVE_LANE = 0, 1, 2, 1 << 3  # in a minefield's appearance
_BREACH = 1, 7, 1, 0  # an object type: land, obstacle breach, breach


def minefield_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    centre, level, corners = _polygon(context, pdu)
    codes = [each["mine_type"] for each in pdu["mines"][: pdu["mine_type_count"]]]
    types = [unpack_type(context.types.to_dis(code)) for code in codes]
    targets = {object_types.unpack(code)[2:3] == (_ANTI_TANK_MINE,) for code in codes}
    purpose = _MIXED if len(targets) != 1 else _ANTI_TANK if targets.pop() else _ANTI_PERSONNEL
    return [
        {
            "kind": PduType.MINEFIELD_STATE,
            "minefield": pdu["minefield"],
            "sequence": _edition(pdu),
            "force": pdu["force"],
            "type": types[0] if types else unpack_type(0),
            "location": centre,
            "euler": to_euler(level),
            "appearance": purpose | _NO_ACTIVE_LANE,
            "perimeter": corners.tolist(),
            "mine_types": types,
        }
    ]


def lane_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    """One segment, which starts at one end of the lane. It runs along the polygon's longest side, and covers it."""
    centre, level, corners = _polygon(context, pdu)
    sides = np.roll(corners, -1, axis=0) - corners
    north, east = sides[np.linalg.norm(sides, axis=1).argmax()]
    heading = math.atan2(east, north)
    along, across = (corners @ [[math.cos(heading), -math.sin(heading)], [math.sin(heading), math.cos(heading)]]).T
    attitude = product(level, from_euler((heading, 0.0, 0.0)))
    start = np.add(centre, rotated(attitude, (along.min(), (across.min() + across.max()) / 2, 0.0)))
    segment = {"number": 1, "location": start.tolist(), "euler": to_euler(attitude)}
    return [
        {
            "kind": PduType.LINEAR_OBJECT_STATE,
            "lane": pdu["lane"],
            "sequence": _edition(pdu),
            "force": pdu["force"],
            "object_type": _BREACH,
            "segments": [segment | {"size": (np.ptp(along), np.ptp(across), 0, 0)}],
        }
    ]


def _polygon(context: BridgeContext, pdu: Fields) -> tuple[Vector, Quaternion, Array]:
    """Its centre, the level attitude there, and its corners in metres north and east of that."""
    if not 3 <= pdu["vertex_count"] <= len(pdu["vertices"]):
        raise Untranslatable(Outcome.BAD_VALUE)
    places = np.array([context.to_world((*each, 0))[0] for each in pdu["vertices"][: pdu["vertex_count"]]])
    centre = vector(places.mean(axis=0))
    level = level_attitude(centre)
    return centre, level, np.array([rotated(inverse(level), vector(each))[:2] for each in places - centre])


def _edition(pdu: Fields) -> int:
    """SIMNET numbers no changes. This is the same for as long as the thing is."""
    return zlib.crc32(repr(pdu).encode()) % 0xFFFE + 1

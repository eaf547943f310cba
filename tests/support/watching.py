"""Two sites that filter, and what their LANs are shown. Places are kilometres east and north of 0 N, 0 E."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.world.geodesy import to_geocentric
from tests.support import pdus
from tests.support.exercise import Keys, Place, TwoSites, dial, site_config
from tests.support.pdus import Entity, Vector
from tests.support.tracks import Datagrams, every

RANGES = {"near": "5km", "far": "15km", "beyond": "drop"}
VIEWER = (2, 1, 1)
JET, SOLDIER = (1, 2, 225, 1, 3, 3, 0), (3, 1, 225, 1, 32, 1, 0)
KM_A_DEGREE = 111.32
_PLACE_AT = {2: 40, 3: 48, 24: 48}


def on_globe(latitude: float, longitude: float) -> Vector:
    return to_geocentric(math.radians(latitude), math.radians(longitude), 0.0)


def at(east_km: float, north_km: float = 0) -> Vector:
    return on_globe(north_km / KM_A_DEGREE, east_km / KM_A_DEGREE)


def circle(name: str, east_km: float, radius: str) -> Keys:
    return {"name": name, "centre": [0, east_km / KM_A_DEGREE], "radius": radius}


def parked(entity: Entity, location: Sequence[float], until_s: float = 999, **fields: Any) -> Datagrams:
    return every(4, until_s, lambda time_s: pdus.entity_state(entity, time_s, location, **fields))


def heading_east(entity: Entity, from_km: float, speed_mps: float, north_km: float = 0, **fields: Any) -> Datagrams:
    def state(time_s: float) -> bytes:
        location = pdus.EQUATOR_M, 1000 * from_km + speed_mps * time_s, 1000 * north_km
        return pdus.entity_state(entity, time_s, location, (0, speed_mps, 0), **fields)

    return every(2, 999, state)


def repeated(build: Callable[..., bytes], *arguments: Any, until_s: float = 999, **fields: Any) -> Datagrams:
    return every(2, until_s, lambda time_s: build(*arguments, time_s=time_s, **fields))


def placed(pdu: bytes, location: Sequence[float]) -> bytes:
    """A Fire, Detonation or Designator, somewhere else."""
    start = _PLACE_AT[pdu[2]]
    return pdu[:start] + struct.pack(">3d", *location) + pdu[start + 24 :]


def collision(entity: Entity, other: Entity, **header: Any) -> bytes:
    return pdus.pdu(4, 1, pdus.packed_id(entity) + pdus.packed_id(other) + bytes(36), **header)


def designation(entity: Entity, target: Entity, spot: Sequence[float], **header: Any) -> bytes:
    pdu = placed(pdus.designator(entity, **header), spot)
    return pdu[:20] + pdus.packed_id(target) + pdu[26:]


def tracking(entity: Entity, target: Entity, **header: Any) -> bytes:
    body = bytearray(pdus.emission(entity)[12:] + pdus.packed_id(target) + bytes(2))
    body[16] += 2
    body[36] += 2
    body[36 + 45] = 1
    return pdus.pdu(23, 6, bytes(body), **header)


def laser_fire(entity: Entity, target: Entity, **header: Any) -> bytes:
    aimpoint = struct.pack(">IH62x6s14x", 4000, 88, pdus.packed_id(target))
    return pdus.pdu(68, 2, pdus.packed_id(entity) + struct.pack(">68xH", 1) + aimpoint, **header)


def filtering(near: Keys | None = None, far: Keys | None = None, rate_bps: int = 256_000, **peer: Any) -> TwoSites:
    """`near` and `far` hold each site's tables, as in its TOML file, with `lans` for its LANs."""
    peer = {"rate": f"{rate_bps}bit", **peer}
    configs = (
        site_config("near", [{"name": "far", **dial(1), **peer}], **(near or {})),
        site_config("far", [{"name": "near", **peer}], **(far or {})),
    )
    exercise = TwoSites(1, configs, (Clock(10**12), Clock(2 * 10**13)), LineSettings(rate_bps, 0.05))
    exercise.begin()
    return exercise


def watching(near: Keys | None = None, **interest: Any) -> TwoSites:
    """The far site has one viewer, parked at the origin, of which the near site has heard."""
    exercise = filtering(near, {"interest": RANGES | interest})
    exercise.far.play(parked(VIEWER, at(0)))
    exercise.run(seconds=1)
    return exercise


def shown(place: Place, lan: int = 0) -> set[int]:
    """The numbers of the entities that a LAN has been shown and not told the end of."""
    latest = {state.id: state for state in pdus.states(place.heard_on[lan])}
    return {state.id[2] for state in latest.values() if not state.is_deactivated}


def heard(place: Place, pdu_type: int, from_s: float = 0) -> list[int]:
    """The number of the issuer of each PDU of a type."""
    return [
        int.from_bytes(pdu[16:18]) for time_ns, pdu in place.heard if pdu[2] == pdu_type and time_ns >= from_s * 1e9
    ]


def details(place: Place) -> dict[str, int]:
    return {name: count for name, count in place.peer().picture.details.items() if count}

"""Answers to a Status Query (report 8.3), on behalf of the DIS simulators whose entities a SIMNET LAN is shown."""

import numpy as np

from gateway.bridge import looks, vehicles
from gateway.bridge.scene import NOBODY, Scene
from gateway.wire.records import Fields
from gateway.wire.simnet import collection, object_types, pdus
from gateway.wire.simnet.association import Address, Apdu, Service
from gateway.wire.simnet.collection import Kind

MAX_ANSWERS = 1024  # to one query
_AIR, _GROUND = 1, 2  # an object type's environment, and a category of subsystems


def answers(scene: Scene, query: Fields, respondent: Address | None = None) -> list[Apdu]:
    """A datagram for each vehicle or simulator that meets the conditions. DIS tells of no unit or simulator type."""
    if query["simulator_type"] or query["unit_relation"]:
        return []
    table = scene.guests.table
    chosen = table["active"] & ~table["relayed"]
    if query["exercise"]:
        chosen &= table["state"]["exercise"] == query["exercise"]
    if query["vehicle"] != NOBODY:
        chosen &= (table["state"]["id"] == query["vehicle"]).all(axis=1)
    if respondent:
        chosen &= (table["extra"]["originator"] == respondent).all(axis=1)
    rows = table[chosen]
    forces = vehicles.to_appearances(rows["state"], rows["extra"], scene.terrain, scene.types)["force"]
    is_of_force = (forces == query["unit"]["force"]) | (query["unit"]["force"] == 0)
    made: dict[tuple[object, ...], Apdu] = {}
    for row, force in zip(rows[is_of_force], forces[is_of_force].tolist(), strict=True):
        exercise, (site, host) = int(row["state"]["exercise"]), row["extra"]["originator"].tolist()
        if query["response_kind"] == Kind.VEHICLE_STATUS:
            fields = _vehicle_status(row, force)
        elif query["response_kind"] == Kind.SIMULATION_STATUS:
            fields = {"kind": Kind.SIMULATION_STATUS}
        else:
            break
        data = pdus.encode(collection.PROTOCOL, {**fields, "exercise": exercise})
        made[site, host, data] = Apdu(Service.DATAGRAM, exercise, collection.PROTOCOL, (site, host), data)
        if len(made) == MAX_ANSWERS:
            break
    return list(made.values())


def _vehicle_status(row: np.void, force: int) -> Fields:
    guise, appearance = int(row["guise"]), int(row["state"]["appearance"])
    kills = {
        "category": _AIR if object_types.unpack(guise)[:2] == (object_types.Domain.VEHICLE, _AIR) else _GROUND,
        "operational": int(appearance & looks.DESTROYED == looks.DESTROYED),
        "mobility": appearance >> 1 & 1,
        "firepower": appearance >> 2 & 1,
    }
    return {
        "kind": Kind.VEHICLE_STATUS,
        "vehicle": row["state"]["id"].tolist(),
        "unit": {"force": force},
        "status": {"vehicle_type": guise, "failures": kills},
    }

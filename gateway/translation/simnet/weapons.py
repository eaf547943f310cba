"""Fire, Impact, Indirect Fire and Collision (report 7.3.4, 7.3.5), against their DIS counterparts."""

import math
from collections.abc import Sequence

import numpy as np

from gateway.base.clock import MILLISECOND
from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet.axes import SWAP_BODY_AXES
from gateway.translation.simnet.context import NOBODY, BridgeContext, Vehicle, sensible
from gateway.translation.simnet.type_table import pack_type, unpack_type, warhead_of
from gateway.wire import dis
from gateway.wire.dis_messages import BURSTS, DUDS, HITS, NEAR_HITS, Result
from gateway.wire.dis_messages import PduType as Dis
from gateway.wire.records import Fields
from gateway.wire.simnet import object_types
from gateway.wire.simnet.object_types import Domain, Munition
from gateway.wire.simnet.simulation import FireResult, FireType, SimulationKind
from gateway.wire.spans import Array

_TARGET_IS_VEHICLE = 2
_HULL, _TURRET = 1, 2
_EXPENDABLE = 8  # the kind of chaff and flares, which must not burst as shells

_RESULTS: dict[int, int] = {
    FireResult.NON_IMPACT: Result.NONE,
    FireResult.GROUND: Result.GROUND_IMPACT,
    FireResult.VEHICLE: Result.ENTITY_IMPACT,
    FireResult.PROXIMATE: Result.ENTITY_PROXIMATE,
}
_AREA_SUBCLASSES = {2, 3, 4, 9}  # bomblets, chemical, high explosive and nuclear
_LEAST_AREA_CALIBER = 6  # above 50 mm


def _shot_to_dis(context: BridgeContext, pdu: Fields, shot: Fields) -> Fields:
    """`shot` is the part of the PDU that names the attacker, which is the whole of it except in Indirect Fire."""
    return {
        "attacker": shot["attacker"],
        "event": context.links.from_simnet(pdu["exercise"], shot["attacker"], shot["event"]).event,
        "munition_id": pdu.get("projectile_id"),
        "munition": unpack_type(context.types.to_dis(pdu["projectile"])),
        "warhead": warhead_of(pdu["projectile"]),
        "fuze": context.types.fuze_of(pdu["detonator"]),
        "quantity": pdu.get("quantity", 1),
        "rate": min(60 * pdu["rate"], 0xFFFF),  # DIS counts rounds a minute
    }


def _shot_to_simnet(context: BridgeContext, pdu: Fields) -> Fields:
    if pdu["munition"][0] == _EXPENDABLE:
        raise Untranslatable(Outcome.NO_TYPE)
    if pdu["version"] == 7 and pdu["status"] & dis.OTHER_DESCRIPTOR:
        pdu = {**pdu, "warhead": 0, "fuze": 0, "quantity": 1}
    projectile = context.types.munition_to_simnet(pack_type(pdu["munition"]), pdu["warhead"])
    return {
        "attacker": pdu["attacker"],
        "event": context.links.from_dis(pdu["exercise"], pdu["attacker"], pdu["event"]).number,
        "projectile_id": pdu["munition_id"],
        "projectile": projectile,
        "detonator": context.types.detonator_of(pdu["fuze"], projectile),
        "quantity": max(pdu["quantity"], 1),
        "rate": max(1, round(pdu["rate"] / 60)) if pdu["quantity"] > 1 and pdu["rate"] else 0,
    }


def _or_zero(numbers: Sequence[float]) -> Array:
    """A detail that makes no sense is dropped, since that is no reason to lose a shot."""
    return np.array(numbers) if all(abs(number) < 1e6 for number in numbers) else np.zeros(len(numbers))


def fire_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    location, level = context.to_world(pdu["muzzle"])
    target = pdu["target"] if pdu["target_type"] == _TARGET_IS_VEHICLE else NOBODY
    flight = {
        "location": location,
        "velocity": level @ _or_zero(pdu["velocity"]),
        "range": _or_zero([pdu.get("range", 0)])[0],
    }
    return [{"kind": Dis.FIRE, **_shot_to_dis(context, pdu, pdu), "target": target, **flight}]


def fire_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    muzzle, level = context.to_flat(pdu["location"])
    if not context.terrain.contains(muzzle):
        raise Untranslatable(Outcome.OUTSIDE)
    context.links.from_dis(pdu["exercise"], pdu["attacker"], pdu["event"]).muzzle = tuple(muzzle)
    fire = {
        "kind": SimulationKind.FIRE,
        **_shot_to_simnet(context, pdu),
        "muzzle": muzzle,
        "velocity": level.T @ _or_zero(pdu["velocity"]),
    }
    if _is_entity(pdu["target"]):
        fire |= {"target_type": _TARGET_IS_VEHICLE, "target": pdu["target"]}
    if object_types.unpack(fire["projectile"])[:2] == (Domain.MUNITION, Munition.MISSILE):
        return [{**fire, "fire_type": FireType.MISSILE}]
    return [
        {**fire, "fire_type": FireType.SHELL, "range": _or_zero([pdu["range"]])[0], "ammo_selected": fire["projectile"]}
    ]


def _is_entity(identifier: tuple[int, ...]) -> bool:
    return identifier[2] not in (0, dis.EVERY)


def _origin(context: BridgeContext, target: Vehicle | None) -> Array:
    """The DIS body origin, in SIMNET body axes."""
    return np.array([0, 0, context.types.origin_up_m(target.guise) if target else 0])


def impact_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    if pdu["result"] not in _RESULTS:
        raise Untranslatable(Outcome.BAD_VALUE)
    # A lost round has no location, and DIS needs one on the earth.
    location, _ = context.to_world((0, 0, 0) if pdu["result"] == FireResult.NON_IMPACT else pdu["location"])
    detonation = {
        "kind": Dis.DETONATION,
        **_shot_to_dis(context, pdu, pdu),
        "location": location,
        "result": _RESULTS[pdu["result"]],
    }
    if pdu["result"] in (FireResult.VEHICLE, FireResult.PROXIMATE):
        target = context.vehicle(now_ns, pdu["exercise"], pdu["target"])
        detonation["target"] = pdu["target"]
        detonation["impact"] = SWAP_BODY_AXES @ (_or_zero(pdu["impact"]) - _origin(context, target))
        if target:
            detonation["velocity"] = target.rotation @ SWAP_BODY_AXES @ _or_zero(pdu["trajectory"])
    return [detonation]


def indirect_fire_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    """Each detonation has a `due_ns`, since a delay counts from the detonation before."""
    detonations, due_ns = [], now_ns
    for each in pdu["detonations"]:
        due_ns += each["delay"] * MILLISECOND
        burst = {"location": context.to_world(each["location"])[0], "result": Result.DETONATION, "due_ns": due_ns}
        detonations.append({"kind": Dis.DETONATION, **_shot_to_dis(context, pdu, each), **burst})
    return detonations


def _has_area_effect(projectile: int) -> bool:
    fields = object_types.unpack(projectile)
    if fields[:2] == (Domain.MUNITION, Munition.PROJECTILE):
        return fields[2] >= _LEAST_AREA_CALIBER and fields[3] in _AREA_SUBCLASSES
    return fields[0] == Domain.MUNITION and fields[1] in (Munition.BOMB, Munition.MINE)


def detonation_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    """A SIMNET vehicle is harmed by an Impact only if it is named, so a burst that can harm others is Indirect Fire."""
    shot, result = _shot_to_simnet(context, pdu), pdu["result"]
    is_hit = _is_entity(pdu["target"]) and result in HITS | NEAR_HITS | {Result.DETONATION}
    if result in DUDS or (result == Result.KILL_BY_FLY_OUT and not is_hit):
        return [{"kind": SimulationKind.IMPACT, **shot, "result": FireResult.NON_IMPACT}]
    location, _ = context.to_flat(pdu["location"])
    if not is_hit and not context.terrain.contains(location):
        raise Untranslatable(Outcome.OUTSIDE)
    if not is_hit and (result in BURSTS or _has_area_effect(shot["projectile"])):
        burst = {"location": location, "attacker": shot["attacker"], "event": shot["event"]}
        return [
            {
                "kind": SimulationKind.INDIRECT_FIRE,
                "projectile": shot["projectile"],
                "detonator": shot["detonator"],
                "detonations": [burst],
            }
        ]
    impact = {"kind": SimulationKind.IMPACT, **shot, "result": FireResult.GROUND, "location": location}
    if is_hit:
        impact |= _hit(context, now_ns, pdu, location)
    muzzle = context.links.from_dis(pdu["exercise"], pdu["attacker"], pdu["event"]).muzzle
    return [{**impact, "range": math.dist(muzzle, impact["location"]) if muzzle else 0}]


def _hit(context: BridgeContext, now_ns: int, pdu: Fields, location: Array) -> Fields:
    target = context.vehicle(now_ns, pdu["exercise"], pdu["target"])
    if not context.terrain.contains(location):  # some simulators give a hit only in its target's coordinates
        if target is None:
            raise Untranslatable(Outcome.OUTSIDE)
        location = sensible(
            context.to_flat((target.location + target.rotation @ _or_zero(pdu["impact"])).tolist())[0].tolist()
        )
    origin = _origin(context, target)
    point = SWAP_BODY_AXES @ _or_zero(pdu["impact"]) + origin
    return {
        "result": FireResult.PROXIMATE if pdu["result"] in NEAR_HITS else FireResult.VEHICLE,
        "location": location,
        "target": pdu["target"],
        "component": _TURRET if target and target.has_turret and point[2] > origin[2] * 4 / 3 else _HULL,
        "impact": point,
        "trajectory": SWAP_BODY_AXES @ target.rotation.T @ _or_zero(pdu["velocity"]) if target else None,
    }


def collision_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    issuer = context.vehicle(now_ns, pdu["exercise"], pdu["vehicle"])
    event = context.links.from_simnet(pdu["exercise"], pdu["vehicle"], pdu["event"]).event
    velocity = issuer.velocity if issuer else None
    return [
        {"kind": Dis.COLLISION, "entity": pdu["vehicle"], "target": pdu["target"], "event": event, "velocity": velocity}
    ]


def collision_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    if not _is_entity(pdu["target"]):  # SIMNET does not report collisions with the terrain
        raise Untranslatable(Outcome.NO_COUNTERPART)
    event = context.links.from_dis(pdu["exercise"], pdu["entity"], pdu["event"]).number
    return [{"kind": SimulationKind.COLLISION, "vehicle": pdu["entity"], "event": event, "target": pdu["target"]}]

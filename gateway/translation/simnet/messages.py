"""All that is not vehicle state, one PDU at a time. Transactions are the caller's business."""

import math
from collections.abc import Callable
from typing import NamedTuple

from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet import logistics, obstacles, weapons
from gateway.translation.simnet.context import NOBODY, BridgeContext, Identifier, sensible
from gateway.wire import dis_messages
from gateway.wire.dis_messages import PduType as Dis
from gateway.wire.records import Fields
from gateway.wire.simnet import pdus, simulation
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.simulation import MAX_RADIATE_TARGETS, SimulationKind

_CONTINUOUS, _PULSED = 1, 2
_FUNCTIONS = {1: 1, 2: 3, 3: 4}  # DIS beam functions, by mode: search, acquisition and tracking
_MODES = {1: 1, 2: 1, 20: 1, 3: 2, 21: 2, 4: 3, 5: 3, 6: 3, 7: 3, 11: 3, 22: 3, 23: 3, 24: 3}
_MOST_DBM = 200


def radiate_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    """Radiate (report 7.3.3) against Electromagnetic Emission. One Radiate is one beam."""
    frequency, power, gain, energy = sensible(
        [pdu[name] for name in ("frequency", "power", "antenna_gain", "pulse_energy")], 1e30
    )
    location, _ = context.to_world(pdu["location"])
    vehicle = context.vehicle(now_ns, pdu["exercise"], pdu["vehicle"])
    beam = {
        "frequency": frequency,
        "power_dbm": 10 * math.log10(1000 * power * gain) if power > 0 and gain > 0 else 0,
        "pulse_width_us": 1e6 * energy / power if power > 0 and pdu["duty_cycle"] == _PULSED else 0,
        "function": _FUNCTIONS.get(pdu["mode"], 0),
        "targets": [{"target": target} for target in pdu["targets"][: dis_messages.MAX_BEAM_TARGETS]],
    }
    place = tuple(vehicle.rotation.T @ (location - vehicle.location)) if vehicle else (0, 0, 0)
    return [
        {
            "kind": dis_messages.PduType.EMISSION,
            "entity": pdu["vehicle"],
            "systems": [dis_messages.emitter(1, place, beam)],
        }
    ]


def emission_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    vehicle = context.vehicle(now_ns, pdu["exercise"], pdu["entity"])
    if vehicle is None:
        raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
    made = []
    for system in pdu["systems"]:
        location, _ = context.to_flat((vehicle.location + vehicle.rotation @ sensible(system["location"])).tolist())
        if not context.terrain.contains(location):
            raise Untranslatable(Outcome.OUTSIDE)
        for beam in system["beams"]:
            if pdu["version"] < 7 or not beam["inactive"] & 1:
                made += [{**each, "vehicle": pdu["entity"], "location": location} for each in _radiations(beam)]
    if not made:  # a SIMNET radar that is switched off just falls silent
        raise Untranslatable(Outcome.NO_COUNTERPART)
    return made


def _radiations(beam: Fields) -> list[Fields]:
    frequency, dbm, width_us = sensible([beam[name] for name in ("frequency", "power_dbm", "pulse_width_us")], 1e30)
    power, targets = 10 ** (min(dbm, _MOST_DBM) / 10 - 3), [each["target"] for each in beam["targets"]]
    signal = {
        "kind": SimulationKind.RADIATE,
        "mode": _MODES.get(beam["function"], 0),
        "duty_cycle": _PULSED if width_us > 0 or beam["pulse_rate"] > 0 else _CONTINUOUS,
        "frequency": frequency,
        "power": power,
        "antenna_gain": 1,
        "pulse_energy": power * width_us / 1e6,
    }
    lists = [targets[at : at + MAX_RADIATE_TARGETS] for at in range(0, max(len(targets), 1), MAX_RADIATE_TARGETS)]
    return [{**signal, "targets": each, "detected": len(each)} for each in lists]


Translation = Callable[[BridgeContext, int, Fields], list[Fields]]


class MessageRoute(NamedTuple):
    translation: Translation
    issuer: str  # the field of the input that names the vehicle whose simulator sends it


_TO_DIS: dict[int, MessageRoute] = {
    SimulationKind.RADIATE: MessageRoute(radiate_to_dis, "vehicle"),
    SimulationKind.FIRE: MessageRoute(weapons.fire_to_dis, "attacker"),
    SimulationKind.IMPACT: MessageRoute(weapons.impact_to_dis, "attacker"),
    SimulationKind.INDIRECT_FIRE: MessageRoute(weapons.indirect_fire_to_dis, "attacker"),
    SimulationKind.COLLISION: MessageRoute(weapons.collision_to_dis, "vehicle"),
    SimulationKind.SERVICE_REQUEST: MessageRoute(logistics.supply_to_dis, "receiver"),
    SimulationKind.RESUPPLY_OFFER: MessageRoute(logistics.supply_to_dis, "supplier"),
    SimulationKind.RESUPPLY_RECEIVED: MessageRoute(logistics.supply_to_dis, "receiver"),
    SimulationKind.RESUPPLY_CANCEL: MessageRoute(logistics.supply_to_dis, "receiver"),
    SimulationKind.REPAIR_REQUEST: MessageRoute(logistics.repair_to_dis, "supplier"),
    SimulationKind.REPAIR_RESPONSE: MessageRoute(logistics.repair_response_to_dis, "receiver"),
    SimulationKind.MINEFIELD: MessageRoute(obstacles.minefield_to_dis, "minefield"),
    SimulationKind.BREACHED_LANE: MessageRoute(obstacles.lane_to_dis, "lane"),
}
_TO_SIMNET: dict[int, MessageRoute] = {
    Dis.EMISSION: MessageRoute(emission_to_simnet, "entity"),
    Dis.FIRE: MessageRoute(weapons.fire_to_simnet, "attacker"),
    Dis.DETONATION: MessageRoute(weapons.detonation_to_simnet, "attacker"),
    Dis.COLLISION: MessageRoute(weapons.collision_to_simnet, "entity"),
    Dis.COLLISION_ELASTIC: MessageRoute(weapons.collision_to_simnet, "entity"),
    Dis.SERVICE_REQUEST: MessageRoute(logistics.supply_to_simnet, "receiver"),
    Dis.RESUPPLY_OFFER: MessageRoute(logistics.supply_to_simnet, "supplier"),
    Dis.RESUPPLY_RECEIVED: MessageRoute(logistics.supply_to_simnet, "receiver"),
    Dis.RESUPPLY_CANCEL: MessageRoute(logistics.supply_to_simnet, "receiver"),
    Dis.REPAIR_COMPLETE: MessageRoute(logistics.repair_to_simnet, "supplier"),
    Dis.REPAIR_RESPONSE: MessageRoute(logistics.repair_response_to_simnet, "receiver"),
}
DIS_TYPES = frozenset(_TO_SIMNET)
# The field that names the vehicle whose simulator must answer.
_RESPONDENTS: dict[int, str] = {
    SimulationKind.IMPACT: "target",
    SimulationKind.COLLISION: "target",
    SimulationKind.REPAIR_REQUEST: "receiver",
}


def to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[tuple[int, bytes]]:
    """The DIS PDUs for a decoded simulation PDU, each with the time at which it is due. Raises Untranslatable."""
    if pdu["kind"] not in _TO_DIS:
        raise Untranslatable(Outcome.NO_COUNTERPART)
    route, exercise, made = _TO_DIS[pdu["kind"]], pdu["exercise"], []
    for fields in route.translation(context, now_ns, pdu):
        due_ns = fields.pop("due_ns", now_ns)
        stamp = context.stamp(due_ns, exercise, pdu.get(route.issuer) or fields[route.issuer])
        made.append((due_ns, dis_messages.encode({**fields, "exercise": exercise, "timestamp": stamp})))
    return made


def to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Apdu]:
    """The APDUs for a decoded DIS PDU. A request has no transaction id yet. Raises Untranslatable."""
    if pdu["kind"] not in _TO_SIMNET:
        raise Untranslatable(Outcome.NO_COUNTERPART)
    route, made = _TO_SIMNET[pdu["kind"]], []
    issuer = pdu[route.issuer] if pdu[route.issuer] != NOBODY else pdu.get("event", NOBODY)
    for fields in route.translation(context, now_ns, pdu):
        made.append(
            envelope(context, pdu["exercise"], fields, issuer, fields.get(_RESPONDENTS.get(fields["kind"], "")))
        )
    return made


def envelope(
    context: BridgeContext, exercise: int, fields: Fields, issuer: Identifier, addressee: Identifier | None
) -> Apdu:
    """A request if it concerns a vehicle of another simulator, and otherwise a datagram."""
    data = pdus.encode(simulation.PROTOCOL, {**fields, "exercise": exercise})
    apdu = Apdu(Service.DATAGRAM, exercise, simulation.PROTOCOL, issuer[:2], data)
    respondent = context.simulator_of(exercise, addressee) if addressee else apdu.originator
    if respondent == apdu.originator and fields["kind"] != SimulationKind.REPAIR_REQUEST:
        return apdu
    return apdu._replace(service=Service.REQUEST, respondent=respondent)

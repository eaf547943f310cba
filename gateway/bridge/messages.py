"""All that is not vehicle state, one PDU at a time. Transactions are the caller's business."""

from collections.abc import Callable
from typing import NamedTuple

from gateway.bridge import logistics, radar, weapons
from gateway.bridge.event_links import Identifier
from gateway.bridge.outcomes import Outcome, Untranslatable
from gateway.bridge.scene import NOBODY, Scene
from gateway.wire import dis_messages
from gateway.wire.dis_messages import Kind as Dis
from gateway.wire.records import Fields
from gateway.wire.simnet import pdus, simulation
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.simulation import Kind

Translation = Callable[[Scene, int, Fields], list[Fields]]


class Route(NamedTuple):
    translation: Translation
    issuer: str  # the field of the input that names the vehicle whose simulator sends it


_TO_DIS: dict[int, Route] = {
    Kind.RADIATE: Route(radar.radiate_to_dis, "vehicle"),
    Kind.FIRE: Route(weapons.fire_to_dis, "attacker"),
    Kind.IMPACT: Route(weapons.impact_to_dis, "attacker"),
    Kind.INDIRECT_FIRE: Route(weapons.indirect_fire_to_dis, "attacker"),
    Kind.COLLISION: Route(weapons.collision_to_dis, "vehicle"),
    Kind.SERVICE_REQUEST: Route(logistics.supply_to_dis, "receiver"),
    Kind.RESUPPLY_OFFER: Route(logistics.supply_to_dis, "supplier"),
    Kind.RESUPPLY_RECEIVED: Route(logistics.supply_to_dis, "receiver"),
    Kind.RESUPPLY_CANCEL: Route(logistics.supply_to_dis, "receiver"),
    Kind.REPAIR_REQUEST: Route(logistics.repair_to_dis, "supplier"),
    Kind.REPAIR_RESPONSE: Route(logistics.repair_response_to_dis, "receiver"),
}
_TO_SIMNET: dict[int, Route] = {
    Dis.EMISSION: Route(radar.emission_to_simnet, "entity"),
    Dis.FIRE: Route(weapons.fire_to_simnet, "attacker"),
    Dis.DETONATION: Route(weapons.detonation_to_simnet, "attacker"),
    Dis.COLLISION: Route(weapons.collision_to_simnet, "entity"),
    Dis.COLLISION_ELASTIC: Route(weapons.collision_to_simnet, "entity"),
    Dis.SERVICE_REQUEST: Route(logistics.supply_to_simnet, "receiver"),
    Dis.RESUPPLY_OFFER: Route(logistics.supply_to_simnet, "supplier"),
    Dis.RESUPPLY_RECEIVED: Route(logistics.supply_to_simnet, "receiver"),
    Dis.RESUPPLY_CANCEL: Route(logistics.supply_to_simnet, "receiver"),
    Dis.REPAIR_COMPLETE: Route(logistics.repair_to_simnet, "supplier"),
    Dis.REPAIR_RESPONSE: Route(logistics.repair_response_to_simnet, "receiver"),
}
DIS_TYPES = frozenset(_TO_SIMNET)
# The field that names the vehicle whose simulator must answer.
_RESPONDENTS: dict[int, str] = {Kind.IMPACT: "target", Kind.COLLISION: "target", Kind.REPAIR_REQUEST: "receiver"}


def to_dis(scene: Scene, now_ns: int, pdu: Fields) -> list[tuple[int, bytes]]:
    """The DIS PDUs for a decoded simulation PDU, each with the time at which it is due. Raises Untranslatable."""
    if pdu["kind"] not in _TO_DIS:
        raise Untranslatable(Outcome.NO_COUNTERPART)
    route, exercise, made = _TO_DIS[pdu["kind"]], pdu["exercise"], []
    for fields in route.translation(scene, now_ns, pdu):
        due_ns = fields.pop("due_ns", now_ns)
        stamp = scene.stamp(due_ns, exercise, pdu.get(route.issuer) or fields[route.issuer])
        made.append((due_ns, dis_messages.encode({**fields, "exercise": exercise, "timestamp": stamp})))
    return made


def to_simnet(scene: Scene, now_ns: int, pdu: Fields) -> list[Apdu]:
    """The APDUs for a decoded DIS PDU. A request has no transaction id yet. Raises Untranslatable."""
    if pdu["kind"] not in _TO_SIMNET:
        raise Untranslatable(Outcome.NO_COUNTERPART)
    route, made = _TO_SIMNET[pdu["kind"]], []
    issuer = pdu[route.issuer] if pdu[route.issuer] != NOBODY else pdu.get("event", NOBODY)
    for fields in route.translation(scene, now_ns, pdu):
        made.append(envelope(scene, pdu["exercise"], fields, issuer, fields.get(_RESPONDENTS.get(fields["kind"], ""))))
    return made


def envelope(scene: Scene, exercise: int, fields: Fields, issuer: Identifier, addressee: Identifier | None) -> Apdu:
    """A request if it concerns a vehicle of another simulator, and otherwise a datagram."""
    data = pdus.encode(simulation.PROTOCOL, {**fields, "exercise": exercise})
    apdu = Apdu(Service.DATAGRAM, exercise, simulation.PROTOCOL, issuer[:2], data)
    respondent = scene.simulator_of(exercise, addressee) if addressee else apdu.originator
    if respondent == apdu.originator and fields["kind"] != Kind.REPAIR_REQUEST:
        return apdu
    return apdu._replace(service=Service.REQUEST, respondent=respondent)

"""Service, resupply and repair (report 7.3.6, 7.3.7 and appendix D), against their DIS counterparts."""

from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet.context import BridgeContext, sensible
from gateway.translation.simnet.type_table import pack_type, unpack_type
from gateway.wire.dis_messages import PduType as Dis
from gateway.wire.records import Fields
from gateway.wire.simnet import object_types
from gateway.wire.simnet.elements import Simulator
from gateway.wire.simnet.object_types import Domain, Munition
from gateway.wire.simnet.simulation import MAX_MUNITIONS, SimulationKind

LITRES_PER_GALLON = 3.785411784
_RESUPPLY, _REPAIR = 1, 2  # DIS service types
_ALL_REPAIRS = 1
_REPAIR_ENDED, INVALID_REPAIR = 1, 2

Goods = tuple[int, int, float]  # a SIMNET type, a DIS type and a quantity

SUPPLY_KINDS: dict[int, int] = {
    SimulationKind.SERVICE_REQUEST: Dis.SERVICE_REQUEST,
    SimulationKind.RESUPPLY_OFFER: Dis.RESUPPLY_OFFER,
    SimulationKind.RESUPPLY_RECEIVED: Dis.RESUPPLY_RECEIVED,
    SimulationKind.RESUPPLY_CANCEL: Dis.RESUPPLY_CANCEL,
}
_SIMNET_KINDS = {theirs: ours for ours, theirs in SUPPLY_KINDS.items()}

# The nearest DIS repair, for each of a simulator's own codes from 1 up. The first that fits is used on the way back.
_REPAIRS = {
    Simulator.M1: (30, 50, 150, 110, 70, 20, 10, 130, 130, 2120, 2120, 2000, 2010, 4720, 4000, 2020, 2030),
    Simulator.M2: (40, 50, 10, 20, 70, 110, 120, 4800, 2070, 2090, 2120, 2120,
                   60, 80, 90, 130, 130, 2020, 2000, 2120, 2120, 9050, 5100),
}  # fmt: skip
# Other DIS repairs of the same systems, and the one in those lists that stands for each.
_ALIKE = {30: 40, 40: 30, 100: 4000, 120: 10, 1520: 110, 4030: 4000, 4640: 4720, 4700: 4720, 4840: 4720, 150: 110}
# By an object type, down to its series.
_SIMULATORS: dict[tuple[int, ...], Simulator] = {(1, 2, 1, 1, 1): Simulator.M1, (1, 2, 1, 1, 2): Simulator.M2}


def _litres(munition: int) -> float:
    """The DIS units in one SIMNET unit."""
    return LITRES_PER_GALLON if object_types.unpack(munition)[:2] == (Domain.MUNITION, Munition.FUEL) else 1


def _parties(pdu: Fields) -> Fields:
    return {"receiver": pdu["receiver"], "supplier": pdu["supplier"]}


def _receiver(context: BridgeContext, now_ns: int, pdu: Fields) -> tuple[int, Simulator]:
    """The receiver's type, and the simulator whose repair codes it takes."""
    receiver = context.vehicle(now_ns, pdu["exercise"], pdu["receiver"])
    guise = receiver.guise if receiver else 0
    stated = context.simulators.get((pdu["exercise"], pdu["receiver"]))
    return guise, stated or _SIMULATORS.get(object_types.unpack(guise)[:5], Simulator.UNKNOWN)


def _as_asked(context: BridgeContext, pdu: Fields, kind: int, goods: list[Goods]) -> list[Goods]:
    """An offer may hold only what was asked for, and under the type that the request had before it was translated."""
    receiver = pdu["exercise"], pdu["receiver"]
    if kind == Dis.SERVICE_REQUEST:
        context.asked[receiver] = {code: entity_type for code, entity_type, _ in goods}
    asked = context.asked.get(receiver)
    if kind == Dis.SERVICE_REQUEST or not asked:
        return goods
    codes = {entity_type: code for code, entity_type in asked.items()}
    named = [(code if code in asked else codes.get(entity_type, 0), amount) for code, entity_type, amount in goods]
    kept = [(code, asked[code], amount) for code, amount in named if code in asked]
    if kind != Dis.RESUPPLY_OFFER:
        return kept if len(kept) == len(goods) else goods
    if not kept:
        raise Untranslatable(Outcome.NO_TYPE)
    return kept


def supply_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    made = {"kind": SUPPLY_KINDS[pdu["kind"]], **_parties(pdu)}
    if pdu["kind"] == SimulationKind.RESUPPLY_CANCEL:
        return [made]
    sensible([each["quantity"] for each in pdu["munitions"]], 1e12)
    goods = [(each["munition"], context.types.to_dis(each["munition"]), each["quantity"]) for each in pdu["munitions"]]
    made["supplies"] = [
        {"type": unpack_type(entity_type), "quantity": amount * _litres(code)}
        for code, entity_type, amount in _as_asked(context, pdu, made["kind"], goods)
    ]
    if pdu["kind"] == SimulationKind.SERVICE_REQUEST:
        made["service"] = _RESUPPLY if pdu["munitions"] else _REPAIR
        if pdu["simulator_type"] in _REPAIRS:
            context.simulators[pdu["exercise"], pdu["receiver"]] = Simulator(pdu["simulator_type"])
    return [made]


def supply_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    made = {"kind": _SIMNET_KINDS[pdu["kind"]], **_parties(pdu)}
    if pdu["kind"] == Dis.RESUPPLY_CANCEL:
        return [made]
    sensible([each["quantity"] for each in pdu["supplies"]], 1e12)
    typed = [(pack_type(each["type"]), each["quantity"]) for each in pdu["supplies"]]
    goods = [(code, each, amount) for each, amount in typed if (code := context.types.to_simnet(each))]
    made["munitions"] = [
        {"munition": code, "quantity": amount / _litres(code)}
        for code, _, amount in _as_asked(context, pdu, pdu["kind"], goods)[:MAX_MUNITIONS]
    ]
    if pdu["kind"] == Dis.SERVICE_REQUEST:
        # SIMNET takes a request that lists nothing as one for repairs.
        if pdu["service"] == _REPAIR:
            made["munitions"] = []
        elif not made["munitions"]:
            raise Untranslatable(Outcome.NO_TYPE)
        made["vehicle_type"], made["simulator_type"] = _receiver(context, now_ns, pdu)
    return [made]


def repair_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    repairs = (_ALL_REPAIRS, *_REPAIRS.get(_receiver(context, now_ns, pdu)[1], ()))
    if pdu["repair"] >= len(repairs):
        raise Untranslatable(Outcome.NO_COUNTERPART)
    return [{"kind": Dis.REPAIR_COMPLETE, **_parties(pdu), "repair": repairs[pdu["repair"]]}]


def repair_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    repairs = (_ALL_REPAIRS, *_REPAIRS.get(_receiver(context, now_ns, pdu)[1], ()))
    repair = pdu["repair"] if pdu["repair"] in repairs else _ALIKE.get(pdu["repair"])
    if repair not in repairs:
        raise Untranslatable(Outcome.NO_COUNTERPART)
    return [
        {
            "kind": SimulationKind.REPAIR_REQUEST,
            **_parties(pdu),
            "event": context.links.fresh_number(),
            "repair": repairs.index(repair),
        }
    ]


def repair_response_to_dis(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    return [
        {"kind": Dis.REPAIR_RESPONSE, **_parties(pdu), "result": INVALID_REPAIR if pdu["result"] else _REPAIR_ENDED}
    ]


def repair_response_to_simnet(context: BridgeContext, now_ns: int, pdu: Fields) -> list[Fields]:
    return [{"kind": SimulationKind.REPAIR_RESPONSE, **_parties(pdu), "result": int(pdu["result"] != _REPAIR_ENDED)}]

"""Messages between a SIMNET LAN and DIS, with the transactions that DIS simulators know nothing of.

An Impact or a Collision is acknowledged at once on its DIS target's behalf. A repair or a removal has a DIS answer,
so its response waits for that. Either way, a request is translated once however often it is retried.
"""

import heapq
from typing import NamedTuple

import numpy as np

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.recent import Recent
from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet import messages, simnet_to_dis, states, vehicles
from gateway.translation.simnet.context import NOBODY, BridgeContext, Identifier, Outbox, key_of
from gateway.translation.simnet.logistics import INVALID_REPAIR
from gateway.translation.simnet.transactions import MAX_OPEN, Originator, Respondent
from gateway.wire import dis_messages
from gateway.wire.dis import DESTROYED, EVERY
from gateway.wire.dis_messages import PduType as Dis
from gateway.wire.records import Fields
from gateway.wire.simnet import collection, object_types, pdus, simulation
from gateway.wire.simnet.association import Address, Apdu, Service
from gateway.wire.simnet.simulation import SimulationKind

MAX_ANSWERS = 1024  # to one Status Query
_AIR, _GROUND = 1, 2  # an object type's environment, and a category of subsystems

MAX_DELAYED = 16_384
_AWAIT_NS = 10 * SECOND
_REMOVAL, _ABLE, _UNABLE = 2, 1, 2  # in a DIS Acknowledge
_UNEXPECTED_REASON, _CONDITION_FAILED = 2, 2  # in SIMNET responses


def answers(context: BridgeContext, query: Fields, respondent: Address | None = None) -> list[Apdu]:
    """Answers to a Status Query (report 8.3), on behalf of the DIS simulators whose entities a SIMNET LAN is shown.

    A datagram for each vehicle or simulator that meets the conditions. DIS tells of no unit or simulator type.
    """
    if query["simulator_type"] or query["unit_relation"]:
        return []
    table = context.dis_vehicles.table
    chosen = table["active"] & ~table["relayed"]
    if query["exercise"]:
        chosen &= table["state"]["exercise"] == query["exercise"]
    if query["vehicle"] != NOBODY:
        chosen &= (table["state"]["id"] == query["vehicle"]).all(axis=1)
    if respondent:
        chosen &= (table["extra"]["originator"] == respondent).all(axis=1)
    rows = table[chosen]
    forces = vehicles.to_appearances(rows["state"], rows["extra"], context.terrain, context.types)["force"]
    is_of_force = (forces == query["unit"]["force"]) | (query["unit"]["force"] == 0)
    made: dict[tuple[object, ...], Apdu] = {}
    for row, force in zip(rows[is_of_force], forces[is_of_force].tolist(), strict=True):
        exercise, (site, host) = int(row["state"]["exercise"]), row["extra"]["originator"].tolist()
        if query["response_kind"] == collection.CollectionKind.VEHICLE_STATUS:
            fields = _vehicle_status(row, force)
        elif query["response_kind"] == collection.CollectionKind.SIMULATION_STATUS:
            fields = {"kind": collection.CollectionKind.SIMULATION_STATUS}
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
        "operational": int(appearance & DESTROYED == DESTROYED),
        "mobility": appearance >> 1 & 1,
        "firepower": appearance >> 2 & 1,
    }
    return {
        "kind": collection.CollectionKind.VEHICLE_STATUS,
        "vehicle": row["state"]["id"].tolist(),
        "unit": {"force": force},
        "status": {"vehicle_type": guise, "failures": kills},
    }


class Asker(NamedTuple):
    """Whom a DIS Acknowledge goes to."""

    entity: Identifier
    request: int
    is_reliable: bool = False


class Heard(NamedTuple):
    apdu: Apdu
    pdu: Fields
    asker: Asker


class MessageBridge:
    """`order` places a PDU's results among those of its batch. `to_dis` and `to_simnet` raise Untranslatable."""

    def __init__(self, context: BridgeContext, dis: Outbox, simnet: Outbox, journal: Journal, attempts: int) -> None:
        self._context, self._dis, self._simnet, self._journal = context, dis, simnet, journal
        self._originator: Originator[Asker] = Originator(attempts)
        self._warns_of_failure = attempts > 1
        self._requests, self._responses = Respondent(), Respondent()
        self._awaited: Recent[tuple[object, ...], tuple[int, Apdu]] = Recent(MAX_OPEN)
        self._delayed: list[tuple[int, int, bytes]] = []
        self._serial = 0

    @property
    def deadline_ns(self) -> int:
        return min(self._originator.deadline_ns, self._delayed[0][0] if self._delayed else NEVER)

    @property
    def has_delayed(self) -> bool:
        return bool(self._delayed)

    def advance(self, now_ns: int) -> None:
        self.release(now_ns)
        retries, failed = self._originator.advance(now_ns)
        for request in retries:
            self._simnet.add(now_ns, NEVER, request.encode())
        for request in failed if self._warns_of_failure else ():
            what, (site, host) = pdus.name(request.protocol, request.data).replace("_", " "), request.respondent
            self._journal.warn(
                now_ns, f"SIMNET simulator {site}:{host} did not acknowledge our {what}.", "unacknowledged"
            )

    def release(self, until_ns: int) -> None:
        """Send the detonations of Indirect Fire whose delay has run out."""
        while self._delayed and self._delayed[0][0] <= until_ns:
            due_ns, _, pdu = heapq.heappop(self._delayed)
            self._dis.add(due_ns, -1, pdu)

    def receive(self, now_ns: int, order: int, apdu: Apdu) -> Heard | None:
        """Do the association protocol's part. None for a retry or a bare acknowledgement. Raises Malformed."""
        pdu = pdus.decode(apdu.protocol, apdu.data) if apdu.data or apdu.service is not Service.RESPONSE else {}
        asker = Asker((*apdu.originator, 0), apdu.transaction)
        if apdu.service is Service.RESPONSE:
            asker = self._originator.confirm(apdu) or asker
            if not pdu or not self._responses.is_new(now_ns, apdu):
                return None
        elif apdu.service is Service.REQUEST:
            if not self._requests.is_new(now_ns, apdu):
                if cached := self._requests.cached(apdu):
                    self._simnet.add(now_ns, order, cached.encode())
                return None
            if self._context.speaks_for(pdu["exercise"], apdu.respondent):
                self.answer(now_ns, order, apdu, pdu)
        return Heard(apdu, pdu, asker)

    def to_dis(self, now_ns: int, order: int, heard: Heard) -> None:
        apdu, pdu, asker = heard
        if _is_query(apdu, pdu) and apdu.service is Service.DATAGRAM:
            for answer in answers(self._context, pdu):
                self._simnet.add(now_ns, order, answer.encode())
        if apdu.protocol != simulation.PROTOCOL:
            raise Untranslatable(Outcome.NO_COUNTERPART)
        if pdu["kind"] in (SimulationKind.DEACTIVATE_REQUEST, SimulationKind.DEACTIVATE_RESPONSE):
            self._deactivation_to_dis(now_ns, order, apdu.service, pdu, asker)
        elif pdu["kind"] == SimulationKind.MARKER:
            made = simnet_to_dis.take_markers(self._context, now_ns, apdu.originator, pdu)
            for index, size in enumerate(states.sizes(made)):
                self._dis.add(now_ns, order, made[index : index + 1].tobytes()[:size])
        else:
            try:
                self._send_to_dis(now_ns, order, messages.to_dis(self._context, now_ns, pdu))
            except Untranslatable:
                if pdu["kind"] == SimulationKind.REPAIR_REQUEST:  # its DIS receiver will hear nothing, so cannot answer
                    self.to_simnet(now_ns, order, _refusal_of(pdu))
                raise

    def _send_to_dis(self, now_ns: int, order: int, made: list[tuple[int, bytes]]) -> None:
        later = [(due_ns, pdu) for due_ns, pdu in made if due_ns > now_ns]
        if len(self._delayed) + len(later) > MAX_DELAYED:
            raise Untranslatable(Outcome.TABLE_FULL)
        for _, pdu in made[: len(made) - len(later)]:
            self._dis.add(now_ns, order, pdu)
        for due_ns, pdu in later:
            self._serial += 1
            heapq.heappush(self._delayed, (due_ns, self._serial, pdu))

    def answer(self, now_ns: int, order: int, request: Apdu, pdu: Fields) -> None:
        """Respond for a DIS simulator, or note that its own answer is awaited."""
        answer: Fields = {}
        if _is_query(request, pdu) and (found := answers(self._context, pdu, request.respondent)):
            self._simnet.add(
                now_ns, order, self._requests.respond(now_ns, request, found[0].data, cache=False).encode()
            )
            return
        if request.protocol == collection.PROTOCOL:
            answer = {"kind": collection.CollectionKind.STATUS_RESPONSE, "result": _CONDITION_FAILED}
        elif pdu["kind"] == SimulationKind.ACTIVATE_REQUEST:
            answer = {"kind": SimulationKind.ACTIVATE_RESPONSE, "result": _UNEXPECTED_REASON}
        elif pdu["kind"] in (SimulationKind.REPAIR_REQUEST, SimulationKind.DEACTIVATE_REQUEST):
            self._await(now_ns, request, pdu, request.transaction)
            return
        data = pdus.encode(request.protocol, {**answer, "exercise": pdu["exercise"]}) if answer else b""
        self._respond(now_ns, order, request, data)

    def _await(self, now_ns: int, request: Apdu, pdu: Fields, request_id: int) -> None:
        subject = (pdu["receiver"], pdu["supplier"]) if "receiver" in pdu else (request.originator, request_id)
        self._awaited[pdu["exercise"], *subject] = now_ns + _AWAIT_NS, request

    def _take_awaited(self, now_ns: int, *key: object) -> Apdu:
        until_ns, request = self._awaited.pop(key, (0, None))
        if request is None or now_ns >= until_ns:  # a response cannot stand without its request
            raise Untranslatable(Outcome.NO_COUNTERPART)
        return request

    def _respond(self, now_ns: int, order: int, request: Apdu, data: bytes) -> None:
        response = self._requests.respond(now_ns, request, data)
        self._originator.confirm(response)
        self._simnet.add(now_ns, order, response.encode())

    def _deactivation_to_dis(self, now_ns: int, order: int, service: Service, pdu: Fields, asker: Asker) -> None:
        context, exercise, vehicle = self._context, pdu["exercise"], pdu["vehicle"]
        header = {"exercise": exercise, "timestamp": context.stamp(now_ns, exercise, vehicle), "request": asker.request}
        made = []
        if pdu["kind"] == SimulationKind.DEACTIVATE_RESPONSE:
            answer = {"acknowledged": _REMOVAL, "response": _UNABLE if pdu["result"] else _ABLE}
            kind = Dis.ACKNOWLEDGE_R if asker.is_reliable else Dis.ACKNOWLEDGE
            made.append(
                dis_messages.encode(
                    {"kind": kind, **header, "originator": vehicle, "addressee": asker.entity, **answer}
                )
            )
        elif service is Service.REQUEST:
            made.append(
                dis_messages.encode(
                    {"kind": Dis.REMOVE_ENTITY, **header, "originator": asker.entity, "addressee": vehicle}
                )
            )
        if not pdu.get("result") and (
            last := simnet_to_dis.deactivate(context, now_ns, exercise, vehicle, pdu.get("reason", 0))
        ):
            made.append(last)
        if not made:
            raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
        for each in made:
            self._dis.add(now_ns, order, each)

    def to_simnet(self, now_ns: int, order: int, pdu: Fields) -> None:
        exercise = pdu["exercise"]
        if pdu["kind"] in (Dis.REMOVE_ENTITY, Dis.REMOVE_ENTITY_R):
            for vehicle in self._addressees(exercise, pdu["addressee"]):
                fields = {
                    "kind": SimulationKind.DEACTIVATE_REQUEST,
                    "vehicle": vehicle,
                    "reason": simnet_to_dis.WITHDRAWN,
                }
                apdu = messages.envelope(self._context, exercise, fields, pdu["originator"], vehicle)
                asker = Asker(pdu["originator"], pdu["request"], pdu["kind"] == Dis.REMOVE_ENTITY_R)
                self._send_to_simnet(now_ns, order, apdu, asker)
        elif pdu["kind"] in (Dis.ACKNOWLEDGE, Dis.ACKNOWLEDGE_R) and pdu["acknowledged"] == _REMOVAL:
            request = self._take_awaited(now_ns, exercise, pdu["addressee"][:2], pdu["request"])
            fields = {
                "kind": SimulationKind.DEACTIVATE_RESPONSE,
                "exercise": exercise,
                "vehicle": pdus.decode(request.protocol, request.data)["vehicle"],
            }
            result = 0 if pdu["response"] == _ABLE else _UNEXPECTED_REASON
            self._respond(now_ns, order, request, pdus.encode(request.protocol, {**fields, "result": result}))
        elif pdu["kind"] == Dis.REPAIR_RESPONSE:
            request = self._take_awaited(now_ns, exercise, pdu["receiver"], pdu["supplier"])
            self._respond(now_ns, order, request, messages.to_simnet(self._context, now_ns, pdu)[0].data)
        else:
            for apdu in self._translated(now_ns, order, pdu):
                self._send_to_simnet(now_ns, order, apdu, Asker((*apdu.originator, 0), 0))

    def _translated(self, now_ns: int, order: int, pdu: Fields) -> list[Apdu]:
        try:
            return messages.to_simnet(self._context, now_ns, pdu)
        except Untranslatable:
            is_repair = pdu["kind"] == Dis.REPAIR_COMPLETE
            if is_repair and self._context.simnet_vehicles.find(key_of(pdu["exercise"], pdu["receiver"])) is not None:
                stamp = self._context.stamp(now_ns, pdu["exercise"], pdu["receiver"])
                self._dis.add(now_ns, order, dis_messages.encode({**_refusal_of(pdu), "timestamp": stamp}))
            raise

    def _addressees(self, exercise: int, addressee: Identifier) -> list[Identifier]:
        """The vehicles that a Remove Entity means. Entity 0 stands for a whole simulator."""
        wanted = (*addressee[:2], addressee[2] or EVERY)
        if EVERY not in wanted:
            return [addressee]
        table = self._context.simnet_vehicles.table
        rows = self._context.simnet_vehicles.between(
            key_of(exercise, (0, 0, 0)), key_of(exercise, (0xFFFF, 0xFFFF, 0xFFFF))
        )
        ids = table["state"]["id"][rows[table["active"][rows]]]
        ids = ids[((ids == wanted) | [each == EVERY for each in wanted]).all(axis=1)]
        if not len(ids):
            raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
        return [(site, host, number) for site, host, number in ids[:MAX_OPEN].tolist()]

    def _send_to_simnet(self, now_ns: int, order: int, apdu: Apdu, asker: Asker) -> None:
        if apdu.service is not Service.REQUEST:
            self._simnet.add(now_ns, order, apdu.encode())
            return
        request = self._originator.begin(now_ns, apdu, asker)
        self._simnet.add(now_ns, order, request.encode())
        pdu = pdus.decode(request.protocol, request.data)
        has_answer = pdu["kind"] in (SimulationKind.REPAIR_REQUEST, SimulationKind.DEACTIVATE_REQUEST)
        if has_answer:
            self._await(now_ns, request, pdu, asker.request)
        if self._context.is_afar(pdu["exercise"], request.respondent):  # both ends are elsewhere, and this LAN watches
            self._originator.confirm(request)
            if not has_answer:
                self._respond(now_ns, order, request, b"")


def _is_query(apdu: Apdu, pdu: Fields) -> bool:
    return apdu.protocol == collection.PROTOCOL and pdu["kind"] == collection.CollectionKind.STATUS_QUERY


def _refusal_of(repair: Fields) -> Fields:
    """The DIS answer to a repair that the other dialect has no code for."""
    parties = {name: repair[name] for name in ("exercise", "receiver", "supplier")}
    return {"kind": Dis.REPAIR_RESPONSE, **parties, "result": INVALID_REPAIR}

"""The bridge of a live SIMNET LAN. The DIS that it makes has annexes, and DIS that has them becomes SIMNET again."""

import contextlib

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import ShotFate
from gateway.translation.outcomes import Outcome, Tally
from gateway.translation.simnet import annex, annex_writer, states, vehicles
from gateway.translation.simnet.annex import Form
from gateway.translation.simnet.annex_writer import AnnexWriter
from gateway.translation.simnet.bridge import SimnetBridge
from gateway.translation.simnet.context import BridgeContext, Outbox
from gateway.translation.simnet.terrain import Terrain
from gateway.translation.simnet.transactions import ATTEMPTS, RETRY_NS, Originator, Respondent
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire import shots, spans
from gateway.wire.records import Malformed
from gateway.wire.simnet import association, pdus
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.elements import VehicleClass
from gateway.wire.spans import Array

# Appendix F: how long a PDU's receiver would go by it, or its sender wait for the answer.
_LIFETIMES_S = {"status_query": 5, "vehicle_appearance": 12, "marker": 12, "service_request": 12, "resupply_offer": 12}


def lifetime_ns(apdu: Apdu) -> int:
    """A transaction that is older has been given up by its originator, who may have begun another in its place."""
    if apdu.service is not Service.DATAGRAM:
        return ATTEMPTS * RETRY_NS
    seconds = _LIFETIMES_S.get(pdus.name(apdu.protocol, apdu.data))
    return seconds * SECOND if seconds else NEVER


class TransactionRelay:
    """Transactions between the SIMNET simulators of different LANs.

    A request and its response each cross once, since the WAN loses nothing. Retries stay on their own LAN: there, a
    response from afar is cached, and a request from afar is retried until some LAN answers it.
    """

    def __init__(self, simnet: Outbox) -> None:
        self._simnet = simnet
        self._requests, self._responses = Respondent(), Respondent()
        self._unanswered: Originator[None] = Originator()

    @property
    def deadline_ns(self) -> int:
        return self._unanswered.deadline_ns

    def hear(self, now_ns: int, order: int, apdu: Apdu) -> bool:
        """Whether it is news to the other SIMNET LANs. The response to a request that we made for DIS is not."""
        if apdu.service is Service.RESPONSE:
            self._unanswered.confirm(apdu)
            return self._requests.knows(apdu) and self._responses.is_new(now_ns, apdu)
        if apdu.service is Service.REQUEST and not self._requests.is_new(now_ns, apdu):
            if cached := self._requests.cached(apdu):
                self._simnet.add(now_ns, order, cached.encode())
            return False
        return True

    def repeat(self, now_ns: int, order: int, apdu: Apdu, may_be_ours: bool) -> None:
        """Say on this LAN what was heard on another. `may_be_ours` is false if the respondent is known to be afar."""
        self._simnet.add(now_ns, order, apdu.encode())
        if apdu.service is Service.RESPONSE:
            self._unanswered.confirm(apdu)
            self._requests.remember(now_ns, apdu)
        elif apdu.service is Service.REQUEST:
            self._requests.is_new(now_ns, apdu)
            if may_be_ours:
                self._unanswered.watch(now_ns, apdu, None)

    def advance(self, now_ns: int) -> None:
        """Retry the unanswered requests. One that fails is for its originator to notice."""
        for request in self._unanswered.advance(now_ns)[0]:
            self._simnet.add(now_ns, NEVER, request.encode())


class LiveBridge(SimnetBridge):
    """The two directions are driven apart: `take_dis` after `hear_simnet`, and `take_simnet` after `speak`."""

    def __init__(
        self, what: str, terrain: Terrain, types: TypeTable, journal: Journal, tally: Tally, timeout_ns: int
    ) -> None:
        super().__init__(terrain, types, journal, tally, timeout_ns)
        self._what, self._relay = what, TransactionRelay(self._simnet)
        self._has_met_other_terrain = False
        self.lost: list[tuple[bytes, ShotFate]] = []  # as a `LanSender` has

    def _new_dis_outbox(self, context: BridgeContext) -> Outbox:
        self._annex_writer = AnnexWriter(context)
        return self._annex_writer

    @property
    def deadline_ns(self) -> int:
        return min(super().deadline_ns, self._relay.deadline_ns)

    def take_dis(self, now_ns: int) -> Batch | None:
        self.exchange.advance(now_ns)
        self.context.simnet_vehicles.forget_silent(now_ns)
        return self._dis.take() if self._dis else None

    def take_simnet(self, now_ns: int) -> Batch | None:
        self.dis_vehicles.advance(now_ns)
        self._relay.advance(now_ns)
        self.context.dis_vehicles.forget_silent(now_ns)
        return self._simnet.take() if self._simnet else None

    def _send_states(self, times_ns: Array, orders: Array, made: Array, extras: Array) -> None:
        self._annex_writer.add_states(times_ns, orders, made, extras)

    def _translate(self, now_ns: int, order: int, apdu: Apdu) -> Outcome:
        self._annex_writer.begin(apdu, self._relay.hear(now_ns, order, apdu))
        outcome = super()._translate(now_ns, order, apdu)
        self._annex_writer.end(now_ns, order)
        return outcome

    def _keep_refused(self, now_ns: int, order: int, appearance: Apdu) -> None:
        """Pass an appearance that does not translate on to the other SIMNET LANs, which may be able to read it."""
        self._annex_writer.begin(appearance, is_news=True)
        self._annex_writer.end(now_ns, order)

    def _is_unfair(self, dialect: str) -> bool:
        """Whether a PDU that does not translate is a loss to anyone. Among SIMNET simulators alone it is not."""
        table = self.context.dis_vehicles.table
        return dialect == "dis" or bool((table["known"] & ~table["relayed"]).any())

    def speak(self, now_ns: int, batch: Batch) -> None:
        """As `hear_dis`, for datagrams that may have annexes. States make up for the time that they have waited."""
        forms, host_sizes = annex.find(batch)
        hosts = batch.spans.copy()
        hosts["size"] = host_sizes
        found = spans.split_dis(Batch(batch.data, hosts))
        found = found[forms[found["datagram"]] != Form.MARKER]
        forms = forms[found["datagram"]]
        is_message = forms >= Form.BESIDE
        found["size"][is_message] = batch.spans["size"][found["datagram"][is_message]]

        def take_states(places: Array) -> None:
            made = states.read_states(batch.data, found["start"][places])
            states.coast(made, now_ns - found["time_ns"][places])
            is_native, orders = forms[places] == Form.VEHICLE, self._heard + places
            if not is_native.all():
                self.dis_vehicles.take(made[~is_native], np.full((~is_native).sum(), now_ns), orders[~is_native])
            if is_native.any():
                ends = (found["start"] + found["size"])[places[is_native]]
                made = made[is_native]
                self._take_vehicles(now_ns, made, orders[is_native], *annex.read_extras(batch.data, ends, made))

        def take_message(heard_ns: int, order: int, data: bytes, whole: bool) -> None:
            if is_message[order - self._heard]:
                self._repeat(now_ns, now_ns - heard_ns, order, data, forms[order - self._heard] == Form.FOLDED)
            else:
                self._dis_message(now_ns, order, data, whole)

        self._in_turn(batch, found, *self._sort_dis(batch, found), take_states, take_message)

    def _take_vehicles(self, now_ns: int, made: Array, orders: Array, extras: Array, terrains: Array) -> None:
        # On a thin line an idling engine may be rounded down to nothing.
        extras["engine_speed"] = np.maximum(extras["engine_speed"], made["appearance"] & vehicles.POWER_PLANT != 0)
        known = (extras["vehicle_class"] >= VehicleClass.STATIC) & (extras["vehicle_class"] <= VehicleClass.TANK)
        self.context.tally.add("dis", "entity_state", Outcome.BAD_VALUE, (~known).sum())
        self.dis_vehicles.take(made[known], np.full(known.sum(), now_ns), orders[known], extras[known])
        if (terrains != self.context.terrain.fingerprint).any():
            self._warn_of_terrain(now_ns)

    def _note_untranslated(self, pdu: bytes) -> None:
        if shots.is_fire_or_detonation(pdu):
            self.lost.append((pdu, ShotFate.UNTRANSLATED))

    def _repeat(self, now_ns: int, age_ns: int, order: int, datagram: bytes, is_folded: bool) -> None:
        body, terrain = annex.read_body(datagram)
        if not body:
            return
        if terrain != self.context.terrain.fingerprint:
            self._warn_of_terrain(now_ns)
        if is_folded:
            body = annex_writer.unfold(body, datagram, self.context.terrain) or b""
        apdus, rest = association.split(body)
        if rest or len(apdus) != 1:
            self._count(now_ns, "simnet", "association", Outcome.TRUNCATED)
            return
        (apdu,) = apdus
        if age_ns > lifetime_ns(apdu):
            self._count(now_ns, "simnet", pdus.name(apdu.protocol, apdu.data), Outcome.EXPIRED)
            self._note_untranslated(datagram)
            return
        is_request = apdu.service is Service.REQUEST
        exercise = apdu.data[2] if apdu.data else apdu.group
        self._relay.repeat(now_ns, order, apdu, is_request and not self.context.is_afar(exercise, apdu.respondent))
        if is_request and self.context.speaks_for(exercise, apdu.respondent):
            with contextlib.suppress(Malformed):
                self.exchange.answer(now_ns, order, apdu, pdus.decode(apdu.protocol, apdu.data))
        self._count(now_ns, "simnet", pdus.name(apdu.protocol, apdu.data), Outcome.TRANSLATED)

    def _warn_of_terrain(self, now_ns: int) -> None:
        if not self._has_met_other_terrain:
            self._has_met_other_terrain = True
            self._journal.warn(
                now_ns,
                f"{self._what}: another SIMNET LAN has a different origin or projection, so its markers and mines "
                "will not line up with its vehicles here. Give every SIMNET LAN the same ones.",
            )

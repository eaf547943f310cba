"""A whole bridge between SIMNET and DIS: datagrams and the time in; datagrams, counts and a deadline out.

Vehicle state is translated in batches, and the rest one PDU at a time. Results leave in the order of their causes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import NEVER
from gateway.base.journal import Journal
from gateway.translation.outcomes import UNFAIR, Fairness, Outcome, Tally, Untranslatable
from gateway.translation.simnet import messages, simnet_to_dis, states
from gateway.translation.simnet.context import BridgeContext, Outbox
from gateway.translation.simnet.dis_to_simnet import ENVELOPED, TIMEOUT_NS, DisToSimnet
from gateway.translation.simnet.message_bridge import MessageBridge
from gateway.translation.simnet.terrain import Terrain
from gateway.translation.simnet.transactions import ATTEMPTS
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire import dis, dis_messages, spans
from gateway.wire.dis_messages import PduType as Dis
from gateway.wire.records import Malformed
from gateway.wire.simnet import association, pdus, simulation
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.elements import VehicleClass
from gateway.wire.simnet.simulation import APPEARANCE, APPEARANCE_BYTES, SimulationKind
from gateway.wire.spans import Array

_UPDATED_FIELDS = ("timestamp", "velocity", "location", "euler", "appearance")
# The DIS messages that a SIMNET LAN has a use for, and those whose loss it warns of.
USED_TYPES = (
    *sorted(messages.DIS_TYPES),
    *(Dis.ENTITY_STATE, dis.UPDATE_TYPE, Dis.REMOVE_ENTITY, Dis.REMOVE_ENTITY_R, Dis.ACKNOWLEDGE, Dis.ACKNOWLEDGE_R),
    *(kind for kind in range(256) if ("dis", dis_messages.name(bytes([7, 0, kind]))) in UNFAIR),
)


class BridgeOutput(NamedTuple):
    dis: Batch  # one version 7 PDU in each span
    simnet: Batch  # one APDU in each span, for `association.block`
    deadline_ns: int


class SimnetBridge:
    def __init__(
        self,
        terrain: Terrain,
        types: TypeTable,
        journal: Journal,
        tally: Tally,
        timeout_ns: int = TIMEOUT_NS,
        attempts: int = ATTEMPTS,
    ) -> None:
        """`timeout_ns` ends a silent DIS entity. `attempts` is 1 where nobody can respond, as in a capture."""
        self.context, self._journal = BridgeContext(terrain, types, tally), journal
        self._dis, self._simnet = self._new_dis_outbox(self.context), Outbox()
        self.dis_vehicles = DisToSimnet(self.context, self._simnet, timeout_ns)
        self.exchange = MessageBridge(self.context, self._dis, self._simnet, journal, attempts)
        self._heard = 0  # PDUs so far, which orders their results
        self._fairness = Fairness(journal)

    def _new_dis_outbox(self, context: BridgeContext) -> Outbox:
        return Outbox()

    @property
    def deadline_ns(self) -> int:
        return min(self.dis_vehicles.deadline_ns, self.exchange.deadline_ns)

    def advance(self, now_ns: int) -> BridgeOutput:
        """Call after hearing a batch, and at the deadline."""
        self.dis_vehicles.advance(now_ns)
        self.exchange.advance(now_ns)
        self.context.simnet_vehicles.forget_silent(now_ns)
        self.context.dis_vehicles.forget_silent(now_ns)
        return BridgeOutput(self._dis.take(), self._simnet.take(), self.deadline_ns)

    def finish(self) -> BridgeOutput:
        """All that is still owed, including detonations whose time has not come."""
        self.exchange.release(NEVER)
        return BridgeOutput(self._dis.take(), self._simnet.take(), NEVER)

    def hear_simnet(self, batch: Batch) -> None:
        """Datagrams of APDUs, without their Ethernet or UDP headers."""
        found = spans.split_simnet(batch)
        heads = spans.records(batch.data, found["start"], ENVELOPED, found["size"])
        header, pdu = heads["header"], heads["pdu"]
        is_state = (
            found["whole"]
            & (header["version_kind"] & 15 == Service.DATAGRAM)
            & (header["protocol"] == simulation.PROTOCOL)
        )
        # A Deactivate ends one series of appearances, and those after it begin another.
        is_cut = ~is_state | (pdu["kind"] == SimulationKind.DEACTIVATE_REQUEST)
        needed = APPEARANCE_BYTES[np.where(pdu["vehicle_class"] > VehicleClass.TANK, 0, pdu["vehicle_class"])]
        is_state &= (pdu["version"] == pdus.VERSION) & (pdu["kind"] == SimulationKind.VEHICLE_APPEARANCE)
        is_state &= found["size"] - header.itemsize >= needed

        def take_states(places: Array) -> None:
            appearances = spans.records(
                batch.data, found["start"][places] + header.itemsize, APPEARANCE, needed[places]
            )
            times_ns = found["time_ns"][places]
            made, extras, kept = simnet_to_dis.take_appearances(
                self.context, appearances, header["originator"][places], times_ns
            )
            self._send_states(times_ns[kept], self._heard + places[kept], made, extras)
            if len(kept) < len(places):
                for place in np.delete(places, kept).tolist():
                    data = spans.bytes_of(batch, found[place])
                    self._keep_refused(int(found["time_ns"][place]), self._heard + place, association.decode(data))

        self._in_turn(batch, found, is_state, is_cut & ~is_state, take_states, self._simnet_message)

    def _send_states(self, times_ns: Array, orders: Array, made: Array, extras: Array) -> None:
        self._dis.add_rows(times_ns, orders, made, states.sizes(made))

    def _keep_refused(self, now_ns: int, order: int, appearance: Apdu) -> None:
        """DIS has no use for an appearance that makes no sense to us."""

    def hear_dis(self, batch: Batch) -> None:
        """Datagrams of DIS version 4 to 7."""
        found = spans.split_dis(batch)

        def take_states(places: Array) -> None:
            made = states.read_states(batch.data, found["start"][places])
            self.dis_vehicles.take(made, found["time_ns"][places], self._heard + places)

        self._in_turn(batch, found, *self._sort_dis(batch, found), take_states, self._dis_message)

    @staticmethod
    def _sort_dis(batch: Batch, found: Array) -> tuple[Array, Array]:
        """Which PDUs are states, and which need the states before them but not those after."""
        heads = spans.records(batch.data, found["start"], dis.ENTITY_STATE, found["size"])
        is_state = found["whole"] & np.isin(heads["version"], dis.VERSIONS)
        is_state &= (heads["pdu_type"] == dis.ENTITY_STATE_TYPE) & (found["size"] >= states.sizes(heads))
        return is_state, heads["pdu_type"] == dis.UPDATE_TYPE

    def _in_turn(
        self,
        batch: Batch,
        found: Array,
        is_state: Array,
        is_cut: Array,
        take_states: Callable[[Array], None],
        take_message: Callable[[int, int, bytes, bool], None],
    ) -> None:
        """Take all states up to the next cut together, and then the messages among them, which may name them."""
        start = 0
        for end in [*(np.flatnonzero(is_cut) + 1).tolist(), len(found)]:
            if is_state[start:end].any():
                take_states(start + np.flatnonzero(is_state[start:end]))
            for place in (start + np.flatnonzero(~is_state[start:end])).tolist():
                each = found[place]
                take_message(
                    int(each["time_ns"]), self._heard + place, spans.bytes_of(batch, each), bool(each["whole"])
                )
            start = end
        self._heard += len(found)

    def _simnet_message(self, now_ns: int, order: int, data: bytes, whole: bool) -> None:
        if not whole:
            known = not data or association.HEADER_BYTES[data[0]]
            self._count(now_ns, "simnet", "association", Outcome.TRUNCATED if known else Outcome.UNKNOWN_KIND)
            return
        apdu = association.decode(data)
        self._count(now_ns, "simnet", pdus.name(apdu.protocol, apdu.data), self._translate(now_ns, order, apdu))

    def _translate(self, now_ns: int, order: int, apdu: Apdu) -> Outcome:
        try:
            if heard := self.exchange.receive(now_ns, order, apdu):
                self.exchange.to_dis(now_ns, order, heard)
        except (Untranslatable, Malformed) as error:
            return _outcome_of(error)
        return Outcome.TRANSLATED if heard else Outcome.ASSOCIATION

    def _dis_message(self, now_ns: int, order: int, data: bytes, whole: bool) -> None:
        if data and data[0] not in dis.VERSIONS:
            self._count(now_ns, "dis", "unknown", Outcome.UNKNOWN_KIND)
            return
        name = dis_messages.name(data)
        try:
            # A length field that is too long does no harm, so long as all the fields are there.
            pdu = dis_messages.decode(data)
            if pdu["kind"] == dis.ENTITY_STATE_TYPE:
                self._take_state(
                    now_ns, order, states.read_states(np.frombuffer(data, np.uint8), np.zeros(1, np.int64)), name
                )
            elif pdu["kind"] == dis.UPDATE_TYPE:
                self._take_state(now_ns, order, self._updated(data), name)
            else:
                self.exchange.to_simnet(now_ns, order, pdu)
                self._count(now_ns, "dis", name, Outcome.TRANSLATED)
        except (Untranslatable, Malformed) as error:
            self._count(now_ns, "dis", name, _outcome_of(error))
            self._note_untranslated(data)

    def _note_untranslated(self, pdu: bytes) -> None:
        """A live bridge tells the shot ledger."""

    def _take_state(self, now_ns: int, order: int, made: Array, name: str) -> None:
        self.dis_vehicles.take(made, np.array([now_ns]), np.array([order]), name=name)

    def _updated(self, data: bytes) -> Array:
        """The whole state that an Entity State Update implies."""
        row = self.context.dis_vehicles.find(dis.key_at(data))
        if row is None:
            raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
        made, update = self.context.dis_vehicles.table["state"][[row]], np.frombuffer(data, dis.UPDATE, 1)
        for name in _UPDATED_FIELDS:
            made[name] = update[name]
        states.read_parts(
            made, np.frombuffer(data, np.uint8), np.array([dis.UPDATE_BYTES]), update["parts"].astype(np.int64)
        )
        return made

    def _count(self, now_ns: int, dialect: str, name: str, outcome: Outcome) -> None:
        self.context.tally.add(dialect, name, outcome)
        if outcome is Outcome.NO_COUNTERPART and (dialect, name) in UNFAIR and self._is_unfair(dialect):
            self._fairness.note_loss(now_ns, dialect, name)

    def _is_unfair(self, dialect: str) -> bool:
        return True


def _outcome_of(error: Untranslatable | Malformed) -> Outcome:
    if isinstance(error, Untranslatable):
        return error.outcome
    return Outcome.UNKNOWN_KIND if isinstance(error, pdus.Unknown) else Outcome.TRUNCATED

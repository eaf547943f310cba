"""A whole bridge between SIMNET and DIS: datagrams and the time in; datagrams, counts and a deadline out.

Vehicle state is translated in batches, and the rest one PDU at a time. Results leave in the order of their causes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import NEVER
from gateway.base.journal import Journal
from gateway.bridge import natives, states
from gateway.bridge.exchange import Exchange
from gateway.bridge.guests import TIMEOUT_NS, Guests
from gateway.bridge.outbox import Outbox
from gateway.bridge.outcomes import Outcome, Tally, Untranslatable
from gateway.bridge.scene import Scene
from gateway.bridge.terrain import Terrain
from gateway.bridge.transactions import ATTEMPTS
from gateway.bridge.type_table import TypeTable
from gateway.wire import dis, dis_messages, spans
from gateway.wire.records import Malformed
from gateway.wire.simnet import association, pdus, simulation
from gateway.wire.simnet.association import Service
from gateway.wire.simnet.elements import VehicleClass
from gateway.wire.simnet.simulation import APPEARANCE, APPEARANCE_BYTES, Kind
from gateway.wire.spans import Array

_ENVELOPED = np.dtype([("header", association.HEADER), ("pdu", APPEARANCE)])
_UPDATED_FIELDS = ("timestamp", "velocity", "location", "euler", "appearance")

# What has no counterpart and yet decides who wins.
UNFAIR = {
    ("simnet", "minefield"): "DIS entities will not see these mines",
    ("simnet", "breached_lane"): "DIS entities will not see this lane",
    ("dis", "minefield_state"): "SIMNET vehicles will not see these mines",
    ("dis", "point_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "linear_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "areal_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "environmental_process"): "SIMNET crews will see through this smoke or weather",
    ("dis", "directed_energy_fire"): "it cannot harm SIMNET vehicles",
    ("dis", "stop_freeze"): "SIMNET simulators will carry on",
    ("dis", "stop_freeze_r"): "SIMNET simulators will carry on",
}


class Output(NamedTuple):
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
        self.scene, self._journal = Scene(terrain, types, tally), journal
        self._dis, self._simnet = Outbox(), Outbox()
        self.guests = Guests(self.scene, self._simnet, timeout_ns)
        self.exchange = Exchange(self.scene, self._dis, self._simnet, journal, attempts)
        self._heard = 0  # PDUs so far, which orders their results
        self._warned: set[tuple[str, str]] = set()

    @property
    def deadline_ns(self) -> int:
        return min(self.guests.deadline_ns, self.exchange.deadline_ns)

    def advance(self, now_ns: int) -> Output:
        """Call after hearing a batch, and at the deadline."""
        self.guests.advance(now_ns)
        self.exchange.advance(now_ns)
        self.scene.natives.forget_silent(now_ns)
        self.scene.guests.forget_silent(now_ns)
        return Output(self._dis.take(), self._simnet.take(), self.deadline_ns)

    def finish(self) -> Output:
        """All that is still owed, including detonations whose time has not come."""
        self.exchange.release(NEVER)
        return Output(self._dis.take(), self._simnet.take(), NEVER)

    def hear_simnet(self, batch: Batch) -> None:
        """Datagrams of APDUs, without their Ethernet or UDP headers."""
        found = spans.split_simnet(batch)
        heads = spans.records(batch.data, found["start"], _ENVELOPED, found["size"])
        header, pdu = heads["header"], heads["pdu"]
        is_state = (
            found["whole"]
            & (header["version_kind"] & 15 == Service.DATAGRAM)
            & (header["protocol"] == simulation.PROTOCOL)
        )
        # A Deactivate ends one series of appearances, and those after it begin another.
        is_cut = ~is_state | (pdu["kind"] == Kind.DEACTIVATE_REQUEST)
        needed = APPEARANCE_BYTES[np.where(pdu["vehicle_class"] > VehicleClass.TANK, 0, pdu["vehicle_class"])]
        is_state &= (pdu["version"] == pdus.VERSION) & (pdu["kind"] == Kind.VEHICLE_APPEARANCE)
        is_state &= found["size"] - header.itemsize >= needed

        def take_states(places: Array) -> None:
            appearances = spans.records(
                batch.data, found["start"][places] + header.itemsize, APPEARANCE, needed[places]
            )
            times_ns = found["time_ns"][places]
            made, _, kept = natives.take_appearances(self.scene, appearances, header["originator"][places], times_ns)
            self._dis.add_rows(times_ns[kept], self._heard + places[kept], made, states.sizes(made))

        self._in_turn(batch, found, is_state, is_cut & ~is_state, take_states, self._simnet_message)

    def hear_dis(self, batch: Batch) -> None:
        """Datagrams of DIS version 4 to 7."""
        found = spans.split_dis(batch)
        heads = spans.records(batch.data, found["start"], dis.ENTITY_STATE, found["size"])
        is_state = found["whole"] & np.isin(heads["version"], dis_messages.VERSIONS)
        is_state &= (heads["pdu_type"] == dis.ENTITY_STATE_TYPE) & (found["size"] >= states.sizes(heads))

        def take_states(places: Array) -> None:
            self.guests.take(
                states.read_states(batch.data, found["start"][places]), found["time_ns"][places], self._heard + places
            )

        self._in_turn(batch, found, is_state, heads["pdu_type"] == dis.UPDATE_TYPE, take_states, self._dis_message)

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
        try:
            if heard := self.exchange.receive(now_ns, order, apdu):
                self.exchange.to_dis(now_ns, order, heard)
            outcome = Outcome.TRANSLATED if heard else Outcome.ASSOCIATION
        except (Untranslatable, Malformed) as error:
            outcome = _outcome_of(error)
        self._count(now_ns, "simnet", pdus.name(apdu.protocol, apdu.data), outcome)

    def _dis_message(self, now_ns: int, order: int, data: bytes, whole: bool) -> None:
        if data and data[0] not in dis_messages.VERSIONS:
            self._count(now_ns, "dis", "unknown", Outcome.UNKNOWN_KIND)
            return
        name = dis_messages.name(data[dis.TYPE_AT]) if len(data) > dis.TYPE_AT else "unknown"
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

    def _take_state(self, now_ns: int, order: int, made: Array, name: str) -> None:
        self.guests.take(made, np.array([now_ns]), np.array([order]), name=name)

    def _updated(self, data: bytes) -> Array:
        """The whole state that an Entity State Update implies."""
        row = self.scene.guests.find(dis.key_at(data))
        if row is None:
            raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
        made, update = self.scene.guests.table["state"][[row]], np.frombuffer(data, dis.UPDATE, 1)
        for name in _UPDATED_FIELDS:
            made[name] = update[name]
        states.read_parts(
            made, np.frombuffer(data, np.uint8), np.array([dis.UPDATE_BYTES]), update["parts"].astype(np.int64)
        )
        return made

    def _count(self, now_ns: int, dialect: str, name: str, outcome: Outcome) -> None:
        self.scene.tally.add(dialect, name, outcome)
        if outcome is Outcome.NO_COUNTERPART and (dialect, name) in UNFAIR.keys() - self._warned:
            self._warned.add((dialect, name))
            what = f"{dialect.upper()} {name.replace('_', ' ')}"
            self._journal.warn(
                now_ns, f"The fight may not be fair: {what} has no counterpart, so {UNFAIR[dialect, name]}."
            )


def _outcome_of(error: Untranslatable | Malformed) -> Outcome:
    if isinstance(error, Untranslatable):
        return error.outcome
    return Outcome.UNKNOWN_KIND if isinstance(error, pdus.Unknown) else Outcome.TRUNCATED

"""The outbox for DIS that is made from a live SIMNET LAN. It gives each PDU the annex that suits it."""

import struct

import numpy as np

from gateway.bridge import annex, folding, states
from gateway.bridge.annex import Form
from gateway.bridge.outbox import Outbox
from gateway.bridge.scene import NOBODY, Scene
from gateway.wire import dis
from gateway.wire.records import Fields, Malformed
from gateway.wire.simnet import pdus, simulation
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.simulation import Kind
from gateway.wire.spans import Array

DATA_TYPE, EVENT_REPORT_TYPE = 20, 21
_CARRIER = struct.Struct(">4BIH2x3H3H16x")  # either type, with no datums
_MANAGEMENT_FAMILY = 5
_LONGEST_BYTES = 256
_ISSUERS, _SUBJECTS = ("vehicle", "attacker", "receiver", "minefield", "lane"), ("target", "supplier", "agent")


class Annexer(Outbox):
    """Between `begin` and `end`, what is added is the translation of one APDU. At other times it is overdue."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self._scene, self._terrain = scene, scene.terrain.fingerprint
        self._cause: Apdu | None = None
        self._is_news, self._is_carried = True, True

    def begin(self, cause: Apdu, is_news: bool) -> None:
        self._cause, self._is_news, self._is_carried = cause, is_news, False

    def end(self, time_ns: int, order: int) -> None:
        """If no message has taken the APDU along, it gets one of its own."""
        cause = self._cause
        if cause and self._is_news and not self._is_carried:
            super().add(time_ns, order, annex.attach(_carrier(cause), Form.ALONE, self._terrain, cause.encode()))
        self._cause, self._is_news, self._is_carried = None, True, True

    def add_states(self, times_ns: Array, orders: Array, made: Array, extras: Array) -> None:
        self.add_rows(times_ns, orders, *annex.attach_to_states(made, extras, self._terrain))

    def add(self, time_ns: int, order: int, pdu: bytes) -> None:
        cause = self._cause
        if cause and pdu[dis.TYPE_AT] == dis.ENTITY_STATE_TYPE:
            if cause.data[1] == Kind.MARKER:
                super().add(time_ns, order, annex.attach(pdu, Form.MARKER, self._terrain))
            else:
                self._add_last_state(time_ns, order, pdu, cause)
        elif self._is_news:
            body, self._is_carried = b"" if self._is_carried or not cause else cause.encode(), True
            folded = folding.fold(body, pdu, self._scene.terrain)
            form = Form.FOLDED if folded else Form.BESIDE
            super().add(time_ns, order, annex.attach(pdu, form, self._terrain, folded or body))
        else:
            super().add(time_ns, order, pdu)

    def _add_last_state(self, time_ns: int, order: int, pdu: bytes, cause: Apdu) -> None:
        """A Deactivate datagram travels in the state itself. Apart, it might overtake the vehicle's next series."""
        row = self._scene.natives.find(dis.key_at(pdu))
        if row is None:
            super().add(time_ns, order, pdu)
            return
        made: Array = np.frombuffer(pdu.ljust(states.STATE.itemsize, b"\0"), states.STATE).copy()
        if cause.service is Service.DATAGRAM:
            reason = pdus.decode(cause.protocol, cause.data).get("reason", 0)
            made["appearance"] |= np.uint32(annex.HAS_REASON | reason << annex.REASON_SHIFT)
            self._is_carried = True
        else:
            made["appearance"] |= np.uint32(annex.IS_SAID)
        extras = self._scene.natives.table["extra"][[row]]
        self.add_states(np.array([time_ns]), np.array([order]), made, extras)


def _carrier(apdu: Apdu) -> bytes:
    """It names the APDU's vehicles, so that rules and the order of events treat it as theirs."""
    try:
        fields = pdus.decode(apdu.protocol, apdu.data + bytes(_LONGEST_BYTES))  # one that is short still names them
    except Malformed:
        fields = {}
    sender, addressee = apdu.originator, apdu.respondent
    if apdu.service is Service.RESPONSE:
        sender, addressee = addressee, sender
    if fields.get("markers"):
        fields["vehicle"] = (*fields["simulator"], fields["markers"][0]["identifier"])
    if fields.get("detonations"):
        fields["attacker"] = fields["detonations"][0]["attacker"]
    is_state = apdu.protocol != simulation.PROTOCOL or fields.get("kind") == Kind.VEHICLE_APPEARANCE
    is_report = apdu.service is Service.DATAGRAM and is_state
    header = 7, fields.get("exercise", apdu.group), DATA_TYPE if is_report else EVENT_REPORT_TYPE, _MANAGEMENT_FAMILY
    parties = *(_first_of(fields, _ISSUERS) or (*sender, 0)), *(_first_of(fields, _SUBJECTS) or (*addressee, 0))
    return _CARRIER.pack(*header, 0, _CARRIER.size, *parties)


def _first_of(fields: Fields, names: tuple[str, ...]) -> tuple[int, ...]:
    return next((tuple(fields[name]) for name in names if fields.get(name, NOBODY) != NOBODY), ())

"""The outbox for DIS that is made from a live SIMNET LAN. It gives each PDU the annex that suits it."""

import math
import struct
from typing import NamedTuple

import numpy as np

from gateway.translation.simnet import annex, states
from gateway.translation.simnet.annex import Form
from gateway.translation.simnet.context import NOBODY, BridgeContext, Outbox
from gateway.translation.simnet.terrain import REACH_M, Terrain
from gateway.wire import dis, dis_messages
from gateway.wire.dis_places import MARKERS_DATUM
from gateway.wire.records import Fields, Malformed
from gateway.wire.simnet import association, pdus, simulation
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.simulation import SimulationKind
from gateway.wire.spans import Array
from gateway.wire.status import EVENT_REPORT_TYPE

_CELLS = 4  # an estimate may be a cell and a half out. The sender's own must be within half a cell.

DATA_TYPE = 20
_CARRIER = struct.Struct(">4BIH2x3H3H12xI")  # either type, up to its variable datums
_MANAGEMENT_FAMILY = 5
_LONGEST_BYTES = 256
_ISSUERS, _SUBJECTS = ("vehicle", "attacker", "receiver", "minefield", "lane"), ("target", "supplier", "agent")


class _Grid(NamedTuple):
    letter: str  # of `struct`
    size: int
    step: float

    def pack(self, vector: bytes) -> bytes:
        """Three finite numbers as their remainders, with the bytes of like significance together."""
        remainders = []
        for number in struct.unpack(f">3{self.letter}", vector):
            cell = math.floor(number / self.step) - (self._rank(number) == -1)  # minus zero is below zero
            remainder = (self._rank(number) - self._rank(cell * self.step)) * _CELLS + cell % _CELLS
            remainders.append(remainder.to_bytes(self.size))
        return bytes(byte for plane in zip(*remainders, strict=True) for byte in plane)

    def unpack(self, planes: bytes, estimates: Array) -> bytes:
        vector = b""
        for axis, estimate in enumerate(estimates.tolist()):
            above, phase = divmod(int.from_bytes(planes[axis::3]), _CELLS)
            cell = phase + _CELLS * round((estimate / self.step - 0.5 - phase) / _CELLS)
            vector += self._flipped(self._rank(cell * self.step) + above).to_bytes(self.size + 1, signed=True)[1:]
        return vector

    def is_near(self, vector: bytes, estimates: Array) -> bool:
        numbers = struct.unpack(f">3{self.letter}", vector)
        return all(abs(one - other) <= self.step / 2 for one, other in zip(numbers, estimates.tolist(), strict=True))

    def _rank(self, number: float) -> int:
        """Its place among all the floats of this size."""
        return self._flipped(int.from_bytes(struct.pack(f">{self.letter}", number), signed=True))

    def _flipped(self, bits: int) -> int:
        return bits ^ (1 << 8 * self.size - 1) - 1 if bits < 0 else bits


_LOCATION, _VELOCITY = _Grid("d", 8, 2.0**-22), _Grid("f", 4, 2.0**-10)


class _Layout(NamedTuple):
    """Each place is an offset in the SIMNET PDU, and then one in the host."""

    size: int
    shared: tuple[tuple[int, int, int], ...]  # with their sizes
    vectors: tuple[tuple[int, int, _Grid], ...]  # the location comes first


def _host(kind: int) -> dict[str, int]:
    """Where the fields of a Fire or a Detonation are. SIMNET's event is only the last two bytes of the id."""
    names = "attacker target munition_id event location quantity velocity end"
    names += " range" if kind == dis.FIRE_TYPE else " impact"
    found = dict(zip(names.split(), dis_messages.offsets(kind, names), strict=True))
    return found | {"event": found["event"] + 4}


_FIRE, _BURST = _host(dis.FIRE_TYPE), _host(dis.DETONATION_TYPE)
_SHOT = (8, _FIRE["attacker"], 6), (14, _FIRE["event"], 2)
_LAYOUTS: dict[tuple[int, int], _Layout] = {
    (dis.FIRE_TYPE, SimulationKind.FIRE): _Layout(
        88,
        (
            *_SHOT,
            (24, _FIRE["quantity"], 2),
            (30, _FIRE["target"], 6),
            (72, _FIRE["munition_id"], 6),
            (80, _FIRE["range"], 4),
        ),
        ((48, _FIRE["location"], _LOCATION), (36, _FIRE["velocity"], _VELOCITY)),
    ),
    # The last two are the point of impact, across the target and along it.
    (dis.DETONATION_TYPE, SimulationKind.IMPACT): _Layout(
        112,
        (
            *(*_SHOT, (24, _BURST["quantity"], 2), (28, _BURST["munition_id"], 6), (80, _BURST["target"], 6)),
            *((88, _BURST["impact"] + 4, 4), (92, _BURST["impact"], 4)),
        ),
        ((48, _BURST["location"], _LOCATION),),
    ),
    (dis.DETONATION_TYPE, SimulationKind.INDIRECT_FIRE): _Layout(
        64, ((48, _BURST["attacker"], 6), (54, _BURST["event"], 2)), ((24, _BURST["location"], _LOCATION),)
    ),
}
_HOST_BYTES = {dis.FIRE_TYPE: _FIRE["end"], dis.DETONATION_TYPE: _BURST["end"]}
_ORIGINATOR, _RESPONDENT = (4, 12, 4), (8, 18, 4)  # in the association header


def fold(apdu: bytes, host: bytes, terrain: Terrain) -> bytes | None:
    """A shot's APDU, less what its DIS counterpart already says. It keeps its size, but is mostly zeros, and
    compresses.

    Fields that both hold are joined by exclusive or. Vectors must be worked out by geodesy, whose last bits differ
    between processors. So the estimate only chooses among cells of a grid that are four apart, and the rest is done
    in integers.

    None unless it is a shot, and `unfold` is sure to restore it on any processor.
    """
    found = _layout(apdu, host)
    if found is None or (estimates := _estimates(found[1], host, terrain)) is None:
        return None
    start, layout = found
    folded = _crossed(apdu, host, start, layout)
    for (at, _, grid), estimate in zip(layout.vectors, estimates, strict=True):
        span = slice(start + at, start + at + 3 * grid.size)
        if not grid.is_near(apdu[span], estimate):
            return None
        folded[span] = grid.pack(apdu[span])
    return bytes(folded)


def unfold(folded: bytes, host: bytes, terrain: Terrain) -> bytes | None:
    """None if `fold` cannot have made it. On another terrain, the shot lands where the host says."""
    found = _layout(folded, host)
    if found is None or (estimates := _estimates(found[1], host, terrain)) is None:
        return None
    start, layout = found
    apdu = _crossed(folded, host, start, layout)
    for (at, _, grid), estimate in zip(layout.vectors, estimates, strict=True):
        span = slice(start + at, start + at + 3 * grid.size)
        apdu[span] = grid.unpack(folded[span], estimate)
    return bytes(apdu)


def _layout(apdu: bytes, host: bytes) -> tuple[int, _Layout] | None:
    """Where the SIMNET PDU starts, and how it is folded. Folding leaves alone all that this reads."""
    start = int(association.HEADER_BYTES[apdu[0]]) if apdu else 0
    if not start or len(apdu) < start + 2 or apdu[3] != simulation.PROTOCOL:
        return None
    layout = _LAYOUTS.get((host[dis.TYPE_AT], apdu[start + 1]))
    if layout is None or len(apdu) < start + layout.size or len(host) < _HOST_BYTES[host[dis.TYPE_AT]]:
        return None
    return start, layout


def _crossed(apdu: bytes, host: bytes, start: int, layout: _Layout) -> bytearray:
    """Its own inverse."""
    addresses = (_ORIGINATOR, _RESPONDENT) if start > association.HEADER.itemsize else (_ORIGINATOR,)
    mask = bytearray(len(apdu))
    for at, host_at, size in (*addresses, *((start + at, *rest) for at, *rest in layout.shared)):
        mask[at : at + size] = host[host_at : host_at + size]
    return bytearray((int.from_bytes(apdu) ^ int.from_bytes(mask)).to_bytes(len(apdu)))


def _estimates(layout: _Layout, host: bytes, terrain: Terrain) -> list[Array] | None:
    location, *velocities = (
        np.array(struct.unpack_from(f">3{grid.letter}", host, at)) for _, at, grid in layout.vectors
    )
    with np.errstate(all="ignore"):
        # The way back from geocentric is only approximate, and libraries differ in it. One step of Newton's mends that.
        points, _ = terrain.to_flat(location[None])
        reached, (level,) = terrain.to_world(points)
        estimates = [points[0] + (location - reached[0]) @ level, *(each @ level for each in velocities)]
        return estimates if (np.abs(estimates) <= 2 * REACH_M).all() else None


class AnnexWriter(Outbox):
    """Between `begin` and `end`, what is added is the translation of one APDU. At other times it is overdue."""

    def __init__(self, context: BridgeContext) -> None:
        super().__init__()
        self._context, self._terrain = context, context.terrain.fingerprint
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
            if cause.data[1] == SimulationKind.MARKER:
                super().add(time_ns, order, annex.attach(pdu, Form.MARKER, self._terrain))
            else:
                self._add_last_state(time_ns, order, pdu, cause)
        elif self._is_news:
            body, self._is_carried = b"" if self._is_carried or not cause else cause.encode(), True
            folded = fold(body, pdu, self._context.terrain)
            form = Form.FOLDED if folded else Form.BESIDE
            super().add(time_ns, order, annex.attach(pdu, form, self._terrain, folded or body))
        else:
            super().add(time_ns, order, pdu)

    def _add_last_state(self, time_ns: int, order: int, pdu: bytes, cause: Apdu) -> None:
        """A Deactivate datagram travels in the state itself. Apart, it might overtake the vehicle's next series."""
        row = self._context.simnet_vehicles.find(dis.key_at(pdu))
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
        extras = self._context.simnet_vehicles.table["extra"][[row]]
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
    is_state = apdu.protocol != simulation.PROTOCOL or fields.get("kind") == SimulationKind.VEHICLE_APPEARANCE
    is_report = apdu.service is Service.DATAGRAM and is_state
    header = 7, fields.get("exercise", apdu.group), DATA_TYPE if is_report else EVENT_REPORT_TYPE, _MANAGEMENT_FAMILY
    parties = *(_first_of(fields, _ISSUERS) or (*sender, 0)), *(_first_of(fields, _SUBJECTS) or (*addressee, 0))
    ids = b"".join(struct.pack(">3H", *fields["simulator"], each["identifier"]) for each in fields.get("markers", ()))
    datum = MARKERS_DATUM + (8 * len(ids)).to_bytes(4) + ids + bytes(-len(ids) % 8) if ids else b""
    return _CARRIER.pack(*header, 0, _CARRIER.size + len(datum), *parties, bool(datum)) + datum


def _first_of(fields: Fields, names: tuple[str, ...]) -> tuple[int, ...]:
    return next((tuple(fields[name]) for name in names if fields.get(name, NOBODY) != NOBODY), ())

"""SIMNET in a plan: which dialect each LAN speaks, and how a comparer that reads only DIS gets to see them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.bridge.outcomes import Tally
from gateway.bridge.simnet import SimnetBridge
from gateway.bridge.type_table import TypeTable
from gateway.config.model import Lan
from gateway.lab.node import Datagram
from gateway.lab.plan.question import Question
from gateway.site.lans import terrain_of
from gateway.wire import dis
from gateway.wire.dialects import holds_simnet

ANYWHERE = (0.0, 3.0, 0.0)  # between two SIMNET LANs the origin makes no difference; this is the middle of a UTM zone
_TERRAIN_KEYS = ("origin", "projection", "extent", "types")
_PARTIES_END = dis.ID_AT + 12


def with_dialects(question: Question, terrain: dict[str, Any]) -> Question:
    """Each LAN speaks as its capture does. A far LAN without one speaks as its config says, or as the near one.

    `terrain` holds the keys of a [[lan]] that were given as options.
    """
    (base,) = question.config(0, 56_000).lans
    stated = question.far_settings.lans[:1] if question.far_settings else ()
    near = _protocol_of(question.capture, question.port, base.protocol)
    far = stated[0].protocol if stated else near
    far = _protocol_of(question.far_capture, question.port, far) if question.far_capture else far
    if question.fidelity == "exact" and (
        "simnet" in (near, far) or base.map_exercise or base.map_site or base.map_type
    ):
        raise UserError(
            "Exact fidelity sends DIS byte for byte, so it allows no SIMNET and no remapping. Use standard."
        )
    placed = next((lan for lan in (base, *stated) if lan.protocol == "simnet"), base)
    keys = {key: getattr(placed, key) for key in _TERRAIN_KEYS} | terrain
    if keys["origin"] is None and "simnet" in (near, far):
        if near != far or any(each and each.areas for each in (question.settings, question.far_settings)):
            raise UserError(
                "SIMNET's flat terrain needs a place on the earth. Add its 0,0,0, as --origin 37.9,-85.95,200."
            )
        keys["origin"] = ANYWHERE
    # The far LAN gets what was sent, in the version in which it was sent, so that the two can be compared.
    near_lan, far_lan = (
        base.model_copy(update={**keys, "protocol": each, "dis_version": None}) for each in (near, far)
    )
    # What SIMNET has no words for is no fault of the line, so there the judge has a DIS LAN to itself.
    judged = (near_lan.model_copy(update={"name": f"{base.name}+"}),) if (near, far) == ("dis", "simnet") else ()
    return replace(question, lans=((near_lan,), (far_lan, *judged)))


def speaks_simnet(question: Question, site: int) -> bool:
    return question.lans is not None and question.lans[site][0].protocol == "simnet"


def _protocol_of(capture: Path, port: int | None, otherwise: str) -> str:
    """A pipe cannot be looked into."""
    if not capture.is_file():
        return otherwise
    return "simnet" if holds_simnet(capture, port) else "dis"


class Reader:
    """One LAN's datagrams as DIS. If `is_translated`, events keep only what is the same in both dialects."""

    def __init__(self, lan: Lan, is_translated: bool) -> None:
        self._is_translated, self._bridge = is_translated, None
        if lan.protocol == "simnet":
            silent = Journal(lambda note: None)
            self._bridge = SimnetBridge(terrain_of(lan), TypeTable(lan.types), silent, Tally(), attempts=1)

    def read(self, now_ns: int, datagrams: list[Datagram]) -> list[Datagram]:
        made: Iterable[Datagram] = datagrams
        if self._bridge:
            self._bridge.hear_simnet(Batch.of([data for _, data in datagrams], [time_ns for time_ns, _ in datagrams]))
            made = self._bridge.advance(now_ns).dis
        return [(time_ns, _gist(pdu)) for time_ns, pdu in made] if self._is_translated else datagrams


def _gist(pdu: bytes) -> bytes:
    """An event's type and its two parties. Each bridge chooses its stamp and its number for itself."""
    if len(pdu) < _PARTIES_END or pdu[dis.TYPE_AT] not in dis.EVENT_TYPES:
        return pdu
    return pdu[: dis.STAMP_AT] + bytes(4) + _PARTIES_END.to_bytes(2) + bytes(2) + pdu[dis.ID_AT : _PARTIES_END]

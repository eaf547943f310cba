"""Which dialect each LAN of a plan speaks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gateway.base.errors import UserError
from gateway.lab.plan.question import PlanQuestion
from gateway.wire.formats import can_be_read_twice, holds_simnet

ANYWHERE = (0.0, 3.0, 0.0)  # between two SIMNET LANs the origin makes no difference; this is the middle of a UTM zone
_TERRAIN_KEYS = ("origin", "projection", "extent", "types")


def with_dialects(question: PlanQuestion, terrain: dict[str, Any]) -> PlanQuestion:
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
    placed = next((lan for lan in (base, *stated) if lan.dialect.has_flat_terrain), base)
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
    if stated:
        far_lan = far_lan.model_copy(update={"smooth_s": stated[0].smooth_s, "derive_motion": stated[0].derive_motion})
    # What SIMNET has no words for is no fault of the line, so there the judge has a DIS LAN to itself.
    judged = (near_lan.model_copy(update={"name": f"{base.name}+"}),) if (near, far) == ("dis", "simnet") else ()
    return replace(question, lans=((near_lan,), (far_lan, *judged)))


def speaks_simnet(question: PlanQuestion, site: int) -> bool:
    return question.lans is not None and question.lans[site][0].protocol == "simnet"


def _protocol_of(capture: Path, port: int | None, otherwise: str) -> str:
    """The protocol of a capture; or `otherwise` for a pipe, which can be read only once."""
    if not can_be_read_twice(capture):
        return otherwise
    return "simnet" if holds_simnet(capture, port) else "dis"

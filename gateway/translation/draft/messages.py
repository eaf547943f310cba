"""The January 1991 draft against modern DIS, one decoded PDU at a time. Fields of the same name carry over."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND
from gateway.base.recent import Recent
from gateway.translation.draft import codes
from gateway.translation.draft.codes import RADIANS_PER_BAM, type_to_draft, type_to_modern
from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet import axes, states
from gateway.translation.simnet.context import sensible
from gateway.translation.simnet.vehicle_table import MAX_VEHICLES
from gateway.wire import dis, dis1991, dis_messages
from gateway.wire.dis1991 import DraftType as Draft
from gateway.wire.dis_messages import PduType as Modern
from gateway.wire.dis_messages import Result
from gateway.wire.records import Fields
from gateway.wire.stamps import stamp_after
from gateway.world.dead_reckoning import in_body_axes, is_reckoned, turns, uses_acceleration

_FORCES = {225: 1, 222: 2}  # the draft's Entity State has no force, so the design's country stands in for it
_CAPABILITIES = ((31, 0), (30, 1), (28, 3))  # ammunition, fuel and repair
_ENTITY_WITHDRAWN, _ENTITY_DESTROYED = 2, 3  # the third and fourth reasons for a Deactivate, as in SIMNET
_DETONATION, _IMPACT, _NO_IMPACT = range(3)
_WITHOUT_CONTACT = {Result.OTHER, Result.ENTITY_PROXIMATE, *dis_messages.BURSTS}
_FUNCTIONS = {1: 1, 2: 1, 3: 1, 4: 1, 5: 4, 6: 3, 7: 4, 8: 5, 9: 14, 10: 16}  # modern beam functions, by radar mode
_MODES = {3: 6, 4: 7, 5: 8, 6: 7, 7: 7, 14: 9, 16: 10, 21: 6, 22: 7}
# Where the two lists of repairs differ. The draft's codes up to 110, and from 2000 to 2040, are the modern ones.
_REPAIRS = {
    1510: 120,
    1530: 130,
    4500: 4500,
    4600: 4500,
    4700: 4720,
    4800: 5000,
    4900: 5100,
    5000: 5200,
    5100: 5300,
    5200: 4840,
    5300: 5500,
    5400: 4800,
    5600: 4600,
}
_DRAFT_REPAIRS = {modern: draft for draft, modern in _REPAIRS.items()}

_SHOT = ("attacker", "target", "munition_id", "event", "location", "velocity", "warhead", "fuze", "quantity")
_PARTIES = ("receiver", "supplier")
Convert = Callable[[Fields, bool], Fields]  # True for the way to modern DIS


def _bams(radians: Sequence[float]) -> list[int]:
    return [(round(each / RADIANS_PER_BAM) + 2**31) % 2**32 - 2**31 for each in sensible(radians).tolist()]


def _radians(bams: Sequence[int]) -> list[float]:
    return [each * RADIANS_PER_BAM for each in bams]


def _type(entity_type: Sequence[int], modern: bool) -> tuple[int, ...]:
    return type_to_modern(entity_type) if modern else type_to_draft(entity_type)


def _state_to_modern(pdu: Fields) -> Fields:
    entity_type, euler = type_to_modern(pdu["type"]), _radians(pdu["orientation"])
    return {
        "force": _FORCES.get(entity_type[2], 0),
        "type": entity_type,
        "alt_type": entity_type,
        "location": sensible(pdu["location"], states.MAX_LOCATION_M),
        "velocity": sensible(pdu["velocity"]),
        "euler": euler,
        "appearance": codes.appearance_to_modern(pdu["appearance"], entity_type),
        "algorithm": 4 if any(pdu["acceleration"]) or any(pdu["angular_velocity"]) else 2,
        "acceleration": axes.from_euler(np.array(euler)) @ sensible(pdu["acceleration"]),
        "spin": [1000 * each for each in _radians(pdu["angular_velocity"])],
        "charset": pdu["character_set"],
        "capabilities": sum((pdu["capabilities"] >> draft & 1) << modern for draft, modern in _CAPABILITIES),
        "parts": [
            *codes.parts_to_modern(pdu["parts"]),
            *codes.speed_brake_to_modern(pdu["appearance"], entity_type),
        ][:255],
    }


def _state_to_draft(pdu: Fields) -> Fields:
    """The draft has velocity in world axes and acceleration in body axes, whatever the algorithm was."""
    algorithm, rotation = pdu["algorithm"], axes.from_euler(sensible(pdu["euler"]))
    moves = is_reckoned(algorithm or 2, 0, pdu["appearance"])
    velocity, acceleration, spin = (
        sensible(pdu[name]) if moves and used else np.zeros(3)
        for name, used in (
            ("velocity", True),
            ("acceleration", uses_acceleration(algorithm)),
            ("spin", turns(algorithm)),
        )
    )
    if in_body_axes(algorithm):
        velocity, acceleration = rotation @ velocity, acceleration + np.cross(spin, velocity)
    else:
        acceleration = rotation.T @ acceleration
    return {
        "type": type_to_draft(pdu["type"]),
        "location": sensible(pdu["location"], states.MAX_LOCATION_M),
        "velocity": velocity,
        "acceleration": acceleration,
        "orientation": _bams(pdu["euler"]),
        "angular_velocity": _bams((spin / 1000).tolist()),
        "appearance": codes.appearance_to_draft(pdu["appearance"], pdu["type"])
        | codes.speed_brake_to_draft(pdu["parts"]),
        "character_set": int(pdu["charset"] <= 1),
        "capabilities": sum((pdu["capabilities"] >> modern & 1) << draft for draft, modern in _CAPABILITIES),
        "parts": codes.parts_to_draft(pdu["parts"]),
    }


def _state(pdu: Fields, modern: bool) -> Fields:
    return _state_to_modern(pdu) if modern else _state_to_draft(pdu)


def _fire(pdu: Fields, modern: bool) -> Fields:
    """The draft counts rounds a second, and modern DIS rounds a minute."""
    rate = min(60 * pdu["rate"], 0xFFFF) if modern else round(pdu["rate"] / 60)
    return {"munition": _type(pdu["munition"], modern), "rate": rate}


def _detonation(pdu: Fields, modern: bool) -> Fields:
    if modern:
        on_target = any(pdu["target"])
        result: int = {
            _IMPACT: Result.ENTITY_IMPACT if on_target else Result.GROUND_IMPACT,
            _DETONATION: Result.ENTITY_PROXIMATE if on_target else Result.DETONATION,
            _NO_IMPACT: Result.NONE,
        }.get(pdu["result"], Result.OTHER)
    elif pdu["result"] in dis_messages.DUDS:
        result = _NO_IMPACT
    else:
        result = _DETONATION if pdu["result"] in _WITHOUT_CONTACT else _IMPACT
    return {**_fire(pdu, modern), "result": result}


def _supplies(pdu: Fields, modern: bool) -> Fields:
    return {"supplies": [{**each, "type": _type(each["type"], modern)} for each in pdu["supplies"]]}


def _repair(pdu: Fields, modern: bool) -> Fields:
    return {"repair": (_REPAIRS if modern else _DRAFT_REPAIRS).get(pdu["repair"], pdu["repair"])}


def _radar(pdu: Fields, modern: bool) -> Fields:
    if modern:
        return {"systems": [_emitter(number, each) for number, each in enumerate(pdu["systems"], 1)]}
    beams = [(system, beam) for system in pdu["systems"] for beam in system["beams"] or [None]]
    return {"systems": [_radar_system(system["location"], beam) for system, beam in beams[:255]]}


def _emitter(number: int, system: Fields) -> Fields:
    targets = [{"target": each["target"]} for each in system["targets"][: dis_messages.MAX_BEAM_TARGETS]]
    beam = {
        "power_dbm": system["power"],
        "sweep": _radians([each % 2**32 if index % 2 else each for index, each in enumerate(system["sweep"])]),
        "function": _FUNCTIONS.get(system["mode"], 0),
        "targets": targets,
    }
    return dis_messages.emitter(number, system["location"], beam if system["mode"] else None)


def _radar_system(location: Sequence[float], beam: Fields | None) -> Fields:
    if beam is None:
        return {"location": location}
    return {
        "location": location,
        "power": round(float(sensible([beam["power_dbm"]], 32_000)[0])),
        "mode": _MODES.get(beam["function"], 1),
        "sweep": _bams([min(each, math.pi) if index % 2 else each for index, each in enumerate(beam["sweep"])]),
        "targets": [{"target": each["target"]} for each in beam["targets"]],
    }


def _nothing(pdu: Fields, modern: bool) -> Fields:
    return {}


# The two kinds, the fields that carry over as they are, and what makes the others.
_PAIRS: tuple[tuple[int, int, tuple[str, ...], Convert], ...] = (
    (Draft.ENTITY_STATE, Modern.ENTITY_STATE, ("entity", "marking"), _state),
    (Draft.FIRE, Modern.FIRE, (*_SHOT, "range"), _fire),
    (Draft.DETONATION, Modern.DETONATION, (*_SHOT, "impact"), _detonation),
    (Draft.COLLISION, Modern.COLLISION_ELASTIC, ("entity", "target", "event", "velocity", "mass", "impact"), _nothing),
    (Draft.COLLISION, Modern.COLLISION, ("entity", "target", "event", "velocity", "mass", "impact"), _nothing),
    (Draft.RADAR, Modern.EMISSION, ("entity", "event"), _radar),
    (Draft.SERVICE_REQUEST, Modern.SERVICE_REQUEST, (*_PARTIES, "service"), _supplies),
    (Draft.RESUPPLY_OFFER, Modern.RESUPPLY_OFFER, _PARTIES, _supplies),
    (Draft.RESUPPLY_RECEIVED, Modern.RESUPPLY_RECEIVED, _PARTIES, _supplies),
    (Draft.RESUPPLY_CANCEL, Modern.RESUPPLY_CANCEL, _PARTIES, _nothing),
    (Draft.REPAIR_COMPLETE, Modern.REPAIR_COMPLETE, _PARTIES, _repair),
    (Draft.REPAIR_RESPONSE, Modern.REPAIR_RESPONSE, (*_PARTIES, "result"), _nothing),
)
_TO_MODERN = {draft: (modern, names, convert) for draft, modern, names, convert in _PAIRS}
_TO_DRAFT = {modern: (draft, names, convert) for draft, modern, names, convert in _PAIRS}
_STAMPED = (Draft.ENTITY_STATE, Draft.FIRE, Draft.DETONATION, Draft.COLLISION, Draft.RADAR)


def _converted(pdu: Fields, modern: bool) -> Fields:
    routes = _TO_MODERN if modern else _TO_DRAFT
    if pdu["kind"] not in routes:
        raise Untranslatable(Outcome.NO_COUNTERPART)
    kind, names, convert = routes[pdu["kind"]]
    return {"kind": kind, "exercise": pdu["exercise"], **{name: pdu[name] for name in names}, **convert(pdu, modern)}


class DraftReader:
    """The draft's PDUs as modern ones, which takes the last state of each entity.

    A Deactivate Request becomes that state, deactivated. A part that has changed moves its modern counter on.
    """

    def __init__(self) -> None:
        self._states: Recent[tuple[object, ...], Fields] = Recent(MAX_VEHICLES)

    def to_modern(self, pdu: Fields, stamp: int) -> bytes:
        """`stamp` serves the PDUs that have none in the draft. Raises Untranslatable."""
        key = pdu["exercise"], pdu.get("entity")
        if pdu["kind"] == Draft.DEACTIVATE_REQUEST:
            if (last := self._states.pop(key, None)) is None:
                raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
            ending = dis.DEACTIVATED | (dis.DESTROYED if pdu["reason"] == _ENTITY_DESTROYED else 0)
            return _encoded(
                {
                    **last,
                    "appearance": last["appearance"] | ending,
                    "timestamp": stamp_after(last["timestamp"], MILLISECOND),
                }
            )
        made = {**_converted(pdu, modern=True), "timestamp": pdu.get("timestamp", stamp)}
        if pdu["kind"] == Draft.ENTITY_STATE:
            made["parts"] = _following(self._states.get(key, {}).get("parts", []), made["parts"])
            self._states[key] = made
        return _encoded(made)


def _following(before: list[Fields], parts: list[Fields]) -> list[Fields]:
    """A speed brake that has been shown is shown again when it is in, or receivers would leave it out."""
    known = {each["part"]: each for each in before}
    brake = known.get(codes.SPEED_BRAKE_POSITION)
    if brake and all(each["part"] != brake["part"] for each in parts):
        parts = [*parts[:254], {**brake, "value": 0.0, "change": int(brake["value"] != 0)}]
    return [{**each, "change": (known.get(each["part"], {}).get("change", 0) + each["change"]) % 256} for each in parts]


def _encoded(modern: Fields) -> bytes:
    try:
        return _fitting(dis_messages.encode(modern))
    except OverflowError:  # longer than its length field can say
        raise Untranslatable(Outcome.BAD_VALUE) from None


def to_draft(pdu: Fields) -> bytes:
    """Raises Untranslatable."""
    if pdu["kind"] == Modern.ENTITY_STATE and pdu["appearance"] & dis.DEACTIVATED:
        reason = _ENTITY_DESTROYED if pdu["appearance"] & dis.DESTROYED == dis.DESTROYED else _ENTITY_WITHDRAWN
        ending = {"kind": Draft.DEACTIVATE_REQUEST, "exercise": pdu["exercise"], "entity": pdu["entity"]}
        return dis1991.encode({**ending, "reason": reason})
    made = _converted(pdu, modern=False)
    return _fitting(dis1991.encode({**made, "timestamp": pdu["timestamp"]} if made["kind"] in _STAMPED else made))


def _fitting(pdu: bytes) -> bytes:
    """A long list of radar targets grows in either direction."""
    if len(pdu) > MAX_DATAGRAM_BYTES:
        raise Untranslatable(Outcome.BAD_VALUE)
    return pdu

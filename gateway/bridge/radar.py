"""Radiate (report 7.3.3) against Electromagnetic Emission. One Radiate is one beam."""

import math

from gateway.bridge.outcomes import Outcome, Untranslatable
from gateway.bridge.scene import Scene, sensible
from gateway.wire import dis_messages
from gateway.wire.records import Fields
from gateway.wire.simnet.simulation import MAX_RADIATE_TARGETS, Kind

_CONTINUOUS, _PULSED = 1, 2
_FUNCTIONS = {1: 1, 2: 3, 3: 4}  # DIS beam functions, by mode: search, acquisition and tracking
_MODES = {1: 1, 2: 1, 20: 1, 3: 2, 21: 2, 4: 3, 5: 3, 6: 3, 7: 3, 11: 3, 22: 3, 23: 3, 24: 3}
_MOST_DBM = 200


def radiate_to_dis(scene: Scene, now_ns: int, pdu: Fields) -> list[Fields]:
    frequency, power, gain, energy = sensible(
        [pdu[name] for name in ("frequency", "power", "antenna_gain", "pulse_energy")], 1e30
    )
    location, _ = scene.to_world(pdu["location"])
    vehicle = scene.vehicle(now_ns, pdu["exercise"], pdu["vehicle"])
    beam = {
        "frequency": frequency,
        "power_dbm": 10 * math.log10(1000 * power * gain) if power > 0 and gain > 0 else 0,
        "pulse_width_us": 1e6 * energy / power if power > 0 and pdu["duty_cycle"] == _PULSED else 0,
        "function": _FUNCTIONS.get(pdu["mode"], 0),
        "targets": [{"target": target} for target in pdu["targets"][: dis_messages.MAX_BEAM_TARGETS]],
    }
    place = tuple(vehicle.rotation.T @ (location - vehicle.location)) if vehicle else (0, 0, 0)
    return [
        {
            "kind": dis_messages.Kind.EMISSION,
            "entity": pdu["vehicle"],
            "systems": [dis_messages.emitter(1, place, beam)],
        }
    ]


def emission_to_simnet(scene: Scene, now_ns: int, pdu: Fields) -> list[Fields]:
    vehicle = scene.vehicle(now_ns, pdu["exercise"], pdu["entity"])
    if vehicle is None:
        raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
    made = []
    for system in pdu["systems"]:
        location, _ = scene.to_flat((vehicle.location + vehicle.rotation @ sensible(system["location"])).tolist())
        if not scene.terrain.contains(location):
            raise Untranslatable(Outcome.OUTSIDE)
        for beam in system["beams"]:
            if pdu["version"] < 7 or not beam["inactive"] & 1:
                made += [{**each, "vehicle": pdu["entity"], "location": location} for each in _radiations(beam)]
    if not made:  # a SIMNET radar that is switched off just falls silent
        raise Untranslatable(Outcome.NO_COUNTERPART)
    return made


def _radiations(beam: Fields) -> list[Fields]:
    frequency, dbm, width_us = sensible([beam[name] for name in ("frequency", "power_dbm", "pulse_width_us")], 1e30)
    power, targets = 10 ** (min(dbm, _MOST_DBM) / 10 - 3), [each["target"] for each in beam["targets"]]
    signal = {
        "kind": Kind.RADIATE,
        "mode": _MODES.get(beam["function"], 0),
        "duty_cycle": _PULSED if width_us > 0 or beam["pulse_rate"] > 0 else _CONTINUOUS,
        "frequency": frequency,
        "power": power,
        "antenna_gain": 1,
        "pulse_energy": power * width_us / 1e6,
    }
    lists = [targets[at : at + MAX_RADIATE_TARGETS] for at in range(0, max(len(targets), 1), MAX_RADIATE_TARGETS)]
    return [{**signal, "targets": each, "detected": len(each)} for each in lists]

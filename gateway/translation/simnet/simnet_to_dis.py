"""SIMNET vehicles and markers, as DIS entities."""

import math

import numpy as np

from gateway.base.clock import MILLISECOND
from gateway.translation.outcomes import Outcome, Untranslatable
from gateway.translation.simnet import axes, states, vehicles
from gateway.translation.simnet.context import BridgeContext, key_of, sensible
from gateway.translation.simnet.vehicle_table import Runs, to_dis_stamps
from gateway.wire import dis
from gateway.wire.records import Fields
from gateway.wire.simnet import object_types
from gateway.wire.simnet.association import Address
from gateway.wire.simnet.elements import VehicleClass
from gateway.wire.simnet.simulation import APPEARANCE
from gateway.wire.spans import Array

MARKER = object_types.pack((object_types.Domain.STRUCTURE, 0))
WITHDRAWN, DESTROYED = 2, 3  # reasons for a Deactivate


def take_appearances(
    context: BridgeContext, appearances: Array, originators: Array, times_ns: Array
) -> tuple[Array, Array, Array]:
    """Stamped states, their extras, and the place in the input of each. Every appearance is counted."""
    has_sense, has_rotation = vehicles.check(appearances)
    kept = np.flatnonzero(has_sense & has_rotation)
    made, extras, admitted = _take(context, appearances[kept], originators[kept], times_ns[kept])
    for outcome, count in (
        (Outcome.BAD_VALUE, (~has_sense).sum()),
        (Outcome.NOT_A_ROTATION, (has_sense & ~has_rotation).sum()),
        (Outcome.TABLE_FULL, len(kept) - len(made)),
        (Outcome.TRANSLATED, len(made)),
    ):
        context.tally.add("simnet", "vehicle_appearance", outcome, count)
    return made, extras, kept[admitted]


def _take(
    context: BridgeContext, appearances: Array, originators: Array, times_ns: Array
) -> tuple[Array, Array, Array]:
    rows = context.simnet_vehicles.admit(states.keys(appearances["exercise"], appearances["vehicle"]))
    admitted = rows >= 0
    appearances, runs, table = appearances[admitted], Runs(rows[admitted]), context.simnet_vehicles.table
    made = vehicles.to_states(appearances, context.terrain, context.types)
    extras = vehicles.extras_of(appearances, originators[admitted], made)
    clocks = context.simnet_vehicles.follow_clocks(
        runs, appearances["timestamp"].astype(np.int64), times_ns[admitted], 2**32
    )
    made["timestamp"] = to_dis_stamps(clocks)
    _count_changes(made["part"], runs, table["state"]["part"])
    last = runs.rows[runs.lasts]
    table["state"][last], table["extra"][last], table["active"][last] = made[runs.lasts], extras[runs.lasts], True
    table["guise"][last] = vehicles.own_guises(appearances)[runs.lasts]
    return made, extras, admitted


def _count_changes(parts: Array, runs: Runs, stored: Array) -> None:
    """Some receivers move a part only when its change indicator has moved on."""
    changed = parts["value"] != runs.previous(parts["value"], stored["value"])
    for joint in range(2):
        counts = stored["change"][runs.rows, joint] + runs.running_sums(changed[:, joint].astype(np.int64))
        parts["change"][:, joint] = counts % 256


def take_markers(context: BridgeContext, now_ns: int, originator: Address, pdu: Fields) -> Array:
    """One static entity for each marker of a Marker PDU."""
    appearances = np.zeros(len(pdu["markers"]), APPEARANCE)
    appearances["exercise"], appearances["force"] = pdu["exercise"], pdu["force"]
    appearances["vehicle_class"], appearances["timestamp"] = VehicleClass.STATIC, now_ns // MILLISECOND % 2**32
    for name in ("distinguished_guise", "other_guise"):
        appearances[name] = pdu[name] if context.types.has_row(pdu[name]) else MARKER
    for appearance, marker in zip(appearances, pdu["markers"], strict=True):
        appearance["vehicle"], appearance["location"] = (
            (*pdu["simulator"], marker["identifier"]),
            sensible(marker["location"]),
        )
        appearance["rotation"] = axes.from_euler(np.array([marker["orientation"] * math.tau / 2**32, 0, 0])).ravel()
    made, _, _ = _take(
        context, appearances, np.tile(originator, (len(appearances), 1)), np.full(len(appearances), now_ns)
    )
    if len(made) < len(appearances):
        raise Untranslatable(Outcome.TABLE_FULL)
    return made


def deactivate(
    context: BridgeContext, now_ns: int, exercise: int, vehicle: tuple[int, int, int], reason: int
) -> bytes | None:
    """The last Entity State of a vehicle, or None if it is not active."""
    row, table = context.simnet_vehicles.find(key_of(exercise, vehicle)), context.simnet_vehicles.table
    if row is None or not table["active"][row]:
        return None
    rows = np.array([row])
    last = states.reckoned(table["state"][rows], np.minimum((now_ns - table["heard_ns"][rows]) * 1e-9, 12))
    last["velocity"] = 0
    last["appearance"] |= dis.DEACTIVATED | (dis.DESTROYED if reason == DESTROYED else 0)
    last["timestamp"] = to_dis_stamps(context.simnet_vehicles.stamp_own_update(rows, now_ns))
    table["active"][row] = False
    return last.tobytes()[: last["length"][0]]

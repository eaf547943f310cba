"""Vehicle Appearance to Entity State and back, for whole batches. Nothing here has a memory, so stamps are left zero.

What a Vehicle Appearance holds and an Entity State cannot is set apart as an `EXTRA`. Given that on the way back,
nothing is lost.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gateway.translation.simnet import axes
from gateway.translation.simnet.states import FIRST_ORDER, STATE, STATIC, sizes, world_velocity
from gateway.translation.simnet.terrain import REACH_M, Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire import dis
from gateway.wire.dis_messages import GUN_ELEVATION, TURRET_AZIMUTH
from gateway.wire.simnet import pdus
from gateway.wire.simnet.elements import DISTINGUISHED_FORCE, VehicleClass
from gateway.wire.simnet.simulation import APPEARANCE, SimulationKind
from gateway.wire.spans import Array
from gateway.world.dead_reckoning import MAX_SPEED

PLATFORM, LIFE_FORM = dis.PLATFORM_KIND, dis.LIFE_FORM_KIND
LAND, AIR = 1, 2
POWER_PLANT = 1 << 22

# Pairs of SIMNET (report 7.3.3, 5.1.19) and DIS bit numbers.
_ANYTHING = ((1, 5), (2, 15))  # smoke and flames
_PLATFORM = ((5, 1),)  # mobility kill
_LAND = ((3, 7), (4, 8), (6, 2), (30, 16), (31, 6))  # dust, firepower kill, launcher and engine smoke
_CAPABILITIES = ((31, 0), (30, 1), (29, 2), (28, 3))

_POSTURES = np.array([0, 1, 4, 5])  # by stance: unknown, standing, kneeling, prone
_STANCES = np.array([0, 1, 1, 1, 2, 3, 3, 3, 1, 1, 2, 2, 2, 1, 1, 1])  # crawling and swimming lie; sitting is low

RUNNING_ENGINE_RPS = 25  # DIS says only whether an engine runs, and SIMNET needs a speed for its sound
_DIS_ASCII = 1

_KEPT = (
    "vehicle_class",
    "character_set",
    "distinguished_guise",
    "other_guise",
    "capabilities",
    "engine_speed",
    "reason",
)
# `appearance` has only the bits that DIS lacks, so that it seldom changes. `engine_speed` and `reason` change often.
EXTRA = np.dtype([("originator", ">u2", 2), ("appearance", ">u4"), *((name, APPEARANCE[name]) for name in _KEPT)])


def _moved(bits: Array, pairs: tuple[tuple[int, int], ...], backwards: bool = False) -> Array:
    result = np.zeros_like(bits)
    for pair in pairs:
        source, target = reversed(pair) if backwards else pair
        result |= (bits >> source & 1) << target
    return result


def _flags(bits: Array, types: Array, backwards: bool) -> Array:
    platform = types[:, 0] == PLATFORM
    flags: Array = (
        _moved(bits, _ANYTHING, backwards) * (types[:, 0] != LIFE_FORM)
        | _moved(bits, _PLATFORM, backwards) * platform
        | _moved(bits, _LAND, backwards) * (platform & (types[:, 1] == LAND))
    )
    return flags


def appearance_to_dis(appearance: Array, types: Array) -> Array:
    """`types` has the eight bytes of each DIS entity type, which decide what its bits mean."""
    bits = appearance.astype(np.int64)
    posture = (_POSTURES[bits >> 30] << 16) * (types[:, 0] == LIFE_FORM)
    result: Array = _flags(bits, types, backwards=False) | (bits & 1) * dis.DESTROYED | posture
    return result


def appearance_to_simnet(appearance: Array, types: Array) -> Array:
    bits = appearance.astype(np.int64)
    stance = (_STANCES[bits >> 16 & 15] << 30) * (types[:, 0] == LIFE_FORM)
    result: Array = _flags(bits, types, backwards=True) | (bits & dis.DESTROYED == dis.DESTROYED) | stance
    return result


def capabilities_to_dis(capabilities: Array) -> Array:
    return _moved(capabilities.astype(np.int64), _CAPABILITIES)


def capabilities_to_simnet(capabilities: Array) -> Array:
    return _moved(capabilities.astype(np.int64), _CAPABILITIES, backwards=True)


def _each(look_up: Callable[[int], Any], codes: Array, dtype: str) -> Array:
    """One call for each distinct code."""
    distinct, places = np.unique(codes.astype(np.uint64).ravel(), return_inverse=True)
    result: Array = np.array([look_up(code) for code in distinct.tolist()], dtype)[places].reshape(codes.shape)
    return result


def _by_force(forces: Array, one: Array, other: Array) -> Array:
    """Turns the two guises into the type and the alternative type, and those back into the guises.

    A vehicle's own force sees its DIS type. That is the distinguished guise in force 1, and the other one elsewhere.
    """
    return np.where(forces == DISTINGUISHED_FORCE, [one, other], [other, one])


def own_guises(appearances: Array) -> Array:
    guises: Array = _by_force(appearances["force"], appearances["distinguished_guise"], appearances["other_guise"])[0]
    return guises


def _type_numbers(types: Array) -> Array:
    return np.ascontiguousarray(types).view(">u8")[:, 0]


def check(appearances: Array) -> tuple[Array, Array]:
    """Which have a known class and sensible numbers, and which have a rotation."""
    with np.errstate(invalid="ignore"):
        sensible = (np.abs(appearances["location"]) <= REACH_M).all(axis=1)
        sensible &= (np.abs(appearances["velocity"]) <= MAX_SPEED).all(axis=1)
        rotations = appearances["rotation"].astype(float).reshape(-1, 3, 3)
    sensible &= (appearances["vehicle_class"] >= VehicleClass.STATIC) & (
        appearances["vehicle_class"] <= VehicleClass.TANK
    )
    return sensible, axes.are_rotations(rotations)


def to_states(appearances: Array, terrain: Terrain, types: TypeTable) -> Array:
    """From appearances that pass `check`, with zeros in the fields that their class lacks."""
    states = np.zeros(len(appearances), STATE)
    states["version"], states["pdu_type"], states["family"] = 7, dis.ENTITY_STATE_TYPE, 1
    states["exercise"], states["id"], states["force"] = (
        appearances["exercise"],
        appearances["vehicle"],
        appearances["force"],
    )
    guises = _by_force(appearances["force"], appearances["distinguished_guise"], appearances["other_guise"])
    states["type"], states["alt_type"] = _each(types.to_dis, guises, ">u8").view(np.uint8).reshape(2, -1, 8)
    _place_in_world(states, appearances, terrain, _each(types.origin_up_m, guises[0], "f8"))
    running = (appearances["engine_speed"] > 0) & (states["type"][:, 0] == PLATFORM)
    states["appearance"] = appearance_to_dis(appearances["appearance"], states["type"]) | running * POWER_PLANT
    states["capabilities"] = capabilities_to_dis(appearances["capabilities"])
    states["charset"], states["marking"] = _DIS_ASCII, np.ascontiguousarray(appearances["marking"]).view("S11")[:, 0]
    states["algorithm"] = np.where(appearances["vehicle_class"] == VehicleClass.STATIC, STATIC, FIRST_ORDER)
    states["parts"] = 2 * (appearances["vehicle_class"] == VehicleClass.TANK)
    states["part"]["kind"], states["part"]["attached_to"] = (TURRET_AZIMUTH, GUN_ELEVATION), (0, 1)
    states["part"]["value"][:, 0] = 0 - axes.to_radians(appearances["turret_azimuth"])  # DIS turns clockwise
    states["part"]["value"][:, 1] = axes.to_radians(appearances["gun_elevation"])
    states["length"] = sizes(states)
    return states


def _place_in_world(states: Array, appearances: Array, terrain: Terrain, origin_up_m: Array) -> None:
    rotations = axes.straightened(appearances["rotation"].astype(float).reshape(-1, 3, 3))
    locations, level = terrain.to_world(appearances["location"].astype(float))
    rotations = level @ rotations
    states["location"] = locations + rotations[:, :, 2] * origin_up_m[:, None]
    states["euler"] = axes.to_euler(rotations @ axes.SWAP_BODY_AXES)
    states["velocity"] = axes.turned(level, appearances["velocity"] * (appearances["stationary"] < 0x80)[:, None])


def extras_of(appearances: Array, originators: Array, states: Array) -> Array:
    """What `to_states` left out of these states."""
    extras = np.zeros(len(appearances), EXTRA)
    for name in _KEPT:
        extras[name] = appearances[name]
    extras["originator"] = originators
    extras["appearance"] = appearances["appearance"] ^ appearance_to_simnet(states["appearance"], states["type"])
    return extras


def guess_extras(states: Array, types: TypeTable) -> Array:
    """For entities that began in DIS. Both guises are 0 for a type that SIMNET cannot show."""
    extras = np.zeros(len(states), EXTRA)
    own, alternative = (_each(types.to_simnet, _type_numbers(states[name]), "u4") for name in ("type", "alt_type"))
    alternative = np.where((alternative == 0) | (own == 0), own, alternative)
    extras["distinguished_guise"], extras["other_guise"] = _by_force(states["force"], own, alternative)
    extras["originator"] = states["id"][:, :2]
    # Never the static class: DIS entities switch algorithm as they stop and start, and a class may not change.
    extras["vehicle_class"] = np.where(states["parts"], VehicleClass.TANK, VehicleClass.SIMPLE)
    extras["capabilities"] = capabilities_to_simnet(states["capabilities"])
    running = (states["appearance"] & POWER_PLANT != 0) & (states["type"][:, 0] == PLATFORM)
    extras["engine_speed"] = RUNNING_ENGINE_RPS * running
    return extras


def to_appearances(states: Array, extras: Array, terrain: Terrain, types: TypeTable) -> Array:
    """From states that have been settled. One that is off the terrain has a location that `contains` refuses."""
    appearances = np.zeros(len(states), APPEARANCE)
    appearances["version"], appearances["kind"] = pdus.VERSION, SimulationKind.VEHICLE_APPEARANCE
    appearances["exercise"], appearances["vehicle"], appearances["force"] = (
        states["exercise"],
        states["id"],
        states["force"],
    )
    for name in _KEPT:
        appearances[name] = extras[name]
    _place_on_terrain(appearances, states, terrain, _each(types.origin_up_m, own_guises(appearances), "f8"))
    appearances["appearance"] = appearance_to_simnet(states["appearance"], states["type"]) | extras["appearance"]
    # Other character sets are codes, not text. Whatever follows a null is often junk, and must not count as a change.
    text = np.ascontiguousarray(states["marking"]).view(np.uint8).reshape(-1, 11)
    appearances["marking"] = (
        text * np.logical_and.accumulate(text != 0, axis=1) * (states["charset"] <= _DIS_ASCII)[:, None]
    )
    appearances["turret_azimuth"] = axes.to_bams(-states["part"]["value"][:, 0])
    appearances["gun_elevation"] = axes.to_bams(states["part"]["value"][:, 1])
    return appearances


def _place_on_terrain(appearances: Array, states: Array, terrain: Terrain, origin_up_m: Array) -> None:
    rotations = axes.from_euler(states["euler"])
    appearances["location"], level = terrain.to_flat(states["location"] + rotations[:, :, 2] * origin_up_m[:, None])
    to_flat = axes.transposed(level)
    appearances["rotation"] = (to_flat @ rotations @ axes.SWAP_BODY_AXES).reshape(-1, 9)
    appearances["velocity"] = axes.turned(to_flat, world_velocity(states, rotations))
    appearances["stationary"] = 0x80 * ~states["velocity"].any(axis=1)

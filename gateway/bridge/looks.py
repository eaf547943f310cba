"""Appearance and capability bits, between SIMNET (report 7.3.3, 5.1.19) and DIS, for whole batches."""

import numpy as np

from gateway.wire.spans import Array

PLATFORM, LIFE_FORM = 1, 3  # kinds of DIS entity
LAND, AIR = 1, 2
DESTROYED = 3 << 3
POWER_PLANT = 1 << 22

# Pairs of SIMNET and DIS bit numbers.
_ANYTHING = ((1, 5), (2, 15))  # smoke and flames
_PLATFORM = ((5, 1),)  # mobility kill
_LAND = ((3, 7), (4, 8), (6, 2), (30, 16), (31, 6))  # dust, firepower kill, launcher and engine smoke
_CAPABILITIES = ((31, 0), (30, 1), (29, 2), (28, 3))

_POSTURES = np.array([0, 1, 4, 5])  # by stance: unknown, standing, kneeling, prone
_STANCES = np.array([0, 1, 1, 1, 2, 3, 3, 3, 1, 1, 2, 2, 2, 1, 1, 1])  # crawling and swimming lie; sitting is low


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
    result: Array = _flags(bits, types, backwards=False) | (bits & 1) * DESTROYED | posture
    return result


def appearance_to_simnet(appearance: Array, types: Array) -> Array:
    bits = appearance.astype(np.int64)
    stance = (_STANCES[bits >> 16 & 15] << 30) * (types[:, 0] == LIFE_FORM)
    result: Array = _flags(bits, types, backwards=True) | (bits & DESTROYED == DESTROYED) | stance
    return result


def capabilities_to_dis(capabilities: Array) -> Array:
    return _moved(capabilities.astype(np.int64), _CAPABILITIES)


def capabilities_to_simnet(capabilities: Array) -> Array:
    return _moved(capabilities.astype(np.int64), _CAPABILITIES, backwards=True)

"""The systems and beams of an Emission PDU, found by their counts, since inner lengths are often wrong."""

from typing import NamedTuple

_SYSTEMS_AT, _FIXED_BYTES = 25, 28
_BEAMS_AT, _SYSTEM_NUMBER_AT, _SYSTEM_BYTES = 1, 7, 20
_BEAM_NUMBER_AT, _TARGETS_AT, _BEAM_BYTES = 1, 45, 52
_TARGET_BYTES = 8


class _Outline(NamedTuple):
    beams: list[int]  # where each starts, as far as the PDU holds them
    numbers: bytes | None


def _outline(emission: bytes) -> _Outline:
    starts: list[int] = []
    numbers, at = bytearray(), _FIXED_BYTES
    if at > len(emission):
        return _Outline(starts, None)
    for _ in range(emission[_SYSTEMS_AT]):
        if at + _SYSTEM_BYTES > len(emission):
            return _Outline(starts, None)
        beams = emission[at + _BEAMS_AT]
        numbers += bytes((emission[at + _SYSTEM_NUMBER_AT], beams))
        at += _SYSTEM_BYTES
        for _ in range(beams):
            if at + _BEAM_BYTES > len(emission):
                return _Outline(starts, None)
            starts.append(at)
            numbers.append(emission[at + _BEAM_NUMBER_AT])
            at += _BEAM_BYTES + _TARGET_BYTES * emission[at + _TARGETS_AT]
    return _Outline(starts, bytes(numbers))


def numbers_of(emission: bytes) -> bytes | None:
    """For each system, its number, its count of beams and their numbers. None if the PDU is cut short."""
    return _outline(emission).numbers


def beams_in(numbers: bytes) -> dict[int, set[int]]:
    """The beams of each system, from what `numbers_of` gave."""
    systems, at = {}, 0
    while at + 1 < len(numbers):
        systems[numbers[at]] = set(numbers[at + 2 : at + 2 + numbers[at + 1]])
        at += 2 + numbers[at + 1]
    return systems


def is_radiating(emission: bytes) -> bool:
    return bool(_outline(emission).beams)


def target_places(emission: bytes) -> list[int]:
    """Where the ids of the tracked or jammed entities start. The last may lie past the end."""
    return [
        beam + _BEAM_BYTES + _TARGET_BYTES * index
        for beam in _outline(emission).beams
        for index in range(emission[beam + _TARGETS_AT])
    ]

"""Where each type of DIS PDU holds ids, entity types, its force and its locations, for remapping and for rules.

Inner lengths are often wrong in the field, so lists are walked by their counts, and never past the end of the PDU.
"""

from collections.abc import Callable, Iterator

from gateway.wire import dis, dis_messages, emissions
from gateway.wire.records import Role

Places = Iterator[tuple[int, Role]]

_FIRE_EVENT, _FIRE_LOCATION, _FIRE_MUNITION = dis_messages.offsets(dis.FIRE_TYPE, "event location munition")
_BURST_LOCATION, _BURST_MUNITION, _BURST_PARTS, _BURST_END = dis_messages.offsets(
    dis.DETONATION_TYPE, "location munition parts end"
)
(_COLLISION_EVENT,) = dis_messages.offsets(dis_messages.PduType.COLLISION, "event")
(_ANTENNA_LOCATION,) = dis_messages.offsets(dis.TRANSMITTER_TYPE, "location")

# Types that have no layout in `dis` or `dis_messages` are described here alone, by offset.
# The ids that begin a PDU's body, one after another. Live entity PDUs (46 to 50) have 8-bit sites, and are left alone.
_LEADING_IDS = (
    dict.fromkeys((1, 24, 25, 26, 27, 30, 31, 33, 34, 37, 41, 42, 67, 69, 71, 72), 1)
    | dict.fromkeys((*range(5, 24), 28, 29, 35, 36, 38, 39, 40, 43, 44, 45, *range(51, 66), 68, 70), 2)
    | {2: 4, 3: 4, 4: 3, 66: 3}
)
_OTHER_IDS = {
    24: (20,),
    27: (28,),
    32: (14, 26),
    35: (30,),
    43: (76, 80),
    44: (28, 32),
    45: (40, 44),
    70: (40, 46),
    71: (22, 28),
}
_TYPES = {
    1: tuple(dis.offsets(dis.ENTITY_STATE, "type alt_type")),
    2: (_FIRE_MUNITION,),
    3: (_BURST_MUNITION,),
    33: (20,),
    36: (44,),
    37: (22,),
    38: (32,),
    39: (36,),
    41: (18,),
    42: (28,),
    68: (24,),
}
# By the first byte of a variable parameter: attached part, separation, entity type, association.
_IN_PARAMETER = {1: (8, Role.TYPE), 2: (4, Role.SITE), 3: (2, Role.TYPE), 4: (4, Role.SITE)}
_PRECISION_AIMPOINT, _AREA_AIMPOINT = 4000, 4001
_IN_RECORD = {_PRECISION_AIMPOINT: 68, 4500: 32, 5501: 8}  # a target, the event of some damage, an attacked node
_BEAM_PATTERN_BYTES, _DEPOSITION_BYTES = 40, 12
_IN_INTERCOM_RECORD = {1: 4, 3: 8}  # a specific destination, and a group assignment
# The ids that are those of events or of simulators, and no entity's.
_NOT_ENTITIES = {
    **dict.fromkeys((2, 3), (_FIRE_EVENT,)),
    **dict.fromkeys((4, 66), (_COLLISION_EVENT,)),
    **dict.fromkeys((23, 28, 29, 68), (18,)),
    43: (76, 80),
    44: (28, 32),
    45: (40, 44),
    72: (12,),
}
FORCES = {1: dis.FORCE_AT, 33: 18, 37: 20, 43: 26, 44: 26, 45: 26}
# The first of each.
LOCATIONS = {1: dis.LOCATION_AT, 2: _FIRE_LOCATION, 3: _BURST_LOCATION, 25: _ANTENNA_LOCATION}
LOCATIONS |= {24: 48, 33: 88, 37: 32, 43: 32, 44: 48, 45: 48, 67: dis.offsets(dis.UPDATE, "location")[0]}
SEGMENT_BYTES = 56, 64  # of a linear object, before version 7 and in it
MARKERS_DATUM = b"SIMN"  # in an Event Report that carries SIMNET markers: the ids of all of them
_BYTES = {Role.SITE: 2, Role.TYPE: 8}


def places(pdu: bytes) -> list[tuple[int, Role]]:
    kind = pdu[2]
    found = [(12 + 6 * index, Role.SITE) for index in range(_LEADING_IDS.get(kind, 0))]
    found += [(at, Role.SITE) for at in _OTHER_IDS.get(kind, ())]
    found += [(at, Role.TYPE) for at in _TYPES.get(kind, ())]
    if kind in _LISTS:
        found += _LISTS[kind](pdu)
    return [(at, role) for at, role in found if at + _BYTES[role] <= len(pdu)]


def entity_places(pdu: bytes) -> list[int]:
    """Where the ids of entities, and of such things as aggregates and objects, start. The first is the issuer's."""
    ids = (at for at, role in places(pdu) if role is Role.SITE and at + 6 <= len(pdu))
    return [at for at in ids if at not in _NOT_ENTITIES.get(pdu[2], ()) and (pdu[2] != 69 or at == 12)]


def location_places(pdu: bytes) -> list[int]:
    """Where world coordinates start. An environmental record that is no geometry has something else there."""
    kind, found = pdu[2], [LOCATIONS[pdu[2]]] if pdu[2] in LOCATIONS else []
    if kind == 44:
        stride = SEGMENT_BYTES[pdu[0] >= 7]
        found = list(range(48, min(len(pdu), 48 + stride * _number(pdu, 27)), stride))
    elif kind == 45:
        found = list(range(48, min(len(pdu), 48 + 24 * _number(pdu, 38, 2)), 24))
    elif kind == 68:
        found = [
            at + 8 for at, _ in _records(pdu, 88, _number(pdu, 86, 2)) if _number(pdu, at, 4) == _PRECISION_AIMPOINT
        ]
    elif kind == 41:
        at = 32
        while at + 8 <= len(pdu):
            found.append(at + 8)
            at += max(8, _number(pdu, at + 4, 2) // 8)  # its length is in bits
    return [at for at in found if at + 24 <= len(pdu)]


def _number(pdu: bytes, at: int, size: int = 1) -> int:
    return int.from_bytes(pdu[at : at + size])


def _run(pdu: bytes, start: int, count: int, stride: int, role: Role) -> Places:
    return ((at, role) for at in range(start, min(len(pdu), start + count * stride), stride))


def _parameters(pdu: bytes, start: int, count: int) -> Places:
    for at in range(start, min(len(pdu), start + 16 * count), 16):
        if pdu[at] in _IN_PARAMETER:
            offset, role = _IN_PARAMETER[pdu[at]]
            yield at + offset, role


def _aggregate(pdu: bytes) -> Places:
    members = _number(pdu, 124, 2) + _number(pdu, 126, 2)
    yield from _run(pdu, 132, members, 6, Role.SITE)
    at = 132 + 6 * members + 2 * (members % 2)
    yield from _run(pdu, at + 4, _number(pdu, 128, 2), 12, Role.TYPE)
    at += 12 * _number(pdu, 128, 2)
    for _ in range(min(_number(pdu, 130, 2), len(pdu) // 12)):
        yield at + 4, Role.TYPE
        at += 12 + 4 * _number(pdu, at + 2, 2)


def _records(pdu: bytes, at: int, count: int) -> Iterator[tuple[int, int]]:
    """The start and end of each record that begins with a 32-bit type and its own 16-bit length."""
    for _ in range(count):
        size = _number(pdu, at + 4, 2)
        if size < 6:
            return
        yield at, at + size
        at += size


def _in_records(pdu: bytes, start: int) -> Places:
    for at, _ in _records(pdu, start, _number(pdu, start - 2, 2)):
        if _number(pdu, at, 4) in _IN_RECORD:
            yield at + _IN_RECORD[_number(pdu, at, 4)], Role.SITE
        elif _number(pdu, at, 4) == _AREA_AIMPOINT:
            first = at + 12 + _BEAM_PATTERN_BYTES * _number(pdu, at + 8, 2)
            yield from _run(pdu, first, _number(pdu, at + 10, 2), _DEPOSITION_BYTES, Role.SITE)


def _intercom(pdu: bytes) -> Places:
    at = 40
    while at + 4 <= min(len(pdu), 40 + _number(pdu, 36, 4)):
        if _number(pdu, at, 2) in _IN_INTERCOM_RECORD:
            yield at + _IN_INTERCOM_RECORD[_number(pdu, at, 2)], Role.SITE
        at += 4 + _number(pdu, at + 2, 2)


def _attribute(pdu: bytes) -> Places:
    at = 32
    for _ in range(min(_number(pdu, 30, 2), len(pdu) // 8)):
        yield at, Role.SITE
        ends = [end for _, end in _records(pdu, at + 8, _number(pdu, at + 6, 2))]
        if len(ends) != _number(pdu, at + 6, 2):
            return
        at = ends[-1] if ends else at + 8


_LISTS: dict[int, Callable[[bytes], Places]] = {
    1: lambda pdu: _parameters(pdu, dis.STATE_BYTES, _number(pdu, dis.PARTS_AT)),
    3: lambda pdu: _parameters(pdu, _BURST_END, _number(pdu, _BURST_PARTS)),
    5: lambda pdu: _run(pdu, 28, _number(pdu, 25), 12, Role.TYPE),
    6: lambda pdu: _run(pdu, 28, _number(pdu, 24), 12, Role.TYPE),
    7: lambda pdu: _run(pdu, 28, _number(pdu, 24), 12, Role.TYPE),
    21: lambda pdu: _run(pdu, 48, _number(pdu, 44, 4) // 48 if pdu[40:44] == MARKERS_DATUM else 0, 6, Role.SITE),
    23: lambda pdu: ((at, Role.SITE) for at in emissions.target_places(pdu)),
    32: _intercom,
    33: _aggregate,
    37: lambda pdu: _run(pdu, 72 + 8 * _number(pdu, 21), _number(pdu, 30, 2), 8, Role.TYPE),
    67: lambda pdu: _parameters(pdu, dis.UPDATE_BYTES, _number(pdu, dis.PARTS_AT)),
    68: lambda pdu: _in_records(pdu, 88),
    69: lambda pdu: _in_records(pdu, 24),
    70: lambda pdu: _in_records(pdu, 56),
    71: lambda pdu: _in_records(pdu, 40),
    72: _attribute,
}

"""The types, appearance bits and moving parts of the 1991 draft (its appendices D, G and H1), against modern DIS."""

import math
import struct
from collections.abc import Sequence

from gateway.translation.simnet.vehicles import AIR, LAND, LIFE_FORM, PLATFORM
from gateway.wire import dis
from gateway.wire.records import Fields

# The draft numbers countries differently (its appendix F, 30.1.2).
# The modern code for each of the draft's from 0 up, or 0 where there is none. The Soviet Union is 222.
_MODERN = (
    0, 1, 2, 3, 5, 6, 8, 9, 10, 13, 14, 15, 16, 18, 19, 21, 22, 23, 25, 26,
    27, 29, 32, 33, 34, 35, 36, 37, 38, 39, 40, 42, 43, 44, 45, 208, 48, 49, 50, 53,
    107, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 69, 70, 71, 75, 78, 79, 82,
    84, 87, 89, 90, 91, 92, 94, 97, 98, 99, 100, 101, 102, 104, 105, 106, 108, 110, 114, 116,
    118, 0, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 131, 132, 133, 134, 135, 139, 140,
    142, 144, 145, 147, 148, 149, 150, 152, 153, 11, 154, 156, 157, 158, 159, 163, 164, 165, 168, 169,
    171, 172, 173, 175, 176, 178, 180, 181, 182, 184, 186, 187, 188, 189, 0, 190, 76, 191, 192, 193,
    194, 195, 197, 0, 0, 0, 0, 198, 200, 201, 202, 204, 205, 206, 207, 209, 210, 211, 213, 214,
    217, 218, 220, 221, 222, 223, 224, 224, 225, 226, 227, 228, 229, 230, 236, 237, 237, 240, 241, 242,
    243, 0,
)  # fmt: skip
_DRAFT = {modern: draft for draft, modern in reversed(list(enumerate(_MODERN)))}

RADIANS_PER_BAM = math.tau / 2**32
_MUNITION, _ENVIRONMENTAL, _CULTURAL_FEATURE = 2, 4, 5
_SUPPLY, _DRAFT_SUPPLY = 6, 7
# By the draft's designation of a fuel, its modern category and subcategory: gasoline, diesel and jet fuel.
_FUELS = {1: (1, 0), 2: (3, 2), 3: (2, 0)}
_DRAFT_FUELS = {category: draft for draft, (category, _) in _FUELS.items()}
_DRAFT_FUEL, _FUEL_DOMAIN = 1, 3
_MUNITION_DOMAINS = {8: 9, 9: 10, 10: 0}  # battlefield support, strategic and miscellaneous
_DRAFT_MUNITION_DOMAINS = {8: 10, 9: 8, 10: 9, 11: 10}

# By kind and domain: pairs of the draft's bit and the modern one. Bit 0 of a platform says that it is destroyed.
_BITS = {
    (PLATFORM, LAND): ((1, 5), (2, 15), (3, 7), (4, 8), (7, 16), (8, 6)),
    (PLATFORM, AIR): ((1, 15), (2, 16), (3, 13)),
    (PLATFORM, 3): ((1, 15), (2, 7), (3, 8), (5, 12)),
    (PLATFORM, 4): ((4, 12),),
}
_MUNITION_BITS = ((0, 16), (1, 15))
_WEAPONS, _DEPLOYED = ((4, 24), (5, 26)), 2
_DENSITY_SHIFT = 16
_POSTURES = {1: 1, 2: 4, 3: 5}
_STANCES = {4: 2, 5: 3, 6: 3, 7: 3, 10: 2, 11: 2, 12: 2}

# The draft spaces its parts by 20 and modern DIS by 32. Each run is the first of each, and how many there are.
_PART_RUNS = ((1000, 1024, 5), (2000, 2048, 3), (3000, 3072, 6), (4000, 4096, 100))
_PARTS = {draft + 20 * step: modern + 32 * step for draft, modern, count in _PART_RUNS for step in range(count)}
_DRAFT_PARTS = {modern: draft for draft, modern in _PARTS.items()}
_RUDDER, _NEUTRAL_RAD = 1000, math.pi  # the draft's neutral rudder is half a turn (30.3.1)
_SPEED_BRAKE_BIT, SPEED_BRAKE_POSITION = 4, 3136 + 1  # a bit in the draft, and a part in modern DIS
_ANGLES = range(11, 17)  # azimuth, elevation and rotation, each with its rate
_POSITIONS = (1, 2)  # a share of the full travel, which the draft writes as it does an angle
_EXAMPLE_AZIMUTH = 4010  # the example in 30.4 numbers each measure one lower than the table in 30.3.1
_DOUBLE = struct.Struct(">d")


def country_to_modern(country: int) -> int:
    return _MODERN[country] if country < len(_MODERN) else 0


def country_to_draft(country: int) -> int:
    return _DRAFT.get(country, 0)


def type_to_modern(draft: Sequence[int]) -> tuple[int, ...]:
    kind, domain, country, *rest = draft
    if (kind, rest[0]) == (_DRAFT_SUPPLY, _DRAFT_FUEL):
        return _SUPPLY, _FUEL_DOMAIN, 0, *_FUELS.get(rest[1], (0, 0)), 0, 0
    domain = _MUNITION_DOMAINS.get(domain, domain) if kind == _MUNITION else domain
    return _SUPPLY if kind == _DRAFT_SUPPLY else kind, domain, country_to_modern(country), *rest


def type_to_draft(modern: Sequence[int]) -> tuple[int, ...]:
    kind, domain, country, *rest = modern
    if (kind, domain) == (_SUPPLY, _FUEL_DOMAIN):
        return _DRAFT_SUPPLY, 0, 0, _DRAFT_FUEL, _DRAFT_FUELS.get(rest[0], 0), 0, 0
    domain = _DRAFT_MUNITION_DOMAINS.get(domain, domain) if kind == _MUNITION else domain
    return _DRAFT_SUPPLY if kind == _SUPPLY else kind * (kind < _SUPPLY), domain, country_to_draft(country), *rest


def _pairs(entity_type: Sequence[int]) -> tuple[tuple[int, int], ...]:
    return _MUNITION_BITS if entity_type[0] == _MUNITION else _BITS.get((entity_type[0], entity_type[1]), ())


def appearance_to_modern(bits: int, entity_type: Sequence[int]) -> int:
    if entity_type[0] == LIFE_FORM:
        weapons = sum(_DEPLOYED << modern for draft, modern in _WEAPONS if bits >> draft & 1)
        return weapons | (_POSTURES.get(bits & 15, 1) << 16 if bits & 15 else dis.DESTROYED)
    if entity_type[0] == _ENVIRONMENTAL:
        return (bits & 15) << _DENSITY_SHIFT
    if entity_type[0] == _CULTURAL_FEATURE:
        return (bits & 3) << 3
    flags = sum((bits >> draft & 1) << modern for draft, modern in _pairs(entity_type))
    return flags | (dis.DESTROYED if entity_type[0] == PLATFORM and bits & 1 else 0)


def appearance_to_draft(bits: int, entity_type: Sequence[int]) -> int:
    destroyed = bits & dis.DESTROYED == dis.DESTROYED
    if entity_type[0] == LIFE_FORM:
        weapons = sum(1 << draft for draft, modern in _WEAPONS if bits >> modern & 3 >= _DEPLOYED)
        return weapons | (0 if destroyed else _STANCES.get(bits >> 16 & 15, 1))
    if entity_type[0] == _ENVIRONMENTAL:
        return bits >> _DENSITY_SHIFT & 15
    if entity_type[0] == _CULTURAL_FEATURE:
        return bits >> 3 & 3
    flags = sum((bits >> modern & 1) << draft for draft, modern in _pairs(entity_type))
    return flags | (entity_type[0] == PLATFORM and destroyed)


def _scale(measure: int) -> float:
    return RADIANS_PER_BAM if measure in _ANGLES else 2**-32 if measure in _POSITIONS else 1


def _neutral(draft_part: int, measure: int) -> float:
    return _NEUTRAL_RAD if draft_part == _RUDDER and measure in _ANGLES[::2] else 0.0


def speed_brake_to_modern(bits: int, entity_type: Sequence[int]) -> list[Fields]:
    is_out = tuple(entity_type[:2]) == (PLATFORM, AIR) and bits >> _SPEED_BRAKE_BIT & 1
    return [{"record": 0, "change": 0, "attached_to": 0, "part": SPEED_BRAKE_POSITION, "value": 1.0}] if is_out else []


def speed_brake_to_draft(records: list[Fields]) -> int:
    is_out = any(each["record"] == 0 and each["part"] == SPEED_BRAKE_POSITION and each["value"] > 0 for each in records)
    return is_out << _SPEED_BRAKE_BIT


def parts_to_modern(parts: list[Fields]) -> list[Fields]:
    """One record for each parameter. Attached stores, and parts without a modern number, are left out."""
    shift = any(each["type"] == _EXAMPLE_AZIMUTH for part in parts for each in part["parameters"])
    made: list[Fields] = []
    records = [0]  # the number of the first record of each of the draft's parts; part 0 is the hull
    for part in parts:
        parent = records[part["attached_to"]] if part["attached_to"] < len(records) else 0
        records.append(len(made) + 1)
        for each in part["parameters"]:
            measure = each["type"] % 20 + shift
            value = _DOUBLE.unpack(each["value"])[0] * _scale(measure)
            if (number := _PARTS.get(each["type"] // 20 * 20)) and math.isfinite(value):
                value -= _neutral(each["type"] // 20 * 20, measure)
                value = math.remainder(value, math.tau) if measure in _ANGLES[::2] else value
                made.append(
                    {
                        "record": 0,
                        "change": int(part["change"] != 0),
                        "attached_to": parent,
                        "part": number + measure,
                        "value": value,
                    }
                )
    return made[:255]


def parts_to_draft(records: list[Fields]) -> list[Fields]:
    parts: dict[int, Fields] = {}
    owners = {0: 0}  # by the number of a modern record, the number of the draft's part that it went into
    for number, record in enumerate(records, 1):
        draft = _DRAFT_PARTS.get(record["part"] // 32 * 32) if record["record"] == 0 else None
        if draft is None or record["part"] % 32 >= 20:
            continue
        measure = record["part"] % 32
        part = parts.setdefault(
            draft, {"change": 0xFFFF, "attached_to": owners.get(record["attached_to"], 0), "parameters": []}
        )
        value = (record["value"] + _neutral(draft, measure)) / _scale(measure)
        part["parameters"].append({"type": draft + measure, "value": _DOUBLE.pack(value)})
        owners[number] = list(parts).index(draft) + 1
    return list(parts.values())

"""Object types to entity types and back. An entity type is held as its eight bytes, read as one big-endian number."""

import struct
from collections.abc import Callable, Sequence
from pathlib import Path

from gateway.base.recent import Recent
from gateway.bridge.type_file import TypeRow, fits, is_exact, lowest, read_rows, shipped_rows
from gateway.wire.simnet import object_types
from gateway.wire.simnet.object_types import COUNTRY_FIELD, Domain, Munition

MAX_CACHED = 4096
MAX_REPORTED = 1000
_ENTITY_TYPE = struct.Struct(">BBHBBBB")
_DIS_COUNTRY = {1: 225, 2: 222, 3: 78}
_FAMILY_FIELDS = 5  # kind, domain, country, category and subcategory; the rest names a variant

# DIS warheads, by the subclass of a projectile or the warhead of a missile (B.2.1, B.2.2).
_WARHEADS = {
    1: 9000,
    2: 1500,
    3: 8000,
    4: 1000,
    5: 1100,
    6: 1200,
    7: 3000,
    8: 5000,
    9: 7000,
    10: 4000,
    11: 1600,
    12: 2000,
}
_SUBCLASSES = {warhead: subclass for subclass, warhead in _WARHEADS.items()}
_HIGH_EXPLOSIVE = 1000
_HARMLESS = {7, 10, 12}  # the subclasses of illumination, practice and smoke rounds
_HEAVY_CALIBER = 16  # 155 mm
_FUZES = {1: 1000, 2: 3000, 3: 2000}  # percussion, proximity and time


def pack_type(fields: Sequence[int]) -> int:
    return int.from_bytes(_ENTITY_TYPE.pack(*fields))


def unpack_type(entity_type: int) -> tuple[int, ...]:
    return _ENTITY_TYPE.unpack(entity_type.to_bytes(8))


def warhead_of(projectile: int) -> int:
    fields = object_types.unpack(projectile)
    if fields[0] != Domain.MUNITION:
        return 0
    if fields[1] in (Munition.PROJECTILE, Munition.MISSILE):
        return _WARHEADS.get(fields[3], 0)
    return _HIGH_EXPLOSIVE if fields[1] in (Munition.BOMB, Munition.MINE) else 0


def _subclass_of(warhead: int) -> int | None:
    """DIS numbers each variant of a warhead just above the general one."""
    return next(filter(None, (_SUBCLASSES.get(warhead - warhead % step) for step in (100, 1000))), None)


class TypeTable:
    """`report` is told once of each type that has no row of its own, and of what stands in for it."""

    def __init__(self, path: Path | None = None, report: Callable[[str], None] = lambda text: None) -> None:
        """The rows of the file, if one is given, come before the shipped ones."""
        rows = (read_rows(path) if path else []) + shipped_rows()
        self.report = report
        self._reported: set[str] = set()
        self._by_code: dict[int, TypeRow] = {}
        self._by_type: dict[tuple[int, ...], TypeRow] = {}
        self._heights: dict[int, float] = {}
        for row in rows:
            self._index(row)
        self._fuzes = {code: row.fuze for code, row in self._by_code.items() if row.fuze is not None}
        self._to_dis = [row for row in rows if not is_exact(row.simnet)]
        self._to_simnet = [row for row in rows if not is_exact(row.dis)]
        self._dis_cache: Recent[int, int] = Recent(MAX_CACHED)
        self._simnet_cache: Recent[int, int] = Recent(MAX_CACHED)

    def _index(self, row: TypeRow) -> None:
        if not is_exact(row.simnet):
            return
        code = object_types.pack(lowest(row.simnet))
        if row.origin_up_m is not None:
            self._heights.setdefault(code, row.origin_up_m)
        if is_exact(row.dis):
            self._by_code.setdefault(code, row)
            fields = lowest(row.dis)
            self._by_type.setdefault(fields, row)
            self._by_type.setdefault(fields[:_FAMILY_FIELDS], row)

    def to_dis(self, code: int) -> int:
        """0 stays 0, and is also the answer where not even a fallback fits."""
        if code not in self._dis_cache:
            self._dis_cache[code] = self._find_dis(code) if code else 0
        return self._dis_cache[code]

    def to_simnet(self, entity_type: int) -> int:
        """0 stays 0, and is also the answer where not even a fallback fits."""
        if entity_type not in self._simnet_cache:
            self._simnet_cache[entity_type] = self._find_simnet(unpack_type(entity_type)) if entity_type else 0
        return self._simnet_cache[entity_type]

    def munition_to_simnet(self, entity_type: int, warhead: int) -> int:
        """SIMNET has no field for the warhead, so the round that stands for a munition must have the same effect.

        A listed live round keeps its code under any live warhead, since many simulators call them all high explosive.
        """
        code, subclass = self.to_simnet(entity_type), _subclass_of(warhead)
        fields = object_types.unpack(code)
        if subclass is None or fields[0] != Domain.MUNITION:
            return code
        has_warhead = fields[1] in (Munition.PROJECTILE, Munition.MISSILE)
        if subclass in _HARMLESS and not has_warhead:
            return object_types.pack((Domain.MUNITION, Munition.PROJECTILE, _HEAVY_CALIBER, subclass))
        if not has_warhead or fields[3] == subclass:
            return code
        if subclass not in _HARMLESS and self._row_of(unpack_type(entity_type)):
            return code
        alike = [
            each
            for each in map(object_types.unpack, self._by_code)
            if each[:2] == fields[:2]
            and each[3] == subclass
            and (fields[1] == Munition.PROJECTILE or each[2] == fields[2])
        ]
        return object_types.pack(min(alike, key=lambda each: abs(each[2] - fields[2]), default=(*fields[:3], subclass)))

    def has_row(self, code: int) -> bool:
        return code in self._by_code

    def origin_up_m(self, code: int) -> float:
        """How far the DIS body origin of a type is above its SIMNET one."""
        if code in self._heights:
            return self._heights[code]
        row = self._fallback(code)
        return row.origin_up_m or 0.0 if row else 0.0

    def fuze_of(self, detonator: int) -> int:
        if detonator in self._fuzes:
            return self._fuzes[detonator]
        fields = object_types.unpack(detonator)
        return _FUZES.get(fields[3], 0) if fields[:2] == (Domain.MUNITION, Munition.DETONATOR) else 0

    def detonator_of(self, fuze: int, projectile: int) -> int:
        """The listed detonator of that fuze and the projectile's caliber, or else the general code for one."""
        fields = object_types.unpack(projectile)
        caliber = fields[2] if fields[:2] == (Domain.MUNITION, Munition.PROJECTILE) else 0
        for wanted in (fuze, fuze - fuze % 1000):
            for code, listed in self._fuzes.items():
                if listed == wanted and object_types.unpack(code)[2:3] == (caliber,):
                    return code
        subclass = next((key for key, general in _FUZES.items() if general == fuze - fuze % 1000), None)
        return object_types.pack((Domain.MUNITION, Munition.DETONATOR, caliber, subclass)) if subclass else 0

    def _fallback(self, code: int) -> TypeRow | None:
        fields = object_types.unpack(code)
        return next((row for row in self._to_dis if fits(row.simnet, fields)), None)

    def _find_dis(self, code: int) -> int:
        if code in self._by_code and self._by_code[code].dis:
            return pack_type(lowest(self._by_code[code].dis))
        row, fields = self._fallback(code), object_types.unpack(code)
        self._unmapped(f"SIMNET type {object_types.dotted(code)}", row)
        if row is None:
            return 0
        kind, domain, country, *rest = lowest(row.dis)
        if not country and fields[0] in COUNTRY_FIELD:
            country = _DIS_COUNTRY.get(fields[COUNTRY_FIELD[fields[0]]], 0)
        return pack_type((kind, domain, country, *rest))

    def _row_of(self, fields: tuple[int, ...]) -> TypeRow | None:
        family = fields[:_FAMILY_FIELDS]
        return next(filter(None, map(self._by_type.get, (fields, (*fields[:-1], 0), (*family, 0, 0), family))), None)

    def _find_simnet(self, fields: tuple[int, ...]) -> int:
        row = self._row_of(fields)
        if row is None:
            row = next((each for each in self._to_simnet if fits(each.dis, fields)), None)
            self._unmapped(f"DIS type {'.'.join(map(str, fields))}", row)
        return object_types.pack(lowest(row.simnet)) if row else 0

    def _unmapped(self, what: str, row: TypeRow | None) -> None:
        if what in self._reported or len(self._reported) >= MAX_REPORTED:
            return
        self._reported.add(what)
        self.report(
            f"{what} is not in the type table, "
            + (f'so "{row.name}" stands in for it.' if row else "and no fallback fits it.")
        )
        if len(self._reported) == MAX_REPORTED:
            self.report(f"{MAX_REPORTED} types have been reported as missing from the table. No more will be.")

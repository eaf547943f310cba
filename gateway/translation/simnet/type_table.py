"""Object types to entity types and back. An entity type is held as its eight bytes, read as one big-endian number."""

import csv
import difflib
import io
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gateway.base.errors import UserError
from gateway.base.journal import printable
from gateway.base.recent import Recent
from gateway.base.text import as_typed, decode
from gateway.wire.simnet import object_types
from gateway.wire.simnet.object_types import COUNTRY_FIELD, Domain, Munition

SHIPPED = Path(__file__).with_name("types.csv")
MAX_FILE_BYTES = 4_000_000
MAX_ORIGIN_UP_M = 50
DIS_WIDTHS = (8, 8, 16, 8, 8, 8, 8)
COLUMNS = ("name", "simnet", "dis", "origin_up_m")

Pattern = tuple[range, ...]  # the values that each field of a code may have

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


@dataclass(frozen=True, slots=True)
class TypeRow:
    name: str
    simnet: Pattern
    dis: Pattern  # empty for a detonator
    fuze: int | None
    origin_up_m: float | None


def is_exact(pattern: Pattern) -> bool:
    return all(len(each) == 1 for each in pattern)


def fits(pattern: Pattern, fields: Sequence[int]) -> bool:
    return all(value in allowed for value, allowed in zip(fields, pattern, strict=False))


def lowest(pattern: Pattern) -> tuple[int, ...]:
    return tuple(each.start for each in pattern)


def read_rows(path: Path) -> list[TypeRow]:
    """Read a type table, as a text editor or a spreadsheet saves it. Raises UserError, with the file and line."""
    rows = []
    for line, cells in _records(path, _text(path)):
        try:
            rows.append(_row(cells))
        except ValueError as error:
            raise UserError(printable(f"{path}:{line}: {error}")) from None
    if not rows:
        raise UserError(f"{path}: the type table has a header but no rows.")
    return rows


@cache
def shipped_rows() -> list[TypeRow]:
    return read_rows(SHIPPED)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot read the type table: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES or data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise UserError(f"{path}: this is not a type table. Save it as CSV text, of at most 4 MB.")
    return as_typed(decode(data)[0])


def _heading(cell: str) -> str:
    """A column's name without case, punctuation or a unit."""
    word = re.sub("[^a-z0-9]", "", cell.lower())
    return "origin_up_m" if word in ("originup", "originupm") else word.removesuffix("type")


def _records(path: Path, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, by line. The header is the first line that names both kinds of type."""
    lines = list(io.StringIO(text))
    start, delimiter, headings = _header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=False)
    while True:
        line = start + reader.line_num + 1
        try:
            cells = [cell.replace("\0", "").strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise UserError(f"{path}:{line}: {error}. Check the quotation marks.") from None
        if not any(cells) or next(filter(None, cells)).startswith("#") or list(map(_heading, cells)) == headings:
            continue
        if any(cells[len(headings) :]):
            raise UserError(
                f'{path}:{line}: this row has more cells than the header. Quote any that holds "{delimiter}".'
            )
        record = dict(zip(headings, cells, strict=False))
        if (record.get("simnet"), record.get("dis")) != ("", ""):  # such as a subheading, or a row of units
            yield line, record


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            headings = [_heading(cell) for cell in line.split(delimiter)]
            if {"simnet", "dis"} <= set(headings):
                _check_headings(f"{path}:{number}", headings)
                return number, delimiter, headings
    raise UserError(f"{path}:1: the type table has no header. Begin it with the line: {','.join(COLUMNS)}")


def _check_headings(where: str, headings: list[str]) -> None:
    """Other columns are the user's own, unless one looks like a slip that would silently lose the offsets."""
    for heading in headings:
        if heading in COLUMNS and headings.count(heading) > 1:
            raise UserError(f"{where}: there are two columns named {heading}. Remove one.")
        if "origin_up_m" not in headings and difflib.get_close_matches(heading, ["originupm", "offset"]):
            raise UserError(f'{where}: there is no column "{heading}". Write origin_up_m, in metres.')


def _row(cells: dict[str, str]) -> TypeRow:
    simnet, dis = cells.get("simnet", ""), cells.get("dis", "")
    fuze = re.fullmatch(r"fuze\s*(\d{1,5})", dis, re.IGNORECASE | re.ASCII)
    if fuze and int(fuze[1]) > 0xFFFF:
        raise ValueError(f'dis = "{dis}" is too large. A fuze is at most 65535.')
    row = TypeRow(
        name=printable(cells.get("name", "")) or simnet,
        simnet=_simnet_pattern(simnet),
        dis=() if fuze else parse_pattern("dis", dis, DIS_WIDTHS),
        fuze=int(fuze[1]) if fuze else None,
        origin_up_m=_metres(cells.get("origin_up_m", "")),
    )
    if not is_exact(row.simnet) and (fuze or not is_exact(row.dis)):
        raise ValueError("a pattern needs one exact type in the other column. Remove a * or a range.")
    return row


def _simnet_pattern(text: str) -> Pattern:
    if re.fullmatch("0x[0-9a-f]{1,8}", text, re.IGNORECASE):
        text = object_types.dotted(int(text, 16))
    domain = re.match(r"\d{1,3}", text)
    if not domain:
        raise ValueError(f'simnet = "{text}" does not begin with the number of a domain. Write it like 1.2.1.1.1.0.12.')
    return parse_pattern("simnet", text, object_types.widths(int(domain[0])))


def parse_pattern(column: str, text: str, widths: Sequence[int]) -> Pattern:
    """Fields left off the end are 0, or anything if the last is a star. Raises ValueError."""
    example = "1.2.1.1.1.0.12" if column == "simnet" else "1.1.225.1.1"
    parts = re.split(r"\s*[.:,]\s*|\s+", text.strip())
    if len(parts) > len(widths) or not all(re.fullmatch(r"\*|\d{1,10}(-\d{1,10})?", part) for part in parts):
        raise ValueError(f'{column} = "{text}" is not a type. Write up to {len(widths)} numbers, like {example}.')
    parts += ["*" if parts[-1] == "*" else "0"] * (len(widths) - len(parts))
    pattern = []
    for part, width in zip(parts, widths, strict=True):
        bounds = [0, 2**width - 1] if part == "*" else [int(each) for each in part.split("-")]
        if not bounds[0] <= bounds[-1] < 2**width:
            raise ValueError(f'{column} = "{text}" has {part} in a field that holds 0 to {2**width - 1}.')
        pattern.append(range(bounds[0], bounds[-1] + 1))
    return tuple(pattern)


def _metres(text: str) -> float | None:
    if not text:
        return None
    number = re.fullmatch(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*m?", text, re.IGNORECASE)
    metres = float(number[1].replace(",", ".")) if number else None
    if metres is None or abs(metres) > MAX_ORIGIN_UP_M:
        raise ValueError(f'origin_up_m = "{text}" is not a height of at most {MAX_ORIGIN_UP_M} m. Write it like 1.2.')
    return metres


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

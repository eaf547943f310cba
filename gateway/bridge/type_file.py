"""Reading a type table, as a text editor or a spreadsheet saves it."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gateway.base.errors import UserError
from gateway.base.journal import printable
from gateway.base.text import as_typed, decode
from gateway.wire.simnet import object_types

SHIPPED = Path(__file__).with_name("types.csv")
MAX_FILE_BYTES = 4_000_000
MAX_ORIGIN_UP_M = 50
DIS_WIDTHS = (8, 8, 16, 8, 8, 8, 8)
COLUMNS = ("name", "simnet", "dis", "origin_up_m")

Pattern = tuple[range, ...]  # the values that each field of a code may have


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
    """Raises UserError, with the file and line."""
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

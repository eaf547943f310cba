"""Tables and sections of plain text. There is no markup, so a name can only ever be text."""

from collections.abc import Iterable, Sequence

from gateway.base.journal import printable


def table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] if rows else []


def sections(*parts: Iterable[str]) -> str:
    """Each is some lines. Empty ones are left out."""
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in parts)))

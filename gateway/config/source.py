"""A TOML file's text, kept by whoever may find a fault in it later and must then name the line."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gateway.config.errors import ConfigError, Location, shown
from gateway.config.lines import line_of
from gateway.config.syntax import parse
from gateway.config.text import read_text


@dataclass(frozen=True, slots=True)
class TomlFile:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(Path(path), read_text(path))

    def document(self) -> dict[str, Any]:
        return parse(self.path, self.text)

    def error(self, where: Location, message: str) -> ConfigError:
        about = _subject(tomllib.loads(self.text), where)
        return ConfigError(f"{self.path}:{line_of(self.text, where)}: {about}{message}")


def _subject(document: dict[str, Any], where: Location) -> str:
    """What a message is about, such as `peer "rucker": `, or nothing at the top level."""
    if len(where) < 2:
        return ""
    table, index = str(where[0]), where[1]
    if not isinstance(index, int):
        return f"{table}: "
    row = document[table][index]
    name = row.get("name") if isinstance(row, dict) else None
    return f"{table} {shown(name) if isinstance(name, str) and name else index + 1}: "

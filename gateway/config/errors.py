"""How a mistake in a config is reported."""

import json

from gateway.base.errors import UserError

Location = tuple[str | int, ...]  # such as ("peer", 0, "rate")
MAX_SHOWN = 100


class ConfigError(UserError):
    """A config that cannot be used. The message gives the file, the line and the remedy."""


class Conflict(ValueError):
    """Settings that are wrong only together. `where` leads from the table that noticed to the key to blame."""

    def __init__(self, message: str, *where: str | int) -> None:
        super().__init__(message)
        self.where: Location = where


def shown(value: object) -> str:
    """A value as TOML spells it, cut short if it is long."""
    if isinstance(value, dict):
        return "{...}"
    if isinstance(value, list | tuple):
        text = "[" + ", ".join("[...]" if isinstance(each, list) else shown(each) for each in value[:MAX_SHOWN]) + "]"
    elif isinstance(value, int) and value.bit_length() > 128:
        text = hex(value)  # Python refuses to print a huge number in decimal
    else:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)
    return text if len(text) <= MAX_SHOWN else text[:MAX_SHOWN] + "..."

"""From a file to a Config."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from gateway.config.errors import ConfigError
from gateway.config.model import Config


def load(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context={"folder": path.parent})
    except (OSError, ValidationError, ValueError) as error:
        raise ConfigError(f"{path}: {error}") from None

"""From a file to a Config, or to one message with the file, the line and the remedy."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from gateway.config.clashes import refuse_clashes
from gateway.config.errors import ConfigError, Conflict, Location
from gateway.config.explain import explain, subject
from gateway.config.lines import line_of
from gateway.config.model import Config
from gateway.config.syntax import parse
from gateway.config.text import read_text


@dataclass(frozen=True, slots=True)
class ConfigFile:
    """Kept beside its Config by whoever may find a fault later, such as a missing key or interface."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        return cls(Path(path), read_text(path))

    def config(self, needs_site: bool = True) -> Config:
        document = parse(self.path, self.text)
        if not needs_site:
            document.setdefault("site", {"name": "site", "key": "unused.pem"})
        try:
            config = Config.model_validate(document, context={"folder": self.path.parent})
            refuse_clashes(config)
        except ValidationError as error:
            raise self.error(*explain(error)) from None
        except Conflict as conflict:
            raise self.error(conflict.where, str(conflict)) from None
        return config

    def error(self, where: Location, message: str) -> ConfigError:
        about = subject(tomllib.loads(self.text), where)
        return ConfigError(f"{self.path}:{line_of(self.text, where)}: {about}{message}")


def load(path: Path) -> Config:
    return ConfigFile.read(path).config()

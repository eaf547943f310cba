"""From a file to a Config, or to one message with the file, the line and the remedy."""

from pathlib import Path

from pydantic import ValidationError

from gateway.config.clashes import refuse_clashes
from gateway.config.errors import Conflict
from gateway.config.explain import explain
from gateway.config.model import Config
from gateway.config.source import TomlFile


class ConfigFile(TomlFile):
    def config(self, needs_site: bool = True) -> Config:
        document = self.document()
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


def load(path: Path) -> Config:
    return ConfigFile.read(path).config()

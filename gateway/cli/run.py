"""`longhaul run`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.base.errors import UserError
from gateway.cli.errors import MISTAKE, explain

if TYPE_CHECKING:
    from gateway.config.model import Config
    from gateway.host.keys import Identity
    from gateway.host.process import EarlySignals


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", readable=False, help="The site's config file.")],
    log_format: Annotated[LogFormat, typer.Option(help="How to write the log on standard error.")] = LogFormat.TEXT,
) -> None:
    """Run the gateway until SIGTERM or Ctrl-C, and serve /metrics. SIGHUP reloads the config."""
    from gateway.host import logs, process

    early = process.EarlySignals()  # before the slow imports
    logger = logs.log_to_stderr(is_json=log_format is LogFormat.JSON)
    try:
        _run(config, early)
    except (UserError, OSError) as error:
        if log_format is LogFormat.TEXT:
            raise
        logger.error("%s", explain(error) if isinstance(error, OSError) else error)
        raise typer.Exit(MISTAKE) from None
    finally:
        logs.flush()


def _run(path: Path, early: "EarlySignals") -> None:
    from gateway.cli.site_files import open_site
    from gateway.config.load import ConfigFile

    def read() -> tuple["Config", "Identity"]:
        return open_site(ConfigFile.read(path))

    config, identity = read()

    from gateway.host import daemon
    from gateway.host.gateway import ConfigSource
    from gateway.wire.dis import EVENT_TYPES

    daemon.run(ConfigSource(path, read, EVENT_TYPES), config, identity, early)

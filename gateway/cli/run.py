"""`longhaul run`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", readable=False, help="The site's config file.")],
) -> None:
    """Run the gateway until SIGTERM or Ctrl-C, and serve /metrics."""
    from gateway.host import process

    process.exit_at_once_on_request()  # before the slow imports
    process.log_to_stderr()

    from gateway.cli.site_files import open_site
    from gateway.config.load import ConfigFile

    settings, identity = open_site(ConfigFile.read(config))

    from gateway.host import daemon

    daemon.run(settings, identity)

"""`longhaul console`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.asking import ConfigArgument, ask
from gateway.cli.errors import in_range


def console(
    config: ConfigArgument,
    port: Annotated[
        int, typer.Option(metavar="N", help="The TCP port on loopback. [default: any that is free]", show_default=False)
    ] = 0,
    overlay: Annotated[Path | None, typer.Option(metavar="GEOJSON", help="Draw this on the map.")] = None,
) -> None:
    """Serve a live, read-only web page of the whole exercise, until Ctrl-C.

    It prints the page's address, which holds a token. To see it from another host, forward the port with ssh -L.
    """
    from gateway.console import server
    from gateway.console.overlay import read_overlay

    config.stat()
    in_range("--port", port, 0, 65535)
    server.run(partial(ask, config), port, read_overlay(overlay) if overlay else [])

"""`longhaul status`."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from gateway.base.errors import UserError
from gateway.base.journal import printable
from gateway.cli.asking import ConfigArgument, JsonOption, ask
from gateway.cli.errors import UNWELL

RETRY_S = 1
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def status(
    config: ConfigArgument,
    every_site: Annotated[bool, typer.Option("--all", help="Show every site and link of the exercise too.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Show it afresh every second, until Ctrl-C.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show a running gateway's peers, LANs, rates and warnings.

    The exit status is 3 if a peer or a LAN is down, which is when /healthz says 503. With --all, it is also 3 if
    another site is silent or has a fault.
    """
    from gateway.cli.status_report import report

    document = ask(config, "status", all=every_site)
    if watch:
        _watch(config, document, every_site, as_json)
    print(json.dumps(document) if as_json else report(document))
    is_well = all(each["healthy"] is not False for each in (document, *document.get("sites", ())))
    raise typer.Exit(0 if is_well else UNWELL)


def _watch(config: Path, document: dict[str, object], every_site: bool, as_json: bool) -> NoReturn:
    """The gateway takes a second over each answer, which sets the pace. A restart does not end the watch."""
    from gateway.cli.status_report import report

    while True:
        if as_json:
            print(json.dumps(document), flush=True)
        else:
            text = printable(str(document["error"])) if "error" in document else report(document)
            print(f"{_CLEAR_SCREEN}{text}" if sys.stdout.isatty() else f"{text}\n", flush=True)
        try:
            document = ask(config, "status", all=every_site)
        except (UserError, OSError) as error:
            document = {"healthy": False, "error": str(error)}
            time.sleep(RETRY_S)

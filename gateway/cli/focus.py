"""`longhaul focus`."""

from typing import Annotated

import typer

from gateway.base.journal import printable
from gateway.cli.asking import ConfigArgument, ask
from gateway.cli.errors import read_flag


def focus(
    config: ConfigArgument,
    entity: Annotated[str, typer.Argument(metavar="ENTITY", help="An id or a marking, such as 1:3:42 or TEXACO1.")],
    lasting: Annotated[str, typer.Option("--for", metavar="DURATION", help="Up to 4h. 0s ends a focus.")] = "10min",
) -> None:
    """Ask for one entity in full detail and at high rank, from any range, for a while."""
    from gateway.config import units
    from gateway.lab.plan.words import duration

    seconds = read_flag("--for", units.parse_duration_s, lasting)
    answer = ask(config, "focus", entity=entity, seconds=seconds)
    asks = f"asks for {entity} in full for {duration(seconds)}" if seconds else f"no longer asks for {entity} in full"
    print(printable(f'Site "{answer["site"]}" {asks}.'))
    if seconds:
        print("A rule that denies it still holds. `longhaul explain` shows whether it comes.")

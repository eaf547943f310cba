"""`longhaul shots`."""

import json
from typing import Annotated

import typer

from gateway.cli.asking import ConfigArgument, JsonOption, ask
from gateway.cli.errors import in_range


def shots(
    config: ConfigArgument,
    entity: Annotated[
        str, typer.Argument(metavar="[ENTITY]", help="Only shots by or at this id or marking, such as TIGER*.")
    ] = "*",
    lost: Annotated[
        bool, typer.Option("--lost", help="Only those that some site should have had, and did not.")
    ] = False,
    last: Annotated[int | None, typer.Option(metavar="N", help="How many. [default: 40, or 1000 as JSON]")] = None,
    as_json: JsonOption = False,
) -> None:
    """List this site's recent Fires and Detonations, and what became of each at every site."""
    from gateway.cli.shots_report import report
    from gateway.lab.plan.words import duration

    most = in_range("--last", (1000 if as_json else 40) if last is None else last, 1, 10_000)
    reply = ask(config, "shots", entity=entity.strip(), lost=lost, last=most)
    if as_json:
        print(json.dumps(reply))
    elif reply["shots"]:
        print(report(reply["shots"], lambda shot: f"{duration(shot['ago_s'])} ago"))
    else:
        print("This gateway has heard no such shot on its LANs. A shot is listed at its shooter's site.")

"""`longhaul explain`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from gateway.base.journal import printable
from gateway.cli.asking import ConfigArgument, JsonOption, ask
from gateway.cli.errors import UNWELL


def explain(
    config: ConfigArgument,
    entity: Annotated[str, typer.Argument(metavar="ENTITY", help="An id such as 1:3:42, or a marking.")],
    as_json: JsonOption = False,
) -> None:
    """Say where an entity was last heard, and what each peer is told of it.

    The exit status is 3 if the gateway knows no such entity.
    """
    reply = ask(config, "explain", entity=entity)
    if as_json:
        print(json.dumps(reply))
    elif reply["entities"]:
        print("\n\n".join("\n".join(map(printable, _lines(each))) for each in reply["entities"]))
    else:
        print(printable(f'This gateway knows no entity "{entity}".'))
        print("If it is this site's, `longhaul doctor` shows whether its simulator sends where the gateway listens.")
        print("If it is another site's, run `longhaul explain` there.")
    raise typer.Exit(0 if reply["entities"] else UNWELL)


def _lines(entity: dict[str, Any]) -> Iterator[str]:
    from gateway.lab.plan.words import duration

    marking = f', marked "{entity["marking"]}",' if entity["marking"] else ""
    latitude, longitude, height_m = entity["position"]
    yield f"Entity {entity['entity']}{marking} is in exercise {entity['exercise']}."
    yield f"  It was last heard {duration(entity['heard_ago_s'])} ago, by way of {entity['heard_on']}."
    yield f"  It was at latitude {latitude:.5f}, longitude {longitude:.5f}, and a height of {height_m:,.0f} m."
    if entity["has_ended"]:
        yield "  It has ended: its simulator deactivated it, or fell silent."
    for view in entity["peers"]:
        verdict = "gets it" if view["is_sent"] else "does not get it"
        last = "" if view["sent_ago_s"] is None else f" Last sent {duration(view['sent_ago_s'])} ago."
        yield f'  Peer "{view["peer"]}" {verdict}: {view["reason"].rstrip(".")}.{last}'

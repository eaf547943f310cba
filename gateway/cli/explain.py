"""`longhaul explain`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from gateway.base.journal import printable
from gateway.cli.asking import ConfigArgument, JsonOption, ask
from gateway.cli.errors import UNWELL

_VERDICTS = {True: "sees it", False: "does not see it", None: "may not see it"}


def explain(
    config: ConfigArgument,
    entity: Annotated[
        str, typer.Argument(metavar="ENTITY", help="An id or a marking, such as 1:3:42, 1:3:* or TIGER*.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Follow an entity from its simulator to every site, and say what stops it.

    The exit status is 3 if nothing that this site may know of matches.
    """
    reply = ask(config, "explain", entity=entity)
    if as_json:
        print(json.dumps(reply))
    elif reply["entities"]:
        print("\n\n".join("\n".join(map(printable, _lines(each))) for each in reply["entities"]))
    else:
        print(printable(f'No entity "{entity}" is known here, or at any site that may tell of it.'))
        print("If it is this site's, `longhaul doctor` shows whether its simulator sends where the gateway listens.")
        print("If it is another site's, a rule may keep it from this one. Run `longhaul explain` there.")
    if reply["may_have_more"] and not as_json:
        print("There may be more than these. Give a narrower pattern.")
    if reply["unreachable"] and not as_json:
        names = ", ".join(reply["unreachable"])
        print(printable(f"These sites are cut off, or have been asked too much for their line just now: {names}."))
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
    sent_s = {view["peer"]: view["sent_ago_s"] for view in entity["peers"]}
    for site in entity["sites"]:
        last = "" if (ago_s := sent_s.get(site["site"])) is None else f" Last sent {duration(ago_s)} ago."
        yield f'  Site "{site["site"]}" {_VERDICTS[site["is_shown"]]}: {site["reason"].rstrip(".")}.{last}'

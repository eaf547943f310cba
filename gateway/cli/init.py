"""`longhaul init`: the flags. The work is in `new_site`."""

from typing import Annotated, Any

import typer


def _flag(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def init(
    site: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="The site's name, or the path of its NAME.toml. By default, this host's name.",
            show_default=False,
        ),
    ] = None,
    interface: Annotated[str | None, _flag("NAME", "The simulators' network. Picked for you if it is clear.")] = None,
    port: Annotated[str | None, _flag("NUMBER", "The simulators' UDP port. By default, 3000.")] = None,
    multicast: Annotated[str | None, _flag("GROUP", "The simulators' group, if they do not broadcast.")] = None,
    lan_listen: Annotated[str | None, _flag("HOST:PORT", "For unicast: where the simulators send.")] = None,
    send_to: Annotated[list[str] | None, _flag("HOST:PORT", "For unicast: where they listen. May be repeated.")] = None,
    listen: Annotated[str | None, _flag("HOST:PORT", "Where the tunnel listens. By default, on port 7400.")] = None,
    address: Annotated[str | None, _flag("HOST[:PORT]", "How other sites reach this one. By default, a guess.")] = None,
    rate: Annotated[str | None, _flag("BITS", "This site's line, like 56kbit. An exercise file needs it.")] = None,
    metrics: Annotated[str, _flag("HOST:PORT", "Where to serve /metrics. By default, 127.0.0.1:9470.")] = "127.0.0.1",
    exercise: Annotated[str | None, _flag("FILE", "Add this site to an exercise file, or start one.")] = None,
    hub: Annotated[str | None, _flag("NAME", "In the exercise file, make this site a spoke of that one.")] = None,
    nat: Annotated[bool, typer.Option("--nat", help="Other sites cannot dial this one.")] = False,
    no_lan: Annotated[bool, typer.Option("--no-lan", help="For a hub that has no simulators.")] = False,
    simnet: Annotated[str | None, _flag("LAT,LON,HEIGHT", "The LAN speaks SIMNET, whose 0,0,0 is there.")] = None,
    record: Annotated[str | None, _flag("FOLDER", "Record the LAN there, for `longhaul review`.")] = None,
) -> None:
    """Set up a site, and print its entry in the exercise file, or its [[peer]] block.

    Writes a commented NAME.toml and a key, NAME.pem. It asks nothing and overwrites nothing. Only that block goes to
    standard output.
    """
    from gateway.cli import new_site

    lan = new_site.LanFlags(interface, port, multicast, lan_listen, send_to or [], simnet, record, no_lan)
    new_site.create(site, lan, new_site.WanFlags(listen, address, rate, nat, exercise, hub), metrics)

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
    rate: Annotated[str | None, _flag("BITS", "The most they may send here, like 56kbit. By default, 1Mbit.")] = None,
    metrics: Annotated[str, _flag("HOST:PORT", "Where to serve /metrics. By default, 127.0.0.1:9470.")] = "127.0.0.1",
) -> None:
    """Set up a site, and print the [[peer]] block for the others.

    Writes a commented NAME.toml and a key, NAME.pem. It asks nothing and overwrites nothing. Only the block goes to
    standard output.
    """
    from gateway.cli import new_site

    lan = new_site.LanFlags(interface, port, multicast, lan_listen, send_to or [])
    new_site.create(site, lan, listen, address, rate, metrics)

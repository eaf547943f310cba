"""`longhaul check`."""

from pathlib import Path
from typing import Annotated

import typer


def check(
    path: Annotated[Path, typer.Argument(metavar="CONFIG", help="The site's .toml file.", readable=False)],
    peer_block: Annotated[bool, typer.Option("--peer-block", help="Print only this site's [[peer]] block.")] = False,
) -> None:
    """Check a config, and say what the gateway would do with it.

    The key, interfaces and addresses are checked against this host. Nothing is sent, and a running gateway is not
    disturbed.
    """
    from gateway.cli import summary, this_host
    from gateway.cli.site_files import open_site
    from gateway.config import template
    from gateway.config.load import ConfigFile

    file = ConfigFile.read(path)
    config, identity = open_site(file)
    if not peer_block:
        interfaces = this_host.refuse_what_is_missing(file, config)
        print(summary.report(path, config, interfaces))
    rate_bps = min((peer.rate_bps for peer in config.peers), default=None)
    address, is_guess = this_host.address_for_peers(config.site.listen)
    print(template.peer_block(config.site.name, identity.fingerprint, address, is_guess, rate_bps))

"""`longhaul check`."""

from pathlib import Path
from typing import Annotated

import typer


def check(
    path: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="The site's .toml file, or an exercise file.", readable=False)
    ],
    peer_block: Annotated[bool, typer.Option("--peer-block", help="Print only this site's [[peer]] block.")] = False,
) -> None:
    """Check a config, and say what the gateway would do with it.

    The key, interfaces and addresses are checked against this host. Nothing is sent, and a running gateway is not
    disturbed.
    """
    from gateway.cli import summary, this_host
    from gateway.cli.site_files import open_site
    from gateway.config import template
    from gateway.config.exercise import ExerciseFile, is_exercise_file
    from gateway.config.load import ConfigFile

    file = ConfigFile.read(path)
    if is_exercise_file(file) and not peer_block:
        print(summary.of_exercise(ExerciseFile(file.path, file.text), set()))
        return
    config, identity = open_site(file)
    if not peer_block and (shared := file.exercise_file(file.document())):
        interfaces, blocks = this_host.refuse_what_is_missing(file, config), file.document().get("peer", ())
        dialled = {frozenset((config.site.name, each["name"])) for each in blocks if "address" in each}
        print(summary.report(path, config, interfaces, summary.of_exercise(shared, dialled)))
        return
    if not peer_block:
        interfaces = this_host.refuse_what_is_missing(file, config)
        print(summary.report(path, config, interfaces, "Other sites need this block in their configs:"))
    rate_bps = min((peer.rate_bps for peer in config.peers), default=config.site.uplink_bps)
    address, is_guess = this_host.address_for_peers(config.site.listen)
    print(template.peer_block(config.site.name, identity.fingerprint, address, is_guess, rate_bps))

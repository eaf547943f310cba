"""`longhaul promote` and `longhaul demote`."""

from gateway.base.journal import printable
from gateway.cli.asking import ConfigArgument, ask


def promote(config: ConfigArgument) -> None:
    """Make this host the site's gateway. Peers leave any other host of the site for it."""
    answer = ask(config, "promote")
    print(
        f'This host is {"now" if answer["was_standby"] else "still"} the gateway of site "{printable(answer["site"])}".'
    )


def demote(config: ConfigArgument) -> None:
    """Make this host a standby, which hears the LAN and says nothing."""
    answer = ask(config, "demote")
    print(
        f'This host is {"still" if answer["was_standby"] else "now"} a standby of site "{printable(answer["site"])}".'
    )

"""`longhaul reload`."""

from gateway.base.journal import printable
from gateway.cli.asking import ConfigArgument, ask


def reload(config: ConfigArgument) -> None:
    """Make a running gateway read its config and key again, and say what changed.

    Peers and LANs that did not change are not disturbed. If anything is wrong, the old config keeps running.
    """
    changes = ask(config, "reload")["changes"]
    print("Reloaded:" if changes else "Reloaded. Nothing has changed.")
    for change in changes:
        print(f"  {printable(change)}")

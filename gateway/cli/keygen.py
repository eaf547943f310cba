"""`longhaul keygen`."""

from pathlib import Path
from typing import Annotated

import typer


def keygen(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The PEM file to create.", readable=False)],
) -> None:
    """Write a new key and certificate, and print the fingerprint.

    Only the file's owner can read it, and an existing file is never overwritten.
    """
    from gateway.host import keys

    print(keys.generate(file))

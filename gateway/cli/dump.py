"""`longhaul dump`: any supported capture as text, since Wireshark has no SIMNET dissector."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.errors import say


def dump(
    capture: Annotated[
        Path, typer.Argument(help="A pcap or pcapng file of SIMNET, the 1991 draft or DIS.", show_default=False)
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, with every field.")] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Read only this UDP port, besides raw SIMNET frames.")
    ] = None,
) -> None:
    """Print the PDUs of a capture, one a line."""
    from gateway.wire import listing
    from gateway.wire.formats import read_packets

    show = listing.as_json if json else listing.as_line
    for packet in read_packets(capture, port, say):
        for entry in listing.entries(packet):
            print(show(entry))

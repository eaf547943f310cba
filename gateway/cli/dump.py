"""`longhaul dump`: any supported capture as text, since Wireshark has no SIMNET dissector."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.base.errors import UserError
from gateway.cli.errors import read_flag, say


def dump(
    capture: Annotated[
        Path, typer.Argument(help="A pcap or pcapng file of SIMNET, the 1991 draft or DIS.", show_default=False)
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, with every field.")] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Read only this UDP port, besides raw SIMNET frames.")
    ] = None,
    wav: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save one radio net's speech, and print no PDUs.")
    ] = None,
    frequency: Annotated[
        str | None, typer.Option(metavar="FREQ", help="Which net, if there are several: 30.5MHz.")
    ] = None,
) -> None:
    """Print the PDUs of a capture, one a line."""
    from gateway.wire import listing
    from gateway.wire.formats import read_packets

    if wav or frequency:
        _save_net(capture, port, wav, frequency)
        return
    show = listing.as_json if json else listing.as_line
    for packet in read_packets(capture, port, say):
        for entry in listing.entries(packet):
            print(show(entry))


def _save_net(capture: Path, port: int | None, path: Path | None, frequency: str | None) -> None:
    from gateway.config import units
    from gateway.lab import wav
    from gateway.wire.formats import read_packets

    if path is None:
        raise UserError("--frequency chooses the net to save. Add --wav FILE.")
    if path.exists() and capture.exists() and path.samefile(capture):
        raise UserError("--wav names the capture itself. Choose another file.")
    if capture.exists() and not capture.is_file():
        raise UserError("--wav reads the capture twice, so it needs a file. Save the capture first.")
    wanted_hz = None if frequency is None else read_flag("--frequency", units.parse_frequency_hz, frequency)
    chosen_hz = wav.choose_net(read_packets(capture, port, say), wanted_hz)
    seconds = wav.save_net(read_packets(capture, port, lambda text: None), chosen_hz, path)
    say(f"Wrote {seconds:.1f} s of {units.format_frequency(chosen_hz)} to {path}.")

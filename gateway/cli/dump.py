"""`longhaul dump`: any supported capture as text, since Wireshark has no SIMNET dissector."""

import re
from pathlib import Path
from typing import Annotated

import typer

from gateway.base.clock import NEVER, to_ns
from gateway.base.errors import UserError
from gateway.cli.errors import read_flag, say


def dump(
    capture: Annotated[
        Path, typer.Argument(help="A capture, a log or a folder, of SIMNET, the 1991 draft or DIS.", show_default=False)
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, with every field.")] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Read only this UDP port, besides raw SIMNET frames.")
    ] = None,
    entity: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Only PDUs that name this id or marking.")
    ] = None,
    kinds: Annotated[
        list[str] | None, typer.Option("--type", metavar="TYPE", help="Only these, such as fire,detonation or 26.")
    ] = None,
    since: Annotated[
        str, typer.Option("--from", metavar="TIME", help="Only from this long after the first packet.")
    ] = "0s",
    until: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Only until this long after it.")] = None,
    wav: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save one radio net's speech, and print no PDUs.")
    ] = None,
    frequency: Annotated[
        str | None, typer.Option(metavar="FREQ", help="Which net, if there are several: 30.5MHz.")
    ] = None,
) -> None:
    """Print the PDUs of a capture, one a line."""
    from gateway.config import selectors, units
    from gateway.wire import listing
    from gateway.wire.formats import read_packets

    if wav or frequency:
        _save_net(capture, port, wav, frequency)
        return
    from_ns = to_ns(read_flag("--from", units.parse_duration_s, since))
    until_ns = NEVER if until is None else to_ns(read_flag("--to", units.parse_duration_s, until))
    if until_ns <= from_ns:
        raise UserError("--to is not after --from. Both count from the first packet, as in --from 90s --to 2min.")
    names = {read_flag("--type", _name_of_type, each) for text in kinds or () for each in text.split(",")}
    chosen = listing.EntityFilter(selectors.entity_or_none(entity), entity.strip()) if entity else None
    show, first_ns = listing.as_json if json else listing.as_line, None
    for packet in read_packets(capture, port, say, with_said=True):
        first_ns = packet.time_ns if first_ns is None else first_ns
        if packet.time_ns - first_ns >= until_ns:
            break
        is_in_time = packet.time_ns - first_ns >= from_ns
        for entry in listing.entries(packet) if is_in_time or chosen else ():
            if (chosen is None or chosen.passes(entry)) and is_in_time and (not names or entry["pdu"] in names):
                print(show(entry))


def _name_of_type(text: str) -> str:
    """A number is a DIS type."""
    from gateway.config.values import nearest
    from gateway.wire.dis1991 import DraftType
    from gateway.wire.pdu_names import NAMES
    from gateway.wire.simnet.collection import CollectionKind
    from gateway.wire.simnet.simulation import SimulationKind

    name = re.sub(r"[\s/-]+", "_", text.strip().lower())
    known = [*NAMES, "private", *(each.name.lower() for each in (*SimulationKind, *CollectionKind, *DraftType))]
    if re.fullmatch(r"[0-9]{1,2}", name) and int(name) < len(NAMES):
        return NAMES[int(name)]
    if name not in known:
        remedy = f"Did you mean {meant}?" if (meant := nearest(name, known)) else "Write it as `dump` prints it."
        raise ValueError(f'"{text}" is not a type of PDU. {remedy}')
    return name


def _save_net(capture: Path, port: int | None, path: Path | None, frequency: str | None) -> None:
    from gateway.config import units
    from gateway.lab import wav
    from gateway.wire.formats import can_be_read_twice, read_packets

    if path is None:
        raise UserError("--frequency chooses the net to save. Add --wav FILE.")
    if path.exists() and capture.exists() and path.samefile(capture):
        raise UserError("--wav names the capture itself. Choose another file.")
    if capture.exists() and not can_be_read_twice(capture):
        raise UserError("--wav reads the capture twice, so it needs a file. Save the capture first.")
    wanted_hz = None if frequency is None else read_flag("--frequency", units.parse_frequency_hz, frequency)
    chosen_hz = wav.choose_net(read_packets(capture, port, say, with_said=True), wanted_hz)
    seconds = wav.save_net(read_packets(capture, port, lambda text: None, with_said=True), chosen_hz, path)
    say(f"Wrote {seconds:.1f} s of {units.format_frequency(chosen_hz)} to {path}.")

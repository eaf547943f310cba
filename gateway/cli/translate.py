"""`longhaul translate`: a capture file in another dialect, with an account of what could not be translated."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.base.errors import UserError
from gateway.base.journal import Journal, printable
from gateway.cli.errors import refuse_overwrite, say

if TYPE_CHECKING:
    from gateway.translation.converter import Converter


To = StrEnum("To", "simnet dis1991 dis4 dis5 dis6 dis7")
Projections = StrEnum("Projections", "utm tangent")
Framings = StrEnum("Framings", "ethernet snap udp")

_TITLES = {"simnet": "SIMNET", "dis1991": "1991 draft", "dis": "DIS"}


def _show_types(wanted: bool) -> None:
    if wanted:
        from gateway.translation.simnet.type_table import SHIPPED

        print(SHIPPED.read_text(), end="")
        raise typer.Exit


def translate(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A pcap or pcapng file. Its dialect is detected.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="The pcap file to write.")],
    to: Annotated[To, typer.Option(case_sensitive=False, help="The dialect to write.")],
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="LAT,LON,HEIGHT", help="Where SIMNET's 0,0,0 is: degrees, and metres above the ellipsoid."
        ),
    ] = None,
    projection: Annotated[
        Projections, typer.Option(case_sensitive=False, help="How the flat terrain lies on the earth.")
    ] = Projections.utm,
    extent: Annotated[
        str | None,
        typer.Option(
            metavar="WEST,SOUTH,EAST,NORTH",
            help="The terrain's edges in SIMNET metres. DIS entities beyond are withheld.",
        ),
    ] = None,
    types: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A type table, whose rows come before the shipped ones.")
    ] = None,
    show_types: Annotated[
        bool,
        typer.Option(
            "--show-types", callback=_show_types, is_eager=True, help="Print the shipped type table and exit."
        ),
    ] = False,
    framing: Annotated[Framings, typer.Option(case_sensitive=False, help="How to write SIMNET.")] = Framings.ethernet,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="The least silence after which a DIS entity leaves SIMNET.")
    ] = "12s",
    map_exercise: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Change an exercise id. May be repeated.")
    ] = None,
    map_site: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Change a site id. May be repeated.")
    ] = None,
    map_type: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OLD=NEW", help="Change a DIS entity type, like 1.1.225.1.1=1.1.222.1.2. May be repeated."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Read only this UDP port, besides raw SIMNET frames.")
    ] = None,
) -> None:
    """Convert a capture between SIMNET, the 1991 draft and DIS versions 4 to 7."""
    from gateway.base.kernel import explaining_compilation
    from gateway.cli import translate_options as options
    from gateway.translation.converter import Converter, Target
    from gateway.translation.simnet.type_table import TypeTable
    from gateway.wire.capture import CaptureWriter
    from gateway.wire.formats import WireFormat, read_packets, write_packet
    from gateway.wire.simnet.ethernet import Framing

    refuse_overwrite(output, source, types)
    dialect, version = (WireFormat(to), 7) if to in (To.simnet, To.dis1991) else (WireFormat.DIS, int(to[-1]))
    target = Target(dialect, version, options.remap(map_exercise, map_site, map_type), options.timeout_ns(timeout))
    terrain = options.read_terrain(origin, projection, extent)
    converter = Converter(target, terrain, TypeTable(types, say), Journal(lambda note: say(note.text)))
    packets = converter.convert(read_packets(source, port, say))
    written = 0
    try:
        with explaining_compilation(say):
            first = list(islice(packets, 1))  # most mistakes show by now, before an existing output is lost
            with CaptureWriter(output) as writer:
                for packet in chain(first, packets):
                    write_packet(writer, packet, Framing(framing))
                    written += 1
    except UserError as error:
        raise UserError(f"{error}\n{output} is incomplete." if written else str(error)) from None
    print("\n".join(map(printable, _account(converter, written, to, output))))


def _account(converter: "Converter", written: int, to: str, output: Path) -> Iterator[str]:
    from gateway.translation.outcomes import Outcome

    read = " and ".join(f"{count:,} of {_TITLES[dialect]}" for dialect, count in converter.read.most_common())
    yield f"Packets read: {read}. Written to {output}: {written:,} of {to}."
    repeats = converter.tally.of(Outcome.ASSOCIATION)
    besides = f", not counting retries and acknowledgements ({repeats:,})" if repeats else ""
    translated, total = converter.tally.of(Outcome.TRANSLATED), converter.tally.total() - repeats
    yield f"PDUs translated: {translated:,} of {total:,}{besides}."
    for heading, tally in (
        ("Not translated:", converter.tally),
        ("Lost in the second step, from DIS:", converter.onward),
    ):
        lost = [
            (key, count)
            for key, count in tally.most_common()
            if key[2] not in (Outcome.TRANSLATED, Outcome.ASSOCIATION)
        ]
        if lost:
            yield heading
        for (dialect, name, outcome), count in lost:
            yield f"{count:>10,}  {_TITLES[dialect]} {name.replace('_', ' ')}: {outcome.value}"

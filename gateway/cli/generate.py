"""`longhaul generate`."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from gateway.base.errors import UserError
from gateway.cli import lan_options as options


def generate(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="The pcap file to write.")] = None,
    entities: Annotated[int, typer.Option(metavar="N", help="How many entities.")] = 100,
    seconds: Annotated[float, typer.Option(metavar="N", help="How long the battle lasts.")] = 60,
    mix: Annotated[str, typer.Option(metavar="NAME", help="ground, tanks, infantry, air or combined.")] = "ground",
    parked: Annotated[str, typer.Option(metavar="SHARE", help="The units that never move.")] = "20%",
    action: Annotated[str, typer.Option(metavar="SHARE", help="Of the rest, those in contact.")] = "30%",
    fire: Annotated[bool, typer.Option(help="Whether units in contact shoot.")] = True,
    nets: Annotated[int, typer.Option(metavar="N", help="Radio nets that carry voice.")] = 0,
    site: Annotated[int, typer.Option(metavar="ID", help="The DIS site id. Give each LAN its own.")] = 1,
    exercise: Annotated[int, typer.Option(metavar="ID", help="The DIS exercise id.")] = 1,
    dis_version: Annotated[int, typer.Option(metavar="N", help="The DIS version, 5 to 7.")] = 7,
    origin: Annotated[str, typer.Option(metavar="LAT,LON", help="The middle of the battle.")] = "37.9,-85.9",
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same battle.")] = 1,
    interface: options.InterfaceOption = None,
    lan_port: options.LanPortOption = None,
    multicast: options.MulticastOption = None,
    to: options.ToOption = None,
    config: options.ConfigOption = None,
    lan: options.LanOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Make a synthetic battle, in a capture file or live on a LAN.

    Name either FILE, or a LAN with --interface, --to or --config.
    """
    from gateway.cli import live
    from gateway.config import units, values
    from gateway.lab.traffic import battle
    from gateway.lab.traffic.scenario import MAX_ENTITIES, MAX_NETS, MIXES

    choice = options.LanChoice(config, lan, interface, lan_port, multicast, to, sending=True)
    if choice.is_given == (file is not None):
        raise UserError("Name one place for the battle: a FILE, or a LAN with --interface, --to or --config.")
    traffic = battle(
        options.in_range("--entities", entities, 1, MAX_ENTITIES),
        options.in_range("--seconds", seconds, 1, options.MAX_SECONDS),
        options.in_range("--seed", seed, 0, options.MAX_SEED),
        mix=options.read_flag("--mix", values.one_of(*MIXES), mix),
        parked=options.read_flag("--parked", units.parse_share, parked),
        action=options.read_flag("--action", units.parse_share, action),
        fire=fire,
        nets=options.in_range("--nets", nets, 0, min(MAX_NETS, -(-entities // 4))),
        site=options.in_range("--site", site, 1, 65534),
        exercise=options.in_range("--exercise", exercise, 1, 255),
        version=options.in_range("--dis-version", dis_version, 5, 7),
        origin=_origin(origin),
        clock_s=0.0 if file else time.time(),
    )
    if file is None:
        live.send(choice.lan(), traffic, f"a synthetic battle of {entities:,} entities")
    else:
        options.refuse_existing(file, overwrite)
        _write(file, traffic)


def _origin(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise UserError(f'--origin "{text}" is not a place. Write latitude and longitude, as in 37.9,-85.9.') from None
    options.in_range("--origin latitude", latitude, -90, 90)
    options.in_range("--origin longitude", longitude, -180, 180)
    return latitude, longitude


def _write(file: Path, traffic: Iterable[tuple[int, bytes]]) -> None:
    from gateway.cli import live
    from gateway.lab.playback import Tally, stop_on_signals
    from gateway.wire.capture import CaptureWriter

    if file.suffix in (".gz", ".pcapng"):
        live.say(f"{file} will be a plain, classic pcap, whatever its name says.")
    tally = Tally()
    with stop_on_signals() as stop, CaptureWriter(file) as writer:
        for time_ns, payload in traffic:
            if stop.requested:
                break
            writer.write(time_ns, payload)
            tally.add(payload)
            tally.elapsed_ns = time_ns
            if not tally.datagrams % 10_000:
                live.show_progress(tally)
    live.finish(f"Wrote {tally} of synthetic battle to {file}.", stop.requested)

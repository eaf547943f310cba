"""`longhaul generate`."""

import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.base.errors import UserError
from gateway.cli import lan_options as options
from gateway.cli.errors import MAX_SECONDS, MAX_SEED, in_range, read_flag, say, show_progress

if TYPE_CHECKING:
    from gateway.config.model import Lan

ORIGIN = "37.9,-85.9"


def generate(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="The pcap file to write.")] = None,
    entities: Annotated[int, typer.Option(metavar="N", help="How many entities.")] = 100,
    seconds: Annotated[float, typer.Option(metavar="N", help="How long the battle lasts.")] = 60,
    mix: Annotated[str, typer.Option(metavar="NAME", help="ground, tanks, infantry, air or combined.")] = "ground",
    parked: Annotated[str, typer.Option(metavar="SHARE", help="The units that never move.")] = "20%",
    action: Annotated[str, typer.Option(metavar="SHARE", help="Of the rest, those in contact.")] = "30%",
    fire: Annotated[bool, typer.Option(help="Whether units in contact shoot.")] = True,
    nets: Annotated[int, typer.Option(metavar="N", help="Radio nets that carry voice.")] = 0,
    speech: Annotated[Path | None, typer.Option(metavar="WAV", help="What the radios say. It implies one net.")] = None,
    site: Annotated[int, typer.Option(metavar="ID", help="The DIS site id. Give each LAN its own.")] = 1,
    exercise: Annotated[int, typer.Option(metavar="ID", help="The DIS exercise id.")] = 1,
    dis_version: Annotated[int, typer.Option(metavar="N", help="The DIS version, 5 to 7.")] = 7,
    origin: Annotated[
        str | None,
        typer.Option(metavar="LAT,LON", help=f"The middle of the battle.  [default: {ORIGIN}, or of a SIMNET LAN]"),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same battle.")] = 1,
    interface: options.InterfaceOption = None,
    lan_port: options.LanPortOption = None,
    multicast: options.MulticastOption = None,
    to: options.ToOption = None,
    config: options.ConfigOption = None,
    lan: options.LanOption = None,
    protocol: options.ProtocolOption = None,
    framing: options.FramingOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Make a synthetic battle, in a capture file or live on a LAN.

    Name either FILE, or a LAN with --interface, --to or --config. In SIMNET, the terrain is the config's,
    or else a UTM grid whose 0,0,0 is at --origin, on the ellipsoid.
    """
    from gateway.cli import live
    from gateway.config import units, values
    from gateway.config.model import Lan
    from gateway.lab.traffic import battle
    from gateway.lab.traffic.emitters import recorded_speech
    from gateway.lab.traffic.scenario import MAX_ENTITIES, MAX_NETS, MIXES

    nets = nets or int(speech is not None)
    choice = options.LanChoice(config, lan, interface, lan_port, multicast, to, True, protocol, framing)
    if choice.is_given == (file is not None):
        raise UserError("Name one place for the battle: a FILE, or a LAN with --interface, --to or --config.")
    chosen = Lan.model_construct(**options.read_dialect(protocol, framing)) if file else choice.lan()
    middle = _middle_of(chosen) if origin is None and chosen.origin else _origin(ORIGIN if origin is None else origin)
    traffic = battle(
        in_range("--entities", entities, 1, MAX_ENTITIES),
        in_range("--seconds", seconds, 1, MAX_SECONDS),
        in_range("--seed", seed, 0, MAX_SEED),
        mix=read_flag("--mix", values.one_of(*MIXES), mix),
        parked=read_flag("--parked", units.parse_share, parked),
        action=read_flag("--action", units.parse_share, action),
        fire=fire,
        nets=in_range("--nets", nets, 0, min(MAX_NETS, -(-entities // 4))),
        speech=recorded_speech(speech) if speech else b"",
        site=in_range("--site", site, 1, 65534),
        exercise=in_range("--exercise", exercise, 1, 255),
        version=in_range("--dis-version", dis_version, 5, 7),
        origin=middle,
        clock_s=0.0 if file else time.time(),
    )
    if chosen.protocol == "simnet":
        if nets or dis_version != 7:
            raise UserError("SIMNET has no radios and no DIS version. Leave out --nets and --dis-version.")
        traffic = _in_simnet(traffic, chosen if chosen.origin else chosen.model_copy(update={"origin": (*middle, 0)}))
    if file is None:
        live.send(chosen, traffic, f"a synthetic battle of {entities:,} entities")
    else:
        options.refuse_existing(file, overwrite)
        _write(file, traffic, chosen)


def _origin(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise UserError(f'--origin "{text}" is not a place. Write latitude and longitude, as in 37.9,-85.9.') from None
    in_range("--origin latitude", latitude, -90, 90)
    in_range("--origin longitude", longitude, -180, 180)
    return latitude, longitude


def _middle_of(lan: "Lan") -> tuple[float, float]:
    import numpy as np

    from gateway.translation.simnet.port import terrain_of
    from gateway.world.geodesy import to_geodetic

    west, south, east, north = lan.extent or (0, 0, 0, 0)
    (location,), _ = terrain_of(lan).to_world(np.array([[(west + east) / 2, (south + north) / 2, 0]]))
    latitude, longitude, _ = to_geodetic(tuple(location))
    return math.degrees(latitude), math.degrees(longitude)


def _in_simnet(traffic: Iterator[tuple[int, bytes]], lan: "Lan") -> Iterator[tuple[int, bytes]]:
    from gateway.base.kernel import compile_now, explaining_compilation
    from gateway.lab.traffic import simnet
    from gateway.translation.simnet.port import terrain_of
    from gateway.translation.simnet.type_table import TypeTable
    from gateway.world.dead_reckoning import reckon_all

    with explaining_compilation(say):
        compile_now(reckon_all)  # or it would stall a live battle when an aircraft first turns
    return simnet.in_simnet(traffic, terrain_of(lan), TypeTable(lan.types))


def _write(file: Path, traffic: Iterable[tuple[int, bytes]], lan: "Lan") -> None:
    from gateway.cli import live
    from gateway.lab.playback import PlaybackCounts, stop_on_signals
    from gateway.wire.capture import CaptureWriter
    from gateway.wire.formats import CapturedPacket, WireFormat, write_packet
    from gateway.wire.simnet.ethernet import Framing

    if file.suffix in (".gz", ".pcapng"):
        say(f"{file} will be a plain, classic pcap, whatever its name says.")
    tally, dialect, framing = PlaybackCounts(), WireFormat(lan.protocol), Framing(lan.framing)
    with stop_on_signals() as stop, CaptureWriter(file) as writer:
        for time_ns, payload in traffic:
            if stop.requested:
                break
            write_packet(writer, CapturedPacket(time_ns, dialect, payload), framing)
            tally.add(payload)
            tally.elapsed_ns = time_ns
            if not tally.datagrams % 10_000:
                show_progress(tally)
    live.finish(f"Wrote {tally} of synthetic battle to {file}.", stop.requested)

"""`longhaul demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.errors import INTERRUPTED, MAX_SEED, in_range, read_flag

MAX_ENTITIES = 20_000
MAX_SECONDS = 3600


def demo(
    entities: Annotated[int, typer.Option(metavar="N", help="How many vehicles.")] = 1000,
    rate: Annotated[str, typer.Option("--rate", metavar="RATE", help="The line's rate.")] = "56kbit",
    delay: Annotated[str, typer.Option(metavar="TIME", help="The line's one-way delay.")] = "50ms",
    loss: Annotated[str, typer.Option(metavar="SHARE", help="The datagrams that the line loses.")] = "0%",
    seconds: Annotated[float, typer.Option(metavar="N", help="How long the battle lasts.")] = 40,
    speech: Annotated[Path | None, typer.Option(metavar="WAV", help="Have four radio nets say this as well.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the battle, and what the line loses.")] = 1,
) -> None:
    """Watch 1,000 vehicles cross a 56 kbit/s line.

    Two real gateways and an emulated line run on loopback, and a synthetic battle is played across. It stops by itself.
    """
    from gateway.config import model, units, values
    from gateway.lab.line import LineSettings

    in_range("--entities", entities, 1, MAX_ENTITIES)
    in_range("--seconds", seconds, 2, MAX_SECONDS)
    in_range("--seed", seed, 0, MAX_SEED)
    line = LineSettings(
        read_flag("--rate", model.read_rate, rate),
        read_flag("--delay", values.within(units.parse_duration_s, "0ms", "2s"), delay),
        loss=read_flag("--loss", values.within(units.parse_share, "0%", "30%"), loss),
    )

    from gateway.lab.demo import show
    from gateway.lab.demo.display import Programme
    from gateway.lab.traffic.emitters import recorded_speech

    if not show.run(Programme(entities, seconds, line, seed, recorded_speech(speech) if speech else b"")):
        raise typer.Exit(INTERRUPTED)

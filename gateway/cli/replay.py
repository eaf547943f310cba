"""`longhaul replay`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from gateway.base.errors import UserError
from gateway.cli import lan_options as options
from gateway.cli.errors import in_range, say

MAX_PASSES = 1_000_000


def replay(
    capture: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A pcap or pcapng file, plain or gzipped.")],
    interface: options.InterfaceOption = None,
    lan_port: options.LanPortOption = None,
    multicast: options.MulticastOption = None,
    to: options.ToOption = None,
    config: options.ConfigOption = None,
    lan: options.LanOption = None,
    framing: options.FramingOption = None,
    speed: Annotated[float, typer.Option(metavar="FACTOR", help="How many times faster than it was recorded.")] = 1.0,
    loop: Annotated[int, typer.Option(metavar="COUNT", help="Play it this many times, with rising timestamps.")] = 1,
    port: Annotated[
        int | None, typer.Option("--port", metavar="PORT", help="Take only this UDP port of the capture.")
    ] = None,
) -> None:
    """Play a capture's DIS or SIMNET traffic onto a LAN.

    Datagrams keep their bytes and their timing. They go to the LAN that you name, never to the capture's addresses.
    """
    from gateway.cli import live
    from gateway.lab.looping import looped
    from gateway.wire.capture import read_datagrams
    from gateway.wire.formats import holds_simnet, read_simnet

    in_range("--speed", speed, 0.01, 1000)
    in_range("--loop", loop, 1, MAX_PASSES)
    if port is not None:
        in_range("--port", port, 1, 65535)
    choice = options.LanChoice(config, lan, interface, lan_port, multicast, to, sending=True)
    chosen, is_simnet = choice.lan(), holds_simnet(capture, port)
    if framing is not None or (is_simnet and config is None):
        chosen = replace(choice, protocol="simnet", framing=framing).lan()
    if is_simnet and chosen.protocol == "dis":
        raise UserError(
            f'{capture} holds SIMNET, and LAN "{chosen.name}" speaks DIS. Convert it first, with `longhaul translate`.'
        )
    if loop > 1 and capture.is_fifo():
        raise UserError(f"{capture} is a pipe, which can be read only once. Save it to a file, or leave --loop out.")
    is_simnet = chosen.protocol == "simnet"
    read = read_simnet if is_simnet else read_datagrams
    first_pass = read(capture, port, say) if is_simnet else read_datagrams(capture, port, say, say)
    later_passes = (read(capture, port, lambda text: None) for _ in range(loop - 1))
    live.send(chosen, looped(chain([first_pass], later_passes), speed, is_simnet), str(capture))

"""`longhaul record`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.base.clock import NEVER, to_ns
from gateway.cli import lan_options as options
from gateway.cli.errors import MAX_SECONDS, in_range, refuse_overwrite, say, show_progress


def record(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The pcap file to write.")],
    interface: options.InterfaceOption = None,
    lan_port: options.LanPortOption = None,
    multicast: options.MulticastOption = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Listen on this IPv4 address.")] = None,
    config: options.ConfigOption = None,
    lan: options.LanOption = None,
    protocol: options.ProtocolOption = None,
    framing: options.FramingOption = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Stop after this long, not at Ctrl-C.")] = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Record a LAN's traffic to a capture file.

    It needs no root, and shares a broadcast or multicast port with simulators and a gateway on the same host.
    Only raw SIMNET needs a privilege, CAP_NET_RAW.
    """
    from gateway.cli import live
    from gateway.config.load import load
    from gateway.lab import playback
    from gateway.wire.capture import CaptureWriter

    limit_ns = NEVER if seconds is None else to_ns(in_range("--seconds", seconds, 0.1, MAX_SECONDS))
    chosen = options.LanChoice(config, lan, interface, lan_port, multicast, listen, False, protocol, framing).lan()
    refuse_overwrite(file, config, config and load(config).site.key)
    options.refuse_existing(file, overwrite)
    with (
        live.open_lan(chosen, sending=False) as sockets,
        playback.stop_on_signals() as stop,
        CaptureWriter(file) as writer,
    ):
        writer.flush()
        say(f"Recording {live.place_of(chosen, sockets, sending=False)}. Ctrl-C stops.")
        tally = playback.record(sockets, writer, limit_ns, stop, show_progress)
    if not tally.datagrams:
        say("Nothing was heard. Check the interface, the port, any multicast group, and the firewall.")
    live.finish(f"Recorded {tally} to {file}.")

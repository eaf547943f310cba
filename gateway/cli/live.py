"""What `record`, `replay` and `generate` show and do while they are on a LAN."""

from collections.abc import Iterator
from itertools import chain

import typer

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Journal, printable
from gateway.base.kernel import explaining_compilation
from gateway.cli.errors import INTERRUPTED, say, show_progress
from gateway.config.model import Lan
from gateway.host.lan.ethernet import EthernetSocket
from gateway.host.lan.opening import open_lan_socket
from gateway.lab.playback import Sockets, play, stop_on_signals


def open_lan(lan: Lan, sending: bool) -> Sockets:
    with explaining_compilation(say):
        return open_lan_socket(lan, Journal(lambda note: say(note.text)), hear=not sending, speak=sending)


def place_of(lan: Lan, sockets: Sockets, sending: bool) -> str:
    if isinstance(sockets, EthernetSocket):
        return f"raw Ethernet on {lan.interface}"
    if sending:
        return "{}:{}".format(*sockets.destinations[0])
    return "{}:{}".format(*sockets.local) + (f" on {lan.interface}" if lan.interface else "")


def send(lan: Lan, traffic: Iterator[tuple[int, bytes]], what: str) -> None:
    with open_lan(lan, sending=True) as sockets:
        if not sockets.counters.up:
            raise UserError("Nothing was sent. Bring that LAN up, or name another.")
        first = next(traffic)  # so that a bad file is explained, and slow set-up is over, before the clock starts
        say(f"Sending {what} to {place_of(lan, sockets, sending=True)}. Ctrl-C stops.")
        with stop_on_signals() as stop:
            tally = play(sockets, chain([first], traffic), stop, show_progress)
    if tally.worst_lag_ns > SECOND:
        say(f"This host or its LAN could not keep the pace, and fell {tally.worst_lag_ns / SECOND:.1f} s behind.")
    if unsent := sum(sockets.counters.unsent.values()):
        raise UserError(f"Of {tally}, {unsent:,} could not be sent. Check the interface and its routes.")
    finish(f"Sent {tally}.", stop.requested)


def finish(summary: str, interrupted: bool = False) -> None:
    show_progress("")
    print(printable(summary))
    if interrupted:
        raise typer.Exit(INTERRUPTED)

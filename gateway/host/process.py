"""The process as its supervisor sees it: its signals, and what it tells systemd (see sd_notify(3))."""

import contextlib
import os
import signal
import socket
import time

from gateway.base.clock import MICROSECOND

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class EarlySignals:
    """For before the gateway is ready, when nothing is queued. A reload is put off until then."""

    def __init__(self) -> None:
        self.wants_reload = False
        signal.signal(signal.SIGHUP, self._put_off)
        for number in STOP_SIGNALS:
            # An exception would not do, since the compiler's callbacks swallow them.
            signal.signal(number, lambda *_: os._exit(0))

    def _put_off(self, *_: object) -> None:
        self.wants_reload = True


def notify(*assignments: str) -> None:
    """Without systemd it does nothing. It never blocks, and never fails."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address.startswith(("/", "@")):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            target = "\0" + address[1:] if address[0] == "@" else address
            sock.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, target)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // MICROSECOND}")


def watchdog_s() -> float | None:
    """How long systemd will wait for a sign of life, if it is watching this process."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 or None if is_ours and microseconds.isdecimal() else None

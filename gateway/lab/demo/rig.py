"""Setting the demo up: kernels, keys, configs, the line, two gateways and their LANs. All of it is on loopback."""

import ctypes
import http.client
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gateway
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.base.kernel import COMPILING
from gateway.config.model import HostPort, Lan
from gateway.host import keys
from gateway.host.lan.udp import UdpLanSocket
from gateway.lab.demo.line import EmulatedLine
from gateway.lab.line import LineSettings
from gateway.lab.playback import Stop

_PR_SET_PDEATHSIG = 1
_GOODBYE_S = 5
_LINES_SHOWN = 8
_prctl = ctypes.CDLL(None).prctl

HOST = "127.0.0.1"

_MAX_START_S = 300  # where no folder can keep the kernels, each gateway compiles its own
_POLL_S = 0.1
_CONFIG = """\
[site]
name = "{site.name}"
key = "{site.name}.pem"
listen = "{host}:{site.wan}"

[[lan]]
listen = "{host}:{site.lan_in}"
send_to = "{host}:{site.lan_out}"

[metrics]
listen = "{host}:{site.metrics}"

[[peer]]
name = "{peer.name}"
fingerprint = "{peer.fingerprint}"
rate = "{rate_bps:.0f}bit"
"""


def _end_with(parent: int) -> None:
    """Runs in the child. It covers what no cleaning up can: a demo that is killed outright."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
    if os.getppid() != parent:
        os._exit(1)


class Child:
    """One of the demo's child processes. It does not outlive the demo."""

    def __init__(self, title: str, arguments: list[str], log: Path) -> None:
        self._title, self._log = title, log
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=Path(gateway.__file__).parents[1],  # so that it imports this very copy of the package
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the demo, which then stops its children in order
                preexec_fn=partial(_end_with, os.getpid()),
            )

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def has_succeeded(self) -> bool:
        """For a child that is meant to end. Raises UserError if it failed."""
        if self._process.poll():
            raise self.failure(f"ended with status {self._process.returncode}")
        return self._process.returncode == 0

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self.failure(f"ended with status {self._process.returncode}")

    def failure(self, what: str) -> UserError:
        lines = self.output.splitlines()[-_LINES_SHOWN:] or ["(nothing)"]
        said = "".join(f"\n  {line}" for line in lines)
        return UserError(f"The demo cannot go on, because {self._title} {what}. It last said:{said}")

    def close(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_GOODBYE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class Stopped(Exception):
    """The user asked to stop before the battle began."""


@dataclass(frozen=True, slots=True)
class _Site:
    name: str
    fingerprint: str
    wan: int
    lan_in: int
    lan_out: int
    metrics: int


@dataclass(frozen=True, slots=True)
class Rig:
    near_lan: UdpLanSocket  # to play into
    far_lan: UdpLanSocket  # to listen on
    line: EmulatedLine
    gateways: tuple[Child, ...]


@contextmanager
def set_up(line: LineSettings, seed: int, stop: Stop, say: Callable[[str], object]) -> Iterator[Rig]:
    """A rig whose link is up. However the block ends, the children are stopped and the folder is removed."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="longhaul-demo-")))
        _compile(folder, stop, say)
        say("Starting two gateways on loopback.")
        emulated = stack.enter_context(closing(EmulatedLine(line, seed)))
        with ExitStack() as reservations:
            near, far = (_new_site(name, folder, reservations) for name in ("near", "far"))
        dialling = f'address = "{HOST}:{emulated.address[1]}"\n'
        gateways = (
            stack.enter_context(closing(_start(near, far, line, folder, dialling))),
            stack.enter_context(closing(_start(far, near, line, folder))),
        )
        arguments = ["-m", "gateway", "console", str(folder / "near.toml")]
        console = stack.enter_context(closing(Child("the console", arguments, folder / "console.log")))
        far_lan = stack.enter_context(loopback_lan(far.lan_out, hear=True))
        near_lan = stack.enter_context(loopback_lan(near.lan_in, hear=False))
        emulated.join((HOST, near.wan), (HOST, far.wan))
        _await_link(gateways, (near, far), stop)
        while not (address := re.search("(http://.*)\n", console.output)):
            console.require_running()
            _pause(stop)
        say(f"To watch in a browser, open {address[1]}")
        yield Rig(near_lan, far_lan, emulated, gateways)


def _compile(folder: Path, stop: Stop, say: Callable[[str], object]) -> None:
    with closing(Child("the compiler", ["-m", "gateway.lab.demo.compiler"], folder / "compile.log")) as compiler:
        said = 0
        while not compiler.has_succeeded():
            for line in re.findall(f"({COMPILING}.*)\n", compiler.output)[said:]:
                say(line[0].upper() + line[1:])
                said += 1
            _pause(stop)


def _pause(stop: Stop) -> None:
    time.sleep(_POLL_S)
    if stop.requested:
        raise Stopped


def _new_site(name: str, folder: Path, reservations: ExitStack) -> _Site:
    def free_port(kind: socket.SocketKind = socket.SOCK_DGRAM) -> int:
        held = reservations.enter_context(socket.socket(socket.AF_INET, kind))
        held.bind((HOST, 0))
        return int(held.getsockname()[1])

    fingerprint = keys.generate(folder / f"{name}.pem")
    return _Site(name, fingerprint, free_port(), free_port(), free_port(), free_port(socket.SOCK_STREAM))


def _start(site: _Site, peer: _Site, line: LineSettings, folder: Path, dialling: str = "") -> Child:
    config = folder / f"{site.name}.toml"
    config.write_text(_CONFIG.format(host=HOST, site=site, peer=peer, rate_bps=line.rate_bps) + dialling)
    return Child(f"the {site.name} gateway", ["-m", "gateway", "run", str(config)], folder / f"{site.name}.log")


def loopback_lan(port: int, hear: bool) -> UdpLanSocket:
    address = HostPort(HOST, port)
    unheard = Journal(lambda note: None)  # advice on tuning this host is beside the point of a demo
    return UdpLanSocket(Lan.model_construct(name="demo", listen=address, send_to=(address,)), unheard, hear, not hear)


def _await_link(gateways: tuple[Child, ...], sites: tuple[_Site, ...], stop: Stop) -> None:
    give_up_s = time.monotonic() + _MAX_START_S
    while not all(map(_sees_its_peer, sites)):
        for each in gateways:
            each.require_running()
        if time.monotonic() > give_up_s:
            raise gateways[0].failure(f"did not reach its peer in {_MAX_START_S} s")
        _pause(stop)


def _sees_its_peer(site: _Site) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, site.metrics, timeout=1)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().splitlines()
    except (OSError, http.client.HTTPException):
        return False
    return any(line.startswith(b"longhaul_peer_up{") and float(line.split()[-1]) == 1 for line in lines)

"""The soak's sites: real gateways on loopback, and the sockets that stand for their simulators."""

import shutil
import signal
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from itertools import cycle
from pathlib import Path

from gateway.cli.asking import ask
from gateway.wire.sending_port import sending_port
from tests.endurance.memory import Footprint
from tests.endurance.reloads import Tables, variants
from tests.support.gateways import Gateway
from tests.support.sockets import free_port, udp

LOOPBACK, OTHER_HOST = "127.0.0.1", "127.0.0.2"


def spelled(address: tuple[str, int]) -> str:
    return "{}:{}".format(*address)


class Host(Gateway):
    """One gateway. `output` gets what it puts on its LAN."""

    def __init__(self, stack: ExitStack, folder: Path, name: str) -> None:
        folder.mkdir()
        self.wan, self.lan = (LOOPBACK, free_port()), (LOOPBACK, free_port())
        super().__init__(stack, folder, name, spelled(self.wan))
        self.output, self._unheard = stack.enter_context(udp()), stack.enter_context(udp())
        self.lans = [{"listen": spelled(self.lan), "send_to": spelled(self.output.getsockname())}]
        self.is_ready = False
        self.reloads: Counter[str] = Counter()
        self.footprint = Footprint()

    def stand_by_for(self, other: "Host") -> None:
        shutil.copy(other.folder / f"{other.name}.pem", self.folder)
        self.site["standby"] = True

    def plan_reloads(self) -> None:
        """Each variant is followed by the first config, and each round by a file that does not parse."""
        first = {"site": self.site, "lan": self.lans, "peer": self.peers, **self.tables}
        second_lan = {"listen": spelled((LOOPBACK, free_port())), "send_to": spelled(self._unheard.getsockname())}
        self._configs = cycle([*(step for each in variants(first, second_lan) for step in (each, first)), None])

    def start(self) -> None:
        super().start()
        self.is_ready, self.reloads, self.footprint = False, Counter(), Footprint()

    def die(self) -> None:
        self.is_ready = False
        with redirect_stdout(None):  # `kill` prints the log
            self.kill()
        self.process = None

    def tell(self, verb: str) -> None:
        ask(self.config, verb)

    def reload(self) -> None:
        if (tables := next(self._configs)) is None:
            self.config.write_text("[site\n")
        else:
            self._adopt(dict(tables))
        self.reloads["failed" if tables is None else "applied"] += 1
        self.process.send_signal(signal.SIGHUP)

    def _adopt(self, tables: Tables) -> None:
        self.site, self.lans, self.peers = tables.pop("site"), tables.pop("lan"), tables.pop("peer")
        self.tables = tables
        self.write_config()


class Lan:
    """All that is said on it reaches each of its hosts. A host's own output comes to the other from the usual port."""

    def __init__(self, stack: ExitStack, *hosts: Host) -> None:
        self.hosts, self._simulator = hosts, stack.enter_context(udp())
        self._other_host = stack.enter_context(udp(OTHER_HOST, sending_port(hosts[0].name), shared=True))

    def say(self, pdu: bytes) -> None:
        for host in self.hosts:
            self._simulator.sendto(pdu, host.lan)

    def take_output(self, speaker: Host) -> bytes:
        pdu = speaker.output.recv(65_535)
        for host in self.hosts:
            if host is not speaker:
                self._other_host.sendto(pdu, host.lan)
        return pdu

"""Real `longhaul run` processes."""

import http.client
import json
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from gateway.host import keys
from tests.support.forks import Fork
from tests.support.namespaces import Host, eventually
from tests.support.sockets import free_port

START_S = 600  # a first start compiles the kernels


class Gateway:
    """Change `site`, `lans` and `peers`, which hold TOML keys, and then `start`."""

    may_fork = False  # the suite allows it. A measurement needs a process that shares nothing

    def __init__(self, stack: ExitStack, folder: Path, name: str, listen: str, host: Host | None = None) -> None:
        self.name, self.folder = name, folder
        self.fingerprint = keys.generate(folder / f"{name}.pem")
        self.site: dict[str, Any] = {"name": name, "key": f"{name}.pem", "listen": listen}
        self.lans: list[dict[str, Any]] = []
        self.peers: list[dict[str, Any]] = []
        self.tables: dict[str, Any] = {}  # any others, by name: each a table or a list of them
        self.metrics_port = 9470 if host else free_port()
        self.process: subprocess.Popen[bytes] | Fork | None = None
        self._host, self._inside = host, host.inside if host else nullcontext
        stack.callback(self.kill)

    def knows(self, other: "Gateway", **peer: Any) -> None:
        self.peers.append({"name": other.name, "fingerprint": other.fingerprint, "rate": "10Mbit", **peer})

    @property
    def config(self) -> Path:
        return self.folder / f"{self.name}.toml"

    def write_config(self) -> None:
        tables = [("[site]", self.site), ("[metrics]", {"listen": f"127.0.0.1:{self.metrics_port}"})]
        tables += [("[[lan]]", lan) for lan in self.lans] + [("[[peer]]", peer) for peer in self.peers]
        for name, value in self.tables.items():
            tables += [(f"[[{name}]]", each) for each in value] if isinstance(value, list) else [(f"[{name}]", value)]
        self.config.write_text("".join(_toml(*table) for table in tables))

    def start(self, environment: dict[str, str] | None = None, *flags: str) -> None:
        """With an `environment`, it always starts from nothing."""
        self.write_config()
        arguments, log = ["run", str(self.config), *flags], self.folder / f"{self.name}.log"
        log.write_bytes(b"")
        if self.may_fork and environment is None:
            self.process = Fork(arguments, log, self._host)
            return
        with self._inside(), open(log, "ab") as file:
            command = [sys.executable, "-m", "gateway", *arguments]
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=environment)

    @property
    def log(self) -> str:
        return (self.folder / f"{self.name}.log").read_text()

    def wait_to_say(self, pattern: str, within_s: float = 30) -> None:
        def said() -> bool:
            ended = self.process.poll() is not None
            found = re.search(pattern, self.log)
            assert found or not ended, f"{self.name} exited with {self.process.returncode}:\n{self.log}"
            return bool(found)

        eventually(said, f"{self.name} to say {pattern!r}", within_s)

    def wait_until_ready(self) -> None:
        self.wait_to_say("is ready", START_S)

    def get(self, page: str) -> tuple[int, str]:
        with self._inside(), closing(http.client.HTTPConnection("127.0.0.1", self.metrics_port, timeout=30)) as client:
            client.request("GET", page)
            response = client.getresponse()
            return response.status, response.read().decode()

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have those labels. The name leaves out `longhaul_`."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == f"longhaul_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def stop(self, request: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(request)
        return self.process.wait(30)

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            for left_behind in re.findall(r"the control socket is (/\S+\.sock)", self.log):
                Path(left_behind).unlink(missing_ok=True)
            print(f"--- {self.name}\n{self.log}")  # pytest shows this if the test failed


def _toml(heading: str, table: dict[str, Any]) -> str:
    keys = "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in table.items() if key != "path" and value is not None
    )
    return heading + "\n" + keys + "".join(_toml("[[peer.path]]", each) for each in table.get("path", ()))


def start(*gateways: Gateway) -> None:
    for gateway in gateways:
        gateway.start()
    for gateway in gateways:
        gateway.wait_until_ready()


def wait_until_linked(*gateways: Gateway) -> None:
    eventually(lambda: all(each.metric("peer_up") == len(each.peers) for each in gateways), "the link to come up")

"""Wireshark as an independent witness."""

import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.support import needs
from tests.support.namespaces import Host, eventually


class Capture:
    """Captures on one interface until it is stopped. The file is ours, since dumpcap may give up its privileges."""

    def __init__(self, stack: ExitStack, host: Host, interface: str, path: Path) -> None:
        self.path = path
        command = [needs.program("dumpcap"), "-q", "-i", interface, "-f", "udp", "-w", "-"]
        with host.inside(), open(path, "wb") as file:
            self._process = stack.enter_context(subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL))
        stack.callback(self._process.kill)
        eventually(lambda: path.stat().st_size, "the capture to begin")

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.wait(30)

    def fields(self, display_filter: str, *names: str) -> list[tuple[str, ...]]:
        command = [needs.program("tshark"), "-n", "-r", "-", "-Y", display_filter, "-T", "fields"]
        command += [f"-e{name}" for name in names]
        result = subprocess.run(command, input=self.path.read_bytes(), capture_output=True, check=True, timeout=120)
        return [tuple(line.split("\t")) for line in result.stdout.decode().splitlines()]

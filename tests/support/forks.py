"""`longhaul` in a process of its own, forked from one that has loaded the kernels. A new one takes seconds to."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

from gateway.__main__ import main
from tests.support.namespaces import Host, enter

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "tests.support.loaded"])


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments: list[str], log: Path, host: Host | None) -> None:
        namespace = host and f"/proc/{os.getpid()}/fd/{host.descriptor}"
        self._process = _CONTEXT.Process(target=_run, args=(arguments, log, namespace, dict(os.environ)))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self) -> int | None:
        return self._process.exitcode

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout_s: float | None = None) -> int:
        self._process.join(timeout_s)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("longhaul", timeout_s)
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def _run(arguments: list[str], log: Path, namespace: str | None, environment: dict[str, str]) -> None:
    with open(log, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if namespace is not None:
        with open(namespace, "rb") as file:
            enter(file.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["longhaul", *arguments]
    main()

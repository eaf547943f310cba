"""The demo's child processes, none of which outlives it."""

import ctypes
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import gateway
from gateway.base.errors import UserError

_PR_SET_PDEATHSIG = 1
_GOODBYE_S = 5
_LINES_SHOWN = 8
_prctl = ctypes.CDLL(None).prctl


def _end_with(parent: int) -> None:
    """Runs in the child. It covers what no cleaning up can: a demo that is killed outright."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
    if os.getppid() != parent:
        os._exit(1)


class Child:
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

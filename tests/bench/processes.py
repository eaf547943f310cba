"""What a process costs, as the kernel counts it."""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

MAX_COMMAND_S = 3600

_libc = ctypes.CDLL(None)


def cpu_s(pid: int) -> float:
    """User and system time of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    if error := _libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def hold_to_core(pid: int, core: int) -> None:
    for thread in os.listdir(f"/proc/{pid}/task"):
        os.sched_setaffinity(int(thread), {core})


def spawn(stack: ExitStack, *command: object) -> int:
    """A process that ends with the stack."""
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process.pid


@dataclass(frozen=True)
class Finished:
    output: str
    wall_s: float
    cpu_s: float
    peak_bytes: int


def longhaul(*arguments: object) -> Finished:
    """Runs a verb to its end, under GNU time. A direct child would inherit this large process's peak memory."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = ["time", "-o", usage.name, "-f", "%U %S %M", sys.executable, "-m", "gateway", *map(str, arguments)]
        began_s = time.monotonic()
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=MAX_COMMAND_S).stdout
        wall_s = time.monotonic() - began_s
        user_s, system_s, peak_kb = map(float, usage.read().split())
    return Finished(output, wall_s, user_s + system_s, int(1024 * peak_kb))

"""tests/deploy/test_install.py runs `systemd-analyze verify`, which needs the program to be installed."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from gateway.host import wan
from gateway.host.lan import receive_sockets
from tests.support import needs, pdus
from tests.support.gateways import wait_until_linked
from tests.support.namespaces import eventually
from tests.system.sites import pair

SYSTEMD = Path(__file__).parents[2] / "deploy/systemd"
UNIT = (SYSTEMD / "longhaul@.service").read_text()


def analyze(*arguments: object) -> str:
    command = [needs.program("systemd-analyze"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("drop_in", ["", (SYSTEMD / "raw-ethernet.conf").read_text()], ids=["plain", "raw"])
def test_the_exposure_is_two_or_less(drop_in, tmp_path):
    (unit := tmp_path / "longhaul@.service").write_text(UNIT + drop_in)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", analyze("security", "--offline=true", unit))[1]) <= 2


def test_the_sysctl_settings_allow_the_buffers_that_the_gateway_asks_for():
    settings = dict(re.findall(r"(?m)^(\S+) = (\d+)", (SYSTEMD / "sysctl.conf").read_text()))
    assert int(settings["net.core.rmem_max"]) >= max(receive_sockets.BUFFER_BYTES, wan.BUFFER_BYTES)
    assert int(settings["net.core.wmem_max"]) >= wan.BUFFER_BYTES


def allowed_calls() -> set[str]:
    blocks = [re.findall(r"(?m)^ *([@\w-]+)$", block) for block in analyze("syscall-filter").split("\n\n")]
    groups = {block[0]: block[1:] for block in blocks if block}

    def calls(names: list[str]) -> set[str]:
        return {call for name in names for call in (calls(groups[name]) if name in groups else [name])}

    allowed, denied = re.findall(r"(?m)^SystemCallFilter=~?(.*)", UNIT)
    return calls(allowed.split()) - calls(denied.split())


def test_a_working_gateway_makes_no_call_that_the_unit_forbids(tmp_path):
    quiet = ",".join(f"?{call}" for call in sorted(allowed_calls() - {"socket", "socketpair"}))
    strace = [needs.program("strace"), "-fqq", "--seccomp-bpf", "-e", f"trace=!{quiet}", "-e", "signal=none"]
    with ExitStack() as stack:
        knox, rucker = pair(stack, tmp_path)
        knox.lans[0]["record"] = "recordings"
        knox.write_config()
        command = [*strace, "-o", tmp_path / "calls", sys.executable, "-m", "gateway", "run", knox.config]
        with open(tmp_path / "knox.log", "wb") as log:
            knox.process = subprocess.Popen(command, stderr=log, start_new_session=True)
        stack.callback(lambda: knox.process.poll() is None and os.killpg(knox.process.pid, signal.SIGKILL))
        rucker.start()
        knox.wait_until_ready()
        rucker.wait_until_ready()
        wait_until_linked(knox, rucker)
        eventually(lambda: knox.say(pdus.tank(1)) or rucker.metric("entities"), "the tank to cross")
        assert knox.reload().status == 0 and knox.status()
        os.killpg(knox.process.pid, signal.SIGTERM)  # strace ignores it, and ends when the gateway does
        assert knox.process.wait(30) == 0
    made = set(re.findall(r"(?m)^\d+ +(\w+)\((AF_\w+)?", (tmp_path / "calls").read_text()))
    # numpy's OpenBLAS asks for a memory policy as it loads, and does not mind being refused.
    assert {call for call, _ in made} <= {"socket", "socketpair", "mbind"}
    families = {family for _, family in made if family}
    assert {"AF_INET", "AF_NETLINK"} <= families <= set(re.search(r"RestrictAddressFamilies=(.*)", UNIT)[1].split())

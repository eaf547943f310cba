import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.cli.in_process import refuses
from tests.support.namespaces import eventually


@contextmanager
def demo(folder: Path, flags: str):
    """Its temporary files go into `folder`."""
    command = [sys.executable, "-m", "gateway", "demo", "--entities", "200", *flags.split()]
    environment = os.environ | {"TMPDIR": str(folder)}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def gateways_of(process: subprocess.Popen) -> list[int]:
    """Waits until both have been started, and the console."""
    assert any("Starting two gateways" in line for line in process.stdout)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    eventually(lambda: len(children.read_text().split()) == 3, "two gateways and the console")
    return [int(pid) for pid in children.read_text().split()]


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_the_demo_carries_its_battle_and_leaves_nothing_behind(tmp_path):
    with demo(tmp_path, "--seconds 5") as process:
        gateways = gateways_of(process)
        said = process.stdout.read()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert "synthetic" in said
    assert "had not filled" not in said
    assert "\x1b" not in said
    assert re.search(r"Entities shown at the far site +200 of 200", said), said
    assert re.search(r"Fire and Detonation delivered +([1-9]\d*) of \1\n", said), said
    assert re.search(r"Position error, moving entities +mean \d", said), said
    relay_kbps, line_kbps = (float(re.search(rf"{row} +([\d.]+) kbit/s", said)[1]) for row in ("would need", "sent"))
    assert 0 < line_kbps < 60 < 250 < relay_kbps
    assert not any(map(is_running, gateways))
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_the_gateways_too(tmp_path):
    with demo(tmp_path, "") as process:
        gateways = gateways_of(process)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "")
    assert not any(map(is_running, gateways))
    assert not list(tmp_path.iterdir())


def test_a_gateway_that_dies_is_reported_and_the_other_is_stopped(tmp_path):
    with demo(tmp_path, "") as process:
        gateways = gateways_of(process)
        os.kill(gateways[0], signal.SIGKILL)
        assert process.wait(60) == 2
        assert "gateway ended with status -9" in process.stderr.read()
    assert not any(map(is_running, gateways))


def test_no_gateway_outlives_a_demo_that_is_killed(tmp_path):
    with demo(tmp_path, "") as process:
        gateways = gateways_of(process)
    eventually(lambda: not any(map(is_running, gateways)), "the gateways to end")


@pytest.mark.parametrize("flags", ["--rate 56", "--loss 100%", "--delay 1h", "--entities 0", "--seconds nan"])
def test_a_bad_flag_is_named_before_anything_starts(flags):
    assert refuses(f"demo {flags}").startswith(flags.split()[0])

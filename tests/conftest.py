"""Set-up for the whole suite."""

import compileall
import ctypes
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

TESTS = Path(__file__).parent
COMPILE = "from gateway.site.site import prepare; prepare()"

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile("steady", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("steady")

# A site's tables are large and mostly untouched. Once one is freed, glibc would take the next from its heap and clear
# all of it, and thousands of simulated sites would then need gigabytes. A fixed threshold keeps them mapped on demand.
M_MMAP_THRESHOLD = -3
ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 500_000)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Fill the kernel cache before the workers start, or each of them and each gateway would compile for itself."""
    config = session.config
    if hasattr(config, "workerinput") or not _runs_everything(config):
        return
    print("Preparing the kernels, which takes a minute or two the first time.", flush=True)
    compileall.compile_dir(TESTS.parent / "gateway", quiet=1)  # even where Python is told to write no bytecode
    result = subprocess.run([sys.executable, "-c", COMPILE], cwd=TESTS.parent, capture_output=True, text=True)
    if result.returncode:
        # The tests that need the kernels fail by themselves, and the others are still worth running.
        print(f"The kernels did not compile:\n{result.stderr}", flush=True)


def _runs_everything(config: pytest.Config) -> bool:
    if any(config.getoption(name, None) for name in ("keyword", "markexpr", "lf", "collectonly")):
        return False
    return any(TESTS.resolve().is_relative_to(Path(argument).resolve()) for argument in config.args)

"""The order of a whole run, which keeps both cores of a small machine busy from start to end.

The kernels are compiled once, beside the tests that need none, and every other test waits for that. The tests that
mostly wait for real time to pass then come first, on one worker, while the other workers compute.
"""

import compileall
import fcntl
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
LOCK = "LONGHAUL_TESTS_COMPILING"  # names a file that is locked until the compiler ends
NO_KERNELS = ("deploy/test_install.py", "link/", "config/", "observe/")
REAL_TIME = (
    "system/test_four_sites.py",
    "system/test_faults.py",
    "grafana/test_queries.py",
    "system/",
    "cli/test_demo.py",
    "host/",
)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if hasattr(config, "workerinput") or not _runs_everything(config):
        return
    print("Most tests wait for the kernels, which take a minute or two to compile the first time.", flush=True)
    compileall.compile_dir(TESTS.parent / "gateway", quiet=1)  # even where Python is told to write no bytecode
    descriptor, os.environ[LOCK] = tempfile.mkstemp()
    config.add_cleanup(lambda: os.unlink(os.environ.pop(LOCK)))
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    # If it fails, the tests that need the kernels fail by themselves, and the others are still worth running.
    compiler = subprocess.Popen(
        [sys.executable, "-c", "import tests.support.loaded"], cwd=TESTS.parent, pass_fds=[descriptor]
    )
    os.close(descriptor)
    config.add_cleanup(compiler.wait)
    config.add_cleanup(compiler.kill)


def _runs_everything(config: pytest.Config) -> bool:
    if any(config.getoption(name, None) for name in ("keyword", "markexpr", "lf", "collectonly")):
        return False
    return any(TESTS.resolve().is_relative_to(Path(argument).resolve()) for argument in config.args)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """xdist deals each worker an equal run of the list, and one that is idle takes from the end of another's."""
    if (workers := int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))) == 1:
        return
    waiting, early = _among(items, REAL_TIME), _among(items, NO_KERNELS)
    placed = {*waiting, *early}
    others, second_share = waiting + [item for item in items if item not in placed], len(items) // workers
    items[:] = others[:second_share] + early + others[second_share:]


def _among(items: list[pytest.Item], places: tuple[str, ...]) -> list[pytest.Item]:
    """In the order of the places."""
    return list(dict.fromkeys(item for place in places for item in items if _is_in(item, place)))


def _is_in(item: pytest.Item, place: str) -> bool:
    return item.nodeid.startswith(f"tests/{place}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if LOCK in os.environ and not any(_is_in(item, place) for place in NO_KERNELS):
        with open(os.environ[LOCK]) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)

"""What a test needs from the machine. Without it the test skips and says why, except in CI, where it fails."""

import os
import shutil
import subprocess
from functools import cache
from typing import NoReturn

import pytest


def lacking(reason: str) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI skips nothing", pytrace=False)
    pytest.skip(reason)


def program(name: str) -> str:
    """The path of a system program. An ordinary user's PATH often leaves out the folders of `ip` and `tc`."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return path or lacking(f"{name} is not installed")


def privilege() -> None:
    """The right to make network namespaces, and to set up interfaces in them."""
    program("unshare")
    if not _can_make_a_namespace():
        lacking("making network namespaces needs root (CAP_SYS_ADMIN and CAP_NET_ADMIN)")


@cache
def _can_make_a_namespace() -> bool:
    trial = ["unshare", "--net", "--mount", program("ip"), "link", "set", "lo", "up"]
    return subprocess.run(trial, capture_output=True, timeout=60).returncode == 0

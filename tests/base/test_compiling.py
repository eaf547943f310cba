import os
import subprocess
import sys

import numba
import pytest

from gateway.base import kernel
from gateway.base.kernel import explaining_compilation


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_compiling_is_explained_once_and_what_is_already_compiled_not_at_all():
    double, said = numba.njit(lambda number: 2 * number), []
    with explaining_compilation(said.append):
        double(1)
        double(1.0)
    with explaining_compilation(said.append):
        double(2)
    assert len(said) == 1 and said[0].startswith("compiling for this machine")


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_a_result_that_cannot_be_kept_is_not_said_to_be(monkeypatch):
    monkeypatch.setattr(kernel, "lasting_roots", list)
    said = []
    with explaining_compilation(said.append):
        numba.njit(lambda: 1)()
    assert "cannot be kept" in said[0]


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_kernel_whose_cached_file_is_empty_is_compiled_again(tmp_path, suffix):
    command = [sys.executable, "-c", "from gateway.host.mmsg import BatchReader; BatchReader()"]
    environment = {"PATH": os.environ["PATH"], "LONGHAUL_CACHE": str(tmp_path)}
    subprocess.run(command, env=environment, check=True)
    (cached,) = tmp_path.rglob(f"*.{suffix}")
    cached.write_bytes(b"")
    subprocess.run(command, env=environment, check=True)
    assert cached.stat().st_size

"""The decorators that compile per-entity loops with numba.

numba's own cache misses an edit to a helper in another module, and raises on a read-only install. So compiled code
goes to a writable folder that is named by a hash of every source file that holds or feeds a kernel.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []

# Kernels allocate nothing, so they do without numba's reference counting, which costs more than their work.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def _kernel_sources() -> set[Path]:
    """The modules that hold kernels, and those that they import, whose constants are compiled in."""
    root, sources = Path(__file__).parents[2], set()
    for path in root.glob("gateway/**/*.py"):
        imports = re.findall(r"^from (gateway[\w.]*) import (\w*)", path.read_text("utf-8"), re.MULTILINE)
        if any(module == __name__ for module, _ in imports):
            names = [name for module, first in imports for name in (module, f"{module}.{first}")]
            sources |= {path, *(root / f"{name.replace('.', '/')}.py" for name in names)}
    return {path for path in sources if path.is_file()}


@cache
def cache_folder() -> Path:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(_kernel_sources()):
        digest.update(path.read_bytes())
    name = digest.hexdigest()[:16]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in (os.environ.get("LONGHAUL_CACHE"), os.path.join(user_cache, "longhaul")):
        if parent and _is_writable(Path(parent, name)):
            return Path(parent, name)
    return Path(tempfile.mkdtemp(prefix="longhaul-"))


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def is_cached() -> bool:
    """Whether an earlier run left compiled kernels, so that this one will start quickly."""
    return bool(numba.config.DISABLE_JIT) or any(cache_folder().rglob("*.nbi"))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Give it the same argument types every time."""
    numba.config.CACHE_DIR = str(cache_folder())
    compiled = numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays an ordinary function."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))

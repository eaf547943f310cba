"""The decorators that compile per-entity loops with numba.

numba's own cache misses an edit to a helper in another module, and raises on a read-only install. So compiled code
goes to a writable folder that is named by a hash of the kernel's module and of all that it imports.
"""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []

# Kernels allocate nothing, so they do without numba's reference counting, which costs more than their work.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's source, and the names of ours that it may import; or nothing, if the name is not a module's."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text("utf-8") if path.is_file() else ""
    imports = re.findall(r"^from (gateway[\w.]*) import (\([^)]*|.*)", source, re.MULTILINE)
    inner = [f"{parent}.{name}" for parent, names in imports for name in re.findall(r"\b[a-z]\w*", names)]
    return source, [parent for parent, _ in imports] + inner


@cache
def _cache_folder(module: str) -> Path:
    sources, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    digest = hashlib.sha256(repr((numba.__version__, numba.config.BOUNDSCHECK, sorted(sources.items()))).encode())
    return cache_root() / digest.hexdigest()[:16]


def lasting_roots() -> list[Path]:
    """Where compiled code should be kept, the best first."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(root) for root in (os.environ.get("LONGHAUL_CACHE"), os.path.join(user_cache, "longhaul")) if root]


@cache
def cache_root() -> Path:
    for root in lasting_roots():
        if _is_writable(root):
            return root
    folder = tempfile.mkdtemp(prefix="longhaul-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


class _Cache(FunctionCache):  # type: ignore[misc]
    """A file that a full disk or a power cut has damaged is a miss, so its kernel is compiled again."""

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            self.flush()
            return None


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Give it the same argument types every time."""
    numba.config.CACHE_DIR = str(_cache_folder(function.__module__))
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays an ordinary function.

    It is inlined, because a call would copy seven words for every array in every tuple of tables.
    """
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))

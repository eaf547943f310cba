"""The decorators that compile per-entity loops with numba. A kernel's annotations say what it is compiled for.

numba's own cache misses an edit to a helper in another module, and raises on a read-only install. So compiled code
goes to a writable folder that is named by a hash of the kernel's module and of all that it imports.
"""

import atexit
import fcntl
import hashlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

from gateway.base import lean_numba
from gateway.base.shortcut import with_shortcut

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []
LEAST_SHARED = 8  # kernels to compile, for a second process to be worth starting
_HERALDS: list["_Herald"] = []
_EXAMPLES: dict[type, Callable[[], object]] = {}

# Kernels allocate nothing, so they do without numba's reference counting, which costs more than their work.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
lean_numba.install()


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
    """Register a function that Python calls, for `compile_all`.

    Each argument is an `int`, `float` or `bool`; an `NDArray` of numbers; an `Annotated[Table, dtype]`, with a 2 after
    the dtype for two dimensions; or a named tuple of tables that has an `example`.
    """
    numba.config.CACHE_DIR = str(_cache_folder(function.__module__))
    compiled = numba.njit(pipeline_class=lean_numba.Pipeline, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    KERNELS.append(compiled)
    annotations = _annotations(function)
    if numba.config.DISABLE_JIT or not any(hasattr(each, "_fields") for each in annotations):
        return cast(Function, compiled)
    arrays = [(place, *kind) for place, each in enumerate(annotations) if (kind := _array_kind(each))]
    return cast(Function, with_shortcut(compiled, arrays, _compiled_entry))


def _compiled_entry(compiled: Any) -> Any:
    return compiled.compile(signature_of(compiled))


def helper(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays an ordinary function.

    It is inlined, because a call would copy seven words for every array in every tuple of tables.
    """
    lean_numba.let_kernels_call(function, _OPTIONS)
    return function


def example(tables: type, make: Callable[[], object]) -> None:
    """Say how to make a named tuple that kernels take, so that they can be compiled for its tables."""
    _EXAMPLES[tables] = make


def compile_all() -> None:
    """Compile each kernel that has been imported, or load it from the cache, so that no traffic waits for that.

    Given a second core, another process compiles from the end of the list, and the two meet in the cache.
    """
    missing = [each for each in KERNELS if not (numba.config.DISABLE_JIT or each.signatures or _is_cached(each))]
    with ExitStack() as stack:
        if len(missing) >= LEAST_SHARED and len(os.sched_getaffinity(0)) > 1:
            stack.callback(_start_assistant(missing[::-1]).wait)
        for done, _ in enumerate(compile_unclaimed(missing), 1):
            for herald in _HERALDS:
                herald.note_progress(max(done, sum(map(_is_cached, missing))) / len(missing))
    for each in KERNELS:
        compile_now(each)


def _is_cached(compiled: Any) -> bool:
    return any(Path(compiled.stats.cache_path).glob(f"*.{compiled.__name__}-*.nbi"))


def _start_assistant(kernels: list[Any]) -> subprocess.Popen[bytes]:
    names = [f"{each.__module__}:{each.__name__}" for each in kernels]
    command = [sys.executable, "-m", "gateway.base.assistant", *names]
    environment = os.environ | {"LONGHAUL_CACHE": str(cache_root())}
    return subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL)


def compile_unclaimed(kernels: list[Any]) -> Iterator[Any]:
    """Yields each that it has compiled. It skips those that another process has, or is at."""
    for each in kernels:
        Path(each.stats.cache_path).mkdir(parents=True, exist_ok=True)
        with open(Path(each.stats.cache_path, f"{each.__name__}.lock"), "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not _is_cached(each):
                compile_now(each)
                yield each


def compile_now(function: Any) -> None:
    if not numba.config.DISABLE_JIT:
        _compiled_entry(getattr(function, "dispatcher", function))


def signature_of(compiled: Any) -> tuple[Any, ...]:
    return tuple(map(_numba_type, _annotations(compiled.py_func)))


def _annotations(function: Any) -> list[Any]:
    return [each.annotation for each in inspect.signature(function).parameters.values()]


def _array_kind(annotation: Any) -> tuple[np.dtype[Any], int] | None:
    """Its dtype and dimensions, if it is an array."""
    if get_origin(annotation) is Annotated:
        dtype, *dimensions = annotation.__metadata__
        return np.dtype(dtype), max(dimensions, default=1)
    if arguments := get_args(annotation):  # those of an NDArray: its shape, and its dtype
        return np.dtype(get_args(arguments[-1])[0]), 1
    return None


@cache
def _numba_type(annotation: Any) -> Any:
    if kind := _array_kind(annotation):
        return numba.typeof(np.zeros((1,) * kind[1], kind[0]))
    return numba.typeof(_EXAMPLES.get(annotation, annotation)())


# Telling the user why a first run is slow.

COMPILING = "compiling for this machine"


class _Herald(event.Listener):  # type: ignore[misc]
    """numba tells it of each function that it compiles, and of none that it loads from the cache."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._has_said, self._fifths = say, False, 0

    def on_start(self, _: object) -> None:
        if not self._has_said:
            self._has_said = True
            self._say(f"{COMPILING}, which can take half a minute. {_fate()}")

    def note_progress(self, share: float) -> None:
        if self._fifths < (fifths := int(5 * share)) < 5:
            self._fifths = fifths
            self._say(f"{COMPILING}: {20 * fifths}% done")

    def on_end(self, _: object) -> None:
        """The user sees the end for themselves."""


def _fate() -> str:
    if cache_root() in lasting_roots():
        return f"The result is kept in {cache_root()}"
    return "The result cannot be kept, so this happens every time. Set LONGHAUL_CACHE to a folder that can be written"


@contextmanager
def explaining_compilation(say: Callable[[str], object]) -> Iterator[None]:
    """Say so as soon as anything in the block has to be compiled, and then how far that has come."""
    _HERALDS.append(herald := _Herald(say))
    try:
        with event.install_listener("numba:compile", herald):
            yield
    finally:
        _HERALDS.remove(herald)

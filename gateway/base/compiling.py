"""Telling the user why a first run is slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from gateway.base.kernel import cache_root, lasting_roots

COMPILING = "compiling for this machine"


class _Herald(event.Listener):  # type: ignore[misc]
    """numba tells it of each function that it compiles, and of none that it loads from the cache."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._has_said = say, False

    def on_start(self, _: object) -> None:
        if not self._has_said:
            self._has_said = True
            self._say(f"{COMPILING}, which can take a minute or two. {_fate()}")

    def on_end(self, _: object) -> None:
        """The user sees the end for themselves."""


def _fate() -> str:
    if cache_root() in lasting_roots():
        return f"The result is kept in {cache_root()}"
    return "The result cannot be kept, so this happens every time. Set LONGHAUL_CACHE to a folder that can be written"


@contextmanager
def explaining_compilation(say: Callable[[str], object]) -> Iterator[None]:
    """Say so once, as soon as anything in the block has to be compiled."""
    with event.install_listener("numba:compile", _Herald(say)):
        yield

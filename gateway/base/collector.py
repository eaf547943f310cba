"""Python's garbage collector, which would spend a quarter of start-up searching modules that never become garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

SELDOM = 50_000  # new objects between two collections

_USUAL = gc.get_threshold()


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Collect seldom for the whole of a command, and not at all at exit."""
    gc.set_threshold(SELDOM)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*_USUAL)


def keep_pauses_short() -> None:
    """Call once started. Start-up leaves so many objects that one full collection would take tens of milliseconds."""
    gc.freeze()
    gc.set_threshold(*_USUAL)

"""Compiling the kernels, without leaving the operator or systemd to wonder at the wait."""

import threading
import time

from gateway.base import kernel
from gateway.base.journal import Journal
from gateway.host import capture_records, mmsg, process
from gateway.site.site import prepare

SLOW_START_S = 3
EXTEND_EVERY_S, EXTEND_BY_S = 5, 60
MAX_EXTENSIONS = 360  # half an hour, after which systemd may take the start as hung


def compile_kernels(journal: Journal) -> None:
    done = threading.Event()
    herald = threading.Thread(target=_explain_the_wait, args=(journal, done, not kernel.is_cached()), daemon=True)
    herald.start()
    try:
        prepare()
        mmsg.Reader()
        mmsg.Writer("0.0.0.0", 0)
        capture_records.prepare()
    finally:
        done.set()
        herald.join()


def _explain_the_wait(journal: Journal, done: threading.Event, is_cold: bool) -> None:
    """A cache may be only part full, so a slow start is explained whatever it looked like."""
    if not is_cold and done.wait(SLOW_START_S):
        return
    text = f"compiling for this machine, which takes about a minute. The result is kept in {kernel.cache_root()}"
    journal.info(time.monotonic_ns(), text)
    for _ in range(MAX_EXTENSIONS):
        process.notify(f"EXTEND_TIMEOUT_USEC={EXTEND_BY_S * 1_000_000}", "STATUS=Compiling for this machine")
        if done.wait(EXTEND_EVERY_S):
            return

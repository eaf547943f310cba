"""Compiling the kernels, without leaving the operator or systemd to wonder at the wait."""

import threading
import time

from gateway.base.journal import Journal
from gateway.base.kernel import explaining_compilation
from gateway.host import mmsg, process, recorder  # noqa: F401 (importing them registers their kernels)
from gateway.host.lan import gatherer, merging  # noqa: F401
from gateway.site.site import prepare

EXTEND_EVERY_S, EXTEND_BY_S = 5, 60
MAX_EXTENSIONS = 360  # half an hour, after which systemd may take the start as hung


def compile_kernels(journal: Journal) -> None:
    done = threading.Event()
    pleader = threading.Thread(target=_ask_for_time, args=(done,), daemon=True)
    pleader.start()
    try:
        with explaining_compilation(lambda text: journal.info(time.monotonic_ns(), text)):
            prepare()
    finally:
        done.set()
        pleader.join()


def _ask_for_time(done: threading.Event) -> None:
    for _ in range(MAX_EXTENSIONS):
        if done.wait(EXTEND_EVERY_S):
            return
        process.notify(f"EXTEND_TIMEOUT_USEC={EXTEND_BY_S * 1_000_000}", "STATUS=Compiling for this machine")

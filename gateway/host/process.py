"""The process as its supervisor sees it: one-line logs on stderr, and a clean exit on request."""

import logging
import os
import signal
import sys
import time

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def log_to_stderr() -> None:
    formatter = logging.Formatter("%(asctime)s.%(msecs)03dZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    logger = logging.getLogger("longhaul")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def exit_at_once_on_request() -> None:
    """For when nothing is queued. An exception would not do, since the compiler's callbacks swallow them."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))

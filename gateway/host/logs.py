"""The log on standard error: one line for each event, at a limited rate, and never in the way of forwarding."""

import contextlib
import json
import logging
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable

from gateway.base.journal import printable

LINES_PER_SECOND, BURST_LINES = 20, 500
MAX_WAITING_LINES = 1000
MAX_CHARACTERS = 4000
FLUSH_S = 2

Layout = Callable[[float, int, str], str]  # from the time, the level and the text

_SYSLOG_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4}


def as_text(time_s: float, level: int, text: str) -> str:
    return f"{_stamp(time_s)} {logging.getLevelName(level)} {text}"


def as_json(time_s: float, level: int, text: str) -> str:
    return json.dumps({"time": _stamp(time_s), "level": logging.getLevelName(level).lower(), "message": text})


def for_journald(time_s: float, level: int, text: str) -> str:
    """The journal adds the time itself, and reads the level from a prefix."""
    return f"<{_SYSLOG_PRIORITIES.get(level, 3)}>{text}"


def _stamp(time_s: float) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(time_s))}.{int(time_s % 1 * 1000):03d}Z"


class LineHandler(logging.Handler):
    """A thread does the writing, since a pipe that nobody reads would otherwise stop the gateway."""

    def __init__(self, descriptor: int, layout: Layout) -> None:
        super().__init__()
        self._descriptor, self._layout = descriptor, layout
        self._lines: queue.Queue[str] = queue.Queue(MAX_WAITING_LINES)
        self._allowance, self._allowed_s, self._left_out = float(BURST_LINES), time.monotonic(), 0
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        now_s = time.monotonic()
        self._allowance = min(self._allowance + (now_s - self._allowed_s) * LINES_PER_SECOND, BURST_LINES)
        self._allowed_s = now_s
        if self._lines.full() or (self._allowance < 1 and record.levelno < logging.ERROR):
            self._left_out += 1
            return
        self._allowance -= 1
        text = printable(record.getMessage()[:MAX_CHARACTERS])
        text += f" ({self._left_out} earlier lines were left out)" if self._left_out else ""
        self._lines.put_nowait(self._layout(record.created, record.levelno, text))
        self._left_out = 0

    def _write(self) -> None:
        while True:
            rest = f"{self._lines.get()}\n".encode()
            with contextlib.suppress(OSError):  # a full disk or a closed terminal is no reason to stop
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
            self._lines.task_done()

    def flush(self) -> None:
        until_s = time.monotonic() + FLUSH_S
        while self._lines.unfinished_tasks and time.monotonic() < until_s:
            time.sleep(0.005)


def log_to_stderr(is_json: bool) -> logging.Logger:
    """Python's own warnings come this way too, and in JSON so does a traceback, so that every line parses."""
    handler = LineHandler(2, as_json if is_json else for_journald if _is_journal(2) else as_text)
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(True)
    logger = logging.getLogger("longhaul")
    logger.setLevel(logging.INFO)
    if is_json:
        sys.excepthook = lambda *error: logger.error(
            "%s", "".join(traceback.format_exception(*error))[-MAX_CHARACTERS:]
        )
    return logger


def flush() -> None:
    for handler in logging.getLogger().handlers:
        handler.flush()


def _is_journal(descriptor: int) -> bool:
    try:
        file = os.fstat(descriptor)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{file.st_dev}:{file.st_ino}"

import json
import logging
import os
import socket
import time

import pytest

from gateway.base.journal import Journal
from gateway.host import compiling, logs, process

HOSTILE = 'a\nb\r\x1b[2J"%s\u2028\udc80'


def log(handler, *texts):
    for text in texts:
        handler.handle(logging.LogRecord("longhaul", logging.WARNING, "", 0, "%s", (text,), None))


@pytest.fixture
def logged(tmp_path):
    def logged(layout, *bursts):
        with open(tmp_path / "log", "wb") as file:
            handler = logs.LineHandler(file.fileno(), layout)
            for texts in bursts:
                log(handler, *texts)
                handler._lines.join()
                time.sleep(2 / logs.LINES_PER_SECOND)
        return (tmp_path / "log").read_text().splitlines()

    return logged


@pytest.mark.parametrize("layout", [logs.as_text, logs.as_json, logs.for_journald])
def test_text_from_outside_stays_one_harmless_line(logged, layout):
    (line,) = logged(layout, [HOSTILE])
    assert line.isprintable()
    assert (json.loads(line)["message"] if layout is logs.as_json else line).endswith(r'a\nb\r\x1b[2J"%s\u2028\udc80')


def test_a_torrent_is_cut_short_and_the_next_line_says_by_how_much(logged):
    lines = logged(logs.for_journald, ["again"] * 3000, ["later"])
    assert len(lines) < 1500 and lines[-1].startswith("<4>later (")
    assert len(lines) + sum(int(line.split("(")[1].split()[0]) for line in lines if "(" in line) == 3001


def test_a_pipe_that_nobody_reads_blocks_nothing():
    reader, writer = os.pipe()
    handler = logs.LineHandler(writer, logs.as_text)
    log(handler, *["x" * 3000] * 200)
    assert handler._lines.unfinished_tasks > 100
    os.close(reader)
    handler._lines.join()
    os.close(writer)


def test_a_cold_compile_keeps_asking_systemd_for_more_time(monkeypatch, stack):
    systemd, told = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)), []
    systemd.bind(f"\0longhaul-cold-{os.getpid()}")
    systemd.settimeout(30)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@longhaul-cold-{os.getpid()}")
    monkeypatch.setattr(compiling, "EXTEND_EVERY_S", 0.01)
    monkeypatch.setattr(compiling, "prepare", lambda: told.extend(systemd.recv(200) for _ in range(3)))
    compiling.compile_kernels(Journal(lambda note: None))
    assert [each.split(b"\n")[0] for each in told] == [b"EXTEND_TIMEOUT_USEC=60000000"] * 3


@pytest.mark.parametrize(
    ("microseconds", "owner", "limit_s"),
    [("2000000", None, 2), ("2000000", "1", None), ("0", None, None), ("x", None, None)],
)
def test_only_a_watchdog_that_is_meant_for_us_is_fed(monkeypatch, microseconds, owner, limit_s):
    monkeypatch.setenv("WATCHDOG_USEC", microseconds)
    monkeypatch.setenv("WATCHDOG_PID", owner or str(os.getpid()))
    assert process.watchdog_s() == limit_s

"""A gateway as systemd sees it."""

import json
import os
import signal
import socket

from tests.system.sites import Site


def test_systemd_is_told_of_each_stage_and_the_log_is_json(stack, tmp_path):
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(name := f"\0longhaul-test-{os.getpid()}")
    systemd.settimeout(30)

    def until(word):
        while word not in (lines := systemd.recv(1000).decode().split("\n")):
            pass
        return lines

    knox = Site(stack, tmp_path, "knox")
    unit = {"NOTIFY_SOCKET": f"@{name[1:]}", "WATCHDOG_USEC": "400000", "RUNTIME_DIRECTORY": str(tmp_path)}
    knox.start(os.environ | unit, "--log-format", "json")
    while "READY=1" not in (lines := systemd.recv(1000).decode().split("\n")):
        assert lines[0].startswith(("EXTEND_TIMEOUT_USEC=", "WATCHDOG=")), lines
    assert knox.get("/healthz")[0] == 200 and len(list(tmp_path.glob("*.sock"))) == 1
    until("WATCHDOG=1")
    knox.config.write_text("[site]\nname = '\x1b'")
    knox.process.send_signal(signal.SIGHUP)
    assert until("RELOADING=1")[1].startswith("MONOTONIC_USEC=")
    until("READY=1")
    knox.process.terminate()
    until("STOPPING=1")
    assert knox.process.wait(30) == 0 and not list(tmp_path.glob("*.sock"))
    events = [json.loads(line) for line in knox.log.splitlines()]
    assert events[-1]["message"] == "stopped"
    assert any(each["level"] == "warning" and "Reload failed" in each["message"] for each in events)


def test_a_mistake_at_the_start_is_json_too(stack, tmp_path):
    knox = Site(stack, tmp_path, "knox")
    knox.site["key"] = "missing.pem"
    knox.start(None, "--log-format", "json")
    assert knox.process.wait(60) == 2
    assert json.loads(knox.log)["level"] == "error" and "no such key file" in knox.log

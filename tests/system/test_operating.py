"""What an operator does to two running gateways. They are started once, and each test leaves them as it found them."""

import copy
import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from gateway.host import keys
from gateway.host.lan.receive_sockets import BUFFER_BYTES
from gateway.wire.capture import read_datagrams
from tests.support import pdus
from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import eventually
from tests.support.sockets import free_port, udp, waiting
from tests.system.sites import pair, shots_at

STRANGER = "sha256:" + "5" * 64


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        sites = pair(stack, tmp_path_factory.mktemp("operating"))
        start(*sites)
        yield sites


@pytest.fixture
def sites(running):
    wait_until_linked(*running)
    saved = [copy.deepcopy((each.site, each.lans, each.peers, each.metrics_port)) for each in running]
    yield running
    for each, settings in zip(running, saved, strict=True):
        each.site, each.lans, each.peers, each.metrics_port = settings
        assert each.reload().status == 0
        waiting(each.simulator, 0.01)


def volley(first, count=5):
    return [pdus.fire(1, 2, number) for number in range(first, first + count)]


def test_status_and_healthz_agree_that_a_peer_is_down(sites):
    knox, _ = sites
    knox.peers.append({"name": "hood", "fingerprint": STRANGER, "rate": "56kbit"})
    assert knox.reload().out == 'Reloaded:\n  peer "hood" was added\n'
    status, out, _ = knox.verb("status")
    assert knox.get("/healthz") == (503, 'fault: peer "hood" is down: it has never connected\n')
    assert status == 3 and 'Fault: peer "hood" is down: it has never connected.' in out
    assert [line.split()[:2] for line in out.splitlines() if line.startswith(("rucker", "hood"))] == [
        ["rucker", "up"],
        ["hood", "DOWN"],
    ]


def test_a_watch_gives_a_line_of_json_each_second_with_the_rates(sites):
    knox, _ = sites
    command = [sys.executable, "-m", "gateway", "status", knox.config, "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            lines = []
            while not any(each["lans"][0]["heard_pdus_per_s"] for each in lines):
                assert len(lines) < 30
                lines.append(json.loads(watch.stdout.readline()))
                for _ in range(5):
                    knox.say(pdus.tank(1))
                    waiting(knox.simulator, 0.05)
        finally:
            watch.kill()
    assert lines[-1]["healthy"] and lines[-1]["fingerprint"] == knox.fingerprint


def test_explain_follows_a_tank_by_marking_and_by_id_and_its_marking_stays_text(sites):
    knox, rucker = sites
    tank = bytearray(pdus.tank((1, 3, 42)))
    tank[129:140] = b"\x1b[2J[red]A1"
    knox.say(tank)
    eventually(lambda: rucker.verb("explain", "1:3:42").status == 0, "the tank to cross")
    here, there = knox.verb("explain", "\x1b[2j[red]a1").out, rucker.verb("explain", "1:3:42").out
    assert 'Entity 1:3:42, marked "\\x1b[2J[red]A1", is in exercise 1.' in here and "\x1b" not in here + there
    assert 'LAN "sim"' in here and 'Site "rucker" sees it: in full detail. Last sent' in here
    assert 'by way of peer "knox"' in there
    assert [knox.verb("explain", query).status for query in ("1:3:43", "", "x" * 65)] == [3, 2, 2]


def test_a_reload_leaves_the_rest_undisturbed_and_loses_no_event(sites, stack):
    knox, rucker = sites
    handshakes, logger = knox.metric("peer_handshakes_total"), stack.enter_context(udp())
    knox.say(*volley(0))
    assert rucker.shots(5) == volley(0)
    new_lan = {"name": "log", "listen": f"127.0.0.1:{free_port()}", "send_to": f"127.0.0.1:{logger.getsockname()[1]}"}
    knox.lans.insert(0, new_lan)
    knox.peers[0]["rate"] = "2Mbit"
    assert knox.reload().out == 'Reloaded:\n  LAN "log" was added\n  peer "rucker" changed: rate\n'
    for first in range(5, 50, 5):
        knox.say(*volley(first))
        knox.process.send_signal(signal.SIGHUP)
    assert rucker.shots(45) == shots_at(logger, 45) == volley(5, 45)
    assert knox.metric("peer_handshakes_total") == handshakes
    assert knox.metric("peer_configured_rate_bytes_per_second") == 250_000


def test_a_bad_file_is_explained_to_the_caller_and_the_old_config_runs_on(sites):
    knox, rucker = sites
    failures = knox.metric("config_reloads_total", outcome="failed")
    knox.config.write_text(knox.config.read_text().replace('"10Mbit"', "10Mbit"))
    status, _, err = knox.verb("reload")
    assert status == 2 and "rate = 10Mbit needs quotes" in err and "still runs its old config" in err
    assert knox.metric("config_reloads_total", outcome="failed") == failures + 1
    assert "warning: the last reload failed" in knox.get("/healthz")[1]
    knox.say(*volley(50))
    assert rucker.shots(5) == volley(50)
    knox.reload()
    assert "reload" not in knox.get("/healthz")[1]


def test_a_socket_that_cannot_open_undoes_the_whole_reload(sites, stack):
    knox, rucker = sites
    free, busy = free_port(), stack.enter_context(udp()).getsockname()[1]
    knox.peers.clear()
    knox.lans += [{"listen": f"127.0.0.1:{port}", "send_to": knox.lans[0]["send_to"]} for port in (free, busy)]
    assert f"127.0.0.1:{busy}: another program holds that port" in knox.reload().err
    udp(port=free).close()
    knox.say(*volley(60))
    assert rucker.shots(5) == volley(60)


def test_every_listener_can_move_in_one_reload(sites, tmp_path):
    knox, rucker = sites
    old_metrics, knox.metrics_port = knox.metrics_port, free_port()
    knox.site |= {"listen": f"127.0.0.1:{free_port()}", "control": str(tmp_path / "moved.sock")}
    assert "[site] changed: listen, control" in knox.reload().out
    knox.say(*volley(70))
    assert rucker.shots(5) == volley(70) and knox.metric("peer_up") == 1
    socket.create_server(("127.0.0.1", old_metrics)).close()
    assert (tmp_path / "moved.sock").is_socket() and knox.verb("reload").status == 0
    del knox.site["control"]
    knox.write_config()
    knox.process.send_signal(signal.SIGHUP)
    eventually(lambda: knox.verb("reload").status == 0, "the socket to move back")
    assert not (tmp_path / "moved.sock").exists()


@pytest.mark.parametrize("who", ["the dialler", "the answerer"])
def test_a_key_is_replaced_without_an_outage(sites, who):
    ours, theirs = sites if who == "the dialler" else reversed(sites)
    first = 100 if who == "the dialler" else 150  # or they would be taken for a relay's copies
    logs, name = [len(each.log) for each in sites], f"{ours.name}-new.pem"
    fingerprint, handshakes = keys.generate(ours.folder / name), theirs.metric("peer_handshakes_total")
    theirs.peers[0]["fingerprint"] = [ours.fingerprint, fingerprint]
    assert theirs.reload().status == 0
    ours.say(*volley(first))
    ours.site["key"] = name
    assert f"the key is now {fingerprint}" in ours.reload().out
    ours.say(*volley(first + 5))
    eventually(lambda: theirs.metric("peer_handshakes_total") > handshakes, "a session with the new key")
    theirs.peers[0]["fingerprint"] = fingerprint
    assert theirs.reload().status == 0
    ours.say(*volley(first + 10))
    assert theirs.shots(15) == volley(first, 15)
    said = "".join(each.log[start:] for each, start in zip(sites, logs, strict=True))
    assert "is down" not in said and "restarted" not in said
    theirs.peers[0]["fingerprint"] = [ours.fingerprint, fingerprint]
    theirs.reload()
    ours.site["key"], handshakes = f"{ours.name}.pem", theirs.metric("peer_handshakes_total")
    ours.reload()
    eventually(lambda: theirs.metric("peer_handshakes_total") > handshakes, "a session with the old key")


def test_a_recording_holds_what_was_heard_and_what_was_sent(sites, tmp_path):
    knox, rucker = sites
    knox.lans[0]["record"] = str(tmp_path / "captures")
    assert knox.reload().status == 0
    knox.say(*volley(200))
    rucker.say(*volley(205))
    knox.shots(5)

    def recorded():
        files = [each for each in (tmp_path / "captures").glob("knox-sim-*.pcap") if each.stat().st_size]
        return [each for file in files for each in read_datagrams(file, warn=print) if each.payload[2] == 2]

    def holds(shot):
        return any(shot in each.read_bytes() for each in (tmp_path / "captures").glob("knox-sim-*.pcap"))

    eventually(lambda: all(map(holds, volley(200, 10))), "the recording")
    assert [each.payload for each in recorded()] == volley(200), "what the gateway said is marked, and left out"


def test_a_stopped_gateway_loses_state_to_a_flood_and_no_shot(sites):
    knox, rucker = sites
    drops, tank = knox.metric("lan_kernel_dropped_datagrams_total"), pdus.tank((9, 9, 9))
    padded = tank + bytes(8000)  # so that fewer fill the buffer
    knox.process.send_signal(signal.SIGSTOP)
    try:
        for shot in volley(300, 50):
            knox.say(*[padded] * (3 * BUFFER_BYTES // len(padded) // 50), shot)
    finally:
        knox.process.send_signal(signal.SIGCONT)
    assert rucker.shots(50) == volley(300, 50)
    eventually(lambda: knox.metric("lan_kernel_dropped_datagrams_total") > drops + 1000, "the drops to be counted")
    assert 'warning: LAN "sim" lost datagrams' in knox.get("/healthz")[1]

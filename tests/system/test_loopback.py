"""Two real gateways on this host."""

import os
import random
import signal
import time

import pytest

from tests.support import needs
from tests.support.gateways import Gateway, start, wait_until_linked
from tests.support.namespaces import eventually
from tests.support.sockets import free_port, take, udp, waiting


class Site(Gateway):
    """A gateway with one simulator."""

    def __init__(self, stack, folder, name, wan_host="127.0.0.1"):
        self.wan_port, self.lan_port, self.simulator = free_port(), free_port(), stack.enter_context(udp())
        super().__init__(stack, folder, name, f"{wan_host}:{self.wan_port}")
        self.lans = [
            {"listen": f"127.0.0.1:{self.lan_port}", "send_to": f"127.0.0.1:{self.simulator.getsockname()[1]}"}
        ]

    def say(self, *payloads):
        for payload in payloads:
            self.simulator.sendto(payload, ("127.0.0.1", self.lan_port))


def pair(stack, folder, wan_host="127.0.0.1", dial="127.0.0.1", **peer):
    knox, rucker = Site(stack, folder, "knox", wan_host), Site(stack, folder, "rucker", wan_host)
    knox.knows(rucker, address=f"{dial}:{rucker.wan_port}", fidelity="exact", **peer)
    rucker.knows(knox, fidelity="exact", **peer)
    return knox, rucker


def noise(seed, *sizes):
    chance = random.Random(seed)
    return [chance.randbytes(size) for size in sizes]


def test_any_datagram_crosses_byte_for_byte_in_both_directions(stack, tmp_path):
    knox, rucker = pair(stack, tmp_path, dial="localhost")
    start(knox, rucker)
    wait_until_linked(knox, rucker)
    outward, inward = noise(1, 0, 1, 65_507, *[144] * 100), noise(2, 8192, 0, *range(100))
    knox.say(*outward)
    rucker.say(*inward)
    assert take(rucker.simulator, len(outward)) == outward
    assert take(knox.simulator, len(inward)) == inward
    assert knox.metric("lan_received_datagrams_total") == len(outward)
    assert knox.get("/healthz") == (200, "ok\n")


def test_sites_join_over_ipv6(stack, tmp_path):
    try:
        udp("::1").close()
    except OSError:
        needs.lacking("loopback has no IPv6 address")
    knox, rucker = pair(stack, tmp_path, "[::1]", "[::1]")
    rucker.peers[0]["address"] = f"[::1]:{knox.wan_port}"  # both dial
    start(knox, rucker)
    wait_until_linked(knox, rucker)
    knox.say(b"over IPv6")
    assert take(rucker.simulator, 1) == [b"over IPv6"]


def test_sigterm_sends_what_is_queued_and_tells_the_peer(stack, tmp_path):
    knox, rucker = pair(stack, tmp_path, rate="512kbit")
    start(knox, rucker)
    wait_until_linked(knox, rucker)
    queued = noise(3, *[1000] * 30)  # half a second of the line
    knox.say(*queued)
    assert knox.stop() == 0
    assert take(rucker.simulator, len(queued)) == queued
    gone = 'fault: peer "knox" is down: it has left or fallen silent\n'
    eventually(lambda: rucker.get("/healthz") == (503, gone), "the goodbye", within_s=2)
    assert rucker.stop(signal.SIGINT) == 0
    assert "Traceback" not in knox.log + rucker.log


def test_a_killed_gateway_rejoins_and_nothing_is_repeated(stack, tmp_path):
    knox, rucker = pair(stack, tmp_path)
    start(knox, rucker)
    wait_until_linked(knox, rucker)
    knox.say(b"before")
    assert take(rucker.simulator, 1) == [b"before"]
    rucker.kill()
    start(rucker)
    wait_until_linked(knox, rucker)
    rucker.say(b"are you there?")
    assert take(knox.simulator, 1) == [b"are you there?"]
    knox.say(b"after")
    assert take(rucker.simulator, 1) + waiting(rucker.simulator) == [b"after"]


def test_a_wrong_fingerprint_is_explained_at_both_ends_and_nothing_crosses(stack, tmp_path):
    knox, rucker = pair(stack, tmp_path)
    rucker.peers[0]["fingerprint"] = "sha256:" + "0" * 64
    start(knox, rucker)
    knox.say(b"let me in")
    rucker.wait_to_say(f"its fingerprint is {knox.fingerprint}")
    knox.wait_to_say(f"refused this site's fingerprint.*{knox.fingerprint}")
    assert knox.metric("peer_up") == rucker.metric("peer_up") == 0
    assert rucker.metric("wan_refused_total") > 0
    assert waiting(rucker.simulator) == []


def test_a_busy_port_is_explained_before_anything_is_compiled(stack, tmp_path):
    knox = pair(stack, tmp_path)[0]
    stack.enter_context(udp(port=knox.wan_port))
    knox.start(os.environ | {"LONGHAUL_CACHE": str(tmp_path / "empty")})
    assert knox.process.wait(60) == 2
    assert f":{knox.wan_port}: another program holds that port" in knox.log
    assert "compiling" not in knox.log and "Traceback" not in knox.log


@pytest.mark.skipif(bool(os.environ.get("NUMBA_DISABLE_JIT")), reason="nothing is compiled")
def test_a_cold_start_says_what_it_is_doing_and_can_be_stopped(stack, tmp_path):
    knox = pair(stack, tmp_path)[0]
    knox.start(os.environ | {"LONGHAUL_CACHE": str(tmp_path / "empty")})
    knox.wait_to_say("compiling for this machine")
    time.sleep(0.3)
    assert knox.stop() == 0
    assert "Traceback" not in knox.log


def test_a_key_that_others_can_read_is_warned_of(stack, tmp_path):
    knox = pair(stack, tmp_path)[0]
    (tmp_path / "knox.pem").chmod(0o644)
    knox.start()
    knox.wait_to_say(r"WARNING .*knox\.pem is open to other users.*chmod 600")

"""`longhaul doctor` on one host, with a real gateway on another, in network namespaces."""

import re
import socket
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from gateway.cli.checks import peers
from tests.cli.in_process import longhaul
from tests.support import pdus
from tests.support.gateways import Gateway, start, wait_until_linked
from tests.support.namespaces import Host, cable
from tests.support.sockets import udp, waiting

STRANGER = "sha256:" + "5" * 64


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with ExitStack() as stack:
        here, there, range_, folder = Host(stack), Host(stack), Host(stack), tmp_path_factory.mktemp("doctor")
        cable((here, "wan0", "10.9.0.1/24"), (there, "wan0", "10.9.0.2/24"))
        cable((here, "eth1", "10.1.0.1/24"), (range_, "eth0", "10.1.0.2/24"))
        there.set("wan0", mtu=1000)  # larger packets vanish, without an ICMP error
        knox, rucker = (
            Gateway(stack, folder, *each) for each in (("knox", "0.0.0.0", here), ("rucker", "0.0.0.0", there))
        )
        rucker.knows(knox, mtu=1000)
        start(rucker)
        with range_.inside():
            speaker = stack.enter_context(udp("10.1.0.2"))
        yield SimpleNamespace(here=here, knox=knox, rucker=rucker, speaker=speaker, folder=folder)


@pytest.fixture
def knox(world):
    world.knox.lans, world.knox.peers, world.knox.site["key"] = [], [], "knox.pem"
    return world.knox


def doctor(world, seconds=0.3):
    world.knox.write_config()
    with world.here.inside():
        return longhaul(f"doctor {world.knox.config} --seconds {seconds}")


@contextmanager
def simulating(world, *streams):
    stop = threading.Event()

    def speak():
        while not stop.wait(0.02):
            for payload, address in streams:
                world.speaker.sendto(payload, address)

    (thread := threading.Thread(target=speak)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def line(out, words):
    (found,) = [each for each in out.splitlines() if words in each]
    return found.strip()


def test_a_peer_is_found_with_its_key_and_a_narrow_path_is_measured(world, knox):
    knox.knows(world.rucker, address="10.9.0.2")
    status, out, _ = doctor(world)
    assert status == 0 and f"as {world.rucker.fingerprint}, and accepts this site's key" in out
    assert line(out, "packets of").startswith("warning") and "Set mtu = 1000" in out
    assert "is up" not in world.rucker.log


def test_each_way_that_a_peer_can_fail_is_told_apart(world, knox, stack, monkeypatch):
    monkeypatch.setattr(peers.PeerProbe, "path_mtu", lambda *_: 1500)
    knox.site["key"] = "other.pem"
    longhaul(f"keygen {world.folder / 'other.pem'}")
    knox.knows(world.rucker, address="10.9.0.2")
    for number, address in enumerate(["10.9.0.2:7401", "10.77.0.1", None]):
        knox.peers.append({"name": f"p{number}", "fingerprint": f"{number}" * 64, "rate": "1Mbit"})
        knox.peers[-1] |= {"address": address} if address else {}
    status, out, _ = doctor(world)
    assert status == 3 and "refused this site's fingerprint" in line(out, '"rucker" answers')
    assert "nothing listens" in line(out, '"p0"') and "unreachable" in line(out, '"p1"')
    assert line(out, '"p2"').startswith("note")
    knox.peers = [{"name": "rucker", "address": "10.9.0.2", "fingerprint": STRANGER, "rate": "1Mbit"}]
    assert f"but as {world.rucker.fingerprint}, which the config does not expect" in doctor(world).out


def test_a_silent_peer_is_a_fault(world, knox, stack, monkeypatch):
    monkeypatch.setattr(peers, "ANSWER_TIMEOUT_S", 0.2)
    with world.here.inside():
        stack.enter_context(udp("10.9.0.1", 7500))
    knox.knows(world.rucker, address="10.9.0.1:7500")
    assert line(doctor(world).out, "does not answer at").startswith("FAULT")


def test_simulators_on_the_wrong_port_or_exercise_are_named(world, knox):
    knox.lans = [{"interface": "eth1"}]
    everyone = "10.1.0.255"
    streams = [(pdus.tank(1), (everyone, 3000)), (pdus.tank(2, exercise=7), (everyone, 3000))]
    with simulating(world, *streams, (pdus.tank(3), (everyone, 3001)), (b"not DIS" * 9, (everyone, 53))):
        out = doctor(world).out
    assert line(out, "exercise 7").startswith("ok") and "has exercises 1 and 7" in out and ":53 " not in out
    assert line(out, ":3001").startswith("warning") and "10.1.0.2 sends DIS 7, exercise 1" in line(out, ":3001")


def test_without_privilege_it_hears_broadcasts_and_takes_nobodys_unicast(world, knox, stack, monkeypatch):
    monkeypatch.setattr(socket, "AF_PACKET", socket.AF_UNSPEC)
    knox.lans = [{"interface": "eth1"}, {"name": "direct", "listen": "10.1.0.1:3005", "send_to": "10.1.0.2"}]
    with world.here.inside():
        holder = stack.enter_context(udp("10.1.0.1", 3005, shared=True))
    with simulating(world, (pdus.tank(1), ("10.1.0.255", 3000)), (pdus.tank(2), ("10.1.0.1", 3005))):
        out = doctor(world).out
    assert 'That is LAN "eth1"' in out and '"direct" could not be listened to' in out and "as root" in out
    assert waiting(holder, 0.01)


def test_only_a_program_that_will_not_share_a_lans_port_is_a_fault(world, knox, stack):
    knox.lans = [{"name": name, "interface": "eth1", "port": port} for name, port in (("polite", 3010), ("rude", 3011))]
    with world.here.inside():
        stack.enter_context(udp("0.0.0.0", 3010, shared=True))
        stack.enter_context(udp("0.0.0.0", 3011))
    assert 'LAN "rude"' in line(doctor(world, 0.1).out, "another program holds that port")


def test_a_tcp_port_that_another_program_holds_is_a_fault(world, knox, stack, monkeypatch):
    monkeypatch.setitem(knox.site, "listen_tcp", "10.9.0.1:4430")
    with world.here.inside():
        stack.enter_context(socket.create_server(("10.9.0.1", 4430)))
    assert "`listen_tcp`" in line(doctor(world, 0.1).out, "cannot listen on TCP 10.9.0.1:4430")


def test_a_missing_interface_and_an_open_key_are_named(world, knox, request):
    knox.lans = [{"interface": "eth9"}]
    (world.folder / "knox.pem").chmod(0o644)
    request.addfinalizer(lambda: (world.folder / "knox.pem").chmod(0o600))
    status, out, _ = doctor(world, 0.1)
    assert status == 3 and line(out, 'no interface "eth9"').startswith("FAULT") and "Run: chmod 600" in out


def test_a_running_link_is_reported_and_is_not_disturbed(world, knox, request, monkeypatch):
    monkeypatch.setattr(peers.PeerProbe, "path_mtu", lambda *_: 1000)
    knox.knows(world.rucker, address="10.9.0.2", mtu=1000)
    start(knox)
    request.addfinalizer(knox.kill)
    wait_until_linked(knox, world.rucker)
    handshakes = world.rucker.metric("peer_handshakes_total")
    status, out, _ = doctor(world)
    assert status == 0 and '"rucker" is linked' in out and "MTU of 1500" in out
    assert world.rucker.metric("peer_handshakes_total") == handshakes
    assert knox.metric("interface_sent_bytes_total", interface="wan0") > 0
    # A copy of the config on another port cannot know of the gateway, and so knocks with the same key.
    (copy := world.folder / "copy.toml").write_text(knox.config.read_text().replace('"0.0.0.0"', '"0.0.0.0:7409"'))
    said = len(world.rucker.log)
    with world.here.inside():
        assert "accepts this site's key" in longhaul(f"doctor {copy}").out
    assert not re.search("is down|restarted|moved", world.rucker.log[said:]) and knox.metric("peer_up") == 1

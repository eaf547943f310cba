"""A new user's host, with a LAN card and a leased line, in network namespaces."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.host.lans import Notes, heard, open_lan
from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import Host, cable, eventually
from tests.support.sockets import take, udp, waiting
from tests.system.topology import TwoSites


@pytest.fixture
def net(stack, tmp_path):
    return TwoSites(stack, tmp_path, 1_000_000)


def longhaul(host: Host, folder: Path, *arguments) -> tuple[int, str]:
    with host.inside():
        done = subprocess.run(
            [sys.executable, "-m", "gateway", *map(str, arguments)], cwd=folder, capture_output=True, text=True
        )
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("trap", ["the LAN has the default route", "the LAN has no carrier", "and no address"])
def test_init_never_takes_the_wan_for_the_lan(net, tmp_path, trap):
    host = net.knox.host
    if trap == "the LAN has the default route":
        with host.netlink() as netlink:
            netlink.route("add", dst="0.0.0.0/0", gateway="10.1.0.2")
    else:
        net.knox.lan.set("eth0", state="down")
        eventually(lambda: not host.is_running("lan0"), "the carrier to go")
    if trap == "and no address":
        host.address("lan0", "10.1.0.1/24", "del")
    status, said = longhaul(host, tmp_path, "init", "new")
    assert status and "lan0" in said and "wan0 (10.0.1.1)" in said and not (tmp_path / "new.toml").exists()
    assert longhaul(host, tmp_path, "init", "new", "--address", "10.0.1.1")[0] == 0
    assert 'interface = "lan0"' in (tmp_path / "new.toml").read_text()


@pytest.mark.parametrize("verb", [["check"], ["doctor", "--seconds", "0.1"]], ids=["check", "doctor"])
def test_a_lan_on_the_way_to_a_peer_is_flagged(net, tmp_path, verb):
    gateway = net.knox.gateway
    for interface in "wan0", "lan0":
        gateway.lans[0]["interface"] = interface
        gateway.write_config()
        said = longhaul(net.knox.host, tmp_path, *verb, gateway.config)[1]
        assert ('which leads to peer "rucker"' in said) == (interface == "wan0"), said


def test_a_wildcard_listener_takes_nothing_from_the_wan(stack, net):
    notes = Notes()
    with net.router.inside():
        stranger = stack.enter_context(udp("0.0.0.0"))
    with net.knox.lan.inside():
        simulator = stack.enter_context(udp("0.0.0.0"))
    with net.knox.host.inside():
        lan = open_lan(stack, notes, listen="0.0.0.0:3000", send_to="10.1.0.2:3000")
        local = stack.enter_context(udp("0.0.0.0"))
        for address in "10.0.1.1", "10.0.1.255":
            stranger.sendto(b"from the WAN", (address, 3000))
        simulator.sendto(b"from the LAN", ("10.1.0.1", 3000))
        for address in "127.0.0.1", "10.0.1.1":
            local.sendto(b"from this host", (address, 3000))
        assert heard(lan, 3) == [b"from the LAN", b"from this host", b"from this host"]
    assert lan.counters.foreign == 2 and notes.said("from 10.0.1.254 on wan0")


@pytest.mark.parametrize("simulator_is_first", [True, False])
def test_a_simulator_on_the_gateways_host_keeps_its_unicast(stack, simulator_is_first):
    host, other = Host(stack), Host(stack)
    cable((host, "eth1", "10.1.0.1/24"), (other, "eth0", "10.1.0.2/24"))
    with other.inside():
        speaker = stack.enter_context(udp("10.1.0.2"))
    with host.inside():
        host.address("eth1", "10.7.0.1/24")
        other.address("eth0", "10.7.0.2/24")
        simulator = udp("0.0.0.0", 3000, shared=True) if simulator_is_first else None
        lan = open_lan(stack, interface="eth1")
        speaker.sendto(b"before", ("10.1.0.255", 3000))
        simulator = stack.enter_context(simulator or udp("0.0.0.0", 3000, shared=True))
        lan.refresh()
        assert heard(lan, 1) == [b"before"]
        waiting(simulator)
        for address in "10.1.0.1", "10.1.0.255", "10.7.0.255", "255.255.255.255":
            speaker.sendto(address.encode(), (address, 3000))
        assert take(simulator, 4) == [b"10.1.0.1", b"10.1.0.255", b"10.7.0.255", b"255.255.255.255"]
        assert heard(lan, 3) == [b"10.1.0.255", b"10.7.0.255", b"255.255.255.255"]
        simulator.close()
        lan.refresh()
        speaker.sendto(b"ours now", ("10.1.0.1", 3000))
        assert heard(lan, 1) == [b"ours now"]


def test_a_program_that_shares_a_unicast_port_is_a_fault_while_it_runs(net):
    gateway = net.knox.gateway
    gateway.lans[0] = {"listen": "10.1.0.1:3000", "send_to": "10.1.0.2:3000"}
    start(*net.gateways)
    wait_until_linked(*net.gateways)
    assert gateway.metric("healthy") == 1
    with net.knox.host.inside(), udp("0.0.0.0", 3000, shared=True):
        eventually(lambda: "shares its port" in gateway.get("/healthz")[1], "the fault")
        assert gateway.metric("healthy") == 0
    eventually(lambda: gateway.metric("healthy") == 1, "the fault to end")


def test_a_key_that_the_peer_refuses_is_a_fault_though_the_link_lasts(net, tmp_path):
    gateway, host = net.knox.gateway, net.knox.host
    start(*net.gateways)
    wait_until_linked(*net.gateways)
    longhaul(host, tmp_path, "keygen", "other.pem")
    (tmp_path / "other.pem").replace(gateway.config.with_suffix(".pem"))
    assert longhaul(host, tmp_path, "reload", gateway.config)[0] == 0
    eventually(lambda: time.sleep(0.2) or "refuses this site's new key" in gateway.get("/healthz")[1], "the fault")
    status, said = longhaul(host, tmp_path, "doctor", "--seconds", "0.1", gateway.config)
    assert status and "refuses this site's new key" in said and "Each accepts" not in said
    assert gateway.metric("peer_up") == 1


def test_init_stops_while_the_lan_card_is_not_set_up(net, tmp_path):
    net.knox.host.address("lan0", "10.1.0.1/24", "del")
    net.knox.host.set("lan0", state="down")
    status, said = longhaul(net.knox.host, tmp_path, "init", "new")
    assert status and "lan0 (no IPv4 address)" in said


@pytest.mark.parametrize("trap", ["the LAN goes down", "the WAN borrows its address"])
def test_a_wildcard_listener_does_not_follow_its_simulators_onto_the_wan(stack, net, trap):
    host = net.knox.host
    with host.netlink() as netlink:
        netlink.route("add", dst="0.0.0.0/0", gateway="10.0.1.254")
    with net.router.inside():
        stranger = stack.enter_context(udp("0.0.0.0"))
    with host.inside():
        lan = open_lan(stack, listen="0.0.0.0:3000", send_to="10.1.0.2:3000")
        host.set("lan0", state="down") if trap == "the LAN goes down" else host.address("wan0", "10.1.0.1/32")
        lan.refresh()
        stranger.sendto(b"from the WAN", ("10.0.1.1", 3000))
        assert (heard(lan), lan.counters.foreign, lan.counters.up) == ([], 1, trap != "the LAN goes down")

import re
import tomllib
from pathlib import Path

import pytest

from gateway.base.errors import UserError
from gateway.cli.this_host import guess_address, pick_lan
from gateway.config.addresses import HostPort
from gateway.config.load import load
from gateway.host import keys
from gateway.host.interfaces import Interface
from tests.cli.in_process import longhaul, refuses, succeeds


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paste(block: str, name: str) -> None:
    with open(name, "a", encoding="utf-8") as file:
        file.write(block)


def files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_two_new_sites_know_each_other_once_their_blocks_are_swapped():
    knox_block = succeeds("init knox --interface lo --address 203.0.113.7 --listen 0.0.0.0:7401 --rate '56 kbps'")
    paste(succeeds("init rucker --interface lo --address gw.example.org"), "knox.toml")
    paste(knox_block, "rucker.toml")
    (rucker,), (knox,) = load(Path("knox.toml")).peers, load(Path("rucker.toml")).peers
    assert (knox.name, knox.address, knox.rate_bps) == ("knox", ("203.0.113.7", 7401), 56_000)
    assert knox.fingerprint == keys.load(Path("knox.pem")).fingerprint
    assert rucker.fingerprint == keys.load(Path("rucker.pem")).fingerprint
    assert "Warnings" not in succeeds("check knox.toml") + succeeds("check rucker.toml")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--interface lo --port 3005", "broadcasts to 127.255.255.255:3005"),
        ("--interface lo --multicast 239.1.2.3", "in group 239.1.2.3:3000 on lo"),
        ("--lan-listen 127.0.0.1 --send-to 127.0.0.1:3001 --send-to 127.0.0.1:3002", "127.0.0.1:3001, 127.0.0.1:3002"),
    ],
)
def test_each_kind_of_lan_passes_check(flags, said):
    succeeds(f"init knox {flags}")
    assert said in succeeds("check knox.toml")


def test_every_setting_that_is_commented_out_works_once_it_is_let_in():
    succeeds("init knox --interface lo")
    options = re.sub(r"(?m)^# (\w+ = |\[\w+\]$)", r"\1", Path("knox.toml").read_text())
    block = succeeds("init rucker --interface lo --address 203.0.113.7")
    Path("knox.toml").write_text(options.replace("# The other sites.", block + "# The other sites."))
    config = load(Path("knox.toml"))
    assert (config.lans[0].multicast, config.peers[0].fidelity, config.peers[0].adapt) == ("239.1.2.3", "exact", False)
    assert config.interest.far_m


def test_two_sites_on_ipv6_need_nothing_but_their_addresses(monkeypatch):
    monkeypatch.setattr("gateway.cli.this_host.lacks_address", lambda _: False)  # this host may have IPv6 turned off
    succeeds("init knox --interface lo --address 2001:db8::7")
    paste(succeeds("init rucker --interface lo --address 2001:db8::20"), "knox.toml")
    assert "Dials [2001:db8::20]:7400" in succeeds("check knox.toml")


def test_a_path_puts_both_files_in_its_folder():
    Path("etc").mkdir()
    succeeds("init 'etc/Fort Knox.toml' --interface lo")
    site = load(Path("etc/Fort Knox.toml")).site
    assert (site.name, site.key.exists()) == ("Fort Knox", True)


def test_without_a_name_the_site_is_named_after_the_host(monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "gw-1.example.org")
    succeeds("init --interface lo")
    assert sorted(files()) == ["gw-1.pem", "gw-1.toml"]


def test_a_second_init_changes_nothing():
    succeeds("init knox --interface lo")
    before = files()
    assert "already exists" in refuses("init knox --interface lo --port 3001")
    assert files() == before


def test_a_key_that_is_already_there_is_used():
    fingerprint = succeeds("keygen knox.pem").strip()
    assert tomllib.loads(succeeds("init knox --interface lo"))["peer"][0]["fingerprint"] == fingerprint


def test_a_bad_key_that_is_already_there_is_left_alone():
    Path("knox.pem").write_bytes(b"notes")
    assert "no private key" in refuses("init knox --interface lo")
    assert files() == {"knox.pem": b"notes"}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("knox --interface nonesuch0", "lo (127.0.0.1)"),
        ("knox --interface lo --rate 56", '--rate "56" has no unit'),
        ("knox --interface lo --port 7400", "also the tunnel's"),
        ("knox --interface lo --listen 203.0.113.7", "not an address of this host"),
        ("knox --lan-listen 127.0.0.1", "needs both"),
        ("knox --lan-listen 127.0.0.1 --send-to 127.0.0.1", "would loop"),
        ("knox --interface lo --lan-listen 127.0.0.1 --send-to 127.0.0.1:3001", "cannot go with"),
        ("'a\"b' --interface lo", "cannot be a name"),
        ("'' --interface lo", "cannot be a name"),
        ("nowhere/knox --interface lo", "its folder exists"),
    ],
)
def test_a_bad_flag_is_explained_and_nothing_is_written(arguments, advice):
    assert advice in refuses(f"init {arguments}")
    assert files() == {}


def host(*names: str) -> dict[str, Interface]:
    return {
        name: Interface(name, n, True, 1500, f"10.{n}.0.1", f"10.{n}.0.255") for n, name in enumerate(("lo", *names))
    }


@pytest.mark.parametrize(
    ("names", "tunnel", "picked"),
    [(["eth0"], (), "eth0"), (["eth0"], {1}, "eth0"), (["eth0", "eth1", "docker0"], {1}, "eth1")],
)
def test_the_lan_is_the_only_network_or_the_one_without_the_tunnel(names, tunnel, picked):
    assert pick_lan(host(*names), tunnel).name == picked


def test_several_likely_networks_are_listed_and_none_is_picked():
    with pytest.raises(UserError, match=r"eth1 \(10.2.0.1\), eth2 \(10.3.0.1\).*--interface"):
        pick_lan(host("eth0", "eth1", "eth2"), {1})


def test_a_host_with_no_network_gets_a_lan_on_loopback(monkeypatch):
    monkeypatch.setattr("gateway.cli.new_site.read_interfaces", host)
    assert "No network is up" in longhaul("init knox").err
    assert load(Path("knox.toml")).lans[0].listen == ("127.0.0.1", 3000)


@pytest.mark.parametrize(("default_routes", "guess"), [({2}, ("10.2.0.1", 7400)), (set(), None)])
def test_the_address_for_peers_is_guessed_only_from_the_way_out(default_routes, guess):
    assert guess_address(HostPort("0.0.0.0", 7400), host("eth0", "eth1"), default_routes) == guess

import socket
import tomllib
from pathlib import Path

import pytest

from gateway.host.interfaces import Interface
from tests.cli.in_process import refuses, succeeds
from tests.config.samples import FINGERPRINT, KNOX, changed, with_lan

EXAMPLES = sorted((Path(__file__).parents[2] / "deploy/examples").glob("*.toml"))


@pytest.fixture(autouse=True)
def own_fingerprint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return succeeds("keygen knox.pem").strip()


def check(text: str) -> str:
    Path("site.toml").write_text(text)
    return "check site.toml"


def words(text: str) -> str:
    return " ".join(succeeds(check(text)).split())


def test_check_says_what_the_gateway_would_do(own_fingerprint):
    said = words(KNOX + 'fidelity = "exact"\nadapt = false')
    for part in ("Dials 203.0.113.7:7400", "at most 56kbit/s", "trusts the line", "byte for byte", own_fingerprint):
        assert part in said


def test_the_peer_block_alone_is_toml(own_fingerprint):
    block = tomllib.loads(succeeds(check(changed("[site]", '[site]\nlisten = "127.0.0.1"')) + " --peer-block"))
    peer = {"name": "knox", "address": "127.0.0.1:7400", "fingerprint": own_fingerprint, "rate": "56kbit"}
    assert block == {"peer": [peer]}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (KNOX.partition("[[peer]]")[0], "Nothing would be carried yet"),
        (changed('[[lan]]\ninterface = "lo"', ""), "Add a [[lan]]"),
        (KNOX.partition("[[peer]]")[0] + '[[lan]]\ninterface = "lo"\nport = 1\nchannel = "radio"', "alone on channel"),
        (KNOX + '[metrics]\nlisten = "0.0.0.0"', "Other hosts can read the metrics"),
        (KNOX + 'fidelity = "exact"\n[[priority]]\nrank = "low"\npdu_type = 20', "priorities have no effect"),
    ],
    ids=range(5),
)
def test_a_doubtful_config_passes_with_a_warning(text, warning):
    assert warning in words(text).partition("Warnings")[2]


def test_a_key_that_anyone_can_read_gets_a_warning():
    Path("knox.pem").chmod(0o644)
    assert "chmod 600 knox.pem" in words(KNOX)


@pytest.mark.parametrize(
    ("text", "place", "advice"),
    [
        (changed("knox.pem", "lost.pem"), "site.toml:3: site: ", "longhaul keygen lost.pem"),
        (with_lan('interface = "nonesuch0"'), "site.toml:6: lan 1: ", "lo (127.0.0.1)"),
        (with_lan('listen = "203.0.113.9"\nsend_to = "127.0.0.1:1"'), "site.toml:6: ", "not an address of this host"),
        (changed("[site]", '[site]\nlisten_tcp = "203.0.113.9"'), "site.toml:2: site: listen_tcp", "not an address"),
        (KNOX + "mtu = 1", "site.toml:13: ", "out of range"),
    ],
    ids=["key", "interface", "address", "tcp", "value"],
)
def test_what_would_stop_the_gateway_stops_check_at_its_line(text, place, advice):
    message = refuses(check(text))
    assert message.startswith(place) and advice in message


def test_pasting_the_sites_own_block_is_caught(own_fingerprint):
    message = refuses(check(changed(FINGERPRINT, own_fingerprint.upper())))
    assert message.startswith('site.toml:11: peer "rucker": the fingerprint is this site\'s own')


def test_check_works_beside_a_gateway_that_holds_the_port():
    with socket.socket(type=socket.SOCK_DGRAM) as gateway:
        gateway.bind(("127.0.0.1", 0))
        assert "is valid" in words(changed("[site]", f'[site]\nlisten = "127.0.0.1:{gateway.getsockname()[1]}"'))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_passes_once_it_has_a_key_and_an_interface(example):
    Path("knox.pem").rename(f"{example.stem}.pem")
    said = words(example.read_text().replace('"eth1"', '"lo"'))
    assert "is valid" in said and "Warnings" not in said


def test_the_interest_is_described():
    assert "Interest" in words(KNOX + '[interest]\nnear = "7km"\nfar = "15km"\n').partition("7km")[0]


def test_a_peer_at_this_hosts_own_address_gets_a_warning(monkeypatch):
    host = {"lo": Interface("lo", 1, True, 1500, "203.0.113.7", "203.0.113.255")}
    monkeypatch.setattr("gateway.cli.this_host.read_interfaces", lambda: host)
    assert "203.0.113.7:7400, which is this gateway" in words(KNOX)
    assert "Warnings" not in words(changed('"203.0.113.7"', '"203.0.113.7:7401"'))


def test_a_rate_that_nobody_gave_is_called_a_guess():
    def rate_line(arguments: str) -> str:
        return succeeds(arguments).splitlines()[-1]

    assert "a guess" in rate_line("init a --interface lo") and "a guess" in rate_line("check a.toml")
    assert "a guess" not in rate_line("init b --interface lo --rate 1Mbit") + rate_line(check(KNOX))


@pytest.mark.parametrize("verb", ["check", "doctor", "status", "reload"])
def test_a_sites_name_in_place_of_its_file_gets_the_files_name(verb):
    Path("knox.toml").write_text(KNOX)
    assert refuses(f"{verb} knox").endswith("Did you mean knox.toml?\n")


def test_a_spoke_a_second_key_and_a_chosen_socket_are_described():
    second = "sha256:" + "cd" * 32
    text = changed(f'"{FINGERPRINT}"', f'["{FINGERPRINT}", "{second}"]').replace("[site]", '[site]\ncontrol = "k.sock"')
    said = words(text + "spoke = true")
    assert f"{FINGERPRINT} or {second}" in said and "Is its hub" in said and "k.sock" in said

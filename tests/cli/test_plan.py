import os

import pytest

from tests.cli.in_process import longhaul, refuses
from tests.lab.plan.planning import SHOTS, planned, saved

PEER = '[[peer]]\nname = "{}"\nfingerprint = "sha256:{}"\nrate = "{}"\n'
CONFIG = (
    '[site]\nname = "knox"\nkey = "knox.pem"\n[[lan]]\ninterface = "eth9"\n'
    + PEER.format("rucker", "1" * 64, "128kbit")
    + PEER.format("benning", "2" * 64, "64kbit")
    + 'fidelity = "exact"\noverhead = 200\n'
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "in.pcap", SHOTS[:4])
    (tmp_path / "knox.toml").write_text(CONFIG)
    return tmp_path


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--rate 56kbit"),
        ("--rate 56", '--rate "56" has no unit'),
        ("--rate ''", "is not a rate"),
        ("--rate 1,544kbit", '"1544kbit"'),
        ("--rate 1bit", "out of range"),
        ("--rate " + ",".join(f"{n}Mbit" for n in range(1, 14)), "at most 12"),
        ("--rate 56kbit --delay 50", '--delay "50" has no unit'),
        ("--rate 56kbit --jitter 1h", "out of range"),
        ("--rate 56kbit --loss 0.05", "--loss"),
        ("--rate 56kbit --outage 10s", "30s-40s"),
        ("--rate 56kbit --outage 10-20s", "has no unit"),
        ("--rate 56kbit --outage 20s-10s", "does not end after it begins"),
        ("--rate 56kbit --outage 1s+99h", "24 hours"),
        ("--rate 56kbit --bottleneck 64kbit", "not below"),
        ("--rate 56kbit --bottleneck 32kbit@", "not a span"),
        ("--rate 56kbit,64kbit --write far.pcap", "one --rate"),
        ("--rate 56kbit --port 3001", "3000"),
        ("--rate 56kbit --far-capture none.pcap", "none.pcap"),
        ("--rate 56kbit --html nowhere/plan.html", "folder exists"),
        ("--rate 56kbit --html .", "not a folder"),
        ("--rate 56kbit --peer rucker", "--config"),
        ("--config knox.toml", "rucker, benning"),
        ("--config knox.toml --peer ruker", "rucker, benning"),
    ],
)
def test_a_mistake_gets_one_message(options, words):
    assert words in refuses(f"plan in.pcap {options}")


@pytest.mark.parametrize(
    "options",
    [
        "--write in.pcap",
        "--html ./link.pcap",
        "--far-capture other.pcap --write other.pcap",
        "--write both --html both",
        "--config knox.toml --peer rucker --html knox.toml",
        "--config knox.toml --peer rucker --write knox.pem",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(folder, options):
    os.link("in.pcap", "link.pcap")
    saved(folder / "other.pcap", SHOTS)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "would overwrite" in refuses(f"plan in.pcap --rate 56kbit {options}")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_bad_capture_leaves_an_earlier_output_alone(folder):
    (folder / "far.pcap").write_text("earlier")
    assert "knox.toml" in refuses("plan knox.toml --rate 56kbit --write far.pcap")
    assert (folder / "far.pcap").read_text() == "earlier"


def test_a_full_disk_is_named():
    result = longhaul("plan in.pcap --rate 56kbit --json --html /dev/full")
    assert (result.status, result.out) == (2, "")
    assert "/dev/full: cannot write the page" in result.err


def test_a_pipe_cannot_serve_several_rates():
    os.mkfifo("pipe")
    assert "only once" in refuses("plan pipe --rate 56kbit,64kbit")


def test_a_config_supplies_the_rate_and_the_settings_of_the_chosen_peer():
    answer = planned("in.pcap", "--config knox.toml --peer benning")
    assert (answer["rate_bps"], answer["fidelity"]) == (64_000, "exact")
    assert answer["wan_bytes"] > 250 * answer["wan_datagrams"]


def test_flags_outrank_the_config():
    answer = planned("in.pcap", "--config knox.toml --peer benning --rate 1Mbit --fidelity standard")
    assert (answer["rate_bps"], answer["fidelity"]) == (1_000_000, "standard")

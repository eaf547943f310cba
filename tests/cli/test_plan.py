import json
import os

import pytest

from tests.cli.in_process import longhaul, refuses, succeeds
from tests.lab.plan.planning import SHOTS, planned, saved
from tests.support import pdus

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


def test_an_exercise_file_is_judged_link_by_link(folder):
    for name, keys in {"hub": "--rate 1Mbit", "a": "--rate 56kbit --hub hub", "b": "--rate 9.6kbit --hub hub"}.items():
        lan = f"--lan-listen 127.0.0.1:3000 --send-to 127.0.0.1:3001 --address 192.0.2.1:{7000 + ord(name[0])}"
        assert f'name = "{name}"' in succeeds(f"init {name} --exercise all.toml {keys} {lan}")
    succeeds("generate a.pcap --entities 900 --seconds 20")
    answer = json.loads(succeeds("plan all.toml --site a=a.pcap --json"))
    links = {(each["from"], each["to"]): (each["carries"], each["verdict"]) for each in answer["links"]}
    assert links["hub", "b"] == (["a"], "overloaded") and links["hub", "a"] == links["b", "hub"] == ([], "fits")
    assert links["a", "hub"][1] != "overloaded" == answer["verdict"] and answer["without_capture"] == ["hub", "b"]


@pytest.mark.parametrize(
    ("flags", "count"),
    [("", 4), ("--type fire", 2), ("--entity 1:1:2", 2), ("--entity tiger*", 2), ("--from 1s --to 2.5s", 2)],
)
def test_dump_keeps_what_its_filters_name(folder, flags, count):
    sent = [pdus.tank(1), pdus.tank(2, marking=b"TIGER1"), pdus.fire(1, 2), pdus.fire(1, 3)]
    (folder / "rotated").mkdir()
    for number, payload in enumerate(sent):
        saved(folder / f"rotated/knox-sim-0000000{number}-20300101T000000Z.pcap", [(number * 10**9, payload)])
    assert len(succeeds(f"dump rotated {flags}").splitlines()) == count


def test_a_peer_with_paths_is_judged_with_all_of_them_and_after_each_failure(folder):
    lines = ("sat", "56kbit", "always"), ("hf", "19.2kbit", "always"), ("cell", "1Mbit", "backup")
    paths = "".join('[[peer.path]]\nname = "{}"\nrate = "{}"\nuse = "{}"\n'.format(*each) for each in lines)
    (folder / "paths.toml").write_text(CONFIG.partition('rate = "128kbit"')[0] + paths)
    rates = json.loads(succeeds("plan in.pcap --config paths.toml --json"))["rates"]
    assert [(each["rate_bps"], each["verdict"]) for each in rates] == [
        (rate, "fits") for rate in (19_200, 56_000, 75_200)
    ]

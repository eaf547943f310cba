"""Files that release 0.1 wrote, or that its manual shows, open whole. The key was made for this, and guards nothing."""

from pathlib import Path

from gateway.config.load import load
from gateway.host import keys
from gateway.translation.simnet.type_table import read_rows
from gateway.wire.capture import read_datagrams
from tests.support import pdus

FOLDER = Path(__file__).parent / "version1"


def test_the_config_and_its_order_of_battle():
    config = load(FOLDER / "knox.toml")
    assert [(lan.protocol, lan.listen.port) for lan in config.lans] == [("dis", 39000), ("simnet", 39004)]
    assert [(peer.name, peer.rate_bps) for peer in config.peers] == [("rucker", 56_000)]
    assert (config.interest.far_m, config.rules[0].pdu_types) == (15_000, (22,))
    assert [(unit.name, unit.parent) for unit in config.site.units][:2] == [
        ("1-66 Armor", None),
        ("A/1-66", "1-66 Armor"),
    ]


def test_the_key():
    assert keys.load(FOLDER / "knox.key").fingerprint.startswith("sha256:a7c5ce3b443dd587")


def test_the_type_table():
    assert len(read_rows(FOLDER / "types.csv")) == 4


def test_the_recording():
    (path,) = FOLDER.glob("*.pcap")
    assert [each.payload for each in read_datagrams(path)] == [pdus.fire(1, 2, number) for number in range(1, 6)]

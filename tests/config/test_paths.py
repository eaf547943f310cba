import pytest

from gateway.base.errors import UserError
from gateway.config.load import load
from gateway.lab.simulation import fingerprint_of
from tests.config.test_exercise_file import config_of, entry

HEAD = f'[site]\nname = "knox"\nkey = "k"\n[[peer]]\nname = "rucker"\nfingerprint = "{fingerprint_of("rucker")}"\n'


def path(name, rate="56kbit", table="peer", **keys):
    return f"[[{table}.path]]\n" + "".join(
        f'{key} = "{each}"\n' for key, each in {"name": name, "rate": rate, **keys}.items()
    )


def peer_of(tmp_path, text):
    (tmp_path / "knox.toml").write_text(HEAD + text)
    return load(tmp_path / "knox.toml").peers[0]


def test_paths_take_the_peers_packet_sizes_and_a_backup_adds_nothing_to_its_rate(tmp_path):
    peer = peer_of(tmp_path, "mtu = 900\n" + path("a") + path("b") + "mtu = 700\n" + path("c", use="backup"))
    assert (peer.rate_bps, [each.mtu for each in peer.paths]) == (112_000, [900, 700, 900])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('rate = "56kbit"\n' + path("a"), ":7: .*rate cannot go with paths"),
        (path("a") + path("a"), ":11: .*earlier"),
        (path("a", use="backup"), "every path is a backup"),
        (path("a", address="192.0.2.1") + path("b", address="192.0.2.1"), "same line"),
        (path("a", transport="tcp"), "listen_tcp"),
        (path("a", rate="56"), ":9: .*no unit"),
        (path("a", fidelity="exact"), "above its first path"),
        (path("a").replace("[[peer.path]]", "[peer.path]"), r"\[\[peer.path\]\]"),
        ('[[peer.path]]\nname = "a"\n', "rate is missing"),
        (path("a", source="192.0.2.1:5"), "without a port"),
        ("".join(map(path, "abcde")), "Keep to 4"),
    ],
    ids=range(11),
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(UserError, match=words):
        peer_of(tmp_path, text)


def test_an_exercise_file_gives_both_ends_the_paths_of_the_site_that_has_several(tmp_path):
    hub = entry("knox", "1544kbit", address="192.0.2.1", tcp_address="192.0.2.1:443")
    field = entry("field", hub="knox").replace('rate = "56kbit"\n', "") + path("sat", table="site")
    field += path("cell", "2Mbit", "site", interface="wwan0") + path(
        "web", "1Mbit", "site", transport="tcp", use="backup"
    )

    def paths(name, own=""):
        (peer,) = config_of(tmp_path, name, hub + field, own).peers
        return [
            (each.name, str(each.address), each.rate_bps, each.uplink_bps, each.interface, each.use)
            for each in peer.paths
        ]

    assert paths("field") == [
        ("sat", "192.0.2.1:7400", 56e3, 56e3, None, "always"),
        ("cell", "192.0.2.1:7400", 1544e3, 2e6, "wwan0", "always"),
        ("web", "192.0.2.1:443", 1e6, 1e6, None, "backup"),
    ]
    assert [each[:5] for each in paths("knox", 'listen_tcp = "0.0.0.0:443"')] == [
        (name, "None", rate_bps, None, None) for name, rate_bps in (("sat", 56e3), ("cell", 1544e3), ("web", 1e6))
    ]

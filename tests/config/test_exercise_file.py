import pytest

from gateway.base.errors import UserError
from gateway.config.exercise import ExerciseFile
from gateway.config.load import load
from gateway.lab.simulation import fingerprint_of


def entry(name, rate="56kbit", **keys):
    keys = {"name": name, "fingerprint": fingerprint_of(name), "rate": rate, **keys}
    return "[[site]]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())


KNOX, HOOD = entry("knox", "1544kbit", address="192.0.2.1"), entry("hood", "256kbit", address="192.0.2.2")
FIELD = entry("field", hub="knox")


def config_of(tmp_path, name, text=KNOX + HOOD + FIELD, own=""):
    (tmp_path / "exercise.toml").write_text(text, newline="")
    (tmp_path / "site.toml").write_text(f'[site]\nname = "{name}"\nkey = "k"\nexercise_file = "exercise.toml"\n{own}')
    return load(tmp_path / "site.toml")


def test_each_site_finds_its_peers_rates_and_uplink(tmp_path):
    def links(name):
        config = config_of(tmp_path, name)
        return config.site.uplink_bps, {each.name: (each.rate_bps, each.spoke) for each in config.peers}

    assert links("knox") == (1_544_000, {"hood": (256_000, False), "field": (56_000, True)})
    assert links("hood") == (256_000, {"knox": (256_000, False)})
    assert links("field") == (56_000, {"knox": (56_000, False)})


def test_a_local_block_overrides_its_entry_or_adds_a_peer(tmp_path):
    own = '[[peer]]\nname = "knox"\nfidelity = "exact"\n' + entry("guest").replace("site", "peer")
    knox, guest = config_of(tmp_path, "hood", own=own).peers
    assert (knox.fidelity, str(knox.address), guest.name) == ("exact", "192.0.2.1:7400", "guest")


def test_only_what_a_file_means_makes_it_differ(tmp_path):
    def digest(text):
        return config_of(tmp_path, "knox", text).exercise_digest

    retyped = ("# ours\n" + FIELD + HOOD + KNOX).replace("56kbit", "56 kbps").replace("\n", "\r\n")
    assert digest(retyped) == digest(KNOX + HOOD + FIELD) != digest(KNOX + HOOD + entry("field", "64kbit", hub="knox"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (entry("knox") + entry("hood"), "behind NATs"),
        (KNOX + entry("hood", address="[2001:db8::1]"), "IPv6"),
        (entry("knox", hub="hood") + entry("hood", hub="knox"), "loop"),
        (KNOX + entry("field", hub="nox"), 'Did you mean "knox"'),
        (KNOX + entry("hood", fingerprint=fingerprint_of("knox")), "its own key"),
        (KNOX + KNOX, "earlier"),
        (KNOX.replace("[[site]]", "[site]"), "double brackets"),
        (KNOX + "".join(entry(f"s{n}", hub="knox") for n in range(65)), "at most 64"),
        ("".join(entry(f"s{n}") for n in range(513)), "Keep to 512"),
    ],
    ids=range(9),
)
def test_a_shape_that_cannot_work_is_refused_with_its_line(tmp_path, text, words):
    (tmp_path / "exercise.toml").write_text(text)
    with pytest.raises(UserError, match=rf"exercise.toml:\d+: .*{words}"):
        file = ExerciseFile.read(tmp_path / "exercise.toml")
        file.refuse_unreachable(file.exercise(), set())


def test_a_site_that_is_not_listed_is_told_so(tmp_path):
    with pytest.raises(UserError, match='has no site "sill"'):
        config_of(tmp_path, "sill")


def test_one_rate_for_a_peer_with_several_paths_is_refused(tmp_path):
    paths = "".join(f'[[site.path]]\nname = "l{n}"\nrate = "56kbit"\ninterface = "eth{n}"\n' for n in (1, 2))
    text = KNOX + FIELD.replace('rate = "56kbit"\n', "") + paths
    with pytest.raises(UserError, match="rate is ambiguous"):
        config_of(tmp_path, "field", text, '[[peer]]\nname = "knox"\nrate = "64kbit"\n')

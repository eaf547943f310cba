import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gateway.config.errors import ConfigError
from gateway.config.load import TABLES, header, keys_of, load
from tests.config.samples import FINGERPRINT, KNOX, changed, loaded, refusal, with_lan

SECOND_PEER = f'[[peer]]\nname = "hood"\nfingerprint = "sha256:{"cd" * 32}"\nrate = "1Mbit"\n'  # lines 13 to 16
UNICAST = 'listen = "127.0.0.1:3000"\nsend_to = "127.0.0.1:3001"'


def test_a_key_is_found_beside_its_config(tmp_path):
    assert loaded(tmp_path, KNOX).site.key == tmp_path / "knox.pem"


def test_a_site_needs_neither_lan_nor_peer(tmp_path):
    config = loaded(tmp_path, KNOX.partition("[[lan]]")[0])
    assert (config.lans, config.peers) == ((), ())


def test_nameless_lans_get_names_that_differ(tmp_path):
    config = loaded(tmp_path, KNOX + f'[[lan]]\ninterface = "lo"\nport = 3002\n[[lan]]\n{UNICAST}')
    assert [lan.name for lan in config.lans] == ["lo", "lan2", "lan3"]


def test_names_and_patterns_become_numbers(tmp_path):
    text = with_lan('interface = "lo"\ntimeouts = {"1:3" = "2.5min"}') + 'dscp = "AF41"\n'
    text += '[[priority]]\nrank = "High"\nentity_type = "1.*.225"\nforce = "opposing"\n'
    config = loaded(tmp_path, text + '[[priority]]\nrank = "low"\npdu_type = 20')
    entities, pdus = config.priorities
    assert (config.lans[0].timeouts_s, config.peers[0].dscp, pdus.pdu_types) == ({(1, 3): 150}, 34, (20,))
    assert (entities.rank, *entities.entity_types, *entities.forces) == (
        "high",
        (1, None, 225, None, None, None, None),
        2,
    )


SAVED = {
    "mark": KNOX.encode("utf-8-sig"),
    "mark in a pasted block": changed("[[peer]]", "\ufeff[[peer]]"),
    "crlf": KNOX.replace("\n", "\r\n") + "\x1a",
    "cr": KNOX.replace("\n", "\r"),
    **{name: KNOX.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    **{f"{name} with a mark": f"\ufeff{KNOX}".encode(name) for name in ("utf-16-be", "utf-32-be")},
    "curly quotes in another code page": ("# \u0165\n" + re.sub(r'"(.*)"', "\u2018\\1\u2019", KNOX)).encode("cp1250"),
    "windows comment": ("# Stra\u00dfe\n" + KNOX).encode("cp1252"),
    "curly quotes": '# it\'s "fine"\n' + re.sub(r'"(.*)"', "\u201c\\1\u201d", KNOX),
    "curly quotes in windows": re.sub(r'"(.*)"', "\u2018\\1\u2019", KNOX).encode("cp1252"),
    "one curly quote": changed('"rucker"', '"rucker\u201d'),
    "code fence": changed("[[peer]]", "```toml\n[[peer]]") + "```\n",
    "odd spaces": KNOX.replace(" = ", "\u00a0=\u200b\u2009"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_config_means_the_same_however_it_was_saved(tmp_path, way):
    assert loaded(tmp_path, SAVED[way]) == loaded(tmp_path, KNOX)


@pytest.mark.parametrize(("typed", "name"), [("Mu\u0308nster", "M\u00fcnster"), ("\u092a\u0941\u0923\u0947",) * 2])
def test_a_name_in_any_script_has_one_spelling(tmp_path, typed, name):
    assert loaded(tmp_path, changed("rucker", typed)).peers[0].name == name


def test_curly_quotes_inside_a_proper_string_are_kept(tmp_path):
    name = "\u2018knox\u2019.pem"
    assert loaded(tmp_path, changed("knox.pem", name)).site.key.name == name


def test_a_message_gives_file_line_subject_and_remedy(tmp_path):
    message = refusal(tmp_path, changed('"56kbit"', "56").replace("\n", "\r\n").encode("utf-16"))
    assert message == 'knox.toml:12: peer "rucker": rate = 56 has no unit. Write "56kbit" or "56Mbit".'


MISTAKES = [
    # Keys and tables.
    (changed("rate", "rtae"), 12, "Did you mean rate?"),
    (changed("rate", "bandwidth"), 12, "Did you mean rate?"),
    (changed("interface", "Interface"), 6, "Did you mean interface?"),
    (KNOX + "zzz = 1", 13, "use one of: name, address"),
    (changed("[[peer]]\n", "\n"), 10, "belong under [[peer]]. Add that line"),
    (KNOX + '[metrics]\nnear = "5km"\nfar = "9km"', 14, "belong under [interest]. Add that line"),
    (KNOX + "Paste this block at the end of the other site's config:", 13, "a sentence"),
    (KNOX + KNOX[KNOX.index("[[peer]]") :], 14, "Remove the older block"),
    (KNOX + 'channel = "radio"', 13, "Move it under [[lan]]"),
    (changed("[site]\n", ""), 1, "Move it under [site]"),
    (changed("[[peer]]", "[[peers]]"), 8, "Did you mean [[peer]]?"),
    (changed("[[lan]]", "[lan]"), 5, "Write [[lan]]"),
    (KNOX + "[peer]", 13, "Write [[peer]]"),
    (changed("[site]", "[[site]]"), 1, "Write [site]"),
    (KNOX + "[site]", 13, "[site] is given twice"),
    (KNOX + 'rate = "1Mbit"', 13, "rate is given twice"),
    (changed('rate = "56kbit"', ""), 8, "rate is missing"),
    ("", 1, "[site] is missing"),
    (KNOX + f"[[lan]]\n{UNICAST}\n" * 16, 5, "Keep to 16"),
    # Syntax.
    (changed('"56kbit"', "56kbit # thin"), 12, 'Write rate = "56kbit"'),
    (changed('"56kbit"', '"56kbit'), 12, "not closed"),
    (changed('"56kbit"', ""), 12, "has no value"),
    (changed("rate =", "rate:"), 12, "colon"),
    (changed("knox.pem", "C:\\keys\\knox.pem"), 3, "forward slashes"),
    (KNOX + "adapt = False", 13, "lower case"),
    (KNOX + "mtu = 1,228", 13, "plain digits"),
    (KNOX + "; note", 13, "Begin it with #"),
    (changed("rucker", "r\u00fccker").encode("cp1252"), 9, "Save the file as UTF-8"),
    # Values.
    (changed("56kbit", "4kbit"), 12, 'from "4.8kbit"'),
    (KNOX + "mtu = true", 13, "not a whole number"),
    (KNOX + "mtu = inf", 13, "not a whole number"),
    (KNOX + "tolerance = nan", 13, "not a distance"),
    (KNOX + 'adapt = "no"', 13, "without quotes"),
    (KNOX + 'fidelity = "high"', 13, '"standard" or "exact"'),
    (KNOX + "mtu = 576\noverhead = 200", 14, "Raise mtu"),
    (changed(FINGERPRINT, FINGERPRINT[:-1]), 11, "63 hex digits"),
    (changed("203.0.113.7", "0.0.0.0"), 10, "leave this out"),
    (changed('"rucker"', '"a\\u001b[2Jb"'), 9, '"a\\u001b[2Jb" cannot be a name'),
    (KNOX + '[[priority]]\nrank = "low"', 13, "nothing says what to rank"),
    (KNOX + '[[priority]]\nrank = "low"\nforce = 1\npdu_type = 2', 16, "its own [[priority]]"),
    (KNOX + '[[priority]]\nrank = "low"\nentity_type = 1.2', 15, "in quotes"),
    (KNOX + '[[priority]]\nrank = "low"\nentity_type = "1.256"', 15, "at most 255 in field 2"),
    # LANs.
    (with_lan(""), 5, "nothing says where"),
    (with_lan('interface = "10.1.0.5"'), 6, "is an address"),
    (with_lan(f'interface = "lo"\n{UNICAST}'), 7, "cannot go with interface"),
    (with_lan('interface = "lo"\nmulticast = "10.1.0.255"'), 7, "not an IPv4 multicast group"),
    (with_lan('interface = "lo"\nmulticast = "239.1.2.3:3000"'), 7, "has a port"),
    (with_lan('interface = "lo"\nttl = 4'), 7, "only to multicast"),
    (with_lan('multicast = "239.1.2.3"'), 6, "needs an interface"),
    (with_lan('listen = "127.0.0.1"'), 6, "needs send_to"),
    (with_lan(UNICAST + "\nport = 3000"), 8, "only with interface"),
    (with_lan('listen = "[::1]:3000"\nsend_to = "127.0.0.1"'), 6, "not IPv4"),
    (with_lan('interface = "lo"\n[lan.timeouts]\n"1:3" = "9s"\n"1:4" = 9'), 9, "has no unit"),
    (with_lan('listen = "0.0.0.0"\nsend_to = [ # ]\n "10.1.0.5",\n "10.1.0.6",\n]\ntimeout = 5'), 11, "has no unit"),
    # Clashes.
    (with_lan(UNICAST.replace("3001", "3000")), 7, "would loop"),
    (with_lan('listen = "0.0.0.0:3000"\nsend_to = "localhost:3000"'), 7, "would loop"),
    (with_lan(UNICAST) + '[[lan]]\nlisten = "127.0.0.1:3001"\nsend_to = "127.0.0.1:3002"', 7, "would loop"),
    (with_lan('interface = "lo"\nport = 7400'), 7, "also the tunnel's"),
    (KNOX + '[[lan]]\ninterface = "lo"', 13, "the same traffic"),
    (KNOX + SECOND_PEER.replace("hood", "rucker"), 14, "its own name"),
    (KNOX + SECOND_PEER.replace("cd", "AB"), 15, "its own key"),
    (KNOX + SECOND_PEER + 'address = "203.0.113.7:7400"', 17, "an earlier peer's"),
    (changed("203.0.113.7", "2001:db8::7"), 10, 'listen = "[::]:7400"'),
    (changed("203.0.113.7", "127.0.0.1"), 10, "this gateway itself"),
]


@pytest.mark.parametrize(("content", "line", "advice"), MISTAKES, ids=[advice for _, _, advice in MISTAKES])
def test_a_mistake_gets_its_line_and_its_remedy(tmp_path, content, line, advice):
    message = refusal(tmp_path, content)
    assert message.startswith(f"knox.toml:{line}: ")
    assert advice in message


OTHER_FILES = {
    "too large": b"#" * 1_000_001,
    "not plain text": bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000e1"),
    "holds a key": b"-----BEGIN PRIVATE KEY-----\nMIGHAgEA\n",
    "too deeply nested": b"a = " + b"[" * 5000,
    "not UTF-8": b'"\\' * 400_000 + b"\x93",
    "too long": b"a = " + b"9" * 5000,
}


@pytest.mark.parametrize("advice", OTHER_FILES)
def test_a_file_that_is_no_config_is_called_what_it_is(tmp_path, advice):
    assert advice in refusal(tmp_path, OTHER_FILES[advice])


@pytest.mark.parametrize(
    ("name", "advice"), [("none.toml", "longhaul init"), ("", "folder"), ("x" * 300, "cannot read")]
)
def test_a_file_that_cannot_be_read_is_explained(tmp_path, name, advice):
    with pytest.raises(ConfigError, match=advice):
        load(tmp_path / name)


ODD_VALUES = ["-1", "nan", "true", '""', '"\\u0000"', "[]", "[[1]]", "{a.b = 1}", "1979-05-27", "0x" + "f" * 5000]


@pytest.mark.parametrize("table", TABLES)
def test_no_key_takes_an_odd_value_without_a_word(tmp_path, table):
    start = "" if table == "site" else KNOX
    for key, field in zip(keys_of(table), TABLES[table].model_fields.values(), strict=True):
        fitting = "true" if field.annotation is bool else '""' if key == "marking" else None  # it matches the unmarked
        fitting = "[]" if key == "path" else fitting
        for value in [each for each in ODD_VALUES if each != fitting]:
            message = refusal(tmp_path, f"{start}{header(table)}\n{key} = {value}")
            assert key in message and message.isprintable() and len(message) < 400


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.integers(0, len(KNOX)), st.integers(0, 12), st.text("[]{}\"'\\#=.,:\n\r \u201c\u00a0a1", max_size=6))
def test_a_slip_of_the_hand_gives_a_config_or_one_line_that_names_the_place(tmp_path, start, length, typed):
    try:
        config = loaded(tmp_path, KNOX[:start] + typed + KNOX[start + length :])
    except ConfigError as error:
        assert re.fullmatch(r".*knox\.toml:\d+: .*[.?]", str(error))
    else:
        assert config.site.name


def test_an_interface_and_a_fingerprint_may_come_from_a_word_processor(tmp_path):
    text = with_lan('interface = "br\u2013sim"').replace("sha256:", "SHA\u2011256:\u00a0")
    config = loaded(tmp_path, text)
    assert (config.lans[0].interface, config.peers[0].fingerprint) == ("br-sim", FINGERPRINT)


@pytest.mark.parametrize(
    "setting", ["tolerance", "voice_deadline", "[[lan]]\ninterface = 'eth1'\ntimeout", "[interest]\nnear = '10m'\nfar"]
)
def test_the_example_in_a_refusal_is_accepted(tmp_path, setting):
    example = refusal(tmp_path, f'{KNOX}{setting} = "lots"').rpartition("such as ")[2].rstrip(".")
    loaded(tmp_path, f"{KNOX}{setting} = {example}")

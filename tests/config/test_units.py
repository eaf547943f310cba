import pytest

from gateway.config import units
from gateway.config.addresses import parse_endpoint, parse_fingerprint

RATE, TIME, SIZE = units.parse_rate_bps, units.parse_duration_s, units.parse_size_bytes


@pytest.mark.parametrize(
    ("parse", "spellings", "amount"),
    [
        (RATE, ["56kbit", "56 kbps", "56Kbps", "56 kb/s", "56 kBit/s", "56KBIT", "56_000bps", "5.6e4 bit"], 56_000),
        (RATE, [" 56\u00a0kbit ", "56 kilobits per second", "\uff15\uff16kbit", "0.056Mbit/sec"], 56_000),
        (RATE, ["1.5Mbit/s", "1.5mbit", "1500 kbps"], 1_500_000),
        (RATE, ["4.8kbit"], 4800),
        (TIME, ["250ms", "0.25 s", ".25sec", "250000\u00b5s"], 0.25),
        (TIME, ["0", "0ms", 0], 0),
        (SIZE, ["16MB", "16 mb", "16000kB", "16 megabytes"], 16_000_000),
        (SIZE, ["16MiB"], 2**24),
        (units.parse_distance_m, ["2cm", "20 mm", "0.02 metres"], 0.02),
        (units.parse_angle_deg, ["0.1deg", "0.1\u00b0"], 0.1),
        (units.parse_share, ["5%", "5 %"], 0.05),
    ],
)
def test_every_spelling_of_an_amount_means_the_same(parse, spellings, amount):
    assert [parse(each) for each in spellings] == [amount] * len(spellings)


@pytest.mark.parametrize(
    ("parse", "value", "advice"),
    [
        (RATE, 56, '56 has no unit. Write "56kbit" or "56Mbit".'),
        (RATE, 56000, 'Write "56000bit"'),
        (RATE, "56k", 'Write "56kbit"'),
        (RATE, "56kB/s", "bytes a second"),
        (RATE, "56KBPS", "bytes a second"),
        (RATE, "7 kbytes/s", "bytes a second"),
        (RATE, "1,544kbit", 'Write "1544kbit" or "1.544kbit".'),
        (RATE, "1,5 Mbit", 'Write "1.5Mbit".'),
        (RATE, "56 000 bit", 'Write "56000bit".'),
        (RATE, "0kbit", "would carry nothing"),
        (RATE, "-56kbit", "negative"),
        (RATE, "1e999kbit", "too large"),
        (RATE, float("nan"), "is not a rate"),
        (RATE, "inf kbit", "is not a rate"),
        (RATE, True, "true is not a rate"),
        (TIME, "2m", '"2ms" or "2s" or "2min"'),
        (SIZE, "16Mb", "looks like bits"),
        (units.parse_share, "0.05", "has no unit"),
        (units.parse_share, "101%", "more than the whole"),
    ],
)
def test_a_doubtful_amount_is_refused_with_its_remedy(parse, value, advice):
    with pytest.raises(ValueError) as caught:
        parse(value)
    assert advice in str(caught.value)


@pytest.mark.parametrize("rate_bps", [4800, 56_000, 1_544_000, 123_456_789, 1e11])
def test_a_printed_rate_reads_back_the_same(rate_bps):
    assert RATE(units.format_rate(rate_bps)) == rate_bps


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("203.0.113.7", "203.0.113.7:7400"),
        (" GW.Example.org:9 ", "gw.example.org:9"),
        ("[2001:DB8:0::7]:7401", "[2001:db8::7]:7401"),
        ("2001:db8::7", "[2001:db8::7]:7400"),
        ("[fe80::1%eth0]", "[fe80::1%eth0]:7400"),
        ("::", "[::]:7400"),
    ],
)
def test_an_endpoint_takes_the_default_port_and_one_spelling(text, spelled):
    assert str(parse_endpoint(text, 7400)) == spelled


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("2001:db8::7:7400", '"[2001:db8::7]:7400" or "[2001:db8::7:7400]"'),
        ("010.0.0.7:1", "leading zeros"),
        ("10.1:1", "four numbers"),
        ("203.0.113.256:1", "four numbers"),
        ("udp://gw:7400", "URL"),
        ("gw:0", "bad port"),
        ("gw:65536", "bad port"),
        ("gw", "names no port"),
        ("7400", "names no host"),
        ("gw..example:1", "host name"),
        (7400, "not an address"),
    ],
)
def test_a_doubtful_endpoint_is_refused_with_its_remedy(value, advice):
    with pytest.raises(ValueError) as caught:
        parse_endpoint(value)
    assert advice in str(caught.value)


@pytest.mark.parametrize("text", ["SHA256:" + "AB" * 32, "ab" * 32, "sha256 Fingerprint=" + ":".join(["AB"] * 32)])
def test_a_fingerprint_may_be_written_as_other_tools_print_it(text):
    assert parse_fingerprint(text) == "sha256:" + "ab" * 32

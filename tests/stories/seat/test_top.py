"""Who fills the line."""

from random import Random

import pytest

from gateway.base.outcomes import Traffic
from gateway.lab.traffic import battle
from gateway.replica import usage
from tests.support.networks import Network
from tests.support.pdus import comment, pdu, tank
from tests.support.radios import talk
from tests.support.tracks import every


def chatter(simulator, seconds=30):
    """30 kbit/s that does not compress."""
    return every(0.1, seconds, lambda t: comment((*simulator, 0), Random(t).randbytes(375), time_s=t))


@pytest.mark.parametrize("fidelity", ["standard", "exact"])
def test_a_far_site_is_told_who_fills_each_line(fidelity):
    network = Network("hub>a hub>b", rate="256kbit", a={"peers": {"hub": {"fidelity": fidelity}}})
    network["a"].play(chatter((9, 70)))
    network["a"].play(every(1, 30, lambda t: tank(1, t)))
    network.run(15)
    top = network["b"].top()
    assert {(each["simulator"], each["from"], each["to"], each["pdu_type"]) for each in top["talkers"][:2]} == {
        ("9:70", "a", "hub", 22),
        ("9:70", "hub", "b", 22),
    }
    assert [top["talkers"][0]["bps"], top["pdu_types"][0]["bps"]] == pytest.approx([31_000] * 2, rel=0.05)


def test_talkers_and_headers_add_up_to_the_line_and_state_is_charged_as_it_is_coded():
    network = Network("a-b", rate="256kbit")
    network["a"].play(battle(300, 40, 1, site=1))
    network["a"].play(battle(30, 40, 2, site=2))
    network.run(25)
    before = network["a"].peer()
    network.run(10)
    top, after = network["a"].top(), network["a"].peer()
    state_bps = 0.8 * (after.sent_bytes[Traffic.STATE] - before.sent_bytes[Traffic.STATE])
    by_site = [sum(each["bps"] for each in top["talkers"] if each["simulator"][0] == site) for site in "12"]
    assert 0.7 * state_bps < top["pdu_types"][0]["bps"] < 1.1 * state_bps and 5 < by_site[0] / by_site[1] < 20
    assert top["lines"][0]["bps"] == pytest.approx(0.8 * (after.link.sent_bytes - before.link.sent_bytes), rel=0.15)


def test_a_net_is_charged_for_its_speech():
    network = Network("a-b")
    network["a"].play(talk(1, 14))
    network.run(12)
    [net] = network["a"].top()["nets"]
    assert net["frequency_hz"] > 0 and net["bps"] == pytest.approx(66_000, rel=0.1)


def test_a_site_with_rules_against_it_is_told_only_of_its_own_line():
    network = Network("hub>a hub>b", hub={"rule": [{"action": "deny", "peer": "b", "simulator": "9:70"}]})
    network["a"].play(chatter((9, 70)))
    network["a"].node.hear(b"junk", 0x0A000007 << 16 | 3000)
    network.run(12)
    top = network["b"].top()
    assert "9:70" not in str(top) and top["invalid"] == []
    assert {(each["from"], each["to"]) for each in top["lines"]} == {("b", "hub"), ("hub", "b")}


def test_senders_of_what_is_not_valid_dis_are_named():
    network = Network("a-b")
    for host, payload in enumerate(
        [b"junk", b"junk", tank(1)[:-4] + bytes(4), tank(1, location=(float("nan"), 0, 0)), pdu(200, 0, b"own")]
    ):
        network["a"].node.hear(payload, (0x0A000000 + max(1, host)) << 16 | 3000)
    network.run(1)
    invalid = network["b"].top()["invalid"]
    assert [(each["site"], each["address"], each["simulator"], each["pdus"]) for each in invalid] == [
        ("a", "10.0.0.1:3000", "", 2),
        ("a", "10.0.0.3:3000", "1:1", 1),
    ]


def test_talkers_beyond_the_limit_are_counted_together():
    meter = usage.Usage(0)
    for address in range(2 * usage.MAX_TALKERS):
        meter.charge((address, 22, 0), 10)
    _, talkers = meter.rates(10**9, 0)
    assert len(talkers) == usage.MAX_TALKERS + 1 and sum(each.bps for each in talkers) == 160 * usage.MAX_TALKERS

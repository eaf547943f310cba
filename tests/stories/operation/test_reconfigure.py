"""A new config, applied while an exercise runs."""

import pytest

from gateway.base.errors import UserError
from gateway.lab.cipher import StandInCipher
from gateway.lab.simulation import fingerprint_of
from tests.support import pdus
from tests.support.bridge_stories import SIMNET
from tests.support.exercise import Place
from tests.support.networks import Network, concerns
from tests.support.pdus import fire, states, tank
from tests.support.tracks import endings, every, longest_silence_s

MESH = "a-b a-c b-c"
NEARBY = {"interest": {"near": "1km", "far": "2km", "beyond": "drop"}}


def shots_of(site: int, until_s: float = 6) -> list[bytes]:
    return [fire((site, 1, 1), number=number) for number in range(int(10 * until_s))]


def fight(place: Place, site: int, until_s: float = 6) -> None:
    place.play(every(1, 60, lambda time_s: tank((site, 1, 1), time_s, 10)))
    place.play(((number * 100_000_000, shot) for number, shot in enumerate(shots_of(site, until_s))))


def shots_heard(place: Place, site: int, lan: int = 0) -> list[bytes]:
    return [each for each in place.payloads(lan) if each[2] == 2 and each[13] == site]


def assert_undisturbed(network: Network, one: str = "a", other: str = "b") -> None:
    for name, site in ((one, 2), (other, 1)):
        shown = states(network[name].heard, (site, 1, 1))
        assert shots_heard(network[name], site) == shots_of(site)
        assert not endings(shown) and longest_silence_s(shown, network.now_ns / 1e9) <= 5
    for name, peer in ((one, other), (other, one)):
        assert not network[name].said(f'"{peer}" is down') + network[name].said(f'"{peer}" has restarted')


def fighting(shape: str = MESH, **tables) -> Network:
    network = Network(shape, loss=0.02, **tables)
    fight(network["a"], 1)
    fight(network["b"], 2)
    network.run(1.01)
    return network


@pytest.mark.parametrize(
    "tables",
    [
        {"site": {"uplink": "200kbit"}, "peers": {"b": {"rate": "128kbit", "adapt": False, "mtu": 600, "dscp": 34}}},
        {"peers": {"c": {"fidelity": "exact"}}},
        {"priority": [{"rank": "high", "force": 1}, {"rank": "low", "pdu_type": 22}]},
        {"rule": [{"action": "deny", "pdu_type": 26, "direction": "both"}]},
        {"lans": [{"timeout": "30s", "ending": "silent"}, {}]},
        NEARBY,
    ],
    ids=str,
)
def test_a_change_loses_and_repeats_nothing_between_sites_that_it_does_not_concern(tables):
    network = fighting()
    network.reload("a", MESH, **tables)
    network.run(2)
    network.reload("a", MESH)
    network.run(4)
    assert_undisturbed(network)


def test_a_peer_is_added_and_removed():
    network = fighting("a-b", spare="c")
    fight(network["c"], 3, until_s=0)
    for site in "ac":
        network.reload(site, "a-b a-c")
    network.run(3)
    assert states(network["c"].heard, (1, 1, 1)) and states(network["a"].heard, (3, 1, 1))
    network.reload("a", "a-b")
    network.run(10)
    assert states(network["a"].heard, (3, 1, 1))[-1].is_deactivated and network["c"].said("it said goodbye")
    assert [peer.name for peer in network["a"].snapshot().peers] == ["b"]
    assert_undisturbed(network)


def test_a_site_becomes_a_hub_and_ceases_to():
    network = fighting("a-b a-c")
    network.reload("a", "a-b a>c")
    network.run(4)
    assert states(network["c"].heard, (2, 1, 1))
    network.reload("a", "a-b a-c")
    network.run(15)
    assert states(network["c"].heard, (2, 1, 1))[-1].is_deactivated
    assert_undisturbed(network)


@pytest.mark.parametrize(
    ("keys", "most_lost", "silence_s"),
    [({"tolerance": "1m"}, 4, 5), ({"spoke": True}, 4, 5), ({"queue_age": "9s"}, 10, 7)],
)
def test_a_change_that_restarts_a_link_ends_no_entity_and_repeats_no_event(keys, most_lost, silence_s):
    network = fighting("a-b")
    network.reload("a", "a-b", peers={"b": keys})
    network.run(15)
    for name, site in (("a", 2), ("b", 1)):
        heard, shown = shots_heard(network[name], site), states(network[name].heard, (site, 1, 1))
        assert heard == [shot for shot in shots_of(site) if shot in heard] and len(heard) >= 60 - most_lost
        assert not endings(shown) and longest_silence_s(shown, 16) <= silence_s


def test_a_new_lan_is_shown_what_is_quiescent_and_a_removed_ones_entities_end():
    network = Network("a-b")
    network["b"].play(every(2, 30, lambda time_s: [tank(1, time_s), pdus.transmitter(1, time_s=time_s)]))
    network.run(7)
    network.reload("a", "a-b", lans=[{}, {}])
    network["a"].play(every(1, 30, lambda time_s: tank(2, time_s)), lan=1)
    network.run(1)
    assert {payload[2] for payload in network["a"].payloads(1)} == {1, 25} and states(network["b"].heard, 2)
    network.reload("a", "a-b")
    network.run(1)
    assert states(network["b"].heard, 2)[-1].is_deactivated and states(network["a"].heard, 2)[-1].is_deactivated


def test_a_lan_that_moves_to_another_channel_loses_the_old_ones_entities_and_gains_the_new():
    network = Network("a-b", b={"lans": [{}, {"channel": "blue"}]})
    for lan in (0, 1):
        network["b"].play(every(5, 30, lambda time_s, lan=lan: tank(1 + lan, time_s)), lan)
    network.run(2)
    network.reload("a", "a-b", lans=[{"channel": "blue"}])
    network.run(15)
    assert {payload[17] for time_ns, payload in network["a"].heard if time_ns > 2.5e9} == {2}


def test_a_lans_waiting_events_outlive_a_change_of_its_settings():
    network = Network("a-b", a={"lans": [{"output_limit": 100}]})
    network["b"].play((0, shot) for shot in shots_of(2))
    network.run(0.2)
    assert network["a"].snapshot().lans[0].waiting
    network.reload("a", "a-b")
    network.run(1)
    assert network["a"].payloads() == shots_of(2)


@pytest.mark.parametrize(("site", "direction"), [("b", "out"), ("a", "in")])
def test_a_new_rule_ends_what_it_denies_and_lifting_it_brings_that_back(site, direction):
    network = Network("a-b")
    network["b"].play(every(5, 30, lambda time_s: tank(1, time_s)))
    network.run(1)
    network.reload(site, "a-b", rule=[{"action": "deny", "entity_type": "1.*", "direction": direction}])
    network.run(11)
    last = states(network["a"].heard)[-1]
    assert last.is_deactivated and last.time_s < 1.5
    network.reload(site, "a-b")
    network.run(0.5)
    assert not states(network["a"].heard)[-1].is_deactivated


def test_a_spokes_new_interest_reaches_the_source_through_its_hub():
    network = Network("hub>a hub>b", hub={"lans": []})
    network["a"].play(every(5, 30, lambda time_s: [tank(1, time_s), tank(2, time_s, aside_m=50_000)]))
    network["b"].play(every(5, 30, lambda time_s: tank((2, 1, 1), time_s)))
    for tables, entities in ((NEARBY, 1), ({}, 2)):
        network.run(1)
        network.reload("b", "hub>b", **tables)
        network.run(4)
        assert network["a"].peer().picture.entities == entities
    assert not endings(states(network["b"].heard, 1)) and len(endings(states(network["b"].heard, 2))) == 1


def test_a_spoke_that_gains_a_second_peer_is_refused_at_both_ends():
    network = Network("a>b", spare="c")
    network.reload("b", "a>b b-c")
    network.run(2)
    assert concerns(network["a"], "topology") and concerns(network["b"], "topology")


@pytest.mark.parametrize(("site", "other"), [("a", "b"), ("b", "a")])
def test_a_key_is_replaced_without_an_outage(site, other):
    network, old, new = fighting("a-b"), fingerprint_of(site), fingerprint_of("new")
    network.reload(other, "a-b", peers={site: {"fingerprint": [old, new]}})
    network.run(1)
    network.reload(site, "a-b", key=new)
    network.run(2)
    network.reload(other, "a-b", peers={site: {"fingerprint": new}})
    network.run(10)
    assert_undisturbed(network)


def test_a_file_of_types_that_has_gone_bad_leaves_the_old_config_whole(tmp_path):
    network, types = fighting("a-b"), tmp_path / "types.csv"
    types.write_text("not a table\n")
    config = network.config("a", "", lans=[{}, {**SIMNET, "types": str(types)}], site={"uplink": "9.6kbit"})
    with pytest.raises(UserError, match=r"types\.csv"):
        network["a"].node.site.reconfigure(10**12, config, StandInCipher(fingerprint_of("new")))
    network.run(6)
    assert_undisturbed(network)


@pytest.mark.parametrize(("shape", "lans", "source"), [("a>b a>c", [{}], ("a", 1)), ("a>b", [{}, {}], ("c", 0))])
def test_the_heartbeats_of_a_lan_or_a_spoke_that_is_removed_stop(shape, lans, source):
    network = Network("a>b a>c", a={"lans": [{}, {}]})
    network[source[0]].play(every(0.5, 3, lambda time_s: pdus.transmitter(1, time_s=time_s)), source[1])
    network.run(2.2)
    network.reload("a", shape, lans=lans)
    network.run(3)
    assert 1.9e9 < network["b"].heard[-1][0] < 2.5e9

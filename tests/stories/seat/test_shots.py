"""I hit him and nothing happened."""

import pytest

from gateway.management import shot_ledger
from tests.support.networks import Network
from tests.support.pdus import bundle, comment, detonation, fire, tank
from tests.support.tracks import every

EXACT = {"fidelity": "exact"}
SIMNET = {"protocol": "simnet", "origin": "0,0,0"}


def fates(place):
    return [each["sites"] for each in place.shots()]


def test_a_shot_is_listed_with_its_parties_and_its_fate_at_every_site():
    network = Network("west>a west-east east>c", west={"lans": []})
    network["a"].send(tank(1, marking=b"TIGER1"))
    network["c"].send(tank((2, 1, 1), marking=b"BEAR"))
    network.run(8)
    network["a"].send(bundle(fire(1, (2, 1, 1), 7), detonation(1, (2, 1, 1), 7)))
    network.run(0.01)
    assert fates(network["a"])[0] == dict.fromkeys(("west", "east", "c"), "pending")
    network.run(7)
    assert [
        (each["event"], each["kind"], each["shooter_marking"], each["target_marking"], each["is_hit"])
        for each in network["a"].shots()
    ] == [
        ("1:1:7", "fire", "TIGER1", "BEAR", False),
        ("1:1:7", "detonation", "TIGER1", "BEAR", True),
    ]
    assert fates(network["a"]) == [{"west": "no_lan", "east": "delivered", "c": "delivered"}] * 2
    assert [len(network["a"].shots(party)) for party in ("be*", "2:1:*", "LION")] == [2, 2, 0]
    assert network["c"].shots() == network["a"].shots(only_lost=True) == []


@pytest.mark.parametrize("how", ["standard", "exact", "low"])
@pytest.mark.parametrize("loss", [0, 0.1])
def test_the_ledger_and_the_log_name_exactly_the_shots_that_a_far_outage_lost(how, loss):
    keys = EXACT | {"queue_age": "5s"} if how == "exact" else {"queue_age": "15s"}
    ranks = {"priority": [{"rank": "low", "pdu_type": 2}]} if how == "low" else {}
    network = Network("hub>a hub>b", loss=loss, a={"peers": {"hub": keys}}, hub={"peers": {"b": keys}, **ranks})
    fired = list(every(0.5, 45, lambda t: bundle(comment(1), fire(1, number=round(2 * t) + 1), padded=False)))
    network["a"].play(fired)
    network.after(5, lambda: network.cut("hub", "b", 30))
    network.run(70)
    arrived = b"".join(network["b"].payloads())
    lost = {f"1:1:{n + 1}" for n, (_, each) in enumerate(fired) if each[-96:] not in arrived}
    assert len(lost) > 10 and len(network["a"].shots()) == len(fired)
    assert {
        each["event"]: each["sites"]["b"] for each in network["a"].shots() if each["sites"]["b"] != "delivered"
    } == dict.fromkeys(lost, "expired")
    log = " ".join(network["a"].said('did not reach site "b": it took too long from "hub" to "b"'))
    assert {each["event"] for each in network["a"].shots() if f"Fire {each['event']} " in log} == lost


def test_a_loss_on_the_way_is_a_loss_for_the_sites_behind():
    network = Network("hub>a hub>b")
    network.run(6)
    network.cut("hub", "a", 25)
    network.run(8)
    network["a"].send(fire(1))
    network.run(17)
    assert fates(network["a"]) == [{"hub": "expired", "b": "expired"}]


@pytest.mark.parametrize(
    ("sites", "fate"),
    [
        ({"hub": {"rule": [{"action": "deny", "peer": "b", "pdu_type": 2}]}}, "denied"),
        ({"b": {"rule": [{"action": "deny", "direction": "in", "pdu_type": 2}]}}, "denied"),
        ({"b": {"lans": [{"channel": "other"}]}}, "no_channel"),
        ({"b": {"area": [{"name": "x", "centre": "50,50", "radius": "1km"}], "interest": {"area": "x"}}}, "irrelevant"),
    ],
)
def test_what_is_left_out_on_purpose_is_named_and_is_no_loss(sites, fate):
    network = Network("hub>a hub>b", **sites)
    network["a"].play(every(1, 20, lambda t: tank(1, t)))
    network["a"].send(detonation(1) if fate == "irrelevant" else fire(1), after_s=8)
    network.run(15)
    assert fates(network["a"]) == [{"hub": "delivered", "b": fate}] and not network["a"].said("did not reach")


def test_a_shot_that_simnet_cannot_say_is_lost_there():
    network = Network("a-b", b={"lans": [SIMNET]})
    network["a"].send(fire(1)[:40] + b"\x7f\xf8" + bytes(54))  # from a place that is not a number
    network.run(5)
    assert network["b"].payloads() == [] and fates(network["a"]) == [{"b": "untranslated"}]


def test_a_shot_in_flight_when_the_far_gateway_restarts_is_unconfirmed_and_later_ones_are_numbered_afresh():
    network = Network("a-b")
    network["a"].send(fire(1, number=1))
    network.run(4)
    network["b"].restart(after_s=1)
    network["a"].send(fire(1, number=2))
    network["a"].send(fire(1, number=3), after_s=10)
    network.run(15)
    assert fates(network["a"]) == [{"b": "delivered"}, {"b": "unconfirmed"}, {"b": "delivered"}]
    assert network["a"].said('Fire 1:1:2 (1:1:1) may not have reached site "b"')


def test_the_ledger_keeps_only_the_latest_shots(monkeypatch):
    monkeypatch.setattr(shot_ledger, "MAX_SHOTS", 50)
    network = Network("a-b")
    network["a"].play(every(0.005, 2, lambda t: fire(1, number=round(200 * t) + 1)))
    network.run(6)
    assert fates(network["a"]) == [{"b": "delivered"}] * 50

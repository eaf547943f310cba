"""`explain` follows an entity to every site, and tells no site of one that it is denied."""

import json

import pytest

from gateway.replica.management_stream import ManagementStream
from tests.support.networks import Network
from tests.support.pdus import tank
from tests.support.tracks import every

STAR = "hub>a hub>b"
QUIET = {"name": "quiet-raid", "action": "deny", "marking": "RAID*"}
ELSEWHERE = {"area": [{"name": "x", "centre": "50,50", "radius": "1km"}], "interest": {"area": "x"}}
EXACT = {"fidelity": "exact"}


def exercise(shape=STAR, **sites):
    network = Network(shape, **sites)
    for number, marking in enumerate((b"TIGER1", b"RAID1"), 1):
        network["a"].play(every(1, 200, lambda t, number=number, marking=marking: tank(number, t, marking=marking)))
    network.run(8)
    return network


def sights(place, pattern="TIGER1"):
    [entity] = place.explain(pattern)["entities"]
    return {each["site"]: (each["is_shown"], each["decided_at"], each["reason"]) for each in entity["sites"]}


@pytest.mark.parametrize("shape", [STAR, "a-b a-hub b-hub", "hub>a hub-east east>b", "w>a hub>b e>c w-hub w-e hub-e"])
@pytest.mark.parametrize("asker", ["a", "hub", "b"])
def test_every_site_gives_the_same_answer(shape, asker):
    network = exercise(shape)
    seen = sights(network[asker])
    assert {site: each[0] for site, each in seen.items()} == dict.fromkeys(network.places, True) and next(
        iter(seen)
    ) == "a"


@pytest.mark.parametrize("asker", ["a", "b"])
@pytest.mark.parametrize(
    ("sites", "at", "reason"),
    [
        ({"b": ELSEWHERE}, "hub", "outside its interest"),
        ({"b": ELSEWHERE, "hub": {"lans": []}}, "a", "outside its interest"),
        ({"b": {"lans": [{"protocol": "simnet", "origin": "0,1,0", "extent": "0,0,100,100"}]}}, "b", "`extent`"),
        ({"b": {"rule": [{"name": "no", "action": "deny", "direction": "in", "marking": "T*"}]}}, "b", 'rule "no"'),
    ],
)
def test_it_names_the_hop_and_the_reason(asker, sites, at, reason):
    is_shown, decided_at, said = sights(exercise(**sites)[asker])["b"]
    assert (is_shown, decided_at) == (False, at) and reason in said


def test_it_names_max_entities():
    entities = exercise(b={"lans": [{"max_entities": 1}]})["a"].explain("1:1:*")["entities"]
    at_b = sorted((each["sites"][-1]["is_shown"], each["sites"][-1]["reason"]) for each in entities)
    assert [each[0] for each in at_b] == [False, True] and "max_entities = 1" in at_b[0][1]


def test_it_names_a_dead_link_from_either_side():
    network = exercise()
    network.cut("hub", "b", 100)
    network.run(20)
    assert sights(network["a"])["b"] == (False, "hub", '"hub" does not send it to "b": the link is down')
    assert 'the link to "hub", by which it comes, is down' in sights(network["b"])["b"][2]
    assert network["b"].explain("NOBODY") == {"entities": [], "may_have_more": False, "unreachable": ["hub", "a"]}


def test_a_site_that_does_not_answer_is_not_said_to_see_it():
    network = exercise()
    network["b"].kill()
    assert sights(network["a"])["b"] == (None, "b", 'it is sent to "b", which did not answer')


@pytest.mark.parametrize("asker", ["a", "b"])
@pytest.mark.parametrize("first_hop", [{}, EXACT])
def test_it_works_at_an_exact_site(asker, first_hop):
    network = exercise(a={"peers": {"hub": first_hop}}, hub={"peers": {"b": EXACT if first_hop else {}}})
    assert {each[0] for each in sights(network[asker]).values()} == {True}


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("tig*", 1), ("*1", 2), ("?AID?", 1), ("*", 2), ("1:1:2-9", 1), ("1:*", 2), ("T*R", 0), ("TIGER1?", 0)],
)
def test_it_takes_patterns(pattern, count):
    assert len(exercise("a-b")["b"].explain(pattern)["entities"]) == count


@pytest.mark.parametrize(
    "sites",
    [
        {"hub": {"rule": [QUIET | {"peer": "b"}]}},
        {"hub": {"rule": [QUIET | {"direction": "in", "peer": "a"}]}},
        {"a": {"rule": [QUIET]}},
        {"hub": {"rule": [QUIET | {"peer": "b"}], "peers": {"b": EXACT}}, "a": {"peers": {"hub": EXACT}}},
    ],
)
def test_the_owner_is_told_the_rule_and_nothing_of_the_entity_reaches_the_denied_site(monkeypatch, sites):
    network, write, told = exercise(**sites), ManagementStream.write, []
    to_b = network["hub"].node.site._ports.peers["b"].replicator.management
    monkeypatch.setattr(ManagementStream, "write", lambda *all: told.append(all[2] * (all[0] is to_b)) or write(*all))
    assert any("quiet-raid" in each[2] for each in sights(network["a"], "RAID1").values())
    for pattern in ("RAID*", "1:1:2", "*1"):
        network["a"].explain(pattern)
    answers = [network["b"].explain(pattern) for pattern in ("RAID*", "RAID1", "1:1:2")]
    assert answers == [network["b"].explain("NOBODY")] * 3
    assert [each["marking"] for each in network["b"].explain("*")["entities"]] == ["TIGER1"]
    network.run(10)
    text = b"".join(told).decode() + json.dumps(network["b"].top())
    assert "TIGER1" in text and not any(
        word in text for word in ("RAID", "1:1:2", "quiet-raid", str(1 << 48 | 0x100010002))
    )


def test_an_entity_on_a_channel_that_a_site_lacks_is_not_told_to_it():
    network = exercise(b={"lans": [{"channel": "other"}]})
    assert network["b"].explain("*")["entities"] == []
    assert "no LAN on this entity's channel" in sights(network["a"])["b"][2]

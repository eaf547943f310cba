"""What a site must not learn by asking, and what it must be told when an answer is not whole."""

from tests.support.networks import Network
from tests.support.pdus import tank
from tests.support.tracks import every


def drive(place, entity, marking):
    place.play(every(5, 900, lambda time_s: tank(entity, time_s, marking=marking, aside_m=entity[2] ** 2 * 37.3)))


def test_a_hubs_spoke_does_not_give_away_what_a_peer_in_the_mesh_denies():
    network = Network("a-b a-hub b-hub hub>c", a={"rule": [{"action": "deny", "peer": "b", "marking": "RAID*"}]})
    drive(network["a"], (7, 77, 1), b"RAID1")
    network.run(12)
    assert network["c"].explain("RAID1")["entities"] and not network["b"].explain("RAID1")["entities"]


def test_an_answer_says_when_there_may_be_more_and_who_gave_none():
    elsewhere = {"area": [{"name": "x", "centre": "50,50", "radius": "1km"}], "interest": {"area": "x"}}
    network = Network("hub>a hub>b", rate="19.2kbit", b=elsewhere)
    for number in range(1, 25):
        drive(network["a"], (1, 1, number), b"X%d" % number)
    network.run(20)
    answers = [network["b"].explain("X*") for _ in range(30)]
    assert answers[0]["may_have_more"] and not all(each["entities"] for each in answers)
    assert all(each["entities"] or each["unreachable"] for each in answers)


def test_a_spoke_that_a_private_hub_drops_is_forgotten():
    network = Network("hub>a hub>b", hub={"site": {"share_status": False}})
    network.run(10)
    network.reload("hub", "hub>a", site={"share_status": False})
    network["b"].kill()
    network.run(120)
    assert set(network["a"].sites()) == {"a", "hub"}

"""Exact and standard hops on one way, and what a receiver of exact is told."""

import random

import pytest

from tests.support import pdus
from tests.support.networks import Network, concerns
from tests.support.pdus import fire, states, tank
from tests.support.tracks import endings, every, longest_silence_s

TRAFFIC = list(every(0.5, 10, lambda time_s: pdus.bundle(tank(1, time_s, 10), fire(1, time_s=time_s))))
SHOTS = [pdus.split(payload)[1] for _, payload in TRAFFIC]


def exact(*peers: str, **keys) -> dict:
    return {"peers": {peer: {"fidelity": "exact", **keys} for peer in peers}}


def shots(place) -> list[bytes]:
    return [each for payload in place.payloads() for each in pdus.split(payload) if each[2] == 2]


def test_exact_hops_carry_datagrams_untouched_through_two_hubs_and_nothing_is_said():
    network = Network("east>a west>b east-west", a=exact("east"), east=exact("west"), west=exact("b"))
    network["a"].play(TRAFFIC)
    network.run(25)
    for site in ("east", "west", "b"):
        assert network[site].payloads() == [payload for _, payload in TRAFFIC]
    assert not network["a"].heard
    assert not concerns(network["b"], "inexact")


def test_a_hub_gives_one_spoke_exact_and_another_standard_from_an_exact_source():
    network = Network("hub>a hub>b hub>c", a=exact("hub"), hub=exact("b"))
    network["a"].play(TRAFFIC)
    network.run(25)
    assert network["b"].payloads() == network["hub"].payloads() == [payload for _, payload in TRAFFIC]
    shown = states(network["c"].heard)
    assert shots(network["c"]) == SHOTS and len(shown) < 10 and longest_silence_s(shown, 21) <= 5
    assert endings(shown) == shown[-1:]


def test_exact_after_standard_carries_the_exercise_and_names_the_hop_two_hubs_away():
    network = Network("east>a west>b east-west", east=exact("west"), west=exact("b"), b=exact("west"))
    network["a"].play(TRAFFIC)
    network.run(10)
    assert shots(network["b"]) == SHOTS and longest_silence_s(states(network["b"].heard), 10) <= 5
    [concern] = concerns(network["b"], "inexact")
    assert 'site "a" sends standard fidelity to site "east"' in concern and network["b"].said(concern.split(": ")[1])
    network.reload("a", "east>a", **exact("east"))
    network.run_until(lambda: not concerns(network["b"], "inexact"), within_s=5)


@pytest.mark.parametrize("thin", ["a", "hub"])
def test_a_receiver_of_exact_is_told_which_site_shed_until_a_minute_after(thin):
    keys = {site: {"rate": "56kbit", "queue_age": "1s"} if site == thin else {} for site in ("a", "hub")}
    network, noise = (
        Network("hub>a hub>b", a=exact("hub", **keys["a"]), hub=exact("b", **keys["hub"])),
        random.Random(1),
    )
    network["a"].play(every(0.02, 3, lambda time_s: pdus.pdu(200, 0, noise.randbytes(1000))))
    network.run(8)
    assert 0 < len(network["b"].heard) < 150
    assert f'site "{thin}" has dropped datagrams' in concerns(network["b"], "inexact")[0]
    network.run(50)
    assert concerns(network["b"], "inexact")
    network.run(10)
    assert not concerns(network["b"], "inexact")


def test_what_was_shed_in_a_long_outage_is_told_afterwards():
    network = Network("a-b", a=exact("b", queue_age="1s"))
    network.cut("a", "b", 80)
    network["a"].play(TRAFFIC)
    network.run(90)
    assert network["b"].said('site "a" has dropped datagrams')


def test_a_later_loss_is_told_again():
    network = Network("a-b", a=exact("b", queue_age="1s"))
    for _ in range(2):
        network.cut("a", "b", 10)
        network["a"].play(TRAFFIC)
        network.run(80)
    assert len(network["b"].said("has dropped datagrams")) == 2

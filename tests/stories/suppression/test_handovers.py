"""An entity that moves to another site, and two sites that use one id."""

import pytest

from tests.support.networks import Network, concerns
from tests.support.pdus import DEACTIVATED, states, tank
from tests.support.tracks import endings, every, longest_silence_s, stamps_rise

SHAPES = pytest.mark.parametrize("shape", ["a-b a-c b-c", "hub>a hub>b hub>c"])


def drive(network: Network, site: str, from_s: float, until_s: float, aside_m: float, speed_mps: float = 10) -> None:
    network[site].play(every(0.5, until_s, lambda time_s: tank(1, time_s, speed_mps, aside_m), from_s))


def asides(place, from_s: float, until_s: float = 1e9) -> set[int]:
    return {round(state.location[2] - 10) for state in states(place.heard) if from_s <= state.time_s < until_s}


def has_no_concern(network: Network) -> bool:
    return not any(place.said("both send") for place in network.places.values())


@SHAPES
@pytest.mark.parametrize("speed_mps", [0, 10])
def test_a_third_site_follows_a_transfer_and_sees_no_ending(shape, speed_mps):
    network = Network(shape)
    drive(network, "a", 0, 5.6, 0, speed_mps)
    drive(network, "b", 5, 25, 3, speed_mps)
    network.run(25)
    for site in "ac":
        shown = states(network[site].heard)
        assert asides(network[site], 5.2) == {3} and longest_silence_s(shown, 25) <= 5
        assert not endings(shown) and stamps_rise(shown)
    assert not asides(network["b"], 5.7) and has_no_concern(network)


@SHAPES
def test_an_entity_may_be_handed_back(shape):
    network = Network(shape)
    drive(network, "a", 0, 3, 0)
    drive(network, "b", 3, 7, 3)
    drive(network, "a", 7, 25, 6)
    network.run(25)
    shown = states(network["c"].heard)
    assert asides(network["c"], 7.2) == {6} and longest_silence_s(shown, 25) <= 5 and not endings(shown)


@SHAPES
@pytest.mark.parametrize("flight_s", [0.5, 4])
def test_a_munition_that_ends_at_its_new_site_stays_ended_whatever_the_old_timeout(shape, flight_s):
    network = Network(shape, a={"lans": [{"timeout": "150s"}]})
    drive(network, "a", 0, 3, 0)
    drive(network, "b", 3, 3 + flight_s, 3)
    network["b"].send(tank(1, 3 + flight_s, 10, 3, appearance=DEACTIVATED), after_s=3 + flight_s)
    network.run(30)
    for site in "ac":
        last = states(network[site].heard)[-1]
        assert last.is_deactivated and last.time_s < 3.2 + flight_s
    assert not asides(network["b"], 3.2)


@SHAPES
def test_a_simulator_restarted_elsewhere_after_its_site_was_lost_leaves_no_ghost(shape):
    network = Network(shape)
    drive(network, "a", 0, 3, 0)
    network.after(3, network["a"].kill)
    network["b"].play(every(0.5, 20, lambda time_s: tank(1, time_s, aside_m=500)), after_s=10)
    network["b"].send(tank(1, 20, aside_m=500, appearance=DEACTIVATED), after_s=30)
    network.run(75)
    shown = states(network["c"].heard)
    assert asides(network["c"], 10.2) == {500} and endings(shown) == shown[-1:] and shown[-1].time_s < 30.2
    assert not asides(network["b"], 10.2) and has_no_concern(network)


@pytest.mark.parametrize("speed_mps", [0, 10])
def test_two_sites_that_use_one_id_are_both_named_while_it_lasts(speed_mps):
    network = Network("a-b a-c b-c")
    for site, from_s, until_s, aside_m in (("a", 0, 60, 0), ("b", 2, 35, 500)):
        network[site].play(every(5, until_s, lambda time_s, m=aside_m: tank(1, time_s, speed_mps, m), from_s))
    network.run(35)
    assert concerns(network["c"], "duplicate_entity")[0].startswith('peer "a" and peer "b" both send entity 1:1:1 ')
    assert concerns(network["a"], "duplicate_entity")[0].startswith('this site, on LAN "lan1", and peer "b" both')
    assert len(network["c"].said("both send")) == 1
    network.run(25)
    assert not any(place.snapshot().concerns for place in network.places.values())
    assert asides(network["c"], 50) == {0}


@pytest.mark.parametrize(("ends_s", "survivor"), [((60, 30), 0), ((30, 60), 500)])
def test_a_hub_names_two_spokes_with_one_id_and_a_third_is_left_with_the_survivor(ends_s, survivor):
    network = Network("hub>a hub>b hub>c")
    drive(network, "a", 0, ends_s[0], 0, 0)
    drive(network, "b", 2, ends_s[1], 500, 0)
    network.run(30)
    assert 'peer "a" and peer "b" both send' in concerns(network["hub"], "duplicate_entity")[0]
    network.run(25)
    assert asides(network["c"], 45) == {survivor} and not states(network["c"].heard)[-1].is_deactivated


def test_one_id_in_two_exercises_is_no_clash():
    network = Network("a-b")
    for site, exercise in (("a", 1), ("b", 2)):
        network[site].play(every(5, 30, lambda time_s, number=exercise: tank(1, time_s, exercise=number)))
    network.run(30)
    assert has_no_concern(network) and longest_silence_s(states(network["a"].heard), 30) <= 5.05

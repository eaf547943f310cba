"""Meshes, hubs, and the shapes that are refused."""

import random

import pytest

from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.exercise import KNOWN
from tests.support.networks import Network, concerns
from tests.support.pdus import DEACTIVATED, fire, read_state, states, tank
from tests.support.tracks import endings, errors, every, longest_silence_s

NO_LAN = {"lans": []}
NEARBY = {"interest": {"near": "1km", "far": "2km", "beyond": "drop"}}


def each_hears_every_other_once(network: Network) -> None:
    sites = {number: place for number, place in enumerate(network.places.values(), 1) if place.heard_on}
    sent = {site: [fire((site, 1, 1), number=number) for number in range(5)] for site in sites}
    for site, place in sites.items():
        place.send(tank((site, 1, 1)))
        place.play((number * 10**8, shot) for number, shot in enumerate(sent[site]))
    network.run(1)
    for site, place in sites.items():
        for other in sites:
            shots = [each for each in place.payloads() if each[2] == 2 and each[13] == other]
            assert shots == (sent[other] if other != site else [])
            assert bool(states(place.heard, (other, 1, 1))) == (other != site)
        assert not place.snapshot().concerns


def test_ten_meshed_sites_deliver_each_event_once_to_each():
    shape = " ".join(f"s{one}-s{other}" for one in range(10) for other in range(one + 1, 10))
    each_hears_every_other_once(Network(shape))


@pytest.mark.parametrize(
    ("shape", "tables"),
    [
        ("hub>a hub>b hub>c", {}),
        ("hub>a hub>b hub>c", {"hub": NO_LAN}),
        ("east>a east>b west>c west>d east-west east-plain west-plain", {"west": NO_LAN}),
    ],
)
def test_hubs_deliver_each_event_once_to_each(shape, tables):
    each_hears_every_other_once(Network(shape, loss=0.02, **tables))


def test_a_site_does_not_relay_between_peers_that_are_not_its_spokes():
    network = Network("a-b b-c")
    network["a"].play([(0, tank(1)), (0, fire(1))])
    network.run(1)
    assert len(network["b"].heard) >= 2 and not network["c"].heard


def test_a_hub_with_no_lan_keeps_channels_apart():
    lans = {"lans": [{"channel": "red"}, {"channel": "blue"}]}
    network = Network("hub>a hub>b hub>c", hub=NO_LAN, a=lans, b=lans, c={"lans": [{"channel": "blue"}]})
    for lan in (0, 1):
        network["a"].send(fire(1, number=lan), lan=lan)
    network.run(1)
    assert [network["b"].payloads(lan) for lan in (0, 1)] == [[fire(1, number=0)], [fire(1, number=1)]]
    assert network["c"].payloads() == [fire(1, number=1)]


def test_voice_crosses_a_hub_whole_and_in_time():
    network, noise = Network("hub>a hub>b", hub=NO_LAN), random.Random(1)
    talk = list(every(0.02, 2, lambda time_s: pdus.signal(1, noise.randbytes(160), time_s=time_s)))
    network["a"].play([(0, pdus.transmitter(1, keyed=True)), *talk])
    network.run(3)
    assert network["b"].payloads() == [pdus.transmitter(1, keyed=True), *(payload for _, payload in talk)]
    assert max(heard[0] - said[0] for heard, said in zip(network["b"].heard[1:], talk, strict=True)) < 0.15e9


def test_a_heartbeat_is_regenerated_beyond_a_hub_even_for_a_latecomer_until_it_stops():
    network = Network("hub>a hub>b", hub=NO_LAN)
    network["a"].play(every(2, 30, lambda time_s: pdus.transmitter(1, time_s=time_s)))
    network.after(11, network["b"].restart)
    network.run(40)
    times_s = [time_ns / 1e9 for time_ns, _ in network["b"].heard]
    assert 13 <= len(times_s) <= 17 and 27 < times_s[-1] < 33
    assert network["hub"].peer(1).offered < 8


def test_an_ending_crosses_a_hub_after_the_shot_that_caused_it():
    network = Network("hub>a hub>b", hub=NO_LAN)
    network["a"].send(tank(1))
    network["a"].play([(0, pdus.detonation(2, 1)), (0, tank(1, 1, appearance=DEACTIVATED))], after_s=1)
    network.run(10)
    *_, shot, last = network["b"].heard
    assert shot[1] == pdus.detonation(2, 1) and read_state(last[1]).is_deactivated and last[0] < 1.2e9


def test_a_lost_spokes_entities_stand_and_then_end_and_its_radio_is_unkeyed_at_the_other_spokes():
    network = Network("hub>a hub>b", hub=NO_LAN, a={"lans": [KNOWN]})
    network["a"].play([(0, tank(1, 0, 10)), (0, pdus.transmitter(1, keyed=True))])
    network["a"].send(tank(1, 0.5, 10), after_s=0.5)
    network.after(1, network["a"].kill)
    network.run(70)
    shown = states(network["b"].heard)
    standing = [state for state in shown if state.time_s > 7]
    assert all(not any(state.velocity) and 45 < state.location[1] < 65 for state in standing)
    assert endings(shown) == shown[-1:] and 64 < shown[-1].time_s < 67 and longest_silence_s(shown, 66) <= 5
    assert [payload[28] for payload in network["b"].payloads() if payload[2] == 25] == [2, 1]


def test_a_spokes_entities_move_again_when_it_is_back():
    network = Network("hub>a hub>b", hub=NO_LAN)
    network["a"].play(every(5, 30, lambda time_s: tank(1, time_s, 10)))
    network.after(1, lambda: network.cut("hub", "a", 10))
    network.run(25)
    later = [state for state in states(network["b"].heard) if state.time_s > 13]
    assert later and all(abs(state.location[1] - 10 * state.time_s) < 1 for state in later)


def test_through_a_hubs_restart_the_living_stay_and_events_wait_for_a_spoke_that_is_slow_to_return():
    network = Network("hub>a hub>b", hub=NO_LAN, a={"lans": [KNOWN]})
    network["a"].play(every(5, 40, lambda time_s: tank(1, time_s)))
    network.after(2, lambda: (network["hub"].restart(after_s=1), network.cut("hub", "b", 10)))
    network["a"].play([(0, pdus.comment(1, b"hello")), (0, fire(1))], after_s=9)
    network.run(40)
    assert [each for each in network["b"].payloads() if each[2] != 1] == [pdus.comment(1, b"hello"), fire(1)]
    shown = states(network["b"].heard)
    assert longest_silence_s(shown, 40) <= 5 and not endings(shown)


def test_a_spoke_that_returns_to_a_restarted_hub_first_keeps_the_entities_of_one_that_is_slow():
    network = Network("hub>a hub>b", hub=NO_LAN)
    network["a"].play(every(5, 50, lambda time_s: tank(1, time_s)))
    network.after(2, lambda: (network["hub"].restart(after_s=1), network.cut("hub", "a", 20)))
    network.run(50)
    assert not endings(states(network["b"].heard))


def test_each_hop_adds_no_more_than_its_tolerance():
    network, noise = Network("east>a west>b east-west"), random.Random(2)

    def wander(time_s: float) -> bytes:
        velocity, euler = (0, noise.uniform(5, 15), noise.uniform(-1, 1)), (noise.uniform(-0.01, 0.01), 0.2, 0.1)
        return tank(1, time_s, 10, noise.uniform(-0.05, 0.05), velocity=velocity, euler=euler)

    reports = list(every(0.25, 20, wander))
    network["a"].play(reports)
    network.run(20)
    for hops, site in enumerate(("east", "west", "b"), 1):
        shown, worst_m, worst_deg = states(network[site].heard), 0.0, 0.0
        for report in states(reports):
            believed = [state for state in shown if state.time_s < report.time_s + 0.2][-1]
            error_m, error_deg = errors(believed, report)
            worst_m, worst_deg = max(worst_m, error_m), max(worst_deg, error_deg)
        assert 0 < worst_m <= 0.02 * hops and worst_deg <= 0.1 * hops


def test_hubs_pass_on_their_spokes_interest_and_each_spoke_gets_only_its_own():
    network = Network("east>a west>b west>c east-west", east=NO_LAN, west=NO_LAN, b=NEARBY, c=NEARBY)
    places_m = {1: 0, 2: 50_000, 3: 100_000}
    network["a"].play(every(5, 15, lambda time_s: [tank(n, time_s, aside_m=m) for n, m in places_m.items()]), after_s=1)
    network["b"].play(every(5, 15, lambda time_s: tank((2, 1, 1), time_s)))
    network["c"].play(every(5, 15, lambda time_s: tank((3, 1, 1), time_s, aside_m=50_000)))
    network.run(12)
    assert [[number for number in places_m if states(network[site].heard, number)] for site in "bc"] == [[1], [2]]
    assert network["a"].peer().picture.entities == 2


def test_a_spoke_that_has_never_connected_does_not_make_its_hub_ask_for_every_entity():
    network = Network("hub>a hub>b hub>absent", connected=False, hub=NO_LAN, b=NEARBY)
    network["absent"].kill()
    network["a"].play(every(5, 50, lambda time_s: [tank(1, time_s), tank(2, time_s, aside_m=50_000)]))
    network["b"].play(every(5, 50, lambda time_s: tank((2, 1, 1), time_s)))
    network.run(45)
    assert network["a"].peer().picture.entities == 1


@pytest.mark.parametrize(
    ("shape", "one", "other", "words"),
    [
        ("a>b b>a", "a", "b", ("each site has the other as a spoke",) * 2),
        ("a>b b-c", "a", "b", ("it is a spoke here, but has other peers", "this site has other peers")),
        ("a>b c>b a-c", "c", "b", ("it is a spoke here, but has other peers", "this site has other peers")),
        ("a>b b>c", "a", "b", ("it is a spoke here, but has other peers", "this site has other peers")),
    ],
)
def test_a_shape_that_could_loop_is_refused_and_explained_at_both_ends(shape, one, other, words):
    network = Network(shape, connected=False)
    for site in (one, other):
        network[site].send(fire(ord(site)))
        network[site].play(every(1, 5, lambda time_s, site=site: [tank(ord(site), time_s), fire(1, time_s=time_s)]))
    network.run(8)
    for site, peer_name, reason in ((one, other, words[0]), (other, one, words[1])):
        [peer] = [each for each in network[site].snapshot().peers if each.name == peer_name]
        assert not peer.link.up and not network[site].heard and not peer.fates[Fate.DELIVERED]
        assert any(f'peer "{peer_name}"' in text and reason in text for text in concerns(network[site], "topology"))
        assert network[site].said(reason)


@pytest.mark.parametrize("site", ["a", "b"])
def test_a_refused_shape_joins_as_soon_as_either_end_mends_it(site):
    network = Network("a>b b-c", connected=False)
    network.run(3)
    network.reload(site, "a-b" if site == "a" else "a>b")
    network.run(3)
    network["a"].send(fire(1))
    network.run(1)
    assert network["b"].payloads() == [fire(1)]
    assert not concerns(network["a"], "topology") + concerns(network["b"], "topology")


@pytest.mark.parametrize(
    ("shape", "hub", "kinds"),
    [("hub-a hub-b", NO_LAN, ["idle_hub"]), ("hub-a hub-b", {}, ["unrelayed"]), ("hub-a hub-b a-b", {}, [])],
)
def test_a_hub_says_so_if_its_peers_cannot_see_each_other(shape, hub, kinds):
    assert [each.kind for each in Network(shape, hub=hub)["hub"].snapshot().concerns] == kinds


@pytest.mark.parametrize("rate", ["56kbit", "1544kbit"])
@pytest.mark.parametrize("loss", [0, 0.03, 0.15])
def test_a_spoke_links_even_though_a_thinner_one_was_taken_for_it_and_came_up_first(rate, loss):
    network = Network("hub>a hub>b", rate, loss, connected=False, hub={"peers": {"b": {"rate": "9.6kbit"}}})
    for _ in range(3):
        network.run(45)
        assert [peer.link.up for peer in network["hub"].snapshot().peers] == [True, True]
        network["hub"].restart()

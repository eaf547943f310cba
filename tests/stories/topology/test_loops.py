"""A second gateway or a stray relay on a LAN."""

import pytest

from gateway.base.outcomes import Intake
from gateway.lan.loop_filter import LoopProbe
from tests.support import pdus
from tests.support.networks import Network, Wire, concerns
from tests.support.pdus import fire, states, tank
from tests.support.tracks import endings, every, longest_silence_s

A, B, SECOND_GATEWAY = "10.0.1.1:4000", "10.0.2.1:4000", "10.0.1.2:4001"
SIM_A, SIM_B, RELAY_A, RELAY_B = "10.0.1.50:3000", "10.0.2.50:3000", "10.0.1.99:5000", "10.0.2.99:5000"
OURS, THEIRS = (1, 1, 1), (2, 1, 1)


def two_lans(fidelity: str = "standard") -> tuple[Network, Wire, Wire]:
    network = Network("a-b", a={"peers": {"b": {"fidelity": fidelity}}}, b={"peers": {"a": {"fidelity": fidelity}}})
    return network, Wire(network, a=A), Wire(network, b=B)


def two_gateways(shape: str = "b-a b-twin b-c c-a c-twin") -> tuple[Network, Wire, Wire]:
    network = Network(shape)
    return network, Wire(network, a=A, twin=SECOND_GATEWAY), Wire(network, b=B)


def shots(shooter, until_s: float, from_s: float = 0) -> list[tuple[int, bytes]]:
    return list(every(0.5, until_s, lambda time_s: fire(shooter, number=int(2 * time_s), time_s=time_s), from_s))


def of_type(datagrams, pdu_type: int) -> list[bytes]:
    return [payload for _, payload in datagrams if payload[2] == pdu_type]


def copies(place) -> int:
    return place.snapshot().lans[0].intake[Intake.COPY]


@pytest.mark.parametrize("fidelity", ["standard", "exact"])
def test_a_relay_that_repeats_a_lan_is_named_and_nothing_crosses_twice_or_comes_back(fidelity):
    network, here, there = two_lans(fidelity)
    here.relay(RELAY_A, here, RELAY_A)
    for wire, sender, entity in ((here, SIM_A, OURS), (there, SIM_B, THEIRS)):
        wire.play(sender, shots(entity, 5))
        wire.play(sender, every(0.5, 5, lambda time_s, entity=entity: tank(entity, time_s, 10)))
    network.run(6)
    assert of_type(there.sent_by(B), 2) == of_type(shots(OURS, 5), 2)
    assert states(there.sent_by(B), OURS) and not states(there.sent_by(B), THEIRS)
    [concern] = concerns(network["a"], "loop")
    assert f"{RELAY_A} is a relay" in concern and network["a"].said(concern)
    lan = network["a"].snapshot().lans[0]
    assert copies(network["a"]) == len(here.sent_by(RELAY_A)) and lan.heard_pdus == sum(lan.intake.values())
    assert lan.heard_datagrams == len(here.carried) - len(here.sent_by(A))


def test_the_concern_ends_when_the_relay_does():
    network, here, there = two_lans()
    here.relay(RELAY_A, here, RELAY_A)
    there.play(SIM_B, every(5, 30, lambda time_s: tank(THEIRS, time_s)))
    network.run(6)
    assert concerns(network["a"], "loop")
    here.unplug(RELAY_A)
    network.run(16)
    assert not concerns(network["a"], "loop")


@pytest.mark.parametrize("delay_s", [0.001, 0.2, 3])
def test_a_relay_beside_the_link_builds_no_storm_and_leaves_no_ghost(delay_s):
    network, here, there = two_lans()
    here.relay(RELAY_A, there, RELAY_B, delay_s)
    there.relay(RELAY_B, here, RELAY_A, delay_s)
    here.play(SIM_A, every(0.5, 10, lambda time_s: [tank(OURS, time_s, 10), pdus.transmitter(OURS, time_s=time_s)]))
    here.play(SIM_A, [*shots(OURS, 10), (0, b"not DIS at all")])
    network.run(10)
    assert RELAY_A in concerns(network["a"], "loop")[0] and RELAY_B in concerns(network["b"], "loop")[0]
    network.run(35)
    assert not here.sent_by(A, from_s=32) and not there.sent_by(B, from_s=32)
    assert network["a"].snapshot().entities == network["b"].snapshot().entities == 0


def test_a_relay_that_runs_one_way_is_named_where_it_comes_out():
    network, here, there = two_lans()
    there.relay(RELAY_B, here, RELAY_A)
    there.play(SIM_B, every(1, 10, lambda time_s: tank(THEIRS, time_s, 10)))
    network.run(10)
    assert f'{RELAY_A} is a second gateway, of site "b", or a relay' in concerns(network["a"], "loop")[0]
    assert not states(there.sent_by(B, from_s=3))


@pytest.mark.parametrize("shape", ["b-a b-twin", "b>a b>twin"])
@pytest.mark.parametrize("speed_mps", [0, 10])
def test_two_gateways_name_each_other_though_no_event_is_sent(speed_mps, shape):
    network, here, there = two_gateways(shape)
    there.play(SIM_B, every(5, 20, lambda time_s: tank(THEIRS, time_s, speed_mps)))
    network.run(20)
    assert f'{SECOND_GATEWAY} is a second gateway, of site "twin"' in concerns(network["a"], "loop")[0]
    assert f'{A} is a second gateway, of site "a"' in concerns(network["twin"], "loop")[0]
    shown = states(sorted(here.sent_by(A) + here.sent_by(SECOND_GATEWAY)), THEIRS)
    assert longest_silence_s(shown, 20) <= 5.05 and not endings(shown)
    assert not states(there.sent_by(B, from_s=6))  # once two sources have persisted
    network.run(20)
    assert [place.snapshot().entities for place in network.places.values()] == [0, 0, 0]


def test_a_lans_own_entities_are_not_kept_alive_by_two_spokes_on_it():
    network, here, there = two_gateways("b>a b>twin")
    here.play(SIM_A, every(1, 10, lambda time_s: tank(OURS, time_s, 10)))
    network.run(10)
    assert longest_silence_s(states(there.sent_by(B)), 10) <= 5 and not endings(states(there.sent_by(B)))
    network.run(30)
    assert [place.snapshot().entities for place in network.places.values()] == [0, 0, 0]
    assert states(there.sent_by(B))[-1].is_deactivated


def test_with_two_gateways_on_one_lan_the_other_sites_hear_each_event_once():
    network, here, there = two_gateways()
    here.play(SIM_A, shots(OURS, 5))
    there.play(SIM_B, shots(THEIRS, 5))
    network.run(6)
    assert of_type(there.sent_by(B), 2) == of_type(shots(OURS, 5), 2)
    assert sorted(of_type(network["c"].heard, 2)) == sorted(of_type(shots(OURS, 5) + shots(THEIRS, 5), 2))
    assert any('peer "a"' in text and 'peer "twin"' in text for text in concerns(network["c"], "loop"))
    assert sum(peer.refused.get("copy", 0) for peer in network["c"].snapshot().peers) >= 10


def test_what_only_the_second_gateway_knows_still_crosses():
    network = Network("b-a c-twin")
    here = Wire(network, a=A, twin=SECOND_GATEWAY)
    here.send(SECOND_GATEWAY, LoopProbe(7, 1, "twin", is_question=True).pack())
    network["c"].play([*shots(THEIRS, 3)])
    network["c"].play(every(1, 3, lambda time_s: tank(THEIRS, time_s, 10)))
    network.run(4)
    assert of_type(network["b"].heard, 2) == of_type(shots(THEIRS, 3), 2) and states(network["b"].heard, THEIRS)
    assert not of_type(network["b"].heard, 22)


def test_only_the_copy_is_cut_from_a_bundle():
    network, here, there = two_lans()
    first, copy, last = (fire(OURS, number=number) for number in range(3))
    here.send(SIM_A, copy)
    here.send(RELAY_A, pdus.bundle(first, copy, last), after_s=0.1)
    network.run(1)
    assert of_type(there.sent_by(B), 2) == [copy, first, last] and copies(network["a"]) == 1
    assert network["a"].said(f"{RELAY_A} repeats PDUs that others sent")


def test_a_simulator_may_repeat_itself_from_any_port():
    network, here, there = two_lans()
    for number in range(6):
        here.send(f"10.0.1.50:{3000 + number // 2}", fire(OURS), after_s=number / 10)
        here.send(f"10.0.1.50:{3000 + number // 2}", tank(OURS), after_s=number / 10)
    network.run(2)
    assert of_type(there.sent_by(B), 2) == [fire(OURS)] * 6
    assert not here.sent_by(A) and not copies(network["a"]) and not network["a"].snapshot().concerns


@pytest.mark.parametrize("speed_mps", [0, 10])
def test_a_simulator_that_takes_an_entity_over_where_it_stands_is_not_taken_for_a_gateway(speed_mps):
    network, here, there = two_lans()
    there.play(SIM_B, every(0.5, 5.6, lambda time_s: tank(THEIRS, time_s, speed_mps)))
    here.play(SIM_A, every(0.5, 25, lambda time_s: tank(THEIRS, time_s, speed_mps), from_s=5.1))
    here.play(SIM_A, shots(THEIRS, 25, from_s=6))
    network.run(26)
    assert of_type(there.sent_by(B), 2) == of_type(shots(THEIRS, 25, from_s=6), 2)
    assert longest_silence_s(states(there.sent_by(B)), 25) <= 5 and not endings(states(there.sent_by(B)))
    assert len(of_type(here.sent_by(A), 22)) <= 1
    assert not any(copies(place) or place.snapshot().concerns for place in network.places.values())


def test_a_name_in_a_probe_stays_one_short_line():
    network, here, _ = two_lans()
    here.send(RELAY_A, LoopProbe(0, 0, "x\n\x1b[2J" + 500 * "y", is_question=True).pack())
    for size in range(0, 70, 3):
        here.send(RELAY_B, LoopProbe(7, 1, "cut", is_question=True).pack()[:size])
    network.run(1)
    [concern] = concerns(network["a"], "loop")
    assert concern.isprintable() and len(concern) < 300

"""Rules between two gateways."""

import pytest

from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.aggregates import aggregates, standing
from tests.support.networks import Network
from tests.support.watching import (
    JET,
    RANGES,
    VIEWER,
    at,
    circle,
    details,
    filtering,
    heading_east,
    heard,
    parked,
    placed,
    repeated,
    shown,
    tracking,
    watching,
)

AREAS = [circle("range", 10, "1km")]
ONE = {"location": at(10), "exercise": 2, "entity_type": JET, "force": 2, "marking": b"[Ghost] 1"}
KEYS = {
    "exercise": 2,
    "simulator": "7:*",
    "entity_type": "1.2.*.1",
    "force": "opposing",
    "marking": "[gho?t]*",
    "area": "range",
}


def ruled(*rules, direction="out", **peer):
    """The rules bear on what goes from near to far, and so does the place that is returned."""
    tables = {"area": AREAS, "rule": [{"direction": direction, **rule} for rule in rules]}
    exercise = filtering(**{"near" if direction == "out" else "far": tables}, **peer)
    return exercise, exercise.near if direction == "out" else exercise.far


def deny(**keys):
    return {"name": "mine", "action": "deny", **keys}


def allow(**keys):
    return {"action": "allow", **keys}


@pytest.mark.parametrize(("action", "direction"), [("deny", "out"), ("deny", "in"), ("allow", "out"), ("allow", "in")])
@pytest.mark.parametrize("key", KEYS)
def test_each_key_picks_out_an_entity_and_its_shot(key, action, direction):
    exercise, keeper = ruled({"name": "mine", "action": action, key: KEYS[key]}, direction=direction)
    exercise.near.send(pdus.entity_state((7, 1, 1), **ONE))
    exercise.near.send(pdus.entity_state(2, location=at(0)))
    exercise.near.send(placed(pdus.fire((7, 1, 1), exercise=2), at(10)), after_s=0.3)
    exercise.near.send(pdus.fire(2), after_s=0.3)
    exercise.run(seconds=0.6)
    assert [*shown(exercise.far)] == heard(exercise.far, 2) == [2 if action == "deny" else 1]
    assert keeper.peer().rule_matches["mine"] >= 2


@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.parametrize(
    ("rules", "types"),
    [
        ([deny(pdu_type=[22, 28])], {1, 2, 25, 26}),
        ([deny(family=["radio", "warfare"])], {1, 22, 28}),
        ([deny(frequency="29MHz-31MHz")], {1, 2, 22, 28}),
        ([allow(family="entity"), allow(frequency="30MHz"), deny(pdu_type=26)], {1, 25}),
    ],
)
def test_rules_pick_out_kinds_of_traffic(rules, types, direction):
    exercise, _ = ruled(*rules, direction=direction)
    said = pdus.tank(1), pdus.fire(1), pdus.comment(1), pdus.iff(1), pdus.transmitter(1, keyed=True)
    for pdu in (*said, pdus.signal(1, bytes(160))):
        exercise.near.send(pdu)
    exercise.run(seconds=0.6)
    assert {each[2] for each in exercise.far.payloads()} == types


def test_a_denied_entity_is_not_let_through_by_an_allow_a_list_a_shot_or_an_aggregate():
    rules = [allow(), deny(force=2)]
    exercise = watching({"rule": rules}, beyond="aggregate", entity="1:1:1", emitters="900km")
    for entity, force in (1, 2), (2, 2), (3, 1):
        exercise.near.play(parked(entity, at(300), force=force))
    exercise.near.play(parked(4, at(1)))
    for pdu in pdus.fire(2, VIEWER), tracking(2, VIEWER), pdus.fire(4, 2), pdus.fire(4, VIEWER, munition=2):
        exercise.near.send(pdu, after_s=0.5)
    exercise.run(seconds=5)
    assert {(each[2], each[17]) for each in exercise.far.payloads() if each[2] != 33} == {(1, 4)}
    assert [group.count for group in standing(aggregates(exercise.far.heard))] == [1]
    assert exercise.near.peer().fates[Fate.DENIED] == 4


def test_a_denied_entity_is_never_announced_as_a_viewer():
    exercise = filtering(far={"interest": RANGES, "rule": [deny(marking="spy")]})
    exercise.near.play(parked(1, at(1)))
    exercise.near.play(parked(101, at(101)))
    exercise.far.play(parked(VIEWER, at(0)))
    exercise.run(seconds=1)
    exercise.far.node.hear(pdus.entity_state((2, 1, 2), 0, at(100), marking=b"spy"), source=0)
    exercise.far.node.reload(exercise.far.node.config)  # so that the interest is stated in the pass that hears it
    exercise.run(seconds=2)
    assert {state.id[2] for state in pdus.states(exercise.far.heard)} == {1}


def test_a_site_that_denies_all_its_viewers_is_warned_that_it_gets_everything():
    exercise = filtering(far={"interest": RANGES, "rule": [deny()]})
    exercise.near.play(parked(100, at(100)))
    exercise.far.play(parked(VIEWER, at(0)))
    exercise.run(seconds=9)
    assert (shown(exercise.far), exercise.near.heard) == ({100}, [])
    assert len(exercise.far.said("deny every viewer")) == len(exercise.far.snapshot().concerns) == 1


def test_a_hub_does_not_pass_on_where_the_viewers_are_that_it_denies():
    network = Network("hub>a hub>b", hub={"lans": [], "rule": [deny(force=2, peer="b")]}, a={"interest": RANGES})
    network["a"].play(parked(VIEWER, at(0), force=2))
    network["b"].play(parked(1, at(1)))
    network["b"].play(parked(100, at(100)))
    network.run(seconds=4)
    assert (shown(network["a"]), shown(network["b"])) == ({1}, set())
    assert details(network["b"]) == {"near": 2}


@pytest.mark.parametrize("fidelity", ["standard", "exact"])
def test_a_shot_at_the_peers_own_entity_crosses_though_ours_of_that_force_are_denied(fidelity):
    exercise, _ = ruled(deny(force=2), fidelity=fidelity)
    exercise.far.send(pdus.tank(VIEWER, force=2))
    exercise.near.send(pdus.tank(1))
    exercise.near.send(pdus.fire(1, VIEWER), after_s=0.5)
    exercise.run(seconds=1)
    assert heard(exercise.far, 2) == [1]


def test_a_shooter_is_not_allowed_because_its_target_is():
    exercise, _ = ruled(allow(force=1))
    for pdu in pdus.tank(1), pdus.tank(2, force=2), pdus.fire(1, 2), pdus.fire(2, 1):
        exercise.near.send(pdu)
    exercise.run(seconds=1)
    assert (shown(exercise.far), heard(exercise.far, 2)) == ({1}, [1])
    assert exercise.near.peer().rule_matches == {"rule 1": 2, "(not allowed)": 2}


@pytest.mark.parametrize("direction", ["out", "in"])
def test_an_entity_and_its_heartbeats_stop_in_a_denied_area_and_return_beyond_it(direction):
    exercise, _ = ruled(deny(area="range"), direction=direction)
    exercise.near.play(heading_east(1, 7.5, 200))
    exercise.near.play(repeated(pdus.iff, 1), after_s=0.1)
    exercise.run(seconds=8.2)
    since_s = exercise.now_ns / 1e9
    exercise.run(seconds=9)
    assert (shown(exercise.far), heard(exercise.far, 28, since_s)) == (set(), [])
    exercise.run(seconds=3)
    assert shown(exercise.far) == set(heard(exercise.far, 28, since_s)) == {1}


def test_where_an_entity_ends_in_a_denied_area_is_not_told():
    exercise, _ = ruled(deny(area="range"))
    exercise.near.send(pdus.entity_state(1, 0, at(8)))
    exercise.near.send(pdus.entity_state(1, 1, at(10), appearance=pdus.DEACTIVATED), after_s=1)
    exercise.run(seconds=2)
    last = pdus.states(exercise.far.heard)[-1]
    assert last.is_deactivated
    assert last.location == pytest.approx(at(8), abs=1)


def test_what_cannot_be_evaluated_is_dropped_and_counted():
    exercise, _ = ruled(deny(marking="spy"))
    exercise.near.send(pdus.tank(1))
    unclear = pdus.fire(9), pdus.pdu(2, 2, pdus.packed_id(1)), pdus.pdu(200, 0, bytes(20)), pdus.attribute(9)
    for pdu in (*unclear, pdus.start()):
        exercise.near.send(pdu, after_s=0.1)
    exercise.run(seconds=1)
    assert {each[2] for each in exercise.far.payloads()} == {1, 13}
    assert exercise.near.peer().rule_matches == {"mine": 0, "(cannot be evaluated)": 4}


def test_the_sender_takes_what_an_inbound_rule_denies_as_delivered():
    exercise, _ = ruled(deny(pdu_type=2), direction="in")
    exercise.near.send(pdus.fire(1))
    exercise.run(seconds=1)
    sender, receiver = exercise.near.peer(), exercise.far.peer()
    assert (exercise.far.heard, sender.waiting, sender.fates[Fate.DELIVERED]) == ([], 0, 1)
    assert (receiver.refused["denied"], receiver.rule_matches) == (1, {"mine": 1})


@pytest.mark.parametrize("direction", ["out", "in"])
def test_in_exact_fidelity_a_denied_pdu_takes_its_datagram_and_counts_once(direction):
    exercise, keeper = ruled(deny(force=2), direction=direction, fidelity="exact")
    clean = pdus.bundle(pdus.tank(1), pdus.fire(1))
    tainted = pdus.bundle(pdus.tank(3), pdus.tank(2, force=2)), pdus.bundle(pdus.fire(2), pdus.fire(1, number=2))
    for datagram in (clean, *tainted, pdus.state_update(2, 1, at(1)), pdus.bundle(pdus.tank(1), pdus.attribute(2))):
        exercise.near.send(datagram)
    exercise.run(seconds=1)
    assert exercise.far.payloads() == [clean]
    assert keeper.peer().rule_matches == {"mine": 4}


def test_a_rule_that_a_reload_adds_takes_its_entities_away():
    exercise, _ = ruled(deny(force=3))
    exercise.near.play(parked(1, at(0)))
    exercise.near.play(parked(3, at(0), force=3))
    exercise.run(seconds=1)
    config = exercise.near.node.config
    exercise.near.node.reload(
        config.model_copy(update={"rules": (config.rules[0].model_copy(update={"forces": (1,)}),)})
    )
    exercise.run(seconds=1)
    assert (shown(exercise.far), details(exercise.near)) == ({3}, {"near": 1, "denied": 1})

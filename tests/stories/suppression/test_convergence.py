"""Whatever the line and the gateways have been through, each LAN ends up showing the other's entities and no more."""

import random

import pytest

from gateway.replica.coding.codec import Codec
from gateway.replica.state import slot_table
from tests.support import pdus
from tests.support.crowd import Crowd
from tests.support.exercise import TwoSites, two_sites

CALM_S = 32  # for a restart, a timeout, the end of orphans, and a heartbeat to be seen
FIXED_TIMEOUTS = {"timeouts": {"1:1": "12s", "2:1": "12s"}}  # or one that comes back is taken for a slow heartbeat


def do_mischief(exercise: TwoSites, dice: random.Random) -> None:
    place, route = dice.choice([(exercise.near, exercise.outward), (exercise.far, exercise.back)])
    route.drops = None
    match dice.choice(["weather", "weather", "cut", "one way", "restart"]):
        case "weather":
            loss, jitter_s = dice.choice((0, 0.1, 0.4)), dice.choice((0, 0.05, 0.5))
            exercise.change_line(loss=loss, jitter_s=jitter_s, duplication=dice.choice((0, 0.3)))
        case "cut":
            exercise.cut(dice.choice((0.3, 2, 7)))
        case "one way":
            route.drops = lambda *_: True
        case "restart":
            place.restart(after_s=dice.choice((0, 0.4)))
    exercise.run(dice.uniform(0.5, 5))


def calm(exercise: TwoSites, *crowds: Crowd) -> None:
    for crowd in crowds:
        crowd.is_restless = False
    exercise.outward.drops = exercise.back.drops = None
    exercise.change_line(loss=0, jitter_s=0, duplication=0, outages=())
    exercise.run(CALM_S)


@pytest.mark.parametrize("seed", range(8))
def test_both_lans_converge_after_any_mischief(seed):
    dice = random.Random(seed)
    rate, delay = dice.choice(("56kbit", "256kbit")), dice.choice(("20ms", "300ms"))
    exercise = two_sites(rate, delay, seed=seed, near_lan=FIXED_TIMEOUTS, far_lan=FIXED_TIMEOUTS)
    ours, theirs = Crowd(exercise, exercise.near, seed, 24), Crowd(exercise, exercise.far, -seed, 8, site=2)
    for _ in range(8):
        do_mischief(exercise, dice)
    calm(exercise, ours, theirs)
    ours.assert_shown_at(exercise.far)
    theirs.assert_shown_at(exercise.near)
    for place in exercise.near, exercise.far:
        assert not place.said("did not decode")  # the journal outlasts restarts, as counters do not
        assert not {"state_mismatch", "malformed"} & set(place.peer().refused)


def test_the_far_lan_converges_after_an_outage_so_long_that_its_entities_ended():
    exercise = two_sites(rate="56kbit")
    crowd = Crowd(exercise, exercise.near, seed=1, size=24)
    exercise.cut(seconds=70, after_s=3)
    exercise.run(seconds=74)
    calm(exercise, crowd)
    crowd.assert_shown_at(exercise.far)
    assert "state_mismatch" not in exercise.far.peer().refused


@pytest.mark.parametrize("end", ["encode", "decode"])
@pytest.mark.parametrize("part", ["baselines", "model"])
def test_a_corrupted_coder_heals_itself(monkeypatch, end, part):
    exercise = two_sites(rate="56kbit", loss="5%")
    crowd = Crowd(exercise, exercise.near, seed=2, size=12)
    exercise.run(seconds=4)
    code = getattr(Codec, end)

    def corrupt_once(codec: Codec, *arguments):
        if len(codec.baselines):
            monkeypatch.undo()
            if part == "model":
                codec._model[:] ^= 1 << 28
            else:
                codec.baselines["location"][:12] += 40_960
        return code(codec, *arguments)

    monkeypatch.setattr(Codec, end, corrupt_once)
    exercise.run(seconds=4)
    mismatches = exercise.far.peer().refused["state_mismatch"]
    exercise.run(seconds=2)
    calm(exercise, crowd)
    crowd.assert_shown_at(exercise.far)
    assert exercise.far.peer().refused["state_mismatch"] == mismatches


def test_slots_are_used_again_once_all_have_been_taken(monkeypatch):
    monkeypatch.setattr(slot_table, "MAX_SLOTS", 4)
    exercise = two_sites()
    for number in range(1, 5):
        exercise.near.send(pdus.tank(number))
        exercise.near.send(pdus.tank(number, 1, appearance=pdus.DEACTIVATED), after_s=1)
    exercise.near.send(pdus.tank(5, 1.5), after_s=1.5)
    exercise.run(seconds=3)
    assert pdus.states(exercise.far.heard, 5)


def test_an_update_larger_than_a_thin_lines_packets_holds_up_nothing():
    exercise = two_sites(rate="9.6kbit", peer={"tolerance": "1mm", "angle_tolerance": "0.01deg"})

    def report(entity: int, time_s: float, size: float) -> None:
        parts = [pdus.joint(size, kind=4096 + part) for part in range(8)]
        rates = {"velocity": (size / 2,) * 3, "acceleration": (size / 2,) * 3, "spin": (size / 200,) * 3}
        pose = {"location": (pdus.EQUATOR_M + size / 9, size / 9, size / 9), "euler": (size / 1e4,) * 3}
        looks = {"algorithm": 8, "appearance": pdus.FROZEN | int(abs(size)) * 0x1B1B1 % 2**21, "records": parts}
        exercise.near.send(pdus.entity_state(entity, time_s, **pose, **rates, **looks), after_s=time_s)

    for step in range(100):  # the model learns to expect small numbers, which makes large ones dear
        report(1, step / 10, 0.1 + step / 1000)
    report(1, 10, -19_000)
    report(2, 10.5, 0)
    exercise.run(seconds=13)
    assert pdus.states(exercise.far.heard, 1)[-1].joints[0] < -18_000
    assert pdus.states(exercise.far.heard, 2)

"""Several lines to one peer."""

import random

import pytest

from gateway.base.clock import to_ns
from gateway.observe import health
from tests.support import pdus
from tests.support.exercise import site_config
from tests.support.loads import speech
from tests.support.redundancy import Lines, assert_lives_on, crew, shots_of, worst_delay_s

T1, CELL, SATELLITE = (1_544_000, 0.02), (128_000, 0.1), (1_544_000, 0.3)


def swerving(count, seconds):
    dice = random.Random(1)
    for step in range(seconds * count * 2):
        time_s = step / count / 2
        yield to_ns(time_s), pdus.tank((3, 1, 1 + step % count), time_s, speed_mps=5, aside_m=dice.uniform(0, 0.5))


def problems(place):
    return [each.kind for each in health.problems(place.snapshot(), place.node.site.query.host)]


def test_two_lines_carry_bulk_at_the_sum_of_their_rates_and_neither_is_overfilled():
    exercise, dice = Lines((56_000, 0.05), (56_000, 0.25)), random.Random(1)
    sent = [pdus.pdu(200, 130, dice.randbytes(1000)) for _ in range(200)]
    exercise.near.play((0, each) for each in sent)
    exercise.run(seconds=21)  # one line would take 35 s
    assert exercise.far.payloads() == sent and not any(route.line.overflowed for route in exercise.outward)


def test_a_long_path_is_left_alone_while_the_short_one_has_room():
    exercise = Lines(SATELLITE, (56_000, 0.02))
    before = exercise.outward[0].sent_bytes
    exercise.near.play(sent := crew(1, 20))
    exercise.run(seconds=21)
    assert worst_delay_s(sent, exercise.far.heard) < 0.08 and exercise.outward[0].sent_bytes - before < 3000


def test_a_long_path_takes_the_state_that_the_short_one_cannot_and_no_shot():
    exercise = Lines(SATELLITE, (19_200, 0.02))
    exercise.near.play(swerving(1500, 30))
    exercise.run(seconds=15)
    exercise.start_ns, before = exercise.simulation.now_ns, exercise.outward[0].sent_bytes
    exercise.near.play(sent := crew(1, 10, 0.5))
    exercise.run(seconds=12)
    assert worst_delay_s(sent, exercise.far.heard) < 0.25 and exercise.outward[0].sent_bytes - before > 5000
    assert exercise.near.peer().picture.step_m < 0.25 and not exercise.far.peer().refused


@pytest.mark.parametrize("ways", [("outward", "back"), ("outward",), ("back",)], ids=str)
def test_when_the_quick_line_dies_shots_are_hardly_late_and_it_is_a_warning(ways):
    exercise = Lines(T1, CELL)
    exercise.cut(0, 5, 15, ways)
    exercise.near.play(sent := crew(1, 25))
    exercise.run(seconds=14)
    assert problems(exercise.near) == problems(exercise.far) == ["path_down"] and exercise.near.peer().link.up
    exercise.run(seconds=12)
    assert shots_of(1, exercise.far.heard) == shots_of(1, sent) and worst_delay_s(sent, exercise.far.heard) < 0.3
    assert worst_delay_s(sent[-90:], exercise.far.heard) < 0.03 and not problems(exercise.near)
    assert_lives_on(1, exercise.far.heard)


def test_a_backup_carries_only_probes_until_it_is_needed_and_is_left_again():
    exercise = Lines(CELL, (*T1, {"use": "backup"}), loss=0.01)
    exercise.cut(0, 20, 30)
    exercise.near.play(sent := crew(1, 70))

    def backup_bps(seconds):
        before = exercise.outward[1].sent_bytes
        exercise.run(seconds=seconds)
        return 8 * (exercise.outward[1].sent_bytes - before) / seconds

    _, idle, needed, kept, _, left = map(backup_bps, (10, 10, 10, 8, 10, 23))
    assert max(idle, left) < 1500 < 5000 < min(needed, kept)
    assert shots_of(1, exercise.far.heard) == shots_of(1, sent) and worst_delay_s(sent, exercise.far.heard) < 1


@pytest.mark.parametrize("seed", range(6))
def test_paths_that_flap_at_random_break_no_promise(seed):
    dice = random.Random(seed)
    lines = [
        (dice.choice([19_200, 56_000, 1_544_000]), dice.choice([0.005, 0.05, 0.3])) for _ in range(dice.randint(2, 4))
    ]
    exercise = Lines(*lines, seed=seed, loss=dice.choice([0, 0.03]), fidelity=dice.choice(["standard"] * 3 + ["exact"]))
    for _ in range(10):
        from_s, ways = dice.uniform(0, 25), dice.sample(["outward", "back"], dice.randint(1, 2))
        exercise.cut(dice.randrange(len(lines)), from_s, from_s + dice.choice([0.1, 0.5, 2, 3]), ways)
    exercise.near.play(out := crew(1, 30, 0.2))
    exercise.far.play(back := crew(2, 30, 0.2))
    exercise.run(seconds=40)
    for site, sent, place in (1, out, exercise.far), (2, back, exercise.near):
        assert shots_of(site, place.heard) == shots_of(site, sent)
        assert_lives_on(site, place.heard)
        assert not place.peer().link.malformed and not {"malformed", "state_mismatch"} & set(place.peer().refused)


def test_a_path_is_removed_and_added_under_fire_without_loss():
    exercise = Lines(T1, CELL)
    exercise.near.play(sent := crew(1, 12))
    for paths in exercise.dialled[1:], exercise.dialled:
        exercise.run(seconds=3.03)
        exercise.near.node.reload(site_config("near", [{"name": "far", "path": paths}]))
    exercise.run(seconds=12)
    assert shots_of(1, exercise.far.heard) == shots_of(1, sent) and not problems(exercise.near)


def test_a_path_that_the_other_end_lacks_is_named_at_both_ends():
    exercise = Lines(T1, CELL)
    paths = [exercise.dialled[0], exercise.dialled[1] | {"name": "cel"}]
    exercise.near.node.reload(site_config("near", [{"name": "far", "path": paths}]))
    exercise.run(seconds=10)
    assert exercise.far.said('calls on a path "cel"') and exercise.near.said("no path of that name")
    assert exercise.near.peer().link.up


def test_speech_that_is_spread_over_two_lines_arrives_whole():
    exercise = Lines((56_000, 0.02), (56_000, 0.05))
    exercise.near.play(speech(1, 10, 160, 0.02))
    exercise.run(seconds=12)
    assert sum(each[2] == 26 for each in exercise.far.payloads()) == 500

"""`derive_motion` at the near LAN, and `smooth` at the far one."""

import math
import random
import statistics
from itertools import pairwise

import pytest

from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.tracks import every

DERIVED, SMOOTH, ONE = {"derive_motion": ["9:1-4"]}, {"smooth": "1s"}, (9, 4, 1)


def weaving(time_s):
    return pdus.EQUATOR_M, 8 * time_s, 20 * math.sin(0.2 * time_s)


def fixes(path, entity=ONE, gap_s=1.0, until_s=60):
    return every(gap_s, until_s, lambda time_s: pdus.entity_state(entity, time_s, path(time_s), algorithm=1))


def reckoned(state, time_s):
    t, pulls = time_s - state.time_s, state.algorithm == 5
    motion = zip(state.location, state.velocity, state.acceleration, strict=True)
    return [x + (state.algorithm > 1) * v * t + pulls * a * t * t / 2 for x, v, a in motion]


def errors(exercise, path, from_s, to_s):
    states, times = pdus.states(exercise.far.heard, ONE), [n / 7 for n in range(7 * from_s, 7 * to_s)]
    latest = ([each for each in states if each.time_s <= time_s][-1] for time_s in times)
    return [math.dist(reckoned(state, t), path(t - 0.05)) for state, t in zip(latest, times, strict=True)]


def jumps(exercise):
    states = pdus.states(exercise.far.heard, ONE)
    return [math.dist(reckoned(one, other.time_s), other.location) for one, other in pairwise(states)]


def carried(datagrams, seconds=60, **lans):
    exercise = two_sites(**lans)
    exercise.near.play(datagrams)
    exercise.run(seconds=seconds)
    return exercise


@pytest.mark.parametrize("noise_m, most_m", [(0, 0.15), (0.5, 1.1)])
def test_a_tracker_is_drawn_on_its_true_path(noise_m, most_m):
    dice = random.Random(1)

    def noisy(time_s):
        x, y, z = weaving(time_s)
        return x, y + dice.gauss(0, noise_m), z + dice.gauss(0, noise_m)

    exercise = carried(fixes(noisy, until_s=120), 120, near_lan=DERIVED)
    assert statistics.mean(errors(exercise, weaving, 15, 119)) < most_m


def test_it_faces_the_way_that_it_goes():
    exercise = carried(fixes(lambda t: (pdus.EQUATOR_M, 8 * t, 0)), 10, near_lan=DERIVED)
    psi, theta, phi = pdus.states(exercise.far.heard)[-1].euler
    assert (psi, theta, abs(phi)) == pytest.approx((math.pi / 2, 0, math.pi / 2), abs=0.01)


def test_a_feed_that_repeats_each_fix_does_not_stutter():
    exercise = carried(fixes(lambda t: weaving(math.floor(t + 0.01)), gap_s=0.2), near_lan=DERIVED)
    assert statistics.mean(errors(exercise, weaving, 15, 59)) < 0.2


def test_a_halt_settles_at_the_first_fix_that_shows_it():
    exercise = carried(fixes(lambda t: weaving(min(t, 20))), 30, near_lan=DERIVED)
    assert max(errors(exercise, lambda _: weaving(20), 22, 30)) < 0.03


def test_a_wild_point_is_ignored_and_a_teleport_is_followed():
    def path(time_s):
        x, y, z = weaving(time_s)
        return x, y + 5000 * (time_s >= 40), z

    exercise = carried(fixes(lambda t: (pdus.EQUATOR_M, 0, 300) if t == 20 else path(t)), near_lan=DERIVED)
    assert max(errors(exercise, path, 15, 40)) < 1.5 and max(errors(exercise, path, 45, 59)) < 0.5


def test_a_wild_point_is_ignored_while_parked_and_however_often_a_feed_repeats_it():
    def path(time_s):
        return pdus.EQUATOR_M, 0, 300 * (math.floor(time_s + 0.01) == 20)

    for gap_s in 1, 0.2:
        exercise = carried(fixes(path, gap_s=gap_s), 30, near_lan=DERIVED)
        assert max(errors(exercise, lambda _: path(0), 10, 29)) < 0.1


@pytest.mark.parametrize("lag_s", [0.02, 0.1, 0.3])
def test_noisy_fixes_that_come_in_pairs_do_not_throw_the_track(lag_s):
    dice, times = random.Random(1), sorted([*range(60), *(n + lag_s for n in range(60))])
    noisy = [(t, [each + dice.gauss(0, 0.3) for each in weaving(t)]) for t in times]
    sent = [(round(t * 1e9), pdus.entity_state(ONE, t, place, algorithm=1)) for t, place in noisy]
    assert max(errors(carried(sent, near_lan=DERIVED), weaving, 15, 59)) < 4


def test_another_simulator_is_left_alone_and_the_log_suggests_the_key():
    exercise = carried(fixes(weaving, (9, 5, 1), gap_s=0.25), 30, near_lan=DERIVED)
    assert {(each.algorithm, each.velocity) for each in pdus.states(exercise.far.heard)} == {(1, (0, 0, 0))}
    assert len(exercise.near.said('derive_motion = ["9:5"]')) == 1


def driven(path, algorithm=2):
    def state(time_s):
        velocity = [1000 * (b - a) for a, b in zip(path(time_s), path(time_s + 0.001), strict=True)]
        return pdus.entity_state(ONE, time_s, path(time_s), velocity, algorithm=algorithm)

    return every(0.5, 60, state)


@pytest.mark.parametrize("algorithm", [2, 6], ids=["world axes", "body axes"])
def test_after_an_outage_a_smoothed_entity_glides_back(algorithm):
    worst = []
    for far_lan in None, SMOOTH:
        exercise = two_sites(far_lan=far_lan)
        exercise.cut(4, after_s=21)
        exercise.near.play(driven(weaving, algorithm))
        exercise.run(seconds=32)
        worst.append(max(jumps(exercise)))
        assert max(errors(exercise, weaving, 28, 32)) < 0.5
    assert worst[0] > 4 and worst[1] < 0.3


def test_a_teleport_stays_a_jump():
    exercise = carried(driven(lambda t: (pdus.EQUATOR_M, 8 * t + 500 * (t > 10.2), 0)), 15, far_lan=SMOOTH)
    assert max(jumps(exercise)) == pytest.approx(500, abs=1)


def test_a_glide_of_a_parked_entity_ends_at_its_new_place():
    exercise = carried(fixes(lambda t: (pdus.EQUATOR_M, 3 * (t >= 10), 0), gap_s=5), 14, far_lan=SMOOTH)
    last = pdus.states(exercise.far.heard)[-1]
    assert max(jumps(exercise)) < 0.3 and (last.algorithm, last.location[1]) == (1, pytest.approx(3, abs=0.02))

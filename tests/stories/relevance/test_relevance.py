"""Which entities a filtering site is shown, and in what detail."""

import math
import random
from itertools import pairwise

import pytest

from tests.support import pdus, tracks
from tests.support.tracks import every
from tests.support.watching import (
    JET,
    RANGES,
    SOLDIER,
    VIEWER,
    at,
    circle,
    details,
    filtering,
    heading_east,
    on_globe,
    parked,
    shown,
    watching,
)


def park_at(place, *east_km, north_km=0):
    for km in east_km:
        place.play(parked(km, at(km, north_km)))


def test_entities_are_near_or_far_or_left_out_by_their_range():
    exercise = watching()
    park_at(exercise.near, 4, 8, 14, 18, 500)
    exercise.run(seconds=2)
    assert shown(exercise.far) == {4, 8, 14}
    assert details(exercise.near) == {"near": 1, "far": 2, "dropped": 2}


def test_the_ranges_follow_a_viewer_and_what_is_left_behind_is_deactivated():
    exercise = filtering(far={"interest": {"near": "1km", "far": "2km", "beyond": "drop"}})
    exercise.far.play(heading_east(VIEWER, 1, 250))
    park_at(exercise.near, 1, 11)
    exercise.run(seconds=3)
    assert shown(exercise.far) == {1}
    exercise.run(seconds=37)
    assert shown(exercise.far) == {11}
    left = pdus.states(exercise.far.heard, 1)
    assert tracks.endings(left) == left[-1:]


def test_two_filtering_sites_see_each_other():
    exercise = filtering({"interest": RANGES}, {"interest": RANGES})
    park_at(exercise.near, 3, 100)
    exercise.far.play(parked(VIEWER, at(0)))
    exercise.far.play(parked((2, 1, 2), at(-100)))
    exercise.run(seconds=3)
    assert (shown(exercise.near), shown(exercise.far)) == ({1}, {3})


def test_a_jet_sees_further_than_a_tank_and_a_soldier_less_far():
    domains = {"air": {"near": "20km", "far": "80km"}, "life_form": {"near": "1km", "far": "2km"}}
    exercise = watching(domains=domains)
    exercise.far.play(parked((2, 1, 2), at(1000), entity_type=JET))
    exercise.far.play(parked((2, 1, 3), at(2000), entity_type=SOLDIER))
    park_at(exercise.near, 10, 70, 1070, 1100, 2001, 2010)
    exercise.run(seconds=3)
    assert shown(exercise.far) == {10, 1070, 2001}


def test_only_the_named_entities_are_viewers():
    exercise = watching(viewers=["2:7:*", "cdr*"])
    exercise.far.play(parked((2, 7, 1), at(100)))
    exercise.far.play(parked((2, 1, 2), at(200), marking=b"CDR 6"))
    park_at(exercise.near, 1, 101, 201)
    exercise.run(seconds=3)
    assert shown(exercise.far) == {101, 201}


@pytest.mark.parametrize(
    ("viewer", "seen", "unseen"),
    [((89.99, 0), (89.99, 180), (89.7, 180)), ((-20, 179.99), (-20, -179.99), (-20, -179.7))],
)
def test_a_viewer_sees_across_the_pole_and_the_date_line(viewer, seen, unseen):
    exercise = filtering(far={"interest": RANGES})
    exercise.far.play(parked(VIEWER, on_globe(*viewer)))
    exercise.near.play(parked(1, on_globe(*seen)))
    exercise.near.play(parked(2, on_globe(*unseen)))
    exercise.run(seconds=2)
    assert details(exercise.near) == {"near": 1, "dropped": 1}
    assert shown(exercise.far) == {1}


def test_a_logger_that_owns_nothing_gets_its_areas_and_lists_in_full():
    areas = [circle("ford", 50, "3km"), {"name": "isles", "polygon": [[-1, 179], [-1, -179], [1, 180]]}]
    interest = {"area": ["ford", "isles"], "entity_type": "1.2", "force": "neutral", "entity": "1:*:6"}
    exercise = filtering(far={"area": areas, "interest": interest | {"beyond": "drop"}})
    park_at(exercise.near, 6, 7, 52, 55)
    exercise.near.play(parked(1, on_globe(0, -179.9)))
    exercise.near.play(parked(2, at(900), entity_type=JET))
    exercise.near.play(parked(3, at(900), force=3))
    exercise.run(seconds=8)
    assert shown(exercise.far) == {1, 2, 3, 6, 52}
    assert details(exercise.near) == {"near": 5, "dropped": 2}
    assert not exercise.far.said("no viewers")


def test_the_largest_interest_that_a_config_can_hold_crosses_the_line():
    def ring(index):
        turns = (corner * math.tau / 64 for corner in range(64))
        return [[-70.123457 + math.sin(turn), -170.123457 + 2 * index + math.cos(turn)] for turn in turns]

    areas = [{"name": f"a{index}", "polygon": ring(index)} for index in range(32)]
    lists = {"entity": [f"65534:65534:{65000 + n}" for n in range(128)], "area": [area["name"] for area in areas]}
    lists["entity_type"] = [f"255.255.65535.255.255.255.{127 + n}" for n in range(128)]
    lists["frequency"] = [f"{900 + n}GHz-2000GHz" for n in range(128)]
    exercise = filtering(far={"area": areas, "interest": lists | {"beyond": "drop"}})
    exercise.near.play(parked(1, on_globe(-70, -108)))
    exercise.near.play(parked(2, on_globe(-60, -108)))
    exercise.run(seconds=3)
    assert shown(exercise.far) == {1}


def test_with_no_viewer_a_site_is_warned_and_gets_everything_at_far_detail_until_it_has_one():
    exercise = filtering(far={"interest": RANGES})
    park_at(exercise.near, 1, 500)
    exercise.run(seconds=7)
    assert (shown(exercise.far), details(exercise.near)) == ({1, 500}, {"far": 2})
    assert len(exercise.far.said("no viewers")) == len(exercise.far.snapshot().concerns) == 1
    exercise.far.play(parked(VIEWER, at(0)))
    exercise.run(seconds=3)
    assert (shown(exercise.far), details(exercise.near)) == ({1}, {"near": 1, "dropped": 1})
    assert not exercise.far.snapshot().concerns


def test_a_fast_jet_is_there_before_it_is_in_range():
    exercise = watching()
    exercise.near.play(heading_east(1, -25, 680, entity_type=JET))
    exercise.run_until(lambda: shown(exercise.far), within_s=20)
    assert 16_500 < -pdus.states(exercise.far.heard)[0].location[1] < 21_000


def test_a_tank_that_paces_across_the_edge_comes_once_and_stays():
    exercise = watching()
    pacing_km = [15.9, 15.7, 15.5, 15.3, 15.1, 14.9] + [15.2, 15.5, 15.8, 15.5, 15.2, 14.9] * 3
    exercise.near.play(every(0.5, 12, lambda time_s: pdus.entity_state(1, time_s, at(-pacing_km[int(2 * time_s)]))))
    exercise.run(seconds=12)
    states = pdus.states(exercise.far.heard)
    assert states[0].time_s > 1.5
    assert not tracks.endings(states)


def weaving(entity, time_s, from_km, speed_mps):
    location = pdus.EQUATOR_M, 1000 * from_km + speed_mps * time_s, 3 * math.sin(time_s)
    return pdus.entity_state(entity, time_s, location, (0, speed_mps, 3 * math.cos(time_s)))


def test_a_far_entity_costs_fewer_updates_than_a_near_one():
    exercise = watching()
    exercise.near.play(every(0.1, 8, lambda time_s: [weaving(1, time_s, 2, 5), weaving(2, time_s, 12, 5)]))
    exercise.run(seconds=8)
    near, far = (len(pdus.states(exercise.far.heard, entity)) for entity in (1, 2))
    assert 0 < far < near / 3


def test_an_approaching_entity_sharpens_by_steps_and_is_never_made_anew():
    exercise = watching()
    exercise.near.play(every(0.1, 25, lambda time_s: weaving(1, time_s, -7.5, 100)))
    exercise.run(seconds=25)
    states = pdus.states(exercise.far.heard)
    jumps_m = [
        math.dist(tracks.drawn(before, pdus.seconds_between(before.stamp, after.stamp))[0], after.location)
        for before, after in pairwise(states)
    ]
    assert not tracks.endings(states)
    assert max(jumps_m[-10:]) < 0.15 < 1 < max(jumps_m) < 4
    assert max(jumps_m[:5]) == max(jumps_m) and any(0.2 < jump_m < 0.8 for jump_m in jumps_m[5:])


def test_a_new_interest_takes_effect_on_reload():
    exercise = watching()
    park_at(exercise.near, 10, 30)
    exercise.run(seconds=1)
    config = exercise.far.node.config
    exercise.far.node.reload(config.model_copy(update={"interest": config.interest.model_copy(update={"far_m": 4e4})}))
    exercise.run(seconds=2)
    assert shown(exercise.far) == {10, 30}
    assert not tracks.endings(pdus.states(exercise.far.heard))


def test_two_thousand_moving_viewers_are_followed_over_a_thin_line():
    chance = random.Random(1)
    starts = [(chance.uniform(0, 2e5), chance.uniform(0, 2e5)) for _ in range(2000)]

    def army(time_s):
        for number, (y, z) in enumerate(starts, 1):
            yield pdus.entity_state((2, 1, number), time_s, (pdus.EQUATOR_M, y + 60 * time_s, z), (0, 60, 0))

    hidden = {"area": [circle("nowhere", 9000, "1km")], "interest": {"area": "nowhere", "beyond": "drop"}}
    exercise = filtering(hidden, {"interest": RANGES}, rate_bps=56_000)
    exercise.far.play(every(5, 30, army))
    for number, (y, z) in enumerate(starts[:20], 1):
        exercise.near.play(parked(number, (pdus.EQUATOR_M, y, z)))
    park_at(exercise.near, 300)
    exercise.run(seconds=10)
    assert details(exercise.near) == {"near": 20, "dropped": 1}
    before = exercise.back.sent_bytes
    exercise.run(seconds=10)
    assert 8 * (exercise.back.sent_bytes - before) / 10 < 56_000 / 10

import logging
import re
from statistics import fmean

import pytest

from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Level
from gateway.replica.overload import OverloadLevel
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import crowd, speech

CLEAR, COARSE, THINNED, SHEDDING = Level


def changes(notes) -> list[tuple[str, str]]:
    found = (re.search(r"overload level is now (\w+), from (\w+): \w", note.text) for note in notes)
    return [(each[2], each[1]) for each in found if each]


def climb(seen: list[tuple[Level, float]]):
    """Show a ladder each level for some seconds. Returns its notes."""
    notes, now_ns = [], 0
    overload_level = OverloadLevel("far", Journal(notes.append), 0)
    for level, seconds in seen:
        for _ in range(round(4 * seconds)):
            overload_level.observe(now_ns, level, f"it looks {level.name}")
            now_ns += SECOND // 4
    return notes


def test_a_level_is_taken_after_a_second_and_left_after_five():
    notes = climb([(THINNED, 3), (CLEAR, 10)])
    assert [(note.time_ns / SECOND, note.level) for note in notes] == [(1, logging.WARNING), (8, logging.INFO)]


def test_brief_spells_change_nothing():
    assert not climb([(COARSE, 0.75), (CLEAR, 0.25)] * 20)
    assert changes(climb([(SHEDDING, 0.25), (CLEAR, 4)] * 20)) == [("clear", "shedding")]


def test_the_ladder_falls_only_as_far_as_the_worst_that_it_has_lately_seen():
    notes = climb([(SHEDDING, 1), *[(THINNED, 2), (COARSE, 4)] * 5])
    assert changes(notes) == [("clear", "shedding"), ("shedding", "thinned")]
    assert notes[-1].text.endswith("it looks THINNED")


def test_a_load_that_keeps_returning_is_not_logged_each_time():
    assert len(climb([(SHEDDING, 1), (CLEAR, 11)] * 50)) <= 5


def test_a_line_with_room_stays_clear():
    exercise = two_sites(rate="256kbit", loss="5%", jitter="20ms")
    exercise.near.play(crowd(range(1, 100), seconds=10))
    exercise.run(seconds=10)
    assert not changes(exercise.near.notes)


def test_the_ladder_follows_a_growing_load_up_and_comes_down_alone():
    exercise = two_sites(rate="9.6kbit")
    exercise.near.play(crowd(range(1, 26), seconds=30, interval_s=0.25))
    exercise.near.play(crowd(range(26, 140), seconds=16, from_s=14), after_s=14)
    exercise.near.play(speech(1, seconds=1), after_s=29)
    levels = []
    for seconds in 14, 14, 2, 40:
        exercise.run(seconds)
        levels.append(exercise.near.peer().level)
    assert levels == [COARSE, THINNED, SHEDDING, CLEAR]
    logged = changes(exercise.near.notes)
    assert [before for before, _ in logged] == ["clear"] + [after for _, after in logged[:-1]]
    assert exercise.near.said("now thinned, from coarse: entity state fits 10 kbit/s at a tolerance of")
    assert exercise.near.said("now shedding, from thinned: dropping voice PDUs")
    assert exercise.near.peer().picture.step_m <= 0.02


@pytest.mark.parametrize("entities", [17, 21, 48])
def test_a_steady_load_does_not_flap(entities):
    exercise = two_sites(rate="9.6kbit", loss="2%")
    exercise.near.play(crowd(range(1, entities), seconds=50, interval_s=0.25))
    exercise.run(seconds=20)
    exercise.near.notes.clear()
    exercise.run(seconds=30)
    assert len(changes(exercise.near.notes)) <= 1


def test_at_the_coarse_level_the_least_important_entities_give_way_first():
    exercise = two_sites(rate="9.6kbit", priority=[{"rank": "low", "force": 3}])
    exercise.near.play(crowd(range(1, 13), seconds=14, interval_s=0.25))
    exercise.near.play(crowd(range(30, 42), seconds=14, interval_s=0.25, force=3))
    exercise.run(seconds=14)
    assert exercise.near.peer().level == COARSE
    late = [state for state in pdus.states(exercise.far.heard) if state.time_s > 10]
    normal_m, low_m = (
        fmean(abs(state.location[0] - pdus.EQUATOR_M) for state in late if (state.id[2] >= 30) == is_low)
        for is_low in (False, True)
    )
    assert low_m > 1.25 * normal_m  # from 1.45 to 2, as the packets happen to fall


def test_however_overloaded_the_line_a_kill_is_seen_and_no_entity_vanishes():
    exercise = two_sites(rate="9.6kbit")
    exercise.near.play(crowd(range(2, 200), seconds=25, interval_s=1))
    exercise.near.play(
        (second * SECOND, pdus.tank(1, second, appearance=pdus.DESTROYED * (second >= 22))) for second in range(25)
    )
    exercise.run(seconds=25)
    assert pdus.states(exercise.far.heard, 1)[-1].appearance == pdus.DESTROYED
    lately = [state for state in pdus.states(exercise.far.heard) if state.time_s > 20]
    assert len({state.id for state in lately if not state.is_deactivated}) == 199

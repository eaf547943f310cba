"""A LAN that can hold only so many entities."""

from tests.support import pdus
from tests.support.tracks import endings, every
from tests.support.watching import VIEWER, at, filtering, parked, placed, shown


def capped(*east_km):
    """The far site has a LAN that holds three, with a viewer, and one that holds any number."""
    exercise = filtering(far={"lans": [{"max_entities": 3}, {}]})
    exercise.far.play(parked(VIEWER, at(0)))
    for km in east_km:
        exercise.near.play(parked(km, at(km)))
    exercise.run(seconds=3)
    return exercise


def most_at_once(place):
    live, most = set(), 0
    for state in pdus.states(place.heard):
        (live.discard if state.is_deactivated else live.add)(state.id)
        most = max(most, len(live))
    return most


def test_a_capped_lan_is_shown_the_nearest_and_another_lan_all():
    exercise = capped(90, 50, 30, 20, 10)
    assert shown(exercise.far) == {10, 20, 30}
    assert shown(exercise.far, lan=1) == {1, 10, 20, 30, 50, 90}
    assert most_at_once(exercise.far) == 3


def test_a_nearer_entity_takes_a_place_only_after_it_is_given_up_and_then_gives_it_back():
    exercise = capped(10, 20, 30)
    exercise.near.play(parked(5, at(5)))
    exercise.run(seconds=2)
    assert shown(exercise.far) == {5, 10, 20}
    exercise.near.send(pdus.entity_state(5, 2, at(5), appearance=pdus.DEACTIVATED))
    exercise.run(seconds=1.9)
    assert shown(exercise.far) == {10, 20, 30}
    assert most_at_once(exercise.far) == 3


def test_two_entities_at_much_the_same_range_do_not_keep_changing_places():
    exercise = capped(10, 20, 30)
    exercise.near.play(every(1, 8, lambda time_s: pdus.entity_state(4, time_s, at(29 + 2 * (time_s % 2)))))
    exercise.run(seconds=8)
    assert not endings(pdus.states(exercise.far.heard))


def test_an_attacker_takes_a_place_from_any_range():
    exercise = capped(10, 20, 30, 900)
    exercise.near.send(placed(pdus.fire(900, VIEWER), at(900)))
    exercise.run(seconds=1)
    assert shown(exercise.far) == {10, 20, 900}
    assert most_at_once(exercise.far) == 3

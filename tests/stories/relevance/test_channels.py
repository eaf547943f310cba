"""Several LANs at one site, and what keeps their traffic apart."""

from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.exercise import KNOWN, Exercise, site_config, two_sites
from tests.support.pdus import DEACTIVATED, fire, states, tank
from tests.support.tracks import endings, every, longest_silence_s


def lone_site(*lans):
    exercise = Exercise()
    place = exercise.add(site_config("alone", [], lans))
    exercise.begin()
    return exercise, place


def test_each_channel_reaches_only_its_own_lans_though_ids_are_shared():
    exercise = two_sites(near_lan=[{}, {"channel": "blue"}], far_lan=[{"channel": "blue"}, {}])
    for lan, name in enumerate([b"main", b"blue"]):
        exercise.near.send(pdus.bundle(tank(1, marking=name), fire(1, number=lan)), lan=lan)
    exercise.near.send(tank(1, 1, marking=b"main", appearance=DEACTIVATED), after_s=1)
    exercise.run(6)
    blue, main = map(states, exercise.far.heard_on)
    assert ({state.marking for state in blue}, endings(blue)) == ({b"blue"}, [])
    assert ({state.marking for state in main}, endings(main)) == ({b"main"}, main[-1:])
    assert [[each for each in exercise.far.payloads(lan) if each[2] == 2] for lan in (1, 0)] == [
        [fire(1, number=0)],
        [fire(1, number=1)],
    ]
    assert exercise.near.heard_on == [[], []]


def test_a_channel_that_the_peer_lacks_stays_at_home():
    exercise = two_sites(near_lan=[{}, {"channel": "private"}])
    exercise.near.send(pdus.bundle(tank(1), fire(1)), lan=1)
    exercise.run(2)
    peer = exercise.near.peer()
    assert (exercise.far.heard, peer.picture.entities, peer.fates[Fate.NO_CHANNEL]) == ([], 0, 1)


def test_a_stop_on_one_channel_does_not_hold_another():
    exercise = two_sites(near_lan=[KNOWN, {"channel": "blue", **KNOWN}], far_lan=[{}, {"channel": "blue"}])
    for lan in (0, 1):
        exercise.near.send(tank(1), lan=lan)
    exercise.far.send(pdus.stop(), after_s=1, lan=1)
    exercise.run(14)
    assert [len(endings(states(heard))) for heard in exercise.far.heard_on] == [1, 0]


def test_one_id_in_two_exercises_is_two_entities():
    exercise = two_sites(near_lan=KNOWN)
    exercise.near.send(pdus.bundle(tank(1), tank(1, exercise=255), tank(1, 1, appearance=DEACTIVATED)))
    exercise.run(6)
    assert {state.payload[1] for state in states(exercise.far.heard) if state.time_s > 0.5} == {255}


def test_two_lans_of_one_channel_hear_each_other_and_never_themselves():
    exercise, place = lone_site({}, {})
    place.play(every(5, 20, lambda time_s: [tank(1, time_s, speed_mps=3), pdus.iff(1, time_s=time_s)]))
    place.send(fire(2, 1), lan=1)
    exercise.run(30)
    *living, last = states(place.heard_on[1])
    assert longest_silence_s(living, last.time_s) <= 5
    assert (last.is_deactivated, int(last.time_s)) == (True, 27)
    assert sum(payload[2] == 28 for payload in place.payloads(1)) == 4
    assert place.payloads(0) == [fire(2, 1)]


def test_a_peers_entities_reach_every_lan_of_their_channel_and_do_not_come_back():
    exercise = two_sites(near_lan=KNOWN, far_lan=[{}, {"ending": "silent"}])
    exercise.near.send(tank(1))
    exercise.run(14)
    loud, silent = map(states, exercise.far.heard_on)
    assert (len(endings(loud)), len(silent), exercise.near.heard) == (1, len(loud) - 1, [])

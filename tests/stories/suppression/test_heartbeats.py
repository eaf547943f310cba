"""Status reports that repeat unchanged stay at home, and the far gateway repeats them."""

from itertools import accumulate, pairwise

import pytest

from gateway.base.clock import SECOND
from gateway.base.outcomes import Intake
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.pdus import emission, transmitter, unstamped
from tests.support.tracks import every

KINDS = [transmitter, pdus.receiver, emission, pdus.designator, pdus.iff, pdus.aggregate, pdus.environmental_process]


def times_s(place, report):
    return [time_ns / SECOND for time_ns, payload in place.heard if unstamped(payload) == unstamped(report)]


def kept_home(place):
    return place.snapshot().lans[0].intake[Intake.HEARTBEAT]


@pytest.mark.parametrize(("build", "interval_s"), list(zip(KINDS, [2, 5, 10, 5, 10, 30, 1], strict=True)))
def test_a_regular_heartbeat_is_regenerated_and_stops_with_its_source(build, interval_s):
    exercise = two_sites()
    exercise.near.play(every(interval_s, 6 * interval_s, lambda time_s: build(1, time_s=time_s)))
    exercise.run(9 * interval_s)
    assert kept_home(exercise.near) == 3
    lateness_s = [time_s - beat * interval_s for beat, time_s in enumerate(times_s(exercise.far, build(1)))]
    assert len(lateness_s) == 6 and all(0 < each < min(interval_s / 4, 2) + 0.4 for each in lateness_s)
    for time_ns, payload in exercise.far.heard:
        assert pdus.seconds_between(0, pdus.stamp_of(payload)) == pytest.approx(time_ns / SECOND, abs=0.1)


def test_an_irregular_heartbeat_is_forwarded():
    sent = [(second * SECOND, transmitter(1, time_s=second)) for second in accumulate([1, 2, 5, 1, 3, 7, 2, 4])]
    exercise = two_sites()
    exercise.near.play(sent)
    exercise.run(40)
    assert exercise.far.payloads() == [payload for _, payload in sent]


def test_a_change_crosses_at_once_and_the_old_report_is_never_heard_again():
    exercise = two_sites()
    exercise.near.play(every(2, 11, lambda time_s: pdus.iff(1, time_s=time_s)))
    exercise.near.play(every(2, 30, lambda time_s: pdus.iff(1, 0o7700, time_s=time_s), from_s=11))
    exercise.run(30)
    assert times_s(exercise.far, pdus.iff(1))[-1] < 11 < times_s(exercise.far, pdus.iff(1, 0o7700))[0] < 11.1


def test_the_radios_systems_and_beams_of_one_entity_each_keep_their_heartbeat():
    reports = [
        transmitter(1, 1),
        transmitter(1, 2),
        pdus.iff(1),
        pdus.iff(1, system=2),
        emission(1, [1]),
        emission(1, [2, 3]),
    ]
    exercise = two_sites()
    exercise.near.play(every(5, 40, lambda _: reports))
    exercise.run(40)
    assert [len(times_s(exercise.far, report)) for report in reports] == [8] * 6
    assert kept_home(exercise.near) == 5 * 6


def test_an_emission_about_one_beam_stops_the_regeneration_of_one_about_all():
    exercise = two_sites()
    exercise.near.play(every(5, 21, lambda _: emission(1, [1, 2])))
    exercise.near.send(emission(1, [2], frequency_hz=0), after_s=22)
    exercise.run(40)
    assert exercise.far.payloads()[-1] == emission(1, [2], frequency_hz=0)


def test_a_beam_that_keeps_changing_does_not_silence_or_double_a_steady_one():
    exercise = two_sites()
    exercise.near.play(every(5, 40, lambda _: emission(1, [1])))
    exercise.near.play(every(7, 40, lambda time_s: emission(1, [2], frequency_hz=time_s), from_s=0.5))
    exercise.run(40)
    times = times_s(exercise.far, emission(1, [1]))
    assert max(later - earlier for earlier, later in pairwise([*times, 40])) < 6.7
    assert len(times) == 8


def test_a_coupled_attribute_is_regenerated_with_its_report():
    exercise = two_sites()
    exercise.near.play(
        every(2, 12, lambda t: pdus.bundle(pdus.iff(1, time_s=t, status=pdus.COUPLED), pdus.attribute(1, time_s=t)))
    )
    exercise.run(11)
    report, attribute = pdus.split(exercise.far.payloads()[-1])
    assert (kept_home(exercise.near), unstamped(attribute)) == (3, pdus.attribute(1))
    assert pdus.stamp_of(report) == pdus.stamp_of(attribute) > pdus.stamp_at(9.9)


def test_a_restarted_far_gateway_is_told_the_heartbeats():
    exercise = two_sites()
    exercise.near.play(every(2, 30, lambda time_s: transmitter(1, time_s=time_s)))
    exercise.after(10, exercise.far.restart)
    exercise.run(30)
    time_ns, payload = exercise.far.heard[-1]
    assert time_ns > 28 * SECOND
    assert pdus.seconds_between(0, pdus.stamp_of(payload)) == pytest.approx(time_ns / SECOND, abs=0.1)


def keyed_for(seconds):
    exercise = two_sites()
    exercise.near.play(every(2, seconds, lambda time_s: transmitter(1, keyed=True, time_s=time_s)))
    return exercise


@pytest.mark.parametrize("keyed_s", [1, 10], ids=["forwarded", "regenerated"])
@pytest.mark.parametrize("fate", ["kill", "restart"])
def test_a_lost_peers_keyed_radio_falls_silent(keyed_s, fate):
    exercise = keyed_for(keyed_s)
    exercise.after(9, getattr(exercise.near, fate))
    exercise.run(90)
    unkeyed = times_s(exercise.far, transmitter(1))
    assert times_s(exercise.far, transmitter(1, keyed=True))[-1] <= unkeyed[0] < 14.2
    assert unkeyed[-1] < 75


@pytest.mark.parametrize(("keyed_s", "outage_s"), [(1, 15), (200, 15), (200, 80)])
def test_a_radio_that_is_still_keyed_after_an_outage_is_on_the_air_again(keyed_s, outage_s):
    exercise = keyed_for(keyed_s)
    exercise.cut(outage_s, after_s=9)
    exercise.run(outage_s + 25)
    assert times_s(exercise.far, transmitter(1))
    assert unstamped(exercise.far.payloads()[-1]) == transmitter(1, keyed=True)
    stamps = [pdus.stamp_of(payload) for payload in exercise.far.payloads()]
    assert stamps == sorted(stamps)


@pytest.mark.parametrize("outage_s", [15, 80])
def test_a_radio_whose_simulator_died_in_an_outage_is_not_keyed_again(outage_s):
    exercise = keyed_for(12)
    exercise.cut(outage_s, after_s=9)
    exercise.run(outage_s + 25)
    assert times_s(exercise.far, transmitter(1, keyed=True))[-1] < 14.2

"""`plan` says "fits" only of what fits, and blames the line only for what the line did."""

import random

import pytest

from gateway.base.clock import SECOND
from tests.lab.plan.planning import SKIRMISH, planned, saved
from tests.support import pdus
from tests.support.loads import LINK_16, crowd, every, noise


def flat(load):
    return [(time_ns, pdu) for time_ns, several in load for pdu in several]


@pytest.fixture
def plan(tmp_path):
    return lambda load, options: planned(saved(tmp_path / "near.pcap", load), options)


def said(answer, words):
    return any(words in each for each in answer["reasons"])


def test_an_overloaded_way_back_does_not_fit_and_the_verdict_says_what_to_change(plan, tmp_path):
    theirs = saved(tmp_path / "far.pcap", crowd(range(100, 900), 10, interval_s=1))
    answer = plan(SKIRMISH, f"--rate 9.6kbit --far-capture {theirs}")
    assert answer["verdict"] == "overloaded" and said(answer, "On the way back") and said(answer, "To mend this")
    assert answer["back"]["picture"]["missing"] > 0.1


def test_emissions_that_are_mostly_superseded_do_not_fit(plan):
    dice = random.Random(1)
    load = flat(
        every(0.2, 15, lambda _: [pdus.emission(each, frequency_hz=dice.uniform(1e9, 9e9)) for each in range(60)])
    )
    answer = plan(load, "--rate 9.6kbit")
    assert answer["verdict"] == "overloaded" and said(answer, "status reports")


def test_a_queue_that_grows_does_not_fit(plan):
    answer = plan(every(0.08, 40, lambda number: pdus.signal(1, noise(100, number), **LINK_16)), "--rate 13kbit")
    assert answer["verdict"] == "overloaded" and said(answer, "grows without end")


def test_entities_that_report_no_velocity_count_as_moving(plan):
    dice = random.Random(1)
    load = flat(every(0.5, 20, lambda _: [pdus.tank(each, aside_m=dice.uniform(0, 9)) for each in range(150)]))
    answer = plan(load, "--rate 4.8kbit")
    assert answer["verdict"] != "fits" and answer["picture"]["moving_error_m"]["mean"] > 1


def test_a_trackers_own_jumps_are_not_blamed_on_an_idle_line(plan):
    dice = random.Random(1)
    load = flat(every(1, 30, lambda _: [pdus.tank(each, aside_m=6000 * (dice.random() < 0.1)) for each in range(50)]))
    assert plan(load, "--rate 1544kbit")["verdict"] == "fits"


def test_a_capture_that_holds_each_frame_twice_is_warned_of(plan):
    twice = SKIRMISH + [(time_ns + SECOND // 10**5, pdu) for time_ns, pdu in SKIRMISH]
    warnings = [plan(each, "--rate 256kbit")["capture"]["warnings"] for each in (SKIRMISH, twice)]
    assert [any("each frame twice" in text for text in each) for each in warnings] == [False, True]


def test_wander_bursts_and_a_small_mtu_are_modelled(plan):
    load = SKIRMISH + every(0.25, 8, lambda number: pdus.comment(1, noise(1000, number)))
    clean, wandering, bursty, narrow = (
        plan(load, f"--rate 2Mbit {each}")
        for each in ("", "--wander 200ms", "--loss 20% --loss-burst 500ms", "--path-mtu 600")
    )
    assert clean["events"]["latency_s"]["max"] < 0.05 < wandering["events"]["latency_s"]["max"]
    assert bursty["events"]["latency_s"]["max"] > 0.3
    assert narrow["wan_datagrams"] > clean["wan_datagrams"] + 20 and narrow["events"]["lost"] == 0

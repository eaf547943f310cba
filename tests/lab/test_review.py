"""`review`, on what two simulated gateways heard and said."""

import json
import tempfile
import tracemalloc
from functools import cache

import pytest

from gateway.base.clock import SECOND, to_ns
from gateway.base.errors import UserError
from gateway.lab.review import report
from gateway.lab.review.reviewer import Review
from gateway.wire.capture import CaptureWriter, read_datagrams
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.recordings import save

SECONDS, OURS, THEIRS = 60, (1, 1, 1), (2, 1, 1)


def crew(who, target, seconds=SECONDS):
    sent = [(step / 2, pdus.tank(who, step / 2, speed_mps=5, marking=b"<b>T")) for step in range(1, 2 * seconds)]
    sent += [(n + 0.1, pdus.fire(who, target, n, time_s=n + 0.1)) for n in range(5, seconds - 20)]
    return sorted((to_ns(time_s), payload) for time_s, payload in sent)


@cache
def fight():
    """What each site heard, and what its gateway said."""
    exercise, near, far = two_sites(rate="256kbit"), crew(OURS, THEIRS), crew(THEIRS, OURS)
    speech = [(to_ns(10 + n / 25), pdus.signal(OURS, bytes([n]) * 160, time_s=10 + n / 25)) for n in range(100)]
    exercise.near.play(near := sorted(near + speech))
    exercise.far.play(far)
    exercise.run(seconds=SECONDS)
    return (near, exercise.near.heard), (far, exercise.far.heard)


def reviewed(*folders, writer=None):
    with tempfile.TemporaryFile("w+") as spool:
        review = Review(list(folders), SECOND, spool, print, print)
        review.run(writer)
        figures = report.document(review)
        return json.loads(json.dumps(figures)) | {
            "shots": list(review.shots()),
            "page": "".join(report.page(review, figures)),
        }


def review_of(tmp_path, spoil=lambda time_ns, payload: [(time_ns, payload)], **far_keys):
    near, (heard, said) = fight()
    said = [each for datagram in said for each in spoil(*datagram)]
    near_keys = {"is_marked": far_keys.get("is_marked", True)}
    return reviewed(
        save(tmp_path / "near", *near, SECONDS, **near_keys), save(tmp_path / "far", heard, said, SECONDS, **far_keys)
    )


def the_shot(number, change):
    return lambda time_ns, payload: (
        change(time_ns, payload) if payload[2] == 2 and payload[35] == number else [(time_ns, payload)]
    )


def faults(figures):
    return {each["event"]: each["faults"] for each in figures["shots"] if each["faults"]}


@pytest.mark.parametrize("is_marked", [True, False], ids=["this release", "release 0.1"])
@pytest.mark.parametrize("ahead_s", [0, -7.3, 86_400.25])
def test_a_clean_fight_is_fair_whatever_the_clocks(tmp_path, ahead_s, is_marked):
    figures = review_of(tmp_path, ahead_s=ahead_s, is_marked=is_marked)
    assert (figures["verdict"], len(figures["shots"]), figures["speech_gaps"]) == ("fair", 70, [])
    assert figures["sites"][1]["clock_ahead_s"] == pytest.approx(ahead_s, abs=0.01)
    assert all(0.04 < site["slowest_s"] < 0.1 and site["worst_error_m"] < 0.5 for site in figures["sites"])
    assert bool(figures["unknowns"]) != is_marked


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda time_ns, payload: [], "lost at far"),
        (lambda time_ns, payload: [(time_ns, payload), (time_ns + SECOND, payload)], "doubled at far"),
        (lambda time_ns, payload: [(time_ns + 3 * SECOND, payload)], "3.1 s late at far"),
    ],
)
def test_one_spoilt_shot_is_named(tmp_path, change, fault):
    figures = review_of(tmp_path, the_shot(9, change), ahead_s=100)
    assert (figures["verdict"], faults(figures)) == ("unfair", {"1:1:9": [fault]})
    assert fault in figures["page"] and "<b>T" not in figures["page"]


def test_a_shot_that_a_rule_may_have_stopped_is_not_called_lost(tmp_path):
    figures = review_of(tmp_path, the_shot(9, lambda *_: []), has_rules=True)
    assert faults(figures) == {"1:1:9": ["withheld at far"]}


def test_a_shooter_that_was_not_drawn_spoils_its_shots(tmp_path):
    figures = review_of(
        tmp_path, lambda time_ns, payload: [(time_ns, payload)] * (payload[2] != 1 or time_ns > 20 * SECOND)
    )
    assert faults(figures)["1:1:18"] == ["far did not show the shooter"] and "1:1:30" not in faults(figures)


def test_a_gap_in_a_recording_is_not_taken_for_loss(tmp_path):
    figures = review_of(tmp_path, gap_s=(20, 26))
    assert figures["verdict"] == "unknown" and figures["sites"][1]["lost"] == 0 < figures["sites"][1]["unknown"]
    assert any('"far" has nothing for 6' in each for each in figures["unknowns"])


def test_gaps_in_speech_and_outages_are_listed(tmp_path):
    silent = {second: {"near": second - 42.0} for second in range(45, 50)}
    figures = review_of(
        tmp_path, lambda at, payload: [(at, payload)] * (payload[2] != 26 or not 50 <= payload[-1] < 75), silent=silent
    )
    assert [(each["site"], each["signals"], each["duration_s"]) for each in figures["speech_gaps"]] == [("far", 25, 1)]
    assert [(each["site"], each["peer"], each["duration_s"]) for each in figures["outages"]] == [("far", "near", 8)]


def test_the_merged_capture_has_what_the_simulators_sent_and_no_more(tmp_path):
    near, far = fight()
    folders = save(tmp_path / "near", *near, SECONDS), save(tmp_path / "far", *far, SECONDS, ahead_s=55)
    with CaptureWriter(tmp_path / "merged.pcap") as writer:
        reviewed(*folders, writer=writer)
    merged = list(read_datagrams(tmp_path / "merged.pcap", warn=print))
    assert sorted(each.payload for each in merged) == sorted(payload for _, payload in near[0] + far[0])
    assert [each.time_ns for each in merged] == sorted(each.time_ns for each in merged)


def test_ten_times_the_length_takes_less_than_twice_the_memory(tmp_path, monkeypatch):
    for bound, size in {
        "clocks.BATCH": 500,
        "clocks.SAMPLES": 64,
        "sites.BATCH": 200,
    }.items():  # so that both fill them
        monkeypatch.setattr(f"gateway.lab.review.{bound}", size)

    def peak_bytes(seconds):
        sent = crew(OURS, THEIRS, seconds)
        said = [(time_ns + SECOND // 20, payload) for time_ns, payload in sent]
        folders = [save(tmp_path / f"a{seconds}", sent, [], seconds), save(tmp_path / f"b{seconds}", [], said, seconds)]
        with tempfile.TemporaryFile("w+") as spool:
            tracemalloc.start()
            Review(folders, SECOND, spool, len, len).run(None)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return peak

    assert peak_bytes(2000) < 2 * peak_bytes(200)


def driving(who):
    return [(to_ns(step / 2), pdus.tank(who, step / 2, speed_mps=5)) for step in range(1, 2 * SECONDS)]


def hits(who, target, *times_s):
    return [(to_ns(time_s), pdus.detonation(who, target, n, time_s=time_s)) for n, time_s in enumerate(times_s, 1)]


def later(datagrams, seconds=0.05):
    return [(time_ns + to_ns(seconds), payload) for time_ns, payload in datagrams]


def test_a_sites_only_shot_is_found_late_and_not_taken_for_its_clock(tmp_path):
    ours, theirs, late = driving(OURS), driving(THEIRS) + hits(THEIRS, OURS, 10, 15), hits(OURS, THEIRS, 30)
    a = save(tmp_path / "a", ours + late, later(theirs), SECONDS)
    b = save(tmp_path / "b", theirs, later(ours) + later(late, 1.8), SECONDS)
    assert [each["faults"] for each in reviewed(a, b)["shots"]] == [[], [], ["1.8 s late at b"]]


def test_a_hit_on_a_site_with_no_recording_leaves_the_verdict_open(tmp_path):
    ours, theirs, third = driving(OURS) + hits(OURS, (3, 1, 1), 10), driving(THEIRS), driving((3, 1, 1))
    a = save(tmp_path / "a", ours, later(theirs + third), SECONDS)
    assert reviewed(a, save(tmp_path / "b", theirs, later(ours + third), SECONDS))["verdict"] == "unknown"


def test_a_peer_that_never_connects_does_not_make_a_withheld_shot_lost(tmp_path):
    ours, theirs, shot = driving(OURS), driving(THEIRS), hits(OURS, pdus.NOBODY, 10)
    silent = {second: {"absent": None} for second in range(SECONDS + 1)}
    a = save(tmp_path / "a", ours + shot, later(theirs), SECONDS, silent=silent, has_rules=True)
    b = save(tmp_path / "b", theirs, later(ours), SECONDS)
    assert reviewed(a, b)["shots"][0]["sites"] == {"b": "withheld"}


def test_a_step_of_a_clock_is_undone(tmp_path):
    ours, theirs = driving(OURS) + hits(OURS, THEIRS, 10, 35), driving(THEIRS) + hits(THEIRS, OURS, 12, 37)
    a = save(tmp_path / "a", ours, later(theirs), SECONDS)
    b = save(tmp_path / "b", theirs, later(ours), SECONDS, step=(20, 3.0))
    assert reviewed(a, b)["verdict"] == "fair"


def test_too_many_recordings_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.lab.review.recordings.MAX_RECORDINGS", 1)
    with pytest.raises(UserError, match="That is 2 recordings"):
        review_of(tmp_path)


def test_too_many_gaps_in_a_recording_are_owned_up_to(tmp_path, monkeypatch):
    for module in "recordings", "report":
        monkeypatch.setattr(f"gateway.lab.review.{module}.MAX_SPANS", 2)
    assert [each for each in review_of(tmp_path, gap_s=(20, 26))["unknowns"] if "too many gaps" in each] == [
        'The recording of "far" has too many gaps to keep, so a shot that came in a later one is called lost.'
    ]


def test_shots_beyond_those_that_may_wait_are_judged_early_and_all_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.lab.review.shots.MAX_PENDING", 4)
    figures = review_of(tmp_path)
    assert figures["verdict"] == "fair" and len(figures["shots"]) == 70


def test_gaps_in_speech_beyond_the_limit_are_counted_and_not_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.lab.review.speech.MAX_GAPS", 2)
    figures = review_of(tmp_path, lambda at, payload: [(at, payload)] * (payload[2] != 26 or payload[-1] % 20 < 10))
    assert len(figures["speech_gaps"]) == 2 and any("Speech had 5 gaps" in each for each in figures["reasons"])


def test_a_review_that_can_remember_little_still_judges_every_shot(tmp_path, monkeypatch):
    for name in "review.reviewer.MAX_REMEMBERED", "review.speech.MAX_RADIOS", "review.clocks.MAX_SIMULATORS":
        monkeypatch.setattr(f"gateway.lab.{name}", 0)
    monkeypatch.setattr("gateway.lab.compare.signals.MAX_AWAITED", 2)
    figures = review_of(tmp_path)
    assert figures["verdict"] == "fair" and len(figures["shots"]) == 70

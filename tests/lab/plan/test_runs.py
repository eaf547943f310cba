import gc
import random
import re
import tracemalloc
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.outcomes import Level
from gateway.lab.plan import captures, planner
from gateway.lab.plan.meter import Meter
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.traffic import battle
from tests.cli.in_process import longhaul, succeeds
from tests.lab.drives import drive, message
from tests.lab.plan.planning import SHOTS, SKIRMISH, loaded, planned, saved

MANUAL = Path(__file__).parents[3] / "docs" / "planning.md"


@pytest.fixture
def skirmish(tmp_path):
    return saved(tmp_path / "skirmish.pcap", SKIRMISH)


def noise(rate_bps, seconds):
    """Events that no compression can shrink."""
    bits, count = random.Random(1), rate_bps * seconds // 8 // 500
    return [(n * seconds * SECOND // count, message(20, n, 500)[:12] + bits.randbytes(488)) for n in range(count)]


def test_exact_fidelity_writes_the_capture_again_one_delay_later(skirmish, tmp_path):
    far = tmp_path / "far.pcap"
    answer = planned(skirmish, f"--rate 256kbit --delay 300ms --jitter 20ms --loss 5% --fidelity exact --write {far}")
    sent, received = loaded(skirmish), loaded(far)
    assert [payload for _, payload in received] == [payload for _, payload in sent]
    assert all(300 * MILLISECOND < there[0] - here[0] < 3 * SECOND for here, there in zip(sent, received, strict=True))
    assert (answer["datagrams"]["sent"], answer["datagrams"]["lost"], answer["drained"]) == (len(sent), 0, True)


def test_a_battle_with_room_to_spare_fits(tmp_path):
    answer = planned(saved(tmp_path / "battle.pcap", battle(40, 12, action=1.0)), "--rate 1544kbit")
    assert (answer["verdict"], answer["capture"]["entities"], answer["picture"]["missing"]) == ("fits", 40, 0)
    assert answer["picture"]["moving_error_m"]["mean"] < 0.1
    assert answer["level_s"]["clear"] >= answer["capture"]["duration_s"]


def test_a_picture_that_is_still_sharpening_at_the_end_is_no_backlog(tmp_path):
    answer = planned(saved(tmp_path / "battle.pcap", battle(600, 25)), "--rate 19.2kbit")
    assert answer["drained"] and answer["events"]["lost"] == 0


def test_a_longer_capture_holds_no_more_memory_with_every_output_asked_for(tmp_path):
    def held_bytes(seconds):
        """In the capture's last second. Each second is 48 kB."""
        bulky = [(number * SECOND // 2, message(20, number, 8000)) for number in range(2 * seconds)]
        capture, played, held = saved(tmp_path / "long.pcap", drive([1], seconds) + 3 * bulky), count(1), []

        def look(_):
            if next(played) == seconds:
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])

        tracemalloc.start()
        try:
            planner.answer(PlanQuestion(capture), [1e6], tmp_path / "far.pcap", with_tracks=True, show=look)
        finally:
            tracemalloc.stop()
        return held[0]

    planned(saved(tmp_path / "first.pcap", SKIRMISH[:5]))  # which loads the kernels
    short_bytes = held_bytes(5)
    assert held_bytes(45) - short_bytes < 600_000


@pytest.mark.parametrize(("text", "is_warned_of"), [("", True), ('[interest]\nnear = "5km"\nfar = "9km"', False)])
def test_a_far_config_that_states_no_interest_is_warned_of(tmp_path, text, is_warned_of):
    (tmp_path / "far.toml").write_text(text)
    run = longhaul(f"plan {saved(tmp_path / 'one.pcap', SHOTS[:1])} --rate 1Mbit --far-config {tmp_path}/far.toml")
    assert run.status == 0 and ("has no [interest] table" in run.err) == is_warned_of


def test_the_bytes_are_those_of_the_capture_and_not_of_the_handshake(tmp_path):
    answer = planned(saved(tmp_path / "one.pcap", SHOTS[:1]))
    assert answer["capture"]["relay_bytes"] == 96 + 28
    assert 50 < answer["wan_bytes"] == sum(answer["wan_bytes_by_traffic"].values()) < 500


def test_the_same_seed_gives_the_same_output(skirmish, tmp_path):
    def output(seed):
        far, page = tmp_path / "far.pcap", tmp_path / "plan.html"
        text = succeeds(f"plan {skirmish} --rate 56kbit --loss 10% --seed {seed} --write {far} --html {page}")
        return text, far.read_bytes(), page.read_bytes()

    first, again, other = output(1), output(1), output(2)
    assert first == again
    assert first[1] != other[1]


def test_progress_goes_to_stderr_and_the_verdict_ends_stdout(skirmish):
    result = longhaul(f"plan {skirmish} --rate 256kbit")
    assert "Planning at 256 kbit/s" in result.err
    assert re.search(r"Plain relay.*Events .*none of 32\n.*The exercise fits 256 kbit/s\.\n", result.out, re.S)


def test_too_much_for_the_line_is_overloaded_and_says_what_was_lost(tmp_path):
    answer = planned(saved(tmp_path / "noise.pcap", noise(100_000, 10)), "--rate 9.6kbit --fidelity exact")
    assert (answer["verdict"], answer["recommended_rate_bps"]) == ("overloaded", None)
    assert answer["datagrams"]["lost"] == answer["dropped"]["expired"] > 100
    assert "did not arrive" in answer["reasons"][0]
    assert any("dropped" in warning["text"] for warning in answer["warnings"])


def test_the_lowest_rate_that_fits_is_recommended(tmp_path):
    answer = planned(saved(tmp_path / "noise.pcap", noise(80_000, 4)), "--rate 1Mbit,32kbit --rate 256kbit")
    grades = [(each["rate_bps"], each["verdict"]) for each in answer["rates"]]
    assert grades == [(32_000, "overloaded"), (256_000, "fits"), (1_000_000, "fits")]
    assert answer["recommended_rate_bps"] == answer["rate_bps"] == 256_000


def test_an_outage_delays_events_and_is_not_held_against_the_rate(tmp_path):
    shots = [(number * SECOND, message(2, number)) for number in range(30)]
    answer = planned(saved(tmp_path / "shots.pcap", shots), "--rate 256kbit --outage 3s+5s")
    assert (answer["verdict"], answer["events"]["lost"]) == ("fits", 0)
    assert 5 < answer["events"]["latency_s"]["max"] < 10
    assert "outage" in answer["reasons"][-1]


def test_a_bottleneck_holds_traffic_back_only_while_it_lasts(tmp_path):
    capture, far = saved(tmp_path / "noise.pcap", noise(80_000, 10)), tmp_path / "far.pcap"
    planned(capture, f"--rate 256kbit --bottleneck 32kbit@3s-6s --buffer 1s --write {far}")
    seconds = [time_ns // SECOND for time_ns, _ in loaded(far)]
    assert (seconds.count(1), len(seconds)) == (pytest.approx(20, abs=1), 200)
    assert seconds.count(4) + seconds.count(5) <= 2 * 32_000 / 8 / 500 + 1


def test_a_dead_line_ends_the_run_all_the_same(skirmish):
    answer = planned(skirmish, "--rate 56kbit --loss 100% --delay 10ms")
    assert (answer["verdict"], answer["events"]["lost"], answer["picture"]["missing"]) == ("overloaded", 32, 1)


def test_a_picture_that_the_line_cannot_fill_in_time_does_not_fit(tmp_path):
    answer = planned(saved(tmp_path / "crowd.pcap", battle(1000, 4, parked=1.0)), "--rate 9.6kbit")
    assert (answer["verdict"], answer["picture"]["filled_after_s"]) == ("overloaded", None)
    assert "had not filled" in answer["reasons"][0]
    assert "A minute or more" in answer["reasons"][-1]


def test_a_picture_that_is_good_only_by_thinning_is_tight(skirmish, monkeypatch):
    read = Meter.read
    monkeypatch.setattr(
        Meter,
        "read",
        lambda meter, start, end, peer, size: read(meter, start, end, replace(peer, level=Level.THINNED), size),
    )
    answer = planned(skirmish, "--rate 128kbit,256kbit")
    assert (answer["verdict"], answer["recommended_rate_bps"]) == ("tight", 256_000)
    assert "nothing to spare" in answer["reasons"][0]


def test_the_far_capture_loads_the_other_direction_only(skirmish, tmp_path):
    theirs, far = saved(tmp_path / "theirs.pcap", noise(80_000, 5)), tmp_path / "far.pcap"
    answer = planned(skirmish, f"--rate 256kbit --fidelity exact --far-capture {theirs} --write {far}")
    assert answer["return_bytes"] > 48_000
    assert len(loaded(far)) == len(SKIRMISH)


def test_captures_on_different_clocks_are_pointed_out(skirmish, tmp_path):
    theirs = saved(tmp_path / "theirs.pcap", [(-86_400 * SECOND, message(2, 1))])
    assert "do not overlap" in planned(skirmish, f"--rate 256kbit --far-capture {theirs}")["capture"]["warnings"][0]


def test_a_year_of_silence_is_skipped_and_kept_in_the_written_capture(tmp_path):
    year_ns, far = 365 * 86_400 * SECOND, tmp_path / "far.pcap"
    capture = saved(tmp_path / "two.pcap", [*drive([1], 2), (year_ns, message(2, 1))])
    answer = planned(capture, f"--rate 56kbit --write {far}")
    assert answer["capture"]["duration_s"] < 120
    assert answer["capture"]["duration_s"] + answer["capture"]["skipped_s"] == pytest.approx(year_ns / SECOND)
    assert 0 < loaded(far)[-1][0] - year_ns < SECOND


def test_a_second_with_too_much_in_it_is_played_late_and_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(captures, "MAX_SLICE_DATAGRAMS", 10)
    answer = planned(saved(tmp_path / "crowd.pcap", [(0, payload) for _, payload in SHOTS]))
    assert (answer["events"]["sent"], answer["events"]["lost"]) == (32, 0)
    assert "played late" in answer["capture"]["warnings"][0]


def test_the_manual_names_every_field(skirmish):
    def names(fields):
        for name, value in fields.items():
            yield name
            yield from names(value) if isinstance(value, dict) else ()

    documented = set(re.findall(r"[`.](\w+)(?=`)", MANUAL.read_text()))
    assert set(names(planned(skirmish))) - documented == {"capture"}


def test_a_line_that_is_far_too_thin_is_spent_thriftily(tmp_path):
    tanks = battle(200, 25, mix="tanks", parked=0, action=1, fire=False)
    picture = planned(saved(tmp_path / "tanks.pcap", tanks), "--rate 19.2kbit")["picture"]
    assert picture["moving_error_m"]["mean"] < 0.11

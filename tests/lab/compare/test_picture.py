import math
import tracemalloc

import pytest

from gateway.base.clock import SECOND
from gateway.lab.compare import picture, tracks
from gateway.lab.compare.comparer import Comparer
from gateway.wire import dis
from tests.lab.drives import DELAY_NS, compared, drive, later, message, state


def test_the_path_delay_itself_costs_nothing():
    sent = drive(range(5), 20)
    seen = compared(sent, later(sent)).result().picture
    assert (seen.missing, seen.filled_after_s) == (0, 0)
    assert seen.moving_error_m.max < 1e-6


def test_a_late_report_leaves_a_vehicle_behind_by_its_speed_times_the_wait():
    sent = drive(range(5), 20)
    assert compared(sent, later(sent, by_ms=200)).result().picture.moving_error_m.mean == pytest.approx(2.0)


def test_reports_that_dead_reckoning_predicts_are_not_missed():
    sent = drive([1], 30)
    assert compared(sent, later(sent[::5])).result().picture.moving_error_m.max < 1e-6


def test_parked_vehicles_do_not_dilute_the_error_of_moving_ones():
    sent = drive([1], 10) + drive(range(2, 20), 10, speed_mps=0)
    received = drive([1], 10, aside_m=3) + drive(range(2, 20), 10, speed_mps=0, aside_m=0.1)
    seen = compared(sent, later(received)).result().picture
    assert (seen.moving_error_m.mean, seen.still_error_m.mean) == pytest.approx((3, 0.1))


def test_orientation_error_takes_the_short_way_round():
    sent, received = (drive([1], 10, euler=(math.radians(heading), 0, 0)) for heading in (179, -178))
    assert compared(sent, later(received)).result().picture.angle_error_deg.mean == pytest.approx(3, abs=0.05)


def test_a_picture_that_lacks_a_quarter_of_the_vehicles_never_fills():
    seen = compared(drive(range(40), 20), later(drive(range(30), 20))).result().picture
    assert seen.filled_after_s is None
    assert seen.missing == pytest.approx(0.25, abs=0.03)


def test_the_time_to_fill_is_reported_apart_from_what_is_missing_afterwards():
    sent = drive(range(10), 40)
    seen = compared(sent, later(each for each in sent if each[0] >= 12 * SECOND)).result().picture
    assert (seen.filled_after_s, seen.missing_later, seen.missing) == (12, 0, pytest.approx(11 / 40, abs=0.02))


def test_a_vehicle_that_times_out_at_the_far_site_is_missing():
    sent = drive([1], 62)
    assert compared(sent, later(sent[:20])).result().picture.missing == pytest.approx(0.5, abs=0.05)


def test_a_vehicle_that_was_deactivated_at_home_is_not_missing():
    sent = [*drive([1], 10), (10 * SECOND, state(1, 10, appearance=dis.DEACTIVATED)), (30 * SECOND, message(2, 1))]
    assert compared(sent, later(sent)).result().picture.missing == 0


def test_the_same_id_in_another_exercise_is_another_entity():
    sent = drive([1], 10) + drive([1], 10, exercise=200, aside_m=500)
    result = compared(sent, later(sent[::-1])).result()
    assert result.entities == 2
    assert result.picture.moving_error_m.max < 1e-6


def test_bundled_reports_count_like_single_ones():
    bundles = [
        (second * SECOND, message(72, 0, 20) + bytes(4) + state(1, second) + state(2, second)) for second in range(9)
    ]
    result = compared(bundles, later(drive([1, 2], 9, aside_m=1))).result()
    assert (result.entities, result.picture.moving_error_m.mean) == (2, pytest.approx(1))


def test_an_update_moves_the_entity_that_a_full_report_introduced():
    def update(full: bytes) -> bytes:
        return full[:2] + b"\x43\x01" + full[4:8] + b"\0\x48\0\0" + full[12:18] + b"\0\0" + full[36:88]

    full = drive([1], 1) + drive([1], 30, aside_m=40)[1:]
    sent = [full[0], *((time_ns, update(pdu)) for time_ns, pdu in full[1:] + drive([2], 30))]
    seen = compared(sent, later(full)).result().picture
    assert seen.missing == 0
    assert seen.moving_error_m.max < 1e-6


def test_a_frozen_exercise_is_not_blamed_for_standing_still():
    sent = [*drive([1], 10), (9 * SECOND + 1, message(14, 1))]
    held = [(second * SECOND + 2, state(1, 9, velocity=(0, 0, 0))) for second in range(9, 25)]
    assert compared(sent, later(sent + held)).result().picture.moving_error_m.max < 1e-6


def test_nonsense_spoils_no_figure():
    junk = [
        b"",
        b"\x07",
        state(2)[:100],
        state(3, location=(math.nan, math.inf, 1e300)),
        state(4, velocity=(1e38, 0, 0)),
    ]
    sent = drive([1], 10) + [(second * SECOND, each) for second in range(10) for each in junk]
    seen = compared(sent, later(sent, by_ms=100), with_tracks=True).result().picture
    assert seen.moving_error_m.mean == pytest.approx(1)


def test_a_crowd_is_counted_exactly_and_judged_by_a_fair_sample(monkeypatch):
    monkeypatch.setattr(picture, "MAX_FOLLOWED", 400)
    received = drive(range(0, 3000, 2), 3) + drive(range(1, 3000, 2), 3, aside_m=2)
    result = compared(drive(range(3000), 3), later(received)).result()
    assert result.entities == 3000
    assert result.picture.moving_error_m.mean == pytest.approx(1, abs=0.15)


def test_memory_does_not_grow_with_the_length_of_the_run():
    comparer, held_bytes = Comparer(DELAY_NS, with_tracks=True), []
    reports = [state(number) for number in range(30)]
    comparer.sent([(0, reports[0])])
    comparer.result()  # loads the kernels
    tracemalloc.start()
    for second in range(900):
        datagrams = [(second * SECOND, each) for each in [*reports, message(2, second)]]
        comparer.sent(datagrams)
        comparer.received(later(datagrams))
        comparer.advance((second + 1) * SECOND)
        held_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held_bytes) < 1_200_000  # the traffic itself is 4 MB


def test_tracks_are_capped_and_say_who_never_crossed(monkeypatch):
    monkeypatch.setattr(tracks, "MAX_TRACKS", 20)
    monkeypatch.setattr(tracks, "MAX_POINTS", 200)
    found = compared(
        drive(range(50), 40, marking=b"A\x1b1"), later(drive(range(25), 40)), with_tracks=True
    ).tracks.result()
    assert len(found) == 20
    assert sum(len(track.locations) for track in found) <= 200
    for track in found:
        number = round(track.locations[0, 2] / 10)
        assert (track.label, track.crossed) == (f"A\\x1b1 (1:1:{number})", number < 25)
        assert track.locations[[0, -1], 1].tolist() == [0, 390]

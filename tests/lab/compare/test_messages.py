import numpy as np
import pytest

from gateway.base.clock import SECOND
from gateway.lab.compare import scores
from gateway.lab.compare.tallies import MAX_BINS, Distribution, Series
from tests.lab.drives import compared, later, message

SHOTS = [(number * SECOND // 4, message(2, number)) for number in range(100)]


def test_latency_is_what_comes_on_top_of_the_path():
    events = compared(SHOTS, later(SHOTS, by_ms=30)).result().events
    assert (events.sent, events.lost) == (100, 0)
    assert (events.latency_s.mean, events.latency_s.max) == pytest.approx((0.03, 0.03))


def test_voice_and_events_are_counted_apart():
    speech = [(time_ns, message(26, number)) for number, (time_ns, _) in enumerate(SHOTS)]
    result = compared(SHOTS + speech, later(SHOTS[3:] + speech[::2])).result()
    assert (result.events.lost, result.voice.lost, result.picture) == (3, 50, None)


def test_an_event_that_was_changed_on_its_way_is_lost():
    assert compared(SHOTS[:1], later([(0, message(2, 0)[:-1] + b"!")])).result().events.lost == 1


def test_identical_events_are_paired_in_order():
    sent = [(number * SECOND, message(2, 0)) for number in range(30)]
    events = compared(sent, later(sent, by_ms=14_000)).result().events
    assert (events.lost, events.latency_s.max) == (0, pytest.approx(14))


def test_an_event_is_found_inside_a_bundle():
    assert compared([(0, message(2, 1) + message(3, 2))], later([(0, message(3, 2))])).result().events.delivered == 1


def test_a_pdu_that_was_cut_short_is_no_event():
    assert compared([(0, message(2, 1) + message(20, 2, 9000)[:500])], []).result().events.sent == 1


def test_exact_fidelity_follows_every_datagram():
    sent = [(number, bytes([number])) for number in range(10)]
    assert compared(sent, later(sent[:7]), exact=True).result().datagrams.lost == 3


def test_an_excused_span_is_left_out_only_on_request():
    comparer = compared(SHOTS, later(SHOTS[:20] + SHOTS[40:]), excused=[(5 * SECOND, 10 * SECOND)])
    assert (comparer.result().events.lost, comparer.result(excusing=True).events.lost) == (20, 0)


def test_only_so_many_messages_are_awaited(monkeypatch):
    monkeypatch.setattr(scores, "MAX_AWAITED", 10)
    assert compared(SHOTS, later(SHOTS, by_ms=60_000)).result().events.delivered == 10


def test_percentiles_are_right_to_a_percent():
    values, distribution = np.random.default_rng(1).lognormal(-2, 2, 50_000), Distribution()
    for part in np.split(values, 10):
        distribution.add(part)
    spread = distribution.spread()
    assert [spread.p50, spread.p95, spread.p99] == pytest.approx(np.percentile(values, [50, 95, 99]), rel=0.012)
    assert (spread.mean, spread.max) == pytest.approx((values.mean(), values.max()))


def test_a_long_series_widens_its_bins_and_keeps_its_peak():
    series = Series()
    for hour in range(24):
        series.add(np.arange(3600 * hour, 3600 * hour + 3600) * SECOND, np.full(3600, 2.0))
    series.add(40_000 * SECOND, 9.0)
    bins = series.bins(86_400 * SECOND)
    assert len(bins.weights) <= MAX_BINS
    assert bins.weights.sum() == 86_401
    assert bins.middles_s[bins.peaks.argmax()] == pytest.approx(40_000, abs=bins.width_s)

import logging

from gateway.base.clock import SECOND
from gateway.base.journal import Note
from gateway.lab.plan.meter import MAX_WARNINGS, Meter
from tests.support.exercise import two_sites


def meter_that_heard(texts, level=logging.WARNING):
    meter = Meter(two_sites().near.peer())
    for second, text in enumerate(texts):
        meter.note("near", second * SECOND, Note(0, level, text, kind=text.split(" ")[0]))
    return meter


def test_a_warning_that_keeps_coming_does_not_crowd_out_another():
    texts = [f"dropped {count:,} PDUs (and {count} more like it)" for count in range(900, 1100)]
    meter = meter_that_heard(["dropped 1 PDUs", *texts, "the link is down"])
    assert [(each.time_s, each.times) for each in meter.warnings.values()] == [(0, 201), (201, 1)]


def test_warnings_are_capped_and_the_rest_counted():
    meter = meter_that_heard("x" * length for length in range(MAX_WARNINGS + 7))
    assert (len(meter.warnings), meter.more_warnings) == (MAX_WARNINGS, 7)


def test_good_news_is_no_warning():
    assert not meter_that_heard(["the link is up"], logging.INFO).warnings

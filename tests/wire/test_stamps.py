from hypothesis import given
from hypothesis import strategies as st

from gateway.wire.stamps import HOUR_NS, HOUR_TICKS, stamp_after, ticks_apart, to_ticks
from tests.support.pdus import seconds_between


@given(st.integers(-(2**62), 2**62))
def test_any_time_becomes_ticks_of_the_hour(time_ns):
    assert to_ticks(time_ns) == time_ns % HOUR_NS * 2**31 // HOUR_NS


def test_a_difference_takes_the_shorter_way_round_the_hour():
    assert (ticks_apart(5, HOUR_TICKS - 5), ticks_apart(HOUR_TICKS - 5, 5)) == (10, -10)


@given(st.integers(0, 2**32 - 1), st.integers(0, HOUR_NS // 3))
def test_a_later_stamp_keeps_its_absolute_bit(stamp, elapsed_ns):
    later = stamp_after(stamp, elapsed_ns)
    assert (later & 1, later >> 32) == (stamp & 1, 0)
    assert abs(seconds_between(stamp, later) - elapsed_ns / 1e9) < 2e-6

"""Random schedules of faults break no promise. Set LONGHAUL_SCHEDULES=1000-1500 to try other seeds."""

import os

import pytest

pytest.register_assert_rewrite("tests.support.promises")

from tests.support.promises import Direction  # noqa: E402
from tests.support.schedules import Schedule  # noqa: E402

SEEDS = range(*map(int, os.environ.get("LONGHAUL_SCHEDULES", "0-120").split("-")))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_promise_is_broken(seed):
    schedule = Schedule(seed).run()
    print(f"{schedule.rate_bps} bit/s, loss {schedule.loss}:", ", ".join(schedule.faults))
    for source, sink in schedule.sides, schedule.sides[::-1]:
        Direction(schedule, source, sink).check()


def first(heard, pdu_type: int) -> int:
    return next(place for place, (_, payload) in enumerate(heard) if payload[2] == pdu_type)


SINS = {
    "repeats an event": lambda heard: [*heard, heard[first(heard, 22)]],
    "loses an event": lambda heard: [each for each in heard if each is not heard[first(heard, 22)]],
    "reorders": lambda heard: (
        [each for each in heard if each[1][2] != 22] + [each for each in heard if each[1][2] == 22][::-1]
    ),
    "alters bulk": lambda heard: [(time_ns, payload + b"!" * (payload[2] == 200)) for time_ns, payload in heard],
    "drops an ending": lambda heard: [each for each in heard if not (each[1][2] == 1 and each[1][85] & 0x80)],
    "repeats a stamp": lambda heard: [*heard, heard[first(heard, 1)]],
}


@pytest.fixture(scope="module")
def calm_direction():
    schedules = (Schedule(seed).run() for seed in range(200))
    schedule = next(each for each in schedules if not each.sides[0].is_exact and "restart" not in str(each.faults))
    return Direction(schedule, *schedule.sides)


@pytest.mark.parametrize("sin", SINS)
def test_the_checker_would_notice_a_gateway_that(sin, calm_direction, monkeypatch):
    monkeypatch.setattr(calm_direction, "check_counts", lambda: None)
    calm_direction.check()
    monkeypatch.setattr(calm_direction, "heard", SINS[sin](calm_direction.heard))
    with pytest.raises(AssertionError):
        calm_direction.check()

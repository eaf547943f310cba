"""Random schedules of faults break no promise. Set LONGHAUL_SCHEDULES=1000-1500 to try other seeds."""

import os

import pytest

pytest.register_assert_rewrite("tests.site.promises")

from tests.site.promises import Direction  # noqa: E402
from tests.site.schedules import Schedule  # noqa: E402

SEEDS = range(*map(int, os.environ.get("LONGHAUL_SCHEDULES", "0-200").split("-")))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_promise_is_broken(seed):
    schedule = Schedule(seed).run()
    print(f"{schedule.rate_bps} bit/s, loss {schedule.loss}:", ", ".join(schedule.faults))
    for source, sink in schedule.sides, schedule.sides[::-1]:
        Direction(schedule, source, sink).check()

from itertools import pairwise

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from tests.link.bench import Bench, pair

LINES = {"as told": (56e3, 56e3), "slower": (56e3, 1544e3), "far faster": (100e6, 56e3)}


def talking(kind: str, drift: float = 0.0, jitter_s: float = 0.0) -> Bench:
    real_bps, told_bps = LINES[kind]
    bench = pair(real_bps, line={"jitter_s": jitter_s, "buffer_s": 2}, rate_bps=told_bps)
    bench.far.skew_ns, bench.far.drift = 1_700_000_000 * SECOND, drift
    bench.connect().near.port.wants_bps = 200e3
    return bench


def worst_error_ms(bench: Bench, seconds: float) -> float:
    errors_ns = []
    for _ in range(round(seconds * 10)):
        bench.far.port.taken.clear()
        bench.run(0.1)
        true_ns = bench.far.clock_ns() - bench.near.clock_ns() + round(bench.out.line.settings.delay_s * SECOND)
        errors_ns += [abs(arrival.offset_ns - true_ns) for arrival, _ in bench.far.port.taken]
    return max(errors_ns) / MILLISECOND


@pytest.mark.parametrize("drift", [200e-6, -200e-6])
@pytest.mark.parametrize("kind", LINES)
def test_the_offset_is_right_on_a_steady_line(kind, drift):
    bench = talking(kind, drift)
    bench.run(15)
    assert worst_error_ms(bench, 70) < 0.5


@pytest.mark.parametrize("kind", ["as told", "far faster"])
def test_the_offset_is_right_from_the_start(kind):
    bench = talking(kind)
    bench.run(0.4)
    assert worst_error_ms(bench, 5) < 0.5


@pytest.mark.parametrize("kind", LINES)
def test_jitter_moves_the_offset_little(kind):
    bench = talking(kind, drift=-200e-6, jitter_s=0.03)
    bench.run(30)
    assert worst_error_ms(bench, 40) < 6


@pytest.mark.parametrize("delay_s", [0.02, 0.09])
def test_a_new_route_is_followed_smoothly(delay_s):
    bench = talking("as told")
    bench.run(20)
    bench.far.port.taken.clear()
    bench.out.change(delay_s=delay_s)
    bench.run(8)
    for (before, _), (after, _) in pairwise(bench.far.port.taken):
        assert abs(after.offset_ns - before.offset_ns) <= 0.021 * (after.now_ns - before.now_ns)
    assert worst_error_ms(bench, 5) < 0.5


@pytest.mark.parametrize("step_s", [3, 86_400])
@pytest.mark.parametrize("who", ["near", "far"])
def test_a_clock_that_steps_is_followed_within_seconds(who, step_s):
    bench = talking("as told")
    bench.near.port.wants_bps = 30e3  # on a full line, the step would let one packet out early and leave a real queue
    bench.run(20)
    getattr(bench, who).skew_ns += step_s * SECOND
    bench.run(9 if step_s > 100 else 4)
    assert worst_error_ms(bench, 5) < 0.5
    assert all(bench.near.port.ticks[arrival.number] == arrival.tick for arrival, _ in bench.far.port.taken)
    assert bench.near.link.rate_bps == 56e3

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from tests.link.bench import FLOOD, Bench, pair


def sending(wants_bps: float, real_bps: float, told_bps: float, seed: int = 1, adapt: bool = True, **line) -> Bench:
    bench = pair(real_bps, line=line, rate_bps=told_bps, seed=seed, adapt=adapt).connect()
    bench.near.port.wants_bps = wants_bps
    return bench


def lowest_rate_bps(bench: Bench, seconds: float, disturb=lambda: None) -> float:
    rates_bps = []
    for _ in range(round(seconds * 5)):
        disturb()
        bench.run(0.2)
        rates_bps.append(bench.near.link.rate_bps)
    return min(rates_bps)


class Policer:
    def __init__(self, rate_bps: float) -> None:
        self.rate_bps, self.tokens, self.last_ns = rate_bps, 0.0, 0

    def __call__(self, now_ns: int, payload: bytes) -> bool:
        self.tokens = min(5000, self.tokens + (now_ns - self.last_ns) * self.rate_bps / (8 * SECOND))
        self.last_ns, drops = now_ns, self.tokens < len(payload) + 28
        self.tokens -= 0 if drops else len(payload) + 28
        return drops


@pytest.mark.parametrize("wants_bps", [100e3, 300e3, FLOOD])
def test_a_slower_line_behind_a_deep_buffer_is_found_and_kept_full_with_a_short_queue(wants_bps):
    bench = sending(wants_bps, 56e3, 1544e3, buffer_s=2)
    bench.run(15)
    settled_ns = bench.now_ns
    assert bench.measure_bps(bench.out, 40) > 0.93 * 56e3
    assert max(wait_ns for at_ns, wait_ns in bench.out.queues if at_ns > settled_ns) < 60 * MILLISECOND
    assert bench.near.link.packet_bytes < 350


def test_the_rate_climbs_back_when_the_bottleneck_clears():
    bench = sending(FLOOD, 56e3, 1544e3, buffer_s=2)
    bench.run(20)
    bench.out.change(rate_bps=1544e3)
    bench.run_until(lambda: bench.near.link.rate_bps == 1544e3, within_s=16)


def test_a_line_that_slows_later_is_followed():
    bench = sending(FLOOD, 512e3, 512e3, buffer_s=1)
    bench.run(5)
    bench.out.change(rate_bps=128e3)
    bench.run(12)
    assert bench.near.link.rate_bps == pytest.approx(128e3, rel=0.12)
    assert bench.out.queues[-1][1] < 100 * MILLISECOND


def test_a_policer_is_found_by_its_losses():
    bench = sending(FLOOD, 1544e3, 1544e3)
    bench.out.drops = Policer(256e3)
    bench.run(5)
    carried_bytes = bench.out.line.carried_bytes
    assert bench.measure_bps(bench.out, 30) < 1.1 * 256e3
    assert 8 * (bench.out.line.carried_bytes - carried_bytes) / 30 > 0.9 * 256e3


def test_a_shallow_buffer_lets_the_handshake_through_and_is_found():
    bench = sending(FLOOD, 256e3, 1544e3, buffer_s=0.01)
    bench.run(5)
    assert 0.8 * 256e3 < bench.measure_bps(bench.out, 30) < 1.05 * 256e3


@pytest.mark.parametrize(("wants_bps", "rate_bps"), [(FLOOD, 9600), (FLOOD, 56e3), (FLOOD, 512e3), (80e3, 1544e3)])
@pytest.mark.parametrize("line", [{"loss": 0.1}, {"jitter_s": 0.03}, {"loss": 0.1, "jitter_s": 0.03}])
def test_random_loss_and_jitter_do_not_lower_the_rate(wants_bps, rate_bps, line):
    assert lowest_rate_bps(sending(wants_bps, rate_bps, rate_bps, **line), 60) == rate_bps


def test_hiccups_of_either_process_do_not_lower_the_rate():
    bench = sending(FLOOD, 256e3, 256e3)

    def hiccup() -> None:
        bench.random.choice(bench.stations).asleep_until_ns = bench.now_ns + bench.random.randrange(80 * MILLISECOND)

    assert lowest_rate_bps(bench, 40, hiccup) == 256e3


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_delay_that_wanders_on_a_busy_host_does_not_lower_the_rate_of_a_light_sender(seed):
    bench = sending(300e3, 100e6, 100e6, seed)

    def wander() -> None:
        bench.out.change(delay_s=min(0.13, max(0.05, bench.out.line.settings.delay_s + bench.random.gauss(0, 0.02))))

    assert lowest_rate_bps(bench, 20, wander) == 100e6


def test_a_packet_that_was_only_late_does_not_make_wandering_delay_count():
    bench = sending(300e3, 100e6, 100e6)
    for _ in range(6):
        for delay_s, seconds in (0.5, 0.02), (0.05, 1.5):
            bench.out.change(delay_s=delay_s)
            bench.run(seconds)
    delays_s = iter([0.05 + 0.015 * step for step in range(1, 6)] + [0.05] * 10)
    assert lowest_rate_bps(bench, 3, lambda: bench.out.change(delay_s=next(delays_s))) == 100e6


def test_a_cut_is_undone_when_the_delay_vanishes_faster_than_a_line_could_drain():
    bench = sending(300e3, 100e6, 100e6)
    bench.run(3)
    for step in range(1, 31):
        bench.out.change(delay_s=0.05 + 0.04 * step)
        bench.run(0.05)
    bench.run(1.5)
    assert bench.near.link.rate_bps < 1e6
    bench.out.change(delay_s=0.05)
    bench.run_until(lambda: bench.near.link.rate_bps == 100e6, within_s=2)


def test_a_line_that_is_only_a_little_too_slow_for_a_light_sender_is_found():
    bench = sending(62e3, 56e3, 1544e3, buffer_s=2)
    bench.run(10)
    assert bench.near.link.rate_bps < 60e3
    assert max(wait_ns for _, wait_ns in bench.out.queues) < 700 * MILLISECOND
    assert bench.out.queues[-1][1] < 60 * MILLISECOND


def test_a_queue_that_only_creeps_under_a_light_sender_is_found():
    bench = sending(1.006 * 512e3, 512e3, 1544e3, buffer_s=2)
    bench.run(30)
    assert bench.near.link.rate_bps < 540e3
    assert max(wait_ns for _, wait_ns in bench.out.queues) < 250 * MILLISECOND


@pytest.mark.parametrize("buffer_s", [0.03, 0.05, 0.08])
@pytest.mark.parametrize("excess", [1.06, 1.1, 1.2])
def test_a_shallow_buffer_that_a_light_sender_overflows_is_found(buffer_s, excess):
    bench = sending(0, 256e3, 1544e3, buffer_s=buffer_s)
    bench.run(3)
    bench.near.port.wants_bps = excess * 256e3
    bench.run(20)
    assert bench.near.link.rate_bps < 300e3


def test_a_cut_stands_after_a_burst_that_overflowed():
    bench = sending(0, 256e3, 1544e3, buffer_s=0.25)
    for wants_bps, seconds in (0, 3), (FLOOD, 1), (20e3, 3):
        bench.near.port.wants_bps = wants_bps
        bench.run(seconds)
    assert bench.near.link.rate_bps < 300e3


def test_a_queue_on_the_way_back_does_not_lower_the_rate():
    bench = sending(FLOOD, 256e3, 256e3, buffer_s=1)
    bench.back.change(rate_bps=56e3)
    bench.far.port.wants_bps = FLOOD
    assert lowest_rate_bps(bench, 20) == 256e3
    assert bench.far.link.rate_bps < 70e3


@pytest.mark.parametrize("outage_s", [0.3, 0.9, 3])
def test_outages_do_not_lower_the_rate(outage_s):
    bench = sending(FLOOD, 256e3, 256e3)
    for _ in range(4):
        bench.cut(outage_s)
        assert lowest_rate_bps(bench, outage_s + 3) == 256e3


def test_a_longer_route_does_not_lower_the_rate_of_a_light_sender():
    bench = sending(50e3, 1544e3, 1544e3)
    bench.run(5)
    bench.out.change(delay_s=0.25)
    assert lowest_rate_bps(bench, 20) == 1544e3


@pytest.mark.parametrize("change", [{"delay_s": 0.25}, {"loss": 0.3}])
def test_a_cut_that_does_no_good_is_undone(change):
    bench = sending(FLOOD, 256e3, 256e3)
    bench.run(5)
    bench.out.change(**change)
    bench.run(15)
    assert lowest_rate_bps(bench, 10) == 256e3


def test_without_adapt_the_rate_is_trusted():
    assert lowest_rate_bps(sending(FLOOD, 200e3, 256e3, adapt=False, buffer_s=2), 10) == 256e3


SWELLS = {
    "wander": {"wander_s": 0.05},
    "fast wander": {"wander_s": 0.1, "wander_period_s": 4},
    "bump": {"delays": ((8, 0), (10, 0.2), (12, 0.2), (13, 0))},
    "steps": {"delays": ((8, 0), (8.01, 0.1), (15, 0.1), (15.01, 0.3), (22, 0.3), (22.01, 0))},
    "bursts of loss": {"loss": 0.05, "burst_s": 0.15},
    "others": {"others_bps": 1.5e6},
}


@pytest.mark.parametrize("line", SWELLS.values(), ids=SWELLS)
@pytest.mark.parametrize("wants_bps", [25e3, 120e3, 400e3])
def test_delay_and_loss_that_do_not_answer_to_a_light_sender_leave_its_rate_alone(wants_bps, line):
    assert lowest_rate_bps(sending(wants_bps, 2e6, 2e6, **line), 40) == 2e6


@pytest.mark.parametrize("line", list(SWELLS.values())[:-1], ids=list(SWELLS)[:-1])
@pytest.mark.parametrize("rate_bps", [56e3, 512e3])
def test_a_busy_sender_keeps_nearly_all_of_such_a_line(rate_bps, line):
    bench = sending(FLOOD, rate_bps, rate_bps, **line)
    assert bench.measure_bps(bench.out, 60) > (0.75 if "wander_period_s" in line else 0.88) * rate_bps


def test_a_light_sender_finds_out_that_a_bottleneck_has_cleared():
    bench = sending(FLOOD, 56e3, 2e6, buffer_s=2)
    bench.run(15)
    bench.near.port.wants_bps = 10e3
    bench.run(30)
    assert bench.near.link.rate_bps < 70e3
    bench.out.change(rate_bps=2e6)
    bench.run_until(lambda: bench.near.link.rate_bps == 2e6, within_s=30)

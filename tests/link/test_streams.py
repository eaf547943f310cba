import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.streams import WINDOW_BYTES
from tests.link.bench import FLOOD, Bench, pair


def delays_of_events_s(bench: Bench, stream: int, count: int, gap_s: float, size: int = 60) -> list[float]:
    sent_ns = []
    for _ in range(count):
        sent_ns.append(bench.now_ns)
        bench.near.link.write(stream, bytes(size))
        bench.run(gap_s)
    bench.run(5)
    reached = [(at_ns, length) for at_ns, each, length in bench.far.port.stream_times if each == stream]
    arrived_ns = [next(at_ns for at_ns, length in reached if length >= (n + 1) * size) for n in range(count)]
    return sorted((end - start) / SECOND for start, end in zip(sent_ns, arrived_ns, strict=True))


@pytest.mark.parametrize("gap_s", [0.01, 0.7])
def test_losses_on_a_jittery_t1_are_repaired_in_a_few_round_trips(gap_s):
    bench = pair(1544e3, line={"loss": 0.05, "jitter_s": 0.02}).connect()
    delays_s = delays_of_events_s(bench, stream=1, count=600, gap_s=gap_s, size=300)
    assert delays_s[-6] < 0.6
    assert delays_s[-1] < 1.2


def test_urgent_data_seldom_waits_a_round_trip_on_a_long_lossy_path():
    bench = pair(128e3, 0.3, line={"loss": 0.03}).connect()
    bench.run(10)
    assert delays_of_events_s(bench, stream=0, count=400, gap_s=0.5)[-3] < 0.35


def test_urgent_data_is_sent_once_on_a_short_clean_path():
    bench = pair(128e3).connect()
    bench.near.link.write(0, b"a shot")
    bench.run(2)
    assert sum(b"a shot" in payload for payload in bench.out.payloads) == 1


def test_one_stream_fills_a_fast_long_line_through_loss():
    bench = pair(100e6, line={"loss": 0.002}).connect()
    data = bench.random.randbytes(9_000_000)
    bench.near.link.write(2, data)
    took_s = bench.run_until(lambda: len(bench.far.port.streams[2]) == len(data), within_s=3)
    assert bench.far.port.streams[2] == data
    assert took_s < 1.15


def test_a_hole_stops_the_sender_at_its_window():
    bench = pair(200e6, 0.001, mtu=8000).connect()
    bench.out.drops = lambda now_ns, payload: b"the hole" in payload
    bench.near.link.write(1, b"the hole" + bytes(WINDOW_BYTES + 50_000))
    bench.run(0.4)
    bench.run_until(lambda: not bench.near.link.has_window(1), within_s=0.5)
    assert (bench.near.link.waiting(1), bench.near.link.acknowledged(1)) == (50_008, 0)
    bench.out.drops = lambda now_ns, payload: False
    bench.run_until(lambda: bench.near.link.acknowledged(1) == bench.near.link.written(1), within_s=2)


def test_reordering_is_learned_and_then_not_taken_for_loss():
    bench = pair(1544e3, line={"jitter_s": 0.03}).connect()
    bench.near.port.wants_bps = FLOOD
    bench.run(10)
    assert list(bench.near.port.fates.values()).count(False) <= 5
    assert bench.near.link.loss < 0.005


def test_loss_round_trip_and_jitter_are_measured():
    bench = pair(1544e3, line={"loss": 0.1, "jitter_s": 0.015}).connect()
    bench.near.port.wants_bps = 500e3
    bench.run(10)
    link = bench.near.link
    assert link.loss == pytest.approx(0.1, abs=0.05)
    assert 100 * MILLISECOND < link.least_round_trip_ns < link.round_trip_ns < 135 * MILLISECOND
    assert bench.far.link.jitter_ns == pytest.approx(5 * MILLISECOND, rel=0.5)


def test_refused_frames_are_reported_lost_but_the_path_is_not_blamed():
    bench = pair(256e3).connect()
    bench.far.port.refuses, bench.near.port.wants_bps = True, FLOOD
    bench.near.link.write(1, b"a repair")
    bench.run(12)
    assert len(bench.near.port.fates) > 250 and not any(bench.near.port.fates.values())
    assert bench.far.port.streams[1] == b"a repair"
    snapshot = bench.near.link.snapshot()
    assert (snapshot.up, snapshot.sessions, snapshot.loss, snapshot.estimated_rate_bps) == (True, 1, 0, 256e3)


def test_packet_numbers_wrap_unnoticed():
    bench = pair(100e6, 0.002, line={"loss": 0.01}).connect()
    for endpoint in (bench.near.endpoint, bench.far.endpoint):
        endpoint._transmitters[0].subflow.sender.last_number += 65_400
        endpoint._transmitters[0].connection.exchange.last_number += 65_400
    bench.near.port.wants_bps = bench.far.port.wants_bps = 10e6
    bench.run(0.5)
    arrived = {arrival.number for arrival, _ in bench.far.port.taken}
    assert min(arrived) < 65_536 < max(arrived)
    assert {number for number, acknowledged in bench.near.port.fates.items() if acknowledged} <= arrived
    assert sum(bench.near.port.fates.values()) > 450


def test_ticks_wrap_unnoticed():
    bench = pair(56e3)
    bench.near.skew_ns = 3 * 2**24 * 100_000 - bench.now_ns - 5 * SECOND
    bench.connect().near.port.wants_bps = 20e3
    bench.run(10)
    ticks = {arrival.number: arrival.tick for arrival, _ in bench.far.port.taken}
    assert min(ticks.values()) < 3 * 2**24 < max(ticks.values())
    assert ticks.items() <= bench.near.port.ticks.items()

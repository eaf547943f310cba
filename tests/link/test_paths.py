"""Paths that swallow large packets, take seconds, or lose a NAT's mapping."""

import random

import pytest

from tests.link.bench import FLOOD, pair


def stream_s(bench, size_bytes=30_000):
    """How long it takes for that much to cross."""
    wanted = len(bench.far.port.streams[0]) + size_bytes
    bench.near.link.write(0, random.Random(1).randbytes(size_bytes))
    return bench.run_until(lambda: len(bench.far.port.streams[0]) == wanted, within_s=30)


@pytest.mark.parametrize("mtu", [500, 576, 1000, 1200])
def test_a_path_that_swallows_large_packets_links_and_its_size_is_found(mtu):
    bench = pair(1544e3, 0.03, line={"mtu": mtu}).connect(within_s=3)
    assert stream_s(bench) < 1
    bench.run(15)
    assert mtu - 16 <= bench.near.link.snapshot().mtu_bytes <= mtu
    assert (bench.near.link.rate_bps, bench.near.said("the path carries packets of")) == (1544e3, 1)


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("size_bytes", [1100, 30_000])
def test_a_size_that_falls_later_stalls_a_stream_for_a_second_and_may_rise_again(adapt, size_bytes):
    bench = pair(1544e3, 0.03, adapt=adapt).connect()
    stream_s(bench)
    bench.out.change(mtu=900)
    assert stream_s(bench, size_bytes) < 1.2
    bench.run(20)
    bench.out.change(mtu=1500)
    bench.run_until(lambda: bench.near.link.snapshot().mtu_bytes == 1228, within_s=70)


@pytest.mark.parametrize("line", [{"loss": 0.1}, {"loss": 0.1, "burst_s": 0.1}])
def test_loss_is_not_taken_for_a_small_mtu(line):
    bench, sizes = pair(512e3, line=line).connect(), []
    bench.near.port.wants_bps = FLOOD
    for _ in range(200):
        bench.run(0.2)
        sizes.append(bench.near.link.snapshot().mtu_bytes)
    assert sizes.count(1228) > 190


@pytest.mark.parametrize(("delay_s", "within_s"), [(2, 15), (4, 50)])
def test_a_link_comes_up_over_a_round_trip_of_seconds_and_stays_up(delay_s, within_s):
    bench = pair(1e6, delay_s).connect(within_s)
    for _ in range(10):
        assert stream_s(bench, 1000) < delay_s + 0.1
    assert (bench.near.said("is down"), bench.far.said("is down")) == (0, 0)


def test_a_fresh_port_gets_round_a_mapping_that_has_died():
    bench = pair(256e3).connect()
    for _ in range(2):
        bench.run(5)
        bench.dead_ports.add(bench.far.endpoint._transmitters[0].subflow.last_address)
        assert stream_s(bench, 1000) < 13

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.line import LineSettings
from gateway.link.pacer import CATCH_UP_NS
from tests.link.bench import FLOOD, Bench, pair


@pytest.mark.parametrize(("rate_bps", "seconds"), [(9600, 60), (56e3, 20), (1544e3, 4), (100e6, 0.5)])
def test_a_driver_that_wakes_late_uses_the_whole_rate_and_no_more(rate_bps, seconds):
    bench = pair(rate_bps).connect()
    bench.near.lateness_ns = lambda: bench.random.randrange(MILLISECOND, 2 * MILLISECOND)
    bench.near.port.wants_bps = FLOOD
    assert 0.985 <= bench.measure_bps(bench.out, seconds) / rate_bps <= 1.01
    assert bench.out.longest_burst_s(rate_bps) <= CATCH_UP_NS / SECOND


def starved(bench: Bench, least_ms: int, most_ms: int) -> Bench:
    bench.stations[0].lateness_ns = lambda: bench.random.randrange(least_ms * MILLISECOND, most_ms * MILLISECOND)
    for port in bench.stations[0].ports.values():
        port.wants_bps = FLOOD
    bench.run(1)
    return bench


@pytest.mark.parametrize("rate_bps", [1544e3, 10e6])
def test_a_driver_that_is_always_very_late_still_uses_a_fast_line(rate_bps):
    bench = starved(pair(rate_bps).connect(), 5, 9)
    assert 0.97 <= bench.measure_bps(bench.out, 3) / rate_bps <= 1.01
    assert bench.near.link.rate_bps == rate_bps


def test_a_driver_that_is_always_very_late_still_uses_its_uplink():
    bench = starved(hub_of_three(2e6), 5, 9)
    bench.run(3)
    sent_bps = [bench.routes["hub", name].sent_bps(bench.now_ns - 3 * SECOND, bench.now_ns) for name in "abc"]
    assert 0.97 <= sum(sent_bps) / 2e6 <= 1.01


@pytest.mark.parametrize(
    ("rate_bps", "burst_s"),
    [(56e3, 0.004), (512e3, 0.004), (1544e3, 0.01), (10e6, 0.01), (30e6, 8 * 32768 / 30e6), (100e6, 0.004)],
)
def test_no_lateness_makes_a_burst_longer_than_the_line_allows(rate_bps, burst_s):
    bench = starved(pair(rate_bps).connect(), 0, 60)
    bench.run(2)
    assert bench.out.longest_burst_s(rate_bps) <= burst_s


def test_bursts_are_short_again_once_the_driver_is_prompt_and_one_stall_does_not_lengthen_them():
    bench = starved(pair(10e6).connect(), 5, 9)
    assert bench.out.longest_burst_s(10e6) > 1.5 * CATCH_UP_NS / SECOND
    bench.near.lateness_ns = lambda: 0
    bench.run(0.5)
    bench.out.sent.clear()
    bench.near.asleep_until_ns = bench.now_ns + 300 * MILLISECOND
    bench.run(1)
    assert bench.out.longest_burst_s(10e6) <= CATCH_UP_NS / SECOND


def test_a_shallow_buffer_still_carries_more_for_a_late_driver_than_short_bursts_would():
    bench = starved(pair(10e6, line={"buffer_s": 0.005}).connect(), 5, 9)
    received_bytes = bench.far.link.snapshot().received_bytes
    bench.run(5)
    assert 8 * (bench.far.link.snapshot().received_bytes - received_bytes) / 5 > 0.66 * 10e6  # 4 ms bursts carry 63%


def test_time_spent_idle_is_not_taken_for_lateness():
    bench = pair(1544e3).connect()
    for _ in range(30):
        bench.near.link.write(0, bench.random.randbytes(5000))
        bench.run(0.3)
    assert bench.out.longest_burst_s(1544e3) <= CATCH_UP_NS / SECOND


def test_ipv6_headers_an_encryptor_and_the_handshake_are_all_counted():
    bench = Bench()
    near, far = bench.station("near", "2001:db8::1"), bench.station("far", "2001:db8::2")
    bench.join(near, far, LineSettings(256e3, 0.01), overhead=70, mtu=900)
    bench.connect()
    near.port.wants_bps = FLOOD
    bench.run(3)
    for station, route in ((near, bench.routes["near", "far"]), (far, bench.routes["far", "near"])):
        assert station.link.snapshot().sent_bytes == sum(size for _, size in route.sent)
        assert route.longest_burst_s(256e3) <= CATCH_UP_NS / SECOND
        assert max(size for _, size in route.sent) <= 900
    assert near.link.overhead_bytes == 48 + 70 + 22 + 6


@pytest.mark.parametrize(("rate_bps", "datagram_bytes"), [(9600, 189), (56e3, 350), (1544e3, 1228)])
def test_room_suits_the_rate(rate_bps, datagram_bytes):
    link = pair(rate_bps).connect().near.link
    assert link.packet_bytes + link.overhead_bytes + 5 == datagram_bytes


def test_a_frame_costs_seven_bytes_beyond_the_cipher():
    bench = pair(1544e3).connect()
    bench.run(20)
    for _ in range(2):  # the first carries an acknowledgement
        bench.near.port.frames.append(bytes(100))
        bench.run(0.01)
    assert bench.out.sent[-1][1] == 28 + 22 + 7 + 100


def test_an_idle_link_is_cheap_and_wakes_seldom():
    bench = pair(56e3).connect()
    bench.run(15)
    wakes = bench.near.wakes
    assert bench.measure_bps(bench.out, 60) < 550
    assert bench.measure_bps(bench.back, 60) < 550
    assert bench.near.wakes - wakes <= 2.1 * 120  # once to send, and once to hear
    assert bench.near.link.up and bench.near.port.fills == []


@pytest.mark.parametrize(("rate_bps", "within_ms"), [(56e3, 10), (128e3, 10), (10e6, 52)])
def test_acknowledgements_are_prompt(rate_bps, within_ms):
    bench = pair(rate_bps).connect()
    bench.run(10)
    bench.near.port.wants_bps = rate_bps / 2
    bench.run(2)
    waits_ms = sorted(wait_ns / MILLISECOND for wait_ns in bench.near.port.waits_ns)
    serialisation_ms = 8e3 * (bench.near.link.packet_bytes + 120) / rate_bps
    assert waits_ms[len(waits_ms) * 9 // 10] <= 100 + serialisation_ms + within_ms


def test_a_heavy_flow_is_acknowledged_twenty_times_a_second_but_after_a_loss_a_stream_in_it_at_once():
    bench = pair(10e6).connect()
    bench.near.port.wants_bps = 2e6
    bench.run(10)
    acknowledgements = len(bench.back.sent)
    link = bench.near.link
    for _ in range(100):
        link.write(0, b"shot")
        bench.run(0.02)
    assert 30 <= len(bench.back.sent) - acknowledgements <= 42
    lost = len(bench.out.sent) + 1
    bench.out.drops = lambda now_ns, payload: len(bench.out.sent) == lost
    bench.run(1)
    assert link.snapshot().lost_datagrams == 1
    for _ in range(5):
        link.write(0, b"shot")
        bench.run(0.113)
        assert link.acknowledged(0) == link.written(0)


def test_a_burst_on_a_quiet_path_is_acknowledged_before_any_of_it_is_sent_again():
    bench = pair(10e6, delay_s=0.005).connect()
    link = bench.near.link
    for _ in range(40):
        link.write(0, b"shot")
        bench.run(0.11)
    before = len(bench.out.sent)
    for _ in range(3):
        link.write(0, bytes(1100))
        bench.run(0.02)
    bench.run(0.3)
    assert sum(size > 1000 for _, size in bench.out.sent[before:]) == 3


def test_a_thin_way_back_spends_little_on_acknowledgements_and_still_serves_a_fast_sender():
    bench = pair(10e6, back_bps=19_200).connect()
    bench.run(10)
    bench.near.port.wants_bps = FLOOD
    assert bench.measure_bps(bench.back, 3) <= 0.15 * 19_200 + 200
    assert bench.measure_bps(bench.out, 1) >= 0.98 * 10e6
    assert all(bench.near.port.fates.values())


def test_with_both_ways_full_acknowledgements_ride_on_data():
    bench = pair(56e3).connect()
    bench.near.port.wants_bps = bench.far.port.wants_bps = FLOOD
    bench.run(30)
    sizes = [size for _, size in bench.out.sent[-300:]]
    assert sum(size for size in sizes if size < 100) < 0.01 * sum(sizes)
    assert len(bench.near.port.fates) > 550 and all(bench.near.port.fates.values())


def test_a_port_that_is_always_due_and_never_fills_neither_spins_nor_silences_the_link():
    bench = pair(56e3).connect()
    bench.near.port.due_ns, bench.near.port.fill = lambda: 0, lambda now_ns, packet: None
    bench.run(10)
    assert bench.far.link.up and bench.near.wakes < 2000


def hub_of_three(uplink_bps: float) -> Bench:
    bench = Bench()
    hub = bench.station("hub", "192.0.2.1", uplink_bps=uplink_bps)
    for index, name in enumerate("abc"):
        bench.join(bench.station(name, f"192.0.2.{10 + index}"), hub, LineSettings(1544e3, 0.02))
    return bench.connect()


@pytest.mark.parametrize(
    ("wants_bps", "gets_bps"),
    [((FLOOD, FLOOD, FLOOD), (200e3, 200e3, 200e3)), ((FLOOD, FLOOD, 60e3), (270e3, 270e3, 60e3))],
)
def test_an_uplink_is_shared_fairly_and_none_of_it_is_wasted(wants_bps, gets_bps):
    bench = hub_of_three(600e3)
    hub, routes = bench.stations[0], [bench.routes["hub", name] for name in "abc"]
    for name, wanted_bps in zip("abc", wants_bps, strict=True):
        hub.ports[name].wants_bps = wanted_bps
    bench.run(8)
    sent_bps = [route.sent_bps(bench.now_ns - 5 * SECOND, bench.now_ns) for route in routes]
    assert sent_bps == pytest.approx(gets_bps, rel=0.05)
    assert hub.ports["a"].link.rate_bps == pytest.approx(gets_bps[0], rel=0.12)
    routes[0].sent = sorted(each for route in routes for each in route.sent)
    assert routes[0].longest_burst_s(600e3) <= CATCH_UP_NS / SECOND

from itertools import count, pairwise

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.site.site import Site
from tests.lab.drives import message
from tests.support.exercise import Exercise, dial, site_config, two_sites

SHOTS = [(number * 20 * MILLISECOND, message(2, number)) for number in range(50)]
PAYLOADS = [payload for _, payload in SHOTS]


@pytest.fixture
def readings(monkeypatch):
    """When any site was given LAN datagrams, and their arrival times, on that site's clock."""
    found, hear = [], Site.receive_lan

    def listen_in(site, now_ns, lan, batch):
        found.append((now_ns, batch.spans["time_ns"].tolist()))
        hear(site, now_ns, lan, batch)

    monkeypatch.setattr(Site, "receive_lan", listen_in)
    return found


def test_a_datagram_takes_at_least_the_path_delay():
    exercise = two_sites(delay="200ms")
    exercise.near.send(message(2, 1), after_s=1)
    exercise.run(seconds=2)
    [(time_ns, payload)] = exercise.far.heard
    assert payload == message(2, 1)
    assert 1200 * MILLISECOND < time_ns < 1250 * MILLISECOND


def test_the_seed_decides_the_run():
    def heard(seed):
        exercise = two_sites(jitter="20ms", loss="10%", seed=seed)
        exercise.near.play(SHOTS)
        exercise.settle()
        return exercise.far.heard, exercise.outward.sent_bytes

    assert heard(1) == heard(1) != heard(2)


def test_a_busy_lan_is_read_in_batches_that_keep_true_arrival_times(readings):
    exercise = two_sites(near_clock=Clock(7 * SECOND))
    exercise.near.play((number * MILLISECOND // 5, message(2, number)) for number in range(500))
    exercise.run(seconds=1)
    first_ns = exercise.start_ns + 7 * SECOND
    assert readings[0] == (first_ns, [first_ns])
    assert min(later[0] - earlier[0] for earlier, later in pairwise(readings)) >= 2 * MILLISECOND
    assert [each for _, times_ns in readings for each in times_ns] == [first_ns + n * 200_000 for n in range(500)]


def test_a_clock_drifts_and_steps(readings):
    exercise = two_sites(near_clock=Clock(0, drift_ppm=100))
    exercise.near.play([(0, message(2, 1)), (10 * SECOND, message(2, 2)), (20 * SECOND, message(2, 3))])
    exercise.after(15, lambda: exercise.near.step_clock(3600))
    exercise.run(seconds=21)
    gaps_s = [(later[0] - earlier[0]) / SECOND for earlier, later in pairwise(readings)]
    assert gaps_s == pytest.approx([10.001, 3610.001], abs=1e-6)


@pytest.mark.parametrize("drift_ppm", [-500, 0, 0.01, 500])
def test_a_site_is_never_woken_before_its_deadline(drift_ppm):
    clock = Clock(123_456_789, drift_ppm)
    for local_ns in (10**9, 10**9 + 1, 7 * 10**13 + 3, 10**15 + 7):
        assert 0 <= clock.local_ns(clock.true_ns(local_ns)) - local_ns < 10


def test_endless_sources_are_merged_in_order_of_time():
    exercise = two_sites()
    for first in (0, 1):
        exercise.near.play((number * SECOND, message(2, number)) for number in count(first, 2))
    exercise.run(seconds=5.5)
    assert exercise.far.payloads() == PAYLOADS[:6]


def test_a_killed_gateway_hears_nothing_and_its_successor_carries_on():
    exercise = two_sites()
    exercise.near.restart(after_s=5)
    exercise.near.send(message(2, 1), after_s=2)
    exercise.near.send(message(2, 2), after_s=15)
    exercise.run(seconds=16)
    assert (exercise.near.node.unheard, exercise.far.payloads()) == (1, [message(2, 2)])


def test_a_gateway_that_is_closed_flushes_and_then_is_gone():
    exercise = two_sites(rate="56kbit")
    exercise.near.play((0, payload) for payload in PAYLOADS)
    exercise.near.close()
    exercise.run(seconds=5)
    assert (exercise.near.node.site, exercise.far.payloads()) == (None, PAYLOADS)


def test_a_name_is_dialled_once_the_resolver_knows_it():
    exercise = two_sites(near_peer={"address": "far.example:7400"}, connected=False)
    exercise.run(seconds=3)
    assert not exercise.near.peer().link.up
    exercise.near.node.hosts["far.example"] = exercise.far.node.address[0]
    exercise.run_until(exercise.simulation.links_are_up)


def test_a_route_counts_the_bytes_that_the_gateway_counts():
    exercise = two_sites(peer={"overhead": 60})
    before = exercise.near.peer().link.sent_bytes
    exercise.near.play(SHOTS)
    exercise.run(seconds=5)
    assert exercise.outward.sent_bytes == exercise.near.peer().link.sent_bytes - before > 0


def test_nothing_crosses_a_cut_line_until_it_is_mended():
    exercise = two_sites(peer={"fidelity": "exact"})
    exercise.cut(seconds=2)
    exercise.near.play(SHOTS)
    exercise.settle()
    assert exercise.far.payloads() == PAYLOADS
    assert exercise.far.heard[0][0] > 2 * SECOND


def test_one_site_reaches_two_others():
    exercise, line = Exercise(), LineSettings(256_000, 0.02)
    hub = exercise.add(site_config("hub", [{"name": name, "rate": "256kbit"} for name in "ab"]))
    spokes = [exercise.add(site_config(name, [{"name": "hub", "rate": "256kbit", **dial(0)}])) for name in "ab"]
    for spoke in spokes:
        exercise.simulation.connect(hub.node, spoke.node, line)
        exercise.simulation.connect(spoke.node, hub.node, line)
    exercise.begin()
    hub.play(SHOTS)
    exercise.settle()
    assert [spoke.payloads() for spoke in spokes] == [PAYLOADS, PAYLOADS]

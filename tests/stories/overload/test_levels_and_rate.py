"""The ladder stands on the line's real rate, which may be less than the configured one."""

from gateway.base.outcomes import Level
from gateway.lab.line import LineSettings
from tests.support import pdus
from tests.support.exercise import Exercise, dial, site_config, two_sites
from tests.support.loads import crowd, delays_s, every, unknown

SHOTS = every(0.3, 6, lambda number: pdus.fire(1, 2, number))


def estimate_bps(exercise) -> float:
    return exercise.near.peer().link.estimated_rate_bps


def test_a_slower_bottleneck_is_found_and_its_queue_kept_short_until_it_clears():
    exercise = two_sites(rate="256kbit", line={"buffer_s": 2.0})
    exercise.near.play(crowd(range(1, 300), seconds=50, interval_s=0.25))
    exercise.after(3, lambda: exercise.change_line(rate_bps=56_000))
    exercise.near.play(SHOTS, after_s=13)
    exercise.run(seconds=20)
    assert 45_000 < estimate_bps(exercise) < 64_000
    assert max(delays_s(SHOTS, exercise.far.heard, from_s=13)) < 0.35
    assert exercise.near.peer().level > Level.CLEAR
    exercise.change_line(rate_bps=256_000)
    exercise.run_until(lambda: exercise.near.peer().level == Level.CLEAR, within_s=29)
    assert estimate_bps(exercise) > 100_000


def test_random_loss_does_not_slow_the_line():
    exercise = two_sites(rate="128kbit", loss="8%", jitter="10ms")
    exercise.near.play(every(0.05, 20, lambda number: unknown(number, 1000)))
    exercise.run(seconds=20)
    assert 0.95 * 128_000 < 8 * exercise.outward.sent_bytes / 20 < 1.005 * 128_000


def test_without_adapting_the_rate_is_trusted_when_delay_grows():
    exercise = two_sites(rate="128kbit", delay="300ms", peer={"adapt": False})
    exercise.near.play(every(0.05, 12, lambda number: unknown(number, 1000)))
    for step in range(40):
        exercise.after(2 + step / 5, lambda step=step: exercise.change_line(delay_s=0.3 + step / 100))
    exercise.run(seconds=12)
    assert 8 * exercise.outward.sent_bytes / 12 > 0.97 * 128_000


def test_peers_share_an_uplink_evenly_and_one_may_use_what_the_others_leave():
    exercise, names = Exercise(), ("east", "west")
    peers = [{"name": name, "rate": "128kbit", **dial(index)} for index, name in enumerate(names, 1)]
    lans = [{"channel": name} for name in names]
    home = exercise.add(site_config("home", peers, lans, site={"uplink": "128kbit"}))
    routes = []
    for name in names:
        away = exercise.add(site_config(name, [{"name": "home", "rate": "128kbit"}], {"channel": name}))
        routes.append(exercise.simulation.connect(home.node, away.node, LineSettings(1e6, 0.05)))
        exercise.simulation.connect(away.node, home.node, LineSettings(1e6, 0.05))
    exercise.begin()

    def rates_bps(seconds: float) -> list[float]:
        before = [route.sent_bytes for route in routes]
        exercise.run(seconds)
        return [8 * (route.sent_bytes - size) / seconds for route, size in zip(routes, before, strict=True)]

    home.play(every(0.05, 12, lambda number: unknown(number, 1000)), lan=0)
    home.play(every(0.05, 6, lambda number: unknown(number, 1000)), lan=1, after_s=6)
    assert 115_000 < rates_bps(6)[0] < 129_000
    both = rates_bps(6)
    assert sum(both) < 130_000
    assert min(both) > 58_000

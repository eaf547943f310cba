"""Seeded schedules of loss, duplication, reordering, outages and new addresses."""

import random

import pytest

from gateway.link.contract import STREAMS
from gateway.link.pacer import CATCH_UP_NS
from tests.link.bench import Bench, Station, pair


def rough_pair(chance: random.Random) -> Bench:
    line = {
        "loss": chance.choice([0, 0.02, 0.1, 0.2]),
        "jitter_s": chance.choice([0, 0.005, 0.05]),
        "duplication": chance.choice([0, 0.1]),
    }
    rate_bps, delay_s = chance.choice([19_200, 56e3, 256e3, 1544e3]), chance.choice([0.001, 0.05, 0.3])
    settings = {"mtu": chance.choice([500, 1228]), "overhead": chance.choice([0, 60])}
    bench = pair(rate_bps, delay_s, seed=chance.getrandbits(32), both_dial=chance.random() < 0.5, line=line, **settings)
    bench.far.skew_ns = chance.randrange(10**15)
    return bench.connect(within_s=200)


def disturb(bench: Bench, chance: random.Random) -> None:
    roll = chance.random()
    if roll < 0.04:
        bench.cut(chance.uniform(0.1, 9), *chance.choice([(), (bench.out,), (bench.back,)]))
    elif roll < 0.07 and bench.far.peers[0].address is None:
        bench.near.address = bench.near.address[0], chance.randrange(1024, 65536)
    elif roll < 0.12:
        bench.far.port.refuses = not bench.far.port.refuses


def talk(station: Station, written: list[bytearray], chance: random.Random) -> None:
    stream, data = chance.randrange(STREAMS), chance.randbytes(chance.choice([1, 40, 200, 2000]))
    written[stream] += data
    station.link.write(stream, data)
    station.port.frames.append(chance.randbytes(chance.randrange(8, 300)))


@pytest.mark.parametrize("seed", range(40))
def test_streams_arrive_whole_and_frames_are_settled_once_within_the_rate(seed):
    chance = random.Random(seed)
    bench = rough_pair(chance)
    written = {station: [bytearray() for _ in range(STREAMS)] for station in bench.stations}
    for _ in range(80):
        disturb(bench, chance)
        talk(station := chance.choice(bench.stations), written[station], chance)
        bench.run(chance.expovariate(4))
    bench.far.port.refuses = False

    def is_done(station: Station) -> bool:
        is_acknowledged = all(station.link.acknowledged(n) == len(written[station][n]) for n in range(STREAMS))
        return is_acknowledged and not station.port.frames and len(station.port.fates) == len(station.port.ticks)

    bench.run_until(lambda: is_done(bench.near) and is_done(bench.far), within_s=120)
    for source, sink, route in ((bench.near, bench.far, bench.out), (bench.far, bench.near, bench.back)):
        assert len(sink.port.greetings) == 1
        assert sink.port.streams == written[source]
        frames = [payload for _, payload in sink.port.taken]
        assert len(frames) == len(set(frames))
        arrived = {arrival.number: arrival.tick for arrival, _ in sink.port.taken}
        assert arrived.items() <= source.port.ticks.items()
        assert {number for number, acknowledged in source.port.fates.items() if acknowledged} <= arrived.keys()
        assert route.longest_burst_s(source.peers[0].rate_bps) <= CATCH_UP_NS / 1e9
        assert max(size for _, size in route.sent) <= source.peers[0].mtu
        assert sink.link.snapshot().malformed == 0
